//! Spending a budget so that it buys finished work. Every start is weighed against what begun work
//! is expected to need, so that money is not spread over agents that could never finish.

use std::collections::BTreeMap;

use super::Scheduler;
use super::spending::{BudgetLedger, Funding};
use crate::budget::Account;
use crate::{
    AgentId, AgentSpec, Amount, Barrier, Budget, NodeKind, OnFail, Outcome, PhaseId, RoleId, Tally,
    Usd,
};

/// The most calls that an agent is assumed to make, however high its cap on turns.
const MOST_ASSUMED_CALLS: u32 = 1000;
/// Before a role has made a call, the part of its output cap that a reply is taken to use.
const ASSUMED_OUTPUT_SHARE: u64 = 8;
/// However much a running agent has spent, it is expected to need this part of a usual one more.
const LEAST_REMAINING: f64 = 0.4;
/// The standard deviation of an agent's cost, as a share of the mean. That of a sum grows with
/// the square root of the number of agents.
const SIZE_SPREAD: f64 = 0.8;
/// While this part of a budget is free, an agent is tried whatever it is expected to cost.
const WORTH_A_TRY: f64 = 0.1;
/// A job that costs at most this part of its budget finishes.
const SURE_TO_FIT: f64 = 0.8;
/// The most of a budget that is kept for the last phase: in all, and for its reply.
const MOST_SET_ASIDE: f64 = 0.5;
const MOST_SET_ASIDE_FOR_OUTPUT: f64 = 0.08;
/// The most by which a long input's likely bound passes its estimate.
const MOST_OVERCOUNT: f64 = 1.5;
/// Room for the label, or the failure marker, of each input.
const TOKENS_PER_INPUT: u64 = 40;
/// Shares of an agent are in fixed point, so that sums cancel exactly.
const FIXED_POINT_ONE: u64 = 1 << 32;

/// What to expect of a role's agents, from those that have run so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CostEstimate {
    /// Successful calls, of finished and running agents alike.
    calls: u32,
    billed: Amount,
    answers: u32,
    longest_reply: u64,
}

/// The calls that an agent is taken to need before any of its role has answered.
pub(super) fn assumed_calls(spec: &AgentSpec) -> u32 {
    if spec.has_tools { spec.max_turns.div_ceil(2).clamp(1, MOST_ASSUMED_CALLS) } else { 1 }
}

impl CostEstimate {
    pub fn on_reply(&mut self, billed: Amount, is_answer: bool) {
        self.calls += 1;
        self.billed = self.billed + billed;
        self.answers += u32::from(is_answer);
        self.longest_reply = self.longest_reply.max(billed.tokens);
    }

    /// An earlier try's agent says as much about its role as one of this try's.
    pub fn on_replay(&mut self, tally: Tally) {
        self.calls += tally.turns;
        self.billed = self.billed
            + Amount { usd: tally.cost.unwrap_or_default(), tokens: tally.usage.output };
        self.answers += u32::from(tally.turns > 0);
        self.longest_reply = self.longest_reply.max(tally.answer_tokens());
    }

    /// An output cap that the role's replies are unlikely to meet.
    pub fn ample_output(&self) -> u64 {
        let usual = self.per_call().map_or(0, |call| call.tokens);
        (2 * usual).min(self.longest_reply + self.longest_reply / 4)
    }

    /// Calls per agent. Short agents end first, so the mean of finished ones would run low;
    /// calls per answer counts the unfinished ones too.
    fn calls(&self, spec: &AgentSpec) -> f64 {
        let calls = match self.answers {
            0 => f64::from(self.calls + assumed_calls(spec)),
            answers => f64::from(self.calls) / f64::from(answers),
        };
        calls.min(f64::from(spec.max_turns.max(1)))
    }

    /// What a call comes to on average, once there has been one.
    fn per_call(&self) -> Option<Amount> {
        (self.calls > 0).then(|| self.billed.scaled(1.0 / f64::from(self.calls)))
    }
}

