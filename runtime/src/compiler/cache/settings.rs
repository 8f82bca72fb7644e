//! Where the cache is, and how large it may grow.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::geteuid;

use super::Folder;

const PLACE_VARIABLE: &str = "KATYDID_CACHE";
const SIZE_VARIABLE: &str = "KATYDID_CACHE_MIB";
const DEFAULT_MEBIBYTES: u64 = 1024;

pub fn folder() -> Option<Folder> {
    // SAFETY: getauxval has no preconditions.
    let distrusts_environment = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    let root = match env::var_os(PLACE_VARIABLE).filter(|place| !place.is_empty()) {
        _ if distrusts_environment => return None,
        Some(place) if matches!(place.to_str(), Some("off" | "0")) => return None,
        Some(place) => place.into(),
        None => user_caches()?.join("katydid"),
    };
    let mebibytes = env::var(SIZE_VARIABLE).ok();
    let mebibytes = mebibytes.and_then(|size| size.parse().ok());
    Some(Folder {
        path: root.join("builds"),
        most_bytes: (mebibytes.unwrap_or(DEFAULT_MEBIBYTES)).saturating_mul(1 << 20),
    })
}

/// By the XDG Base Directory Specification, unless that is another user's, as under `sudo -E`.
fn user_caches() -> Option<PathBuf> {
    let absolute = |name| Some(PathBuf::from(env::var_os(name)?)).filter(|path| path.is_absolute());
    let (caches, within) = match absolute("XDG_CACHE_HOME") {
        Some(caches) => (caches, usize::MAX),
        // A home that is missing is not ours to make.
        None => (absolute("HOME")?.join(".cache"), 2),
    };
    let mut upwards = caches.ancestors().take(within).map(Path::metadata);
    let nearest = upwards.find_map(Result::ok)?;
    let is_for_all = nearest.mode() & libc::S_ISVTX != 0;
    (nearest.uid() == geteuid().as_raw() || is_for_all).then_some(caches)
}
