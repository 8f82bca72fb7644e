//! From OpenCL C or SPIR-V to kernels: clang makes a [`Unit`] of each source, and [`link`] makes
//! machine code of units.

mod binary;
mod cache;
mod clang;
pub(crate) mod features;
mod file_list;
mod link;
mod mend;
mod options;
mod pragmas;
mod source;
mod switches;
mod tool;
mod toolchain;
mod words;

pub use binary::{Binary, BinaryKind, Unit};
pub use link::{link, link_variant};
pub use options::{Options, Rules, Stage};
pub use source::{Header, join_sources, translate};
pub use switches::Specialising;
pub use toolchain::Toolchain;

/// A step failed, and has said why in the build log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failed;

/// What a build tells its user.
#[derive(Clone, Debug, Default)]
pub struct Log(pub String);

impl Log {
    pub fn add(&mut self, text: &str) {
        self.0.push_str(text);
        if !text.is_empty() && !text.ends_with('\n') {
            self.0.push('\n');
        }
    }

    pub fn error(&mut self, cause: impl std::fmt::Display) -> Failed {
        self.add(&format!("error: {cause}"));
        Failed
    }
}
