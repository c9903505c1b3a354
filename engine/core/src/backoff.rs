//! Exponential backoff.

use crate::Micros;

/// A wait that doubles with each retry, up to a cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    /// The wait before the first retry.
    pub base: Micros,
    /// The longest wait.
    pub cap: Micros,
}

impl Backoff {
    /// The whole wait before retry `retry`, counted from 0.
    pub fn ceiling(self, retry: u32) -> Micros {
        (self.base * 2_u64.saturating_pow(retry)).min(self.cap)
    }

    /// A wait from nothing up to the whole, so that clients that failed together return apart.
    /// `draw` is uniform between 0 and 1.
    pub fn full_jitter(self, retry: u32, draw: f64) -> Micros {
        self.ceiling(retry).scaled(draw)
    }
}
