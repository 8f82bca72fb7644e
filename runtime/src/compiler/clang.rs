//! OpenCL C to SPIR-V, by clang piped into llvm-spirv.
//!
//! Both run in processes of their own, so neither LLVM nor its crashes reach the program.

use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::mend::{self, type_hints};
use super::tool::{Ended, Start, Tool, contents, file_of, memory_file};
use super::{Failed, Log, Options, Toolchain, features, file_list, pragmas};

/// A build with more arguments than this starts clang afresh.
const ARGUMENT_ROOM: usize = 1024;
const BITCODE: &str = "-emit-llvm-bc";
const ASSEMBLY: &str = "-emit-llvm";

pub struct Outcome {
    clang: Ended,
    translator: Ended,
    spirv: Vec<u8>,
    /// The files that clang read, if it was asked and could tell.
    pub files_read: Option<Vec<PathBuf>>,
}

impl Outcome {
    pub fn judge(self, log: &mut Log) -> Result<Vec<u8>, Failed> {
        let failures = (self.clang.failure(), self.translator.failure());
        log.add(&self.clang.messages);
        if !self.spirv.is_empty() && failures == (None, None) {
            return Ok(self.spirv);
        }
        if self.clang.messages.contains("error: ") {
            return Err(Failed);
        }
        log.add(&self.translator.messages);
        Err(match failures {
            (Some(status), _) => log.error(format!("clang failed ({status})")),
            (_, Some(status)) => log.error(format!("llvm-spirv failed ({status})")),
            _ => log.error("clang and llvm-spirv gave no output"),
        })
    }
}

/// `header_folder` is searched before those of the options.
pub fn run(
    toolchain: &Toolchain,
    source: &[u8],
    header_folder: Option<&Path>,
    options: &Options,
    lists_files: bool,
) -> io::Result<Outcome> {
    let mut arguments = language(toolchain, options);
    if let Some(folder) = header_folder {
        arguments.extend(["-I".into(), folder.into()]);
    }
    arguments.extend_from_slice(&options.for_clang);
    let pragmas = pragmas::declarations();
    let source = [pragmas.as_bytes(), isa_compiler::PRELUDE.as_bytes(), source];
    let mut outcome = match lists_files {
        true => to_spirv_with_files(toolchain, &arguments, &source)?,
        false => to_spirv(toolchain, &arguments, &source)?,
    };
    let files_read = outcome.files_read.take();
    Ok(Outcome {
        files_read,
        ..mend(outcome, toolchain, arguments, &source)?
    })
}

/// Runs the tools again for what the first run got wrong or lost.
fn mend(
    mut outcome: Outcome,
    toolchain: &Toolchain,
    mut arguments: Vec<OsString>,
    source: &[&[u8]],
) -> io::Result<Outcome> {
    if pragmas::only_ours_were_ignored(&outcome.clang.messages) {
        arguments.push(pragmas::SILENCE.into());
        outcome = to_spirv(toolchain, &arguments, source)?;
    }
    let needs_rewriting = mend::needs_rewriting(&outcome.spirv, &outcome.translator.messages);
    if !needs_rewriting && !type_hints::any_in(&outcome.spirv) {
        return Ok(outcome);
    }

    let (clang, text) = to_assembly(toolchain, &arguments, source)?;
    if clang.failure().is_some() || text.is_empty() {
        return Ok(Outcome { clang, ..outcome });
    }
    if needs_rewriting {
        let text = mend::rewrite(&text);
        outcome = to_spirv(toolchain, &["-x".into(), "ir".into()], &[text.as_bytes()])?;
        outcome.clang.messages.insert_str(0, &clang.messages);
    }
    type_hints::note_signs(&mut outcome.spirv, &text);
    Ok(outcome)
}

fn to_spirv_with_files(
    toolchain: &Toolchain,
    arguments: &[OsString],
    input: &[&[u8]],
) -> io::Result<Outcome> {
    let asking = [arguments, &file_list::ARGUMENTS.map(OsString::from)].concat();
    match to_spirv(toolchain, &asking, input)? {
        outcome if file_list::was_refused(&outcome.clang.messages) => {
            to_spirv(toolchain, arguments, input)
        }
        outcome => Ok(outcome),
    }
}

