//! OpenCL C to SPIR-V, by clang piped into llvm-spirv.
//!
//! Both run in processes of their own, so neither LLVM nor its crashes reach the program. Their
//! input and output are files in memory: no pipe of ours can fill up or raise SIGPIPE.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::{Failed, Log, Options, Toolchain, Unit, empty_arrays, features};

const BITCODE: &str = "-emit-llvm-bc";
const ASSEMBLY: &str = "-emit-llvm";

/// A source that `#include` finds by `name`.
pub struct Header<'a> {
    pub name: &'a Path,
    pub text: &'a [u8],
}

/// Joins a program's strings. Each may be a whole file, with a byte-order mark, and have been
/// measured with its terminator.
pub fn join_sources<'a>(strings: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut source = Vec::new();
    for string in strings {
        let mut string = string.strip_prefix("\u{feff}".as_bytes()).unwrap_or(string);
        while let [text @ .., 0] = string {
            string = text;
        }
        source.extend_from_slice(string);
    }
    source
}

pub fn translate(
    home: &Path,
    source: &[u8],
    headers: &[Header],
    options: &Options,
    log: &mut Log,
) -> Result<Unit, Failed> {
    let toolchain = Toolchain::find(home).map_err(|advice| log.error(advice))?;
    let outcome = run(&toolchain, source, headers, options).map_err(|error| log.error(error))?;
    Ok(Unit {
        rules: options.rules_for_source(),
        constants: Vec::new(),
        spirv: outcome.judge(log)?,
    })
}

struct Ended {
    /// Lost if the program ignores SIGCHLD or reaps every child itself.
    status: Option<ExitStatus>,
    messages: String,
}

impl Ended {
    fn failure(&self) -> Option<ExitStatus> {
        self.status.filter(|status| !status.success())
    }
}

struct Outcome {
    clang: Ended,
    translator: Ended,
    spirv: Vec<u8>,
}

