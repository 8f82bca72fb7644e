//! A table of handles. As in DRM, they start at 1 and the lowest free one is reused at once.

use std::collections::BTreeSet;

pub struct Handles<T> {
    entries: Vec<Option<T>>,
    free: BTreeSet<usize>,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            free: BTreeSet::new(),
        }
    }
}

impl<T> Handles<T> {
    pub fn insert(&mut self, value: T) -> u32 {
        let index = self.free.pop_first().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        self.entries[index] = Some(value);
        index as u32 + 1
    }

    pub fn get(&self, handle: u32) -> Option<&T> {
        self.entries.get(handle.checked_sub(1)? as usize)?.as_ref()
    }

    pub fn find(&self, mut is_wanted: impl FnMut(&T) -> bool) -> Option<u32> {
        let index = self
            .entries
            .iter()
            .position(|entry| entry.as_ref().is_some_and(&mut is_wanted));
        index.map(|index| index as u32 + 1)
    }

    pub fn remove(&mut self, handle: u32) -> Option<T> {
        let index = handle.checked_sub(1)? as usize;
        let value = self.entries.get_mut(index)?.take()?;
        self.free.insert(index);
        Some(value)
    }

    pub fn count(&self) -> usize {
        self.entries.len() - self.free.len()
    }
}
