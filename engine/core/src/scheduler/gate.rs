//! What decides when a model's calls may go: its own pacer, a shared one, or a baseline policy.

use fanout_limits::{
    Demand, Failure, LastCall, Member, Pacer, PacerConfig, Recovery, Retries, SentCall, Wait,
};

use super::baseline::Baseline;
use crate::{Concurrency, LimitReport, Micros, ModelSpec, Policy, Settings, Sharing, Usage};

#[derive(Debug)]
pub(super) enum Gate {
    Paced(Box<Pacer>),
    Shared(Member),
    Baseline(Baseline),
}

impl Gate {
    pub fn new(settings: &Settings, model: &ModelSpec, sharing: Option<&Sharing>) -> Self {
        if settings.policy != Policy::Paced {
            return Self::Baseline(Baseline::new(settings.policy));
        }
        let config = PacerConfig {
            limits: model.limits,
            ramps_up: settings.concurrency == Concurrency::Auto,
            pilot: settings.pilot,
        };
        match sharing.and_then(|sharing| Some((sharing, (sharing.pacer_of)(&model.name)?))) {
            Some((sharing, pacer)) => {
                Self::Shared(pacer.join(config, sharing.began, sharing.waker.clone()))
            }
            None => Self::Paced(Box::new(Pacer::new(&config))),
        }
    }

    /// Whether another run may have made room.
    #[inline]
    pub fn is_woken(&self) -> bool {
        matches!(self, Self::Shared(member) if member.is_woken())
    }

    #[inline]
    pub fn in_flight(&self) -> u32 {
        match self {
            Self::Paced(pacer) => pacer.in_flight(),
            Self::Shared(member) => member.in_flight(),
            Self::Baseline(baseline) => baseline.in_flight(),
        }
    }

    #[inline]
    pub fn cache_lifetime(&self) -> Micros {
        match self {
            Self::Paced(pacer) => pacer.cache_lifetime(),
            Self::Shared(member) => member.cache_lifetime(),
            Self::Baseline(_) => Micros::NEVER,
        }
    }

    #[inline]
    pub fn expected_cached(&self, now: Micros, last_call: Option<LastCall>) -> u64 {
        match self {
            Self::Paced(pacer) => pacer.expected_cached(now, last_call),
            Self::Shared(member) => member.expected_cached(now, last_call),
            Self::Baseline(_) => 0,
        }
    }

    #[inline]
    pub fn try_send(
        &mut self,
        now: Micros,
        demand: Demand,
        retries: &Retries,
    ) -> Result<SentCall, Wait> {
        match self {
            Self::Paced(pacer) => pacer.try_send(now, demand, retries),
            Self::Shared(member) => member.try_send(now, demand, retries),
            Self::Baseline(baseline) => baseline.try_send(now, demand),
        }
    }

    #[inline]
    pub fn on_first_token(&mut self, now: Micros, call: &mut SentCall, limits: &LimitReport) {
        match self {
            Self::Paced(pacer) => pacer.on_first_token(now, call, limits),
            Self::Shared(member) => member.on_first_token(now, call, limits),
            Self::Baseline(_) => {}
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
            Self::Shared(member) => member.on_replied(now, call, usage, last_call, retries),
            Self::Baseline(baseline) => baseline.on_replied(),
        }
    }

    /// Also returns anything that the user should be told.
    pub fn on_failed(
        &mut self,
        failure: Failure<'_>,
        retries: &mut Retries,
    ) -> (Recovery, Option<String>) {
        match self {
            Self::Paced(pacer) => pacer.on_failed(failure, retries),
            Self::Shared(member) => member.on_failed(failure, retries),
            Self::Baseline(baseline) => (baseline.on_failed(failure, retries), None),
        }
    }
}
