//! The disk cache of builds: it is used when it may be, and only then.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::Result;
use opencl_client::Program;

use crate::clients::Setup;
use crate::ladder::{Case, Outcome, Rung};
use crate::{case, cases};

const ANSWER: &str = "kernel void answer(global int *out) { *out = VALUE; }";

pub fn rung() -> Rung {
    let own_cache = |case: Case| case.with_env("KATYDID_CACHE", "cache");
    let cases = cases![
        a_second_build_is_cached_with_its_warnings,
        options_and_embedded_headers_count,
        a_changed_or_hidden_include_is_seen,
        what_may_not_repeat_is_not_cached,
        a_binary_finds_its_machine_code,
        damage_costs_only_a_build,
    ];
    let mut cases = Vec::from_iter(cases.into_iter().map(own_cache));
    cases.extend([
        own_cache(case!(the_size_is_bounded)).with_env("KATYDID_CACHE_MIB", "1"),
        case!(a_cache_that_cannot_be_made_is_no_error).with_env("KATYDID_CACHE", "/dev/null/cache"),
        case!(the_place_follows_the_xdg_rules).with_env("KATYDID_CACHE", ""),
    ]);
    Rung::new("cache", "builds are kept on disk, and never stale", cases)
}

fn entries(cache: impl AsRef<Path>) -> Vec<PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let subfolders = list(cache.as_ref().join("builds"));
    let files = subfolders.flat_map(|subfolder| list(subfolder.path()));
    files.map(|file| file.path()).collect()
}

/// What `build` makes, and how many entries it had to write: a build from nothing writes two.
fn counting(build: impl FnOnce() -> Result<Program>) -> Result<(Program, usize)> {
    let identify = |file: PathBuf| Some((fs::metadata(&file).ok()?.ino(), file));
    let listing = || Vec::from_iter(entries("cache").into_iter().flat_map(identify));
    let before = listing();
    let program = build()?;
    let written = listing().into_iter().filter(|file| !before.contains(file));
    Ok((program, written.count()))
}

/// The answer, and the entries written.
fn built(setup: &Setup, source: &str, options: &str) -> Result<(i32, usize)> {
    let (program, written) = counting(|| setup.context.build(source, options))?;
    Ok((setup.answer(&program)?, written))
}

/// A file whose stamp is that of a build's start may have changed during the build.
fn write_and_settle(file: &str, text: &str) -> Outcome {
    fs::create_dir_all(Path::new(file).parent().unwrap_or(Path::new("")))?;
    fs::write(file, text)?;
    let has_coarse_stamps = fs::metadata(file)?.ctime_nsec() == 0;
    thread::sleep(Duration::from_millis(if has_coarse_stamps {
        3000
    } else {
        30
    }));
    Ok(())
}

fn a_second_build_is_cached_with_its_warnings() -> Outcome {
    let setup = Setup::new()?;
    let source = "#warning mind the gap\nconstant int table[] = {3, 4};\n\
                  kernel void answer(global int *out) { *out = table[get_global_id(0) + 1]; }";
    let build = || counting(|| setup.context.build(source, ""));
    let ((first, first_wrote), (second, second_wrote)) = (build()?, build()?);
    assert_eq!((first_wrote, second_wrote), (2, 0));
    assert!(second.log(setup.device)?.contains("mind the gap"));
    assert_eq!(first.log(setup.device)?, second.log(setup.device)?);
    assert_eq!(first.to_binary()?, second.to_binary()?);
    assert_eq!(setup.answer(&second)?, 4);
    assert!(setup.context.build(source, "-Werror").is_err());
    Ok(())
}

fn options_and_embedded_headers_count() -> Outcome {
    let setup = Setup::new()?;
    for (options, expected) in [
        ("-DVALUE=1", (1, 2)),
        ("-DVALUE=2", (2, 2)),
        ("-DVALUE=2 -cl-opt-disable", (2, 1)),
        ("-DVALUE=__OPENCL_C_VERSION__", (120, 2)),
        ("-DVALUE=__OPENCL_C_VERSION__ -cl-std=CL3.0", (300, 2)),
        ("-D VALUE=1", (1, 0)),
    ] {
        assert_eq!(built(&setup, ANSWER, options)?, expected, "{options}");
    }
    let source = format!("#include \"value.h\"\n{ANSWER}");
    for (value, expected_writes) in [(7, 1), (8, 1), (7, 0)] {
        let header = format!("#define VALUE {value}");
        let header = setup.context.source(&[header.as_bytes()])?;
        let (object, written) = counting(|| {
            let object = setup.context.source(&[source.as_bytes()])?;
            object.compile("", &[(c"value.h", &header)])?;
            Ok(object)
        })?;
        let linked = setup.context.link(&[&object], "").0.expect("it links");
        assert_eq!((setup.answer(&linked)?, written), (value, expected_writes));
    }
    Ok(())
}

