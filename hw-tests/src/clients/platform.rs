//! Finding the driver, and what it says when something is missing.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, ensure};
use opencl_client::Platform;
use opencl_client::process::{Finished, KATYDID, open_files};
use opencl_client::sys::{
    CL_BUILD_PROGRAM_FAILURE, CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU, CL_DEVICE_VENDOR,
    CL_PLATFORM_VENDOR,
};

use super::{Setup, devices};
use crate::case;
use crate::ladder::{Outcome, Rung, skip};

pub fn rung() -> Rung {
    Rung::new(
        "platform",
        "the loader finds Katydid, which needs nothing of NVIDIA's and explains what it lacks",
        [
            case!(the_loader_offers_a_gpu_under_our_own_name),
            case!(a_kernel_runs_with_no_nvidia_library_mapped).judged_by(silent),
            case!(clinfo_runs_to_its_end_without_an_error),
            case!(without_a_hopper_there_is_no_device_no_thread_and_no_word)
                .with_env("KATYDID_DEVICE", "auto")
                .simulator_only("it needs a machine with no Hopper")
                .judged_by(silent),
            case!(a_device_that_cannot_be_opened_is_explained)
                .with_env("KATYDID_DEVICE", "sim:0")
                .judged_by(|process| {
                    process.succeeded()?;
                    ensure!(
                        process.stderr.contains("set it to"),
                        "it should say what to do"
                    );
                    Ok(())
                }),
            case!(a_syntax_error_puts_clangs_message_in_the_log),
            case!(a_missing_front_end_is_explained_in_the_log)
                .with_env("KATYDID_FRONT_END", "nowhere"),
        ],
    )
}

/// Passes a process that succeeded and printed nothing.
pub fn silent(process: &Finished) -> Outcome {
    process.succeeded()?;
    ensure!(
        process.stdout.is_empty() && process.stderr.is_empty(),
        "it should print nothing"
    );
    Ok(())
}

const ANSWER: &str = "kernel void answer(global int *x) { *x *= 7; }";

fn the_loader_offers_a_gpu_under_our_own_name() -> Outcome {
    let device = devices(1)?[0];
    println!("{}", device.name()?);
    assert_eq!(device.info::<u64>(CL_DEVICE_TYPE)?, CL_DEVICE_TYPE_GPU);
    // Programs answer NVIDIA's vendor strings with inline PTX.
    for vendor in [
        Platform::named(KATYDID)?.text(CL_PLATFORM_VENDOR)?,
        device.text(CL_DEVICE_VENDOR)?,
    ] {
        assert!(!vendor.is_empty() && !vendor.contains("NVIDIA"), "{vendor}");
    }
    Ok(())
}

fn a_kernel_runs_with_no_nvidia_library_mapped() -> Outcome {
    let setup = Setup::new()?;
    let number = setup.buffer(&[6])?;
    setup.queue.task(
        &setup
            .context
            .build(ANSWER, "")?
            .kernel("answer", &[&number])?,
        &[],
    )?;
    assert_eq!(setup.read::<i32>(&number)?, [42]);
    let maps = fs::read_to_string("/proc/self/maps")?;
    assert!(maps.contains("libkatydid.so"));
    for library in ["libcuda", "libnvidia", "libnvrtc", "libLLVM", "libclang"] {
        assert!(!maps.contains(library), "{library} is mapped");
    }
    Ok(())
}

fn clinfo_runs_to_its_end_without_an_error() -> Outcome {
    let output = match Command::new("clinfo").output() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            skip("clinfo is not installed")
        }
        output => output?,
    };
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{text}");
    assert!(
        text.contains(&devices(1)?[0].name()?) && text.contains("Device Extensions"),
        "{text}"
    );
    let errors: Vec<_> = text
        .lines()
        .filter(|line| line.contains(": error ") || line.contains("size mismatch"))
        .collect();
    assert!(errors.is_empty(), "{errors:#?}");
    Ok(())
}

fn without_a_hopper_there_is_no_device_no_thread_and_no_word() -> Outcome {
    if ["/dev/nvidiactl", "/sys/module/nouveau"]
        .iter()
        .any(|path| Path::new(path).exists())
    {
        skip("this machine may have a Hopper");
    }
    assert_no_device()
}

fn a_device_that_cannot_be_opened_is_explained() -> Outcome {
    assert_no_device()
}

/// And so neither a thread nor an open file.
pub fn assert_no_device() -> Outcome {
    let files = open_files()?;
    assert_eq!(Platform::named(KATYDID)?.devices()?, []);
    assert_eq!(fs::read_dir("/proc/self/task")?.count(), 1, "threads");
    assert_eq!(open_files()?, files, "open files");
    Ok(())
}

fn a_syntax_error_puts_clangs_message_in_the_log() -> Outcome {
    let setup = Setup::new()?;
    let source = "kernel void broken(global int *x) {\n  *x = 1\n}";
    let error = setup
        .context
        .build(source, "")
        .err()
        .context("it was built")?;
    let call = error
        .downcast_ref::<opencl_client::Error>()
        .context("no call failed")?;
    assert_eq!(call.code, CL_BUILD_PROGRAM_FAILURE);
    let log = error.to_string();
    assert!(
        log.contains(":2:9") && log.contains("expected ';'"),
        "{log}"
    );
    setup.context.build(ANSWER, "")?;
    Ok(())
}

fn a_missing_front_end_is_explained_in_the_log() -> Outcome {
    let log = Setup::new()?
        .context
        .build(ANSWER, "")
        .err()
        .context("it was built")?
        .to_string();
    assert!(
        log.contains("clang") && log.contains("KATYDID_FRONT_END"),
        "{log}"
    );
    Ok(())
}
