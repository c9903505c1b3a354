//! A circuit breaker. A refusal opens it, and all calls then wait out one cooldown.
//!
//! An episode lasts from that refusal until a later call is served. During an outage or a lockout
//! the breaker is half-open after each cooldown: it lets one probe through at a time.

use crate::{Backoff, Micros, SentCall};

/// Added to a wait hint each time that obeying it was not enough.
const BEYOND_HINT: Backoff = Backoff { base: Micros::millis(250), cap: Micros::secs(10) };
/// The least wait after a refusal with no hint.
const WITHOUT_HINT: Backoff = Backoff { base: Micros::millis(25), cap: Micros::secs(1) };
/// The gap between probes, as a share of the episode so far. Its end is found at most that late.
const PROBE_SPACING: f64 = 1.0 / 12.0;
const LAST_PROBE: Micros = Micros::secs(60);
/// After this many wrong hints in a row, hints no longer count as saying when refusals end.
const BELIEVED_HINTS: u32 = 5;
const FIRST_OUTAGE_PROBE: Micros = Micros::millis(500);
const LAST_OUTAGE_PROBE: Micros = Micros::secs(10);
/// 503s that return this soon after an outage are taken as a rate limit.
const RECURRENCE_WINDOW: Micros = Micros::secs(15);
/// 503s that last longer than this are an outage after all.
const BRIEF_EPISODE: Micros = Micros::secs(5);
/// The gaps between probes of a lockout double, so that a minute takes only a few.
const FIRST_LOCKOUT_PROBE: Micros = Micros::secs(1);
const LAST_LOCKOUT_PROBE: Micros = Micros::secs(30);

/// What calls are being refused for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TripReason {
    Limit,
    /// The server is down. One call at a time probes it.
    Outage,
    /// The account seems spent or barred, which a few single probes confirm.
    Lockout,
}

#[derive(Debug, Default)]
pub(crate) struct CircuitBreaker {
    pub cooldown_until: Micros,
    episode: Option<Episode>,
    /// When the last outage was seen to end.
    outage_ended: Option<Micros>,
    has_lockout_passed: bool,
}

#[derive(Clone, Copy, Debug)]
struct Episode {
    began: Micros,
    /// When the latest fresh refusal came.
    last_refusal: Micros,
    last_hint_ended: Micros,
    repeats: u32,
    reason: TripReason,
    lockout_began: Option<Micros>,
    has_probe_out: bool,
}

impl CircuitBreaker {
    #[inline]
    pub fn is_outage(&self) -> bool {
        self.episode.is_some_and(|episode| episode.reason == TripReason::Outage)
    }

    #[inline]
    pub fn awaits_probe(&self) -> bool {
        self.episode
            .is_some_and(|episode| episode.reason != TripReason::Limit && episode.has_probe_out)
    }

    pub fn lockout_lasted(&self, now: Micros) -> Micros {
        self.episode
            .and_then(|episode| episode.lockout_began)
            .map_or(Micros::ZERO, |began| now - began)
    }

    pub fn has_lockout_passed(&self) -> bool {
        self.has_lockout_passed
    }

    pub fn is_recurrence(&self, now: Micros) -> bool {
        self.outage_ended.is_some_and(|ended| now - ended < RECURRENCE_WINDOW)
    }

    pub fn is_brief(&self, now: Micros) -> bool {
        self.episode.is_none_or(|episode| now - episode.began < BRIEF_EPISODE)
    }

    /// Whether a call was sent after the latest refusal, so that its own tells something new.
    pub fn is_fresh(&self, call: &SentCall) -> bool {
        self.episode.is_none_or(|episode| call.sent_at >= episode.last_refusal)
    }

    /// How many fresh refusals have followed the episode's first.
    pub fn repeats(&self) -> u32 {
        self.episode.map_or(0, |episode| episode.repeats)
    }

    /// How long refusals have gone on since the last wait hint ran out.
    pub fn unexplained_for(&self, now: Micros) -> Micros {
        self.episode.map_or(Micros::ZERO, |episode| now - episode.last_hint_ended)
    }

    /// What is left of the latest wait hint.
    pub fn hint_left(&self, now: Micros) -> Option<Micros> {
        self.episode
            .map(|episode| episode.last_hint_ended - now)
            .filter(|&left| left > Micros::ZERO)
    }

    #[inline]
    pub fn on_sent(&mut self) {
        if let Some(episode) = &mut self.episode {
            episode.has_probe_out = true;
        }
    }

    /// The gateway admitted a call, or rejected it for its content. That closes the breaker.
    #[inline]
    pub fn on_served(&mut self, now: Micros, call: &SentCall) {
        let Some(episode) = self.episode.filter(|episode| call.sent_at >= episode.began) else {
            return;
        };
        if episode.reason == TripReason::Outage {
            self.outage_ended = Some(now);
        }
        self.has_lockout_passed |= episode.lockout_began.is_some();
        self.end();
    }

    /// If the call was the probe, another may go.
    pub fn on_cancelled(&mut self, call: &SentCall) {
        if let Some(episode) = self.episode.as_mut().filter(|it| call.sent_at >= it.last_refusal) {
            episode.has_probe_out = false;
        }
    }

    pub fn end(&mut self) {
        self.episode = None;
    }

    pub fn on_refused(
        &mut self,
        now: Micros,
        call: &SentCall,
        hint: Option<Micros>,
        reason: TripReason,
    ) {
        let is_repeat = self.episode.is_some() && self.is_fresh(call);
        let episode = self.episode.get_or_insert(Episode {
            began: now,
            last_refusal: now,
            last_hint_ended: now,
            repeats: 0,
            reason,
            lockout_began: None,
            has_probe_out: false,
        });
        if is_repeat {
            *episode = Episode {
                last_refusal: now,
                repeats: episode.repeats + 1,
                reason,
                has_probe_out: false,
                ..*episode
            };
        }
        let spacing = (now - episode.began).scaled(PROBE_SPACING).min(LAST_PROBE);
        let wait = match hint {
            _ if reason == TripReason::Lockout => {
                let lasted = now - *episode.lockout_began.get_or_insert(now);
                lasted.clamp(FIRST_LOCKOUT_PROBE, LAST_LOCKOUT_PROBE).max(hint.unwrap_or_default())
            }
            Some(hint) if episode.repeats > 0 => hint + BEYOND_HINT.ceiling(episode.repeats - 1),
            Some(hint) => hint,
            None if reason == TripReason::Outage => {
                spacing.clamp(FIRST_OUTAGE_PROBE, LAST_OUTAGE_PROBE)
            }
            None => spacing.max(WITHOUT_HINT.ceiling(episode.repeats)),
        };
        if let Some(hint) = hint.filter(|_| episode.repeats < BELIEVED_HINTS) {
            episode.last_hint_ended = now + hint;
        }
        self.cooldown_until = self.cooldown_until.max(now + wait);
    }
}
