//! Turns each lane's address into a host pointer, or a fault.

use isa_sm90::{Address, QuerySpace};

use crate::fault::{Cause, LaneFault, LaneResult, Space, blame};
use crate::lanes::{LANES, Mask, Row, first_lane, lanes_of, mask_where, row};
use crate::registers::Registers;
use crate::{GlobalMemory, Launch, Span};

/// The part of the generic space that each window covers.
const WINDOW_BYTES: u64 = 1 << 24;
/// The widest access. Scratch memory is aligned to it, and lanes' local memory alternates in it.
const CELL_BYTES: u32 = 16;

/// For each executing lane, an aligned pointer that is good for the access until the instruction
/// ends. The other lanes' pointers mean nothing.
pub type Pointers = Row<*mut u8>;

#[derive(Clone, Copy)]
pub struct Access {
    pub bytes: u32,
    pub writes: bool,
}

/// Shared or local memory.
#[derive(Default)]
pub struct Scratch(Vec<u128>);

impl Scratch {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Fills the memory on first use, so that code pays only for what it touches.
    #[inline(always)]
    fn base(&mut self, cells: usize, garbage: &Row) -> *mut u8 {
        if self.0.is_empty() {
            let cell = garbage[..4]
                .iter()
                .fold(0, |cell, &word| cell << 32 | u128::from(word));
            self.0.resize(cells, cell);
        }
        self.0.as_mut_ptr().cast()
    }
}

/// The spans that one step has looked up.
pub struct SpanCache<'a> {
    pub memory: &'a dyn GlobalMemory,
    /// The first access that went ahead in a stray span.
    pub stray: Option<Box<LaneFault>>,
    spans: [Option<Span>; 8],
    oldest: usize,
}

impl<'a> SpanCache<'a> {
    pub fn new(memory: &'a dyn GlobalMemory) -> Self {
        Self {
            memory,
            stray: None,
            spans: [None; _],
            oldest: 0,
        }
    }

    #[inline(always)]
    fn find(&mut self, address: u64) -> Option<Span> {
        let holds = |span: &Span| address.wrapping_sub(span.start) < span.len;
        if let Some(span) = self.spans.iter().flatten().find(|span| holds(span)) {
            return Some(*span);
        }
        let span = self.memory.span(address).filter(holds)?;
        self.spans[self.oldest] = Some(span);
        self.oldest = (self.oldest + 1) % self.spans.len();
        Some(span)
    }
}

/// The memory that one warp sees.
pub struct Spaces<'a, 'm> {
    pub launch: &'a Launch,
    pub global: &'a mut SpanCache<'m>,
    pub shared: &'a mut Scratch,
    pub local: &'a mut Scratch,
    pub garbage: &'a Row,
}

#[inline(always)]
fn pointers(base: *mut u8, offset: impl Fn(usize) -> u32) -> Pointers {
    row(|l| base.wrapping_add(offset(l) as usize))
}

#[inline(always)]
pub fn wide_addresses(r: &Registers, address: &Address) -> Row<u64> {
    let base = r.read_pair(address.base);
    row(|l| base[l].wrapping_add(address.offset as u64))
}

#[inline(always)]
fn narrow_addresses(r: &Registers, address: &Address) -> Row {
    let base = r.read(address.base);
    let uniform = address.uniform.map_or(0, |reg| r.scalar(reg));
    let offset = uniform.wrapping_add(address.offset as u32);
    row(|l| base[l].wrapping_add(offset))
}

#[cold]
fn refusal(space: Space, address: u64, bytes: u32) -> Cause {
    if address.is_multiple_of(bytes.into()) {
        Cause::OutOfBounds { space, address }
    } else {
        Cause::Misaligned {
            space,
            address,
            bytes,
        }
    }
}

/// Checks accesses to a space that has `size` bytes from address 0.
#[inline(always)]
pub fn check_bounds(
    space: Space,
    size: u32,
    addresses: &Row,
    lanes: Mask,
    bytes: u32,
) -> LaneResult {
    let end = size.saturating_sub(bytes - 1);
    let bad = lanes & mask_where(|l| (addresses[l] >= end) | (addresses[l] & (bytes - 1) != 0));
    if bad != 0 {
        return Err(blame(
            bad,
            refusal(space, addresses[first_lane(bad)].into(), bytes),
        ));
    }
    Ok(())
}

impl Spaces<'_, '_> {
    #[inline(always)]
    pub fn resolve(
        &mut self,
        r: &Registers,
        space: isa_sm90::Space,
        address: &Address,
        access: Access,
    ) -> LaneResult<Pointers> {
        let lanes = r.executing();
        match space {
            isa_sm90::Space::Shared => self.shared(&narrow_addresses(r, address), lanes, access),
            isa_sm90::Space::Local => self.local(&narrow_addresses(r, address), lanes, access),
            isa_sm90::Space::Global | isa_sm90::Space::Generic => {
                if address
                    .descriptor
                    .is_some_and(|pair| r.scalar(pair) | r.scalar(pair.part(1)) != 0)
                {
                    return Err(blame(lanes, Cause::UnknownDescriptor));
                }
                // The windows hide global memory from generic addresses.
                let in_window =
                    [self.launch.shared_window, self.launch.local_window].map(|window| {
                        r.scalar(address.base.part(1))
                            .abs_diff((window >> 32) as u32)
                            <= 1
                    });
                if in_window == [false; 2]
                    && let Some(pointers) = self.in_one_span(r, address, access)
                {
                    return Ok(pointers);
                }
                let addresses = wide_addresses(r, address);
                if space == isa_sm90::Space::Generic {
                    self.generic(&addresses, lanes, access)
                } else {
                    self.global(&addresses, lanes, access)
                }
            }
        }
    }

