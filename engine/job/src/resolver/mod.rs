//! Gives each agent its model, role and system prompt.

mod agent_config;
#[cfg(feature = "scripts")]
mod calls;
mod preamble;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fanout_core::plan::{Agent, Lowered, PLANNING, Plan, ResolvedAgent};
use fanout_core::source::quoted;
use fanout_core::{Graph, ModelSpec, Usd};
use fanout_provider::{ModelInfo, ModelName, TokenCounter};

use self::agent_config::AgentConfig;
pub use self::agent_config::AgentTypeCache;
use self::preamble::PreambleKey;
use crate::Instructions;
use crate::model::Model;
use crate::script::Schema;
use crate::{Config, JobError, Models};

/// Turns what a plan says of its agents into graph nodes and instructions.
pub struct Resolver {
    config: Config,
    agent_types: AgentTypeCache,
    catalog: Arc<dyn Models>,
    /// By name, and whether that is a pattern.
    models: HashMap<(Option<String>, bool), Arc<Model>>,
    /// Whether every model's name is a pattern, as in a script. An agent type's always is.
    takes_patterns: bool,
    preambles: Vec<(PreambleKey, TokenCounter)>,
    warnings: Vec<String>,
    warned: HashSet<String>,
}

impl Resolver {
    /// Resolves agents under `config`, on the models of `catalog`.
    pub fn new(config: Config, catalog: Arc<dyn Models>) -> Self {
        let (agent_types, models, preambles, warnings, warned) = Default::default();
        Self {
            config,
            catalog,
            agent_types,
            models,
            takes_patterns: false,
            preambles,
            warnings,
            warned,
        }
    }

    /// The same with the agent types that other resolvers under these settings have read.
    pub fn sharing(self, agent_types: AgentTypeCache) -> Self {
        Self { agent_types, ..self }
    }

    /// The graph of a plan, and the instructions of each of its nodes.
    pub fn resolve_plan(&mut self, plan: &Plan) -> Result<(Graph, Vec<Instructions>), JobError> {
        let problems = plan.problems(&self.config.roles, self.config.engine.agent_limit() as usize);
        if !problems.is_empty() {
            return Err(JobError::Plan(problems));
        }
        self.resolve_onto(Graph::default(), plan)
    }

    /// `graph` with the nodes of a plan that is valid after it, and the instructions of those.
    pub fn resolve_onto(
        &mut self,
        graph: Graph,
        plan: &Plan,
    ) -> Result<(Graph, Vec<Instructions>), JobError> {
        let purpose = plan.purpose().map(Arc::from);
        // Nodes are resolved in the order of their ids.
        let mut all = Vec::new();
        let lowered = plan.lower_onto(graph.into(), None, |agent| {
            let (resolved, instructions) = self.resolve(agent, purpose.clone())?;
            all.push(instructions);
            Ok::<_, JobError>(resolved)
        })?;
        self.check_prices(&lowered.graph)?;
        Ok((lowered.graph, all))
    }

    /// `graph` with the planner of `round`, and its instructions.
    pub fn resolve_planner(
        &mut self,
        graph: Graph,
        round: u32,
    ) -> Result<(Graph, Vec<Instructions>), JobError> {
        let (resolved, instructions) = self.resolve(&Agent::planner(PLANNING), None)?;
        let mut lowered = Lowered::from(graph);
        lowered.add_planner(round, resolved);
        self.check_prices(&lowered.graph)?;
        Ok((lowered.graph, vec![instructions]))
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// What the scheduler and the driver each need to know about one agent.
    pub fn resolve(
        &mut self,
        agent: &Agent,
        purpose: Option<Arc<str>>,
    ) -> Result<(ResolvedAgent, Instructions), JobError> {
        self.resolve_with(agent, purpose, None)
    }

    fn resolve_with(
        &mut self,
        agent: &Agent,
        purpose: Option<Arc<str>>,
        schema: Option<Arc<Schema>>,
    ) -> Result<(ResolvedAgent, Instructions), JobError> {
        let AgentConfig { role, toolset, isolated, has_model_of_type, system } =
            self.agent_types.resolve(&self.config, agent)?;
        let instructions = Instructions {
            prompt: agent.prompt.clone(),
            role: agent.role().into(),
            model: self.model(&role.model, self.takes_patterns || has_model_of_type)?,
            inputs: agent.inputs_from.clone(),
            purpose,
            system,
            toolset,
            isolated,
            tools: role.tools.clone(),
            acceptance: agent.acceptance.clone(),
            compensation: agent.compensation.clone(),
            schema,
        };
        let model = instructions.model.profile.spec.clone();
        let request = self.preamble(&instructions) + TokenCounter::of(&agent.prompt);
        let prompt_tokens = request.usual(instructions.model.tokenizer);
        Ok((ResolvedAgent { role, model, prompt_tokens }, instructions))
    }

    /// Refuses a dollar budget that covers a model with no price.
    pub fn check_prices(&self, graph: &Graph) -> Result<(), JobError> {
        graph.agents().iter().try_for_each(|agent| {
            self.check_price(&graph[agent.model], graph[agent.phase].budget.usd)
        })
    }

    fn check_price(&self, model: &ModelSpec, phase_budget: Option<Usd>) -> Result<(), JobError> {
        match (self.config.engine.budget.usd.or(phase_budget), model.price) {
            (Some(_), None) => Err(match ModelInfo::aliased(&model.name) {
                Some(info) => {
                    JobError::UnpricedAlias { alias: model.name.clone(), full_name: info.name }
                }
                None => JobError::UnknownPrice(model.name.clone()),
            }),
            _ => Ok(()),
        }
    }

    fn model(&mut self, name: &Option<String>, is_pattern: bool) -> Result<Arc<Model>, JobError> {
        let key = (name.clone(), is_pattern);
        if let Some(model) = self.models.get(&key) {
            return Ok(model.clone());
        }
        let pattern = name.as_deref().filter(|_| is_pattern);
        let matched = pattern.map(|pattern| self.match_model(pattern));
        let asked = matched.as_deref().or(name.as_deref()).filter(|name| !name.is_empty());
        let profile = self.catalog.model(asked).map_err(JobError::Model)?;
        let model = Arc::new(Model::new(profile));
        self.models.insert(key, model.clone());
        Ok(model)
    }

    /// What the user should hear about the agents resolved since the last time.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// The name of the model that a pattern means here, with the pattern's effort.
    fn match_model(&mut self, pattern: &str) -> String {
        let asked = ModelName::parse(pattern);
        if asked.name.is_empty() {
            return asked.to_string();
        }
        let found =
            self.catalog.match_model(&ModelName { effort: None, ..asked.clone() }.to_string());
        if found.is_none() {
            self.warn_once(format!(
                "no model here matches {}, so the run's own is used; to allow another, give it a [models.NAME] table in fanout.toml",
                quoted(&asked.name)
            ));
        }
        let found = ModelName::of(&found);
        ModelName { effort: asked.effort, ..found }.to_string()
    }

    fn warn_once(&mut self, warning: String) {
        if self.warned.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }
}
