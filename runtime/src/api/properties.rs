//! The lists of properties that objects are made with, as arguments.

use std::slice;

use opencl_sys::*;

use super::arguments::FromC;
use crate::{Result, ensure};

/// Names and values up to a zero name.
pub struct Properties<'a, T>(&'a [T]);

impl<T: Copy + Default + PartialEq> FromC<*const T> for Properties<'_, T> {
    unsafe fn from_c(first: *const T) -> Self {
        if first.is_null() {
            return Self(&[]);
        }
        // SAFETY: pairs up to a terminator, by the caller's promise.
        unsafe {
            let pairs = (0..).take_while(|pair| *first.add(2 * pair) != T::default());
            Self(slice::from_raw_parts(first, 2 * pairs.count() + 1))
        }
    }
}

impl<T: Copy + PartialEq> Properties<'_, T> {
    /// Fails with `error` if a name is there twice.
    pub fn pairs(&self, error: cl_int) -> Result<&[[T; 2]]> {
        let (pairs, _) = self.0.as_chunks::<2>();
        let is_repeat = |at: usize| pairs[..at].iter().any(|[name, _]| *name == pairs[at][0]);
        ensure(!(0..pairs.len()).any(is_repeat), error)?;
        Ok(pairs)
    }

    pub fn to_vec(&self) -> Vec<T> {
        self.0.to_vec()
    }
}

/// The properties whose value is a list that ends with a zero.
const LISTS: [cl_properties; 3] = [
    CL_MEM_DEVICE_HANDLE_LIST_KHR,
    CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR as cl_properties,
    CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR,
];

/// Names up to a zero, each with one value or a list.
pub struct NestedProperties<'a> {
    /// `None` if a name is there twice.
    entries: Option<Vec<(cl_properties, &'a [cl_properties])>>,
    whole: &'a [cl_properties],
}

impl FromC<*const cl_properties> for NestedProperties<'_> {
    unsafe fn from_c(first: *const cl_properties) -> Self {
        let mut entries = Vec::new();
        if first.is_null() {
            return Self {
                entries: Some(entries),
                whole: &[],
            };
        }
        // SAFETY: entries up to a terminator, by the caller's promise. Reading stops at a repeat,
        // which may lack its value.
        let words = |start, count| unsafe { slice::from_raw_parts(first.add(start), count) };
        let mut at = 0;
        while let name @ 1.. = words(at, 1)[0] {
            if entries.iter().any(|&(earlier, _)| earlier == name) {
                return Self {
                    entries: None,
                    whole: &[],
                };
            }
            let is_list = LISTS.contains(&name);
            let count = match is_list {
                true => (at + 1..)
                    .take_while(|&next| words(next, 1)[0] != 0)
                    .count(),
                false => 1,
            };
            entries.push((name, words(at + 1, count)));
            at += 1 + count + usize::from(is_list);
        }
        Self {
            entries: Some(entries),
            whole: words(0, at + 1),
        }
    }
}

impl FromC<*mut cl_properties> for NestedProperties<'_> {
    unsafe fn from_c(first: *mut cl_properties) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::from_c(first.cast_const()) }
    }
}

impl<'a> NestedProperties<'a> {
    /// The values of each of `names`. No other name may be there.
    pub fn only<const N: usize>(
        &self,
        names: [cl_properties; N],
    ) -> Result<[Option<&'a [cl_properties]>; N]> {
        let entries = self.entries.as_ref().ok_or(CL_INVALID_PROPERTY)?;
        ensure(
            entries.iter().all(|(name, _)| names.contains(name)),
            CL_INVALID_PROPERTY,
        )?;
        Ok(names.map(|wanted| {
            entries
                .iter()
                .find(|(name, _)| *name == wanted)
                .map(|entry| entry.1)
        }))
    }

    pub fn to_vec(&self) -> Vec<cl_properties> {
        self.whole.to_vec()
    }
}
