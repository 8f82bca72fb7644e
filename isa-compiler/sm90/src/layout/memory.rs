//! Loads, stores, atomics and fences.

use super::sources::{BITS, Slot};
use super::{LayOut, Layout};
use crate::text::Hex;
use crate::*;

impl LayOut for Load {
    fn lay_out(&mut self, l: &mut Layout) {
        let variants = [
            (Space::Generic, "LD", 0x180),
            (Space::Global, "LDG", 0x181),
            (Space::Local, "LDL", 0x183),
            (Space::Shared, "LDS", 0x184),
        ];
        self.space = l.variants(self.space, &variants);
        l.fixed(9..=11, 4);
        l.access(
            self.space,
            &mut self.eviction,
            &mut self.size,
            &mut self.order,
        );
        if self.space == Space::Global {
            l.fixed(81..=83, 7);
        }
        l.dst(&mut self.dst, self.size.registers());
        l.access_address(self.space, &mut self.address, 32);
    }
}

impl LayOut for Store {
    fn lay_out(&mut self, l: &mut Layout) {
        let variants = [
            (Space::Generic, "ST", 0x185),
            (Space::Global, "STG", 0x186),
            (Space::Local, "STL", 0x187),
            (Space::Shared, "STS", 0x188),
        ];
        self.space = l.variants(self.space, &variants);
        l.access(
            self.space,
            &mut self.eviction,
            &mut self.size,
            &mut self.order,
        );
        l.require(
            self.order != MemoryOrder::Constant,
            "a store cannot be read-only",
        );
        let has_uniform = l.access_address(self.space, &mut self.address, 64);
        l.fixed(9..=11, if has_uniform { 4 } else { 1 });
        let data_at = if self.space == Space::Generic && !has_uniform {
            64
        } else {
            32
        };
        l.read(data_at, &mut self.data, self.size.registers());
    }
}

impl LayOut for Ldc {
    fn lay_out(&mut self, l: &mut Layout) {
        let variants = [
            ((false, true), "LDC", 0x182),
            ((true, false), "ULDC", 0x0b9),
            ((true, true), "ULDC", 0x0bb),
        ];
        let uniform = self.dst.is_uniform();
        let indexed;
        (l.uniform, indexed) = l.variants((uniform, !uniform || !self.index.is_zero()), &variants);
        l.fixed(9..=11, 5);
        l.modifier(73..=75, &mut self.size);
        l.require(
            self.size != AccessSize::B128,
            "a constant load has at most 64 bits",
        );
        l.dst(&mut self.dst, self.size.registers());
        if indexed {
            l.register(24, l.uniform, &mut self.index, 1, Role::Read);
            l.fixed(91..=91, l.uniform.into());
        }
        self.offset = l.signed_field(38..=53, self.offset.into()) as i32;
        l.require(
            self.offset >= 0 || !self.index.is_zero(),
            "the offset lies before the bank",
        );
        l.byte(54..=58, &mut self.bank);
        l.require(self.bank < 18, "the bank does not exist");
        l.print(|listing| {
            let place = match (self.index, self.offset) {
                (index, 0) if index == RZ && indexed || !index.is_zero() => index.to_string(),
                (index, offset) if index.is_zero() => Hex(offset.into()).to_string(),
                (index, offset) => format!("{index}+{}", Hex(offset.into())),
            };
            listing
                .operands
                .push(format!("c[{:#x}][{place}]", self.bank));
        });
    }
}

impl LayOut for Atomic {
    fn lay_out(&mut self, l: &mut Layout) {
        let variants = [
            ((Space::Generic, false), "ATOM", 0x18a),
            ((Space::Generic, true), "ATOM", 0x1a2),
            ((Space::Global, false), "ATOMG", 0x1a8),
            ((Space::Global, true), "ATOMG", 0x1a3),
            ((Space::Shared, false), "ATOMS", 0x18c),
        ];
        (self.space, _) = l.variants((self.space, self.ty.is_float()), &variants);
        l.wide_addresses(self.space);
        l.atomic_operation(90, &mut self.op, &mut self.ty);
        l.atomic_result(self.space, &mut self.order, &mut self.done);
        l.dst(&mut self.dst, self.ty.registers());
        let has_uniform = l.address(self.space, &mut self.address, 64);
        l.fixed(9..=11, if has_uniform { 4 } else { 1 });
        if self.space == Space::Shared {
            let supported =
                self.ty.registers() == 1 || (self.op, self.ty) == (AtomicOp::Exch, AtomicType::U64);
            l.require(supported, "shared memory only exchanges 64 bits");
        } else {
            l.require(has_uniform, "the access needs a descriptor");
            l.fixed(70..=71, 3);
        }
        l.read(32, &mut self.data, self.ty.registers());
    }
}

