//! Which memory accesses may touch the same bytes, in a function without calls.

use super::Cfg;
use crate::*;

/// The object that a pointer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Slot(SlotId),
    Local(LocalId),
    /// The pointer argument at this place in the bank.
    Argument {
        offset: u32,
        restrict: bool,
    },
    Data,
    Unknown,
}

/// Bytes at a constant distance from a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub space: Space,
    pub root: Root,
    /// `None` stands for anywhere in the root.
    pub base: Option<Value>,
    pub offset: i64,
    pub bytes: u32,
}

impl Location {
    /// The same access as made by another work-item, or in another iteration.
    pub fn anywhere(self) -> Location {
        Location {
            base: None,
            offset: 0,
            bytes: 0,
            ..self
        }
    }

    /// Whether a write to one may change the other.
    pub fn may_overlap(self, other: Location) -> bool {
        let spaces = [self.space, other.space];
        if spaces.iter().any(|space| space.is_read_only())
            || self.space != other.space && !spaces.contains(&Space::Generic)
        {
            return false;
        }
        if self.base.is_some() && self.base == other.base {
            let distance = i128::from(self.offset) - i128::from(other.offset);
            return -i128::from(self.bytes) < distance && distance < other.bytes.into();
        }
        match (self.root, other.root) {
            (Root::Unknown, _) | (_, Root::Unknown) => true,
            (a, b) if a == b => true,
            // Each local argument has its own storage.
            (
                Root::Argument {
                    restrict: false, ..
                },
                Root::Argument {
                    restrict: false, ..
                },
            ) => !spaces.contains(&Space::Local),
            // A program may keep a variable's address and pass it to a later launch.
            (
                Root::Argument {
                    restrict: false, ..
                },
                Root::Data,
            )
            | (
                Root::Data,
                Root::Argument {
                    restrict: false, ..
                },
            ) => true,
            _ => false,
        }
    }
}

/// What an instruction may do to memory that another could notice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Effects {
    pub reads: Option<Location>,
    pub writes: Option<Location>,
    /// Other work-items' writes may show after it, and earlier writes may show to them.
    pub synchronises: bool,
}

impl Effects {
    /// Whether a load of `location` may give another value after the instruction than before.
    pub fn may_change(&self, location: Location) -> bool {
        self.is_shared_across(location)
            || self
                .writes
                .is_some_and(|written| written.may_overlap(location))
    }

    /// Whether it matters on which side of the instruction `location` is written.
    pub fn may_touch(&self, location: Location) -> bool {
        self.may_change(location) || self.reads.is_some_and(|read| read.may_overlap(location))
    }

    fn is_shared_across(&self, location: Location) -> bool {
        self.synchronises
            && matches!(
                location.space,
                Space::Global | Space::Local | Space::Generic
            )
    }
}

pub struct Alias {
    roots: Vec<Option<Root>>,
}

