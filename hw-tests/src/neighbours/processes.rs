//! Another Katydid process on the same GPU, and a user with few rights.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{self, Command, Stdio};
use std::{env, ptr};

use anyhow::{Context, ensure};
use opencl_client::process::katydid_library;

use super::counter::Counter;
use crate::case;
use crate::clients::devices;
use crate::clients::platform::silent;
use crate::ladder::{Case, Outcome, skip};

const ROUNDS: usize = 50;
const PARTNER_VARIABLE: &str = "KATYDID_SELFTEST_PARTNER";
const NOBODY: u32 = 65534;

pub fn cases() -> Vec<Case> {
    vec![
        case!(two_processes_run_at_once),
        case!(an_unprivileged_user_with_a_read_only_home_builds_and_runs)
            .simulator_only("another user may not be let at the GPU")
            .judged_by(silent),
    ]
}

fn two_processes_run_at_once() -> Outcome {
    if env::var_os(PARTNER_VARIABLE).is_some() {
        return work_in_step(io::stdin(), io::stdout());
    }
    let mut partner = Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(PARTNER_VARIABLE, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let pipes = partner.stdout.take().zip(partner.stdin.take());
    let (from_partner, to_partner) = pipes.context("no pipes")?;
    work_in_step(from_partner, to_partner)?;
    ensure!(partner.wait()?.success(), "the other process failed");
    Ok(())
}

/// Neither process releases a launch until the other has one ready too.
fn work_in_step(mut from_partner: impl Read, mut to_partner: impl Write) -> Outcome {
    let mut counter = Counter::new(devices(1)?[0], process::id().into())?;
    for _ in 0..ROUNDS {
        let gate = counter.hold_step()?;
        to_partner.write_all(b"\n")?;
        from_partner.read_exact(&mut [0])?;
        gate.complete()?;
        counter.check("this process")?;
    }
    Ok(())
}

fn an_unprivileged_user_with_a_read_only_home_builds_and_runs() -> Outcome {
    // The library's own folder may be closed to that user.
    let (library, here) = (katydid_library()?, env::current_dir()?);
    let copy = here.join("libkatydid.so");
    fs::hard_link(&library, &copy).or_else(|_| fs::copy(&library, &copy).map(drop))?;
    symlink(library.with_file_name("katydid"), "katydid")?;
    let has_front_end = || here.join("katydid/bin").is_dir();
    let needs_front_end = has_front_end();
    fs::create_dir("home")?;
    fs::set_permissions("home", Permissions::from_mode(0o555))?;
    fs::set_permissions(&here, Permissions::from_mode(0o755))?;
    // SAFETY: no driver is loaded yet, so this is the only thread. No group is read.
    unsafe {
        env::set_var("HOME", here.join("home"));
        env::set_var("OCL_ICD_VENDORS", &copy);
        env::set_var("OCL_ICD_FILENAMES", &copy);
        env::remove_var("XDG_CACHE_HOME");
        env::remove_var("KATYDID_CACHE");
        if libc::geteuid() == 0 {
            libc::setgroups(0, ptr::null());
            libc::setgid(NOBODY);
            libc::setuid(NOBODY);
        }
    }
    if fs::write("home/file", "").is_ok() {
        skip("root cannot become another user here");
    }
    if !copy.exists() || needs_front_end && !has_front_end() {
        skip("the temporary folder or the bundle is closed to other users");
    }
    let mut counter = Counter::new(devices(1)?[0], 1)?;
    counter.step(&[])?;
    counter.check("the unprivileged user")
}
