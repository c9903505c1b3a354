//! The seven tools as a model sees them.

use std::str::FromStr;
use std::sync::LazyLock;

use serde_json::{Value, json};
use strum::{Display, IntoStaticStr};

/// All that a model is told about each tool.
static DEFINITIONS: LazyLock<Value> =
    LazyLock::new(|| include_str!("tools.json").parse().expect("JSON"));

/// One of the built-in tools. None of them starts an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Tool {
    /// Shows a text file.
    Read,
    /// Creates or replaces a file.
    Write,
    /// Replaces text in a file.
    Edit,
    /// Lists a folder.
    Ls,
    /// Finds files by name.
    Find,
    /// Searches file contents.
    Grep,
    /// Runs a shell command.
    Bash,
}

/// A name that is none of the built-in tools.
#[derive(Debug, thiserror::Error)]
#[error("unknown tool `{0}`; the tools are {names}", names = Tool::ALL.map(Tool::name).join(", "))]
pub struct UnknownTool(pub String);

impl Tool {
    /// Every tool, in the order they are offered.
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Write, Self::Edit, Self::Ls, Self::Find, Self::Grep, Self::Bash];

    /// The name that a model calls it by.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether changing files is the tool's purpose.
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Edit)
    }

    /// What a model is told about it.
    pub fn description(self) -> &'static str {
        DEFINITIONS[self.name()]["description"].as_str().unwrap_or_default()
    }

    /// The JSON Schema of its arguments.
    pub fn schema(self) -> Value {
        let definition = &DEFINITIONS[self.name()];
        json!({"type": "object", "properties": definition["properties"], "required": definition["required"]})
    }
}

/// Takes Pi's and Claude Code's names, in any letter case.
impl FromStr for Tool {
    type Err = UnknownTool;

    fn from_str(name: &str) -> Result<Self, UnknownTool> {
        let lower = name.trim().to_ascii_lowercase();
        match lower.strip_prefix("functions.").unwrap_or(&lower) {
            "glob" => Ok(Self::Find),
            "multiedit" => Ok(Self::Edit),
            plain => (Self::ALL.into_iter())
                .find(|tool| tool.name() == plain)
                .ok_or_else(|| UnknownTool(name.to_owned())),
        }
    }
}

/// What one agent may do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// The tools it may call.
    pub tools: Vec<Tool>,
    /// It can change nothing but its temporary folder, not even through the shell.
    pub read_only: bool,
}

impl Access {
    /// Every tool, with the right to write.
    pub fn full() -> Self {
        Self { tools: Tool::ALL.to_vec(), read_only: false }
    }

    /// Its tools in the order they are offered, without those that write if it is read-only.
    pub fn permitted(&self) -> impl Iterator<Item = Tool> {
        let permits = |tool: &Tool| self.tools.contains(tool) && !(self.read_only && tool.writes());
        Tool::ALL.into_iter().filter(permits)
    }
}

/// What a model is told when it calls `name`, which is none of the tools that it was `offered`.
pub fn not_offered(name: &str, offered: &[&str]) -> String {
    format!("there is no tool `{name}` here; your tools are: {}", offered.join(", "))
}
