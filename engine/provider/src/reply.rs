//! What a call gives back, as it goes and when it ends.

use fanout_core::{Billing, CallError, LimitReport, Usage};

use crate::Turn;

/// News from a call that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress<'a> {
    /// The reply has begun. It comes once, before the others, with the limits in the headers.
    FirstToken(LimitReport),
    /// The model has begun to reason. It comes at most once.
    Thinking,
    /// More visible text, with keys masked.
    Text(&'a str),
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// What the model said. After a success it holds text or a tool call that can be answered.
    /// After an error it holds only the text so far, which is no part of the conversation.
    pub turn: Turn,
    /// What a usable reply cost, or why there is none and what that cost.
    pub result: Result<Usage, Box<CallError>>,
    /// What else is known of a usable reply's bill. An error has its own.
    pub billing: Billing,
    /// Whether the usage is the server's own count of the whole request, and so fit to learn from.
    pub usage_is_exact: bool,
    /// The model's context window, if the server named it in refusing a longer request.
    pub context_window: Option<u64>,
    /// What the user should know although it did not fail the call.
    pub warnings: Vec<Warning>,
}

impl Reply {
    /// A complete reply in plain text.
    pub fn text(text: impl Into<String>, usage: Usage) -> Self {
        Self::new(Turn::from_text(text), Ok(usage))
    }

    /// A call that failed before the model said anything.
    pub fn failed(error: CallError) -> Self {
        Self::new(Turn::default(), Err(Box::new(error)))
    }

    fn new(turn: Turn, result: Result<Usage, Box<CallError>>) -> Self {
        let usage_is_exact = result.as_ref().is_ok_and(|usage| usage.input > 0);
        let (billing, context_window, warnings) = Default::default();
        Self { turn, result, billing, usage_is_exact, context_window, warnings }
    }

    /// What the call is billed for, however it ended.
    pub fn usage(&self) -> Usage {
        self.result.as_ref().map_or_else(|error| error.usage, |usage| *usage)
    }
}

/// Something amiss in a call that may still have succeeded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Warning {
    /// The answer stops where the output limit or the context window ended it.
    #[error("the answer was cut short by the output limit")]
    CutShort,
    /// The server produced more than it was allowed to.
    #[error("the server ignored the output limit: {output} tokens for a limit of {limit}")]
    OutputLimitIgnored {
        /// The limit that was sent.
        limit: u64,
        /// The tokens that came.
        output: u64,
    },
    /// The server counted far less input than was sent.
    #[error(
        "the server probably truncated the prompt: it counted {counted} of about {sent} tokens"
    )]
    InputDropped {
        /// About how many tokens were sent.
        sent: u64,
        /// How many the server counted.
        counted: u64,
    },
    /// The server refused this optional field, so calls to the model now go without it.
    #[error("the server refuses `{0}`, so it is no longer sent")]
    FieldRefused(&'static str),
    /// The reply ended for a reason that names no error or filter, so it was kept. A client gives
    /// this once for each reason.
    #[error("the server ended a reply with the unknown reason {0:?}; such replies are kept")]
    UnknownStop(String),
}

impl Warning {
    /// The model runs at the server's own effort, not the one asked for.
    pub const EFFORT_REFUSED: Self = Self::FieldRefused("effort");
}
