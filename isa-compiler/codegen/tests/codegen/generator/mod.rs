//! Random kernels in legal form, built to strain the back end.
//!
//! They keep many variables alive through nested conditions and loops, with jumps out of any
//! number of levels. Work-items share memory only through atomics whose order does not matter.

mod expressions;
mod memory;

use fastrand::Rng;
use isa_abi::ARGUMENTS_OFFSET;
use isa_ir::*;

use crate::harness::GROUP_SIZE;

const TYPES: [Type; 10] = {
    use Type::*;
    [I32, I32, I32, I64, I64, F32, F64, F16, I1, I1]
};

/// With `warp_wide`, results depend on which lanes run together, and the form is legal only once
/// the optimiser has closed the joins.
pub fn generate(seed: u64, statements: u32, warp_wide: bool) -> Module {
    let mut rng = Rng::with_seed(seed);
    let mut module = Module::default();
    let local = module.add_local(GROUP_SIZE * memory::SCRATCH_BYTES, 16);
    let mut function = Function::new("random", &[], &[]);
    function.kernel = Some(KernelInfo::default());
    let mut b = Builder::new(&mut function, Function::ENTRY);
    let buffer = b.load_bank(Type::Ptr(Space::Global), ARGUMENTS_OFFSET);
    let pointers = memory::Pointers::new(&mut b, buffer, local);
    let count = TYPES.len() + rng.choice([0, 4, 30]).unwrap_or(0);
    let mut generator = Generator {
        warp_wide,
        rng,
        b,
        pointers,
        vars: Vec::new(),
        scopes: Vec::new(),
        statements,
    };
    generator.initialise(TYPES.into_iter().cycle().take(count));
    while generator.statements > 0 {
        generator.statement();
    }
    generator.finish();
    module.add_function(function);
    module
}

/// A stretch of code whose end may be jumped to.
struct Scope {
    /// The variables as they were at its start.
    entry: Vec<Value>,
    /// Those that keep their changes past its end.
    carried: Vec<usize>,
    /// Blocks and their edges that lead to its end.
    edges: Vec<(BlockId, usize)>,
}