/// Work that has begun, by phase and role. A row lasts only while it has some.
#[derive(Debug, Default)]
pub(super) struct Commitments(BTreeMap<(PhaseId, RoleId), Commitment>);

#[derive(Debug, Default)]
pub(super) struct Commitment {
    /// One of its agents, to stand for all.
    sample: AgentId,
    running: u32,
    /// What the running ones have come to.
    pub billed: Amount,
    /// Agents, in fixed point, that will follow from those that have started.
    committed_share: u64,
}

impl Commitments {
    pub fn update(
        &mut self,
        agent: AgentId,
        spec: &AgentSpec,
        change: impl FnOnce(&mut Commitment),
    ) {
        let key = (spec.phase, spec.role);
        let row = self.0.entry(key).or_insert(Commitment { sample: agent, ..Default::default() });
        change(row);
        if (row.running, row.committed_share) == (0, 0) {
            self.0.remove(&key);
        }
    }
}

impl Commitment {
    /// What it will still need, if an agent usually comes to `each`.
    fn owed(&self, each: Amount) -> Amount {
        let running = f64::from(self.running);
        let to_finish = (each.scaled(running) - self.billed)
            .larger_of_each(each.scaled(running * LEAST_REMAINING));
        to_finish + each.scaled(agents_in(self.committed_share) + SIZE_SPREAD * running.sqrt())
    }
}

fn agents_in(parts: u64) -> f64 {
    parts as f64 / FIXED_POINT_ONE as f64
}

impl Scheduler {
    /// Whether an agent can be expected to finish on what begun work leaves over.
    pub(super) fn funding_to_start(&self, agent: AgentId) -> Funding {
        let Some(ledger) = &self.ledger else { return Funding::Now };
        let (spec, committed_share) =
            (&self.graph[agent], self.nodes[agent.index()].committed_share);
        let is_alone = self.counts.slots_taken == 0;
        let own = self.expected(agent).scaled(1.0 - agents_in(committed_share));
        // Beside others, leave room for the reservation that the last of their calls will need.
        let need = if is_alone { own } else { own + self.first_call_at_worst(agent) };
        let (mut for_run, mut for_phase) = (Amount::default(), Amount::default());
        for (&(phase, _), row) in &ledger.commitments.0 {
            let owed = row.owed(self.expected_of(row));
            for_run = for_run + owed;
            if phase == spec.phase {
                for_phase = for_phase + owed;
            }
        }
        let (run, phase) = (&ledger.run, &ledger.phases[spec.phase.index()]);
        let fits = self.open_to(agent, ledger).covers(for_run + need)
            && phase.unspent().covers(for_phase + need);
        let has_plenty = |account: &Account, owed: Amount| {
            (account.unspent() - owed).covers(account.limit.scaled(WORTH_A_TRY))
        };
        // With no guess worth trusting, or for work that is begun already, the reservation decides.
        let is_worth_a_try = self.estimates[spec.role.index()].answers == 0
            || spec.kind != NodeKind::Agent
            || committed_share > 0
            || (has_plenty(run, for_run) && has_plenty(phase, for_phase));
        match (fits, is_alone) {
            (true, _) => Funding::Now,
            (false, false) => Funding::Later,
            (false, true) if is_worth_a_try => Funding::Now,
            (false, true) => Funding::Never,
        }
    }

    /// Whether an agent follows from begun work, in a run that its budget may cut short. The money
    /// then goes to whole chains, and what each role costs is known early.
    pub(super) fn goes_before_new_work(&self, agent: AgentId) -> bool {
        let Some(ledger) = &self.ledger else { return false };
        let spec = &self.graph[agent];
        let inputs = spec.dependencies().map(|input| self.nodes[input.index()].billed());
        let each = inputs.fold(self.expected(agent), Amount::larger_of_each);
        self.nodes[agent.index()].committed_share > 0
            && !ledger.run.unspent().covers(each.scaled(self.counts.unsettled.into()))
    }

