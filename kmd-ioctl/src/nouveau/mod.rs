//! The nouveau back end.
