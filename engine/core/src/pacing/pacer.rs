//! The `paced` policy: send each call when the gateway will take it, and lose no agent to a limit.

use super::baseline::{QUICK, QUICK_RETRIES};
use super::blind::Blind;
use super::cache::CacheModel;
use super::headers::Meters;
use super::history::{Ended, Entry, Fate, History, Step};
use super::ramp::Ramp;
use super::spell::Spell;
use super::survey::Survey;
use super::{Demand, Flight, LastCall, Permit, Recovery, Retries};
use crate::{CallError, ErrorKind, LimitReport, Micros, Settings, StatedLimits, Usage, WaitReason};

/// Refusals with no word of their end suspend the run after this long.
const LONGEST_SPELL: Micros = Micros::secs(600);
/// A call that keeps meeting a limit in mid-stream is billed each time, so it cannot go on for ever.
const MID_STREAM_RETRIES: u32 = 24;

#[derive(Debug)]
pub(crate) struct Pacer {
    pub(super) cache: CacheModel,
    history: History,
    meters: Meters,
    /// There is none until a refusal comes that no meter explains.
    blind: Option<Box<Blind>>,
    spell: Spell,
    survey: Survey,
    run_deadline: Micros,
    in_flight: u32,
    stated_in_flight: u32,
    /// The calls in flight that the server has room for, once it has run out.
    room: f64,
    ramp: Ramp,
    last_number: u64,
    longest_recent_first_token: Micros,
    has_been_reached: bool,
    /// Whether 503s are taken as a proxy's way of limiting.
    limits_by_503: bool,
}

impl Pacer {
    pub(super) fn new(settings: &Settings, stated: &StatedLimits) -> Self {
        Self {
            cache: CacheModel::default(),
            history: History::default(),
            meters: Meters::new(&stated.per_minute),
            blind: None,
            spell: Spell::default(),
            survey: Survey::new(settings.pilot),
            run_deadline: settings.timeout,
            in_flight: 0,
            stated_in_flight: stated.max_in_flight.unwrap_or(u32::MAX).max(1),
            room: f64::INFINITY,
            ramp: Ramp::new(settings.concurrency),
            last_number: 0,
            longest_recent_first_token: Micros::ZERO,
            has_been_reached: false,
            limits_by_503: false,
        }
    }

    #[inline]
    pub(super) fn in_flight(&self) -> u32 {
        self.in_flight
    }

    #[inline]
    pub(super) fn permit(&mut self, now: Micros, demand: &Demand) -> Permit {
        // Limits that the user or a header has stated need no survey, and still hold.
        let is_unstated = self.meters.is_empty() && self.in_flight < self.stated_in_flight;
        match self.survey.next_try().filter(|_| is_unstated) {
            Some(at) if at <= now => Permit::Go,
            Some(until) => Permit::Wait { until, reason: WaitReason::Cooldown },
            None => self.paced_permit(now, demand),
        }
    }

    #[inline]
    fn paced_permit(&mut self, now: Micros, demand: &Demand) -> Permit {
        let wait = |until, reason| Permit::Wait { until, reason };
        if self.spell.awaits_probe() {
            return wait(Micros::NEVER, WaitReason::Outage);
        }
        if now < self.spell.cooldown_until {
            return wait(
                self.spell.cooldown_until,
                if self.spell.is_outage() { WaitReason::Outage } else { WaitReason::Cooldown },
            );
        }
        if self.in_flight >= self.stated_in_flight || f64::from(self.in_flight + 1) > self.room {
            return wait(Micros::NEVER, WaitReason::InFlight);
        }
        let seconds = now.as_secs_f64();
        let latest = match (self.meters.holding(seconds, demand), &mut self.blind) {
            (Some((at, dimension)), _) => (at, WaitReason::Limit(dimension)),
            (None, Some(blind)) => blind.ready_at(&self.history, seconds, demand, self.in_flight),
            (None, None) => (seconds, WaitReason::Cooldown),
        };
        let until = Micros::from_secs_f64(latest.0);
        if until > now + Micros(1) {
            if latest.1 != WaitReason::InFlight {
                self.ramp.on_held();
            }
            return wait(until, latest.1);
        }
        match self.ramp.ready_at(self.in_flight) {
            until if until > now => wait(until, WaitReason::Ramp),
            _ => Permit::Go,
        }
    }

