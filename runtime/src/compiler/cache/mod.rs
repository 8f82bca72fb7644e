//! Keeps the results of builds on disk, between processes.
//!
//! A build has two entries: clang's SPIR-V by the source, and machine code by the SPIR-V. So a
//! program that comes from a binary is served too. No failure here is an error: it costs a build.

mod folder;
mod includes;
mod settings;

use std::hash::{Hash, Hasher};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::own_file;
use folder::Folder;
pub use includes::{Includes, Moment};

/// The place of one result in the cache, which may be empty.
pub struct Entry {
    folder: Folder,
    key: blake3::Hash,
}

impl Entry {
    /// `inputs` must be all that the result depends on, besides this very build of the driver.
    /// `None` if there is no cache.
    pub fn of(inputs: impl Hash) -> Option<Self> {
        let folder = settings::folder()?;
        let mut hasher = KeyHasher::default();
        (own_file::build_id()?, inputs).hash(&mut hasher);
        let key = hasher.0.finalize();
        Some(Self { folder, key })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = self.folder.read(&self.key.to_hex()).ok()?;
        let (seal, body) = bytes.split_first_chunk()?;
        (self.seal(body) == *seal).then(|| postcard::from_bytes(body).ok())?
    }

    pub fn write(&self, result: &impl Serialize) {
        let Ok(body) = postcard::to_stdvec(result) else {
            return;
        };
        let seal = self.seal(&body);
        if let Err(error) = (self.folder).write(&self.key.to_hex(), &[seal.as_bytes(), &body]) {
            log::info!(
                "a build is not cached in {}: {error}",
                self.folder.path.display()
            );
        }
    }

    /// Shows that an entry is whole, and is under its own name.
    fn seal(&self, body: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.key.as_bytes(), body)
    }
}

/// What [`Hash`] feeds it differs between builds of the driver, but so do all keys.
#[derive(Default)]
struct KeyHasher(blake3::Hasher);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        let [a, b, c, d, e, f, g, h, ..] = *self.0.finalize().as_bytes();
        u64::from_le_bytes([a, b, c, d, e, f, g, h])
    }
}
