//! A source and its headers to a [`Unit`], from the cache or by clang.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::cache::{Entry, Includes, Moment};
use super::{Failed, Log, Options, Toolchain, Unit, clang};

/// A source that `#include` finds by `name`.
#[derive(Hash)]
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
    let language = (options.standard(), &options.for_clang);
    let entry = Entry::of(("SPIR-V", toolchain.identity(), language, source, headers));
    let cached = entry.as_ref().and_then(Entry::read::<Translation>);
    let translation = match cached.filter(Translation::still_holds) {
        Some(translation) => {
            log::info!("took SPIR-V from the cache");
            log.add(&translation.warnings);
            translation
        }
        None => {
            let fresh = run_clang(&toolchain, source, headers, options, entry.is_some(), log)?;
            let entry = entry.filter(|_| fresh.includes.is_some());
            entry.inspect(|entry| entry.write(&fresh));
            fresh
        }
    };
    Ok(Unit {
        rules: options.rules_for_source(),
        constants: Vec::new(),
        spirv: translation.spirv,
    })
}

#[derive(Serialize, Deserialize)]
struct Translation {
    /// `None` if there is no telling when another run would give the same.
    includes: Option<Includes>,
    warnings: String,
    spirv: Vec<u8>,
}

impl Translation {
    fn still_holds(&self) -> bool {
        self.includes.as_ref().is_some_and(Includes::are_unchanged)
    }
}

fn run_clang(
    toolchain: &Toolchain,
    source: &[u8],
    headers: &[Header],
    options: &Options,
    is_for_cache: bool,
    log: &mut Log,
) -> Result<Translation, Failed> {
    let temporary = (!headers.is_empty()).then(tempfile::tempdir).transpose();
    let temporary = temporary.map_err(|error| log.error(error))?;
    let private = temporary.as_ref().map(|root| root.path());
    let header_folder = private.map(|root| write_headers(root, headers)).transpose();
    let header_folder = header_folder.map_err(|error| log.error(error))?;

    let (start, log_start) = (Moment::now(), log.0.len());
    let outcome = clang::run(
        toolchain,
        source,
        header_folder.as_deref(),
        options,
        is_for_cache,
    );
    let mut outcome = outcome.map_err(|error| log.error(error))?;
    let files = outcome.files_read.take();
    let spirv = outcome.judge(log)?;

    let includes = files.and_then(|files| {
        let mut texts = vec![source];
        texts.extend(headers.iter().map(|header| header.text));
        texts.extend(options.for_clang.iter().map(|word| word.as_encoded_bytes()));
        let folders = Vec::from_iter(options.include_folders().chain(header_folder.as_deref()));
        Includes::note(start, &texts, &folders, &files, private)
    });
    Ok(Translation {
        includes,
        warnings: log.0[log_start..].into(),
        spirv,
    })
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
