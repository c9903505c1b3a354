//! Whether a gateway's wait hints say when there will be room, or are always the same.

use crate::is_telling_wait;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Hints {
    #[default]
    Unseen,
    /// One episode of refusals has named this wait, at this time.
    Once {
        wait: f64,
        at: f64,
    },
    /// The same wait however soon there is room, as LiteLLM gives. Obeying it costs time.
    Fixed(f64),
    Varying,
}

impl Hints {
    pub fn observe(&mut self, now: f64, hint: f64) {
        *self = match *self {
            Self::Unseen => Self::Once { wait: hint, at: now },
            Self::Once { wait, .. } | Self::Fixed(wait) if wait != hint => Self::Varying,
            Self::Once { wait, at } if now >= at + wait => Self::Fixed(wait),
            same => same,
        };
    }

    /// The seconds that a refusal may cost beyond the wait that was due anyway.
    pub fn cost(self) -> f64 {
        match self {
            Self::Fixed(wait) if is_telling_wait(wait) => wait,
            _ => 0.0,
        }
    }
}
