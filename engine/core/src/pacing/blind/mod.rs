//! Learning a gateway from refusals alone: those that no header accounts for.
//!
//! A bare refusal at a new peak of calls in flight is first put down to a [`Ceiling`]. Any other
//! calls up the [`Theories`] of a rate limit, which start afresh when they are taken by surprise.

mod ceiling;
mod hints;
mod priors;
mod theories;
mod theory;

use self::ceiling::Ceiling;
use self::theories::Theories;
use super::Demand;
use super::audit::Audit;
use super::history::{Entry, Fate, History, Step};
use crate::WaitReason;

/// A refusal thought less likely than this means that the limiter has tightened.
const SURPRISING_REFUSAL: f64 = 0.004;
/// A run of admissions thought less likely than this means that it has eased.
const SURPRISING_RUN: f64 = 0.03;
/// How many entries before a surprising refusal are still taken as evidence.
const RECENT: u64 = 24;
/// A refusal that missed by a hair teaches nothing, unless another did within this many entries.
const EXCUSES_APART: u64 = 8;
/// What theories earn with each entry that they stand, and the most that they can hold.
const CREDIT_PER_ENTRY: f64 = 0.05;
const MOST_CREDIT: f64 = 4.0;
/// After this many entries with no refusal, theories are thinned to save time.
const QUIET_RUN: u64 = 64;

#[derive(Debug)]
pub(super) struct Blind {
    /// The first entry of the history that has not been learnt from.
    cursor: u64,
    in_flight: u32,
    ceiling: Ceiling,
    theories: Option<Theories>,
    /// The likelihood of the admissions since the last refusal, and where they began.
    run_likelihood: f64,
    run_start: u64,
    /// The first entry at which a refusal can again be put down to an earlier call's delay in transit.
    next_excuse: u64,
    /// How many surprises the theories have earned the right to put down to a pause.
    credit: f64,
    /// Seconds after which a call that has not been refused is taken as admitted.
    grace: f64,
    audit: Audit,
    verdict: Option<Verdict>,
}

/// When the next call may go. Working that out is slow, so it is kept until a call is sent or refused.
#[derive(Clone, Copy, Debug)]
struct Verdict {
    at: f64,
    /// The call and the length of the history that it holds for, unless it holds for any.
    only_for: Option<(Demand, u64)>,
}

impl Blind {
    pub fn new(history: &History) -> Self {
        Self {
            cursor: history.first(),
            in_flight: history.in_flight_at_first(),
            ceiling: Ceiling::default(),
            theories: None,
            run_likelihood: 1.0,
            run_start: 0,
            next_excuse: 0,
            credit: 0.0,
            grace: 0.0,
            audit: Audit::new(4.0, 2.5),
            verdict: None,
        }
    }

    pub fn on_sent(&mut self, now: f64) {
        self.ceiling.on_sent(now);
        self.audit.on_sent();
        self.verdict = None;
    }

    /// Takes note that the call at entry `number` was turned away after `latency` seconds.
    pub fn on_turned_away(&mut self, history: &History, number: u64, latency: f64) {
        let grace = (self.grace * 0.5).max(latency * 1.5 + 0.01).min(2.0);
        if number < self.cursor {
            // It had been taken as admitted, so all that was learnt since is suspect.
            *self = Self::new(history);
        }
        (self.grace, self.verdict) = (grace, None);
    }

