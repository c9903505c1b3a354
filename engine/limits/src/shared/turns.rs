//! Round-robin between the runs that wait for one pacer.
//!
//! Only the first in the queue may ask the pacer, so small calls cannot starve another run's large one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use crate::{Micros, Wait, WaitReason};

/// A run that is this late for its turn loses it, so that a stalled run stops no other.
const GRACE: Micros = Micros::secs(1);

/// Tells one run to try again. Its clones are equal.
#[derive(Clone, Debug)]
pub(super) struct Signal(Arc<(AtomicBool, Waker)>);

impl Signal {
    pub fn new(waker: Waker) -> Self {
        Self(Arc::new((AtomicBool::new(false), waker)))
    }

    pub fn is_set(&self) -> bool {
        self.0.0.load(Ordering::SeqCst)
    }

    /// Returns whether it was set before.
    pub fn replace(&self, is_set: bool) -> bool {
        self.0.0.swap(is_set, Ordering::SeqCst)
    }

    fn wake(&self) {
        if !self.replace(true) {
            self.0.1.wake_by_ref();
        }
    }
}

impl PartialEq for Signal {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

pub(super) struct Turns {
    queue: VecDeque<Signal>,
    /// When the first in the queue is due to try again, and what it last waited for.
    due: Micros,
    reason: WaitReason,
}

impl Default for Turns {
    fn default() -> Self {
        Self { queue: VecDeque::new(), due: Micros::ZERO, reason: WaitReason::Ramp }
    }
}

impl Turns {
    /// Queues a run, unless it is queued. Succeeds if it is the run's turn.
    pub fn request(&mut self, run: &Signal, now: Micros) -> Result<(), Wait> {
        if !self.queue.contains(run) {
            self.queue.push_back(run.clone());
        }
        if self.queue[0] != *run && now >= self.due + GRACE {
            self.wake_others(run);
            self.queue.pop_front();
            self.due = now;
        }
        match self.queue[0] == *run {
            true => Ok(()),
            false => Err(Wait { until: self.due + GRACE, reason: self.reason }),
        }
    }

    /// The pacer told the first in the queue to wait.
    pub fn on_wait(&mut self, first: &Signal, wait: Wait) {
        if wait.until < self.due {
            // The others' timers follow `due`.
            self.wake_others(first);
        }
        (self.due, self.reason) = (wait.until, wait.reason);
    }

    /// One run has changed the pacer, so room may have come free for the others.
    pub fn on_change(&mut self, by: &Signal, now: Micros) {
        if self.queue.front() != Some(by) {
            self.due = self.due.min(now);
        }
        self.wake_others(by);
    }

    /// Takes a run out of the queue, if it is there.
    pub fn leave(&mut self, run: &Signal, now: Micros) {
        if self.queue.pop_front_if(|first| first == run).is_some() {
            self.due = now;
            self.wake_others(run);
        }
        self.queue.retain(|other| other != run);
    }

    fn wake_others(&self, run: &Signal) {
        self.queue.iter().filter(|other| *other != run).for_each(Signal::wake);
    }
}
