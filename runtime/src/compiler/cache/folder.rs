//! A folder of bounded size that many processes use at once, without locks.
//!
//! A file gets its name only when it is written. Files are shared out among subfolders, so a
//! writer need list only one of those to drop what has been unused for longest.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::process::geteuid;

/// One for each hexadecimal digit.
const SUBFOLDERS: u64 = 16;
const MOST_FILES_IN_SUBFOLDER: usize = 512;
const NAME_LENGTH: usize = 64;
const UNFINISHED: &str = "unfinished-";

pub struct Folder {
    pub path: PathBuf,
    pub most_bytes: u64,
}

impl Folder {
    /// A name is 64 hexadecimal digits.
    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut file = (File::options().read(true))
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(self.subfolder(name).join(name))?;
        let found = file.metadata()?;
        // Its contents will run with this program's memory in reach.
        let is_ours = found.is_file() && found.uid() == geteuid().as_raw();
        if !is_ours || found.len() > self.share() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        _ = file.set_modified(SystemTime::now());
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn write(&self, name: &str, pieces: &[&[u8]]) -> io::Result<()> {
        let bytes = pieces.iter().map(|piece| piece.len() as u64).sum();
        let room_for_others = self.share().checked_sub(bytes);
        let room_for_others = room_for_others.ok_or(io::ErrorKind::FileTooLarge)?;
        let subfolder = self.subfolder(name);
        (DirBuilder::new().recursive(true).mode(0o700)).create(&subfolder)?;
        trim(&subfolder, room_for_others)?;
        let mut file = tempfile::NamedTempFile::with_prefix_in(UNFINISHED, &subfolder)?;
        pieces.iter().try_for_each(|piece| file.write_all(piece))?;
        // The same clock as a read's: the kernel's own stamps are coarser.
        file.as_file().set_modified(SystemTime::now())?;
        file.persist(subfolder.join(name))?;
        Ok(())
    }

    fn subfolder(&self, name: &str) -> PathBuf {
        self.path.join(&name[..1])
    }

    fn share(&self) -> u64 {
        self.most_bytes / SUBFOLDERS
    }
}

/// Leaves the newest files that fit in `room`, and a place for one more. What a killed writer left
/// unfinished ages like the rest.
fn trim(subfolder: &Path, room: u64) -> io::Result<()> {
    let files = fs::read_dir(subfolder)?.flatten().filter_map(|file| {
        let name = file.file_name().into_string().ok()?;
        let found = file.metadata().ok()?;
        (name.len() == NAME_LENGTH || name.starts_with(UNFINISHED)).then_some(())?;
        Some((Reverse(found.modified().ok()?), found.len(), name))
    });
    let mut newest_first = Vec::from_iter(files);
    newest_first.sort_unstable();
    let mut total = 0;
    for (count, (_, bytes, name)) in (1..).zip(newest_first) {
        total += bytes;
        if total > room || count >= MOST_FILES_IN_SUBFOLDER {
            // Another writer may have been first.
            _ = fs::remove_file(subfolder.join(name));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(number: usize) -> String {
        format!("{number:0NAME_LENGTH$x}")
    }

    fn with_folder(share: u64, test: impl FnOnce(&Folder)) {
        let root = tempfile::tempdir().unwrap();
        let (path, most_bytes) = (root.path().into(), share * SUBFOLDERS);
        test(&Folder { path, most_bytes });
    }

    #[test]
    fn what_was_unused_for_longest_goes_first() {
        with_folder(300, |folder| {
            (0..3).for_each(|n| folder.write(&name(n), &[&[0; 100]]).unwrap());
            folder.read(&name(0)).unwrap();
            folder.write(&name(3), &[&[0; 100]]).unwrap();
            assert!(folder.write(&name(4), &[&[0; 301]]).is_err());
            let kept = [0, 1, 2, 3, 4].map(|n| folder.read(&name(n)).is_ok());
            assert_eq!(kept, [true, false, true, true, false]);
        });
    }

    #[test]
    fn small_files_are_bounded_in_number_and_strangers_stay() {
        with_folder(1 << 20, |folder| {
            let subfolder = folder.subfolder("0");
            fs::create_dir(&subfolder).unwrap();
            fs::write(subfolder.join("notes"), "").unwrap();
            for n in 0..MOST_FILES_IN_SUBFOLDER + 9 {
                fs::write(subfolder.join(name(n)), "").unwrap();
            }
            folder.write(&name(9999), &[]).unwrap();
            let left = fs::read_dir(&subfolder).unwrap().count();
            assert_eq!(left, MOST_FILES_IN_SUBFOLDER + 1);
            assert!(subfolder.join("notes").exists());
        });
    }

    #[test]
    fn readers_never_see_half_a_file() {
        with_folder(20_000, |folder| {
            let rewrite = |filler: u8| {
                for round in 0..200 {
                    _ = folder.write(&name(round % 4), &[&[filler; 3000], &[filler; 3000]]);
                    if let Ok(bytes) = folder.read(&name(0)) {
                        assert_eq!(bytes, [bytes[0]; 6000]);
                    }
                }
            };
            std::thread::scope(|scope| (0..3).for_each(|n| _ = scope.spawn(move || rewrite(n))));
            assert!((0..4).any(|n| folder.read(&name(n)).is_ok()));
        });
    }
}
