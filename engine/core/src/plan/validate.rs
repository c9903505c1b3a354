//! The rules that a plan must meet before any call is made.

use std::collections::{HashMap, HashSet};

use super::{Acceptance, Agent, FINAL_REVIEW, PLANNING, Plan, Roles, order::Order};
use crate::path;
use crate::source::{PathSegment, Problem, nearest, quoted};

/// Looking for a near id costs a pass over the plan, so only this many problems get one.
const MAX_SUGGESTIONS: usize = 20;

/// No more are kept than anyone would read.
const MAX_PROBLEMS: usize = 1000;

/// The words in which the two forms of plan differ.
struct Form {
    noun: &'static str,
    prompt: &'static str,
    inputs: &'static str,
}

const PHASED: Form = Form { noun: "agent", prompt: "prompt", inputs: "inputsFrom" };
const GRAPH: Form = Form { noun: "task", prompt: "goal", inputs: "dependsOn" };

/// An agent, and where the plan has it.
#[derive(Clone, Copy)]
struct Placed<'a> {
    agent: &'a Agent,
    /// `None` for a task.
    phase: Option<usize>,
    index: usize,
}

impl Placed<'_> {
    fn form(&self) -> &'static Form {
        if self.phase.is_some() { &PHASED } else { &GRAPH }
    }

    fn path(&self, within: Vec<PathSegment>) -> Vec<PathSegment> {
        let own = match self.phase {
            Some(phase) => path!["phases", phase, "agents", self.index],
            None => path!["tasks", self.index],
        };
        [own, within].concat()
    }

    fn name(&self) -> String {
        match self.agent.id.trim() {
            "" => format!("this {}", self.form().noun),
            _ => format!("{} {}", self.form().noun, quoted(&self.agent.id)),
        }
    }
}

pub(super) fn problems(plan: &Plan, roles: &Roles, max_agents: usize) -> Vec<Problem> {
    let phases = plan.phases.iter().enumerate();
    let phased = phases.flat_map(|(number, phase)| placed(&phase.agents, Some(number)));
    let agents: Vec<Placed<'_>> = phased.chain(placed(&plan.tasks, None)).collect();
    let mut checker = Checker { agents: &agents, by_id: HashMap::new(), problems: Vec::new() };
    checker.check_outline(plan);
    checker.check_size(max_agents);
    checker.check_ids();
    for &agent in &agents {
        checker.check_agent(agent, roles);
        checker.check_inputs(agent);
    }
    checker.check_cycles(&plan.tasks);
    checker.problems
}

fn placed(agents: &[Agent], phase: Option<usize>) -> impl Iterator<Item = Placed<'_>> {
    agents.iter().enumerate().map(move |(index, agent)| Placed { agent, phase, index })
}

struct Checker<'a> {
    agents: &'a [Placed<'a>],
    by_id: HashMap<&'a str, Placed<'a>>,
    problems: Vec<Problem>,
}

