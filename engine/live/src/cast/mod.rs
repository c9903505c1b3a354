//! Gives each agent its model, role and system prompt.

mod calls;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fanout_core::plan::{Agent, Casting, Lowered, PLANNING, Plan};
use fanout_core::{Graph, ModelSpec, Usd};
use fanout_provider::estimate_input_tokens;

use crate::brief::Brief;
use crate::model::Model;
use crate::toolbox::{AgentConfig, AgentConfigResolver};
use crate::{Config, Executor, RunError, prompt};

/// Turns what a plan says of its agents into graph nodes and briefs.
pub(crate) struct Caster {
    config: Config,
    agent_configs: AgentConfigResolver,
    executor: Arc<dyn Executor>,
    /// By name, and whether that is a pattern.
    models: HashMap<(Option<String>, bool), Arc<Model>>,
    /// Whether every model's name is a pattern, as in a script. An agent type's always is.
    takes_patterns: bool,
    warnings: Vec<String>,
    warned: HashSet<String>,
}

impl Caster {
    pub fn new(config: Config, executor: Arc<dyn Executor>) -> Self {
        let (agent_configs, models, warnings, warned) = Default::default();
        Self { config, executor, agent_configs, models, takes_patterns: false, warnings, warned }
    }

    /// The graph of a plan, and the brief of each of its nodes.
    pub fn cast_plan(&mut self, plan: &Plan) -> Result<(Graph, Vec<Brief>), RunError> {
        let problems = plan.problems(&self.config.roles, self.config.engine.agent_limit() as usize);
        if !problems.is_empty() {
            return Err(RunError::Plan(problems));
        }
        self.cast_onto(Graph::default(), plan)
    }

    /// `graph` with the nodes of a plan that is valid after it, and the briefs of those.
    pub fn cast_onto(
        &mut self,
        graph: Graph,
        plan: &Plan,
    ) -> Result<(Graph, Vec<Brief>), RunError> {
        let purpose = plan.purpose().map(Arc::from);
        // Nodes are cast in the order of their ids.
        let mut briefs = Vec::new();
        let lowered = plan.lower_onto(graph.into(), None, |agent| {
            let (casting, brief) = self.cast(agent, purpose.clone())?;
            briefs.push(brief);
            Ok::<_, RunError>(casting)
        })?;
        self.check_prices(&lowered.graph)?;
        Ok((lowered.graph, briefs))
    }

    /// `graph` with the planner of `round`, and its brief.
    pub fn cast_planner(
        &mut self,
        graph: Graph,
        round: u32,
    ) -> Result<(Graph, Vec<Brief>), RunError> {
        let (casting, brief) = self.cast(&Agent::planner(PLANNING), None)?;
        let mut lowered = Lowered::from(graph);
        lowered.add_planner(round, casting);
        self.check_prices(&lowered.graph)?;
        Ok((lowered.graph, vec![brief]))
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// What the scheduler and the driver each need to know about one agent.
    pub fn cast(
        &mut self,
        agent: &Agent,
        purpose: Option<Arc<str>>,
    ) -> Result<(Casting, Brief), RunError> {
        let AgentConfig { role, access, isolated, has_model_of_type, system } =
            self.agent_configs.resolve(&self.config, agent)?;
        let brief = Brief {
            prompt: agent.prompt.clone(),
            role: agent.role().into(),
            model: self.model(&role.model, self.takes_patterns || has_model_of_type)?,
            inputs: agent.inputs_from.clone(),
            purpose,
            system,
            access,
            isolated,
            tools: role.tools.clone(),
            acceptance: agent.acceptance.clone(),
            compensation: agent.compensation.clone(),
            schema: None,
        };
        let model = brief.model.profile.spec.clone();
        let preamble_tokens = estimate_input_tokens(&prompt::system(&brief), &[], &[]);
        Ok((Casting { role, model, preamble_tokens }, brief))
    }

    /// Refuses a dollar budget that covers a model with no price.
    pub fn check_prices(&self, graph: &Graph) -> Result<(), RunError> {
        graph.agents().iter().try_for_each(|agent| {
            self.check_price(&graph[agent.model], graph[agent.phase].budget.usd)
        })
    }

    fn check_price(&self, model: &ModelSpec, phase_budget: Option<Usd>) -> Result<(), RunError> {
        match (self.config.engine.budget.usd.or(phase_budget), model.price) {
            (Some(_), None) => Err(RunError::UnknownPrice(model.name.clone())),
            _ => Ok(()),
        }
    }

    fn model(&mut self, name: &Option<String>, is_pattern: bool) -> Result<Arc<Model>, RunError> {
        let key = (name.clone(), is_pattern);
        if let Some(model) = self.models.get(&key) {
            return Ok(model.clone());
        }
        let pattern = name.as_deref().filter(|_| is_pattern);
        let matched = pattern.map(|pattern| self.match_model(pattern));
        let asked = matched.as_deref().or(name.as_deref()).filter(|name| !name.is_empty());
        let profile = self.executor.model(asked).map_err(RunError::Model)?;
        let model = Arc::new(Model::new(profile));
        self.models.insert(key, model.clone());
        Ok(model)
    }
}
