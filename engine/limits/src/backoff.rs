//! Exponential backoff.

use crate::Micros;

/// The waits between retries of a call that fails by its own fault.
pub const QUICK: Backoff = Backoff { base: Micros::millis(100), cap: Micros::secs(5) };
/// How many such retries a call usually gets.
pub const QUICK_RETRIES: u32 = 3;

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
