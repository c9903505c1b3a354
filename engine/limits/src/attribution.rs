//! Fault attribution: whether a call that fails is at fault itself, or the server is.
//!
//! A status does not say: one prompt can always get a 500, and a whole server can give 403s for a
//! moment. So the other calls decide. When several fail in a row, the server is at fault. A call
//! is at fault only if another was served after it failed. If no other call is there to show
//! that, a canary does: the same request with a trivial prompt.

use std::collections::BTreeMap;

use crate::backoff::QUICK_RETRIES;
use crate::{Micros, Retries, SentCall};

/// So many calls in a row that fail on their first try put the server under suspicion.
const SHORTEST_STREAK: usize = 4;
const LONGEST_STREAK: usize = 64;
/// The most retries that a call gets on a server where other calls needed many.
const MOST_RETRIES: u32 = 12;
/// An outage that may be only a batch of bad prompts gets its first canary after this long.
const FIRST_CANARY: Micros = Micros::secs(5);
/// A 503 says that the server is at fault, so it is believed for longer.
const FIRST_CANARY_AFTER_503: Micros = Micros::secs(10);
const LONGEST_CANARY_GAP: Micros = Micros::secs(60);

#[derive(Debug)]
pub(crate) struct Attribution {
    /// How many calls have gone out for their first try.
    first_tries: u64,
    /// First tries that failed with no later call served, by their order. The value says whether
    /// one broke in mid-stream.
    failed: BTreeMap<u64, bool>,
    /// The streak that counts. It doubles after each false alarm.
    streak: usize,
    /// When the newest call whose reply began was sent, and the newest whose reply was whole.
    newest_begun: Option<Micros>,
    newest_answered: Option<Micros>,
    /// When the newest canary that was served was sent.
    newest_canary: Option<Micros>,
    first_failure: Option<Micros>,
    /// The most failures in a row that are known to have been the server's fault.
    server_failures: u32,
    suspicion: Option<Suspicion>,
    has_canary_out: bool,
}

/// The server is thought to be at fault, until a call shows that it works.
#[derive(Clone, Copy, Debug)]
struct Suspicion {
    since: Micros,
    next_canary: Micros,
    /// Replies begin and then break, so only a whole one clears the server.
    is_mid_stream: bool,
    has_canary_failed: bool,
}

impl Default for Attribution {
    fn default() -> Self {
        Self {
            first_tries: 0,
            failed: BTreeMap::new(),
            streak: SHORTEST_STREAK,
            newest_begun: None,
            newest_answered: None,
            newest_canary: None,
            first_failure: None,
            server_failures: 0,
            suspicion: None,
            has_canary_out: false,
        }
    }
}

impl Attribution {
    /// Whether a canary should go in the place of this call.
    #[inline]
    pub fn wants_canary(&self, now: Micros, retries: &Retries) -> bool {
        match self.suspicion {
            Some(suspicion) => now >= suspicion.next_canary,
            None => {
                retries.needs_success_since.is_some_and(|since| !self.has_served(since, retries))
            }
        }
    }

    #[inline]
    pub fn has_canary_out(&self) -> bool {
        self.has_canary_out
    }

    /// Returns the call's place in the order of first tries.
    #[inline]
    pub fn on_sent(&mut self, retries: &Retries, is_canary: bool) -> u64 {
        self.has_canary_out |= is_canary;
        self.first_tries += u64::from(retries.first_failed.is_none() && !is_canary);
        self.first_tries
    }

    /// A reply has begun, or is whole. Returns whether the server is now above suspicion.
    #[inline]
    pub fn on_served(&mut self, call: &SentCall, is_whole: bool) -> bool {
        self.newest_begun = self.newest_begun.max(Some(call.sent_at));
        if call.is_canary {
            self.newest_canary = Some(call.sent_at);
        }
        if is_whole {
            self.newest_answered = self.newest_answered.max(Some(call.sent_at));
        }
        if !self.failed.is_empty() {
            self.failed.retain(|&order, &mut was_mid_stream| {
                order > call.order || (was_mid_stream && !is_whole)
            });
        }
        let is_cleared =
            |it: &mut Suspicion| call.sent_at >= it.since && (is_whole || !it.is_mid_stream);
        let cleared = self.suspicion.take_if(is_cleared);
        if cleared.is_some_and(|it| call.is_canary && !it.has_canary_failed) {
            self.streak = (self.streak * 2).min(LONGEST_STREAK);
        }
        self.suspicion.is_none()
    }

    #[inline]
    pub fn on_ended(&mut self, call: &SentCall) {
        self.has_canary_out &= !call.is_canary;
    }

