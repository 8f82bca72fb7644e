//! Loads and stores.
//!
//! They are relaxed atomics on the host, where the program and other channels may race with them.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering, fence};

use isa_sm90::{AccessSize, Ldc, Load, MemoryOrder, Store};

use crate::Launch;
use crate::fault::{LaneResult, Space};
use crate::lanes::{LANES, Mask, lanes_of, row, sparse_row};
use crate::registers::Registers;
use crate::spaces::{Access, Spaces, check_bounds};

pub fn is_strong(order: MemoryOrder) -> bool {
    !matches!(order, MemoryOrder::Weak | MemoryOrder::Constant)
}

#[inline(always)]
fn for_lanes(lanes: Mask, action: impl FnMut(usize)) {
    if lanes == !0 {
        (0..LANES).for_each(action);
    } else {
        lanes_of(lanes).for_each(action);
    }
}

#[inline(always)]
fn gather<T: Copy + Default>(lanes: Mask, value: impl Fn(usize) -> T) -> [T; LANES] {
    if lanes == !0 {
        row(value)
    } else {
        sparse_row(lanes, value)
    }
}

#[inline(always)]
fn extended(value: u32, size: AccessSize) -> u32 {
    let sign = match size {
        AccessSize::S8 => 0x80,
        AccessSize::S16 => 0x8000,
        _ => 0,
    };
    (value ^ sign).wrapping_sub(sign)
}

#[inline(always)]
pub fn load(r: &mut Registers, op: &Load, spaces: &mut Spaces<'_, '_>) -> LaneResult {
    let (lanes, bytes) = (r.executing(), op.size.bytes());
    let at = spaces.resolve(
        r,
        op.space,
        &op.address,
        Access {
            bytes,
            writes: false,
        },
    )?;
    let order = Ordering::Relaxed;
    if bytes >= 8 {
        for half in 0..bytes / 8 {
            // SAFETY: `resolve` made the executing lanes' pointers good for `bytes`, and aligned.
            let values = gather(lanes, |l| unsafe {
                AtomicU64::from_ptr(at[l].cast::<u64>().add(half as usize)).load(order)
            });
            r.write_pair(op.dst.part(2 * half), values);
        }
    } else {
        // SAFETY: as above.
        let values = unsafe {
            match bytes {
                1 => gather(lanes, |l| AtomicU8::from_ptr(at[l]).load(order).into()),
                2 => gather(lanes, |l| {
                    AtomicU16::from_ptr(at[l].cast()).load(order).into()
                }),
                _ => gather(lanes, |l| AtomicU32::from_ptr(at[l].cast()).load(order)),
            }
        };
        let size = op.size;
        r.write(op.dst, row(|l| extended(values[l], size)));
    }
    if is_strong(op.order) {
        fence(Ordering::Acquire);
    }
    Ok(())
}

#[inline(always)]
pub fn store(r: &Registers, op: &Store, spaces: &mut Spaces<'_, '_>) -> LaneResult {
    let (lanes, bytes) = (r.executing(), op.size.bytes());
    let at = spaces.resolve(
        r,
        op.space,
        &op.address,
        Access {
            bytes,
            writes: true,
        },
    )?;
    let order = Ordering::Relaxed;
    if bytes >= 8 {
        for half in 0..bytes / 8 {
            let values = r.read_pair(op.data.part(2 * half));
            // SAFETY: `resolve` made the executing lanes' pointers good for `bytes`, and aligned.
            for_lanes(lanes, |l| unsafe {
                AtomicU64::from_ptr(at[l].cast::<u64>().add(half as usize)).store(values[l], order);
            });
        }
        return Ok(());
    }
    let values = r.read(op.data);
    // SAFETY: as above.
    unsafe {
        match bytes {
            1 => for_lanes(lanes, |l| {
                AtomicU8::from_ptr(at[l]).store(values[l] as u8, order)
            }),
            2 => for_lanes(lanes, |l| {
                AtomicU16::from_ptr(at[l].cast()).store(values[l] as u16, order)
            }),
            _ => for_lanes(lanes, |l| {
                AtomicU32::from_ptr(at[l].cast()).store(values[l], order)
            }),
        }
    }
    Ok(())
}

#[inline(always)]
pub fn ldc(r: &mut Registers, op: &Ldc, launch: &Launch) -> LaneResult {
    let bank = launch
        .banks
        .get(usize::from(op.bank))
        .map_or(&[][..], Vec::as_slice);
    let (lanes, bytes) = (r.executing(), op.size.bytes());
    let first = r.scalar(op.index).wrapping_add(op.offset as u32);
    let is_uniform = op.index.is_zero() || op.index.is_uniform();
    let is_inside = (first as usize + bytes as usize) <= bank.len() && first & (bytes - 1) == 0;
    if !is_uniform || !is_inside {
        return ldc_by_lane(r, op, bank, lanes);
    }
    for part in 0..op.size.registers() {
        let value = constant(bank, first + 4 * part, op.size);
        r.write(op.dst.part(part), [value; LANES]);
    }
    Ok(())
}

#[inline(always)]
fn constant(bank: &[u8], address: u32, size: AccessSize) -> u32 {
    let at = &bank[address as usize..];
    let value = match size.bytes() {
        1 => at[0].into(),
        2 => u16::from_le_bytes([at[0], at[1]]).into(),
        _ => u32::from_le_bytes([at[0], at[1], at[2], at[3]]),
    };
    extended(value, size)
}

#[inline(never)]
fn ldc_by_lane(r: &mut Registers, op: &Ldc, bank: &[u8], lanes: Mask) -> LaneResult {
    let addresses = r
        .read(op.index)
        .map(|index| index.wrapping_add(op.offset as u32));
    let space = Space::Constant { bank: op.bank };
    check_bounds(space, bank.len() as u32, &addresses, lanes, op.size.bytes())?;
    for part in 0..op.size.registers() {
        let values = sparse_row(lanes, |l| constant(bank, addresses[l] + 4 * part, op.size));
        r.write(op.dst.part(part), values);
    }
    Ok(())
}
