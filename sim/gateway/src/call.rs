//! One call through the gateway: what is asked, the luck that it meets, and how it goes.

use fanout_core::random::Stream;
use fanout_core::{LimitReport, Micros, Usage};

/// A call as it arrives.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Request {
    /// Its input tokens.
    pub input: u64,
    /// Its output cap.
    pub max_tokens: u64,
    /// The tokens that the model would say without a cap.
    pub output: u64,
    /// The conversation's last successful call, whose input may still be cached.
    pub previous: Option<PreviousCall>,
    /// A uniform draw that is the same for every call with its prompt. The highest are bad prompts.
    pub prompt_draw: f64,
    /// Its luck.
    pub luck: Luck,
}

/// The last successful call of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PreviousCall {
    /// Its input tokens.
    pub input: u64,
    /// When it ended.
    pub ended: Micros,
}

/// The draws that decide how a call goes, each uniform between 0 and 1. The caller makes them, so
/// that they can depend on the agent and turn and not on the order of arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Luck {
    /// Picks the time to the first token, or to a refusal.
    pub latency: f64,
    /// Picks the speed.
    pub speed: f64,
    /// Picks the fault, if any, and where the stream stops.
    pub fault: f64,
}

impl Luck {
    /// The next three draws of `stream`.
    #[inline]
    pub fn draw(stream: &mut Stream) -> Self {
        Self { latency: stream.unit(), speed: stream.unit(), fault: stream.unit() }
    }
}

/// An admitted call. Hand it to [`Gateway::finish`](crate::Gateway::finish) when it ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Admission {
    /// When it arrived, and was charged.
    pub arrived: Micros,
    /// Whether it waits for a place. Its times then count from when `finish` hands it one.
    pub queued: bool,
    /// The limits in its headers.
    pub limits: LimitReport,
    /// The time to its first token, or to its 500.
    pub first_token: Micros,
    /// The time to its end or, if it hangs, to its last token.
    pub duration: Micros,
    /// How it ends.
    pub ending: Ending,
    /// What it is billed for if it runs to that end.
    pub usage: Usage,
    /// The input tokens that the limits counted.
    pub counted_input: u64,
    /// Its output cap.
    pub max_tokens: u64,
    /// Its number among the calls that this gateway admitted.
    pub ticket: u64,
}

/// How an admitted call ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With a complete reply.
    Complete,
    /// With a 500 in place of the first token.
    ServerError,
    /// The stream breaks.
    Cut,
    /// The stream goes silent, and stays open until the client gives up.
    Hang,
    /// Part-way, with an error as its finish reason.
    ErrorFinish,
}

impl Admission {
    /// What it has used, this long after it got its place.
    #[inline]
    pub fn usage_after(&self, served: Micros) -> Usage {
        if served >= self.duration {
            return self.usage;
        }
        if served < self.first_token {
            return Usage::default();
        }
        let streamed =
            (served - self.first_token).0 as f64 / (self.duration - self.first_token).0 as f64;
        Usage { output: (self.usage.output as f64 * streamed) as u64, ..self.usage }
    }
}