    /// A call succeeded, so any earlier failures of it were the server's.
    #[inline]
    pub fn on_recovered(&mut self, retries: &Retries) {
        if retries.first_failed.is_some() {
            self.server_failures = self.server_failures.max(retries.spent).max(1);
        }
    }

    /// Records a failure, and returns whether it completes a streak.
    pub fn on_failed(&mut self, now: Micros, call: &SentCall, retries: &mut Retries) -> bool {
        let is_first_try = retries.first_failed.is_none();
        retries.note_failure(now, call);
        self.first_failure.get_or_insert(now);
        if !is_first_try {
            return false;
        }
        self.failed.insert(call.order, call.has_first_token);
        let has_failed = |order: &u64| self.failed.contains_key(order);
        let earlier = (0..call.order).rev().take(self.streak).take_while(has_failed);
        let later = (call.order..).take(self.streak).take_while(has_failed);
        earlier.count() + later.count() >= self.streak
    }

    /// Suspects the server of an outage. A canary that fails confirms it.
    pub fn suspect_outage(&mut self, now: Micros, call: &SentCall) {
        // A call that breaks in mid-stream is billed, and takes long to clear the server.
        let delay = if call.has_first_token { Micros::ZERO } else { FIRST_CANARY };
        let suspicion = self.suspicion.get_or_insert(Suspicion {
            since: now,
            next_canary: now + delay,
            is_mid_stream: call.has_first_token,
            has_canary_failed: false,
        });
        if call.is_canary {
            let gap = (now - suspicion.since).clamp(FIRST_CANARY, LONGEST_CANARY_GAP);
            (suspicion.next_canary, suspicion.has_canary_failed) = (now + gap, true);
            self.server_failures = self.server_failures.max(1);
        }
    }

    /// Allows that an outage of 503s is only a batch of prompts that always get one.
    pub fn doubt_unavailability(&mut self, now: Micros, call: &SentCall) {
        let is_new = self.suspicion.is_none();
        self.suspect_outage(now, call);
        let suspicion = self.suspicion.as_mut().expect("it was just set");
        if call.is_canary {
            suspicion.next_canary = now + LONGEST_CANARY_GAP;
        } else if is_new {
            suspicion.next_canary = now + FIRST_CANARY_AFTER_503;
        }
    }

    /// Suspects the server of failing every request, and sends only canaries until one is served.
    pub fn probe_with_canaries(&mut self, now: Micros) {
        let suspicion = Suspicion {
            since: now,
            next_canary: now,
            is_mid_stream: false,
            has_canary_failed: false,
        };
        self.suspicion.get_or_insert(suspicion).next_canary = now;
    }

    pub fn drop_suspicion(&mut self) {
        self.suspicion = None;
    }

    /// Whether the server was suspected wrongly, and has never been seen to fail.
    pub fn fails_only_prompts(&self) -> bool {
        self.streak > SHORTEST_STREAK && self.server_failures == 0
    }

    pub fn has_answered(&self) -> bool {
        self.newest_answered.is_some()
    }

    /// Whether the server has answered no call, and has been failing for `patience`.
    pub fn has_never_worked(&self, now: Micros, patience: Micros) -> bool {
        !self.has_answered() && self.first_failure.is_some_and(|first| now - first >= patience)
    }

    /// How often a call is tried again: more often, where other calls have needed it.
    pub fn retries_allowed(&self) -> u32 {
        (QUICK_RETRIES + 2 * self.server_failures).min(MOST_RETRIES)
    }

    /// Since when another call must have been served, for this one to be at fault. A server that
    /// is known to fail may have failed again since this call's first try.
    pub fn evidence_needed(&self, retries: &Retries) -> Option<Micros> {
        retries.first_failed.map(|first| match self.server_failures {
            0 => first,
            _ => retries.last_failed,
        })
    }

    /// Whether another call has been served since this one last got a 503. On a server that is known
    /// to fail, that may be chance or a rate limit, so only a canary counts.
    pub fn singles_out(&self, retries: &Retries) -> bool {
        let newest = if self.server_failures == 0 { self.newest_begun } else { self.newest_canary };
        retries.first_failed.is_some() && newest.is_some_and(|sent| sent >= retries.last_failed)
    }

    /// Whether a call that was sent at `since` or later got further than the one with `retries`.
    pub fn has_served(&self, since: Micros, retries: &Retries) -> bool {
        let newest =
            if retries.broke_mid_stream { self.newest_answered } else { self.newest_begun };
        newest.is_some_and(|sent| sent >= since)
    }
}
