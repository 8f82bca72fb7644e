//! The file that this code was loaded from.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::slice;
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

/// The linker's hash of this code, which tells one build of it from every other.
pub fn build_id() -> Option<&'static [u8]> {
    static ID: LazyLock<Option<&[u8]>> = LazyLock::new(|| {
        const NOTE_TYPE_AND_NAME: &[u8] = b"\x03\0\0\0GNU\0";
        let from_id = |notes| Some((notes, memchr::memmem::find(notes, NOTE_TYPE_AND_NAME)?));
        let (notes, start) = own_notes()?.find_map(from_id)?;
        let length = u32::from_ne_bytes(*notes[..start].last_chunk()?);
        notes[start + NOTE_TYPE_AND_NAME.len()..].get(..length as usize)
    });
    *ID
}

/// As they were loaded: the file may have been upgraded since.
fn own_notes() -> Option<impl Iterator<Item = &'static [u8]>> {
    let base = object_at(own_notes as *const _)?.dli_fbase.cast::<u8>();
    // SAFETY: an object's first page is its ELF header and program headers, and stays mapped.
    let segments = unsafe {
        let header = &*base.cast::<libc::Elf64_Ehdr>();
        (header.e_type == libc::ET_DYN).then_some(())?;
        let first = base.add(header.e_phoff as usize).cast::<libc::Elf64_Phdr>();
        slice::from_raw_parts(first, header.e_phnum.into())
    };
    let notes = segments.iter().filter(|part| part.p_type == libc::PT_NOTE);
    // SAFETY: notes are in a loaded, read-only segment, at this distance from the header.
    Some(notes.map(move |part| unsafe {
        slice::from_raw_parts(base.add(part.p_vaddr as usize), part.p_memsz as usize)
    }))
}

fn object_at(address: *const c_void) -> Option<libc::Dl_info> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: dladdr does not read through `address`, and fills `info` when it succeeds.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}
