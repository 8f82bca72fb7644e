//! Whole programs, with the results that the reference gives for them.

use std::rc::Rc;

use fastrand::Rng;

use super::scope::{Cells, ELEMENTS, Scope, Variable};
use super::statements::Statement;
use super::types::{Kind, Type, real, scalars};

/// A full warp and a partial one.
pub const GROUP_SIZE: usize = 40;
const ULONG: Type = Type {
    kind: Kind::Unsigned,
    bits: 64,
    lanes: 1,
};

/// `kernel void generated(global ulong *out, global const ulong *in)`, for one group.
pub struct Generated {
    pub source: String,
    pub input: Vec<u64>,
    pub expected: Vec<u64>,
}

/// `Record name(Record *p, Record copy, T argument)`, which returns its copy.
pub struct Helper {
    pub name: String,
    pub pointer: usize,
    pub copy: usize,
    pub argument: Variable,
    pub body: Statement,
}

pub struct Generator {
    pub rng: Rng,
    pub scope: Scope,
    pub helpers: Vec<Rc<Helper>>,
    fields: Vec<Variable>,
    cell_count: usize,
}

/// What all work-items do between barriers, after which each reads its neighbour's local memory.
struct Phase {
    body: Statement,
    distance: usize,
}

pub fn generate(seed: u64) -> Generated {
    let mut g = Generator {
        rng: Rng::with_seed(seed),
        scope: Scope::default(),
        helpers: Vec::new(),
        fields: Vec::new(),
        cell_count: 0,
    };
    g.fields = (0..g.rng.u32(1..4)).map(|_| g.variable()).collect();
    let fields: String = g.fields.iter().map(Variable::declaration).collect();
    let mut source =
        format!("#pragma OPENCL FP_CONTRACT OFF\ntypedef struct {{\n{fields}}} Record;\n");
    for _ in 0..g.rng.u32(..3) {
        source += &g.helper();
    }
    g.kernel(source)
}

impl Generator {
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// The first of `count` new cells. It also serves as a unique number.
    pub fn reserve(&mut self, count: usize) -> usize {
        self.cell_count += count;
        self.cell_count - count
    }

    pub fn structure_cells(&self) -> usize {
        self.fields.iter().map(Variable::cell_count).sum()
    }

    fn variable(&mut self) -> Variable {
        let is_array = self.one_in(4);
        let lanes = if is_array {
            self.pick(&[1, 1, 1, 2])
        } else {
            self.pick(&[1, 1, 1, 1, 1, 2, 3, 4, 8])
        };
        let ty = self.pick(&scalars()).with_lanes(lanes);
        self.named(format!("v{}", self.cell_count), ty, is_array)
    }

    fn named(&mut self, name: String, ty: Type, is_array: bool) -> Variable {
        let variable = Variable {
            name,
            ty,
            is_array,
            cell: self.cell_count,
            pointer: None,
        };
        self.reserve(variable.cell_count());
        variable
    }

    fn structure(&mut self, name: &str) -> usize {
        let cell = self.reserve(self.structure_cells());
        self.scope.variables.extend(
            self.fields
                .iter()
                .map(|field| field.within(&format!("{name}."), cell, None)),
        );
        self.scope.structures.push((name.into(), cell));
        cell
    }

    fn helper(&mut self) -> String {
        let (pointer, copy) = (self.reserve(1), self.structure("copy"));
        self.scope.variables.extend(
            self.fields
                .iter()
                .map(|field| field.within("p->", 0, Some(pointer))),
        );
        let ty = self.any_type();
        let argument = self.named("argument".into(), ty, false);
        self.scope.variables.push(argument.clone());
        let (name, body) = (format!("helper{pointer}"), self.block(1));
        let declarations = std::mem::take(&mut self.scope).declarations;
        let text = format!(
            "Record {name}(Record *p, Record copy, {ty} argument) {{\n{declarations}{}return copy;\n}}\n",
            body.text
        );
        self.helpers.push(Rc::new(Helper {
            name,
            pointer,
            copy,
            argument,
            body,
        }));
        text
    }

    fn kernel(mut self, mut source: String) -> Generated {
        self.scope.declarations = "Record first, second;\n".into();
        self.structure("first");
        self.structure("second");
        for _ in 0..self.rng.u32(3..7) {
            let variable = self.variable();
            self.scope.declarations += &variable.declaration();
            self.scope.variables.push(variable);
        }
        let (row, received) = (
            self.named("rows[me]".into(), ULONG, true),
            self.named("received".into(), ULONG, false),
        );
        self.scope.variables.extend([row.clone(), received.clone()]);
        let phases: Vec<_> = (0..self.rng.u32(1..3))
            .map(|_| Phase {
                body: self.block(3),
                distance: self.rng.usize(..GROUP_SIZE),
            })
            .collect();
        let numbers = self.scope.variables.iter().flat_map(|variable| {
            variable
                .numbers()
                .map(|(name, cell)| (name, cell, variable.ty.with_lanes(1)))
        });
        let numbers: Vec<_> = numbers.collect();

        source += &format!(
            "kernel void generated(global ulong *out, global const ulong *in) {{\nlocal ulong rows[{GROUP_SIZE}][{ELEMENTS}];\nulong received;\n"
        );
        source += &format!(
            "int me = get_local_id(0);\nin += me * {count};\nout += me * {count};\n{}",
            self.scope.declarations,
            count = numbers.len()
        );
        for (i, (name, _, ty)) in numbers.iter().enumerate() {
            source += &format!("{name} = ({ty})(long)in[{i}];\n");
        }
        for Phase { body, distance } in &phases {
            let barrier = "barrier(CLK_LOCAL_MEM_FENCE);\n";
            source += &format!(
                "{}{barrier}received ^= rows[(me + {distance}) % {GROUP_SIZE}][0];\n{barrier}",
                body.text
            );
        }
        for (i, (name, _, ty)) in numbers.iter().enumerate() {
            let bits = if ty.is_float() {
                format!("isnan({name}) ? 1 : as_ulong((double){name})")
            } else {
                name.clone()
            };
            source += &format!("out[{i}] = {bits};\n");
        }
        source += "}\n";

        let input: Vec<u64> = (0..GROUP_SIZE * numbers.len())
            .map(|_| (self.rng.i64(..) >> self.rng.u32(..64)) as u64)
            .collect();
        let start = |words: &[u64]| {
            let mut cells = vec![0; self.cell_count];
            for ((_, cell, ty), &word) in numbers.iter().zip(words) {
                cells[*cell] = ty.convert(ULONG.with_kind(Kind::Signed), (word as i64).into());
            }
            cells
        };
        let mut work_items: Vec<Cells> = input.chunks(numbers.len()).map(start).collect();
        for Phase { body, distance } in &phases {
            work_items
                .iter_mut()
                .for_each(|cells| _ = (body.run)(cells));
            for me in 0..GROUP_SIZE {
                work_items[me][received.cell] ^= work_items[(me + distance) % GROUP_SIZE][row.cell];
            }
        }
        let result = |cells: &Cells, cell: usize, ty: Type| {
            if ty.is_float() && real(cells[cell]).is_nan() {
                1
            } else {
                cells[cell] as u64
            }
        };
        let expected = work_items
            .iter()
            .flat_map(|cells| {
                numbers
                    .iter()
                    .map(move |&(_, cell, ty)| result(cells, cell, ty))
            })
            .collect();
        Generated {
            source,
            input,
            expected,
        }
    }
}
