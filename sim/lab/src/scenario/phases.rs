//! The `[[phase]]` tables: a plan given by its shape alone.

use std::collections::HashMap;
use std::num::NonZeroU64;

use fanout_core::path;
use fanout_core::plan::{Agent, Phase, Plan, Roles, WORKER};
use fanout_core::source::{Count, Dollars, Problem};
use schemars::JsonSchema;
use serde::Deserialize;

/// A few lines can ask for any size, so these bound the memory that they take.
const MAX_AGENTS: u64 = 1_000_000;
const MAX_INPUTS: u64 = 10_000_000;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PhaseTable {
    title: String,
    role: Option<String>,
    agents: Option<Count>,
    inputs: Inputs,
    model: Option<String>,
    budget_usd: Option<Dollars>,
    budget_tokens: Option<Count>,
}

/// Which earlier agents each agent of a phase reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Inputs {
    #[default]
    None,
    Paired,
    All,
    Earlier,
}

impl PhaseTable {
    fn size(&self) -> u64 {
        self.agents.map_or(0, |count| count.0)
    }

    pub fn role(&self) -> &str {
        self.role.as_deref().unwrap_or(WORKER)
    }

    /// The ids that agent `index` reads, of the phases `before` this one.
    fn inputs(&self, index: usize, before: &[Phase]) -> Vec<String> {
        let last = before.last().map_or(&[][..], |phase| &phase.agents);
        let id = |agent: &Agent| agent.id.clone();
        match self.inputs {
            Inputs::None => Vec::new(),
            Inputs::Paired => vec![id(&last[index % last.len()])],
            Inputs::All => last.iter().map(id).collect(),
            Inputs::Earlier => before.iter().flat_map(|phase| &phase.agents).map(id).collect(),
        }
    }
}

pub(super) fn problems(phases: &[PhaseTable], roles: &Roles, max_agents: u32) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (number, phase) in phases.iter().enumerate() {
        let mut note = |key, message: &str, help: &str| {
            problems.push(Problem::new(path!["phase", number, key], message, help))
        };
        if phase.agents.is_none() {
            note("agents", "this phase has no `agents`", "say how many it has");
        }
        if number == 0 && phase.inputs != Inputs::None {
            note("inputs", "the first phase has nothing to read", "remove `inputs`");
        }
        if roles.spelling(phase.role()).is_none() {
            problems.push(roles.unknown(phase.role(), path!["phase", number, "role"]));
        }
    }
    problems.extend(size_problem(phases, max_agents.into()));
    problems
}

/// Placed at the first phase that takes the scenario over a limit.
fn size_problem(phases: &[PhaseTable], max_agents: u64) -> Option<Problem> {
    let total = phases.iter().map(PhaseTable::size).fold(0, u64::saturating_add);
    let (mut earlier, mut last, mut inputs) = (0, 0, 0);
    for (number, phase) in phases.iter().enumerate() {
        let problem = |key, message: String, help: &str| {
            Some(Problem::new(path!["phase", number, key], message, help))
        };
        if earlier + phase.size() > max_agents.min(MAX_AGENTS) {
            if total > MAX_AGENTS {
                let message = format!("the scenario has more than {MAX_AGENTS} agents");
                return problem("agents", message, "simulate a part of the job");
            }
            let message =
                format!("the scenario has {total} agents, and `max_agents` is {max_agents}");
            return problem(
                "agents",
                message,
                &format!("set `max_agents = {total}` under [engine]"),
            );
        }
        inputs += match phase.inputs {
            Inputs::None | Inputs::Paired => 0,
            Inputs::All => phase.size() * last,
            Inputs::Earlier => phase.size() * earlier,
        };
        if inputs > MAX_INPUTS {
            let message = format!("the agents read more than {MAX_INPUTS} inputs in all");
            return problem("inputs", message, "use `paired`, or fewer readers");
        }
        (earlier, last) = (earlier + phase.size(), phase.size());
    }
    None
}

/// The plan of phases that have no [`problems`]. Its agents are named by role: `judge-7`.
pub(super) fn plan(tables: &[PhaseTable], roles: &Roles) -> Plan {
    let mut phases = Vec::new();
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for table in tables {
        let role = roles.spelling(table.role()).unwrap_or(WORKER);
        let count = counts.entry(role).or_default();
        let agents = (0..table.size() as usize).map(|index| Agent {
            role: Some(role.to_owned()),
            model: table.model.clone(),
            inputs_from: table.inputs(index, &phases),
            ..Agent::new(format!("{role}-{}", *count + index + 1), "")
        });
        let agents: Vec<Agent> = agents.collect();
        *count += agents.len();
        phases.push(Phase {
            title: table.title.clone(),
            budget_usd: table.budget_usd.map(|usd| usd.0),
            budget_tokens: table.budget_tokens.and_then(|tokens| NonZeroU64::new(tokens.0)),
            agents,
        });
    }
    Plan { phases, ..Plan::default() }
}
