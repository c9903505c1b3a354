//! Estimating a hidden limit from the refusals that no header explains.
//!
//! A bare refusal at a new peak of calls in flight is first put down to an [`InFlightCap`]. Any
//! other starts a [`ParticleFilter`] over rate limits, which restarts when it predicts badly.

mod filter;
mod hints;
mod hypothesis;
mod in_flight_cap;
mod priors;

use self::filter::ParticleFilter;
use self::in_flight_cap::InFlightCap;
use crate::exploration::Exploration;
use crate::history::{Admission, Entry, EntryKind, History};
use crate::{Demand, WaitReason};

/// A refusal thought less likely than this means that the limiter has tightened.
const SURPRISING_REFUSAL: f64 = 0.004;
/// A run of admissions thought less likely than this means that it has eased.
const SURPRISING_RUN: f64 = 0.03;
/// How many entries before a surprising refusal are still taken as evidence.
const RECENT: u64 = 24;
/// A near miss is taken as network jitter, unless another came within this many entries.
const NEAR_MISSES_APART: u64 = 8;
/// The filter earns this credit with each entry, up to a cap. Ignoring a refusal costs 1.
const CREDIT_PER_ENTRY: f64 = 0.05;
const MOST_CREDIT: f64 = 4.0;
/// After this many entries with no refusal, the filter is resampled to save time.
const QUIET_RUN: u64 = 64;

#[derive(Debug)]
pub(crate) struct LimitEstimator {
    /// The first entry of the history that has not been learnt from.
    cursor: u64,
    in_flight: u32,
    cap: InFlightCap,
    filter: Option<ParticleFilter>,
    /// The likelihood of the admissions since the last refusal, and where they began.
    run_likelihood: f64,
    run_start: u64,
    /// The first entry at which a refusal can again be put down to an earlier call's delay in transit.
    next_near_miss: u64,
    /// How many surprising refusals may still be put down to a paused machine.
    credit: f64,
    /// Seconds after which a call that has not been refused is taken as admitted.
    grace: f64,
    exploration: Exploration,
    decision: Option<Decision>,
}

/// When the next call may go. Working that out is slow, so it is kept until a call is sent or refused.
#[derive(Clone, Copy, Debug)]
struct Decision {
    at: f64,
    /// The call and the length of history that it is valid for, or `None` for any.
    only_for: Option<(Demand, u64)>,
}

impl LimitEstimator {
    pub fn new(history: &History) -> Self {
        Self {
            cursor: history.first(),
            in_flight: history.in_flight_at_first(),
            cap: InFlightCap::default(),
            filter: None,
            run_likelihood: 1.0,
            run_start: 0,
            next_near_miss: 0,
            credit: 0.0,
            grace: 0.0,
            exploration: Exploration::new(4.0, 2.5),
            decision: None,
        }
    }

    pub fn on_sent(&mut self, now: f64) {
        self.cap.on_sent(now);
        self.exploration.on_sent();
        self.decision = None;
    }

    /// Takes note that the call at entry `number` was turned away after `latency` seconds.
    pub fn on_not_admitted(&mut self, history: &History, number: u64, latency: f64) {
        let grace = (self.grace * 0.5).max(latency * 1.5 + 0.01).min(2.0);
        if number < self.cursor {
            // It had been taken as admitted, so all that was learnt since is suspect.
            *self = Self::new(history);
        }
        (self.grace, self.decision) = (grace, None);
    }

    /// When a call may go, and why it must wait.
    pub fn ready_at(
        &mut self,
        history: &History,
        now: f64,
        demand: &Demand,
        in_flight: u32,
    ) -> (f64, WaitReason) {
        self.catch_up(history, now);
        let unsure = history.between(self.cursor, history.end());
        let sure_at = history.get(self.cursor).map_or(f64::INFINITY, |entry| entry.at + self.grace);
        if unsure
            .clone()
            .any(|entry| matches!(entry.kind, EntryKind::Arrival(_, Admission::Unexplained { .. })))
        {
            return (sure_at, WaitReason::Cooldown);
        }
        let under_cap = self.cap.ready_at(now, in_flight);
        if under_cap > now {
            return (under_cap.min(sure_at), WaitReason::InFlight);
        }
        let Some(filter) = &self.filter else {
            return (now, WaitReason::Cooldown);
        };
        let question = (*demand, history.end());
        self.decision.take_if(|decision| decision.only_for.is_some_and(|asked| asked != question));
        let Decision { at, .. } = *self.decision.get_or_insert_with(|| {
            let mut sample = filter.sample();
            unsure.for_each(|entry| sample.follow(entry));
            let at = sample.ready_at(now, demand);
            let only_for = (at.is_infinite() || !sample.count_only_requests()).then_some(question);
            // With nothing in flight no news can come, so only a probe can tell more.
            Decision { at: if at.is_infinite() && in_flight == 0 { now } else { at }, only_for }
        });
        (self.exploration.adjust(now, at), WaitReason::Cooldown)
    }

