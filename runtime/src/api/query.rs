//! Answers to the `clGet*Info` calls.

use std::ffi::{CStr, c_void};

use opencl_sys::*;

use super::arguments::{FromC, Out};
use crate::compiler::features::Versioned;
use crate::object::{Kind, Ref};
use crate::{Result, ensure};

pub struct Query {
    pub room: usize,
    value: *mut c_void,
    size: Out<usize>,
}

impl FromC<(usize, *mut c_void, *mut usize)> for Query {
    unsafe fn from_c((room, value, size): (usize, *mut c_void, *mut usize)) -> Self {
        // SAFETY: the caller's promise covers `size`.
        let size = unsafe { Out::from_c(size) };
        Self { room, value, size }
    }
}

impl Query {
    /// Settles the answer's size, and returns its place if it is wanted.
    fn reserve(&self, size: usize) -> Result<Option<*mut u8>> {
        ensure(self.value.is_null() || size <= self.room, CL_INVALID_VALUE)?;
        self.size.write(size);
        Ok((!self.value.is_null()).then_some(self.value.cast()))
    }

    pub fn list<T: Copy>(&self, items: &[T]) -> Result<()> {
        if let Some(place) = self.reserve(size_of_val(items))? {
            // SAFETY: `reserve` has checked the room that the program promised.
            unsafe { place.copy_from(items.as_ptr().cast(), size_of_val(items)) };
        }
        Ok(())
    }

    /// For a value whose making has effects: `make` runs only if it is wanted and fits.
    pub fn made<T: Copy>(&self, make: impl FnOnce() -> Result<T>) -> Result<()> {
        match self.reserve(size_of::<T>())? {
            Some(_) => self.list(&[make()?]),
            None => Ok(()),
        }
    }

    /// For a query whose value is an array of pointers, each null or with room for its block.
    pub fn blocks(&self, blocks: &[Vec<u8>]) -> Result<()> {
        let Some(pointers) = self.reserve(blocks.len() * size_of::<*mut u8>())? else {
            return Ok(());
        };
        for (index, block) in blocks.iter().enumerate() {
            // SAFETY: `reserve` has checked the array's size, and the program promises the rest.
            unsafe {
                let place = pointers.cast::<*mut u8>().add(index).read_unaligned();
                if !place.is_null() {
                    place.copy_from(block.as_ptr(), block.len());
                }
            }
        }
        Ok(())
    }

    pub fn int(&self, value: cl_int) -> Result<()> {
        self.list(&[value])
    }

    pub fn uint(&self, value: cl_uint) -> Result<()> {
        self.list(&[value])
    }

    /// Also a bit field.
    pub fn ulong(&self, value: cl_ulong) -> Result<()> {
        self.list(&[value])
    }

    pub fn size(&self, value: u64) -> Result<()> {
        self.list(&[value as usize])
    }

    pub fn sizes(&self, values: &[u32]) -> Result<()> {
        self.list(&Vec::from_iter(values.iter().map(|&value| value as usize)))
    }

    pub fn flag(&self, value: bool) -> Result<()> {
        self.uint(value.into())
    }

    pub fn text(&self, text: impl AsRef<[u8]>) -> Result<()> {
        self.list(&[text.as_ref(), b"\0"].concat())
    }

    /// The program keeps the pointers.
    pub fn text_pointers(&self, texts: &[&'static CStr]) -> Result<()> {
        self.list(&Vec::from_iter(texts.iter().map(|text| text.as_ptr())))
    }

    pub fn object<T: Kind>(&self, object: &Ref<T>) -> Result<()> {
        self.list(&[object.handle()])
    }

    pub fn null(&self) -> Result<()> {
        self.list(&[std::ptr::null::<c_void>()])
    }

    pub fn object_or_null<T: Kind>(&self, object: Option<&Ref<T>>) -> Result<()> {
        object.map_or_else(|| self.null(), |object| self.object(object))
    }

    pub fn objects<T: Kind>(&self, objects: &[Ref<T>]) -> Result<()> {
        self.list(&Vec::from_iter(objects.iter().map(|each| each.handle())))
    }

    pub fn names(&self, items: impl Iterator<Item = Versioned>) -> Result<()> {
        self.text(Vec::from_iter(items.map(|(name, _)| name)).join(" "))
    }

    pub fn names_with_versions(&self, items: impl Iterator<Item = Versioned>) -> Result<()> {
        let items = items.map(|(text, [major, minor, patch])| {
            let mut name = [0; CL_NAME_VERSION_MAX_NAME_SIZE];
            name[..text.len()].copy_from_slice(text.as_bytes());
            let version = make_version(major, minor, patch);
            cl_name_version { version, name }
        });
        self.list(&Vec::from_iter(items))
    }
}
