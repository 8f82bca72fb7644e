//! Names for lanes, and for points in their order.

use kmd_ioctl::ChannelKind;
use smallvec::SmallVec;

const COMPUTE_LANES: u8 = 8;
const COPY_LANES: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneId(u8);

impl LaneId {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..COMPUTE_LANES + COPY_LANES).map(Self)
    }

    pub fn of(kind: ChannelKind) -> impl Iterator<Item = Self> + Clone {
        match kind {
            ChannelKind::Compute => 0..COMPUTE_LANES,
            ChannelKind::Copy => COMPUTE_LANES..COMPUTE_LANES + COPY_LANES,
        }
        .map(Self)
    }

    pub fn kind(self) -> ChannelKind {
        if self.0 < COMPUTE_LANES {
            ChannelKind::Compute
        } else {
            ChannelKind::Copy
        }
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl std::fmt::Display for LaneId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.kind() {
            ChannelKind::Compute => write!(formatter, "compute channel {}", self.0),
            ChannelKind::Copy => write!(formatter, "copy channel {}", self.0 - COMPUTE_LANES),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaneSet(u16);

impl LaneSet {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn has(self, lane: LaneId) -> bool {
        self.0 >> lane.0 & 1 != 0
    }

    pub fn contains(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    pub fn insert(&mut self, lane: LaneId) {
        self.0 |= 1 << lane.0;
    }

    pub fn remove(&mut self, lane: LaneId) {
        self.0 &= !(1 << lane.0);
    }

    pub fn iter(mut self) -> impl Iterator<Item = LaneId> {
        std::iter::from_fn(move || {
            let first = (!self.is_empty()).then(|| LaneId(self.0.trailing_zeros() as u8))?;
            self.remove(first);
            Some(first)
        })
    }
}

impl FromIterator<LaneId> for LaneSet {
    fn from_iter<I: IntoIterator<Item = LaneId>>(lanes: I) -> Self {
        Self(lanes.into_iter().fold(0, |set, lane| set | 1 << lane.0))
    }
}

/// The end of the piece of work that has this serial number on this lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    gpu: u8,
    pub lane: LaneId,
    pub serial: u64,
}

impl Position {
    pub fn new(gpu: usize, lane: LaneId, serial: u64) -> Self {
        Self {
            gpu: gpu as u8,
            lane,
            serial,
        }
    }

    pub fn gpu(self) -> usize {
        self.gpu.into()
    }

    fn shares_lane(self, other: Self) -> bool {
        (self.gpu, self.lane) == (other.gpu, other.lane)
    }
}

/// A vector clock: at most one position on each lane.
#[derive(Clone, Debug, Default)]
pub struct Positions(SmallVec<[Position; 1]>);

impl Positions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Position> {
        self.0.iter().copied()
    }

    pub fn covers(&self, position: Position) -> bool {
        self.iter()
            .any(|own| own.shares_lane(position) && own.serial >= position.serial)
    }

    pub fn add(&mut self, position: Position) {
        match self.0.iter_mut().find(|own| own.shares_lane(position)) {
            Some(own) => own.serial = own.serial.max(position.serial),
            None => self.0.push(position),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|position| self.add(position));
    }

    pub fn retain(&mut self, keep: impl Fn(Position) -> bool) {
        self.0.retain(|position| keep(*position));
    }
}