    /// Returns the call's number.
    #[inline]
    pub(super) fn on_sent(&mut self, now: Micros, demand: Demand) -> u64 {
        self.in_flight += 1;
        self.ramp.on_sent(now, self.in_flight);
        self.spell.on_sent();
        self.survey.on_sent(now);
        self.blind.iter_mut().for_each(|blind| blind.on_sent(now.as_secs_f64()));
        self.last_number = self.record(now, Step::Arrival(demand, Fate::Admitted));
        self.last_number
    }

    #[inline]
    pub(super) fn on_first_token(&mut self, now: Micros, flight: &Flight, limits: &LimitReport) {
        self.has_been_reached = true;
        self.longest_recent_first_token =
            (now - flight.sent_at).max(Micros(self.longest_recent_first_token.0 / 16 * 15));
        self.spell.on_served(now, flight);
        self.meters.read(&self.history, flight.number, limits);
    }

    #[inline]
    pub(super) fn on_replied(
        &mut self,
        now: Micros,
        flight: &Flight,
        usage: Usage,
        last_call: Option<LastCall>,
    ) {
        self.on_ended(now, flight, usage);
        self.room += 0.25 / self.room;
        self.meters.usual.observe(
            &flight.demand,
            usage.output,
            (now - flight.sent_at).as_secs_f64(),
        );
        if let Some(last_call) = last_call {
            self.cache.observe(flight.sent_at, last_call, usage.cached);
        }
    }

    pub(super) fn on_failed(
        &mut self,
        now: Micros,
        flight: &Flight,
        error: &CallError,
        retries: &mut Retries,
        jitter: impl FnOnce() -> f64,
    ) -> Recovery {
        let had_company = !flight.was_first_in_flight || self.last_number != flight.number;
        let was_queued =
            !flight.has_first_token && self.longest_recent_first_token * 2 > now - flight.sent_at;
        match error.kind {
            ErrorKind::Throttled | ErrorKind::Unavailable | ErrorKind::Unreachable
                if !flight.has_first_token =>
            {
                return self.on_refused(now, flight, error);
            }
            ErrorKind::TooLarge { .. }
            | ErrorKind::QuotaSpent
            | ErrorKind::ContextOverflow
            | ErrorKind::BadRequest => {
                self.spell.on_served(now, flight);
                self.on_turned_away(now, flight, error, false);
            }
            _ => self.on_ended(now, flight, error.usage),
        }
        match error.kind {
            ErrorKind::Fatal => Recovery::Abandon,
            ErrorKind::QuotaSpent => Recovery::Suspend(error.to_string()),
            ErrorKind::Crowded if had_company => self.make_room(),
            ErrorKind::Silent if had_company && was_queued => self.make_room(),
            ErrorKind::Crowded => Recovery::Fail,
            kind if kind.would_repeat() => Recovery::Fail,
            kind => {
                let (count, most) = match kind {
                    ErrorKind::Throttled | ErrorKind::Unavailable => {
                        (&mut retries.waits, MID_STREAM_RETRIES)
                    }
                    _ => (&mut retries.spent, QUICK_RETRIES),
                };
                if *count == most {
                    return Recovery::Fail;
                }
                let wait =
                    QUICK.full_jitter(*count, jitter()).max(error.retry_after.unwrap_or_default());
                *count += 1;
                self.suspension_for_hint(now, error).unwrap_or(Recovery::RetryAfter(wait))
            }
        }
    }

