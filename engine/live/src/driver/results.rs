//! What the agents gave, and the report that ends a try.

use std::collections::HashSet;
use std::sync::Arc;

use fanout_core::plan::Plan;
use fanout_core::{AgentId, NodeKind, Outcome, Summary, Usage};
use fanout_history::{IndexLine, Output};
use fanout_store::Log;

use super::Driver;
use crate::{AgentResult, Report};

impl Driver<'_> {
    /// Stores the ending, and frees the run. The final output is that of `plan`, or a script's.
    pub async fn report(mut self, summary: Summary, plan: Option<&Plan>) -> Report {
        let value = self.script_value().map(str::to_owned);
        let final_output = match (plan, &value) {
            (Some(plan), _) => self.output(plan),
            (None, Some(json)) => serde_json::from_str::<Option<String>>(json)
                .map_or_else(|_| json.clone(), Option::unwrap_or_default),
            (None, None) => String::new(),
        };
        let mut findings = std::mem::take(&mut self.findings);
        // Saving worktrees takes a while, and the last answers must not wait for it.
        self.writer.flush();
        findings.unmerged.extend(findings.saving.join_all().await.into_iter().flatten());
        let lost_work = self.lost_work().await;
        self.store_ending(summary.clone(), &final_output, value.as_deref());
        let report = Report {
            id: self.run.id.to_string(),
            summary,
            final_output,
            value,
            replayed_usage: self.replayed_usage(),
            results: self.results(),
            guard_refusals: findings.refusals,
            unmerged: findings.unmerged,
            lost_work,
            store_error: self.writer.close().await.err().map(|error| error.to_string()),
        };
        if report.store_error.is_none() {
            self.toolbox.forget(&findings.delivered);
        }
        report
    }

    fn store_ending(&mut self, mut summary: Summary, final_output: &str, value: Option<&str>) {
        summary.stop_detail = summary.stop_detail.map(|detail| self.toolbox.shown(&detail).into());
        self.heading.summary = Some(summary);
        self.writer.add(Log::Summary, &self.heading);
        let final_output = self.toolbox.secrets.mask(final_output).into_owned();
        let mut value = value.and_then(|json| json.parse().ok());
        if let Some(value) = &mut value {
            self.toolbox.secrets.mask_json(value);
            self.writer.add(Log::Index, &IndexLine::Returned(final_output.clone()));
        }
        self.writer.add(Log::Output, &Output { final_output, value });
    }

    /// Every agent's result, in the order of the graph.
    fn results(&self) -> Vec<(Arc<str>, AgentResult)> {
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
    fn replayed_usage(&self) -> Usage {
        let replayed = self.agents().filter(|agent| self.nodes[agent.index()].replayed);
        let mut usage = Usage::default();
        replayed.for_each(|agent| usage += self.scheduler.tally(agent).usage);
        usage
    }

    /// The answers that make up the output of `plan`, joined.
    fn output(&self, plan: &Plan) -> String {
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

    pub(super) fn is_agent(&self, node: AgentId) -> bool {
        self.graph()[node].kind == NodeKind::Agent
    }

    fn agents(&self) -> impl Iterator<Item = AgentId> {
        self.graph().ids().filter(|&node| self.is_agent(node))
    }
}