    /// The lanes whose generic address lies in `space`.
    pub fn lanes_in(&self, space: QuerySpace, addresses: &Row<u64>) -> Mask {
        let within = |window: u64| mask_where(|l| addresses[l].wrapping_sub(window) < WINDOW_BYTES);
        match space {
            QuerySpace::Shared | QuerySpace::Cluster => within(self.launch.shared_window),
            QuerySpace::Local => within(self.launch.local_window),
            QuerySpace::Global => {
                !(within(self.launch.shared_window) | within(self.launch.local_window))
            }
        }
    }

    #[inline(always)]
    fn shared(&mut self, addresses: &Row, lanes: Mask, access: Access) -> LaneResult<Pointers> {
        let size = self.launch.shared_bytes;
        check_bounds(Space::Shared, size, addresses, lanes, access.bytes)?;
        let base = self
            .shared
            .base(size.div_ceil(CELL_BYTES) as usize, self.garbage);
        Ok(pointers(base, |l| addresses[l]))
    }

    #[inline(always)]
    fn local(&mut self, addresses: &Row, lanes: Mask, access: Access) -> LaneResult<Pointers> {
        let size = self.launch.local_bytes;
        check_bounds(Space::Local, size, addresses, lanes, access.bytes)?;
        let base = self
            .local
            .base(size.div_ceil(CELL_BYTES) as usize * LANES, self.garbage);
        let cell = |l: usize| (addresses[l] / CELL_BYTES).wrapping_mul(LANES as u32) | l as u32;
        let offsets = row(|l| cell(l).wrapping_mul(CELL_BYTES) | (addresses[l] % CELL_BYTES));
        Ok(pointers(base, |l| offsets[l]))
    }

    /// The usual case, done in 32 bits: every lane has the same high word and the same span.
    #[inline(always)]
    fn in_one_span(
        &mut self,
        r: &Registers,
        address: &Address,
        access: Access,
    ) -> Option<Pointers> {
        let (low_word, high_word) = (r.scalar(address.base), r.scalar(address.base.part(1)));
        let origin = (u64::from(high_word) << 32).wrapping_add(address.offset as u64);
        let first = origin.wrapping_add(low_word.into());
        let span = self
            .global
            .find(first)
            .filter(|span| span.writable || !access.writes)?;
        let before = first - span.start;
        let after = (span.len - before).checked_sub(access.bytes.into())?;
        let least = u64::from(low_word).saturating_sub(before) as u32;
        let range = u64::from(low_word)
            .saturating_add(after)
            .min(u32::MAX.into()) as u32
            - least;
        let (low, high) = (r.read(address.base), r.read(address.base.part(1)));
        let strays = mask_where(|l| {
            let misaligned = low[l].wrapping_add(origin as u32) & (access.bytes - 1);
            (low[l].wrapping_sub(least) > range) | (misaligned | high[l] ^ high_word != 0)
        });
        let base = span
            .host
            .as_ptr()
            .wrapping_add(before as usize)
            .wrapping_sub(low_word as usize);
        if strays & r.executing() != 0 {
            return None;
        }
        Some(pointers(base, |l| low[l]))
    }

    #[inline(never)]
    fn global(
        &mut self,
        addresses: &Row<u64>,
        lanes: Mask,
        access: Access,
    ) -> LaneResult<Pointers> {
        let mut pointers = [std::ptr::null_mut(); LANES];
        for lane in lanes_of(lanes) {
            let (address, bytes) = (addresses[lane], u64::from(access.bytes));
            let fits = |span: &Span| {
                span.len - (address - span.start) >= bytes && address.is_multiple_of(bytes)
            };
            let span = match self.global.find(address).filter(fits) {
                Some(span) => span,
                None => {
                    let fault = blame(1 << lane, refusal(Space::Global, address, access.bytes));
                    let Some(span) = self.global.memory.stray_span(address).filter(fits) else {
                        return Err(fault);
                    };
                    self.global.stray.get_or_insert(fault);
                    span
                }
            };
            if access.writes && !span.writable {
                return Err(blame(1 << lane, Cause::ReadOnly { address }));
            }
            pointers[lane] = span
                .host
                .as_ptr()
                .wrapping_add((address - span.start) as usize);
        }
        Ok(pointers)
    }

    #[inline(never)]
    fn generic(
        &mut self,
        addresses: &Row<u64>,
        lanes: Mask,
        access: Access,
    ) -> LaneResult<Pointers> {
        let offsets = |window: u64| row(|l| addresses[l].wrapping_sub(window) as u32);
        let mut pointers = [std::ptr::null_mut(); LANES];
        for space in [QuerySpace::Global, QuerySpace::Shared, QuerySpace::Local] {
            let lanes = lanes & self.lanes_in(space, addresses);
            let resolved = match space {
                _ if lanes == 0 => continue,
                QuerySpace::Global => self.global(addresses, lanes, access),
                QuerySpace::Local => self.local(&offsets(self.launch.local_window), lanes, access),
                _ => self.shared(&offsets(self.launch.shared_window), lanes, access),
            }?;
            lanes_of(lanes).for_each(|l| pointers[l] = resolved[l]);
        }
        Ok(pointers)
    }
}
