//! Resolves a script's calls. Scripts travel between machines, so a model, role, tool or agent type
//! that is unknown here gives a warning, where a plan's would be an error.

use fanout_core::plan::{Agent, Isolation, ResolvedAgent};
use fanout_core::source::quoted;
use fanout_core::{AgentSpec, Graph, PhaseId};
use fanout_provider::ModelName;
use fanout_script::{AgentCall, AgentOptions};
use fanout_toolspec::AgentTypeError;

use super::Resolver;
use crate::Instructions;
use crate::JobError;

impl Resolver {
    /// A resolver for scripts, if an agent with no options could run.
    pub fn for_script(mut self) -> Result<Self, JobError> {
        let (resolved, _) = self.resolve(&Agent::default(), None)?;
        self.check_price(&resolved.model, None)?;
        Ok(self.matching_patterns())
    }

    /// A resolver that takes every model's name for a pattern, as a script means it.
    pub fn matching_patterns(self) -> Self {
        Self { takes_patterns: true, ..self }
    }

    /// The node of one `agent()` call, and its instructions.
    pub fn resolve_call(
        &mut self,
        graph: &mut Graph,
        call: &AgentCall,
        phase: PhaseId,
    ) -> Result<(AgentSpec, Instructions), JobError> {
        let (resolved, instructions) = self.resolve_options(call)?;
        Ok((resolved.node(graph, &call.key, &instructions.role, phase), instructions))
    }

    /// The agent of one `agent()` call, which has no place in a graph yet.
    pub fn resolve_options(
        &mut self,
        call: &AgentCall,
    ) -> Result<(ResolvedAgent, Instructions), JobError> {
        let options = &call.options;
        let mut agent = Agent {
            id: call.label.clone(),
            prompt: call.prompt.clone(),
            role: options.role.as_deref().and_then(|name| self.known_role(name)),
            tools: options.tools.as_deref().map(|names| self.known_tools(names)),
            max_turns: options.max_turns,
            agent_type: options.agent_type.clone().filter(|name| self.knows_type(name)),
            isolation: options.worktree.then_some(Isolation::Worktree),
            ..Agent::default()
        };
        agent.model = self.model_with_effort(options, &agent);
        let (resolved, instructions) = self.resolve_with(&agent, None, options.schema.clone())?;
        self.check_price(&resolved.model, None)?;
        Ok((resolved, instructions))
    }

    /// `effort` outranks a suffix, and either alone leaves the choice of model as it was.
    fn model_with_effort(&mut self, options: &AgentOptions, agent: &Agent) -> Option<String> {
        let mut model = ModelName::of(&options.model);
        if options.model_name().is_none() {
            model.name.clear();
        }
        match options.effort.as_deref().map(str::parse).transpose() {
            Ok(effort) => model.effort = effort.or(model.effort),
            Err(error) => self.warn_once(format!("{error}; it is ignored")),
        }
        if options.agent_type.is_none() {
            let of_role = self.config.roles.of(agent).model;
            model = model.or(&ModelName::of(&of_role));
        }
        Some(model.to_string()).filter(|model| !model.is_empty())
    }

    fn known_role(&mut self, name: &str) -> Option<String> {
        let role = self.config.roles.spelling(name).map(str::to_owned);
        if role.is_none() {
            let name = quoted(name);
            self.warn_once(format!("there is no role {name} here, so its agents run as workers"));
        }
        role
    }

    fn known_tools(&mut self, names: &[String]) -> Vec<String> {
        let mut is_known = |name: &String| {
            let tool = self.config.tools.check_name(name);
            tool.map_err(|unknown| self.warn_once(format!("{unknown}; it is left out"))).is_ok()
        };
        names.iter().filter(|name| is_known(name)).cloned().collect()
    }

    /// A type whose file is broken is known: its agents must not run without its limits.
    fn knows_type(&mut self, name: &str) -> bool {
        let found = self.agent_types.types(&self.config).get(name);
        let is_known = !matches!(found, Err(AgentTypeError::Unknown { .. }));
        if !is_known {
            self.warn_once(format!(
                "there is no agent type {} here, so its agents run as plain workers",
                quoted(name)
            ));
        }
        is_known
    }
}