    /// Learns from every entry whose admission or refusal is certain by now, in order.
    fn catch_up(&mut self, history: &History, now: f64) {
        if self.cursor < history.first() {
            *self = Self { grace: self.grace, ..Self::new(history) };
        }
        while let Some(entry) = history.get(self.cursor) {
            if matches!(entry.kind, EntryKind::Arrival(_, Admission::Admitted))
                && now < entry.at + self.grace - 1e-6
            {
                break;
            }
            self.cursor += 1;
            self.learn(history, entry);
            self.in_flight = entry.in_flight_after(self.in_flight);
        }
    }

    fn learn(&mut self, history: &History, entry: &Entry) {
        match entry.kind {
            EntryKind::Arrival(demand, Admission::Unexplained { hint }) => {
                self.learn_refusal(history, entry, &demand, hint.is_some())
            }
            EntryKind::Arrival(_, Admission::Admitted)
                if self.cap.on_admitted(self.in_flight + 1) && self.filter.is_none() =>
            {
                self.restart(history, history.first());
            }
            _ => {
                let Some(filter) = &mut self.filter else {
                    return;
                };
                self.run_likelihood *= filter.learn(entry);
                self.credit = (self.credit + CREDIT_PER_ENTRY).min(MOST_CREDIT);
                if self.cursor > self.run_start + QUIET_RUN {
                    filter.resample();
                }
                if self.run_likelihood < SURPRISING_RUN {
                    self.restart(history, self.run_start);
                }
            }
        }
    }

    fn learn_refusal(&mut self, history: &History, entry: &Entry, demand: &Demand, has_hint: bool) {
        let was_foreseen =
            self.filter.as_ref().is_some_and(|filter| filter.risk(entry.at, demand) > 0.02);
        if !has_hint
            && self.cap.could_explain(self.in_flight + 1)
            && (self.cap.is_confirmed() || !was_foreseen)
        {
            return self.cap.on_refused(entry.at);
        }
        if !has_hint && self.is_timing_noise(entry.at, demand) {
            return;
        }
        match self.filter.as_mut().map(|filter| filter.learn(entry)) {
            Some(likelihood) if likelihood >= SURPRISING_REFUSAL => {}
            Some(_) => self.restart(history, self.cursor.saturating_sub(RECENT)),
            None => self.restart(history, history.first()),
        }
        (self.run_likelihood, self.run_start) = (1.0, self.cursor);
        self.exploration.on_refused(entry.hint());
        self.exploration.refusal_cost =
            self.filter.as_ref().map_or(0.0, |filter| filter.hints.cost());
    }

    /// Whether to put a bare refusal down to timing, and learn nothing from it.
    fn is_timing_noise(&mut self, at: f64, demand: &Demand) -> bool {
        let Some(filter) = self.filter.as_ref().filter(|_| !self.exploration.is_on()) else {
            return false;
        };
        if self.cursor >= self.next_near_miss && filter.is_near_miss(at, demand) {
            self.next_near_miss = self.cursor + NEAR_MISSES_APART;
        } else if self.credit >= 1.0 && filter.could_be_pause(at, demand) {
            self.credit -= 1.0;
        } else {
            return false;
        }
        true
    }

    /// Starts the filter again from the priors, and weighs it by the entries from `since` on.
    fn restart(&mut self, history: &History, since: u64) {
        if !self.cap.is_confirmed() {
            self.cap.forget();
        }
        self.exploration.start_over();
        self.credit = 0.0;
        let entries = history.between(history.first(), self.cursor);
        let hints = self.filter.as_ref().map(|filter| filter.hints).unwrap_or_default();
        let mut filter = ParticleFilter::from_priors(entries.clone(), hints);
        let mut in_flight = history.in_flight_at_first();
        for (number, entry) in (history.first()..).zip(entries) {
            let is_at_cap =
                matches!(entry.kind, EntryKind::Arrival(_, Admission::Unexplained { hint: None }))
                    && self.cap.is_confirmed()
                    && self.cap.could_explain(in_flight + 1);
            match entry.kind {
                _ if is_at_cap => {}
                _ if number >= since => _ = filter.learn(entry),
                EntryKind::Arrival(_, Admission::Unexplained { .. }) => {}
                _ => filter.follow(entry),
            }
            in_flight = entry.in_flight_after(in_flight);
        }
        (self.filter, self.run_likelihood, self.decision) = (Some(filter), 1.0, None);
    }
}
