//! Queries and edits of whole functions that many passes share.

use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::*;

/// Values that stand for others.
#[derive(Default)]
pub(crate) struct Replacements(Vec<Option<Value>>);

impl Replacements {
    pub fn set(&mut self, old: Value, new: Value) {
        if self.0.len() <= old.index() {
            self.0.resize(old.index() + 1, None);
        }
        self.0[old.index()] = (old != new).then_some(new);
    }

    pub fn get(&mut self, value: Value) -> Value {
        let mut last = value;
        while let Some(&Some(next)) = self.0.get(last.index()) {
            last = next;
        }
        let mut step = value;
        while step != last {
            step = self.0[step.index()].replace(last).unwrap_or(last);
        }
        last
    }

    pub fn apply(&mut self, f: &mut Function) {
        if !self.0.is_empty() {
            f.block_ids()
                .for_each(|block| f.map_uses(block, |value| self.get(value)));
        }
    }
}

/// What the blocks and values of a copy are called.
#[derive(Default)]
pub(crate) struct Copies {
    pub blocks: FxHashMap<BlockId, BlockId>,
    pub values: FxHashMap<Value, Value>,
}

impl Copies {
    pub fn value(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }
}

impl Function {
    /// The block of each instruction, by [`InstId::index`].
    pub fn inst_blocks(&self) -> Vec<BlockId> {
        let mut homes = vec![Self::ENTRY; self.inst_count()];
        for block in self.block_ids() {
            self[block]
                .insts
                .iter()
                .for_each(|id| homes[id.index()] = block);
        }
        homes
    }

    /// Every operand in the block, its terminator's included.
    pub fn uses(&self, block: BlockId) -> impl Iterator<Item = Value> {
        let args = self.insts(block).flat_map(|inst| &inst.args);
        args.copied().chain(self[block].terminator.uses())
    }

