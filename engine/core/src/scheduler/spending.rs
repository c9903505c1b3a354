//! Hard budgets. Every call reserves its worst case, so no budget is ever passed.

use super::Scheduler;
use super::ending::Halt;
use super::estimates::Commitments;
use crate::budget::{Account, Amount};
use crate::{AgentId, Budget, Cause, CauseKind, EventKind, NodeKind, Outcome, StopReason};

const LEAST_OUTPUT_CAP: u64 = 16;

/// The most tokens that a call is taken to read and to write.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallBounds {
    pub input: u64,
    pub output: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Funding {
    Now,
    /// When calls in flight have settled, or running agents ended.
    Later,
    Never,
}

#[derive(Debug)]
pub(super) struct BudgetLedger {
    pub run: Account,
    pub phases: Vec<Account>,
    pub commitments: Commitments,
    /// The largest agent of the last phase that can summarise whatever inputs there are. What its
    /// call needs is kept from earlier phases.
    pub summariser: Option<AgentId>,
    /// The most by which a driver's likely bound on a call has passed its estimate.
    pub overcount: f64,
}

impl BudgetLedger {
    pub fn new(budget: Budget, spent: Amount) -> Self {
        let (phases, commitments, summariser) = Default::default();
        Self { run: Account::new(budget, spent), phases, commitments, summariser, overcount: 1.0 }
    }
}

impl Scheduler {
    /// Extends the accounts to new phases and nodes.
    pub(super) fn plan_spending(&mut self, first_new: usize) {
        let (Some(ledger), graph) = (&mut self.ledger, &self.graph) else { return };
        for phase in &graph.phases()[ledger.phases.len()..] {
            ledger.phases.push(Account::new(phase.budget, Amount::default()));
        }
        let mut unpriced = None;
        for spec in &graph.agents()[first_new..] {
            if let Some(spent) = self.spent_before.remove(&spec.key) {
                ledger.phases[spec.phase.index()].settle(Amount::default(), spent);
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
        self.graph.ids().skip(first_new).for_each(|agent| self.set_aside_for(agent));
    }

    /// Whether a call's worst case fits. As a last resort it narrows `bounds` until it does: first
    /// the input to its likely bound, and then the output cap.
    ///
    /// Until a model's first reply shows what a router charges for it, calls go together only if
    /// they would fit at twice the list price.
    pub(super) fn funding_to_call(&self, agent: AgentId, bounds: &mut CallBounds) -> Funding {
        let Some(ledger) = &self.ledger else { return Funding::Now };
        let (spec, node) = (&self.graph[agent], &self.nodes[agent.index()]);
        let phase = &ledger.phases[spec.phase.index()];
        let free = (self.open_to(agent, ledger) - ledger.run.reserved)
            .smaller_of_each(phase.unspent() - phase.reserved);
        let (reserved, worst) =
            (ledger.run.reserved, self.at_worst(agent, bounds.input, bounds.output));
        let unknown_markup = match self.may_be_routed && !self.lanes[spec.model.index()].has_replied
        {
            true => Amount { tokens: 0, ..reserved + worst },
            false => Amount::default(),
        };
        if free.covers(worst + unknown_markup) {
            return Funding::Now;
        }
        if reserved != Amount::default() {
            return Funding::Later;
        }
        if !free.covers(worst) {
            bounds.input = node.size.likely_at_most;
        }
        let fits = |output: u64| free.covers(self.at_worst(agent, bounds.input, output));
        let ample = self.estimates[spec.role.index()].ample_output().max(LEAST_OUTPUT_CAP);
        let (mut enough, mut too_many) = (ample.min(bounds.output), bounds.output + 1);
        if !fits(enough) {
            return Funding::Never;
        }
        while enough + 1 < too_many {
            let middle = enough.midpoint(too_many);
            *(if fits(middle) { &mut enough } else { &mut too_many }) = middle;
        }
        bounds.output = enough;
        Funding::Now
    }

    pub(super) fn give_up_for_budget(&mut self, agent: AgentId) {
        self.release_slot(agent);
        let agent = self.graph.subject_of(agent).unwrap_or(agent);
        self.stop(StopReason::Budget, Halt::None, "the budget does not reach for every agent");
        let cause = Cause::new(CauseKind::Budget, "the budget did not reach");
        self.settle(agent, Outcome::Skipped(cause));
    }

    pub(super) fn reserve(&mut self, agent: AgentId, bounds: CallBounds) {
        let reserved =
            self.ledger.as_ref().map(|_| self.at_worst(agent, bounds.input, bounds.output));
        let Some((ledger, reserved)) = self.ledger.as_mut().zip(reserved) else { return };
        let (spec, node) = (&self.graph[agent], &mut self.nodes[agent.index()]);
        node.reserved = reserved;
        ledger.run.reserve(reserved);
        ledger.phases[spec.phase.index()].reserve(reserved);
        let overcount = node.size.likely_at_most as f64 / node.size.estimate.max(1) as f64;
        ledger.overcount = ledger.overcount.max(overcount);
        let account = ledger.run;
        self.announce_spending(account);
    }

    /// Swaps a call's reservation for what it was `billed`, and what is `doubtful` on top of that.
    pub(super) fn settle_reservation(&mut self, agent: AgentId, billed: Amount, doubtful: Amount) {
        let Some(ledger) = &mut self.ledger else { return };
        let (spec, reserved) =
            (&self.graph[agent], std::mem::take(&mut self.nodes[agent.index()].reserved));
        ledger.run.settle(reserved, billed + doubtful);
        ledger.phases[spec.phase.index()].settle(reserved, billed + doubtful);
        ledger.commitments.update(agent, spec, |row| row.billed = row.billed + billed);
        let account = ledger.run;
        self.announce_spending(account);
        if !account.limit.covers(account.spent) && !reserved.covers(billed) {
            let detail = format!(
                "the server billed `{}` for more than its call allowed, which passed the budget",
                self.graph[agent].key
            );
            self.stop(StopReason::Budget, Halt::NoNewCalls, detail);
        }
    }

    fn announce_spending(&mut self, Account { spent, reserved, .. }: Account) {
        self.emit(|_| EventKind::Spending {
            spent_usd: spent.usd,
            held_usd: reserved.usd,
            spent_tokens: spent.tokens,
            held_tokens: reserved.tokens,
        });
    }

    /// What is unspent and not set aside for a later phase.
    pub(super) fn open_to(&self, agent: AgentId, ledger: &BudgetLedger) -> Amount {
        ledger.run.unspent()
            - if self.is_in_last_phase(agent) { Amount::default() } else { self.set_aside(ledger) }
    }

    pub(super) fn is_in_last_phase(&self, agent: AgentId) -> bool {
        self.graph[agent].phase.index() + 1 == self.phases.len()
    }
}
