//! Who goes first, in the queue and in a lane.

/// The greatest goes first: the most urgent, and of those the earliest. It is one number, since
/// comparing these is much of a simulation's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(u64);

impl Rank {
    pub fn new(urgency: u32, order: u32) -> Self {
        Self((u64::from(urgency) << 32) + u64::from(!order))
    }

    pub fn order(self) -> u32 {
        !(self.0 as u32)
    }
}