impl LayOut for AtomicCount {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("ATOMS.POPC.INC.32", 0xf8c);
        l.fixed(87..=90, 11);
        l.fixed(16..=23, 0xff);
        l.operand(RZ);
        let has_uniform = l.address(Space::Shared, &mut self.address, 64);
        l.require(has_uniform, "the address needs a uniform part");
    }
}

impl LayOut for Red {
    fn lay_out(&mut self, l: &mut Layout) {
        l.variants(
            self.ty.is_float(),
            &[(false, "REDG", 0x18e), (true, "REDG", 0x1a6)],
        );
        l.fixed(9..=11, 4);
        l.wide_addresses(Space::Global);
        l.atomic_operation(89, &mut self.op, &mut self.ty);
        l.strong_order(&mut self.order);
        let has_descriptor = l.address(Space::Global, &mut self.address, 64);
        l.require(has_descriptor, "the access needs a descriptor");
        l.fixed(71..=71, 1);
        l.fixed(90..=90, 1);
        l.read(32, &mut self.data, self.ty.registers());
    }
}

impl LayOut for AtomicCas {
    fn lay_out(&mut self, l: &mut Layout) {
        let variants = [
            (Space::Generic, "ATOM", 0x18b),
            (Space::Global, "ATOMG", 0x1a9),
            (Space::Shared, "ATOMS", 0x18d),
        ];
        self.space = l.variants(self.space, &variants);
        l.fixed(9..=11, 1);
        l.wide_addresses(self.space);
        l.either(87, &mut self.spin, ".CAS", ".CAST.SPIN");
        l.fixed(88..=88, self.spin.into());
        l.require(
            !self.spin || self.space != Space::Global,
            "ATOMG does not spin",
        );
        l.flag(74, &mut self.wide, ".64");
        l.atomic_result(self.space, &mut self.order, &mut self.done);
        let registers = if self.wide { 2 } else { 1 };
        l.dst(&mut self.dst, registers);
        l.plain_address(self.space, &mut self.address);
        l.read(32, &mut self.compare, registers);
        l.read(64, &mut self.data, registers);
    }
}

impl LayOut for Qspc {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("QSPC", 0x3aa);
        l.wide_addresses(Space::Generic);
        l.modifier(73..=74, &mut self.space);
        l.pred_dst(81, &mut self.dst);
        l.fixed(16..=23, 0xff);
        l.operand(RZ);
        l.plain_address(Space::Generic, &mut self.address);
    }
}

impl LayOut for Membar {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("MEMBAR", 0x992);
        self.sequential = !l.bit(79, !self.sequential);
        l.text(if self.sequential { ".SC" } else { ".ALL" });
        l.modifier(76..=78, &mut self.scope);
    }
}

impl LayOut for Cctl {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("CCTL", 0x98f);
        l.modifier(87..=90, &mut self.op);
        if self.op == CacheOp::InvalidateAll {
            l.require(
                self.address == Address::default(),
                "CCTL.IVALL takes no address",
            );
            return l.fixed(24..=31, 0xff);
        }
        l.fixed(72..=72, 1);
        l.long_offset_address(&mut self.address);
    }
}

impl LayOut for Errbar {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("ERRBAR", 0x9ab);
    }
}

impl LayOut for Cgaerrbar {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("CGAERRBAR", 0x5ab);
    }
}

impl LayOut for Depbar {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("DEPBAR.LE", 0x91a);
        l.fixed(47..=47, 1);
        l.byte(44..=46, &mut self.scoreboard);
        l.require(self.scoreboard < SCOREBOARDS, "a scoreboard does not exist");
        l.byte(38..=43, &mut self.pending);
        l.byte(32..=37, &mut self.also);
        l.operand(format_args!("SB{}, {:#x}", self.scoreboard, self.pending));
        l.print(|listing| {
            let also = (0..SCOREBOARDS).rev().filter(|n| self.also >> n & 1 == 1);
            let also: Vec<_> = also.map(|n| n.to_string()).collect();
            if !also.is_empty() {
                listing.operands.push(format!("{{{}}}", also.join(",")));
            }
        });
    }
}

