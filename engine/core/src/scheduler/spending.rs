//! Hard budgets, spent so that they buy finished work.
//!
//! Two checks do different jobs. Every call reserves its worst case, so no budget is ever passed.
//! Every start is weighed against what begun work is expected to need, so that money is not
//! spread over agents that could never finish.

use super::Scheduler;
use super::ending::Halt;
use crate::budget::{Amount, Purse};
use crate::{
    AgentId, Barrier, Budget, Cause, CauseKind, EventKind, NodeKind, OnFail, Outcome, Price,
    StopReason,
};

/// Before a role has made a call, the part of its output cap that a reply is taken to use.
const ASSUMED_OUTPUT_SHARE: u64 = 8;
/// However much a running agent has spent, it is expected to need this part of a usual one more.
const LEAST_REMAINING: f64 = 0.4;
/// How much agents are taken to vary in cost, as a part of the usual. Together they vary by its
/// multiple of the square root of their number.
const SIZE_SPREAD: f64 = 0.8;
/// Room for the label, or the failure marker, of each input.
const TOKENS_PER_INPUT: u64 = 40;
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
    run: Purse,
    phases: Vec<Purse>,
    /// Work that has begun, by phase and role.
    commitments: Vec<Commitment>,
    /// By node: its row of `commitments`, and the share of its inputs that have started.
    nodes: Vec<(usize, f64)>,
    /// Kept from earlier phases, so that the last can summarise what there is.
    holdback: Amount,
    /// The most by which a driver's safe count of a call has passed its estimate.
    overcount: f64,
}

#[derive(Debug)]
struct Commitment {
    /// One of its agents, to stand for all.
    sample: AgentId,
    running: u32,
    billed_to_running: Amount,
    /// Agents, in fractions, that will follow from those that have started.
    promised: f64,
}

impl Treasury {
    pub fn new(budget: Budget, spent: Amount) -> Self {
        let run = Purse::new(budget, spent);
        Self {
            run,
            phases: Vec::new(),
            commitments: Vec::new(),
            nodes: Vec::new(),
            holdback: Amount::default(),
            overcount: 1.0,
        }
    }

    pub fn unlimited() -> Self {
        Self::new(Budget::default(), Amount::default())
    }

    fn commitment(&mut self, agent: AgentId) -> &mut Commitment {
        &mut self.commitments[self.nodes[agent.index()].0]
    }

    fn keep_promise(&mut self, agent: AgentId) {
        let share = std::mem::take(&mut self.nodes[agent.index()].1);
        self.commitment(agent).promised -= share;
    }
}

impl Scheduler {
    /// Extends the accounts to new phases and nodes.
    pub(super) fn plan_spending(&mut self) {
        let Some(treasury) = &mut self.treasury else {
            return;
        };
        let graph = &self.graph;
        let new_phases = &graph.phases()[treasury.phases.len()..];
        treasury
            .phases
            .extend(new_phases.iter().map(|phase| Purse::new(phase.budget, Amount::default())));
        let mut unpriced = None;
        let first_new = treasury.nodes.len();
        for agent in graph.ids().skip(first_new) {
            let spec = &graph[agent];
            let is_alike = |row: &Commitment| {
                (graph[row.sample].phase, graph[row.sample].role) == (spec.phase, spec.role)
            };
            let row = treasury.commitments.iter().rposition(is_alike).unwrap_or_else(|| {
                treasury.commitments.push(Commitment {
                    sample: agent,
                    running: 0,
                    billed_to_running: Amount::default(),
                    promised: 0.0,
                });
                treasury.commitments.len() - 1
            });
            treasury.nodes.push((row, 0.0));
            if let Some(spent) = self.spent_before.remove(&spec.key) {
                treasury.phases[spec.phase.index()].settle(Amount::default(), spent);
            }
            let counts_dollars =
                self.settings.budget.usd.or(graph[spec.phase].budget.usd).is_some();
            if counts_dollars
                && graph[spec.model].price.is_none()
                && spec.kind != NodeKind::FinalReview
            {
                unpriced = Some(&graph[spec.model].name);
            }
        }
        if let Some(model) = unpriced {
            let detail = format!("a budget in dollars needs a price for `{model}`");
            self.stop(StopReason::Failed, Halt::Abort, detail);
        }
        self.graph.ids().skip(first_new).for_each(|agent| self.hold_back_for(agent));
    }

