//! The `[review]` table: how often acceptance turns work down.

use fanout_core::source::Share;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Rejection;

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ReviewTable {
    rejection_rate: Option<Share>,
    rework_rejection_rate: Option<Share>,
}

impl ReviewTable {
    /// Whether the rate for first answers is stated.
    pub fn is_given(self) -> bool {
        self.rejection_rate.is_some()
    }

    /// Rework is turned down as often as first answers, unless its own rate is stated.
    pub fn rejection(self, typical: Self) -> Rejection {
        let first = self.rejection_rate.or(typical.rejection_rate).map_or(0.0, |rate| rate.0);
        Rejection { first, rework: self.rework_rejection_rate.map_or(first, |rate| rate.0) }
    }
}
