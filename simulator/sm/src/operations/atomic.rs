//! Atomics, made of the host's own so that they also hold against the program and other channels.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use isa_sm90::{
    Address, Atomic, AtomicCas, AtomicCount, AtomicOp, AtomicType, PT, Pred, QuerySpace, RZ, Red,
    Rounding, Space,
};

use super::{double, single};
use crate::arithmetic::soft_float::{DOUBLE, SINGLE};
use crate::fault::{Cause, LaneResult, blame};
use crate::lanes::{Mask, Row, row, sparse_row};
use crate::registers::Registers;
use crate::spaces::{Access, Pointers, Spaces, wide_addresses};

/// Applies `change(lane, old)` in each of `lanes`, and returns the old values.
///
/// # Safety
///
/// The pointers of `lanes` are good for writing 4 bytes, or 8 if `wide`.
unsafe fn update(
    at: &Pointers,
    lanes: Mask,
    wide: bool,
    change: impl Fn(usize, u64) -> Option<u64>,
) -> Row<u64> {
    sparse_row(lanes, |l| {
        if wide {
            // SAFETY: the caller's promise.
            let cell = unsafe { AtomicU64::from_ptr(at[l].cast()) };
            let (Ok(old) | Err(old)) = cell.fetch_update(SeqCst, SeqCst, |old| change(l, old));
            old
        } else {
            // SAFETY: the caller's promise.
            let cell = unsafe { AtomicU32::from_ptr(at[l].cast()) };
            let change = |old: u32| change(l, old.into()).map(|new| new as u32);
            let (Ok(old) | Err(old)) = cell.fetch_update(SeqCst, SeqCst, change);
            old.into()
        }
    })
}

fn combine(op: AtomicOp, ty: AtomicType, old: u64, data: u64) -> u64 {
    let bias = match ty {
        AtomicType::S32 => 1 << 31,
        AtomicType::S64 => 1 << 63,
        AtomicType::U32 | AtomicType::U64 => 0,
        AtomicType::F32 => {
            let [old, data] = [old, data].map(|bits| f32::from_bits(SINGLE.flush(bits) as u32));
            let sum = old + data;
            return SINGLE.flush(
                if sum.is_nan() {
                    single::NAN
                } else {
                    sum.to_bits()
                }
                .into(),
            );
        }
        // A NaN passes through unchanged, even a signalling one.
        AtomicType::F64 if DOUBLE.is_nan(data) => return data,
        AtomicType::F64 if DOUBLE.is_nan(old) => return old,
        AtomicType::F64 => {
            return DOUBLE
                .add(old, data, Rounding::Nearest)
                .unwrap_or(double::NAN);
        }
    };
    match op {
        AtomicOp::Add => old.wrapping_add(data),
        AtomicOp::Min => (old ^ bias).min(data ^ bias) ^ bias,
        AtomicOp::Max => (old ^ bias).max(data ^ bias) ^ bias,
        AtomicOp::Inc if old >= data => 0,
        AtomicOp::Inc => old + 1,
        AtomicOp::Dec if old == 0 || old > data => data,
        AtomicOp::Dec => old - 1,
        AtomicOp::And => old & data,
        AtomicOp::Or => old | data,
        AtomicOp::Xor => old ^ data,
        AtomicOp::Exch => data,
    }
}

fn access(wide: bool) -> Access {
    Access {
        bytes: if wide { 8 } else { 4 },
        writes: true,
    }
}

/// Where the chip lacks an atomic. Local memory has none.
struct Refusal {
    in_shared: bool,
    /// The predicate through which the code learns of it. Without one a refusal is a fault.
    done: Pred,
}

impl Refusal {
    fn lanes(
        &self,
        r: &Registers,
        space: Space,
        address: &Address,
        spaces: &Spaces<'_, '_>,
    ) -> LaneResult<Mask> {
        if space != Space::Generic {
            return Ok(0);
        }
        let addresses = wide_addresses(r, address);
        let shared = if self.in_shared {
            spaces.lanes_in(QuerySpace::Shared, &addresses)
        } else {
            0
        };
        match (shared | spaces.lanes_in(QuerySpace::Local, &addresses)) & r.executing() {
            refused @ 1.. if self.done.is_true() => Err(blame(refused, Cause::AtomicRefused)),
            refused => Ok(refused),
        }
    }
}

pub fn atomic(r: &mut Registers, op: &Atomic, spaces: &mut Spaces<'_, '_>) -> LaneResult {
    let wide = op.ty.registers() == 2;
    let at = spaces.resolve(r, op.space, &op.address, access(wide))?;
    let in_shared = op.ty.is_float() || (wide && op.op != AtomicOp::Exch);
    let refused = Refusal {
        in_shared,
        done: op.done,
    }
    .lanes(r, op.space, &op.address, spaces)?;
    let data = r.read_sized(op.data, wide);
    let change = |l: usize, old| Some(combine(op.op, op.ty, old, data[l]));
    // SAFETY: `resolve` checked this access for the executing lanes.
    let old = unsafe { update(&at, r.executing() & !refused, wide, change) };
    r.write_sized(op.dst, wide, old);
    r.set(op.done, !refused);
    Ok(())
}

pub fn count(r: &Registers, op: &AtomicCount, spaces: &mut Spaces<'_, '_>) -> LaneResult {
    let at = spaces.resolve(r, Space::Shared, &op.address, access(false))?;
    // SAFETY: `resolve` checked this access for the executing lanes.
    unsafe { update(&at, r.executing(), false, |_, old| Some(old + 1)) };
    Ok(())
}

pub fn red(r: &mut Registers, red: &Red, spaces: &mut Spaces<'_, '_>) -> LaneResult {
    let Red {
        address,
        data,
        op,
        ty,
        order,
    } = *red;
    atomic(
        r,
        &Atomic {
            space: Space::Global,
            dst: RZ,
            done: PT,
            address,
            data,
            op,
            ty,
            order,
        },
        spaces,
    )
}

pub fn compare_and_swap(
    r: &mut Registers,
    op: &AtomicCas,
    spaces: &mut Spaces<'_, '_>,
) -> LaneResult {
    let at = spaces.resolve(r, op.space, &op.address, access(op.wide))?;
    let refused = Refusal {
        in_shared: false,
        done: op.done,
    }
    .lanes(r, op.space, &op.address, spaces)?;
    let (expected, data) = (
        r.read_sized(op.compare, op.wide),
        r.read_sized(op.data, op.wide),
    );
    let change = |l: usize, old| (old == expected[l]).then_some(data[l]);
    // SAFETY: `resolve` checked this access for the executing lanes.
    let old = unsafe { update(&at, r.executing() & !refused, op.wide, change) };
    let results = if op.spin {
        row(|l| (old[l] == expected[l]).into())
    } else {
        old
    };
    r.write_sized(op.dst, op.wide, results);
    r.set(op.done, !refused);
    Ok(())
}
