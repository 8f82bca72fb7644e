//! Syncobjs: the one contract of every back end, and the proof that events rest on it.

pub mod batching;
pub mod conformance;
pub mod in_events;
