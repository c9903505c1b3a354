//! From a scenario to what the virtual-time driver runs.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use fanout_core::plan::{Acceptance, Agent, Lowered, PLANNER, PLANNING, Plan, ResolvedAgent};
use fanout_core::{AgentSpec, ModelSpec, NodeKind};

use super::{DEFAULT_MODEL, Scenario, Workload, unplanned};
use crate::script::ScriptForecaster;
use crate::{Experiment, Forecaster, Rejection};

impl Scenario {
    /// What simulates this scenario under any settings and seed.
    pub fn forecaster(&self) -> Box<dyn Forecaster> {
        match &self.workload {
            Workload::Plan(plan) => Box::new(self.experiment(plan)),
            Workload::Script(job) => Box::new(ScriptForecaster::new(self, job.clone())),
        }
    }

    /// A valid plan in this scenario's environment.
    pub fn experiment(&self, plan: &Plan) -> Experiment {
        let environment = &self.environment;
        let roles = environment.roles();
        let names = roles.names().chain(["critic", PLANNER]);
        let sizes: HashMap<_, _> = names.map(|role| (role, environment.sizes(role))).collect();
        let resolve = |agent: &Agent| {
            let role = roles.of(agent);
            let model = self.model(role.model.as_deref());
            let preamble_tokens = sizes[agent.role()].prompt_tokens.count(0.5);
            Ok::<_, Infallible>(ResolvedAgent { role, model, preamble_tokens })
        };
        let Ok(Lowered { graph, agents }) = if plan.needs_planning() {
            let (mut lowered, Ok(resolved)) =
                (Lowered::default(), resolve(&Agent::planner(PLANNING)));
            let planner = lowered.add_planner(1, resolved);
            unplanned::typical_plan(plan).lower_onto(lowered, Some(planner), resolve)
        } else {
            plan.lower(resolve)
        };
        let rejection = |(node, agent): (&AgentSpec, &Agent)| match (node.kind, &agent.acceptance) {
            (NodeKind::Critic, _) | (_, Acceptance::Contains { .. }) => environment.rejection(),
            _ => Rejection::default(),
        };
        Experiment {
            roles: graph.roles().iter().map(|role| sizes[&**role].clone()).collect(),
            gateways: graph.models().iter().map(|model| environment.gateway(&model.name)).collect(),
            rejection: graph.agents().iter().zip(&agents).map(rejection).collect(),
            graph: Arc::new(graph),
            ..Experiment::default()
        }
    }

    /// The simulated model that serves an agent which names `model`. One with a `[model.NAME]`
    /// table or a known price has limits of its own; all others share the default's.
    pub fn model(&self, model: Option<&str>) -> ModelSpec {
        let table = model.and_then(|model| self.environment.model_table(model));
        let listed = model.zip(self.known_price.as_ref()).and_then(|(model, prices)| {
            let name = model.rsplit_once(':').map_or(model, |(name, _effort)| name);
            Some((name, prices.0(model)?))
        });
        let (name, price) = match (table, listed) {
            (Some(table), _) => (table, self.environment.price(table)),
            (None, Some(listed)) => listed,
            (None, None) => (DEFAULT_MODEL, self.environment.price(DEFAULT_MODEL)),
        };
        ModelSpec { name: name.into(), price: Some(price), limits: self.limits }
    }
}