    /// Whether an agent can be expected to finish on what begun work leaves over.
    #[inline]
    pub(super) fn funding_to_start(&self, agent: AgentId) -> Funding {
        let Some(treasury) = &self.treasury else {
            return Funding::Now;
        };
        let spec = &self.graph[agent];
        let is_alone = self.counts.slots_taken == 0;
        let own = self.expected(agent).scaled(1.0 - treasury.nodes[agent.index()].1);
        // Beside others, leave room for the reservation that the last of their calls will need.
        let need = if is_alone { own } else { own + self.first_call_at_worst(agent) };
        let (mut for_run, mut for_phase) = (need, need);
        for row in treasury.commitments.iter().filter(|row| row.running > 0 || row.promised > 1e-6)
        {
            let (each, running) = (self.expected(row.sample), f64::from(row.running));
            let to_finish = (each.scaled(running) - row.billed_to_running)
                .larger_of_each(each.scaled(running * LEAST_REMAINING));
            let owed =
                to_finish + each.scaled(row.promised.max(0.0) + SIZE_SPREAD * running.sqrt());
            for_run = for_run + owed;
            if self.graph[row.sample].phase == spec.phase {
                for_phase = for_phase + owed;
            }
        }
        let fits = self.open_to(agent, treasury).covers(for_run)
            && treasury.phases[spec.phase.index()].unspent().covers(for_phase);
        // With no guess worth trusting, or for work that is begun already, the reservation decides.
        let is_worth_a_try = !self.outlooks[spec.role.index()].has_answers()
            || spec.kind != NodeKind::Agent
            || treasury.nodes[agent.index()].1 > 0.0;
        match (fits, is_alone) {
            (true, _) => Funding::Now,
            (false, false) => Funding::Later,
            (false, true) if is_worth_a_try => Funding::Now,
            (false, true) => Funding::Never,
        }
    }

