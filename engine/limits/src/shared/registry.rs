//! Finds the shared pacer for a key and a model.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::SharedPacer;

/// An unused pacer is kept this long, since the next run meets the quota that the last one left.
const KEPT_FOR: Duration = Duration::from_secs(600);

/// Shared pacers, one for each identity, such as a server, a key and a model.
///
/// It keeps only a randomly keyed hash of each identity, so it never stores an API key.
#[derive(Default)]
pub struct PacerRegistry {
    hasher: RandomState,
    pacers: Mutex<HashMap<u64, SharedPacer>>,
}

impl PacerRegistry {
    /// The pacer for `identity`. Pacers that have long been unused at `now` are forgotten.
    pub fn get(&self, identity: impl Hash, now: Instant) -> SharedPacer {
        let mut pacers = self.pacers.lock();
        pacers.retain(|_, pacer| Arc::strong_count(&pacer.0) > 1 || is_recent(pacer, now));
        pacers.entry(self.hasher.hash_one(identity)).or_default().clone()
    }
}

fn is_recent(pacer: &SharedPacer, now: Instant) -> bool {
    let shared = pacer.0.lock();
    shared.epoch.is_some_and(|epoch| now < epoch + Duration::from(shared.now) + KEPT_FOR)
}
