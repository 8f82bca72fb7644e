//! C arguments as types that are safe to use.
//!
//! Only [`FromC::from_c`] makes these values, so each stands for the program's promise that its
//! pointers are what OpenCL says they are. None may outlive the call.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::slice;

use opencl_sys::*;

use crate::core::HostAddress;
use crate::object::{Kind, Object, Ref};
use crate::{Result, ensure};

pub trait FromC<Raw> {
    /// # Safety
    /// Each pointer in `raw` is null, or valid for its use in OpenCL until the call returns.
    unsafe fn from_c(raw: Raw) -> Self;
}

impl<T> FromC<T> for T {
    unsafe fn from_c(raw: T) -> T {
        raw
    }
}

impl FromC<cl_bool> for bool {
    unsafe fn from_c(raw: cl_bool) -> bool {
        raw != CL_FALSE
    }
}

impl FromC<usize> for u64 {
    unsafe fn from_c(raw: usize) -> u64 {
        raw as u64
    }
}

impl FromC<*const c_char> for Option<&[u8]> {
    unsafe fn from_c(raw: *const c_char) -> Self {
        // SAFETY: a string, by the caller's promise.
        (!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }.to_bytes())
    }
}

impl FromC<*const cl_image_format> for Option<cl_image_format> {
    unsafe fn from_c(raw: *const cl_image_format) -> Self {
        // SAFETY: a format, by the caller's promise.
        unsafe { raw.as_ref() }.copied()
    }
}

/// An origin or a region.
impl FromC<*const usize> for Option<[u64; 3]> {
    unsafe fn from_c(raw: *const usize) -> Self {
        // SAFETY: three sizes, by the caller's promise.
        unsafe { raw.cast::<[u64; 3]>().as_ref() }.copied()
    }
}

impl FromC<*const c_void> for Option<HostAddress> {
    unsafe fn from_c(raw: *const c_void) -> Self {
        (!raw.is_null()).then(|| HostAddress::of(raw))
    }
}

impl FromC<*mut c_void> for Option<HostAddress> {
    unsafe fn from_c(raw: *mut c_void) -> Self {
        (!raw.is_null()).then(|| HostAddress::of(raw))
    }
}

pub struct Handle<T>(*mut c_void, PhantomData<T>);

impl<T> FromC<*mut c_void> for Handle<T> {
    unsafe fn from_c(raw: *mut c_void) -> Self {
        Self(raw, PhantomData)
    }
}

impl<T: Kind> Handle<T> {
    pub fn get(&self) -> Result<Ref<T>> {
        // SAFETY: a handle, by the promise of `from_c`.
        unsafe { Object::from_handle(self.0) }
    }

    pub fn optional(&self) -> Result<Option<Ref<T>>> {
        (!self.0.is_null()).then(|| self.get()).transpose()
    }
}

/// A count and that many C values, each of which becomes a `T`.
pub struct List<T, Raw> {
    count: usize,
    first: *const Raw,
    element: PhantomData<T>,
}

pub type Handles<T> = List<Handle<T>, *mut c_void>;

impl<T, Raw> FromC<(cl_uint, *const Raw)> for List<T, Raw> {
    unsafe fn from_c((count, first): (cl_uint, *const Raw)) -> Self {
        Self {
            count: count as usize,
            first,
            element: PhantomData,
        }
    }
}

impl<T, Raw> FromC<(cl_uint, *mut Raw)> for List<T, Raw> {
    unsafe fn from_c((count, first): (cl_uint, *mut Raw)) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::from_c((count, first.cast_const())) }
    }
}

impl<T: FromC<Raw>, Raw: Copy> List<T, Raw> {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn is_null(&self) -> bool {
        self.first.is_null()
    }

    /// The pointer must be null exactly when the count is zero.
    pub fn optional(&self) -> Result<impl Iterator<Item = T> + use<T, Raw>> {
        ensure(self.is_null() == self.is_empty(), CL_INVALID_VALUE)?;
        let first = self.first;
        // SAFETY: `count` values, each fit for a `T`, by the promise of `from_c`.
        Ok((0..self.count).map(move |index| unsafe { T::from_c(*first.add(index)) }))
    }

    pub fn required(&self) -> Result<impl Iterator<Item = T> + use<T, Raw>> {
        ensure(!self.is_empty(), CL_INVALID_VALUE)?;
        self.optional()
    }
}

/// A size and that many bytes. The size may be checked before they are touched.
pub struct Bytes {
    pub size: usize,
    first: *const u8,
}

impl<T> FromC<(usize, *const T)> for Bytes {
    unsafe fn from_c((size, first): (usize, *const T)) -> Self {
        let first = first.cast();
        Self { size, first }
    }
}

impl FromC<(usize, *mut c_void)> for Bytes {
    unsafe fn from_c((size, first): (usize, *mut c_void)) -> Self {
        let first = first.cast();
        Self { size, first }
    }
}