    /// Whether a call's worst case fits. As a last resort, it lowers `max_tokens` until it does.
    #[inline]
    pub(super) fn funding_to_call(&self, agent: AgentId, max_tokens: &mut u64) -> Funding {
        let Some(treasury) = &self.treasury else {
            return Funding::Now;
        };
        let (spec, node) = (&self.graph[agent], &self.nodes[agent.index()]);
        let phase = &treasury.phases[spec.phase.index()];
        let free = (self.open_to(agent, treasury) - treasury.run.held)
            .smaller_of_each(phase.unspent() - phase.held);
        let fits = |output: u64| {
            free.covers(Amount::at_worst(self.price(agent), node.size.at_most, output))
        };
        if fits(*max_tokens) {
            return Funding::Now;
        }
        if treasury.run.held != Amount::default() {
            return Funding::Later;
        }
        let usual = self.outlooks[spec.role.index()].per_call().map_or(0, |call| call.tokens);
        let (mut enough, mut too_many) = ((2 * usual).max(LEAST_OUTPUT_CAP), *max_tokens);
        if enough >= too_many || !fits(enough) {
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
        self.settle(
            agent,
            Outcome::Skipped(Cause::new(CauseKind::Budget, "the budget did not reach")),
        );
    }

    /// Counts an agent that starts, and its share of its readers, as begun work.
    #[inline]
    pub(super) fn commit_to(&mut self, agent: AgentId) {
        let Some(treasury) = &mut self.treasury else {
            return;
        };
        let node = &self.nodes[agent.index()];
        treasury.keep_promise(agent);
        let row = treasury.commitment(agent);
        row.running += 1;
        row.billed_to_running = row.billed_to_running + node.billed();
        let readers = self
            .graph
            .dependents(agent)
            .iter()
            .filter(|reader| self.nodes[reader.index()].outcome.is_none());
        for &reader in readers.filter(|_| node.attempt == 1) {
            let share = 1.0 / self.graph[reader].dependencies().count() as f64;
            treasury.nodes[reader.index()].1 += share;
            treasury.commitment(reader).promised += share;
        }
    }

    #[inline]
    pub(super) fn release_commitment(&mut self, agent: AgentId) {
        let Some(treasury) = &mut self.treasury else {
            return;
        };
        let row = treasury.commitment(agent);
        row.running = row.running.saturating_sub(1);
        row.billed_to_running = row.billed_to_running - self.nodes[agent.index()].billed();
    }

    /// Follows a node's settling: it is owed nothing more, and its readers' inputs have grown.
    #[inline]
    pub(super) fn revise_spending(&mut self, agent: AgentId) {
        let Some(treasury) = &mut self.treasury else {
            return;
        };
        treasury.keep_promise(agent);
        for index in 0..self.graph.dependents(agent).len() {
            self.hold_back_for(self.graph.dependents(agent)[index]);
        }
    }

    #[inline]
    pub(super) fn reserve(&mut self, agent: AgentId, max_tokens: u64) {
        let Some(treasury) = &mut self.treasury else {
            return;
        };
        let (spec, node) = (&self.graph[agent], &mut self.nodes[agent.index()]);
        node.held =
            Amount::at_worst(self.graph[spec.model].price.as_ref(), node.size.at_most, max_tokens);
        treasury.run.hold(node.held);
        treasury.phases[spec.phase.index()].hold(node.held);
        treasury.overcount =
            treasury.overcount.max(node.size.at_most as f64 / node.size.estimate.max(1) as f64);
        let purse = treasury.run;
        self.announce_spending(purse);
    }

    #[inline]
    pub(super) fn settle_reservation(&mut self, agent: AgentId, billed: Amount) {
        let Some(treasury) = &mut self.treasury else {
            return;
        };
        let held = std::mem::take(&mut self.nodes[agent.index()].held);
        treasury.run.settle(held, billed);
        treasury.phases[self.graph[agent].phase.index()].settle(held, billed);
        let row = treasury.commitment(agent);
        row.billed_to_running = row.billed_to_running + billed;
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

    /// Raises the holdback to cover an agent, if it is in the last phase and can work on part of its inputs.
    fn hold_back_for(&mut self, agent: AgentId) {
        let spec = &self.graph[agent];
        let summarises = self.is_in_last_phase(agent)
            && spec.kind == NodeKind::Agent
            && spec.barrier != Barrier::Never
            && spec
                .inputs
                .first()
                .is_some_and(|&input| self.graph[input].on_fail == OnFail::Degrade);
        if summarises {
            let need = self.first_call_at_worst(agent);
            let Some(treasury) = &mut self.treasury else {
                return;
            };
            treasury.holdback = treasury
                .holdback
                .larger_of_each(need)
                .smaller_of_each(treasury.run.limit.scaled(0.5));
        }
    }

    /// What is unspent and not held back from this agent.
    fn open_to(&self, agent: AgentId, treasury: &Treasury) -> Amount {
        treasury.run.unspent()
            - if self.is_in_last_phase(agent) { Amount::default() } else { treasury.holdback }
    }

    fn is_in_last_phase(&self, agent: AgentId) -> bool {
        self.graph[agent].phase.index() + 1 == self.phases.len()
    }

    fn price(&self, agent: AgentId) -> Option<&Price> {
        self.graph[self.graph[agent].model].price.as_ref()
    }

    fn first_input(&self, agent: AgentId) -> u64 {
        let spec = &self.graph[agent];
        spec.prompt_tokens
            + self.nodes[agent.index()].input_tokens
            + TOKENS_PER_INPUT * spec.inputs.len() as u64
    }

    fn first_call_at_worst(&self, agent: AgentId) -> Amount {
        let overcount = self.treasury.as_ref().map_or(1.0, |treasury| treasury.overcount);
        let input = (self.first_input(agent) as f64 * overcount) as u64;
        Amount::at_worst(self.price(agent), input, self.graph[agent].max_tokens)
    }

    /// What an agent like this one is expected to come to.
    fn expected(&self, agent: AgentId) -> Amount {
        let spec = &self.graph[agent];
        let outlook = &self.outlooks[spec.role.index()];
        let assumed = || {
            Amount::at_worst(
                self.price(agent),
                self.first_input(agent),
                spec.max_tokens / ASSUMED_OUTPUT_SHARE,
            )
        };
        outlook.per_call().unwrap_or_else(assumed).scaled(outlook.calls(spec))
    }
}
