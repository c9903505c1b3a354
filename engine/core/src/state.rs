//! The states of a run, and the one table of moves between them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    /// Nothing has begun.
    #[default]
    Pending,
    /// A planner is writing the plan.
    Planning,
    /// Agents are working.
    Executing,
    /// The combined output is under review.
    Reviewing,
    /// The work is complete.
    Done,
    /// The run stopped short. It can be resumed.
    Failed,
    /// The run waits for a person.
    Escalated,
    /// The run failed, and its finished work was undone.
    Compensated,
}

impl RunState {
    /// Whether a run may move from this state to `next`.
    pub fn may_become(self, next: Self) -> bool {
        use RunState::*;
        let moves: &[Self] = match self {
            Pending => &[Planning, Executing],
            Planning => &[Executing, Failed],
            Executing => &[Planning, Reviewing, Done, Failed, Escalated, Compensated],
            Reviewing => &[Executing, Done, Failed, Escalated],
            Failed => &[Planning, Executing],
            Done | Escalated => &[Executing],
            Compensated => &[],
        };
        moves.contains(&next)
    }
}
