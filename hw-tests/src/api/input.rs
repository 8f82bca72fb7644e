//! Sources and options as people write them, and surroundings as programs leave them.

use std::os::unix::fs::PermissionsExt;
use std::{fs, thread};

use opencl_client::code;
use opencl_client::sys::*;

use crate::clients::Setup;
use crate::ladder::{Outcome, Rung};
use crate::{case, cases};

const ANSWER: &str = "kernel void answer(global int *out) { *out = VALUE; }";

pub fn rung() -> Rung {
    let mut cases = cases![
        sources_as_people_save_them,
        options_as_people_write_them,
        a_refused_build_names_its_cause,
        builds_from_many_threads,
        builds_with_sigchld_ignored,
        builds_from_atexit,
        builds_with_no_home_and_no_path,
        builds_with_the_standard_files_closed,
    ];
    cases.extend([
        case!(builds_in_a_bare_environment)
            .with_env("PATH", "")
            .with_env("HOME", ""),
        case!(a_crash_of_clang_is_a_failed_build).with_env("KATYDID_FRONT_END", "crashing"),
    ]);
    Rung::new(
        "input",
        "untidy input builds, and bad input says why not",
        cases,
    )
}

fn answer_of(setup: &Setup, source: &str, options: &str) -> anyhow::Result<i32> {
    setup.answer(&setup.context.build(source, options)?)
}

fn sources_as_people_save_them() -> Outcome {
    let setup = Setup::new()?;
    let sources: [&[&[u8]]; 6] = [
        &[
            b"\xef\xbb\xbf#define V 42\n",
            b"\xef\xbb\xbfkernel void answer(global int *o) { *o = V; }",
        ],
        &[b"#define V \\\r\n 42\r\nkernel void answer(global int *o) {\r\n *o = V; // x\r\n}\r\n"],
        &[b"// caf\xe9\nkernel void answer(global int *o) { /* \xb5s */ *o = 42; }"],
        &[
            b"#define V 42\n\0",
            b"kernel void answer(global int *o) { *o = V; }\0",
        ],
        &[b"// no end\r#define V 42\rkernel void answer(global int *o) { *o = V; } // \xe6\x95\x9d"],
        &[b"ker", b"nel void answer(global int *o) { *o = 4", b"2; }"],
    ];
    for strings in sources {
        let program = setup.build(setup.context.source(strings)?, "-Werror")?;
        assert_eq!(program.log(setup.device)?, "");
        assert_eq!(setup.answer(&program)?, 42);
    }
    Ok(())
}

