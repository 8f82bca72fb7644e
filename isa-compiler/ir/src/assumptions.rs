//! What a variant of a kernel may take for granted.

/// Holds at every launch of a variant. The variant's results are the general kernel's, bit for
/// bit, but for those that the operations leave unspecified.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assumptions {
    /// Every group has this size: none is partial.
    pub group_size: Option<[u32; 3]>,
    /// Counts only beside a group size.
    pub extent: Extent,
    /// Words of the arguments: each one's place in the bank, and its value.
    pub words: Vec<(u32, u32)>,
    /// [`Self::ALIGNMENT`] divides every pointer argument.
    pub buffers_are_aligned: bool,
    /// No two pointer arguments reach the same byte.
    pub buffers_are_apart: bool,
}

/// What is known of the NDRange.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    #[default]
    Any,
    /// It has no offset, and at most [`Self::SMALL`] work-items in each dimension.
    Small,
    /// It is small, and has exactly these groups.
    Groups([u32; 3]),
}

impl Extent {
    /// Leaves room for the sum of a few ids in a signed word.
    pub const SMALL: u32 = 1 << 29;

    /// All that holds of both.
    pub fn common(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Any, _) | (_, Self::Any) => Self::Any,
            _ => Self::Small,
        }
    }
}

impl Assumptions {
    /// That of the widest access.
    pub const ALIGNMENT: u32 = 16;
}
