//! Hard budgets. Every call reserves its worst case, so no budget is ever passed.

use super::Scheduler;
use super::ending::Halt;
use super::outlook::Commitments;
use crate::budget::{Amount, Purse};
use crate::{AgentId, Budget, Cause, CauseKind, EventKind, NodeKind, Outcome, StopReason};

/// An output cap is not lowered below this, or below twice a role's usual reply.
const LEAST_OUTPUT_CAP: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Funding {
    Now,
    /// When calls in flight have settled, or running agents ended.
    Later,
    Never,
}

#[derive(Debug)]
pub(super) struct Treasury {
    pub run: Purse,
    pub phases: Vec<Purse>,
    pub commitments: Commitments,
    /// Kept from earlier phases, so that the last can summarise what there is.
    pub holdback: Amount,
    /// The most by which a driver's safe count of a call has passed its estimate.
    pub overcount: f64,
}

impl Treasury {
    pub fn new(budget: Budget, spent: Amount) -> Self {
        let (phases, commitments, holdback) = Default::default();
        Self { run: Purse::new(budget, spent), phases, commitments, holdback, overcount: 1.0 }
    }
}

impl Scheduler {
    /// Extends the accounts to new phases and nodes.
    pub(super) fn plan_spending(&mut self, first_new: usize) {
        let (Some(treasury), graph) = (&mut self.treasury, &self.graph) else { return };
        for phase in &graph.phases()[treasury.phases.len()..] {
            treasury.phases.push(Purse::new(phase.budget, Amount::default()));
        }
        let mut unpriced = None;
        for spec in &graph.agents()[first_new..] {
            if let Some(spent) = self.spent_before.remove(&spec.key) {
                treasury.phases[spec.phase.index()].settle(Amount::default(), spent);
            }
            let dollars = self.settings.budget.usd.or(graph[spec.phase].budget.usd);
            let model = &graph[spec.model];
            if dollars.is_some() && model.price.is_none() && spec.kind != NodeKind::FinalReview {
                unpriced = Some(&model.name);
            }
        }
        if let Some(model) = unpriced {
            let detail = format!("a budget in dollars needs a price for `{model}`");
            self.stop(StopReason::Failed, Halt::Abort, detail);
        }
        self.graph.ids().skip(first_new).for_each(|agent| self.hold_back_for(agent));
    }

    /// Whether a call's worst case fits. As a last resort, it lowers `max_tokens` until it does.
    pub(super) fn funding_to_call(&self, agent: AgentId, max_tokens: &mut u64) -> Funding {
        let Some(treasury) = &self.treasury else { return Funding::Now };
        let (spec, node) = (&self.graph[agent], &self.nodes[agent.index()]);
        let phase = &treasury.phases[spec.phase.index()];
        let free = (self.open_to(agent, treasury) - treasury.run.held)
            .smaller_of_each(phase.unspent() - phase.held);
        let fits = |output: u64| free.covers(self.at_worst(agent, node.size.at_most, output));
        if fits(*max_tokens) {
            return Funding::Now;
        }
        if treasury.run.held != Amount::default() {
            return Funding::Later;
        }
        let usual = self.outlooks[spec.role.index()].per_call().map_or(0, |call| call.tokens);
        let (mut enough, mut too_many) = ((2 * usual).max(LEAST_OUTPUT_CAP), *max_tokens);
        if !fits(enough) {
            return Funding::Never;
        }
        while enough + 1 < too_many {
            let middle = enough.midpoint(too_many);
            *(if fits(middle) { &mut enough } else { &mut too_many }) = middle;
        }
        *max_tokens = enough;
        Funding::Now
    }

    pub(super) fn give_up_for_budget(&mut self, agent: AgentId) {
        self.release_slot(agent);
        let agent = self.graph.subject_of(agent).unwrap_or(agent);
        self.stop(StopReason::Budget, Halt::None, "the budget does not reach for every agent");
        let cause = Cause::new(CauseKind::Budget, "the budget did not reach");
        self.settle(agent, Outcome::Skipped(cause));
    }

    pub(super) fn reserve(&mut self, agent: AgentId, max_tokens: u64) {
        let Some(treasury) = &mut self.treasury else { return };
        let (spec, node) = (&self.graph[agent], &mut self.nodes[agent.index()]);
        let (price, size) = (self.graph[spec.model].price.as_ref(), node.size);
        node.held = Amount::at_worst(price, size.at_most, max_tokens);
        treasury.run.hold(node.held);
        treasury.phases[spec.phase.index()].hold(node.held);
        treasury.overcount =
            treasury.overcount.max(size.at_most as f64 / size.estimate.max(1) as f64);
        let purse = treasury.run;
        self.announce_spending(purse);
    }

    pub(super) fn settle_reservation(&mut self, agent: AgentId, billed: Amount) {
        let Some(treasury) = &mut self.treasury else { return };
        let (spec, held) =
            (&self.graph[agent], std::mem::take(&mut self.nodes[agent.index()].held));
        treasury.run.settle(held, billed);
        treasury.phases[spec.phase.index()].settle(held, billed);
        treasury.commitments.update(agent, spec, |row| row.billed = row.billed + billed);
        let purse = treasury.run;
        self.announce_spending(purse);
        if !purse.limit.covers(purse.spent) {
            let detail = format!(
                "the server billed `{}` for more than its call allowed, which passed the budget",
                self.graph[agent].key
            );
            self.stop(StopReason::Budget, Halt::NoNewCalls, detail);
        }
    }

    fn announce_spending(&mut self, Purse { spent, held, .. }: Purse) {
        self.emit(|_| EventKind::Spending {
            spent_usd: spent.usd,
            held_usd: held.usd,
            spent_tokens: spent.tokens,
            held_tokens: held.tokens,
        });
    }

    /// What is unspent and not held back from this agent.
    pub(super) fn open_to(&self, agent: AgentId, treasury: &Treasury) -> Amount {
        treasury.run.unspent()
            - if self.is_in_last_phase(agent) { Amount::default() } else { treasury.holdback }
    }

    pub(super) fn is_in_last_phase(&self, agent: AgentId) -> bool {
        self.graph[agent].phase.index() + 1 == self.phases.len()
    }

    /// The most that a call of this agent's can come to.
    pub(super) fn at_worst(&self, agent: AgentId, input: u64, output: u64) -> Amount {
        Amount::at_worst(self.graph[self.graph[agent].model].price.as_ref(), input, output)
    }
}