impl Outcome {
    fn judge(self, log: &mut Log) -> Result<Vec<u8>, Failed> {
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

fn run(
    toolchain: &Toolchain,
    source: &[u8],
    headers: &[Header],
    options: &Options,
) -> io::Result<Outcome> {
    let temporary = (!headers.is_empty()).then(tempfile::tempdir).transpose()?;
    let header_folder = (temporary.as_ref())
        .map(|root| write_headers(root.path(), headers))
        .transpose()?;
    let compiler = |emit| {
        let mut clang = clang_command(toolchain, emit);
        add_language(&mut clang, toolchain, options);
        if let Some(folder) = &header_folder {
            clang.arg("-I").arg(folder);
        }
        clang.args(&options.for_clang);
        clang.stdin(file_of(&[isa_compiler::PRELUDE.as_bytes(), source])?);
        io::Result::Ok(clang)
    };
    let outcome = pipe_to_translator(toolchain, compiler(BITCODE)?)?;
    if !outcome.translator.messages.contains(empty_arrays::REFUSAL) {
        return Ok(outcome);
    }

    // Only the rare source that needs it pays for the way through text.
    let (mut to_text, text) = (compiler(ASSEMBLY)?, memory_file()?);
    to_text.stdout(text.try_clone()?);
    let clang = Running::start(to_text)?.end()?;
    let text = empty_arrays::disguise(&String::from_utf8_lossy(&contents(text)?));
    if clang.failure().is_some() || text.is_empty() {
        return Ok(Outcome { clang, ..outcome });
    }
    let mut assembler = clang_command(toolchain, BITCODE);
    (assembler.args(["-x", "ir"])).stdin(file_of(&[text.as_bytes()])?);
    let mut outcome = pipe_to_translator(toolchain, assembler)?;
    outcome.clang.messages.insert_str(0, &clang.messages);
    Ok(outcome)
}

fn pipe_to_translator(toolchain: &Toolchain, mut clang: Command) -> io::Result<Outcome> {
    let (bitcode_in, bitcode_out) = io::pipe()?;
    let output = memory_file()?;
    clang.stdout(bitcode_out);
    let mut translator = translator_command(toolchain);
    translator.stdin(bitcode_in).stdout(output.try_clone()?);

    let clang = Running::start(clang)?;
    let translator = Running::start(translator);
    let clang = clang.end();
    let translator = translator?.end()?;
    Ok(Outcome {
        clang: clang?,
        translator,
        spirv: contents(output)?,
    })
}

/// The program's environment is kept out: its preloads and library paths are not meant for LLVM.
fn command(toolchain: &Toolchain, program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command.envs((toolchain.libraries.iter()).map(|folder| ("LD_LIBRARY_PATH", folder)));
    command
}

fn clang_command(toolchain: &Toolchain, emit: &str) -> Command {
    let mut clang = command(toolchain, &toolchain.clang);
    clang.args(["-cc1", "-triple", "spir64", emit, "-", "-o", "-"]);
    if toolchain.version == 15 {
        clang.arg("-no-opaque-pointers");
    }
    // Unoptimised like -O0, but with lifetime markers, and functions that may be inlined.
    clang.args(["-O1", "-disable-llvm-passes"]);
    clang
}

fn add_language(clang: &mut Command, toolchain: &Toolchain, options: &Options) {
    clang.args(["-x", "cl"]);
    // Or else every loop is marked as not to be unrolled.
    clang.arg("-funroll-loops");
    // clang does not see that a table in `constant` memory is constant.
    clang.arg("-Wno-static-local-in-inline");
    clang.args(["-cl-kernel-arg-info", "-ferror-limit", "50"]);
    clang.args(["-finclude-default-header", "-fdeclare-opencl-builtins"]);
    clang.arg("-internal-isystem").arg(&toolchain.headers);

    let (major, minor) = options.standard();
    clang.arg(format!("-cl-std=CL{major}.{minor}"));
    // With __SPIR__, clang's header claims every feature that it knows.
    clang.args(["-U__SPIR__", "-D__OPENCL_VERSION__=300"]);

    let mut macros: Vec<_> = (features::LANGUAGE_EXTENSIONS.iter())
        .map(|(name, _)| *name)
        .collect();
    // The dot product's features belong to its extension, in every version.
    let is_in_force = |name: &&&str| major >= 3 || name.contains("integer_dot_product");
    macros.extend(features::LANGUAGE_FEATURES.iter().filter(is_in_force));
    // clang warns of a pragma for an extension that needs none, and programs write them.
    clang.arg("-Wno-ignored-pragmas");
    clang.arg(format!("-cl-ext=-all,+{}", macros.join(",+")));
    clang.args(macros.iter().map(|name| format!("-D{name}=1")));
}

fn translator_command(toolchain: &Toolchain) -> Command {
    let mut translator = command(toolchain, &toolchain.translator);
    // Without mem2reg, a sampler passed on to a function aborts the translator.
    translator.arg("--spirv-mem2reg");
    translator.arg("--preserve-ocl-kernel-arg-type-metadata-through-string");
    let extensions = (isa_compiler::SPIRV_EXTENSIONS.iter()).map(|name| name.to_string_lossy());
    let extensions = Vec::from_iter(extensions).join(",+");
    translator.arg(format!("--spirv-ext=+{extensions}"));
    translator.args(["-", "-o", "-"]);
    translator
}

/// Returns the folder to search, deep enough in `root` that no `..` in a name leaves `root`.
fn write_headers(root: &Path, headers: &[Header]) -> io::Result<PathBuf> {
    let climbs = |header: &Header| {
        let parts = header.name.components();
        parts.filter(|part| *part == Component::ParentDir).count()
    };
    let mut folder = root.to_owned();
    folder.extend((0..headers.iter().map(climbs).max().unwrap_or(0)).map(|_| "headers"));
    fs::create_dir_all(&folder)?;
    // Of two headers with one name, the first counts.
    for header in headers.iter().rev() {
        if header.name.is_absolute() {
            let name = header.name.display();
            return Err(io::Error::other(format!("header name {name} is absolute")));
        }
        let file = folder.join(header.name);
        fs::create_dir_all(file.parent().unwrap_or(&folder))?;
        fs::write(file, header.text)?;
    }
    Ok(folder)
}

struct Running {
    child: Child,
    messages: File,
}

impl Running {
    /// Consumes `command`, which closes our copies of its pipe ends.
    fn start(mut command: Command) -> io::Result<Self> {
        let messages = memory_file()?;
        let child = (command.stderr(messages.try_clone()?).spawn()).map_err(|error| {
            let program = command.get_program().display();
            io::Error::other(format!("cannot run {program}: {error}"))
        })?;
        Ok(Self { child, messages })
    }

    fn end(mut self) -> io::Result<Ended> {
        // Even a wait that loses the status lasts until the child has gone.
        let status = self.child.wait().ok();
        let messages = String::from_utf8_lossy(&contents(self.messages)?).into_owned();
        Ok(Ended { status, messages })
    }
}

fn memory_file() -> io::Result<File> {
    Ok(memfd_create(c"katydid", MFdFlags::MFD_CLOEXEC)?.into())
}

fn file_of(pieces: &[&[u8]]) -> io::Result<File> {
    let mut file = memory_file()?;
    pieces.iter().try_for_each(|piece| file.write_all(piece))?;
    file.rewind()?;
    Ok(file)
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
