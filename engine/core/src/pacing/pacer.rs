//! The `paced` policy: send each call when the gateway will take it, and lose no agent to a limit.

use super::baseline::{QUICK, QUICK_RETRIES};
use super::blind::Blind;
use super::cache::CacheModel;
use super::history::{Entry, Fate, History, Step};
use super::meter::Meter;
use super::ramp::Ramp;
use super::spell::Spell;
use super::survey::Survey;
use super::tariff::UsualCall;
use super::{Demand, Flight, LastCall, Permit, Recovery, Retries};
use crate::{CallError, ErrorKind, LimitReport, Micros, Settings, StatedLimits, Usage, WaitReason};

/// Refusals with no word of their end suspend the run after this long.
const LONGEST_SPELL: Micros = Micros::secs(600);
const MOST_METERS: usize = 12;

#[derive(Debug)]
pub(crate) struct Pacer {
    pub(super) cache: CacheModel,
    history: History,
    meters: Vec<Meter>,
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
    usual: UsualCall,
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
            meters: stated
                .per_minute
                .iter()
                .map(|(dimension, &limit)| Meter::stated(dimension, limit.max(1)))
                .collect(),
            blind: None,
            spell: Spell::default(),
            survey: Survey::new(settings.pilot),
            run_deadline: settings.timeout,
            in_flight: 0,
            stated_in_flight: stated.max_in_flight.unwrap_or(u32::MAX).max(1),
            room: f64::INFINITY,
            ramp: Ramp::new(settings.concurrency),
            last_number: 0,
            usual: UsualCall::default(),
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
            Some(until) => Permit::Wait {
                until,
                reason: WaitReason::Cooldown,
            },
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
                if self.spell.is_outage() {
                    WaitReason::Outage
                } else {
                    WaitReason::Cooldown
                },
            );
        }
        if self.in_flight >= self.stated_in_flight || f64::from(self.in_flight + 1) > self.room {
            return wait(Micros::NEVER, WaitReason::InFlight);
        }
        let seconds = now.as_secs_f64();
        let by_meter = self.meters.iter_mut().map(|meter| {
            (
                meter.ready_at(seconds, demand, &self.usual),
                WaitReason::Limit(meter.dimension),
            )
        });
        let mut latest = by_meter.fold((seconds, WaitReason::Cooldown), |a, b| {
            if b.0 > a.0 { b } else { a }
        });
        if let Some(blind) = self.blind.as_mut().filter(|_| latest.0 <= seconds + 1e-6) {
            latest = blind.ready_at(&self.history, seconds, demand, self.in_flight);
        }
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
        self.blind.iter_mut().for_each(|blind| blind.on_sent());
        self.last_number = self.record(now, Step::Arrival(demand, Fate::Admitted));
        self.last_number
    }

    #[inline]
    pub(super) fn on_first_token(&mut self, now: Micros, flight: &Flight, limits: &LimitReport) {
        self.has_been_reached = true;
        self.longest_recent_first_token =
            (now - flight.sent_at).max(Micros(self.longest_recent_first_token.0 / 16 * 15));
        self.spell.on_served(now, flight);
        self.read_headers(flight, limits);
    }

    #[inline]
    pub(super) fn on_replied(
        &mut self,
        now: Micros,
        flight: &Flight,
        usage: Usage,
        last_call: Option<LastCall>,
    ) {
        self.on_ended(now, flight, usage.output);
        self.room += 0.25 / self.room;
        self.usual.observe(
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
            _ => self.on_ended(now, flight, error.usage.output),
        }
        match error.kind {
            ErrorKind::Fatal => Recovery::Abandon,
            ErrorKind::QuotaSpent => Recovery::Suspend(error.to_string()),
            ErrorKind::Crowded if had_company => self.make_room(),
            ErrorKind::Silent if had_company && was_queued => self.make_room(),
            ErrorKind::Crowded => Recovery::Fail,
            // A limit met in mid-stream costs the agent no retry, but the waits grow.
            ErrorKind::Throttled | ErrorKind::Unavailable if retries.spent < 8 * QUICK_RETRIES => {
                retries.spent += 1;
                Recovery::RetryAfter(
                    QUICK
                        .full_jitter(retries.spent, jitter())
                        .max(error.retry_after.unwrap_or_default()),
                )
            }
            kind if kind.would_repeat() || retries.spent >= QUICK_RETRIES => Recovery::Fail,
            _ => {
                retries.spent += 1;
                Recovery::RetryAfter(
                    QUICK
                        .full_jitter(retries.spent - 1, jitter())
                        .max(error.retry_after.unwrap_or_default()),
                )
            }
        }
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
        self.ramp.on_refused(now - flight.sent_at);
        self.spell
            .on_refused(now, flight, error.retry_after, !is_limit);
        match error.retry_after {
            Some(hint) if now + hint >= self.run_deadline => Recovery::Suspend(format!(
                "the gateway says to wait {hint}, which is past the run's timeout"
            )),
            _ if !self.has_been_reached && self.spell.repeats() >= QUICK_RETRIES => {
                Recovery::Abandon
            }
            None if self.spell.unexplained_for(now) >= LONGEST_SPELL => Recovery::Suspend(format!(
                "every call has been refused for {}: {error}",
                self.spell.unexplained_for(now)
            )),
            _ => Recovery::LineUp,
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
        self.meters
            .iter_mut()
            .for_each(|meter| meter.refund(&flight.demand));
        self.read_headers(flight, &error.limits);
        let hint = error.retry_after.map(Micros::as_secs_f64);
        let is_news = self.spell.is_news(flight);
        let explanations = self
            .meters
            .iter_mut()
            .filter(|_| met_a_limit)
            .map(|meter| meter.explain(&error.limits, &flight.demand, hint, is_news));
        if met_a_limit && explanations.filter(|&is_explained| is_explained).count() == 0 {
            self.history
                .set_fate(flight.number, Fate::Unexplained { hint });
            self.blind
                .get_or_insert_with(|| Box::new(Blind::new(&self.history)));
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
    fn on_ended(&mut self, now: Micros, flight: &Flight, output: u64) {
        self.in_flight -= 1;
        self.has_been_reached = true;
        self.spell.on_served(now, flight);
        self.record(
            now,
            Step::End {
                arrived: flight.sent_at.as_secs_f64(),
                max_tokens: flight.demand.max_tokens,
                output,
            },
        );
    }

    /// Calls are failing for want of room that they share, so fewer go at once.
    fn make_room(&mut self) -> Recovery {
        self.room = self
            .room
            .min((f64::from(self.in_flight + 1) * 0.7).floor())
            .max(1.0);
        Recovery::LineUp
    }

    #[inline]
    fn record(&mut self, now: Micros, step: Step) -> u64 {
        let entry = Entry {
            at: now.as_secs_f64(),
            step,
        };
        self.meters
            .iter_mut()
            .for_each(|meter| meter.follow(&entry));
        self.history.push(entry)
    }

    /// A header with no reset says too little of how its limit recovers, which is left to `blind`.
    #[inline]
    fn read_headers(&mut self, flight: &Flight, limits: &LimitReport) {
        for (dimension, header) in limits
            .iter()
            .filter(|(_, header)| header.reset.is_some() && header.limit > 0)
        {
            let is_same = |meter: &Meter| {
                !meter.is_stated() && meter.dimension == dimension && meter.limit == header.limit
            };
            let index = self.meters.iter().position(is_same).unwrap_or_else(|| {
                // Headers tell more of a stated limit than its number did.
                self.meters
                    .retain(|meter| (meter.dimension, meter.limit) != (dimension, header.limit));
                self.meters.push(Meter::shown(dimension, header.limit));
                self.meters.len() - 1
            });
            self.meters[index].read(&self.history, flight.number, header);
        }
        if !limits.is_empty() {
            self.meters.iter_mut().for_each(Meter::age);
        }
        if self.meters.len() > MOST_METERS {
            self.meters.retain(|meter| !meter.is_dormant());
        }
    }
}
