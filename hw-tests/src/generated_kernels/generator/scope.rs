//! What a function's statements can name.

use super::types::Type;

/// Arrays that statements write have this many elements.
pub const ELEMENTS: u32 = 8;
/// Each read-only array in global memory has this many.
pub const STREAM_ELEMENTS: u32 = 1024;

#[derive(Clone)]
pub struct Variable {
    /// Or any expression that names it, such as `p->field`.
    pub name: String,
    pub ty: Type,
    /// Of an array: a power of two.
    pub length: Option<u32>,
    pub is_writable: bool,
    /// A generic pointer may lead to it.
    pub is_addressable: bool,
}

impl Variable {
    pub fn new(name: impl Into<String>, ty: Type, length: Option<u32>) -> Self {
        Self {
            name: name.into(),
            ty,
            length,
            is_writable: true,
            is_addressable: length.is_some(),
        }
    }

    pub fn read_only(self) -> Self {
        Self {
            is_writable: false,
            is_addressable: false,
            ..self
        }
    }

    pub fn declaration(&self) -> String {
        let dimension = self.length.map(|length| format!("[{length}]"));
        format!(
            "{} {}{};\n",
            self.ty,
            self.name,
            dimension.unwrap_or_default()
        )
    }

    /// This field of the structure that `prefix` names, such as `s.` or `p->`.
    pub fn within(&self, prefix: &str) -> Self {
        Self {
            name: format!("{prefix}{}", self.name),
            ..self.clone()
        }
    }
}

/// An integer that is never negative.
#[derive(Clone)]
pub struct Index {
    pub text: String,
    /// It is below this.
    pub limit: u32,
}

#[derive(Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    /// Those of the variables that may be made to lead to another array.
    pub pointers: Vec<Variable>,
    pub structures: Vec<String>,
    /// Of the loops around.
    pub counters: Vec<Index>,
    /// Work-item ids and arguments.
    pub fixed_indices: Vec<Index>,
    /// Statements that leave a block or the function early.
    pub exits: Vec<String>,
    /// A function and its first argument. Every work-item applies it there, so order is no matter.
    pub tallies: Vec<(&'static str, String)>,
    pub declarations: String,
}
