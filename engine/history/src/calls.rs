//! Pairs the events of each call into one record.

use std::collections::HashMap;
use std::sync::Arc;

use fanout_core::{ErrorKind, Event, EventKind, LimitReport, Micros, Usage, Usd};

/// A call that has ended. Its times count from the start of its try.
#[derive(Clone, Debug)]
pub struct CallRecord {
    /// The key of the node that made it.
    pub agent: Arc<str>,
    /// Its turn, from 1.
    pub turn: u32,
    /// Whether the events include its start. If not, `ready` and `start` are its `end`.
    pub has_start: bool,
    /// When its node was first ready to send this turn.
    pub ready: Micros,
    /// When it was sent.
    pub start: Micros,
    /// When its reply began.
    pub first_token: Option<Micros>,
    /// When it ended.
    pub end: Micros,
    /// Its output cap.
    pub max_tokens: u64,
    /// Its tokens.
    pub usage: Usage,
    /// Its cost, if its model has a price.
    pub cost: Option<Usd>,
    /// Why it failed, if it did.
    pub error: Option<ErrorKind>,
    /// The wait that a refusal asked for.
    pub retry_after: Option<Micros>,
    /// The limits in its headers.
    pub limits: LimitReport,
}

/// Follows a run's events, and gives each call as it ends.
#[derive(Debug, Default)]
pub struct CallTracker {
    /// When each node became ready for a turn that has not been answered.
    ready: HashMap<Arc<str>, Micros>,
    in_flight: HashMap<Arc<str>, OpenCall>,
}

#[derive(Debug, Default)]
struct OpenCall {
    start: Micros,
    max_tokens: u64,
    first_token: Option<Micros>,
    limits: LimitReport,
}

impl CallTracker {
    /// Takes in the next event, and returns the call that it ends, if any.
    pub fn observe(&mut self, &Event { ref kind, at }: &Event) -> Option<CallRecord> {
        match *kind {
            EventKind::RunStart { .. } => *self = Self::default(),
            EventKind::CallWaiting { ref agent, .. } => {
                self.ready.entry(agent.clone()).or_insert(at);
            }
            EventKind::CallStart { ref agent, max_tokens, .. } => {
                self.ready.entry(agent.clone()).or_insert(at);
                let call = OpenCall { start: at, max_tokens, ..OpenCall::default() };
                self.in_flight.insert(agent.clone(), call);
            }
            EventKind::FirstToken { ref agent, ref limits, .. } => {
                let call = self.in_flight.get_mut(agent)?;
                (call.first_token, call.limits) = (Some(at), **limits);
            }
            EventKind::CallEnd {
                ref agent,
                turn,
                usage,
                cost_usd,
                error,
                retry_after_ms,
                ref limits,
                ..
            } => {
                let open = self.in_flight.remove(agent);
                let has_start = open.is_some();
                let open = open.unwrap_or(OpenCall { start: at, ..OpenCall::default() });
                let ready = match error {
                    None => self.ready.remove(agent),
                    Some(_) => self.ready.get(agent).copied(),
                };
                return Some(CallRecord {
                    agent: agent.clone(),
                    turn,
                    has_start,
                    ready: ready.filter(|_| has_start).unwrap_or(at),
                    start: open.start,
                    first_token: open.first_token,
                    end: at,
                    max_tokens: open.max_tokens,
                    usage,
                    cost: cost_usd,
                    error,
                    retry_after: retry_after_ms,
                    limits: if limits.is_empty() { open.limits } else { **limits },
                });
            }
            _ => {}
        }
        None
    }

    /// When each call that has not ended was sent, in no order.
    pub fn starts_in_flight(&self) -> impl ExactSizeIterator<Item = Micros> {
        self.in_flight.values().map(|call| call.start)
    }
}
