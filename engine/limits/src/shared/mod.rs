//! One pacer for several runs, on any threads.

mod member;
mod registry;
mod turns;

use std::fmt;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use parking_lot::Mutex;

pub use self::member::Member;
pub use self::registry::PacerRegistry;
use self::turns::{Signal, Turns};
use crate::{Micros, Pacer, PacerConfig, StatedLimits};

/// A handle on a pacer that several runs share. Handles on the same pacer are equal.
///
/// Runs that have calls waiting take turns, one call each.
#[derive(Clone, Default)]
pub struct SharedPacer(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    pacer: Pacer,
    /// The pacer's time zero: when its first member began.
    epoch: Option<Instant>,
    /// The latest time that any member has given.
    now: Micros,
    members: Vec<(Signal, PacerConfig)>,
    turns: Turns,
}

impl SharedPacer {
    /// Adds a run, whose times count from `began`.
    ///
    /// `waker` is woken when the run should try again to send. It must only signal, as through a
    /// channel, because the pacer is locked meanwhile.
    pub fn join(&self, config: PacerConfig, began: Instant, waker: Waker) -> Member {
        let (mut shared, signal) = (self.0.lock(), Signal::new(waker));
        if shared.members.is_empty() {
            shared.pacer.forget_failures();
        }
        shared.members.push((signal.clone(), config));
        shared.reconfigure();
        Member::new(self.clone(), signal, *shared.epoch.get_or_insert(began), began)
    }
}

impl PartialEq for SharedPacer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for SharedPacer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedPacer").finish_non_exhaustive()
    }
}

impl Shared {
    /// Moves on to `now`. A thread reads its clock before it locks, so `now` may be a little old.
    fn advance(&mut self, now: Micros) -> Micros {
        self.now = self.now.max(now);
        self.now
    }

    fn reconfigure(&mut self) {
        if let Some(config) = self.members.iter().map(|&(_, config)| config).reduce(strictest) {
            self.pacer.reconfigure(&config);
        }
    }
}

/// A pilot's extra refusals would delay other runs, so it probes only while it is alone.
fn strictest(a: PacerConfig, b: PacerConfig) -> PacerConfig {
    let mut per_minute = a.limits.per_minute;
    for (dimension, &limit) in b.limits.per_minute.iter() {
        per_minute[dimension] = Some(per_minute[dimension].map_or(limit, |other| other.min(limit)));
    }
    let max_in_flight = a.limits.max_in_flight.into_iter().chain(b.limits.max_in_flight).min();
    let limits = StatedLimits { per_minute, max_in_flight };
    PacerConfig { limits, ramps_up: a.ramps_up || b.ramps_up, pilot: None }
}
