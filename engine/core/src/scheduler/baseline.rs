//! The policies that people use today, kept faithful so that `paced` has fair rivals.

use fanout_limits::{Demand, Failure, QUICK, QUICK_RETRIES, Recovery, Retries, SentCall, Wait};

use crate::{Backoff, ErrorKind, Micros, Policy, WaitReason};

const SDK: Backoff = Backoff { base: Micros::millis(500), cap: Micros::secs(8) };
const SDK_RETRIES: u32 = 2;
const SDK_LONGEST_HINT: Micros = Micros::secs(120);
const PATIENT: Backoff = Backoff { base: Micros::secs(1), cap: Micros::secs(60) };
const AIMD_FIRST_WINDOW: f64 = 10.0;

#[derive(Debug)]
pub(super) struct Baseline {
    policy: Policy,
    in_flight: u32,
    sent: u64,
    aimd: Option<Aimd>,
}

#[derive(Debug)]
struct Aimd {
    window: f64,
    paused_until: Micros,
    /// The last call sent before the window was last halved. Refusals up to it are one episode.
    episode_end: Option<u64>,
}

impl Baseline {
    pub fn new(policy: Policy) -> Self {
        let aimd =
            Aimd { window: AIMD_FIRST_WINDOW, paused_until: Micros::ZERO, episode_end: None };
        Self { policy, in_flight: 0, sent: 0, aimd: (policy == Policy::Aimd).then_some(aimd) }
    }

    pub fn in_flight(&self) -> u32 {
        self.in_flight
    }

    pub fn try_send(&mut self, now: Micros, demand: Demand) -> Result<SentCall, Wait> {
        match &self.aimd {
            Some(aimd) if now < aimd.paused_until => {
                Err(Wait { until: aimd.paused_until, reason: WaitReason::Cooldown })
            }
            Some(aimd) if self.in_flight >= aimd.window as u32 => {
                Err(Wait { until: Micros::NEVER, reason: WaitReason::InFlight })
            }
            _ => {
                self.in_flight += 1;
                self.sent += 1;
                Ok(SentCall::new(now, self.sent, demand))
            }
        }
    }

    pub fn on_replied(&mut self) {
        self.in_flight -= 1;
        if let Some(aimd) = &mut self.aimd {
            aimd.window += if aimd.episode_end.is_none() { 1.0 } else { 1.0 / aimd.window.floor() };
        }
    }

    pub fn on_failed(&mut self, failure: Failure<'_>, retries: &mut Retries) -> Recovery {
        let Failure { now, call, error, jitter, .. } = failure;
        self.in_flight -= 1;
        // These policies go by the status alone, so they retry any 429, even a hopeless one.
        match error.kind {
            ErrorKind::Fatal => return Recovery::Abandon(error.to_string()),
            kind if kind.would_repeat() && !kind.is_refusal() => return Recovery::Fail,
            _ => {}
        }
        let retry = retries.spent;
        retries.spent += 1;
        if let Some(aimd) = &mut self.aimd {
            if error.kind.is_refusal() && aimd.episode_end.is_none_or(|end| call.number > end) {
                aimd.window = (aimd.window / 2.0).max(1.0);
                aimd.episode_end = Some(self.sent);
            }
            if let Some(hint) = error.retry_after {
                aimd.paused_until = aimd.paused_until.max(now + hint);
                return Recovery::Requeue;
            }
        }
        match (self.policy, error.retry_after) {
            (Policy::Classic, _) if retry < QUICK_RETRIES => {
                Recovery::RetryAfter(QUICK.ceiling(retry))
            }
            (Policy::Sdk, Some(hint)) if retry < SDK_RETRIES && hint <= SDK_LONGEST_HINT => {
                Recovery::RetryAfter(hint)
            }
            (Policy::Sdk, None) if retry < SDK_RETRIES => {
                Recovery::RetryAfter(SDK.ceiling(retry).scaled(1.0 - 0.25 * jitter()))
            }
            (Policy::Backoff | Policy::Aimd, _) => {
                Recovery::RetryAfter(PATIENT.full_jitter(retry, jitter()))
            }
            _ => Recovery::Fail,
        }
    }
}