fn a_changed_or_hidden_include_is_seen() -> Outcome {
    let setup = Setup::new()?;
    let source = format!("#include \"inner/outer.h\"\n{ANSWER}");
    let options = "-I ./first -I \"second #2\"";
    write_and_settle("second #2/inner/outer.h", "#include \"value.h\"")?;
    // Each comes before the last in the search, or replaces it.
    let files = [
        "second #2/value.h",
        "second #2/value.h",
        "first/value.h",
        "second #2/inner/value.h",
        "first/inner/outer.h",
        "inner/outer.h",
    ];
    for (value, file) in (1..).zip(files) {
        write_and_settle(file, &format!("#define VALUE {value}"))?;
        assert_eq!(built(&setup, &source, options)?, (value, 2), "{file}");
        assert_eq!(built(&setup, &source, options)?, (value, 0), "{file}");
    }
    for file in &files[1..] {
        fs::remove_file(file)?;
    }
    assert!(setup.context.build(&source, options).is_err());
    Ok(())
}

fn what_may_not_repeat_is_not_cached() -> Outcome {
    let setup = Setup::new()?;
    write_and_settle(
        "probe.h",
        "#if __has_include(\"new.h\")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif",
    )?;
    let source = format!("#include \"probe.h\"\n{ANSWER}");
    assert_eq!(built(&setup, &source, "")?, (1, 1));
    write_and_settle("new.h", "")?;
    assert_eq!(built(&setup, &source, "")?, (2, 1));
    assert_eq!(built(&setup, ANSWER, "-DVALUE=sizeof(__TIME__)")?, (9, 1));
    Ok(())
}

fn a_binary_finds_its_machine_code() -> Outcome {
    let setup = Setup::new()?;
    let binary = setup.context.build(ANSWER, "-DVALUE=5")?.to_binary()?;
    fs::remove_dir_all("cache")?;
    for expected_writes in [1, 0] {
        let load = || setup.build(setup.context.binary(setup.device, &binary)?, "");
        let (program, written) = counting(load)?;
        assert_eq!((setup.answer(&program)?, written), (5, expected_writes));
    }
    Ok(())
}

fn damage_costs_only_a_build() -> Outcome {
    let setup = Setup::new()?;
    built(&setup, ANSWER, "-DVALUE=1")?;
    let others = Vec::from_iter(entries("cache").iter().flat_map(fs::read));
    fs::remove_dir_all("cache")?;
    built(&setup, ANSWER, "-DVALUE=2")?;
    let flip = |mut bytes: Vec<u8>| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        bytes
    };
    let damages: [&dyn Fn(Vec<u8>) -> Vec<u8>; 5] = [
        &flip,
        &|_| Vec::new(),
        &|bytes| bytes[..bytes.len() - 1].to_vec(),
        &|_| others[0].clone(),
        &|_| others[1].clone(),
    ];
    for damage in damages {
        for entry in entries("cache") {
            fs::write(&entry, damage(fs::read(&entry)?))?;
        }
        assert_eq!(built(&setup, ANSWER, "-DVALUE=2")?, (2, 2));
    }
    for entry in entries("cache") {
        fs::remove_file(&entry)?;
        fs::create_dir(&entry)?;
    }
    assert_eq!(built(&setup, ANSWER, "-DVALUE=2")?, (2, 0));
    Ok(())
}

fn the_size_is_bounded() -> Outcome {
    let setup = Setup::new()?;
    for value in 0..40 {
        let source = format!(
            "constant char table[40000] = {{{value}}};\n\
             kernel void answer(global int *out) {{ *out = table[get_global_id(0)]; }}"
        );
        assert_eq!(built(&setup, &source, "")?.0, value);
    }
    let files = entries("cache").into_iter().flat_map(fs::metadata);
    let bytes: u64 = files.map(|file| file.len()).sum();
    assert!((40_000..=1 << 20).contains(&bytes), "{bytes} bytes");
    Ok(())
}

fn a_cache_that_cannot_be_made_is_no_error() -> Outcome {
    let setup = Setup::new()?;
    let program = setup.context.build(ANSWER, "-DVALUE=3")?;
    assert_eq!(program.log(setup.device)?, "");
    assert_eq!(setup.answer(&program)?, 3);
    Ok(())
}

fn the_place_follows_the_xdg_rules() -> Outcome {
    let setup = Setup::new()?;
    let here = env::current_dir()?;
    fs::create_dir("home")?;
    let counts = || ["xdg/katydid", "home/.cache/katydid"].map(|cache| entries(cache).len());
    for (value, (home, caches, switch, expected)) in (1..).zip([
        ("home", here.join("xdg"), "", [2, 0]),
        ("home", "xdg".into(), "", [2, 2]),
        ("home", here.join("xdg"), "off", [2, 2]),
        ("missing", "".into(), "", [2, 2]),
    ]) {
        // SAFETY: the driver's threads read the environment only within calls, and none is made.
        unsafe {
            env::set_var("HOME", here.join(home));
            env::set_var("XDG_CACHE_HOME", caches);
            env::set_var("KATYDID_CACHE", switch);
        }
        setup.context.build(ANSWER, &format!("-DVALUE={value}"))?;
        assert_eq!(counts(), expected);
    }
    assert!(!Path::new("missing").exists() && !Path::new("off").exists());
    assert_eq!(fs::metadata("xdg/katydid")?.mode() & 0o777, 0o700);
    Ok(())
}
