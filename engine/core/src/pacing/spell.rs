//! A spell of refusals with no admission between them, and the one cooldown that all calls share.

use super::Flight;
use crate::{Backoff, Micros};

/// Added to a wait hint each time that obeying it was not enough.
const BEYOND_HINT: Backoff = Backoff { base: Micros::millis(250), cap: Micros::secs(10) };
/// The least wait after a refusal with no hint.
const WITHOUT_HINT: Backoff = Backoff { base: Micros::millis(25), cap: Micros::secs(1) };
/// Probes come this part of the spell's length apart, so its end is found at most that much late.
const PROBE_SPACING: f64 = 1.0 / 12.0;
const LAST_PROBE: Micros = Micros::secs(60);
/// Hints that have proved wrong this often in a row are no word of when refusals end.
const BELIEVED_HINTS: u32 = 5;
const FIRST_OUTAGE_PROBE: Micros = Micros::millis(500);
const LAST_OUTAGE_PROBE: Micros = Micros::secs(10);
/// 503s that come back this soon after an outage look like a limit, until they have lasted this long.
const RELAPSE: Micros = Micros::secs(15);
const YOUTH: Micros = Micros::secs(5);
/// The gaps between probes of a lockout double, so that a minute takes only a few.
const FIRST_LOCKOUT_PROBE: Micros = Micros::secs(1);
const LAST_LOCKOUT_PROBE: Micros = Micros::secs(30);

/// What calls are being refused for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    Limit,
    /// The server is down. One call at a time probes it.
    Outage,
    /// The account seems spent or barred, which a few single probes confirm.
    Lockout,
}

#[derive(Debug, Default)]
pub(super) struct Spell {
    pub cooldown_until: Micros,
    current: Option<Current>,
    /// When the last outage was seen to end.
    outage_ended: Option<Micros>,
    has_lockout_passed: bool,
}

#[derive(Clone, Copy, Debug)]
struct Current {
    began: Micros,
    /// When a refusal last came. Calls sent before then could not have known better.
    last_news: Micros,
    last_hint_ended: Micros,
    repeats: u32,
    trouble: Trouble,
    lockout_began: Option<Micros>,
    has_probe_out: bool,
}

impl Spell {
    #[inline]
    pub fn is_outage(&self) -> bool {
        self.current.is_some_and(|spell| spell.trouble == Trouble::Outage)
    }

    #[inline]
    pub fn awaits_probe(&self) -> bool {
        self.current.is_some_and(|spell| spell.trouble != Trouble::Limit && spell.has_probe_out)
    }

    pub fn lockout_lasted(&self, now: Micros) -> Micros {
        self.current.and_then(|spell| spell.lockout_began).map_or(Micros::ZERO, |began| now - began)
    }

    pub fn has_lockout_passed(&self) -> bool {
        self.has_lockout_passed
    }

    pub fn is_relapse(&self, now: Micros) -> bool {
        self.outage_ended.is_some_and(|ended| now - ended < RELAPSE)
    }

    pub fn is_young(&self, now: Micros) -> bool {
        self.current.is_none_or(|spell| now - spell.began < YOUTH)
    }

    /// Whether a call's refusal tells anything new: it does not if one came after the call was sent.
    pub fn is_news(&self, flight: &Flight) -> bool {
        self.current.is_none_or(|spell| flight.sent_at >= spell.last_news)
    }

    /// How often calls sent in full knowledge of the spell have been refused.
    pub fn repeats(&self) -> u32 {
        self.current.map_or(0, |spell| spell.repeats)
    }

    /// How long refusals have gone on with no word of when they end.
    pub fn unexplained_for(&self, now: Micros) -> Micros {
        self.current.map_or(Micros::ZERO, |spell| now - spell.last_hint_ended)
    }

    #[inline]
    pub fn on_sent(&mut self) {
        if let Some(spell) = &mut self.current {
            spell.has_probe_out = true;
        }
    }

    /// The gateway has taken a call on, or answered it on its merits.
    #[inline]
    pub fn on_served(&mut self, now: Micros, flight: &Flight) {
        let Some(spell) = self.current.filter(|spell| flight.sent_at >= spell.began) else {
            return;
        };
        if spell.trouble == Trouble::Outage {
            self.outage_ended = Some(now);
        }
        self.has_lockout_passed |= spell.lockout_began.is_some();
        self.end();
    }

    pub fn end(&mut self) {
        self.current = None;
    }

    pub fn on_refused(
        &mut self,
        now: Micros,
        flight: &Flight,
        hint: Option<Micros>,
        trouble: Trouble,
    ) {
        let is_repeat = self.current.is_some() && self.is_news(flight);
        let spell = self.current.get_or_insert(Current {
            began: now,
            last_news: now,
            last_hint_ended: now,
            repeats: 0,
            trouble,
            lockout_began: None,
            has_probe_out: false,
        });
        if is_repeat {
            *spell = Current {
                last_news: now,
                repeats: spell.repeats + 1,
                trouble,
                has_probe_out: false,
                ..*spell
            };
        }
        let spacing = (now - spell.began).scaled(PROBE_SPACING).min(LAST_PROBE);
        let wait = match hint {
            _ if trouble == Trouble::Lockout => {
                let lasted = now - *spell.lockout_began.get_or_insert(now);
                lasted.clamp(FIRST_LOCKOUT_PROBE, LAST_LOCKOUT_PROBE).max(hint.unwrap_or_default())
            }
            Some(hint) if spell.repeats > 0 => hint + BEYOND_HINT.ceiling(spell.repeats - 1),
            Some(hint) => hint,
            None if trouble == Trouble::Outage => {
                spacing.clamp(FIRST_OUTAGE_PROBE, LAST_OUTAGE_PROBE)
            }
            None => spacing.max(WITHOUT_HINT.ceiling(spell.repeats)),
        };
        if let Some(hint) = hint.filter(|_| spell.repeats < BELIEVED_HINTS) {
            spell.last_hint_ended = now + hint;
        }
        self.cooldown_until = self.cooldown_until.max(now + wait);
    }
}
