//! Resolves an agent's options: its own come first, then its type's, then its role's.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use fanout_core::path;
use fanout_core::plan::{Agent, Isolation, Plan, Role};
use fanout_core::source::{PathSegment, Problem, quoted};
use fanout_provider::{Effort, ModelName};
use fanout_toolspec::{AgentType, AgentTypes};

use crate::config::FILE_NAME;
use crate::toolset::UnknownTool;
use crate::{AnyError, Config, JobError, Toolset};

/// An agent's tools, type and place of work.
pub(super) struct AgentConfig {
    /// Its role, with the tools and model that it really has.
    pub role: Role,
    pub toolset: Toolset,
    pub isolated: bool,
    /// Whether its type is what names its model.
    pub has_model_of_type: bool,
    /// Its type's prompt, or else the user's for its role.
    pub system: Option<Arc<str>>,
}

/// Agent types, read from disk when the first agent names one. Its clones share what it read.
#[derive(Clone, Debug, Default)]
pub struct AgentTypeCache {
    types: Arc<OnceLock<AgentTypes>>,
}

impl AgentTypeCache {
    pub(super) fn resolve(&self, config: &Config, agent: &Agent) -> Result<AgentConfig, JobError> {
        self.assemble(config, agent)
            .map_err(|cause| JobError::Agent { agent: agent.id.clone(), cause })
    }

    fn assemble(&self, config: &Config, agent: &Agent) -> Result<AgentConfig, AnyError> {
        let mut role = config.roles.of(agent);
        let mut toolset = match &role.tools {
            Some(names) => config.tools.listed(names)?,
            None => config.tools.all(),
        };
        let mut system = config.system_prompts.get(agent.role()).cloned();
        let mut has_model_of_type = false;

        if let Some(name) = config.type_of(agent) {
            let kind = self.types(config).get(name).map_err(|error| match agent.agent_type {
                Some(_) => error.to_string(),
                None => format!("`agent_type` of [role.{}] in {FILE_NAME}: {error}", agent.role()),
            })?;
            toolset = under_type(toolset, agent, kind);
            role.tools = Some(toolset.names());
            role.model = model(agent, kind, config)?;
            let is_named = |model| !ModelName::of(model).name.is_empty();
            has_model_of_type = is_named(&kind.model) && !is_named(&agent.model);
            if !kind.prompt.is_empty() {
                system = Some(kind.prompt.as_str().into());
            }
        }
        if config.tools.lacks_built_in && !toolset.access.tools.is_empty() {
            return Err(JobError::no_tools("a built-in tool").into());
        }
        let isolation = (agent.isolation).or(config.tools.isolation.get(agent.role()).copied());
        let isolated = isolation == Some(Isolation::Worktree);
        Ok(AgentConfig { role, toolset, isolated, has_model_of_type, system })
    }

    pub(super) fn types(&self, config: &Config) -> &AgentTypes {
        let (project, home) = (&config.tools.folder, &config.tools.user_folder);
        self.types.get_or_init(|| AgentTypes::load(project.as_deref(), home.as_deref()))
    }
}

impl Config {
    /// Every unknown tool or agent type, on which a run of `plan` would fail.
    pub fn agent_problems(&self, plan: &Plan) -> Vec<Problem> {
        let types = AgentTypeCache::default();
        let phased = plan.phases.iter().enumerate().flat_map(|(number, phase)| {
            let agents = phase.agents.iter().enumerate();
            agents.map(move |(index, agent)| (path!["phases", number, "agents", index], agent))
        });
        let tasks =
            plan.tasks.iter().enumerate().map(|(index, task)| (path!["tasks", index], task));
        let check =
            |(place, agent)| Some(problem(place, agent, &types.assemble(self, agent).err()?));
        phased.chain(tasks).filter_map(check).collect()
    }

    fn type_of<'a>(&'a self, agent: &'a Agent) -> Option<&'a String> {
        (agent.agent_type.as_ref()).or(self.tools.agent_types.get(agent.role()))
    }
}

/// A mistake of the agent at `place` in its plan.
fn problem(place: Vec<PathSegment>, agent: &Agent, mistake: &AnyError) -> Problem {
    let (key, help) = match mistake.downcast_ref::<UnknownTool>() {
        Some(unknown) => ("tools", unknown.suggestion()),
        None if mistake.is::<JobError>() => {
            let key = if agent.tools.is_some() { "tools" } else { "id" };
            (key, Some("turn the feature on, or give the agent other tools".to_owned()))
        }
        None => ("agentType", None),
    };
    Problem::new(
        [place, path![key]].concat(),
        format!("agent {}: {mistake}", quoted(&agent.id)),
        help.unwrap_or_else(|| "correct the name, or that type's file".to_owned()),
    )
}

/// A type's list of tools replaces the role's, and can name only built-in ones.
fn under_type(Toolset { access, mut custom }: Toolset, agent: &Agent, kind: &AgentType) -> Toolset {
    let own = agent.tools.is_some().then_some(&access.tools[..]);
    let keeps_list = own.is_some() || kind.tools.is_none();
    let access = kind.access(own, &access.tools);
    custom.retain(|tool| keeps_list && !(access.read_only && tool.may_change()));
    Toolset { access, custom }
}

/// The name and the effort are settled apart, so `:high` keeps the type's model.
fn model(agent: &Agent, kind: &AgentType, config: &Config) -> Result<Option<String>, AnyError> {
    let thinking = kind.thinking.as_deref().map(str::parse::<Effort>).transpose();
    let thinking = thinking.map_err(|error| {
        let file = kind.file.as_deref().unwrap_or(Path::new(&kind.name));
        format!("{}: `thinking`: {error}", file.display())
    })?;
    let mut types = ModelName::of(&kind.model);
    types.effort = thinking.or(types.effort);
    let roles = config.roles.of(&Agent { model: None, ..agent.clone() }).model;
    let name = ModelName::of(&agent.model).or(&types).or(&ModelName::of(&roles)).to_string();
    Ok(Some(name).filter(|name| !name.is_empty()))
}
