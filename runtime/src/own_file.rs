//! The file that this code was loaded from.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// `None` if this code is part of the program itself. The first call must come before the program
/// can have changed its working folder.
pub fn library() -> Option<&'static Path> {
    static FILE: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let ours = object_at(library as *const _)?;
        // SAFETY: getauxval has no preconditions.
        let program = object_at(unsafe { libc::getauxval(libc::AT_ENTRY) } as *const _);
        if program.is_some_and(|program| program.dli_fbase == ours.dli_fbase) {
            return None;
        }
        // SAFETY: the name lasts while we are loaded.
        let name = unsafe { CStr::from_ptr(ours.dli_fname) };
        std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
    });
    FILE.as_deref()
}

fn object_at(address: *const c_void) -> Option<libc::Dl_info> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: dladdr does not read through `address`, and fills `info` when it succeeds.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}