impl LayOut for Nanosleep {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("NANOSLEEP", 0x15d);
        l.fixed(87..=90, 7);
        let slot = l.form_b(self.nanoseconds);
        l.require(slot != Slot::Uniform, "NANOSLEEP takes no uniform register");
        l.src(slot, &mut self.nanoseconds, BITS);
    }
}

impl Layout<'_> {
    fn wide_addresses(&mut self, space: Space) {
        if space.has_wide_addresses() {
            self.fixed(72..=72, 1);
            self.text(".E");
        }
    }

    /// The modifiers of a load or a store.
    fn access(
        &mut self,
        space: Space,
        eviction: &mut Eviction,
        size: &mut AccessSize,
        order: &mut MemoryOrder,
    ) {
        self.wide_addresses(space);
        if space == Space::Shared {
            self.require(*eviction == Eviction::Normal, "shared memory is not cached");
        } else {
            self.modifier(84..=86, eviction);
        }
        self.modifier(73..=75, size);
        if space.has_wide_addresses() {
            self.modifier(77..=80, order);
        } else {
            self.require(
                *order == MemoryOrder::Weak,
                "this space has no memory order",
            );
        }
    }

    fn access_address(&mut self, space: Space, address: &mut Address, uniform_at: u32) -> bool {
        if space == Space::Generic && !self.present(91, &mut address.descriptor) {
            self.long_offset_address(address);
            return false;
        }
        let has_uniform = self.address(space, address, uniform_at);
        self.require(
            has_uniform || space != Space::Global,
            "the access needs a descriptor",
        );
        if has_uniform && space.has_wide_addresses() {
            self.fixed(76..=76, 1);
            self.fixed(90..=90, 1);
        }
        has_uniform
    }

    /// Returns whether the address has a descriptor or a uniform part.
    fn address(&mut self, space: Space, address: &mut Address, uniform_at: u32) -> bool {
        let (uniform, other, registers) = if space.has_wide_addresses() {
            (&mut address.descriptor, address.uniform, 2)
        } else {
            (&mut address.uniform, address.descriptor, 1)
        };
        self.require(
            other.is_none(),
            "descriptors go with 64-bit addresses, uniform parts with 32-bit ones",
        );
        let has_uniform = self.present(91, uniform);
        if let Some(uniform) = uniform {
            self.register(uniform_at, true, uniform, registers, Role::Read);
            self.operand_trait("UR");
        }
        self.base_and_offset(space, address);
        has_uniform
    }

    fn long_offset_address(&mut self, address: &mut Address) {
        self.require(
            address.uniform.or(address.descriptor).is_none(),
            "the address has no uniform part",
        );
        self.register(24, false, &mut address.base, 2, Role::Read);
        address.offset = self.signed_field(32..=63, address.offset.into()) as i32;
        self.require(!address.base.is_zero(), "a 64-bit address needs a register");
        self.operand(*address);
    }

    fn plain_address(&mut self, space: Space, address: &mut Address) {
        self.require(
            address.uniform.or(address.descriptor).is_none(),
            "the address has no uniform part",
        );
        self.base_and_offset(space, address);
    }

    fn base_and_offset(&mut self, space: Space, address: &mut Address) {
        let registers = if space.has_wide_addresses() { 2 } else { 1 };
        self.register(24, false, &mut address.base, registers, Role::Read);
        address.offset = self.signed_field(40..=63, address.offset.into()) as i32;
        self.operand(*address);
    }

    fn atomic_operation(&mut self, last_bit: u32, op: &mut AtomicOp, ty: &mut AtomicType) {
        self.modifier(87..=last_bit, op);
        self.modifier(73..=76, ty);
        self.require(
            !ty.is_float() || *op == AtomicOp::Add,
            "float atomics only add",
        );
        let counts = matches!(op, AtomicOp::Inc | AtomicOp::Dec);
        self.require(
            !counts || *ty == AtomicType::U32,
            "INC and DEC are for 32 unsigned bits",
        );
    }

    fn strong_order(&mut self, order: &mut MemoryOrder) {
        self.modifier(77..=80, order);
        let strong = !matches!(order, MemoryOrder::Weak | MemoryOrder::Constant);
        self.require(strong, "an atomic needs a scope");
        self.fixed(84..=86, Eviction::Normal.code());
    }

    fn atomic_result(&mut self, space: Space, order: &mut MemoryOrder, done: &mut Pred) {
        if space == Space::Shared {
            self.require(
                *order == MemoryOrder::Weak,
                "this space has no memory order",
            );
            return self.require(done.is_true(), "a shared atomic has no predicate result");
        }
        self.strong_order(order);
        self.pred_dst(81, done);
    }
}
