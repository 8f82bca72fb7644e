//! The nouveau back end.

/// Opens every Hopper that nouveau drives.
pub fn discover() -> crate::Discovery {
    crate::Discovery::default()
}
