//! The calls that wait for one model, in the order in which they should go.

use std::collections::{BinaryHeap, VecDeque};

use super::gate::Gate;
use super::rank::Rank;
use crate::{AgentId, Dimension, Micros, ModelSpec, Settings, Sharing, WaitReason};

/// Under `auto`, how many started agents may be without a call out before no more start.
const NEWCOMERS: u32 = 4;
/// After this long a call goes before more urgent ones, which a script could add without end.
const LONGEST_WAIT: Micros = Micros::secs(300);

/// One model's gate and the line before it. Places that were left are dropped as they surface.
#[derive(Debug)]
pub(super) struct Lane {
    pub gate: Gate,
    /// Its part of the queue for slots, so that a busy model holds up no other.
    pub queued: BinaryHeap<Rank>,
    /// Each place has a ticket, and earlier tickets win ties.
    by_urgency: BinaryHeap<Rank>,
    /// The same places by ticket, from `first_ticket`: who waits, and since when.
    by_age: VecDeque<Option<(AgentId, Micros)>>,
    first_ticket: u32,
    /// The tickets of calls whose input is cached, the first to expire in front.
    cached: VecDeque<u32>,
    /// Agents that have started and have yet to send a call.
    pub newcomers: u32,
    /// Running agents with tools, which are likely to call again.
    pub conversations: u32,
    /// When the first in line may go, unless news comes sooner.
    pub wake_at: Micros,
    pub has_news: bool,
    pub reason: WaitReason,
    /// The most by which the costs that the server names have passed the list price.
    pub markup: f64,
    /// Whether a reply has shown how the server counts tokens, and what it charges.
    pub has_replied: bool,
    /// The first ticket whose wait has not been announced.
    unannounced: u32,
}

impl Lane {
    pub fn new(settings: &Settings, model: &ModelSpec, sharing: Option<&Sharing>) -> Self {
        Self {
            gate: Gate::new(settings, model, sharing),
            queued: BinaryHeap::new(),
            by_urgency: BinaryHeap::new(),
            by_age: VecDeque::new(),
            first_ticket: 0,
            cached: VecDeque::new(),
            newcomers: 0,
            conversations: 0,
            wake_at: Micros::NEVER,
            has_news: false,
            reason: WaitReason::Ramp,
            markup: 1.0,
            has_replied: false,
            unannounced: 0,
        }
    }

    /// Returns the place's ticket.
    pub fn join(&mut self, now: Micros, agent: AgentId, urgency: u32, is_cached: bool) -> u32 {
        let ticket = self.first_ticket + self.by_age.len() as u32;
        self.by_age.push_back(Some((agent, now)));
        if is_cached {
            self.cached.push_back(ticket);
        }
        self.by_urgency.push(Rank::new(urgency, ticket));
        self.has_news = true;
        ticket
    }

    pub fn leave(&mut self, ticket: u32) {
        self.by_age[(ticket - self.first_ticket) as usize] = None;
        while self.by_age.pop_front_if(|place| place.is_none()).is_some() {
            self.first_ticket += 1;
        }
        while self.by_urgency.peek().is_some_and(|place| self.occupant(place.order()).is_none()) {
            self.by_urgency.pop();
        }
        self.has_news = true;
    }

    fn occupant(&self, ticket: u32) -> Option<(AgentId, Micros)> {
        self.by_age[ticket.checked_sub(self.first_ticket)? as usize]
    }

    /// The most urgent call, unless another is about to lose its cache, or has waited too long.
    /// One that has lost its cache is in no hurry: serving all in turn would lose every cache.
    pub fn first_in_line(&mut self, now: Micros) -> Option<AgentId> {
        let (oldest, oldest_since) = self.oldest()?;
        let lifetime = self.gate.cache_lifetime();
        while let Some(&ticket) = self.cached.front() {
            match self.occupant(ticket) {
                Some((_, since)) if (now - since) * 2 < lifetime => break,
                Some((agent, since)) if now - since < lifetime => return Some(agent),
                _ => self.cached.pop_front(),
            };
        }
        if now - oldest_since > LONGEST_WAIT {
            Some(oldest)
        } else {
            self.occupant(self.by_urgency.peek()?.order()).map(|(agent, _)| agent)
        }
    }

    /// The call that has waited longest, and since when.
    pub fn oldest(&self) -> Option<(AgentId, Micros)> {
        *self.by_age.front()?
    }

    /// Whether another agent would find this model able to serve it soon.
    pub fn wants_more(&self, now: Micros) -> bool {
        let longest_wait = self.oldest().map_or(Micros::ZERO, |(_, since)| now - since);
        self.newcomers < NEWCOMERS.max(self.gate.in_flight())
            && longest_wait * 10 < self.gate.cache_lifetime() * 3
    }

    /// Whether the first in line might go now. News rarely brings a short wait for a request's turn
    /// forward, and the gate is asked again when it is over.
    pub fn is_due(&self, now: Micros) -> bool {
        let is_turn_near =
            matches!(self.reason, WaitReason::Ramp | WaitReason::Limit(Dimension::Requests))
                && (now..now + Micros::secs(2)).contains(&self.wake_at);
        self.wake_at <= now
            || (self.has_news && !is_turn_near && !self.by_age.is_empty())
            || self.gate.is_woken()
    }

    pub fn sleep(&mut self, until: Micros) {
        self.wake_at = until;
        self.has_news = false;
    }

    /// Those who have joined, and not left, since this was last asked.
    pub fn newly_waiting(&mut self) -> Vec<AgentId> {
        let seen = self.unannounced.saturating_sub(self.first_ticket) as usize;
        self.unannounced = self.first_ticket + self.by_age.len() as u32;
        self.by_age.range(seen..).flatten().map(|&(agent, _)| agent).collect()
    }
}
