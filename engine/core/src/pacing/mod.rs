//! When a model's calls may go, and what follows when one fails.
//!
//! A [`Gate`] is either one of the `baseline` policies or the `pacer`. The pacer keeps a `history`
//! of its calls and explains it in two ways: by the limits that `headers` show, and by an
//! `estimator` for refusals that no header accounts for. Its `attribution` decides whether
//! any other failure is the call's own or the server's.

mod attribution;
mod baseline;
mod breaker;
mod cache;
mod charging;
mod estimator;
mod exploration;
mod headers;
mod history;
mod pacer;
mod pilot_probe;
mod ramp;

use self::baseline::Baseline;
use self::pacer::Pacer;
use crate::{CallError, LimitReport, Micros, Policy, Settings, StatedLimits, Usage, WaitReason};

/// Seconds by which one call may take longer than another to reach the gateway.
const TRANSIT: f64 = 0.03;

/// What a call is about to ask of the limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Demand {
    pub input: u64,
    /// The part of the input that is expected to be cached.
    pub cached: u64,
    pub max_tokens: u64,
    /// How many running agents have longer chains ahead of them, and will call again.
    pub yields_to: u32,
}

/// A conversation's last successful call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LastCall {
    pub input: u64,
    pub ended: Micros,
}

/// A call in flight.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SentCall {
    sent_at: Micros,
    /// Grows with each call sent.
    number: u64,
    pub demand: Demand,
    has_first_token: bool,
    was_first_in_flight: bool,
    /// How many calls had gone out for their first try, with this one.
    order: u64,
    /// Whether it is a canary, sent in the place of its node's call.
    pub is_canary: bool,
}

/// The failures and retries of one call.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Retries {
    /// Retries that count against its allowance.
    pub spent: u32,
    /// Retries after a limit was met in mid-stream, which is not its fault.
    pub waits: u32,
    /// When it first and last failed in a way that may be its own fault.
    first_failed: Option<Micros>,
    last_failed: Micros,
    broke_mid_stream: bool,
    was_denied: bool,
    /// Its next failure would count against it, so the server must first have served a call that
    /// was sent at this time or later.
    needs_success_since: Option<Micros>,
}

impl Retries {
    fn note_failure(&mut self, now: Micros, call: &SentCall) {
        self.first_failed.get_or_insert(now);
        self.last_failed = now;
        self.broke_mid_stream |= call.has_first_token;
    }
}

/// A call that has just failed.
#[derive(Clone, Copy)]
pub(crate) struct Failure<'a> {
    pub now: Micros,
    pub call: &'a SentCall,
    pub error: &'a CallError,
    /// How long to wait for a model that fails every call, and has never answered one.
    pub patience: Micros,
    /// Gives a uniform draw that belongs to this retry.
    pub jitter: &'a dyn Fn() -> f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Permit {
    Go,
    /// Until then, or until a call in flight brings news.
    Wait {
        until: Micros,
        reason: WaitReason,
    },
}

/// What to do about a failed call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Recovery {
    /// Put it back in the lane; the gate decides when it goes.
    Requeue,
    RetryAfter(Micros),
    /// The agent's attempt fails.
    Fail,
    /// Nothing can be done for now, for this reason.
    Suspend(String),
    /// Nothing can be done at all, for this reason.
    Abandon(String),
}

#[derive(Debug)]
pub(crate) enum Gate {
    Paced(Box<Pacer>),
    Baseline(Baseline),
}

impl Gate {
    pub fn new(settings: &Settings, stated: &StatedLimits) -> Self {
        match settings.policy {
            Policy::Paced => Self::Paced(Box::new(Pacer::new(settings, stated))),
            policy => Self::Baseline(Baseline::new(policy)),
        }
    }

    #[inline]
    pub fn in_flight(&self) -> u32 {
        match self {
            Self::Paced(pacer) => pacer.in_flight(),
            Self::Baseline(baseline) => baseline.in_flight(),
        }
    }

    /// How long a conversation can wait before its input is no longer cached.
    #[inline]
    pub fn cache_lifetime(&self) -> Micros {
        match self {
            Self::Paced(pacer) => pacer.cache.lifetime(),
            Self::Baseline(_) => Micros::NEVER,
        }
    }

    /// The tokens that a conversation's next call is expected to find cached.
    #[inline]
    pub fn expected_cached(&self, now: Micros, last_call: Option<LastCall>) -> u64 {
        match self {
            Self::Paced(pacer) => pacer.cache.expected(now, last_call),
            Self::Baseline(_) => 0,
        }
    }

    #[inline]
    pub fn permit(&mut self, now: Micros, demand: &Demand, retries: &Retries) -> Permit {
        match self {
            Self::Paced(pacer) => pacer.permit(now, demand, retries),
            Self::Baseline(baseline) => baseline.permit(now),
        }
    }

    #[inline]
    pub fn on_sent(&mut self, now: Micros, demand: Demand, retries: &Retries) -> SentCall {
        let was_first_in_flight = self.in_flight() == 0;
        let mut call =
            SentCall { sent_at: now, demand, was_first_in_flight, ..SentCall::default() };
        match self {
            Self::Paced(pacer) => pacer.on_sent(&mut call, retries),
            Self::Baseline(baseline) => call.number = baseline.on_sent(),
        }
        call
    }

    #[inline]
    pub fn on_first_token(&mut self, now: Micros, call: &mut SentCall, limits: &LimitReport) {
        call.has_first_token = true;
        if let Self::Paced(pacer) = self {
            pacer.on_first_token(now, call, limits);
        }
    }

    #[inline]
    pub fn on_replied(
        &mut self,
        now: Micros,
        call: &SentCall,
        usage: Usage,
        last_call: Option<LastCall>,
        retries: &Retries,
    ) {
        match self {
            Self::Paced(pacer) => pacer.on_replied(now, call, usage, last_call, retries),
            Self::Baseline(baseline) => baseline.on_replied(),
        }
    }

    pub fn on_failed(&mut self, failure: Failure<'_>, retries: &mut Retries) -> Recovery {
        match self {
            Self::Paced(pacer) => pacer.on_failed(failure, retries),
            Self::Baseline(baseline) => baseline.on_failed(failure, retries),
        }
    }

    /// What the user should be told of the latest failure.
    pub fn take_warning(&mut self) -> Option<String> {
        match self {
            Self::Paced(pacer) => pacer.warning.take(),
            Self::Baseline(_) => None,
        }
    }
}

/// When the window that holds `at` began, for windows of `period` with an edge at `edge`.
#[inline]
fn window_start(at: f64, edge: f64, period: f64) -> f64 {
    edge + ((at - edge) / period + 1e-9).floor() * period
}
