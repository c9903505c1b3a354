//! Whether the gateway caches prompts, and for how long.

use crate::{LastCall, Micros};

/// What the large providers promise, until a miss shows otherwise.
const USUAL_LIFETIME: Micros = Micros::secs(300);
/// A miss after a shorter pause than this means that there is no cache, or was bad luck.
const SHORTEST_LIFETIME: Micros = Micros::secs(20);

#[derive(Debug)]
pub(crate) struct CacheModel {
    /// The longest pause that a conversation's cache has survived.
    longest_hit: Option<Micros>,
    /// The shortest pause, longer than that, which it has not.
    shortest_miss: Option<Micros>,
    lifetime: Micros,
}

impl Default for CacheModel {
    fn default() -> Self {
        Self { longest_hit: None, shortest_miss: None, lifetime: USUAL_LIFETIME }
    }
}

impl CacheModel {
    #[inline]
    pub fn lifetime(&self) -> Micros {
        self.lifetime
    }

    fn estimate_lifetime(&self) -> Micros {
        let longest_hit = self.longest_hit.unwrap_or_default();
        let assumed = longest_hit.max(USUAL_LIFETIME);
        match self.shortest_miss {
            Some(miss) if self.may_exist() => {
                Micros(longest_hit.0.midpoint(miss.0)).max(SHORTEST_LIFETIME).min(assumed)
            }
            _ => assumed,
        }
    }

    #[inline]
    fn may_exist(&self) -> bool {
        self.longest_hit.is_some() || self.shortest_miss.is_none_or(|miss| miss > SHORTEST_LIFETIME)
    }

    /// The tokens that a conversation's next call would find cached.
    #[inline]
    pub fn expected(&self, now: Micros, last_call: Option<LastCall>) -> u64 {
        last_call
            .filter(|last| self.may_exist() && now - last.ended <= self.lifetime)
            .map_or(0, |last| last.input)
    }

    #[inline]
    pub fn observe(&mut self, sent_at: Micros, last_call: LastCall, cached: u64) {
        let pause = Some(sent_at - last_call.ended);
        if cached * 2 > last_call.input {
            self.longest_hit = self.longest_hit.max(pause);
            self.shortest_miss = self.shortest_miss.filter(|&miss| Some(miss) > pause);
        } else if pause > self.longest_hit
            && (self.longest_hit.is_none() || pause > Some(SHORTEST_LIFETIME))
            && self.shortest_miss.is_none_or(|miss| Some(miss) > pause)
        {
            self.shortest_miss = pause;
        }
        self.lifetime = self.estimate_lifetime();
    }
}
