//! From a scenario to what the virtual-time driver runs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use fanout_core::plan::{Acceptance, Agent, FINAL_REVIEW, Lowered, PLANNING, Plan};
use fanout_core::{AgentSpec, NodeKind};
use fanout_job::{JobError, prompt};
use fanout_provider::TokenCounter;

use super::measure::{AgentGroup, Request};
use super::sizes::CRITIC;
use super::{Scenario, Workload, unplanned};
use crate::script::ScriptForecaster;
use crate::{Experiment, Forecaster, KnownSizes, Rejection};

impl Scenario {
    /// What simulates this scenario under any settings and seed.
    pub fn forecaster(&self) -> Box<dyn Forecaster> {
        match &self.workload {
            Workload::Plan(plan) => Box::new(self.experiment(plan)),
            Workload::Script(job) => Box::new(ScriptForecaster::new(self, job.clone())),
        }
    }

    /// A plan in this scenario's environment.
    ///
    /// # Panics
    /// If the plan is not valid under the scenario's settings.
    pub fn experiment(&self, plan: &Plan) -> Experiment {
        self.resolve(plan).expect("the plan was checked").0
    }

    /// The kinds of agent that the job has.
    pub(super) fn groups(&self) -> BTreeSet<AgentGroup> {
        match &self.workload {
            Workload::Plan(plan) => self.resolve(plan).expect("the plan was checked").1,
            Workload::Script(job) => ScriptForecaster::new(self, job.clone()).groups,
        }
    }

    pub(super) fn resolve(
        &self,
        plan: &Plan,
    ) -> Result<(Experiment, BTreeSet<AgentGroup>), JobError> {
        let (mut resolver, purpose) = (self.resolver(), plan.purpose().map(Arc::<str>::from));
        let (mut stated, mut groups, mut known) = (HashMap::new(), BTreeSet::new(), Vec::new());
        // The node before this one, if that has a critic: its id and prompt.
        let mut judged: Option<(String, String)> = None;
        let mut resolve = |agent: &Agent| {
            let (mut resolved, instructions) = resolver.resolve(agent, purpose.clone())?;
            let subject = judged.take();
            if matches!(agent.acceptance, Acceptance::LlmJudge { .. }) {
                judged = Some((agent.id.clone(), agent.prompt.clone()));
            }
            let role = if subject.is_some() { CRITIC.into() } else { instructions.role.clone() };
            let stated = *stated.entry(role.clone()).or_insert_with(|| self.stated_sizes(&role));
            let max_tokens = resolved.role.max_tokens.get().into();
            let mut request = Request::new(&mut resolver, instructions, max_tokens, stated);
            let sizes = match subject {
                Some((task, goal)) => {
                    request.preamble = TokenCounter::of(prompt::CRITIC_PROMPT);
                    let question = prompt::critic_question(&goal, &agent.prompt, false);
                    KnownSizes {
                        is_single_call: true,
                        ..request.sizes(&[task], || TokenCounter::of(&question))
                    }
                }
                // The planner, and the agents of `[[phase]]` tables, have only their role's sizes.
                None if agent.prompt.is_empty() => KnownSizes::default(),
                None => request.sizes(&agent.inputs_from, || TokenCounter::of(&agent.prompt)),
            };
            if sizes.first_input.is_none() {
                let text = if agent.id == PLANNING && !stated.has_prompt {
                    plan.purpose()
                } else {
                    Some(&*agent.prompt)
                };
                resolved.prompt_tokens = stated.first_call(text.unwrap_or_default().len());
            }
            if agent.id != FINAL_REVIEW {
                let written =
                    resolved.role.model.clone().or_else(|| resolver.config().model.clone());
                groups.insert(AgentGroup::new(role, sizes, written, &resolved.model));
            }
            known.push(sizes);
            Ok::<_, JobError>(resolved)
        };
        let Lowered { graph, agents } = if plan.needs_planning() {
            let mut lowered = Lowered::default();
            let planner = lowered.add_planner(1, resolve(&Agent::planner(PLANNING))?);
            unplanned::typical_plan(plan).lower_onto(lowered, Some(planner), resolve)?
        } else {
            plan.lower(resolve)?
        };
        let environment = &self.environment;
        let rejection = |(node, agent): (&AgentSpec, &Agent)| match (node.kind, &agent.acceptance) {
            (NodeKind::Critic, _) | (_, Acceptance::Contains { .. }) => environment.rejection(),
            _ => Rejection::default(),
        };
        let experiment = Experiment {
            roles: graph.roles().iter().map(|role| environment.sizes(role)).collect(),
            gateways: graph.models().iter().map(|model| environment.gateway(&model.name)).collect(),
            rejection: graph.agents().iter().zip(&agents).map(rejection).collect(),
            known,
            graph: Arc::new(graph),
            ..Experiment::default()
        };
        Ok((experiment, groups))
    }
}
