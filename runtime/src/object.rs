//! What a `cl_*` handle points to.
//!
//! A handle is the address of an [`Object`] inside an `Arc`. Each reference that the program
//! holds is one count of that `Arc`, and is counted again on its own, so that the driver's
//! references never show in a query and the program cannot release them.

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_int;

use crate::{Result, api};

pub trait Kind: Send + Sync + 'static {
    /// Tells this kind's handles from all others.
    const TAG: [u8; 4];
    /// The error for a handle that is not of this kind.
    const INVALID: cl_int;

    /// The program has released its last reference.
    fn released(&self) {}
}

#[repr(C)]
struct Header {
    /// Loaders expect this first.
    dispatch: &'static cl_icd_dispatch,
    tag: AtomicU32,
    references: AtomicU32,
}

impl Drop for Header {
    fn drop(&mut self) {
        self.tag.store(0, Ordering::Release);
    }
}

#[repr(C)]
pub struct Object<T> {
    header: Header,
    value: T,
}

pub type Ref<T> = Arc<Object<T>>;

impl<T: Kind> Object<T> {
    pub fn new(value: T) -> Ref<T> {
        let header = Header {
            dispatch: &api::DISPATCH,
            tag: AtomicU32::new(u32::from_ne_bytes(T::TAG)),
            references: AtomicU32::new(0),
        };
        Arc::new(Self { header, value })
    }

    /// # Safety
    /// `handle` is null, misaligned, or a live handle of any kind from any ICD.
    pub unsafe fn from_handle(handle: *mut c_void) -> Result<Ref<T>> {
        let header = handle.cast::<Header>();
        if header.is_null() || !header.is_aligned() {
            return Err(T::INVALID);
        }
        // SAFETY: every ICD's objects start with a table's address, and ours with a whole header.
        // The tag then proves that `handle` came from `Self::handle`.
        unsafe {
            let is_ours = std::ptr::eq(*header.cast::<*const _>(), &api::DISPATCH);
            if !is_ours || (*header).tag.load(Ordering::Acquire).to_ne_bytes() != T::TAG {
                return Err(T::INVALID);
            }
            Arc::increment_strong_count(handle.cast::<Self>());
            Ok(Arc::from_raw(handle.cast::<Self>()))
        }
    }

    pub fn handle(self: &Ref<T>) -> *mut c_void {
        Arc::as_ptr(self).cast_mut().cast()
    }

    pub fn references(&self) -> u32 {
        self.header.references.load(Ordering::Relaxed)
    }

    /// Gives this reference to the program.
    pub fn hand_over(self: Ref<T>) -> *mut c_void {
        self.header.references.fetch_add(1, Ordering::Release);
        Arc::into_raw(self).cast_mut().cast()
    }

    /// Takes one of the program's references back.
    pub fn take_back(self: Ref<T>) -> Result<()> {
        let before = (self.header.references)
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, |n| n.checked_sub(1))
            .map_err(|_| T::INVALID)?;
        // SAFETY: `hand_over` leaked one count for the reference just taken back.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&self)) };
        if before == 1 {
            self.value.released();
        }
        Ok(())
    }
}

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Objects are equal when they are the same object.
impl<T> PartialEq for Object<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
