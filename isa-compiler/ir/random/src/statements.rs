//! Random control flow that always ends.

use isa_ir::*;

use crate::Generator;

impl Generator<'_> {
    /// Statements whose values and regions are out of scope afterwards.
    pub fn block(&mut self, depth: u32) {
        let (recent, regions) = (self.recent.len(), self.regions.len());
        for _ in 0..self.rng.u32(1..3 + depth) {
            self.statement(depth);
        }
        self.recent.truncate(recent);
        self.regions.truncate(regions);
    }

    pub fn assign(&mut self, value: Value) {
        let ty = self.b.ty(value);
        let (slot, access) = (self.variable(ty), Access::aligned(ty.bytes()));
        let mut value = value;
        // Mixing keeps earlier results visible.
        if ty.is_int() && !self.one_in(3) {
            let (old, op) = (
                self.b.load(ty, slot, access),
                self.pick(&[Op::Add, Op::Xor]),
            );
            value = self.b.op(op, &[old, value]);
        }
        self.b.store(slot, &[value], access);
    }

    fn statement(&mut self, depth: u32) {
        match self.rng.u32(..if depth == 0 { 20 } else { 34 }) {
            0..10 => {
                let (ty, depth) = (self.number_type(), self.rng.u32(1..5));
                let value = self.value(ty, depth);
                self.assign(value);
            }
            10..14 => self.store_to_region(),
            14 => self.move_elements(),
            15 => self.fill_or_copy(),
            16 if self.rng.bool() => self.atomic(),
            16 => self.choose_region(),
            17 => self.call(),
            18..20 => {
                let (target, next) = (self.pick(&self.ways_out.clone()), self.b.f.add_block());
                self.test(target, next);
                self.b.block = next;
            }
            20..25 => self.conditional(depth - 1),
            25..31 => self.counted_loop(depth - 1),
            31..33 => self.switch(depth - 1),
            _ => self.tangle(),
        }
    }

    /// Ends the block with a condition, which may be a short-circuit `&&` or `||`.
    fn test(&mut self, yes: BlockId, no: BlockId) {
        let mut condition = self.value(Type::I1, 2);
        if self.one_in(3) {
            let (recent, is_or) = (self.recent.len(), self.rng.bool());
            let (second, join, decided) = (
                self.b.f.add_block(),
                self.b.f.add_block(),
                self.b.bool(is_or),
            );
            let mut edges = [Edge::from(second), Edge::new(join, &[decided])];
            edges.rotate_left(is_or.into());
            self.b.terminate(Terminator::Branch(condition, edges));
            self.b.block = second;
            let value = self.value(Type::I1, 1);
            self.b.jump(join, &[value]);
            self.recent.truncate(recent);
            self.b.block = join;
            condition = self.b.f.add_param(join, Type::I1);
        }
        self.b.branch(condition, yes, no);
    }

    fn arm(&mut self, start: BlockId, end: BlockId, depth: u32) {
        self.b.block = start;
        self.block(depth);
        self.b.jump(end, &[]);
    }

    fn conditional(&mut self, depth: u32) {
        let (then, join) = (self.b.f.add_block(), self.b.f.add_block());
        let otherwise = if self.rng.bool() {
            self.b.f.add_block()
        } else {
            join
        };
        self.test(then, otherwise);
        self.arm(then, join, depth);
        if otherwise != join {
            self.arm(otherwise, join, depth);
        }
        self.b.block = join;
    }

    fn switch(&mut self, depth: u32) {
        let ty = self.number_type().as_int();
        let value = self.value(ty, 1);
        let value = self.b.op_imm(Op::And, value, 7);
        let arms: Vec<_> = (0..self.rng.u32(2..6))
            .map(|_| self.b.f.add_block())
            .collect();
        let join = arms[arms.len() - 1];
        let cases: Vec<u64> = (0..9).filter(|_| !self.one_in(3)).collect();
        let edges = (0..=cases.len()).map(|_| self.pick(&arms).into()).collect();
        self.b.terminate(Terminator::Switch(value, cases, edges));
        for pair in arms.windows(2) {
            let end = self.pick(&[join, join, pair[1]]);
            self.arm(pair[0], end, depth.min(1));
        }
        self.b.block = join;
    }

    /// A value from 0 to 15, or a constant.
    fn bound(&mut self, ty: Type, constant: u64) -> Value {
        if self.rng.bool() {
            return self.b.constant(ty, constant);
        }
        let value = self.value(ty, 1);
        self.b.op_imm(Op::And, value, 15)
    }

    /// Counts up or down through at most 16 numbers, which may lie at either end of their type.
    fn counted_loop(&mut self, depth: u32) {
        let (ty, sign, rises) = (
            self.pick(&[Type::I32, Type::I32, Type::I32, Type::I64, Type::I8]),
            self.sign(),
            !self.one_in(3),
        );
        let (least, greatest) = eval::limits(ty, sign);
        let step = self.pick(&[1, 1, 1, 2, 3]);
        let origin = if rises {
            [0, 0, least, greatest - 15 - step]
        } else {
            [step, step, least + step, greatest - 15]
        };
        let origin = self.pick(&origin) as u64;
        let (low, high) = (self.rng.u64(..3), self.rng.u64(2..16));
        let [low, high] = [low, high].map(|constant| {
            let bound = self.bound(ty, constant);
            self.b.op_imm(Op::Add, bound, origin)
        });
        let (first, last) = if rises { (low, high) } else { (high, low) };
        let mut stride = self.b.constant(ty, step as u64);
        if step == 3 && self.rng.bool() {
            let any = self.value(ty, 0);
            let any = self.b.op_imm(Op::And, any, 2);
            stride = self.b.op_imm(Op::Or, any, 1);
        }
        let cond = self.pick(&[Cond::LT, Cond::LE]);
        let cond = if rises { cond } else { cond.swapped() };

        let [header, body, latch, exit] = [(); 4].map(|()| self.b.f.add_block());
        self.b.f[header].unroll = self.pick(&[
            Unroll::Auto,
            Unroll::Auto,
            Unroll::Auto,
            Unroll::Never,
            Unroll::Full,
            Unroll::Count(2),
            Unroll::Count(3),
        ]);
        self.b.jump(header, &[first]);
        self.b.block = header;
        let counter = self.b.f.add_param(header, ty);
        let goes_on = if self.one_in(4) {
            self.b.icmp(cond.swapped(), sign, last, counter)
        } else {
            self.b.icmp(cond, sign, counter, last)
        };
        self.b.branch(goes_on, body, exit);

        self.b.block = body;
        let index = self.b.op_imm(Op::Sub, counter, origin);
        let index = self.b.resize(index, Type::I32, Sign::Unsigned);
        self.counters.push(index);
        self.ways_out.extend([latch, exit]);
        self.arm(body, latch, depth);
        self.ways_out.truncate(self.ways_out.len() - 2);
        self.counters.pop();

        self.b.block = latch;
        let flags = if self.rng.bool() {
            Flags::no_wrap(sign)
        } else {
            Flags::empty()
        };
        let next = self.b.flagged(
            if rises { Op::Add } else { Op::Sub },
            flags,
            &[counter, stride],
        );
        self.b.jump(header, &[next]);
        self.b.block = exit;
        self.recent.push(counter);
    }

    /// Blocks that jump among each other at random until their fuel is spent.
    fn tangle(&mut self) {
        let blocks: Vec<_> = (0..self.rng.u32(2..5))
            .map(|_| self.b.f.add_block())
            .collect();
        let (exit, fuel) = (self.b.f.add_block(), self.b.i32(6));
        let hop = |g: &mut Self, fuel| {
            let edges = [(); 2].map(|()| Edge::new(g.pick(&blocks), &[fuel]));
            let condition = g.value(Type::I1, 1);
            g.b.terminate(Terminator::Branch(condition, edges));
        };
        hop(self, fuel);
        for &block in &blocks {
            let (fuel, next, recent) = (
                self.b.f.add_param(block, Type::I32),
                self.b.f.add_block(),
                self.recent.len(),
            );
            self.b.block = block;
            self.block(0);
            let fuel = self.b.op_imm(Op::Sub, fuel, 1);
            let is_spent = self.b.op_imm(Op::ICmp(Cond::EQ, Sign::Unsigned), fuel, 0);
            self.b.branch(is_spent, exit, next);
            self.b.block = next;
            hop(self, fuel);
            self.recent.truncate(recent);
        }
        self.b.block = exit;
    }

    fn call(&mut self) {
        let module = self.module;
        if module.functions.is_empty() || self.counters.len() > 1 {
            return;
        }
        let id = FunctionId(self.rng.u32(..module.functions.len() as u32));
        let types = module[id].types(module[id].params());
        let args = [
            self.generic_region(),
            self.value(types[1], 1),
            self.value(types[2], 0),
        ];
        for result in self.b.call(id, &args, &module[id].results) {
            self.assign(result);
        }
    }
}