    /// How often each value is used, by [`Value::index`].
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.value_count()];
        for block in self.block_ids() {
            self.uses(block)
                .for_each(|value| counts[value.index()] += 1);
        }
        counts
    }

    pub fn all_insts(&self) -> impl Iterator<Item = &Inst> {
        self.block_ids().flat_map(|block| self.insts(block))
    }

    /// The number of instructions in blocks.
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| block.insts.len()).sum()
    }

    pub fn types(&self, values: &[Value]) -> smallvec::SmallVec<[Type; 4]> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// The operands of `value`'s instruction, if its operation is `op`.
    pub fn operands<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        self.producer(value).filter(|inst| inst.op == op)?.args[..]
            .try_into()
            .ok()
    }

    /// `(a, constant)` if `value` is `a op constant`.
    pub fn with_const(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let [a, b] = self.operands(value, op)?;
        Some((a, self.as_const(b)?))
    }

    /// Takes a constant offset off a pointer.
    pub fn base_and_offset(&self, pointer: Value) -> (Value, i64) {
        let split = self.with_const(pointer, Op::PtrAdd);
        split.map_or((pointer, 0), |(base, offset)| {
            (base, self.ty(pointer).signed(offset))
        })
    }

    /// The fixed place in the bank from which `value`, and nothing else, is loaded.
    pub fn bank_offset(&self, value: Value) -> Option<u32> {
        let load = self
            .producer(value)
            .filter(|inst| matches!(inst.op, Op::Load(_)) && inst.results.len() == 1)?;
        let offset = self.as_const(load.args[0])?;
        (self.ty(load.args[0]) == Type::Ptr(Space::Bank)).then_some(offset as u32)
    }

    pub fn pointer_arg(&self, offset: u32) -> Option<&PointerArg> {
        self.kernel
            .as_ref()?
            .pointer_args
            .iter()
            .find(|arg| arg.offset == offset)
    }

    /// Whether it is a load that gives the same wherever it stands.
    pub fn is_invariant_load(&self, inst: &Inst) -> bool {
        let is_read_only = || {
            self.ty(inst.args[0])
                .space()
                .is_some_and(Space::is_read_only)
        };
        matches!(inst.op, Op::Load(access) if !access.volatile && (access.read_only || is_read_only()))
    }

    /// Whether it may run where the program did not ask for it.
    pub fn is_speculable(&self, inst: &Inst) -> bool {
        inst.op.is_pure()
            || self.is_invariant_load(inst) && self.bank_offset(inst.results[0]).is_some()
    }

    pub fn map_uses(&mut self, block: BlockId, mut map: impl FnMut(Value) -> Value) {
        let block = &mut self.blocks[block.index()];
        for id in &block.insts {
            self.insts[id.index()]
                .args
                .iter_mut()
                .for_each(|arg| *arg = map(*arg));
        }
        block.terminator.map_uses(map);
    }

    /// Puts a new, empty block on an edge, and gives it the edge's arguments to pass.
    pub fn split_edge(&mut self, from: BlockId, edge: usize) -> BlockId {
        let middle = self.add_block();
        let edge = std::mem::replace(&mut self[from].terminator.edges_mut()[edge], middle.into());
        self[middle].terminator = Terminator::Jump(edge);
        middle
    }

    /// A new block that takes the same parameters as `target` and passes them on to it.
    pub(crate) fn add_forwarder(&mut self, target: BlockId) -> BlockId {
        let block = self.add_block();
        let types = self.types(&self[target].params);
        let args = types
            .into_iter()
            .map(|ty| self.add_param(block, ty))
            .collect();
        self[block].terminator = Terminator::Jump(Edge { target, args });
        block
    }

    /// Makes the edges of `from` that lead to `old` lead to `new`.
    pub(crate) fn retarget(&mut self, from: BlockId, old: BlockId, new: BlockId) {
        for edge in self[from]
            .terminator
            .edges_mut()
            .iter_mut()
            .filter(|edge| edge.target == old)
        {
            edge.target = new;
        }
    }

    /// The first edge from one block to another.
    pub(crate) fn edge(&self, from: BlockId, to: BlockId) -> &Edge {
        let mut edges = self[from].terminator.edges().iter();
        edges
            .find(|edge| edge.target == to)
            .expect("the blocks are joined")
    }

    /// Copies blocks that are listed with definitions before uses. Edges among them lead to the copies.
    pub(crate) fn copy_blocks(&mut self, blocks: &[BlockId]) -> Copies {
        let mut copies = Copies::default();
        for &block in blocks {
            copies.blocks.insert(block, self.add_block());
        }
        for &block in blocks {
            let copy = copies.blocks[&block];
            let Block {
                params,
                insts,
                mut terminator,
                unroll,
            } = self[block].clone();
            for param in params {
                copies
                    .values
                    .insert(param, self.add_param(copy, self.ty(param)));
            }
            for id in insts {
                let inst = self[id].clone();
                let args: Values = inst.args.iter().map(|&arg| copies.value(arg)).collect();
                let types = self.types(&inst.results);
                let results = Builder::new(self, copy).inst(inst.op, inst.flags, &args, &types);
                copies.values.extend(inst.results.into_iter().zip(results));
            }
            terminator.map_uses(|value| copies.value(value));
            for edge in terminator.edges_mut() {
                edge.target = copies
                    .blocks
                    .get(&edge.target)
                    .copied()
                    .unwrap_or(edge.target);
            }
            self[copy].terminator = terminator;
            self[copy].unroll = unroll;
        }
        copies
    }

    /// Copies blocks of another function, and the slots that they name, in an order that has
    /// definitions before uses. If this function has no blocks, the first copy becomes its entry.
    pub(crate) fn import(&mut self, source: &Function, order: &[BlockId]) -> Vec<BlockId> {
        let mut blocks = vec![Self::ENTRY; source.blocks.len()];
        order
            .iter()
            .for_each(|block| blocks[block.index()] = self.add_block());
        let mut values = vec![None; source.value_count()];
        let mut slots = vec![None; source.slots.len()];
        let translate = |f: &mut Function, values: &mut [Option<Value>], value: Value| {
            *values[value.index()].get_or_insert_with(|| match source.def(value) {
                Def::Const(bits) => f.constant(source.ty(value), bits),
                Def::Undef => f.undef(source.ty(value)),
                _ => panic!(
                    "{}: v{} is used where it is not defined",
                    source.name, value.0
                ),
            })
        };
        for &block in order {
            let copy = blocks[block.index()];
            for &param in &source[block].params {
                values[param.index()] = Some(self.add_param(copy, source.ty(param)));
            }
            self[copy].insts.reserve(source[block].insts.len());
            for inst in source.insts(block) {
                let op = match inst.op {
                    Op::Slot(slot) => {
                        let Variable { size, align } = source.slots[slot.index()];
                        Op::Slot(
                            *slots[slot.index()].get_or_insert_with(|| self.add_slot(size, align)),
                        )
                    }
                    op => op,
                };
                let args: Values = inst
                    .args
                    .iter()
                    .map(|&arg| translate(self, &mut values, arg))
                    .collect();
                let id = self.add_inst(op, inst.flags, &args, &source.types(&inst.results));
                self[copy].insts.push(id);
                for (old, &new) in inst.results.iter().zip(&self[id].results) {
                    values[old.index()] = Some(new);
                }
            }
            let mut terminator = source[block].terminator.clone();
            terminator.map_uses(|value| translate(self, &mut values, value));
            terminator
                .edges_mut()
                .iter_mut()
                .for_each(|edge| edge.target = blocks[edge.target.index()]);
            self[copy].terminator = terminator;
            self[copy].unroll = source[block].unroll;
        }
        order.iter().map(|block| blocks[block.index()]).collect()
    }

    /// Drops unreachable blocks and unused slots, and numbers everything in reverse postorder.
    pub fn compact(&mut self) {
        let mut fresh = Function::new(std::mem::take(&mut self.name), &[], &self.results);
        fresh.kernel = self.kernel.take();
        fresh.blocks.clear();
        fresh.import(self, &Cfg::new(self).rpo);
        *self = fresh;
    }

    /// Empties the blocks that the entry does not reach.
    pub(crate) fn clear_unreachable(&mut self, cfg: &Cfg) {
        for block in self.block_ids().filter(|&block| !cfg.is_reachable(block)) {
            self[block] = Block::default();
        }
    }

    /// Offers each instruction to `expand`, which may build a substitute, with control flow if it
    /// likes, and return its results. The offered operands are substitutes already, while the
    /// function still holds the originals under the id. Returns whether anything was replaced.
    pub(crate) fn rewrite(
        &mut self,
        expand: impl FnMut(&mut Builder, InstId, &Inst) -> Option<Values>,
    ) -> bool {
        self.rewrite_with(Replacements::default(), expand)
    }

    pub(crate) fn rewrite_with(
        &mut self,
        mut replacements: Replacements,
        mut expand: impl FnMut(&mut Builder, InstId, &Inst) -> Option<Values>,
    ) -> bool {
        let cfg = Cfg::new(self);
        self.clear_unreachable(&cfg);
        let mut changed = false;
        for &block in &cfg.rpo {
            let insts = std::mem::take(&mut self[block].insts);
            let mut terminator = std::mem::take(&mut self[block].terminator);
            let mut b = Builder::new(self, block);
            for id in insts {
                let mut inst = b.f[id].clone();
                inst.args
                    .iter_mut()
                    .for_each(|arg| *arg = replacements.get(*arg));
                if let Some(results) = expand(&mut b, id, &inst) {
                    inst.results
                        .iter()
                        .zip(results)
                        .for_each(|(&old, new)| replacements.set(old, new));
                    changed = true;
                } else {
                    b.f[id].args = inst.args;
                    b.f[b.block].insts.push(id);
                }
            }
            terminator.map_uses(|value| replacements.get(value));
            b.terminate(terminator);
        }
        changed
    }

    /// [`Function::rewrite`] for substitutes of one result.
    pub(crate) fn rewrite_values(
        &mut self,
        mut expand: impl FnMut(&mut Builder, &Inst) -> Option<Value>,
    ) -> bool {
        self.rewrite(|b, _, inst| expand(b, inst).map(|value| smallvec::smallvec![value]))
    }

    /// Removes the parameters that `keep` refuses, and their arguments. The entry's stay.
    pub(crate) fn retain_params(&mut self, keep: impl Fn(Value) -> bool) -> bool {
        let shrinks = |block: &Block| !block.params.iter().all(|&param| keep(param));
        if !self.blocks[1..].iter().any(shrinks) {
            return false;
        }
        for block in self.block_ids() {
            let mut terminator = std::mem::take(&mut self[block].terminator);
            for edge in terminator.edges_mut() {
                let mut params = self[edge.target].params.iter();
                edge.args
                    .retain(|_| params.next().is_some_and(|&param| keep(param)));
            }
            self[block].terminator = terminator;
        }
        self.blocks[1..]
            .iter_mut()
            .for_each(|block| block.params.retain(|&param| keep(param)));
        true
    }

    /// The values that a load gives or a store takes.
    pub fn accessed_values<'i>(&self, inst: &'i Inst) -> &'i [Value] {
        match inst.op {
            Op::Load(_) | Op::Atomic(AtomicOp::Load, ..) => &inst.results,
            Op::Store(_) => &inst.args[1..],
            Op::Atomic(..) => &inst.args[1..2],
            _ => &[],
        }
    }

    /// The bytes that a load, a store or an atomic touches.
    pub fn access_bytes(&self, inst: &Inst) -> u32 {
        match inst.op {
            Op::Load(Access {
                narrow: Some(narrow),
                ..
            })
            | Op::Store(Access {
                narrow: Some(narrow),
                ..
            }) => narrow.bytes.into(),
            _ => self
                .accessed_values(inst)
                .iter()
                .map(|&value| self.ty(value).bytes())
                .sum(),
        }
    }
}
