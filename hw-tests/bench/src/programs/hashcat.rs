//! hashcat's hash rates, and the build of its longest kernel source. Each run must find a password.
//!
//! Masks, launch sizes and vector widths are fixed, so every driver hashes the same candidates in
//! the same launches. The source still differs: hashcat gives NVIDIA's platform inline PTX, and a
//! vendor that it does not know plain OpenCL C.

use std::fs;

use anyhow::{Result, ensure};
use opencl_client::sys::CL_PLATFORM_VENDOR;

use super::{RATE_TARGET, Transcript, row};
use crate::gpu::only_device;
use crate::measurement::{Row, Size, publish};

/// Its last character is that of the last mask.
const PASSWORD: &str = "7777abcde3";

struct Mode {
    number: &'static str,
    hash: &'static str,
    /// The candidates of one sample: over half a second's worth on an H100.
    mask: &'static str,
    /// What hashcat's own tuning files choose for NVIDIA's GPUs.
    vector_width: &'static str,
}

const MD5: Mode = Mode {
    number: "0",
    hash: "0941b5ec3f4348b1cba2342d326c00b9",
    mask: "?h?h?h?h?h?h?h?h?h",
    vector_width: "8",
};

const SHA256: Mode = Mode {
    number: "1400",
    hash: "a0951c59cfb345a1f5d54c0763487ac5b645cd7897d732ba8a6b90b677125c29",
    mask: "?d?d?d?d?h?h?h?h?h",
    vector_width: "1",
};

type Timing = fn(Size) -> Result<Vec<f64>>;

fn timings() -> [(Row, Timing); 3] {
    [
        (row("hashcat/md5", "ms/G", RATE_TARGET), |size| {
            hash_times(&MD5, size)
        }),
        (row("hashcat/sha256", "ms/G", RATE_TARGET), |size| {
            hash_times(&SHA256, size)
        }),
        (row("hashcat/build_descrypt", "ms", 1.0), |_| {
            descrypt_build()
        }),
    ]
}

pub fn rows() -> Vec<Row> {
    timings().map(|(row, _)| row).into()
}

pub fn run(size: Size, rows: &[String]) -> Result<()> {
    for (row, timing) in timings() {
        if rows.contains(&row.name) {
            publish(&row.name, timing(size));
        }
    }
    Ok(())
}

/// Milliseconds for 10^9 hashes. Each mask is a sample, but the first, which warms the GPU.
fn hash_times(mode: &Mode, size: Size) -> Result<Vec<f64>> {
    let mask = size.pick("777?dabc?h?h", mode.mask);
    let masks = String::from_iter((0..4).map(|last| format!("{mask}{last}\n")));
    fs::write("samples.hcmask", masks)?;
    let launch = size.pick("-n 1 -u 16 -T 32", "-n 32 -u 1024 -T 256");
    let Mode {
        number,
        hash,
        vector_width,
        ..
    } = mode;
    let transcript = crack(
        &format!(
            "-m {number} -O {launch} --backend-vector-width {vector_width} {hash} samples.hcmask"
        ),
        PASSWORD,
    )?;
    let speeds = transcript.text.lines().filter_map(speed);
    let times = Vec::from_iter(speeds.skip(1).map(|speed| 1e12 / speed));
    ensure!(
        times.len() == 3,
        "hashcat gave too few speeds: {}",
        transcript.text
    );
    Ok(times)
}

/// Hashes a second, if `line` gives them. The status as JSON would hide which platform was used.
fn speed(line: &str) -> Option<f64> {
    let (_, rest) = line.strip_prefix("Speed.#1")?.split_once(':')?;
    let mut words = rest.split_whitespace();
    let (figure, unit) = (words.next()?.parse::<f64>().ok()?, words.next()?);
    let thousands =
        (["H/s", "kH/s", "MH/s", "GH/s", "TH/s"].iter()).position(|&each| each == unit)?;
    (figure > 0.0).then(|| figure * 1e3f64.powi(thousands as i32))
}

/// hashcat builds its programs and makes their kernels between these two messages.
fn descrypt_build() -> Result<Vec<f64>> {
    let transcript = crack(
        "-m 1500 -n 1 -u 1024 -T 32 24leDr0hHfb3A ?lashcat",
        "hashcat",
    )?;
    let start = transcript.time_of("Initializing backend runtime")?;
    let elapsed = transcript.time_of("Initialized backend runtime")? - start;
    Ok(vec![elapsed.as_secs_f64() * 1e3])
}

fn crack(options: &str, password: &str) -> Result<Transcript> {
    const COMMON: &str = "-a 3 --force --backend-ignore-cuda --backend-ignore-hip -D 1,2 -d 1 \
        --hwmon-disable --potfile-disable --restore-disable --logfile-disable --markov-disable";
    // Two instances may not share a session's name.
    let options = format!("{COMMON} --session bench{} {options}", std::process::id());
    let transcript = Transcript::of("hashcat", &Vec::from_iter(options.split_whitespace()))?;
    let (text, vendor) = (&transcript.text, only_device()?.0.text(CL_PLATFORM_VENDOR)?);
    ensure!(
        text.contains(&format!("Platform #1 [{vendor}]")) && !text.contains("Platform #2"),
        "hashcat did not use this driver alone: {text}"
    );
    ensure!(
        text.contains(&format!(":{password}\n")),
        "hashcat missed the password: {text}"
    );
    Ok(transcript)
}

#[cfg(test)]
mod tests {
    use super::speed;

    #[test]
    fn a_speed_is_read_in_its_unit() {
        let line = |figure| format!("Speed.#1.........: {figure} (8.91ms) @ Accel:32 Loops:1024");
        assert_eq!(speed(&line("  120.5 GH/s")), Some(120.5e9));
        assert_eq!(speed(&line("15000.0 MH/s")), Some(15e9));
        assert_eq!(speed(&line("     765 H/s")), Some(765.0));
        assert_eq!(speed(&line("       0 H/s")), None);
        assert_eq!(speed("Progress.........: 16 H/s"), None);
    }
}
