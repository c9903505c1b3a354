//! What the agents gave.

use std::collections::HashSet;
use std::sync::Arc;

use fanout_core::plan::Plan;
use fanout_core::{AgentId, NodeKind, Outcome, Usage};

use super::Driver;
use crate::AgentResult;

impl Driver<'_> {
    /// Every agent's result, in the order of the graph.
    pub fn results(&self) -> Vec<(Arc<str>, AgentResult)> {
        let result = |agent: AgentId| {
            let (node, outcome) = (&self.nodes[agent.index()], self.scheduler.outcome(agent));
            let spec = &self.graph()[agent];
            let result = AgentResult {
                label: Some(spec.label.clone()).filter(|label| *label != spec.key),
                ok: self.is_done(agent),
                text: node.text.clone(),
                tally: self.scheduler.tally(agent),
                cause: outcome.and_then(Outcome::cause).cloned(),
                cut_short: node.cut_short,
                replayed: node.replayed,
                awaiting_review: outcome == Some(&Outcome::AwaitingReview),
            };
            (spec.key.clone(), result)
        };
        self.agents().map(result).collect()
    }

    /// The tokens of all replayed answers.
    pub fn replayed_usage(&self) -> Usage {
        let replayed = self.agents().filter(|agent| self.nodes[agent.index()].replayed);
        let mut usage = Usage::default();
        replayed.for_each(|agent| usage += self.scheduler.tally(agent).usage);
        usage
    }

    /// The answers that make up the output of `plan`, joined.
    pub fn output(&self, plan: &Plan) -> String {
        let ids: HashSet<_> = plan.outputs().map(|agent| &*agent.id).collect();
        self.joined(self.agents().filter(|&agent| ids.contains(&*self.graph()[agent].key)))
    }

    /// Joins the accepted answers. A failure leaves nothing that could pass for one.
    pub(super) fn joined(&self, agents: impl Iterator<Item = AgentId>) -> String {
        let done = agents.filter(|&agent| self.is_done(agent));
        done.map(|agent| &*self.nodes[agent.index()].text).collect::<Vec<_>>().join("\n\n")
    }

    pub(super) fn is_done(&self, agent: AgentId) -> bool {
        self.scheduler.outcome(agent) == Some(&Outcome::Done)
    }

    fn is_agent(&self, node: AgentId) -> bool {
        self.graph()[node].kind == NodeKind::Agent
    }

    fn agents(&self) -> impl Iterator<Item = AgentId> {
        self.graph().ids().filter(|&node| self.is_agent(node))
    }
}