impl Alias {
    pub fn new(f: &Function, cfg: &Cfg) -> Alias {
        let mut roots: Vec<Option<Root>> = vec![None; f.value_count()];
        f.params()
            .iter()
            .for_each(|param| roots[param.index()] = Some(Root::Unknown));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            let root_of = |roots: &[Option<Root>], value: Value| {
                if f.as_const(value).is_some() {
                    Some(Root::Unknown)
                } else {
                    roots[value.index()]
                }
            };
            let mut merge = |roots: &mut [Option<Root>], value: Value, root: Option<Root>| {
                let old = roots[value.index()];
                if root.is_some() && root != old && old != Some(Root::Unknown) {
                    roots[value.index()] = if old.is_none() {
                        root
                    } else {
                        Some(Root::Unknown)
                    };
                    changed = true;
                }
            };
            for &block in &cfg.rpo {
                for inst in f.insts(block) {
                    for &result in inst
                        .results
                        .iter()
                        .filter(|&&result| f.ty(result).space().is_some())
                    {
                        let sources = match inst.op {
                            Op::PtrAdd | Op::SpaceCast => [root_of(&roots, inst.args[0]), None],
                            Op::Select => {
                                [root_of(&roots, inst.args[1]), root_of(&roots, inst.args[2])]
                            }
                            _ => [Some(origin(f, inst)), None],
                        };
                        sources
                            .into_iter()
                            .for_each(|root| merge(&mut roots, result, root));
                    }
                }
                for edge in f[block].terminator.edges() {
                    for (&arg, &param) in edge
                        .args
                        .iter()
                        .zip(&f[edge.target].params)
                        .filter(|(arg, _)| f.ty(**arg).space().is_some())
                    {
                        let root = root_of(&roots, arg);
                        merge(&mut roots, param, root);
                    }
                }
            }
        }
        Alias { roots }
    }

    pub fn root(&self, pointer: Value) -> Root {
        self.roots
            .get(pointer.index())
            .copied()
            .flatten()
            .unwrap_or(Root::Unknown)
    }

    pub fn location(&self, f: &Function, pointer: Value, bytes: u32) -> Location {
        let (base, offset) = f.base_and_offset(pointer);
        let space = f.ty(pointer).space().expect("an address is a pointer");
        Location {
            space,
            root: self.root(pointer),
            base: Some(base),
            offset,
            bytes,
        }
    }

    pub fn effects(&self, f: &Function, inst: &Inst) -> Effects {
        let accessed = || Some(self.location(f, inst.args[0], f.access_bytes(inst)));
        let anywhere = |i: usize| Some(self.location(f, inst.args[i], 0).anywhere());
        let everything = Some(Location {
            space: Space::Generic,
            root: Root::Unknown,
            base: None,
            offset: 0,
            bytes: 0,
        });
        // OpenCL 1 programs synchronise with relaxed atomics and volatile accesses, so those count.
        let (reads, writes, synchronises) = match inst.op {
            Op::Load(access) => (accessed(), None, access.volatile),
            Op::Store(access) => (None, accessed(), access.volatile),
            Op::MemCopy(access) => (anywhere(1), anywhere(0), access.volatile),
            Op::MemSet(access) => (None, anywhere(0), access.volatile),
            Op::Atomic(..) => (accessed(), accessed(), true),
            Op::Call(_) => (everything, everything, true),
            op => (None, None, op.has_effect() || op.is_convergent()),
        };
        Effects {
            reads,
            writes,
            synchronises,
        }
    }
}

fn origin(f: &Function, inst: &Inst) -> Root {
    match inst.op {
        Op::Slot(slot) => Root::Slot(slot),
        Op::Local(local) => Root::Local(local),
        _ => match f.bank_offset(inst.results[0]) {
            Some(builder::DATA_SEGMENT_OFFSET) => Root::Data,
            Some(offset) => f
                .pointer_arg(offset)
                .map_or(Root::Unknown, |arg| Root::Argument {
                    offset,
                    restrict: arg.restrict,
                }),
            None => Root::Unknown,
        },
    }
}

/// All that a loop may do to memory.
pub struct LoopEffects(Vec<Effects>);

impl LoopEffects {
    /// Beyond this many writes, only the objects written are kept.
    const MAX_EXACT_WRITES: usize = 32;

    pub fn new(f: &Function, alias: &Alias, each: &super::Loop) -> LoopEffects {
        let insts = each.blocks.iter().flat_map(|&block| f.insts(block));
        let all: Vec<_> = insts
            .map(|inst| Effects {
                reads: None,
                ..alias.effects(f, inst)
            })
            .filter(|effects| effects.synchronises || effects.writes.is_some())
            .collect();
        if all.len() <= Self::MAX_EXACT_WRITES {
            return LoopEffects(all);
        }
        let blurred = all.into_iter().map(|effects| Effects {
            writes: effects.writes.map(Location::anywhere),
            ..effects
        });
        LoopEffects(
            blurred
                .collect::<rustc_hash::FxHashSet<_>>()
                .into_iter()
                .collect(),
        )
    }

    /// For a location whose base is the same in every iteration.
    pub fn may_change(&self, location: Location) -> bool {
        self.0.iter().any(|effects| effects.may_change(location))
    }
}
