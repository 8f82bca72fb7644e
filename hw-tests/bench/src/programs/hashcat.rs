//! hashcat's hash rates, and the build of its longest kernel source. Each run must find a password.
//!
//! Masks, launch sizes and vector widths are fixed, so every driver hashes the same candidates in
//! the same launches. The source still differs: hashcat gives NVIDIA's platform inline PTX, and a
//! vendor that it does not know plain OpenCL C.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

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
            "-m {number} -O {launch} --backend-vector-width {vector_width} \
             --status --status-json --status-timer 1000 {hash} samples.hcmask"
        ),
        PASSWORD,
    )?;
    let statuses = (transcript.text.lines()).filter_map(|line| {
        serde_json::from_str::<Value>(&line[line.find("{ \"session\"")?..]).ok()
    });
    let times = statuses.skip(1).map(|status| {
        let speed = status["devices"][0]["speed"].as_f64();
        Ok(1e12
            / speed
                .filter(|&speed| speed > 0.0)
                .context("hashcat gave no speed")?)
    });
    let times: Vec<f64> = times.collect::<Result<_>>()?;
    ensure!(
        times.len() == 3,
        "hashcat gave too few speeds: {}",
        transcript.text
    );
    Ok(times)
}

/// From the start of the builds to the end of the self-test, so that code which a driver makes only
/// at the first launch counts too.
fn descrypt_build() -> Result<Vec<f64>> {
    let transcript = crack("-m 1500 -n 1 24leDr0hHfb3A ?lashcat", "hashcat")?;
    let start = transcript.time_of("Initializing backend runtime")?;
    let elapsed = transcript.time_of("Finished self-test")? - start;
    Ok(vec![elapsed.as_secs_f64() * 1e3])
}

fn crack(options: &str, password: &str) -> Result<Transcript> {
    const COMMON: &str = "-a 3 --force --backend-ignore-cuda --backend-ignore-hip -D 1,2 -d 1 \
        --hwmon-disable --potfile-disable --restore-disable --logfile-disable --markov-disable";
    // Two instances may not share a session's name.
    let options = format!("{COMMON} --session bench{} {options}", std::process::id());
    let transcript = Transcript::of("hashcat", &Vec::from_iter(options.split_whitespace()))?;
    let (text, device) = (&transcript.text, only_device()?.1.name()?);
    ensure!(
        text.contains(&format!("Device #1: {device}")) && !text.contains("Platform #2"),
        "hashcat did not use this driver alone: {text}"
    );
    ensure!(
        text.contains(&format!(":{password}\n")),
        "hashcat missed the password: {text}"
    );
    Ok(transcript)
}
