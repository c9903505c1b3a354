//! Why a model stopped, from the finish reason that its server gave.

use serde_json::Value;

const ORDINARY: &str = "stop end_turn stop_sequence tool_calls tool_call tool_use function_call \
    eos eos_token end complete completed finished";
/// Parts of the words by which servers name a filter, and an error.
const FILTERS: &str =
    "filter safety recitation prohibited block sensitive guardrail moderat censor policy spii";
const ERRORS: &str = "error fail abort cancel interrupt timeout timed_out malformed overload \
    insufficient unavailable disconnect exception pause_turn";

/// Why the model stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Finished,
    OutputLimit,
    Refusal,
    ContentFilter,
    /// The server gave up part-way, for this reason. What it sent is no answer.
    Aborted(String),
    /// A reason that names no error or filter, so the reply is kept.
    Unknown(String),
}

impl Stop {
    /// Compatible servers mix the three APIs' words and add their own, so all are read everywhere.
    pub fn from_reason(reason: &Value) -> Option<Self> {
        let reason = reason.as_str()?.to_ascii_lowercase();
        let names = |parts: &str| parts.split(' ').any(|part| reason.contains(part));
        Some(match reason.as_str() {
            "" | "null" => return None,
            known if ORDINARY.split(' ').any(|word| word == known) => Self::Finished,
            "length" | "max_tokens" | "max_output_tokens" => Self::OutputLimit,
            "model_length" | "model_context_window_exceeded" => Self::OutputLimit,
            _ if names("refus") => Self::Refusal,
            _ if names(FILTERS) => Self::ContentFilter,
            _ if names(ERRORS) => Self::Aborted(reason),
            _ => Self::Unknown(reason),
        })
    }

    /// Whether the reply came to its own end, as far as can be told.
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Finished | Self::Unknown(_))
    }
}
