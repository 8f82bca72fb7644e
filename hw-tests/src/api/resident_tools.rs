//! clang and llvm-spirv stay loaded between builds, and the program never notices.

use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::ptr::null_mut;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Result, ensure};

use crate::clients::Setup;
use crate::ladder::{Outcome, Rung};
use crate::{case, cases};

pub fn rung() -> Rung {
    let mut cases = cases![
        the_tools_stay_and_are_no_children,
        killed_tools_are_started_again,
        a_crash_is_a_failed_build,
        includes_follow_the_working_folder,
        the_tools_keep_no_file_of_the_program_open,
        a_program_that_adopts_orphans_gets_none,
        any_number_of_options,
    ];
    cases.push(
        case!(the_tools_end_with_a_killed_program).judged_by(|finished| {
            let signal = finished.status.and_then(|status| status.signal());
            ensure!(signal == Some(libc::SIGKILL), "{}", finished.stderr);
            let servers = finished.stdout.lines().map(str::parse);
            let servers: Vec<i32> = servers.collect::<Result<_, _>>()?;
            ensure!(servers.len() == 2, "the servers were {servers:?}");
            wait_until_gone(&servers)
        }),
    );
    Rung::new(
        "resident_tools",
        "clang stays loaded, and out of the way",
        cases,
    )
}

fn build(setup: &Setup, value: i32) -> Outcome {
    let source = format!("kernel void answer(global int *out) {{ *out = {value}; }}");
    assert_eq!(setup.answer(&setup.context.build(&source, "")?)?, value);
    Ok(())
}

/// The state, parent and session of a process.
fn status_of(process: i32) -> Option<(String, i32, i32)> {
    let line = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let fields = Vec::from_iter(line.rsplit_once(") ")?.1.split(' '));
    Some((
        fields[0].into(),
        fields[1].parse().ok()?,
        fields[3].parse().ok()?,
    ))
}

/// This program's servers: those whose environment names it, and that are no server's fork.
fn servers() -> Result<Vec<i32>> {
    let mark = format!("KATYDID_PROGRAM={}", std::process::id());
    let is_ours = |process: &i32| {
        let environment = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        (environment.split(|&byte| byte == 0)).any(|variable| variable == mark.as_bytes())
    };
    let is_fork = |process: i32| {
        let (_, parent, session) = status_of(process)?;
        Some(status_of(parent).is_some_and(|status| status.2 == session))
    };
    let names = fs::read_dir("/proc")?.flatten();
    let processes = names.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let servers = processes
        .filter(is_ours)
        .filter(|&p| is_fork(p) == Some(false));
    Ok(servers.collect())
}

fn wait_until_gone(processes: &[i32]) -> Outcome {
    let start = Instant::now();
    let runs = |&process: &i32| status_of(process).is_some_and(|status| status.0 != "Z");
    while processes.iter().any(runs) {
        ensure!(start.elapsed().as_secs() < 60, "{processes:?} go on");
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

fn assert_childless() {
    // SAFETY: there is no status to write.
    let child = unsafe { libc::waitpid(-1, null_mut(), libc::WNOHANG) };
    let error = io::Error::last_os_error().raw_os_error();
    assert_eq!((child, error), (-1, Some(libc::ECHILD)));
}

fn the_tools_stay_and_are_no_children() -> Outcome {
    let setup = Setup::new()?;
    build(&setup, 1)?;
    let first = servers()?;
    assert_eq!(first.len(), 2);
    build(&setup, 2)?;
    assert_eq!(servers()?, first);
    assert_childless();
    Ok(())
}

fn killed_tools_are_started_again() -> Outcome {
    let setup = Setup::new()?;
    build(&setup, 1)?;
    let first = servers()?;
    for &server in &first {
        // SAFETY: kill takes no pointer.
        assert_eq!(unsafe { libc::kill(server, libc::SIGKILL) }, 0);
    }
    // The first of these may race with the servers' end.
    build(&setup, 2)?;
    wait_until_gone(&first)?;
    build(&setup, 3)?;
    let second = servers()?;
    assert!(second.len() == 2 && second != first, "{first:?} {second:?}");
    assert_childless();
    Ok(())
}

fn a_crash_is_a_failed_build() -> Outcome {
    let setup = Setup::new()?;
    let crashed = setup.context.build("#pragma clang __debug crash\n", "");
    let log = crashed.err().map(|error| error.to_string());
    let log = log.unwrap_or_default();
    assert!(log.contains("clang failed (signal"), "{log}");
    build(&setup, 1)
}

fn includes_follow_the_working_folder() -> Outcome {
    let setup = Setup::new()?;
    let source = "#include \"value.h\"\nkernel void answer(global int *out) { *out = VALUE; }";
    for value in 1..3 {
        fs::create_dir("deeper")?;
        env::set_current_dir("deeper")?;
        fs::write("value.h", format!("#define VALUE {value}"))?;
        assert_eq!(setup.answer(&setup.context.build(source, "-I .")?)?, value);
    }
    Ok(())
}

fn the_tools_keep_no_file_of_the_program_open() -> Outcome {
    let setup = Setup::new()?;
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: these only let children inherit the one end, and keep the other from blocking.
    unsafe {
        libc::fcntl(writer.as_raw_fd(), libc::F_SETFD, 0);
        libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK);
    }
    build(&setup, 1)?;
    drop(writer);
    assert_eq!(reader.read(&mut [0])?, 0);
    for server in servers()? {
        assert_eq!(
            fs::read_link(format!("/proc/{server}/cwd"))?,
            Path::new("/")
        );
    }
    Ok(())
}

fn a_program_that_adopts_orphans_gets_none() -> Outcome {
    // SAFETY: this option takes no pointer.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) }, 0);
    build(&Setup::new()?, 1)?;
    assert_childless();
    Ok(())
}

fn any_number_of_options() -> Outcome {
    let setup = Setup::new()?;
    for count in [900, 3000] {
        let options = String::from_iter((1..=count).map(|n| format!(" -DV{n}={n}")));
        let source = format!("kernel void answer(global int *out) {{ *out = V{count}; }}");
        assert_eq!(
            setup.answer(&setup.context.build(&source, &options)?)?,
            count
        );
    }
    Ok(())
}

fn the_tools_end_with_a_killed_program() -> Outcome {
    let setup = Setup::new()?;
    build(&setup, 1)?;
    // SAFETY: the child makes only system calls.
    unsafe {
        let parent = libc::getpid();
        if libc::fork() == 0 {
            // A fork has the servers' sockets, and outlives the program here.
            while libc::getppid() == parent {
                libc::usleep(10_000);
            }
            libc::sleep(1);
            libc::_exit(0);
        }
    }
    build(&setup, 2)?;
    servers()?.iter().for_each(|server| println!("{server}"));
    // SAFETY: raise takes no pointer.
    unsafe { libc::raise(libc::SIGKILL) };
    Ok(())
}