fn to_spirv(toolchain: &Toolchain, arguments: &[OsString], input: &[&[u8]]) -> io::Result<Outcome> {
    let arguments = [&[BITCODE.into()], arguments].concat();
    let attempt = |start| {
        // Unlike a pipe, a socket can be ended even if a fork of the program has a copy of it.
        let (bitcode_in, bitcode_out) = UnixStream::pair()?;
        let output = memory_file()?;
        let output_copy = output.try_clone()?;
        let input = file_of(input)?;
        let clang = clang(toolchain).start(start, &arguments, input.try_clone()?, bitcode_out)?;
        let translator = translator(toolchain).start(start, &[], bitcode_in, output_copy);
        let clang = clang.end();
        let translator = translator?.end()?;
        io::Result::Ok(Outcome {
            clang: clang?,
            translator,
            spirv: contents(output)?,
            files_read: file_list::parse(&contents(input)?),
        })
    };
    match attempt(Start::Resident)? {
        outcome if outcome.clang.vanished || outcome.translator.vanished => attempt(Start::Afresh),
        outcome => Ok(outcome),
    }
}

fn to_assembly(
    toolchain: &Toolchain,
    arguments: &[OsString],
    input: &[&[u8]],
) -> io::Result<(Ended, String)> {
    let arguments = [&[ASSEMBLY.into()], arguments].concat();
    let attempt = |start| {
        let output = memory_file()?;
        let clang = clang(toolchain).start(start, &arguments, file_of(input)?, output.try_clone()?);
        let ended = clang?.end()?;
        io::Result::Ok((ended, String::from_utf8_lossy(&contents(output)?).into()))
    };
    match attempt(Start::Resident)? {
        (ended, _) if ended.vanished => attempt(Start::Afresh),
        outcome => Ok(outcome),
    }
}

fn clang(toolchain: &Toolchain) -> Tool {
    let mut arguments = vec!["-cc1", "-triple", "spir64", "-", "-o", "-", "-disable-free"];
    if toolchain.version == 15 {
        arguments.push("-no-opaque-pointers");
    }
    // Unoptimised like -O0, but with lifetime markers, and functions that may be inlined.
    arguments.extend(["-O1", "-disable-llvm-passes", "-disable-llvm-verifier"]);
    Tool {
        program: toolchain.clang.clone(),
        libraries: toolchain.libraries.clone(),
        arguments: arguments.into_iter().map(OsString::from).collect(),
        room: ARGUMENT_ROOM,
    }
}

fn language(toolchain: &Toolchain, options: &Options) -> Vec<OsString> {
    let fixed = [
        "-x",
        "cl",
        // Or else every loop is marked as not to be unrolled.
        "-funroll-loops",
        // clang does not see that a table in `constant` memory is constant.
        "-Wno-static-local-in-inline",
        "-cl-kernel-arg-info",
        "-ferror-limit",
        "50",
        "-finclude-default-header",
        "-fdeclare-opencl-builtins",
        // With __SPIR__, clang's header claims every feature that it knows.
        "-U__SPIR__",
        "-D__OPENCL_VERSION__=300",
        "-internal-isystem",
    ];
    let mut arguments = Vec::from(fixed.map(OsString::from));
    arguments.push(toolchain.headers.clone().into());

    let (major, minor) = options.standard();
    arguments.push(format!("-cl-std=CL{major}.{minor}").into());
    let mut macros: Vec<_> = (features::LANGUAGE_EXTENSIONS.iter())
        .map(|(name, _)| *name)
        .collect();
    // The dot product's features belong to its extension, in every version.
    let is_in_force = |name: &&&str| major >= 3 || name.contains("integer_dot_product");
    macros.extend(features::LANGUAGE_FEATURES.iter().filter(is_in_force));
    arguments.push(format!("-cl-ext=-all,+{}", macros.join(",+")).into());
    arguments.extend(macros.iter().map(|name| format!("-D{name}=1").into()));
    arguments
}

fn translator(toolchain: &Toolchain) -> Tool {
    let extensions = (isa_compiler::SPIRV_EXTENSIONS.iter()).map(|name| name.to_string_lossy());
    let extensions = format!("--spirv-ext=+{}", Vec::from_iter(extensions).join(",+"));
    let arguments = [
        // Without mem2reg, a sampler passed on to a function aborts the translator.
        "--spirv-mem2reg",
        // Newer translators would take SPIR-V 1.6 for a dot product, and not its extension.
        "--spirv-max-version=1.4",
        "--preserve-ocl-kernel-arg-type-metadata-through-string",
        &extensions,
        "-",
        "-o",
        "-",
    ];
    Tool {
        program: toolchain.translator.clone(),
        libraries: toolchain.libraries.clone(),
        arguments: arguments.map(OsString::from).into(),
        room: 0,
    }
}
