//! Which tools an agent has: built-in ones, and those that the program added.

use fanout_core::source::suggest;
use fanout_provider::ToolSpec;
use fanout_toolspec::{Access, Tool};

use crate::config::{FILE_NAME, ToolsConfig};
use crate::{Config, CustomTool, JobError};

/// An agent's tools.
#[derive(Clone, Debug)]
pub struct Toolset {
    /// The built-in ones, and whether the agent is read-only.
    pub access: Access,
    /// The program's own, in the order they were added.
    pub custom: Vec<CustomTool>,
}

/// A name that is none of a run's tools.
#[derive(Debug, thiserror::Error)]
#[error("unknown tool `{name}`; the tools are {}", known.join(", "))]
pub(crate) struct UnknownTool {
    name: String,
    known: Vec<String>,
}

impl UnknownTool {
    pub fn suggestion(&self) -> Option<String> {
        suggest(&self.name, self.known.iter().map(String::as_str))
    }
}

impl Toolset {
    /// The names of them all.
    pub fn names(&self) -> Vec<String> {
        let built_in = self.access.tools.iter().map(|tool| tool.name());
        built_in.chain(self.custom.iter().map(CustomTool::name)).map(str::to_owned).collect()
    }

    /// What a model is told of them, where the built-in ones on offer are `built_in`.
    pub fn specs(&self, built_in: &[Tool]) -> Vec<ToolSpec> {
        let spec = |tool: &Tool| ToolSpec {
            name: tool.name().to_owned(),
            description: tool.description().to_owned(),
            parameters: tool.schema(),
        };
        built_in.iter().map(spec).chain(self.custom.iter().map(|it| it.spec().clone())).collect()
    }
}

impl ToolsConfig {
    /// The tools of an agent that lists none.
    pub fn all(&self) -> Toolset {
        let tools = if self.lacks_built_in { Vec::new() } else { Tool::ALL.into() };
        Toolset { access: Access { tools, read_only: false }, custom: self.custom.clone() }
    }

    pub(crate) fn check_name(&self, name: &str) -> Result<(), UnknownTool> {
        match name.parse::<Tool>().is_ok() || self.custom.iter().any(|it| it.name() == name) {
            true => Ok(()),
            false => Err(UnknownTool { name: name.to_owned(), known: self.all().names() }),
        }
    }

    pub(crate) fn listed(&self, names: &[String]) -> Result<Toolset, UnknownTool> {
        names.iter().try_for_each(|name| self.check_name(name))?;
        let tools = names.iter().filter_map(|name| name.parse().ok()).collect();
        let custom = self.custom.iter().filter(|tool| names.iter().any(|it| it == tool.name()));
        Ok(Toolset {
            access: Access { tools, read_only: false },
            custom: custom.cloned().collect(),
        })
    }
}

impl Config {
    /// Checks the program's own tools, and that every tool in a role's table exists.
    pub fn check_tools(&self) -> Result<(), JobError> {
        for (index, tool) in self.tools.custom.iter().enumerate() {
            let refused = |cause| JobError::Tool { name: tool.name().to_owned(), cause };
            tool.check(&self.tools.custom[..index]).map_err(refused)?;
        }
        for (role, table) in &self.role_tables {
            let place = format!("`tools` of [role.{role}] in {FILE_NAME}");
            let unknown = |cause: UnknownTool| JobError::Setting { place, cause: cause.into() };
            self.tools.listed(table.tools.as_deref().unwrap_or_default()).map_err(unknown)?;
        }
        Ok(())
    }
}
