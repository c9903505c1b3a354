//! What a planner is asked to plan, and what it may propose.

use std::num::NonZeroU32;
use std::sync::Arc;

use fanout_core::plan::{Agent, PLANNER, Phase, Plan, Roles, WORKER};
use fanout_core::source::Problem;
use fanout_job::{Config, Source};

const LABEL_CHARS: usize = 24;

/// The two forms of plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Phases of agents.
    Phases,
    /// A graph of tasks.
    Tasks,
}

/// How a goal is planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strategy {
    /// The form to ask for.
    pub form: Form,
    /// The most rounds. After each, the planner sees the results and may add another.
    pub rounds: NonZeroU32,
}

impl From<Form> for Strategy {
    /// One round.
    fn from(form: Form) -> Self {
        Self { form, rounds: NonZeroU32::MIN }
    }
}

/// What a planner is asked to plan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Goal {
    /// The user's words.
    pub text: String,
    /// The form that is wanted. Later rounds must keep to that of the first.
    pub form: Form,
    /// Which round this is, from 1.
    pub round: u32,
    /// The plan of the earlier rounds. New agents may read its agents, and need other ids.
    pub so_far: Arc<Plan>,
    /// What those agents gave.
    pub results: Vec<Source>,
    /// The roles that the plan may name.
    pub roles: Roles,
    /// The names of the tools that it may hand out.
    pub tools: Vec<String>,
    /// The `system_prompt` of the `planner` role: the user's own advice on planning.
    pub advice: Option<Arc<str>>,
    /// The most agents that all rounds may have together.
    pub max_agents: usize,
}

/// What a planner comes to.
#[derive(Clone, Debug, PartialEq)]
pub enum Proposal {
    /// Run the phases or tasks of this plan next. Its other keys are not used.
    Run(Plan),
    /// The earlier rounds have met the goal.
    Enough,
    /// There is no plan, for this reason.
    Failed(String),
}

impl Goal {
    /// A planner may hand out no tool that the user has kept from workers.
    pub(crate) fn new(so_far: Arc<Plan>, form: Form, round: u32, config: &Config) -> Self {
        let listed = config.roles.get(WORKER).and_then(|role| role.tools.clone());
        Self {
            text: so_far.purpose().unwrap_or_default().to_owned(),
            form,
            round,
            so_far,
            results: Vec::new(),
            roles: config.roles.clone(),
            tools: listed.unwrap_or_else(|| config.tools.all().names()),
            advice: config.system_prompts.get(PLANNER).cloned(),
            max_agents: config.engine.agent_limit() as usize,
        }
    }

    /// All that is wrong with running the agents of `round` next.
    pub fn problems(&self, round: &Plan) -> Vec<Problem> {
        if round.needs_planning() {
            return vec![Problem::new(Vec::new(), "the plan has no agents", "add at least one")];
        }
        let mut problems = self.extended(round).problems(&self.roles, self.max_agents);
        let is_offered = |tool: &&String| self.tools.iter().any(|it| it.eq_ignore_ascii_case(tool));
        let tools = round.agents().flat_map(|agent| agent.tools.iter().flatten());
        problems.extend(tools.filter(|tool| !is_offered(tool)).map(|tool| {
            let help = format!("the tools are {:?}", self.tools);
            Problem::new(Vec::new(), format!("there is no tool {tool:?}"), help)
        }));
        problems
    }

    /// The plan so far, followed by the agents of `round`.
    pub(crate) fn extended(&self, round: &Plan) -> Plan {
        let mut plan = Plan::clone(&self.so_far);
        plan.phases.extend_from_slice(&round.phases);
        plan.tasks.extend_from_slice(&round.tasks);
        plan
    }
}

/// A plan of one worker, labelled with the start of its goal.
pub fn single_worker(goal: &str, form: Form) -> Plan {
    let first_line = goal.trim().lines().next().unwrap_or_default();
    let agents = vec![Agent {
        label: Some(first_line.chars().take(LABEL_CHARS).collect()),
        ..Agent::new("worker", goal)
    }];
    match form {
        Form::Tasks => Plan { tasks: agents, ..Plan::default() },
        Form::Phases => {
            let phase = Phase { title: "Work".into(), agents, ..Phase::default() };
            Plan { phases: vec![phase], ..Plan::default() }
        }
    }
}