impl<'a> Checker<'a> {
    fn note(
        &mut self,
        path: Vec<PathSegment>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(Problem::new(path, message, help));
        }
    }

    fn check_outline(&mut self, plan: &Plan) {
        let has_goal = plan.goal.as_ref().is_some_and(|goal| !goal.trim().is_empty());
        if plan.needs_planning() && !has_goal {
            let help = "give it `phases` with at least one agent each, or `tasks`, or a `goal` to be planned";
            self.note(path!["phases"], "the plan has no phases", help);
        }
        if !plan.phases.is_empty() && !plan.tasks.is_empty() {
            self.note(path!["tasks"], "the plan has both `phases` and `tasks`", "keep one of them");
        }
        for (number, phase) in plan.phases.iter().enumerate() {
            if phase.agents.is_empty() {
                let name = match phase.title.as_str() {
                    "" => (number + 1).to_string(),
                    title => quoted(title),
                };
                let help = "add an agent, or remove the phase";
                self.note(
                    path!["phases", number, "agents"],
                    format!("phase {name} is empty"),
                    help,
                );
            }
            if phase.budget_usd.is_some_and(|usd| !usd.is_finite() || usd <= 0.0) {
                let help = "leave it out for no limit";
                self.note(
                    path!["phases", number, "budgetUsd"],
                    "a budget must be above zero",
                    help,
                );
            }
        }
        self.check_acceptance(&plan.acceptance, |within| within);
    }

    fn check_acceptance(
        &mut self,
        acceptance: &Acceptance,
        place: impl Fn(Vec<PathSegment>) -> Vec<PathSegment>,
    ) {
        match acceptance {
            Acceptance::Contains { any_of }
                if any_of.is_empty() || any_of.contains(&String::new()) =>
            {
                let help = "list texts that are not empty, as in \"anyOf\": [\"PASS\"]";
                self.note(
                    place(path!["acceptance", "anyOf"]),
                    "`contains` needs text to look for",
                    help,
                );
            }
            Acceptance::LlmJudge { rubric } if rubric.trim().is_empty() => {
                let help = "say what the output must do to be accepted";
                self.note(
                    place(path!["acceptance", "rubric"]),
                    "`llm-judge` needs a `rubric`",
                    help,
                );
            }
            _ => {}
        }
    }

    fn check_size(&mut self, max_agents: usize) {
        if let Some(first_over) = self.agents.get(max_agents) {
            let (count, noun) = (self.agents.len(), first_over.form().noun);
            self.note(
                first_over.path(path![]),
                format!("the plan has {count} {noun}s, and `max_agents` is {max_agents}"),
                format!("split the plan, or raise the limit with `--max-agents {count}`"),
            );
        }
    }

    fn check_ids(&mut self) {
        for &placed in self.agents {
            let (id, noun) = (placed.agent.id.as_str(), placed.form().noun);
            let (message, help) = if id.trim().is_empty() {
                (
                    format!("this {noun} has no `id`"),
                    "give it a short name that no other has".into(),
                )
            } else if id == FINAL_REVIEW || id.starts_with(PLANNING) || id.ends_with("#critic") {
                let message = format!("the id {} is kept for reviews and planners", quoted(id));
                (message, "choose another".into())
            } else if self.by_id.contains_key(id) {
                (
                    format!("duplicate id {}", quoted(id)),
                    format!("give each {noun} an id of its own"),
                )
            } else {
                self.by_id.insert(id, placed);
                continue;
            };
            self.note(placed.path(path!["id"]), message, help);
        }
    }

    fn check_agent(&mut self, placed: Placed<'a>, roles: &Roles) {
        let (agent, prompt) = (placed.agent, placed.form().prompt);
        if agent.prompt.trim().is_empty() {
            let message = format!("{} has no `{prompt}`", placed.name());
            self.note(placed.path(path![prompt]), message, "say what it should do");
        }
        if roles.get(agent.role()).is_none() {
            let Problem { path, message, help } =
                roles.unknown(agent.role(), placed.path(path!["role"]));
            self.note(path, message, help);
        }
        let texts = [&agent.model, &agent.agent_type, &agent.compensation];
        for (key, text) in ["model", "agentType", "compensation"].into_iter().zip(texts) {
            if text.as_ref().is_some_and(|text| text.trim().is_empty()) {
                let help = "fill it in, or leave it out";
                self.note(placed.path(path![key]), format!("`{key}` is blank"), help);
            }
        }
        self.check_acceptance(&agent.acceptance, |within| placed.path(within));
    }

    fn check_inputs(&mut self, reader: Placed<'a>) {
        let mut seen = HashSet::new();
        for (index, id) in reader.agent.inputs_from.iter().enumerate() {
            let (fault, help) =
                match self.by_id.get(id.as_str()).map(|input| input.phase.zip(reader.phase)) {
                    _ if !seen.insert(id) => (" twice", "name it once".to_owned()),
                    None => (", which does not exist", self.help_for_unknown(id, reader)),
                    Some(Some(_)) if *id == reader.agent.id => {
                        (", which is itself", "name an agent of an earlier phase".to_owned())
                    }
                    Some(Some((written, read))) if written >= read => (
                        ", which is not in an earlier phase",
                        format!("move {} to a later phase than {}", reader.name(), quoted(id)),
                    ),
                    Some(_) => continue,
                };
            let verb = if reader.phase.is_some() { "reads" } else { "depends on" };
            let message = format!("{} {verb} {}{fault}", reader.name(), quoted(id));
            self.note(reader.path(path![reader.form().inputs, index]), message, help);
        }
    }

    fn help_for_unknown(&self, id: &str, reader: Placed<'_>) -> String {
        let legal =
            self.agents.iter().filter(|other| reader.phase.is_none() || other.phase < reader.phase);
        let ids =
            legal.map(|other| other.agent.id.as_str()).filter(|other| *other != reader.agent.id);
        let near = (self.problems.len() < MAX_SUGGESTIONS).then(|| nearest(id, ids)).flatten();
        match (near, reader.phase) {
            (Some(near), _) => format!("did you mean {}?", quoted(near)),
            (None, Some(_)) => "name the id of an agent in an earlier phase".to_owned(),
            (None, None) => "name the id of another task".to_owned(),
        }
    }

    fn check_cycles(&mut self, tasks: &[Agent]) {
        for cycle in Order::of(tasks).cycles {
            let ids: Vec<String> =
                cycle.iter().chain(cycle.first()).map(|&task| quoted(&tasks[task].id)).collect();
            let message = format!("dependency cycle: {}", ids.join(" → "));
            let help = "each waits for the next, so none can start; remove one dependency";
            self.note(path!["tasks", cycle[0], "dependsOn"], message, help);
        }
    }
}
