//! Whether the gateway caches prompts, and for how long.

use super::LastCall;
use crate::Micros;

/// What the large providers promise, until a miss shows otherwise.
const USUAL_LIFETIME: Micros = Micros::secs(300);

#[derive(Debug, Default)]
pub(super) struct CacheModel {
    /// The longest pause that a conversation's cache has survived.
    longest_hit: Option<Micros>,
    /// The shortest pause, longer than that, which it has not.
    shortest_miss: Option<Micros>,
}

impl CacheModel {
    #[inline]
    pub fn lifetime(&self) -> Micros {
        match (self.longest_hit, self.shortest_miss) {
            (Some(hit), Some(miss)) => Micros(hit.0.midpoint(miss.0)).min(hit.max(USUAL_LIFETIME)),
            (hit, _) => hit.unwrap_or_default().max(USUAL_LIFETIME),
        }
    }

    /// The tokens that a conversation's next call would find cached.
    #[inline]
    pub fn expected(&self, now: Micros, last_call: Option<LastCall>) -> u64 {
        last_call
            .filter(|last| self.longest_hit.is_some() && now - last.ended <= self.lifetime())
            .map_or(0, |last| last.input)
    }

    #[inline]
    pub fn observe(&mut self, sent_at: Micros, last_call: LastCall, cached: u64) {
        let pause = Some(sent_at - last_call.ended);
        if cached * 2 > last_call.input {
            self.longest_hit = self.longest_hit.max(pause);
            self.shortest_miss = self.shortest_miss.filter(|&miss| Some(miss) > pause);
        } else if pause > self.longest_hit
            && self.shortest_miss.is_none_or(|miss| Some(miss) > pause)
        {
            self.shortest_miss = pause;
        }
    }
}
