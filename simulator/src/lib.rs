//! A GH100 behind nouveau's ioctls.