struct Generator<'f> {
    rng: Rng,
    b: Builder<'f>,
    pointers: memory::Pointers,
    vars: Vec<Value>,
    scopes: Vec<Scope>,
    statements: u32,
    warp_wide: bool,
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn statements(&mut self) {
        for _ in 0..self.rng.u32(1..5) {
            self.statement();
        }
    }

    fn statement(&mut self) {
        self.statements = self.statements.saturating_sub(1);
        let nests = self.statements > 0 && self.scopes.len() < 7;
        let target = self.rng.usize(..self.vars.len());
        match self.rng.u32(..20) {
            0..3 if nests => self.conditional(),
            3 if nests => self.scoped(Self::statements),
            4..6 if nests => self.scoped(Self::repeat),
            6..9 if !self.scopes.is_empty() => {
                let (scope, condition) = (self.rng.usize(..self.scopes.len()), self.condition());
                self.leave_if(condition, scope);
            }
            9 if self.rng.u32(..4) == 0 => self.early_return(),
            10..12 => self.access_memory(),
            14 => self.two_halves(),
            15 => self.conditional_update(),
            12..14 => {
                let ty = self.b.ty(self.vars[target]);
                let other = self.variable_index(ty);
                self.vars.swap(target, other);
            }
            _ => self.vars[target] = self.expression(self.b.ty(self.vars[target]), 3),
        }
    }

    fn variable_index(&mut self, ty: Type) -> usize {
        let indices: Vec<_> = (0..self.vars.len())
            .filter(|&at| self.b.ty(self.vars[at]) == ty)
            .collect();
        self.pick(&indices)
    }

    fn variable(&mut self, ty: Type) -> Value {
        let index = self.variable_index(ty);
        self.vars[index]
    }

    fn condition(&mut self) -> Value {
        if self.rng.bool() {
            return self.expression(Type::I1, 2);
        }
        let bits = if self.rng.bool() {
            self.shared_word()
        } else {
            self.variable(Type::I32)
        };
        let (bit, zero) = (
            self.b.op_imm(Op::And, bits, 1 << self.rng.u32(..8)),
            self.b.i32(0),
        );
        self.b.icmp(Cond::NE, Sign::Unsigned, bit, zero)
    }

    /// The same in all of a group.
    fn shared_word(&mut self) -> Value {
        let (group, argument) = (
            self.b.typed(Op::Id(HardwareId::Group(0)), Type::I32, &[]),
            self.argument(Type::I32),
        );
        let op = self.pick(&[Op::Add, Op::Xor, Op::Mul]);
        self.b.op(op, &[group, argument])
    }

    fn some_variables(&mut self) -> Vec<usize> {
        (0..self.vars.len())
            .filter(|_| self.rng.u32(..4) != 0)
            .collect()
    }

    fn scoped(&mut self, body: impl FnOnce(&mut Self)) {
        let carried = self.some_variables();
        self.scopes.push(Scope {
            entry: self.vars.clone(),
            carried,
            edges: Vec::new(),
        });
        body(self);
        self.leave(self.scopes.len() - 1);
        let scope = self.scopes.pop().expect("it was pushed above");
        self.b.block = self.b.f.add_block();
        for (block, edge) in scope.edges {
            self.b.f[block].terminator.edges_mut()[edge].target = self.b.block;
        }
        self.vars = scope.entry;
        self.take_parameters(&scope.carried);
    }

    fn take_parameters(&mut self, carried: &[usize]) {
        for &at in carried {
            self.vars[at] = self.b.f.add_param(self.b.block, self.b.ty(self.vars[at]));
        }
    }

    fn values(&self, carried: &[usize]) -> Vec<Value> {
        carried.iter().map(|&at| self.vars[at]).collect()
    }

    /// Its target is filled in when the scope ends.
    fn edge_to(&mut self, scope: usize, edge: usize) -> Edge {
        self.scopes[scope].edges.push((self.b.block, edge));
        Edge::new(Function::ENTRY, &self.values(&self.scopes[scope].carried))
    }

    fn leave(&mut self, scope: usize) {
        let edge = self.edge_to(scope, 0);
        self.b.terminate(Terminator::Jump(edge));
    }

    fn leave_if(&mut self, condition: Value, scope: usize) {
        let (out, next) = (self.edge_to(scope, 0), self.b.f.add_block());
        self.b
            .terminate(Terminator::Branch(condition, [out, next.into()]));
        self.b.block = next;
    }

    /// Runs `arm` if a condition holds. It must end its last block.
    fn guarded(&mut self, arm: impl FnOnce(&mut Self)) {
        let (condition, vars) = (self.condition(), self.vars.clone());
        let (from, first) = (self.b.block, self.b.f.add_block());
        self.b.block = first;
        arm(self);
        self.b.block = self.b.f.add_block();
        self.b.f[from].terminator =
            Terminator::Branch(condition, [first.into(), self.b.block.into()]);
        self.vars = vars;
    }

    fn conditional(&mut self) {
        self.scoped(|this| {
            this.guarded(|this| {
                this.statements();
                let innermost = this.scopes.len() - 1;
                let scope = if this.rng.u32(..4) == 0 {
                    this.rng.usize(..=innermost)
                } else {
                    innermost
                };
                this.leave(scope);
            });
            if this.rng.bool() {
                this.statements();
            }
        });
    }

    fn early_return(&mut self) {
        self.guarded(|this| match this.rng.bool() {
            true => this.b.ret(&[]),
            false => this.finish(),
        });
    }

    /// A loop of up to four rounds, in a scope of its own.
    fn repeat(&mut self) {
        let bits = if self.rng.bool() {
            self.shared_word()
        } else {
            self.variable(Type::I32)
        };
        let rounds = self.b.op_imm(Op::And, bits, 3);
        let (header, carried) = (self.b.f.add_block(), self.some_variables());
        self.b
            .jump(header, &[self.values(&carried), vec![rounds]].concat());
        self.b.block = header;
        self.take_parameters(&carried);
        let left = self.b.f.add_param(header, Type::I32);
        let zero = self.b.i32(0);
        self.scoped(Self::statements);
        if self.warp_wide {
            // Makes the interpreter end each round together, as the chip does.
            let always = self.b.bool(true);
            self.b.typed(Op::Ballot, Type::I32, &[always]);
        }
        let again = self.b.icmp(Cond::NE, Sign::Unsigned, left, zero);
        let left = self.b.op_imm(Op::Sub, left, 1);
        let back = Edge::new(header, &[self.values(&carried), vec![left]].concat());
        let after = self.b.f.add_block();
        self.b
            .terminate(Terminator::Branch(again, [back, after.into()]));
        self.b.block = after;
    }
}
