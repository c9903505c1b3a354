//! Turns a goal into a plan.

mod instructions;
mod reading;

use std::sync::Arc;

use async_trait::async_trait;

use crate::{Goal, Proposal, Step};

/// Writes the agents of a plan that has only a goal. The default is [`ModelPlanner`].
///
/// The run checks whatever a planner proposes. If the first round yields nothing valid, one
/// worker takes the whole goal.
#[async_trait]
pub trait Planner: Send + Sync {
    /// Plans one round. `replies` are the model's replies to the questions asked about it so far.
    async fn plan(&self, goal: &Goal, replies: &[Arc<str>]) -> Step<Proposal>;
}

/// Asks the `planner` role's model, and gives it one chance to repair a plan that is not valid.
#[derive(Clone, Copy, Debug, Default)]
pub struct ModelPlanner;

#[async_trait]
impl Planner for ModelPlanner {
    async fn plan(&self, goal: &Goal, replies: &[Arc<str>]) -> Step<Proposal> {
        let Some(reply) = replies.last() else {
            return Step::Ask(instructions::request(goal));
        };
        match reading::proposal_in(reply, goal) {
            Ok(proposal) => Step::Done(proposal),
            Err(faults) if replies.len() == 1 => {
                Step::Ask(instructions::repair(goal, reply, &faults))
            }
            Err(faults) => Step::Done(Proposal::Failed(faults.join("; "))),
        }
    }
}
