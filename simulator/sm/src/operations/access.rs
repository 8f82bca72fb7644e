//! Loads and stores.
//!
//! They are relaxed atomics on the host, where the program and other channels may race with them.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering, fence};

use isa_sm90::{AccessSize, Ldc, Load, MemoryOrder, Store};

use crate::Launch;
use crate::fault::{LaneResult, Space};
use crate::lanes::{LANES, Mask, lanes_of, mask_where, row, sparse_row};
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
    match size {
        AccessSize::S8 => value as i8 as u32,
        AccessSize::S16 => value as i16 as u32,
        _ => value,
    }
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
        r.write(op.dst, row(|l| extended(values[l], op.size)));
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
    let (index, lanes, bytes) = (r.read(op.index), r.executing(), op.size.bytes());
    let addresses = row(|l| index[l].wrapping_add(op.offset as u32));
    check_bounds(
        Space::Constant { bank: op.bank },
        bank.len() as u32,
        &addresses,
        lanes,
        bytes,
    )?;
    let first = r.scalar(op.index).wrapping_add(op.offset as u32);
    let is_uniform = lanes & mask_where(|l| addresses[l] != first) == 0;
    for part in 0..op.size.registers() {
        let word = |address: u32| {
            let at = &bank[(address + 4 * part) as usize..];
            let value = match bytes {
                1 => at[0].into(),
                2 => u16::from_le_bytes([at[0], at[1]]).into(),
                _ => u32::from_le_bytes([at[0], at[1], at[2], at[3]]),
            };
            extended(value, op.size)
        };
        let values = if is_uniform {
            [word(first); LANES]
        } else {
            sparse_row(lanes, |l| word(addresses[l]))
        };
        r.write(op.dst.part(part), values);
    }
    Ok(())
}