impl<T> FromC<(*const T, usize)> for Bytes {
    unsafe fn from_c((first, size): (*const T, usize)) -> Self {
        let first = first.cast();
        Self { size, first }
    }
}

impl Bytes {
    pub fn is_null(&self) -> bool {
        self.first.is_null()
    }

    pub fn get(&self) -> Option<&[u8]> {
        let is_possible = !self.is_null() && self.size <= isize::MAX as usize;
        // SAFETY: `size` bytes, by the promise of `from_c`.
        is_possible.then(|| unsafe { slice::from_raw_parts(self.first, self.size) })
    }

    /// The handle that the bytes hold, where the call's rules say that they hold one.
    pub fn handle<T>(&self) -> Handle<T> {
        let bytes = self.get().and_then(|bytes| bytes.try_into().ok());
        let address = bytes.map_or(0, usize::from_ne_bytes);
        Handle(std::ptr::with_exposed_provenance_mut(address), PhantomData)
    }
}

/// Bytes whose size follows from the call's other arguments.
pub struct Unsized(*const u8);

impl FromC<*const c_void> for Unsized {
    unsafe fn from_c(first: *const c_void) -> Self {
        Self(first.cast())
    }
}

impl FromC<*mut c_void> for Unsized {
    unsafe fn from_c(first: *mut c_void) -> Self {
        Self(first.cast())
    }
}

impl Unsized {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// `size` is the one that the call's rules give.
    pub fn with_size(self, size: u64) -> Bytes {
        let (size, first) = (size as usize, self.0);
        Bytes { size, first }
    }
}

/// A place for a result, or null.
pub struct Out<T>(*mut T);

impl<T> FromC<*mut T> for Out<T> {
    unsafe fn from_c(raw: *mut T) -> Self {
        Self(raw)
    }
}

impl<T> Out<T> {
    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn write(&self, value: T) {
        if self.is_wanted() {
            // SAFETY: a place for a `T`, by the promise of `from_c`.
            unsafe { self.0.write(value) };
        }
    }
}

/// Room for some results, and a place for the number that there are.
pub struct OutList<T> {
    pub room: usize,
    first: *mut T,
    pub count: Out<cl_uint>,
}

impl<T> FromC<(cl_uint, *mut T, *mut cl_uint)> for OutList<T> {
    unsafe fn from_c((room, first, count): (cl_uint, *mut T, *mut cl_uint)) -> Self {
        Self {
            room: room as usize,
            first,
            count: Out(count),
        }
    }
}

impl<T: Copy> OutList<T> {
    pub fn wants_items(&self) -> bool {
        !self.first.is_null()
    }

    pub fn check_room(&self) -> Result<()> {
        ensure(self.room > 0 || !self.wants_items(), CL_INVALID_VALUE)
    }

    pub fn check_room_and_purpose(&self) -> Result<()> {
        self.check_room()?;
        ensure(
            self.wants_items() || self.count.is_wanted(),
            CL_INVALID_VALUE,
        )
    }

    pub fn write(&self, items: &[T]) {
        if self.wants_items() {
            // SAFETY: room for `room` items, by the promise of `from_c`.
            unsafe { (self.first).copy_from(items.as_ptr(), items.len().min(self.room)) };
        }
        self.count.write(items.len() as cl_uint);
    }
}

/// One of the program's functions, with its data. Unlike the other types, it outlives the call.
#[derive(Clone, Copy)]
pub struct Callback<F> {
    function: Option<F>,
    data: HostAddress,
}

pub type ObjectCallback = Callback<unsafe extern "C" fn(*mut c_void, *mut c_void)>;

impl<F> FromC<(Option<F>, *mut c_void)> for Callback<F> {
    unsafe fn from_c((function, data): (Option<F>, *mut c_void)) -> Self {
        let data = HostAddress::of(data);
        Self { function, data }
    }
}

impl<F> Callback<F> {
    pub fn required(self) -> Result<(F, HostAddress)> {
        Ok((self.function.ok_or(CL_INVALID_VALUE)?, self.data))
    }

    /// Data without a function is an error.
    pub fn optional(self) -> Result<Option<(F, HostAddress)>> {
        ensure(
            self.function.is_some() || self.data.0 == 0,
            CL_INVALID_VALUE,
        )?;
        Ok(self.function.map(|function| (function, self.data)))
    }
}

impl ObjectCallback {
    /// A call of the function, if there is one, with `object`'s handle. It does not keep `object`.
    pub fn about<T: Kind>(self, object: &Ref<T>) -> impl FnOnce() + Send + use<T> {
        let handle = HostAddress::of(object.handle());
        move || {
            if let Some(function) = self.function {
                // SAFETY: the program gave this function for this use.
                unsafe { function(handle.pointer(), self.data.pointer()) };
            }
        }
    }
}

/// A pointer that is never followed.
pub struct Ignored;

impl<T> FromC<*const T> for Ignored {
    unsafe fn from_c(_: *const T) -> Self {
        Self
    }
}
