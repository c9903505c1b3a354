//! One call, as the pacer sees it: before it goes, in flight, and when it has failed.

use crate::{CallError, Micros};

/// What a call is about to ask of the limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// Its estimated input, in tokens.
    pub input: u64,
    /// The part of the input that is expected to be cached.
    pub cached: u64,
    /// Its output cap.
    pub max_tokens: u64,
    /// How many running agents have longer chains ahead of them, and will call again.
    pub yields_to: u32,
}

/// A conversation's last successful call.
#[derive(Clone, Copy, Debug)]
pub struct LastCall {
    /// Its input, in tokens.
    pub input: u64,
    /// When it ended.
    pub ended: Micros,
}

/// A call in flight.
#[derive(Clone, Copy, Debug, Default)]
pub struct SentCall {
    pub(crate) sent_at: Micros,
    /// Grows with each call sent.
    pub number: u64,
    /// What it asked of the limits.
    pub demand: Demand,
    pub(crate) has_first_token: bool,
    pub(crate) was_first_in_flight: bool,
    /// How many calls had gone out for their first try, with this one.
    pub(crate) order: u64,
    /// Whether to send a canary in the call's place: the same request with a trivial prompt.
    pub is_canary: bool,
}

impl SentCall {
    /// A call that goes at `now`.
    #[inline]
    pub fn new(now: Micros, number: u64, demand: Demand) -> Self {
        Self { sent_at: now, number, demand, ..Self::default() }
    }
}

/// An admitted call that has ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ended {
    /// When it arrived, in seconds.
    pub arrived: f64,
    /// Its output cap.
    pub max_tokens: u64,
    /// Its real output, in tokens.
    pub output: u64,
    /// By how many tokens its input passed our estimate; negative if it fell short.
    pub unforeseen_input: f64,
}

/// The failures and retries of one call. Each new call starts from the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retries {
    /// Retries that count against its allowance.
    pub spent: u32,
    /// Retries after a limit was met in mid-stream, which is not its fault.
    pub waits: u32,
    /// When it first and last failed in a way that may be its own fault.
    pub(crate) first_failed: Option<Micros>,
    pub(crate) last_failed: Micros,
    pub(crate) broke_mid_stream: bool,
    pub(crate) was_denied: bool,
    /// Its next failure would count against it, so the server must first have served a call that
    /// was sent at this time or later.
    pub(crate) needs_success_since: Option<Micros>,
}

impl Retries {
    pub(crate) fn note_failure(&mut self, now: Micros, call: &SentCall) {
        self.first_failed.get_or_insert(now);
        self.last_failed = now;
        self.broke_mid_stream |= call.has_first_token;
    }
}

/// A call that has just failed.
#[derive(Clone, Copy)]
pub struct Failure<'a> {
    /// When it failed.
    pub now: Micros,
    /// The call.
    pub call: &'a SentCall,
    /// How it failed.
    pub error: &'a CallError,
    /// When the caller gives up. A hint to wait until then suspends the caller instead.
    pub deadline: Micros,
    /// How long to wait for a model that fails every call, and has never answered one.
    pub patience: Micros,
    /// Whether it counts against a budget, so that probes should be as cheap as can be.
    pub is_charged: bool,
    /// Gives a uniform draw that belongs to this retry.
    pub jitter: &'a dyn Fn() -> f64,
}

/// What to do about a failed call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Try to send it again. The pacer decides when it goes.
    Requeue,
    /// The same, after this long.
    RetryAfter(Micros),
    /// Give up on this call.
    Fail,
    /// No call can succeed for now, for this reason.
    Suspend(String),
    /// No call can ever succeed, for this reason.
    Abandon(String),
}
