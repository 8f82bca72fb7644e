//! Variables. The reference gives each number that a work-item can name one cell; there is no
//! recursion, so every function's variables have fixed cells too.

use std::rc::Rc;

use super::types::{Number, Type};

pub type Cells = Vec<Number>;

/// OpenCL C text, and what the reference makes of it.
pub struct Piece<T> {
    pub text: String,
    pub run: Rc<dyn Fn(&mut Cells) -> T>,
}

impl<T> Piece<T> {
    pub fn new(text: String, run: impl Fn(&mut Cells) -> T + 'static) -> Self {
        Piece {
            text,
            run: Rc::new(run),
        }
    }
}

/// Arrays have this many elements.
pub const ELEMENTS: usize = 8;

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub is_array: bool,
    pub cell: usize,
    /// For a field behind a pointer: the cell that holds the number to add to `cell`.
    pub pointer: Option<usize>,
}

impl Variable {
    pub fn cell_count(&self) -> usize {
        self.ty.lanes * if self.is_array { ELEMENTS } else { 1 }
    }

    pub fn declaration(&self) -> String {
        let dimension = if self.is_array {
            format!("[{ELEMENTS}]")
        } else {
            String::new()
        };
        format!("{} {}{dimension};\n", self.ty, self.name)
    }

    /// The name and cell of each number in it.
    pub fn numbers(&self) -> impl Iterator<Item = (String, usize)> {
        (0..self.cell_count()).map(|i| {
            let element = if self.is_array {
                format!("[{}]", i / self.ty.lanes)
            } else {
                String::new()
            };
            let lane = if self.ty.lanes > 1 {
                format!(".s{:x}", i % self.ty.lanes)
            } else {
                String::new()
            };
            (format!("{}{element}{lane}", self.name), self.cell + i)
        })
    }

    /// This field of the structure that `prefix` names, such as `s.` or `p->`.
    pub fn within(&self, prefix: &str, cell: usize, pointer: Option<usize>) -> Variable {
        Variable {
            name: format!("{prefix}{}", self.name),
            cell: cell + self.cell,
            pointer,
            ..self.clone()
        }
    }
}

/// What a function's statements can name.
#[derive(Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    /// The name and first cell of each structure.
    pub structures: Vec<(String, usize)>,
    /// The name and cell of each loop counter around, which lies in `0..=16`.
    pub counters: Vec<(String, usize)>,
    /// The labels that a `goto` may leave for.
    pub labels: Vec<usize>,
    pub declarations: String,
}
