//! Random draws that depend on what they are for, never on the order in which they are made.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// A reproducible sequence of draws.
#[derive(Clone, Debug)]
pub struct Stream(ChaCha8Rng);

/// The stream for one `purpose` of one agent (`key`) under one `seed`.
///
/// `purpose` is a [`key_of`] some name, and `index` tells its uses apart, such as turn and attempt.
#[inline]
pub fn stream(seed: u64, key: u64, purpose: u64, index: u64) -> Stream {
    let mut bytes = [0; 32];
    for (chunk, word) in bytes.chunks_exact_mut(8).zip([seed, key, purpose, index]) {
        chunk.copy_from_slice(&word.to_le_bytes());
    }
    Stream(ChaCha8Rng::from_seed(bytes))
}

/// The `index` of a stream for one retry of one call.
pub fn retry_index(attempt: u32, turn: u32, retry: u32) -> u64 {
    u64::from(attempt) << 48 | u64::from(turn) << 32 | u64::from(retry)
}

/// A name as a number that is the same on every machine (FNV-1a).
pub const fn key_of(name: &str) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    let mut rest = name.as_bytes();
    while let [byte, tail @ ..] = rest {
        hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
        rest = tail;
    }
    hash
}

impl Stream {
    /// The next draw, uniform between 0 and 1 and never either.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (f64::from(self.0.next_u32()) + 0.5) / 4_294_967_296.0
    }

    /// Whether something of this probability happens.
    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    /// A whole number from 0 to below `count`.
    pub fn below(&mut self, count: usize) -> usize {
        (self.unit() * count as f64) as usize
    }
}
