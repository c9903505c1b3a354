//! A limit that only refusals show: each names its size, and always says to wait equally long.
//!
//! That wait is then most likely a whole window, and a refusal is dear. Where the windows begin is
//! unknown, so a sliding-window log keeps every stretch of that length within the size.
//! The wait may also be a penalty that is longer than the window, so half is tried now and then.

use std::collections::VecDeque;

use crate::charging::{ChargingRule, InputRule, OutputRule};
use crate::history::{Admission, Entry, EntryKind, History};
use crate::{Demand, Dimension, LimitReading, TRANSIT};

/// A refusal with less of the size used than this has another cause, such as a neighbour.
const LEAST_USED: f64 = 0.8;
/// Two windows can be used up within the length of one, but no more.
const MOST_USED: f64 = 2.0;
/// The waits before a shorter period is first tried, which costs half of one if it fails.
const FIRST_TRIAL: f64 = 20.0;
/// The waits for which room is left after a near miss, whose cause may be a neighbour that leaves.
const ROOM_LASTS: f64 = 10.0;

#[derive(Debug)]
pub(super) struct NamedLimit {
    pub dimension: Dimension,
    pub wait: f64,
    period: f64,
    size: f64,
    /// The smaller size that is kept to after a near miss, and until when.
    reduced: (f64, f64),
    rule: ChargingRule,
    /// When each call of the last period was sent, and what it has been charged so far.
    charges: VecDeque<(f64, f64)>,
    used: f64,
    next_trial: f64,
    /// Whether the period has been halved since the last refusal.
    is_on_trial: bool,
}

impl NamedLimit {
    /// The limit, if some rule of it would have refused the call at entry `number`.
    pub fn explaining(
        history: &History,
        number: u64,
        (dimension, size): (Dimension, u64),
        period: f64,
        may_spare_cached: bool,
    ) -> Option<Self> {
        let (size, refused) = (size as f64, history.get(number)?);
        let EntryKind::Arrival(demand, _) = refused.kind else {
            return None;
        };
        let rules = ChargingRule::candidates(dimension).iter();
        let replayed = rules.filter(|it| may_spare_cached || !spares_cached(it)).map(|&rule| {
            let mut limit = Self {
                dimension,
                wait: period,
                period,
                size,
                reduced: (size, 0.0),
                rule,
                charges: VecDeque::new(),
                used: 0.0,
                next_trial: refused.at + FIRST_TRIAL * period,
                is_on_trial: false,
            };
            history.between(history.first(), number).for_each(|entry| limit.follow(entry));
            limit.expire(refused.at);
            let (used, needed) = (limit.used / size, limit.need(&demand) / size);
            let miss = ((used - 1.0).max(1.0 - needed) - LimitReading::ESTIMATE_ERROR).max(0.0);
            // Of rules that fit alike, one that reserves is safe at little cost. That the rest is
            // given back, or that cached input is free, can only be found by trying.
            let rank = match rule {
                ChargingRule::Tokens(_, OutputRule::Refunded) => 0,
                ChargingRule::Tokens(_, OutputRule::Kept) => 2,
                _ => 1,
            };
            (
                (miss, (rank, !spares_cached(&rule))),
                used <= MOST_USED && needed >= LEAST_USED,
                limit,
            )
        });
        let (_, fits, limit) =
            replayed.min_by(|(a, ..), (b, ..)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))?;
        let is_forgotten =
            history.first() > 0 && history.get(history.first())?.at > refused.at - period;
        (fits || is_forgotten).then_some(limit)
    }

    /// Whether the refusal of this call suggests that cached input is not free after all.
    pub fn has_spared_too_much(&self, demand: &Demand) -> bool {
        let had_room = self.need(demand) < self.size * (1.0 - LimitReading::ESTIMATE_ERROR);
        spares_cached(&self.rule) && had_room && !self.is_on_trial
    }

    /// It refused a call that had seemed to fit. Returns whether it is still worth keeping to.
    pub fn on_refused(&mut self, at: f64, demand: &Demand) -> bool {
        if std::mem::take(&mut self.is_on_trial) {
            self.period *= 2.0;
            self.next_trial = at + FIRST_TRIAL * FIRST_TRIAL * self.wait;
            return true;
        }
        // The gateway counts a little more than we do, so room is left for that.
        let (needed, size) = (self.need(demand), self.size_at(at));
        self.reduced = (size.min(needed - 1.0), at + ROOM_LASTS * self.wait);
        needed >= size * LEAST_USED
    }

    #[inline]
    pub fn follow(&mut self, entry: &Entry) {
        match entry.kind {
            EntryKind::Arrival(demand, Admission::Admitted) => {
                self.expire(entry.at);
                self.charges.push_back((entry.at, 0.0));
                self.amend(entry.at, self.rule.on_arrival(&demand));
            }
            EntryKind::Arrival(..) => {}
            EntryKind::End(ended) => self.amend(ended.arrived, self.rule.at_end(&ended)),
        }
    }

    /// Takes back the charge for a call that was turned away.
    pub fn refund(&mut self, sent_at: f64, demand: &Demand) {
        self.amend(sent_at, -self.rule.on_arrival(demand));
    }

    pub fn ready_at(&mut self, now: f64, demand: &Demand) -> f64 {
        if now >= self.next_trial && self.need(demand) > self.size_at(now) {
            (self.next_trial, self.is_on_trial) = (now + 2.0 * self.period, true);
            self.period /= 2.0;
        }
        self.expire(now);
        let mut excess = self.need(demand) - self.size_at(now);
        let expiring = self.charges.iter().take_while(|(_, charge)| {
            let is_in_the_way = excess > 1e-6;
            excess -= charge;
            is_in_the_way
        });
        expiring.last().map_or(now, |(sent_at, _)| sent_at + self.period + TRANSIT)
    }

    fn size_at(&self, now: f64) -> f64 {
        if now < self.reduced.1 { self.reduced.0 } else { self.size }
    }

    fn need(&self, demand: &Demand) -> f64 {
        self.used + self.rule.room_needed(demand)
    }

    /// Calls sent at one moment expire together, so it does not matter which of them is amended.
    fn amend(&mut self, sent_at: f64, change: f64) {
        if let Ok(index) = self.charges.binary_search_by(|(at, _)| at.total_cmp(&sent_at)) {
            self.charges[index].1 += change;
            self.used += change;
        }
    }

    fn expire(&mut self, now: f64) {
        let start = now - self.period - TRANSIT + 1e-5;
        while let Some((_, charge)) = self.charges.pop_front_if(|(at, _)| *at <= start) {
            self.used -= charge;
        }
    }
}

fn spares_cached(rule: &ChargingRule) -> bool {
    matches!(rule, ChargingRule::Tokens(InputRule::Uncached, _))
}
