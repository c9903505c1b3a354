//! One run's use of a shared pacer.

use std::collections::BTreeMap;
use std::time::Instant;

use super::SharedPacer;
use super::turns::Signal;
use crate::{
    Demand, ErrorKind, Failure, LastCall, LimitReport, Micros, Pacer, Recovery, Retries, SentCall,
    Usage, Wait,
};

/// One run's use of a [`SharedPacer`]. Its methods are those of a [`Pacer`], in the run's own time.
///
/// Dropping it ends the calls that it has in flight, and gives up its turn.
#[derive(Debug)]
pub struct Member {
    pacer: SharedPacer,
    signal: Signal,
    /// Microseconds from the pacer's time zero to the run's.
    offset: i64,
    /// By their numbers.
    in_flight: BTreeMap<u64, SentCall>,
}

impl Member {
    pub(super) fn new(pacer: SharedPacer, signal: Signal, epoch: Instant, began: Instant) -> Self {
        let since = |from, to: Instant| to.saturating_duration_since(from).as_micros() as i64;
        let offset = since(epoch, began) - since(began, epoch);
        Self { pacer, signal, offset, in_flight: BTreeMap::new() }
    }

    /// Whether the run should try again to send, whatever it was last told.
    pub fn is_woken(&self) -> bool {
        self.signal.is_set()
    }

    /// How many of this run's calls have been sent and have not ended.
    pub fn in_flight(&self) -> u32 {
        self.in_flight.len() as u32
    }

    /// See [`Pacer::cache_lifetime`].
    pub fn cache_lifetime(&self) -> Micros {
        self.pacer.0.lock().pacer.cache_lifetime()
    }

    /// See [`Pacer::expected_cached`].
    pub fn expected_cached(&self, now: Micros, last_call: Option<LastCall>) -> u64 {
        // It compares only these two times, so neither needs shifting.
        self.pacer.0.lock().pacer.expected_cached(now, last_call)
    }

    /// See [`Pacer::try_send`]. A run that must wait keeps its place among the others, until it
    /// sends or [withdraws](Self::withdraw).
    pub fn try_send(
        &mut self,
        now: Micros,
        demand: Demand,
        retries: &Retries,
    ) -> Result<SentCall, Wait> {
        let in_own_time = |wait: Wait| Wait { until: shifted(wait.until, -self.offset), ..wait };
        let shared = &mut *self.pacer.0.lock();
        let now = shared.advance(shifted(now, self.offset));
        self.signal.replace(false);
        shared.turns.request(&self.signal, now).map_err(in_own_time)?;
        let permit = shared.pacer.try_send(now, demand, retries);
        match permit {
            Ok(call) => {
                self.in_flight.insert(call.number, call);
                shared.turns.leave(&self.signal, now);
            }
            Err(wait) => shared.turns.on_wait(&self.signal, wait),
        }
        permit.map_err(in_own_time)
    }

    /// The run has no call to send for now, so others need not wait behind it.
    pub fn withdraw(&mut self, now: Micros) {
        let shared = &mut *self.pacer.0.lock();
        let now = shared.advance(shifted(now, self.offset));
        shared.turns.leave(&self.signal, now);
        // No other run will wake it now, so its last wait no longer stands.
        self.signal.replace(true);
    }

    /// Why the run should be suspended, if any run was told to wait past this one's `deadline`.
    pub fn suspension(&self, now: Micros, deadline: Micros) -> Option<String> {
        let pacer = &self.pacer.0.lock().pacer;
        pacer.suspension(shifted(now, self.offset), shifted(deadline, self.offset))
    }

    /// See [`Pacer::on_first_token`].
    pub fn on_first_token(&mut self, now: Micros, call: &mut SentCall, limits: &LimitReport) {
        self.change(now, |pacer, now| pacer.on_first_token(now, call, limits));
    }

    /// See [`Pacer::on_replied`].
    pub fn on_replied(
        &mut self,
        now: Micros,
        call: &SentCall,
        usage: Usage,
        last_call: Option<LastCall>,
        retries: &Retries,
    ) {
        self.in_flight.remove(&call.number);
        let last_call =
            last_call.map(|last| LastCall { ended: shifted(last.ended, self.offset), ..last });
        self.change(now, |pacer, now| pacer.on_replied(now, call, usage, last_call, retries));
    }

    /// See [`Pacer::on_failed`].
    pub fn on_failed(
        &mut self,
        failure: Failure<'_>,
        retries: &mut Retries,
    ) -> (Recovery, Option<String>) {
        let Failure { now, call, error, deadline, .. } = failure;
        self.in_flight.remove(&call.number);
        // One run's cancelled probe must not end an outage for the others.
        if error.kind == ErrorKind::Aborted && self.pacer.0.lock().members.len() > 1 {
            self.change(now, |pacer, now| pacer.on_cancelled(now, call, error.usage));
            return (Recovery::Fail, None);
        }
        let deadline = shifted(deadline, self.offset);
        self.change(now, |pacer, now| {
            pacer.on_failed(Failure { now, deadline, ..failure }, retries)
        })
    }

    /// Applies `change` in the pacer's time, and wakes the runs that wait.
    fn change<T>(&self, now: Micros, change: impl FnOnce(&mut Pacer, Micros) -> T) -> T {
        let shared = &mut *self.pacer.0.lock();
        let now = shared.advance(shifted(now, self.offset));
        shared.turns.on_change(&self.signal, now);
        change(&mut shared.pacer, now)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let shared = &mut *self.pacer.0.lock();
        for call in self.in_flight.values() {
            shared.pacer.on_cancelled(shared.now, call, Usage::default());
        }
        shared.members.retain(|(signal, _)| *signal != self.signal);
        shared.reconfigure();
        shared.turns.leave(&self.signal, shared.now);
        shared.turns.on_change(&self.signal, shared.now);
    }
}

fn shifted(time: Micros, by: i64) -> Micros {
    if time == Micros::NEVER { time } else { Micros(time.0.saturating_add_signed(by)) }
}
