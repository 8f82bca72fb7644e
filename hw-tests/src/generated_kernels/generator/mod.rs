//! A seed gives an OpenCL C kernel that has exactly one right result.

mod buffer;
mod builtins;
mod expressions;
mod kernel;
mod loops;
mod scope;
mod statements;
mod types;

use std::collections::BTreeSet;

use fastrand::Rng;

use buffer::Buffer;
pub use builtins::Overload;
use scope::{ELEMENTS, Scope, Variable};
pub use types::{Kind, Type};

/// Whole and partial warps, in rows that are and are not warps.
const SHAPES: [[usize; 2]; 8] = [
    [40, 1],
    [40, 1],
    [8, 5],
    [16, 1],
    [32, 1],
    [64, 1],
    [32, 2],
    [4, 8],
];
pub const MAX_GROUP_SIZE: usize = 64;
pub const BUILD_OPTIONS: &str = "-w -cl-std=CL3.0 -cl-fp32-correctly-rounded-divide-sqrt";
const PRAGMAS: &str =
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#pragma OPENCL FP_CONTRACT OFF\n";
const COUNT_LIMIT: u32 = 20;

/// `kernel void NAME(global char *out, global const char *in, int count, ulong wide)`, for one group.
pub struct Kernel {
    pub seed: u64,
    pub name: String,
    /// Shares no name with that of another seed.
    source: String,
    /// The group's width and height.
    pub shape: [usize; 2],
    /// It takes `out` again, as a fifth argument.
    pub is_aliased: bool,
    pub output: Buffer,
    pub input: Vec<u8>,
    pub count: u32,
    pub wide: u64,
    pub overloads: BTreeSet<Overload>,
    /// The types that it passes to `vstoren` or takes from `vloadn`.
    pub vector_accesses: BTreeSet<Type>,
}

pub fn source_of(kernels: &[Kernel]) -> String {
    let sources = kernels.iter().map(|kernel| kernel.source.as_str());
    [PRAGMAS].into_iter().chain(sources).collect()
}

#[derive(Default)]
struct Generator {
    rng: Rng,
    seed: u64,
    shape: [usize; 2],
    is_aliased: bool,
    names_made: u32,
    /// Arrays take their elements from these few, so that a pointer has several to choose from.
    element_types: Vec<Type>,
    /// Of `Record`.
    fields: Vec<Variable>,
    table: Option<Variable>,
    /// Each is `R name(A a, B b)`, without side effects.
    functions: Vec<(String, Type, [Type; 2])>,
    /// Each is `Record name(Record *p, Record copy, T argument)`.
    helpers: Vec<(String, Type)>,
    scope: Scope,
    output: Buffer,
    input: Buffer,
    overloads: BTreeSet<Overload>,
    vector_accesses: BTreeSet<Type>,
}

pub fn generate(seed: u64) -> Kernel {
    let mut g = Generator {
        rng: Rng::with_seed(seed),
        seed,
        ..Generator::default()
    };
    (g.shape, g.is_aliased) = (g.pick(&SHAPES), g.one_in(3));
    for _ in 0..2 {
        let lanes = g.pick(&[1, 1, 1, 1, 1, 2, 4]);
        g.element_types
            .push(Type::random_scalar(&mut g.rng).with_lanes(lanes));
    }
    let mut source = g.record() + &g.constant_table();
    source.extend(g.rng.bool().then(|| g.function()));
    source.extend((0..g.rng.u32(..3)).map(|_| g.helper()));
    let name = format!("generated{seed}");
    source += &g.kernel(&name);
    Kernel {
        seed,
        name,
        source: source.replace("Record", &format!("Record{seed}")),
        count: g.rng.u32(..COUNT_LIMIT),
        wide: types::ULONG.random_bits(&mut g.rng),
        shape: g.shape,
        is_aliased: g.is_aliased,
        output: g.output,
        input: g.input.bytes,
        overloads: g.overloads,
        vector_accesses: g.vector_accesses,
    }
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn group_size(&self) -> usize {
        self.shape.iter().product()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn new_name(&mut self, stem: &str) -> String {
        self.names_made += 1;
        format!("{stem}{}", self.names_made)
    }

    fn new_program_name(&mut self, stem: &str) -> String {
        format!("{}_{}", self.new_name(stem), self.seed)
    }

    fn element_type(&mut self) -> Type {
        self.element_types[self.rng.usize(..self.element_types.len())]
    }

    fn new_type(&mut self) -> Type {
        let lanes = match self.one_in(40) {
            true => 16,
            false => self.pick(&[1, 1, 1, 1, 1, 1, 2, 3, 4, 8]),
        };
        Type::random_scalar(&mut self.rng).with_lanes(lanes)
    }

    fn new_variable(&mut self) -> Variable {
        match self.one_in(4) {
            true => Variable::new(self.new_name("a"), self.element_type(), Some(ELEMENTS)),
            false => Variable::new(self.new_name("v"), self.new_type(), None),
        }
    }

    fn fields_of(&self, prefix: &str) -> Vec<Variable> {
        self.fields
            .iter()
            .map(|field| field.within(prefix))
            .collect()
    }

    fn record(&mut self) -> String {
        self.fields = (0..self.rng.u32(1..4))
            .map(|_| self.new_variable())
            .collect();
        // A pointer into a packed structure would not be aligned.
        let is_packed = self.one_in(6) && self.fields.iter().all(|field| field.length.is_none());
        let packed = if is_packed {
            "__attribute__((packed)) "
        } else {
            ""
        };
        let fields = String::from_iter(self.fields.iter().map(Variable::declaration));
        format!("typedef struct {packed}{{\n{fields}}} Record;\n")
    }

    fn constant_table(&mut self) -> String {
        let (name, ty) = (self.new_program_name("table"), self.element_type());
        let values = Vec::from_iter((0..ELEMENTS).map(|_| self.constant(ty))).join(", ");
        self.table = Some(Variable::new(&name, ty, Some(ELEMENTS)).read_only());
        let space = self.pick(&["constant", "constant", "global"]);
        format!("{space} {ty} {name}[] = {{{values}}};\n")
    }

    fn function(&mut self) -> String {
        let (name, [a, b]) = (
            self.new_program_name("function"),
            [self.new_type(), self.element_type()],
        );
        self.scope.variables = vec![Variable::new("a", a, None), Variable::new("b", b, None)];
        let body = self.function_body("return a", 1);
        self.functions.push((name.clone(), a, [a, b]));
        format!("{a} {name}({a} a, {b} b) {body}")
    }

    fn helper(&mut self) -> String {
        let (name, ty) = (self.new_program_name("helper"), self.new_type());
        self.scope.variables = [self.fields_of("copy."), self.fields_of("p->")].concat();
        self.scope
            .variables
            .push(Variable::new("argument", ty, None));
        self.scope.structures = vec!["copy".into(), "*p".into()];
        let body = self.function_body("return copy", 1);
        self.helpers.push((name.clone(), ty));
        let storage = self.pick(&[
            "",
            "static ",
            "static inline ",
            "__attribute__((noinline)) ",
        ]);
        format!("{storage}Record {name}(Record *p, Record copy, {ty} argument) {body}")
    }

    /// Ends the current scope.
    fn function_body(&mut self, exit: &str, depth: u32) -> String {
        self.scope.variables.extend(self.table.clone());
        self.scope.exits.push(exit.into());
        let block = self.block(depth);
        format!(
            "{{\n{}{block}{exit};\n}}\n",
            std::mem::take(&mut self.scope).declarations
        )
    }
}