    /// Counts an agent that starts, and its share of its readers, as begun work.
    pub(super) fn commit_to(&mut self, agent: AgentId) {
        self.commit_running(agent);
        let Some(ledger) = &mut self.ledger else { return };
        let node = &self.nodes[agent.index()];
        let readers = if node.attempt == 1 { self.graph.dependents(agent) } else { &[] };
        for &reader in readers {
            let (spec, node) = (&self.graph[reader], &mut self.nodes[reader.index()]);
            if node.outcome.is_none() {
                let share = FIXED_POINT_ONE / spec.dependencies().count() as u64;
                node.committed_share += share;
                ledger.commitments.update(reader, spec, |row| row.committed_share += share);
            }
        }
    }

    pub(super) fn commit_running(&mut self, agent: AgentId) {
        let Some(ledger) = &mut self.ledger else { return };
        let node = &mut self.nodes[agent.index()];
        ledger.commitments.update(agent, &self.graph[agent], |row| {
            row.committed_share -= std::mem::take(&mut node.committed_share);
            row.running += 1;
            row.billed = row.billed + node.billed();
        });
    }

    pub(super) fn release_commitment(&mut self, agent: AgentId) {
        let Some(ledger) = &mut self.ledger else { return };
        ledger.commitments.update(agent, &self.graph[agent], |row| {
            // It may have started before the first budget joined the run.
            row.running = row.running.saturating_sub(1);
            row.billed = row.billed - self.nodes[agent.index()].billed();
        });
    }

    /// Follows a node's settling: it is owed nothing more, and its readers' inputs have grown.
    pub(super) fn revise_spending(&mut self, agent: AgentId) {
        let Some(ledger) = &mut self.ledger else { return };
        let committed_share = std::mem::take(&mut self.nodes[agent.index()].committed_share);
        ledger
            .commitments
            .update(agent, &self.graph[agent], |row| row.committed_share -= committed_share);
        for index in 0..self.graph.dependents(agent).len() {
            self.set_aside_for(self.graph.dependents(agent)[index]);
        }
    }

    /// Sets money aside for an agent of the last phase that can work on part of its inputs.
    pub(super) fn set_aside_for(&mut self, agent: AgentId) {
        let spec = &self.graph[agent];
        let can_do_without = |&input: &AgentId| self.graph[input].on_fail == OnFail::Degrade;
        let summarises = self.is_in_last_phase(agent)
            && spec.kind == NodeKind::Agent
            && spec.barrier != Barrier::Never
            && spec.inputs.first().is_some_and(can_do_without);
        let so_far = self.ledger.as_ref().and_then(|ledger| ledger.summariser);
        let is_largest =
            so_far.is_none_or(|other| self.first_input(agent) > self.first_input(other));
        if let Some(ledger) = self.ledger.as_mut().filter(|_| summarises && is_largest) {
            ledger.summariser = Some(agent);
        }
    }

    /// What the summariser's first call needs, given the answers that it would read by now.
    pub(super) fn set_aside(&self, ledger: &BudgetLedger) -> Amount {
        let Some(agent) = ledger.summariser else { return Amount::default() };
        let (spec, limit) = (&self.graph[agent], ledger.run.limit);
        let overcount = match self.lanes[spec.model.index()].has_replied {
            true => 1.0,
            false => ledger.overcount.min(MOST_OVERCOUNT),
        };
        let input = self.at_worst(agent, (self.first_input(agent) as f64 * overcount) as u64, 0);
        let output = self.at_worst(agent, 0, spec.max_tokens);
        (input + output.smaller_of_each(limit.scaled(MOST_SET_ASIDE_FOR_OUTPUT)))
            .smaller_of_each(limit.scaled(MOST_SET_ASIDE))
    }