    /// When a call may go, and what holds it until then.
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
            .any(|entry| matches!(entry.step, Step::Arrival(_, Fate::Unexplained { .. })))
        {
            return (sure_at, WaitReason::Cooldown);
        }
        let under_ceiling = self.ceiling.ready_at(now, in_flight);
        if under_ceiling > now {
            return (under_ceiling.min(sure_at), WaitReason::InFlight);
        }
        let Some(theories) = &self.theories else {
            return (now, WaitReason::Cooldown);
        };
        let question = (*demand, history.end());
        self.verdict.take_if(|verdict| verdict.only_for.is_some_and(|asked| asked != question));
        let Verdict { at, .. } = *self.verdict.get_or_insert_with(|| {
            let mut leading = theories.leading();
            unsure.for_each(|entry| leading.follow(entry));
            let at = leading.ready_at(now, demand);
            let only_for = (at.is_infinite() || !leading.count_only_requests()).then_some(question);
            // With nothing in flight no news can come, so only a probe can tell more.
            Verdict { at: if at.is_infinite() && in_flight == 0 { now } else { at }, only_for }
        });
        (self.audit.overrule(now, at), WaitReason::Cooldown)
    }

    /// Learns from every entry whose fate is sure by now, in order.
    fn catch_up(&mut self, history: &History, now: f64) {
        if self.cursor < history.first() {
            *self = Self { grace: self.grace, ..Self::new(history) };
        }
        while let Some(entry) = history.get(self.cursor) {
            if matches!(entry.step, Step::Arrival(_, Fate::Admitted))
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
        match entry.step {
            Step::Arrival(demand, Fate::Unexplained { hint }) => {
                self.learn_refusal(history, entry, &demand, hint.is_some())
            }
            Step::Arrival(_, Fate::Admitted)
                if self.ceiling.on_admitted(self.in_flight + 1) && self.theories.is_none() =>
            {
                self.rethink(history, history.first());
            }
            _ => {
                let Some(theories) = &mut self.theories else {
                    return;
                };
                self.run_likelihood *= theories.learn(entry);
                self.credit = (self.credit + CREDIT_PER_ENTRY).min(MOST_CREDIT);
                if self.cursor > self.run_start + QUIET_RUN {
                    theories.thin();
                }
                if self.run_likelihood < SURPRISING_RUN {
                    self.rethink(history, self.run_start);
                }
            }
        }
    }

    fn learn_refusal(&mut self, history: &History, entry: &Entry, demand: &Demand, has_hint: bool) {
        let was_foreseen =
            self.theories.as_ref().is_some_and(|theories| theories.risk(entry.at, demand) > 0.02);
        if !has_hint
            && self.ceiling.could_explain(self.in_flight + 1)
            && (self.ceiling.has_held() || !was_foreseen)
        {
            return self.ceiling.on_refused(entry.at);
        }
        if !has_hint && self.excuses(entry.at, demand) {
            return;
        }
        match self.theories.as_mut().map(|theories| theories.learn(entry)) {
            Some(likelihood) if likelihood >= SURPRISING_REFUSAL => {}
            Some(_) => self.rethink(history, self.cursor.saturating_sub(RECENT)),
            None => self.rethink(history, history.first()),
        }
        (self.run_likelihood, self.run_start) = (1.0, self.cursor);
        self.audit.on_refused(entry.hint());
        self.audit.refusal_cost =
            self.theories.as_ref().map_or(0.0, |theories| theories.hints.cost());
    }

    /// Whether to put a bare refusal down to timing, and learn nothing from it.
    fn excuses(&mut self, at: f64, demand: &Demand) -> bool {
        let Some(theories) = self.theories.as_ref().filter(|_| !self.audit.is_on()) else {
            return false;
        };
        if self.cursor >= self.next_excuse && theories.is_near_miss(at, demand) {
            self.next_excuse = self.cursor + EXCUSES_APART;
        } else if self.credit >= 1.0 && theories.could_be_pause(at, demand) {
            self.credit -= 1.0;
        } else {
            return false;
        }
        true
    }

    /// Starts over with every theory, and weighs them by the entries from `since` on.
    fn rethink(&mut self, history: &History, since: u64) {
        if !self.ceiling.has_held() {
            self.ceiling.forget();
        }
        self.audit.start_over();
        self.credit = 0.0;
        let entries = history.between(history.first(), self.cursor);
        let hints = self.theories.as_ref().map(|theories| theories.hints).unwrap_or_default();
        let mut theories = Theories::all(entries.clone(), hints);
        let mut in_flight = history.in_flight_at_first();
        for (number, entry) in (history.first()..).zip(entries) {
            let is_at_ceiling =
                matches!(entry.step, Step::Arrival(_, Fate::Unexplained { hint: None }))
                    && self.ceiling.has_held()
                    && self.ceiling.could_explain(in_flight + 1);
            match entry.step {
                _ if is_at_ceiling => {}
                _ if number >= since => _ = theories.learn(entry),
                Step::Arrival(_, Fate::Unexplained { .. }) => {}
                _ => theories.follow(entry),
            }
            in_flight = entry.in_flight_after(in_flight);
        }
        (self.theories, self.run_likelihood, self.verdict) = (Some(theories), 1.0, None);
    }
}
