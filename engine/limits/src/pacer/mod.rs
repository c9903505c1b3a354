//! The `paced` policy: send each call when the gateway will take it, and lose no agent to a limit.

mod failures;

use self::failures::Notice;
use crate::attribution::Attribution;
use crate::breaker::CircuitBreaker;
use crate::cache::CacheModel;
use crate::estimator::LimitEstimator;
use crate::headers::Meters;
use crate::history::{Admission, Entry, EntryKind, History};
use crate::pilot_probe::PilotProbe;
use crate::ramp::Ramp;
use crate::{
    Demand, Ended, LastCall, LimitReport, Micros, Retries, SentCall, StatedLimits, Usage, Wait,
    WaitReason,
};

/// Any reply to a canary will do, even one that its cap cuts short.
const CANARY_OUTPUT_CAP: u64 = 64;

/// How a [`Pacer`] is set up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PacerConfig {
    /// Limits to keep under from the first call.
    pub limits: StatedLimits,
    /// Whether to space out calls that raise the peak of calls in flight.
    pub ramps_up: bool,
    /// The size of a pilot, which spends some refusals on measuring a hidden limit.
    pub pilot: Option<u32>,
}

/// Paces the calls to one model under one key.
///
/// Ask [`try_send`](Self::try_send) before each call. Then report its first token, if one comes,
/// and its end. Times count from any fixed moment, and never go back.
#[derive(Debug)]
pub struct Pacer {
    cache: CacheModel,
    history: History,
    meters: Meters,
    /// There is none until a refusal comes that no meter explains.
    estimator: Option<Box<LimitEstimator>>,
    breaker: CircuitBreaker,
    pilot_probe: PilotProbe,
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
    attribution: Attribution,
    /// Whether the next canary is to show if every request is rejected.
    is_checking_rejections: bool,
    notices: Vec<Notice>,
    /// What the user has yet to be told.
    warning: Option<String>,
}

impl Default for Pacer {
    fn default() -> Self {
        Self {
            cache: CacheModel::default(),
            history: History::default(),
            meters: Meters::default(),
            estimator: None,
            breaker: CircuitBreaker::default(),
            pilot_probe: PilotProbe::default(),
            in_flight: 0,
            stated_in_flight: u32::MAX,
            room: f64::INFINITY,
            ramp: Ramp::default(),
            last_number: 0,
            longest_recent_first_token: Micros::ZERO,
            has_been_reached: false,
            limits_by_503: false,
            attribution: Attribution::default(),
            is_checking_rejections: false,
            notices: Vec::new(),
            warning: None,
        }
    }
}

impl Pacer {
    /// A pacer that knows nothing of its gateway yet.
    pub fn new(config: &PacerConfig) -> Self {
        let mut pacer = Self::default();
        pacer.reconfigure(config);
        pacer
    }

    pub(crate) fn reconfigure(&mut self, config: &PacerConfig) {
        self.meters.set_stated(&self.history, &config.limits.per_minute);
        self.stated_in_flight = config.limits.max_in_flight.unwrap_or(u32::MAX).max(1);
        self.ramp.is_on = config.ramps_up;
        self.pilot_probe = PilotProbe::new(config.pilot);
    }

    /// Keeps only what it has learnt of the limits and the cache. With no call in flight, an
    /// earlier outage or a spent account says nothing of the present.
    pub(crate) fn forget_failures(&mut self) {
        let Self { cache, history, meters, estimator, limits_by_503, .. } = std::mem::take(self);
        *self = Self { cache, history, meters, estimator, limits_by_503, ..Self::default() };
    }

    /// How many calls have been sent and have not ended.
    #[inline]
    pub fn in_flight(&self) -> u32 {
        self.in_flight
    }

    /// How long a conversation can wait before its input is no longer cached.
    #[inline]
    pub fn cache_lifetime(&self) -> Micros {
        self.cache.lifetime()
    }

    /// The tokens that a conversation's next call is expected to find cached.
    #[inline]
    pub fn expected_cached(&self, now: Micros, last_call: Option<LastCall>) -> u64 {
        self.cache.expected(now, last_call)
    }

    /// Counts a call as sent, or says how long it must wait.
    #[inline]
    pub fn try_send(
        &mut self,
        now: Micros,
        mut demand: Demand,
        retries: &Retries,
    ) -> Result<SentCall, Wait> {
        self.permit(now, &demand, retries)?;
        let was_first_in_flight = self.in_flight == 0;
        let is_canary = self.attribution.wants_canary(now, retries);
        // A server that rejects requests, or has never answered, may be objecting to the output cap.
        if is_canary && !self.is_checking_rejections && self.attribution.has_answered() {
            demand.max_tokens = demand.max_tokens.min(CANARY_OUTPUT_CAP);
        }
        let order = self.attribution.on_sent(retries, is_canary);
        self.in_flight += 1;
        self.ramp.on_sent(now, self.in_flight);
        self.breaker.on_sent();
        self.pilot_probe.on_sent(now);
        self.estimator.iter_mut().for_each(|estimator| estimator.on_sent(now.as_secs_f64()));
        self.last_number = self.record(now, EntryKind::Arrival(demand, Admission::Admitted));
        let call = SentCall::new(now, self.last_number, demand);
        Ok(SentCall { was_first_in_flight, order, is_canary, ..call })
    }