    /// About what the agents that were skipped would cost, with those that would run again to read
    /// them. There is none if no agent was skipped.
    pub(super) fn cost_to_finish(&self) -> Option<Amount> {
        let is_skipped =
            |agent: &AgentId| matches!(self.outcome(*agent), Some(Outcome::Skipped(_)));
        let cost = |agent: AgentId| {
            let (spec, node) = (&self.graph[agent], &self.nodes[agent.index()]);
            let missing = spec.inputs.iter().copied().filter(is_skipped);
            let unread = missing.map(|input| self.usual_output(input)).reduce(|sum, it| sum + it);
            match is_skipped(&agent) {
                true => Some(self.expected(agent)),
                false => Some(node.billed() + self.at_list_price(agent, unread?, 0)),
            }
        };
        self.graph.ids().filter_map(cost).reduce(|sum, cost| sum + cost)
    }

    /// Those of the run's limits that are too low for the `rest`, each raised far enough.
    pub(super) fn budget_to_finish(&self, rest: Amount) -> Option<Budget> {
        let in_all = self.ledger.as_ref()?.run.spent + rest;
        let calls = self.graph.ids().map(|agent| self.first_call_at_worst(agent));
        let largest_call = calls.reduce(Amount::larger_of_each)?;
        let needed = in_all.scaled(1.0 / SURE_TO_FIT).larger_of_each(in_all + largest_call);
        let Budget { usd, tokens } = self.settings.budget;
        let raised = Budget {
            usd: usd.filter(|&usd| usd < needed.usd).and(Some(needed.usd)),
            tokens: tokens.filter(|&tokens| tokens < needed.tokens).and(Some(needed.tokens)),
        };
        raised.is_limited().then_some(raised)
    }

    pub(super) fn describe_cost_to_finish(&self, rest: Amount) -> String {
        let spent = self.ledger.as_ref().map_or(Amount::default(), |it| it.run.spent);
        // A script or a planner may have more agents to come.
        let about = if self.sealed { "about" } else { "at least" };
        let mut costs = Vec::new();
        if rest.usd > Usd::ZERO {
            costs.push(format!("{} more ({} in all)", rest.usd, (spent + rest).usd));
        }
        if self.settings.budget.tokens.is_some() || costs.is_empty() {
            let in_all = (spent + rest).tokens;
            costs.push(format!("{} more output tokens ({in_all} in all)", rest.tokens));
        }
        format!("finishing would cost {about} {}", costs.join(" and "))
    }

    fn first_input(&self, agent: AgentId) -> u64 {
        let (spec, node) = (&self.graph[agent], &self.nodes[agent.index()]);
        spec.prompt_tokens + node.input_tokens + TOKENS_PER_INPUT * spec.inputs.len() as u64
    }

    fn first_call_at_worst(&self, agent: AgentId) -> Amount {
        self.at_worst(agent, self.first_input(agent), self.graph[agent].max_tokens)
    }

    /// The length of a reply of this agent's: as in its role, or else as in the run so far.
    fn usual_output(&self, agent: AgentId) -> u64 {
        let (spec, total) = (&self.graph[agent], self.counts.total.usage.output);
        let in_role = self.estimates[spec.role.index()].per_call().map(|call| call.tokens);
        let seen = in_role.or(total.checked_div(self.counts.calls.ok));
        seen.unwrap_or(spec.max_tokens / ASSUMED_OUTPUT_SHARE).min(spec.max_tokens)
    }

    /// What an agent like this one is expected to come to.
    fn expected(&self, agent: AgentId) -> Amount {
        let spec = &self.graph[agent];
        let estimate = &self.estimates[spec.role.index()];
        let assumed =
            || self.at_list_price(agent, self.first_input(agent), self.usual_output(agent));
        estimate.per_call().unwrap_or_else(assumed).scaled(estimate.calls(spec))
    }

    /// What each agent of begun work is expected to come to. A role that has yet to start counts
    /// for its least, as a guess that ran high would turn away agents that the budget covers.
    fn expected_of(&self, row: &Commitment) -> Amount {
        let role = self.graph[row.sample].role;
        match (row.running, self.estimates[role.index()].calls) {
            (0, 0) => self.at_cached_price(row.sample, self.first_input(row.sample)),
            _ => self.expected(row.sample),
        }
    }
}
