//! Tells whether a source would still include what it did, without running clang.
//!
//! That takes more than the included files: a new file earlier in the search would hide one.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use memchr::memmem;
use nix::time::ClockId;
use serde::{Deserialize, Serialize};

/// With these, the text depends on the time, or on files that it does not include.
const UNREPEATABLE: [&str; 4] = ["__DATE__", "__TIME__", "__TIMESTAMP__", "__has_include"];
/// Looking in more places would cost more than it saves.
const MOST_PLACES: usize = 50_000;

/// A time by the clock that stamps files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(i64, i64);

impl Moment {
    pub fn now() -> Self {
        let time = ClockId::CLOCK_REALTIME_COARSE.now();
        time.map_or(Self(0, 0), |time| Self(time.tv_sec(), time.tv_nsec()))
    }

    fn of_last_change(file: &Path) -> Option<Self> {
        let found = file.metadata().ok()?;
        Some(match found.ctime_nsec() {
            // Some file systems count in seconds, or pairs of them.
            0 => Self(found.ctime() + 2, 0),
            nanoseconds => Self(found.ctime(), nanoseconds),
        })
    }
}

/// Every place where clang may have looked, and the hash of the file there, if there was one.
#[derive(Serialize, Deserialize)]
pub struct Includes(Vec<(PathBuf, Option<[u8; 32]>)>);

impl Includes {
    /// For a run of clang that began at `start`, was given `texts`, searched `folders` and read
    /// `files`. The folder `private` holds only some of `texts`. `None` if the run may not repeat.
    pub fn note(
        start: Moment,
        texts: &[&[u8]],
        folders: &[&Path],
        files: &[PathBuf],
        private: Option<&Path>,
    ) -> Option<Self> {
        texts.iter().all(|text| is_repeatable(text)).then_some(())?;
        let mut noted = Vec::new();
        for place in places(folders, files)? {
            if private.is_some_and(|private| place.starts_with(private)) {
                continue;
            }
            let text = text_at(&place).ok()?;
            match &text {
                // A file that changed during the run may not be what clang read.
                Some(text) => is_repeatable(text) && Moment::of_last_change(&place)? < start,
                None => !files.contains(&place),
            }
            .then_some(())?;
            noted.push((place, text.as_deref().map(hash)));
        }
        Some(Self(noted))
    }

    pub fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(place, noted)| {
            text_at(place).is_ok_and(|text| text.as_deref().map(hash) == *noted)
        })
    }
}

/// Each name by which a file may have been included, in each folder that may have been searched:
/// those given, the working folder, and those of the files themselves.
fn places(folders: &[&Path], files: &[PathBuf]) -> Option<BTreeSet<PathBuf>> {
    let parents = files.iter().filter_map(|file| file.parent());
    let folders = folders.iter().copied().chain(parents);
    let folders = BTreeSet::from_iter(folders.chain([Path::new("")]).map(without_leading_dot));
    let names = files
        .iter()
        .flat_map(|file| (folders.iter()).filter_map(move |folder| file.strip_prefix(folder).ok()));
    let names = BTreeSet::from_iter(names);
    let in_folders = |name| folders.iter().map(move |folder| folder.join(name));
    (names.len() * folders.len() <= MOST_PLACES)
        .then(|| names.iter().flat_map(in_folders).collect())
}

/// As clang lists files.
fn without_leading_dot(path: &Path) -> &Path {
    path.strip_prefix(Component::CurDir).unwrap_or(path)
}

/// clang passes over folders. A pipe or a device is an error, as it cannot be read twice.
fn text_at(place: &Path) -> io::Result<Option<Vec<u8>>> {
    match place.metadata() {
        Ok(found) if found.is_file() => fs::read(place).map(Some),
        Ok(found) if !found.is_dir() => Err(io::ErrorKind::InvalidInput.into()),
        _ => Ok(None),
    }
}

fn hash(text: &[u8]) -> [u8; 32] {
    blake3::hash(text).into()
}

fn is_repeatable(text: &[u8]) -> bool {
    (UNREPEATABLE.iter()).all(|name| memmem::find(text, name.as_bytes()).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changed_during_the_run_or_is_gone_is_not_noted() {
        let (root, before) = (tempfile::tempdir().unwrap(), Moment::now());
        let files = [root.path().join("a.h")];
        let note = |start| Includes::note(start, &[], &[], &files, None);
        let long_after = Moment(before.0 + 1000, 0);
        assert!(note(long_after).is_none());
        fs::write(&files[0], "").unwrap();
        assert!(note(before).is_none());
        assert!(note(long_after).unwrap().are_unchanged());
    }
}
