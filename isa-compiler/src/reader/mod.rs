//! From SPIR-V modules to the IR.
//!
//! Only what the kernels reach is read. Vectors and structures become their scalar parts. The
//! reader checks what it needs in order not to panic, and leaves the rest of type checking to the
//! IR's verifier.

mod arithmetic;
mod atomics;
mod composites;
mod constants;
mod control_flow;
mod conversions;
mod data;
mod extended;
mod groups;
mod images;
mod kernel;
mod library;
mod memory;
mod symbols;
mod translator;
mod types;

use std::rc::Rc;

use isa_abi::{PrintfCall, Program};
use isa_ir::{FunctionId, LocalId};
use rustc_hash::FxHashMap;

use crate::error::{Result, rejected};
use crate::module::Id;
use crate::{Module, Options};

/// How deeply types and constants may nest.
const MAX_NESTING: u32 = 100;
/// The most scalar values that reading one program may make.
const MAX_VALUES: usize = 1 << 24;

/// A module's place among those being linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Unit(usize);

/// An id of one of the modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Symbol {
    unit: Unit,
    id: Id,
}

/// The state that all functions of a program share.
struct Reader<'a> {
    options: &'a Options<'a>,
    /// The caller's modules, then the library once it is needed.
    modules: Vec<Module>,
    library: Option<Unit>,
    ir: isa_ir::Module,
    printf_calls: Vec<PrintfCall>,
    types: FxHashMap<Symbol, Rc<types::Type>>,
    functions: FxHashMap<Symbol, FunctionId>,
    unread_functions: Vec<(Symbol, FunctionId)>,
    variables: FxHashMap<Symbol, data::Place>,
    unwritten_initializers: Vec<data::Initializer>,
    /// Where work-group collectives exchange their sub-groups' results.
    collective_scratch: Option<LocalId>,
    nesting: u32,
    values_made: usize,
}

/// Returns the IR, and the program that lacks only its kernels' code.
pub(crate) fn read(modules: &[&Module], options: &Options) -> Result<(isa_ir::Module, Program)> {
    let mut reader = Reader {
        options,
        modules: modules.iter().copied().cloned().collect(),
        library: None,
        ir: isa_ir::Module::default(),
        printf_calls: Vec::new(),
        types: FxHashMap::default(),
        functions: FxHashMap::default(),
        unread_functions: Vec::new(),
        variables: FxHashMap::default(),
        unwritten_initializers: Vec::new(),
        collective_scratch: None,
        nesting: 0,
        values_made: 0,
    };
    symbols::check_definitions_are_unique(modules)?;
    let mut kernels = Vec::new();
    for (unit, module) in modules.iter().enumerate() {
        for entry_point in &module.index.entry_points {
            let kernel = reader.read_kernel(Unit(unit), entry_point);
            kernels.push(kernel.map_err(|e| e.within(format!("kernel `{}`", entry_point.name)))?);
        }
    }
    let program = Program {
        kernels,
        data: reader.ir.data.clone(),
        printf_calls: reader.printf_calls,
    };
    Ok((reader.ir, program))
}

impl Reader<'_> {
    fn module(&self, unit: Unit) -> &Module {
        &self.modules[unit.0]
    }

    /// Runs a step that may lead back to itself.
    fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.enter_nesting()?;
        let result = step(self);
        self.nesting -= 1;
        result
    }

    fn enter_nesting(&mut self) -> Result<()> {
        if self.nesting == MAX_NESTING {
            return Err(too_deep());
        }
        self.nesting += 1;
        Ok(())
    }

    /// Bounds the time and memory that a small module can ask for.
    fn charge(&mut self, values: usize) -> Result<()> {
        self.values_made += values;
        if self.values_made > MAX_VALUES {
            return Err(rejected!("the program has more than {MAX_VALUES} values"));
        }
        Ok(())
    }
}

fn too_deep() -> crate::Error {
    rejected!("types or constants nest more than {MAX_NESTING} deep")
}