    #[inline]
    fn permit(&mut self, now: Micros, demand: &Demand, retries: &Retries) -> Result<(), Wait> {
        if self.attribution.has_canary_out() && self.attribution.wants_canary(now, retries) {
            return Err(Wait { until: Micros::NEVER, reason: WaitReason::Retry });
        }
        // Limits that the user or a header has stated need no probing, and are obeyed.
        let is_unstated = self.meters.is_empty() && self.in_flight < self.stated_in_flight;
        match self.pilot_probe.next_try().filter(|_| is_unstated) {
            Some(at) if at <= now => Ok(()),
            Some(until) => Err(Wait { until, reason: WaitReason::Cooldown }),
            None => self.paced_permit(now, demand),
        }
    }

    #[inline]
    fn paced_permit(&mut self, now: Micros, demand: &Demand) -> Result<(), Wait> {
        let wait = |until, reason| Err(Wait { until, reason });
        if self.breaker.awaits_probe() {
            return wait(Micros::NEVER, WaitReason::Outage);
        }
        if now < self.breaker.cooldown_until {
            return wait(
                self.breaker.cooldown_until,
                if self.breaker.is_outage() { WaitReason::Outage } else { WaitReason::Cooldown },
            );
        }
        if self.in_flight >= self.stated_in_flight || f64::from(self.in_flight + 1) > self.room {
            return wait(Micros::NEVER, WaitReason::InFlight);
        }
        let seconds = now.as_secs_f64();
        let latest = match (self.meters.blocking_limit(seconds, demand), &mut self.estimator) {
            (Some((at, dimension)), _) => (at, WaitReason::Limit(dimension)),
            (None, Some(estimator)) => {
                estimator.ready_at(&self.history, seconds, demand, self.in_flight)
            }
            (None, None) => (seconds, WaitReason::Cooldown),
        };
        let until = Micros::from_secs_f64(latest.0);
        if until > now + Micros(1) {
            if latest.1 != WaitReason::InFlight {
                self.ramp.on_wait();
            }
            return wait(until, latest.1);
        }
        match self.ramp.ready_at(self.in_flight) {
            until if until > now => wait(until, WaitReason::Ramp),
            _ => Ok(()),
        }
    }

    /// A call's reply began, with these limits in its headers.
    #[inline]
    pub fn on_first_token(&mut self, now: Micros, call: &mut SentCall, limits: &LimitReport) {
        call.has_first_token = true;
        self.has_been_reached = true;
        self.longest_recent_first_token =
            (now - call.sent_at).max(Micros(self.longest_recent_first_token.0 / 16 * 15));
        self.on_served(now, call, false);
        self.meters.read(&self.history, call.number, limits);
    }

    /// A call ended with a whole reply. `last_call` is the one before it in its conversation.
    #[inline]
    pub fn on_replied(
        &mut self,
        now: Micros,
        call: &SentCall,
        usage: Usage,
        last_call: Option<LastCall>,
        retries: &Retries,
    ) {
        self.on_ended(now, call, usage);
        self.attribution.on_ended(call);
        self.on_served(now, call, true);
        if call.is_canary {
            return;
        }
        self.attribution.on_recovered(retries);
        self.room += 0.25 / self.room;
        self.meters.average.observe(&call.demand, usage.output, (now - call.sent_at).as_secs_f64());
        if let Some(last_call) = last_call {
            self.cache.observe(call.sent_at, last_call, usage.cached);
        }
    }

    /// The caller gave up on a call, which had used `usage`. That says nothing about the server.
    pub fn on_cancelled(&mut self, now: Micros, call: &SentCall, usage: Usage) {
        self.on_ended(now, call, usage);
        self.attribution.on_ended(call);
        self.breaker.on_cancelled(call);
    }

    /// A reply has begun or, if `is_whole`, has ended.
    #[inline]
    fn on_served(&mut self, now: Micros, call: &SentCall, is_whole: bool) {
        if self.attribution.on_served(call, is_whole) {
            self.is_checking_rejections = false;
            self.breaker.on_served(now, call);
        }
    }

    #[inline]
    fn on_ended(&mut self, now: Micros, call: &SentCall, usage: Usage) {
        self.in_flight -= 1;
        self.has_been_reached = true;
        let Demand { input, max_tokens, .. } = call.demand;
        // A call that failed for free may have been counted all the same.
        let counted = if usage.input == 0 { input } else { usage.input };
        let ended = Ended {
            arrived: call.sent_at.as_secs_f64(),
            max_tokens,
            output: usage.output,
            unforeseen_input: counted as f64 - input as f64,
        };
        self.record(now, EntryKind::End(ended));
    }

    #[inline]
    fn record(&mut self, now: Micros, kind: EntryKind) -> u64 {
        let entry = Entry { at: now.as_secs_f64(), kind };
        self.meters.follow(&entry);
        self.history.push(entry)
    }
}
