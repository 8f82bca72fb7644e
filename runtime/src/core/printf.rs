//! Where kernels' printf output goes.

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// Writes through C's stream, to keep the order with what the program has printed.
pub fn write(text: &[u8]) {
    // SAFETY: `stdout` is always a stream, and libc locks it.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}
