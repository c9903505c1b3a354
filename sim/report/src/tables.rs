//! Tables of a run's costs and losses, whether it is real or simulated.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fanout_core::{NodeKind, Usage, Usd};
use fanout_history::{Agent, Overview, group_by_cause};
use fanout_lab::words::{compact, cost, grouped};

use crate::facts::{self, AGENT_FIGURES};
use crate::page::{Block, Table};

const MAX_CAUSES: usize = 20;
const MAX_AGENTS: usize = 10;

pub fn by_phase(title: &'static str, run: &Overview) -> Block {
    costs([title, "Phase"], run.listed().map(|agent| (&*run.phases[agent.phase].title, agent)))
}

pub fn by_model(run: &Overview) -> Block {
    costs(["By model", "Model"], run.listed().map(|agent| (&*agent.model, agent)))
}

/// What each group of agents used, the costliest first.
fn costs<'a>(
    [title, head]: [&'static str; 2],
    agents: impl Iterator<Item = (&'a str, &'a Agent)>,
) -> Block {
    let mut sums = BTreeMap::new();
    for (group, Agent { tally, failed_calls, .. }) in agents {
        let (spent, usage, agents, calls) =
            sums.entry(group).or_insert((Some(Usd::ZERO), Usage::default(), 0, 0));
        *spent = spent.zip(tally.cost).map(|(sum, cost)| sum + cost);
        *usage += tally.usage;
        (*agents, *calls) = (*agents + 1, *calls + u64::from(tally.turns + failed_calls));
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(_, (spent, usage, ..))| Reverse((*spent, usage.output)));
    let rows = sums.into_iter().map(|(group, (spent, usage, agents, calls))| {
        let [input, cached, output] = [usage.input, usage.cached, usage.output].map(compact);
        [group.to_owned(), grouped(agents), grouped(calls), input, cached, output, cost(spent)]
    });
    let heads = [head, "Agents", "Calls", "In", "Cached", "Out", "Cost"];
    Block::Table(Table { is_half: true, ..Table::new(title, &heads, rows) })
}

pub fn costliest(run: &Overview) -> Block {
    let mut agents = Vec::from_iter(run.listed());
    agents.sort_by_key(|agent| Reverse((agent.tally.cost, agent.tally.usage.output)));
    let row = |it: &&Agent| [it.label.clone()].into_iter().chain(facts::agent_figures(it, run.now));
    let heads = [&["Agent"][..], &AGENT_FIGURES].concat();
    let rows = agents.iter().take(MAX_AGENTS).map(row);
    Block::Table(Table::new("The costliest agents", &heads, rows))
}

/// The agents that gave no answer, counted by cause, if there are any.
pub fn losses(run: &Overview) -> Option<Block> {
    let groups = group_by_cause(run.agents.iter().filter(|agent| agent.kind == NodeKind::Agent));
    let mut counts: Vec<_> = groups.iter().map(|it| (it.cause, it.agents.len() as u64)).collect();
    let others: u64 = counts.drain(counts.len().min(MAX_CAUSES)..).map(|(_, count)| count).sum();
    counts.extend((others > 0).then_some(("other causes", others)));
    let rows = counts.iter().map(|&(cause, count)| [cause.to_owned(), grouped(count)]);
    let table = Table::new("Lost agents, by cause", &["Cause", "Agents"], rows);
    (!counts.is_empty()).then_some(Block::Table(table))
}