    fn suspension_for_hint(&self, now: Micros, error: &CallError) -> Option<Recovery> {
        let hint = error.retry_after.filter(|&hint| now + hint >= self.run_deadline)?;
        Some(Recovery::Suspend(format!(
            "the gateway says to wait {hint}, which is past the run's timeout"
        )))
    }

    /// A limit or an outage turned the call away. That costs its agent nothing.
    fn on_refused(&mut self, now: Micros, flight: &Flight, error: &CallError) -> Recovery {
        let is_limit = match error.kind {
            ErrorKind::Unavailable => {
                self.spell.is_young(now) && (self.limits_by_503 || self.spell.is_relapse(now))
            }
            kind => kind == ErrorKind::Throttled,
        };
        self.on_turned_away(now, flight, error, is_limit);
        if error.kind == ErrorKind::Unavailable
            && std::mem::replace(&mut self.limits_by_503, is_limit)
            && !is_limit
        {
            // It was an outage after all, and tells nothing about any limit.
            self.history.excuse_latest_refusals();
            self.blind = None;
        }
        self.has_been_reached |= error.kind != ErrorKind::Unreachable;
        self.survey.on_refused(now, flight.sent_at, error);
        if self.spell.is_news(flight) {
            self.ramp.on_refused(now - flight.sent_at);
        }
        self.spell.on_refused(now, flight, error.retry_after, !is_limit);
        let unexplained_for = self.spell.unexplained_for(now);
        if !self.has_been_reached && self.spell.repeats() >= QUICK_RETRIES {
            Recovery::Abandon
        } else if unexplained_for >= LONGEST_SPELL {
            Recovery::Suspend(format!("every call has been refused for {unexplained_for}: {error}"))
        } else {
            self.suspension_for_hint(now, error).unwrap_or(Recovery::LineUp)
        }
    }

    /// The call never took a place or a charge. If it `met_a_limit`, something must explain that.
    fn on_turned_away(
        &mut self,
        now: Micros,
        flight: &Flight,
        error: &CallError,
        met_a_limit: bool,
    ) {
        self.in_flight -= 1;
        self.history.set_fate(flight.number, Fate::Explained);
        self.meters.refund(flight.sent_at.as_secs_f64(), &flight.demand);
        self.meters.read(&self.history, flight.number, &error.limits);
        let is_news = self.spell.is_news(flight);
        if met_a_limit && !self.meters.on_refused(&self.history, flight, error, is_news) {
            let hint = error.retry_after.map(Micros::as_secs_f64);
            self.history.set_fate(flight.number, Fate::Unexplained { hint });
            self.blind.get_or_insert_with(|| Box::new(Blind::new(&self.history)));
        }
        if let Some(blind) = &mut self.blind {
            blind.on_turned_away(
                &self.history,
                flight.number,
                (now - flight.sent_at).as_secs_f64(),
            );
        }
    }

    #[inline]
    fn on_ended(&mut self, now: Micros, flight: &Flight, usage: Usage) {
        self.in_flight -= 1;
        self.has_been_reached = true;
        self.spell.on_served(now, flight);
        let Demand { input, max_tokens, .. } = flight.demand;
        // A call that failed for free may have been counted all the same.
        let counted = if usage.input == 0 { input } else { usage.input };
        let ended = Ended {
            arrived: flight.sent_at.as_secs_f64(),
            max_tokens,
            output: usage.output,
            unforeseen_input: counted as f64 - input as f64,
        };
        self.record(now, Step::End(ended));
    }

    /// Calls are failing for want of room that they share, so fewer go at once.
    fn make_room(&mut self) -> Recovery {
        self.room = self.room.min((f64::from(self.in_flight + 1) * 0.7).floor()).max(1.0);
        Recovery::LineUp
    }

    #[inline]
    fn record(&mut self, now: Micros, step: Step) -> u64 {
        let entry = Entry { at: now.as_secs_f64(), step };
        self.meters.follow(&entry);
        self.history.push(entry)
    }
}