fn options_as_people_write_them() -> Outcome {
    let setup = Setup::new()?;
    fs::create_dir("my headers")?;
    fs::write("my headers/value.h", "#define VALUE 42\n")?;
    fs::write("here.h", "#define VALUE 42\n")?;
    for (prelude, options) in [
        ("", " \t-D\tVALUE=42\r\n-cl-mad-enable  "),
        ("", r#"-D "VALUE=40 + 2""#),
        ("", "-DVALUE='*'"),
        (
            "",
            "-D VALUE=ID(42) -D ID(x)=x -DUNUSED=$(>touched);`>touched`",
        ),
        ("#include <value.h>\n", r#"-I "my headers""#),
        ("#include \"value.h\"\n", "-I'my headers'"),
        ("#include \"here.h\"\n", ""),
    ] {
        let source = format!("{prelude}{ANSWER}");
        assert_eq!(answer_of(&setup, &source, options)?, 42, "{options}");
    }
    assert!(!fs::exists("touched")?, "a shell saw the options");
    Ok(())
}

fn a_refused_build_names_its_cause() -> Outcome {
    let setup = Setup::new()?;
    let calling = |prelude: &str| format!("{prelude}\n#define VALUE helper(*out)\n{ANSWER}");
    let huge = |space: &str| {
        format!(
            "kernel void k(global int *p) {{ {space} volatile int a[1 << 20]; a[*p] = 1; *p = a[p[1]]; }}"
        )
    };
    // `f` stands for the next function down.
    let nested = |depth: u32, body: &str| {
        let level = |n| {
            format!(
                "int f{}(int x) {{ return {}; }}\n",
                n + 1,
                body.replace('f', &format!("f{n}"))
            )
        };
        let levels = String::from_iter((0..depth).map(level));
        calling(&format!(
            "int f0(int x) {{ return x * x + 1; }}\n{levels}#define helper f{depth}"
        ))
    };
    let failure = CL_BUILD_PROGRAM_FAILURE;
    for (source, options, error, cause) in [
        (
            ANSWER.into(),
            "-DVALUE=1 --fast",
            CL_INVALID_BUILD_OPTIONS,
            "--fast",
        ),
        (
            ANSWER.into(),
            "-I \"open",
            CL_INVALID_BUILD_OPTIONS,
            "quote",
        ),
        (ANSWER.into(), "", failure, "VALUE"),
        ("#include \"absent.h\"".into(), "", failure, "absent.h"),
        (calling("int helper(int);"), "", failure, "helper"),
        (
            calling("int helper(int n) { return n < 2 ? n : helper(n - 1) + helper(n - 2); }"),
            "",
            failure,
            "helper",
        ),
        (huge("local"), "", failure, "local"),
        (huge("private"), "", failure, "private"),
        (nested(1100, "f(x) + 1"), "", failure, "1024"),
        (nested(40, "f(f(x))"), "", failure, "instructions"),
        (
            calling("global int big[1 << 27]; int helper(int n) { return big[n]++; }"),
            "-cl-std=CL3.0",
            failure,
            "program-scope",
        ),
    ] {
        let program = setup.context.source(&[source.as_bytes()])?;
        assert_eq!(code(program.build(&[], options)), error, "{source}");
        let log = program.log(setup.device)?;
        assert!(log.contains(cause), "{cause} is not in: {log}");
        assert_eq!(
            code(program.kernel("answer", &[])),
            CL_INVALID_PROGRAM_EXECUTABLE
        );
    }
    assert_eq!(answer_of(&setup, ANSWER, "-DVALUE=42")?, 42);
    Ok(())
}

fn builds_from_many_threads() -> Outcome {
    let setup = &Setup::new()?;
    thread::scope(|scope| {
        let start =
            |value| scope.spawn(move || answer_of(setup, ANSWER, &format!("-DVALUE={value}")));
        for (value, thread) in (0..).zip(Vec::from_iter((0..6).map(start))) {
            assert_eq!(thread.join().unwrap()?, value);
        }
        Ok(())
    })
}

fn builds_with_sigchld_ignored() -> Outcome {
    // SAFETY: ignoring a signal installs no code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    let setup = Setup::new()?;
    assert_eq!(answer_of(&setup, ANSWER, "-DVALUE=42")?, 42);
    let log = answer_of(&setup, ANSWER, "").unwrap_err().to_string();
    assert!(log.contains("undeclared identifier 'VALUE'"), "{log}");
    Ok(())
}

fn builds_from_atexit() -> Outcome {
    extern "C" fn build() {
        let setup = Setup::new().unwrap();
        assert_eq!(answer_of(&setup, ANSWER, "-DVALUE=42").unwrap(), 42);
    }
    build();
    // SAFETY: the handler is a plain function. A panic in it aborts, which fails the case.
    assert_eq!(unsafe { libc::atexit(build) }, 0);
    Ok(())
}

fn builds_with_the_standard_files_closed() -> Outcome {
    let setup = Setup::new()?;
    // SAFETY: nothing in this process owns standard input or output.
    assert_eq!([0, 1].map(|file| unsafe { libc::close(file) }), [0; 2]);
    setup
        .context
        .build(ANSWER, "-DVALUE=42")?
        .kernel("answer", &[])?;
    Ok(())
}

fn builds_in_a_bare_environment() -> Outcome {
    assert_eq!(answer_of(&Setup::new()?, ANSWER, "-DVALUE=42")?, 42);
    Ok(())
}

fn builds_with_no_home_and_no_path() -> Outcome {
    for variable in ["HOME", "PATH", "XDG_CACHE_HOME", "KATYDID_CACHE", "TMPDIR"] {
        // SAFETY: the process has no other thread yet.
        unsafe { std::env::remove_var(variable) };
    }
    builds_in_a_bare_environment()
}

fn a_crash_of_clang_is_a_failed_build() -> Outcome {
    fs::create_dir_all("crashing/lib/clang/15/include")?;
    fs::write("crashing/lib/clang/15/include/opencl-c-base.h", "")?;
    fs::create_dir("crashing/bin")?;
    for (tool, script) in [("clang-15", "kill -KILL $$"), ("llvm-spirv-15", "exit 1")] {
        let file = format!("crashing/bin/{tool}");
        fs::write(&file, format!("#!/bin/sh\n{script}\n"))?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755))?;
    }
    let setup = Setup::new()?;
    let log = answer_of(&setup, ANSWER, "").unwrap_err().to_string();
    assert!(
        log.contains("clang failed") && log.contains("SIGKILL"),
        "{log}"
    );
    assert_eq!(setup.read::<i32>(&setup.buffer(&[7])?)?, [7]);
    Ok(())
}
