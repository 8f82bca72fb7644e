//! A warp's registers. Writes reach only the lanes that are executing.
//!
//! A uniform register reads as a row of equal values, so one routine serves an instruction and its
//! uniform twin.

use std::hint::black_box;

use isa_sm90::{Pred, PredSrc, Reg, RegFile, Src, Value};

use crate::lanes::{Aligned, LANES, Mask, Row, first_lane, row, select};

const TRUE: usize = RegFile::P.size() as usize;
const URZ: usize = RegFile::UR.size() as usize;

pub struct Registers {
    /// As many as the code names, so RZ lies beyond them.
    vector: Box<[Aligned<Row>]>,
    uniform: [u32; URZ + 1],
    /// P0 to PT, then UP0 to UPT.
    predicates: [Mask; 2 * (TRUE + 1)],
    /// The lanes that run the current instruction.
    executing: Mask,
    /// `executing`, and the dead lanes: most writes can then replace a whole row.
    writable: Mask,
}

#[inline(always)]
fn predicate_slot(pred: Pred) -> usize {
    match pred {
        Pred::P(index) => index as usize & TRUE,
        Pred::UP(index) => (index as usize & TRUE) + TRUE + 1,
    }
}

impl Registers {
    pub fn new(count: u32) -> Self {
        Self {
            vector: vec![Aligned([0; LANES]); count as usize].into(),
            uniform: [0; URZ + 1],
            predicates: [0; _],
            executing: 0,
            writable: 0,
        }
    }

    pub fn fill_with_garbage(&mut self, garbage: &Row) {
        self.vector.fill(Aligned(*garbage));
        self.uniform[..URZ].fill(garbage[0]);
        self.predicates[..TRUE].copy_from_slice(&garbage[..TRUE]);
        for (predicate, bits) in self.predicates[TRUE..].iter_mut().zip(garbage) {
            *predicate = (bits >> 31).wrapping_neg();
        }
        self.predicates[TRUE] = !0;
        self.predicates[2 * TRUE + 1] = !0;
    }

    #[inline(always)]
    pub fn begin(&mut self, executing: Mask, alive: Mask) {
        self.executing = executing;
        self.writable = executing | !alive;
    }

    #[inline(always)]
    pub fn executing(&self) -> Mask {
        self.executing
    }

    #[inline(always)]
    pub fn read(&self, reg: Reg) -> Row {
        self.bits(reg.into())
    }

    /// The value in the first executing lane.
    #[inline(always)]
    pub fn scalar(&self, reg: Reg) -> u32 {
        match reg {
            Reg::R(index) => (self.vector.get(index as usize))
                .map_or(0, |values| values.0[first_lane(self.executing)]),
            Reg::UR(index) => self.uniform[index as usize & URZ],
        }
    }

    #[inline(always)]
    pub fn read_pair(&self, reg: Reg) -> Row<u64> {
        let (low, high) = (self.read(reg), self.read(reg.part(1)));
        row(|l| u64::from(high[l]) << 32 | u64::from(low[l]))
    }

    /// A register, or a pair if `wide`.
    #[inline(always)]
    pub fn read_sized(&self, reg: Reg, wide: bool) -> Row<u64> {
        if wide {
            return self.read_pair(reg);
        }
        let values = self.read(reg);
        row(|l| values[l].into())
    }

    /// A source without its modifiers, whose meaning depends on the instruction.
    #[inline(always)]
    pub fn bits(&self, src: Src) -> Row {
        let mut repeated;
        let values = match src.value {
            Value::Reg(Reg::R(index)) => self
                .vector
                .get(index as usize)
                .unwrap_or(&Aligned([0; LANES])),
            Value::Reg(Reg::UR(index)) => {
                repeated = Aligned([self.uniform[index as usize & URZ]; LANES]);
                black_box(&mut repeated)
            }
            Value::Imm(bits) => {
                repeated = Aligned([bits; LANES]);
                black_box(&mut repeated)
            }
        };
        black_box(values).0
    }

    #[inline(always)]
    pub fn write(&mut self, reg: Reg, values: Row) {
        match reg {
            Reg::R(index) => match self.vector.get_mut(index as usize) {
                Some(old) if self.writable == !0 => old.0 = values,
                Some(old) => old.0 = select(self.writable, black_box(&values), &old.0),
                None => {}
            },
            Reg::UR(index) => {
                self.uniform[index as usize & URZ] = values[0];
                self.uniform[URZ] = 0;
            }
        }
    }

    #[inline(always)]
    pub fn write_pair(&mut self, reg: Reg, values: Row<u64>) {
        self.write(reg, row(|l| values[l] as u32));
        self.write(reg.part(1), row(|l| (values[l] >> 32) as u32));
    }

    #[inline(always)]
    pub fn write_sized(&mut self, reg: Reg, wide: bool, values: Row<u64>) {
        self.write(reg, row(|l| values[l] as u32));
        if wide {
            self.write(reg.part(1), row(|l| (values[l] >> 32) as u32));
        }
    }

    #[inline(always)]
    pub fn test(&self, src: PredSrc) -> Mask {
        self.predicates[predicate_slot(src.pred)] ^ u32::from(src.not).wrapping_neg()
    }

    #[inline(always)]
    pub fn set(&mut self, pred: Pred, holds: Mask) {
        if pred.is_true() {
            return;
        }
        let old = &mut self.predicates[predicate_slot(pred)];
        *old = match pred {
            Pred::P(_) => holds & self.executing | *old & !self.executing,
            Pred::UP(_) => u32::from(holds & self.executing != 0).wrapping_neg(),
        };
    }
}
