//! One call to a model, as the scheduler sees it: sizes and outcomes, no content.

/// The input size of a call that has not been sent yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallSize {
    /// The best estimate in tokens, which pacing uses.
    pub estimate: u64,
    /// A count that the real one cannot pass, which budgets reserve.
    pub at_most: u64,
    /// A tighter count that the real one is not expected to pass. A budget reserves it when the
    /// call could not go otherwise.
    pub likely_at_most: u64,
}

impl CallSize {
    /// A size that is known to the token.
    #[inline]
    pub const fn exact(tokens: u64) -> Self {
        Self { estimate: tokens, at_most: tokens, likely_at_most: tokens }
    }
}

/// What an agent needs after a complete reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// The reply asks for tools.
    Tools,
    /// The driver has a follow-up ready, such as a repair or the call after a compaction.
    /// It uses none of the agent's turns, so the driver must bound these itself.
    FollowUp(CallSize),
    /// The reply is the agent's answer.
    Answer,
}
