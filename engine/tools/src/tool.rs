//! The seven tools as a model sees them.

use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

/// One of the built-in tools. None of them starts an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
#[error("unknown tool `{0}`; the tools are {names}", names = Tool::list(&Tool::ALL))]
pub struct UnknownTool(pub String);

impl Tool {
    /// Every tool, in the order they are offered.
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Write, Self::Edit, Self::Ls, Self::Find, Self::Grep, Self::Bash];

    /// The name that a model calls it by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Edit => "edit",
            Self::Ls => "ls",
            Self::Find => "find",
            Self::Grep => "grep",
            Self::Bash => "bash",
        }
    }

    /// Whether changing files is the tool's purpose.
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Edit)
    }

    /// What a model is told about it.
    pub fn description(self) -> &'static str {
        match self {
            Self::Read => {
                "Read a text file. Each line starts with its number and a tab, which are not part \
                 of the file. Shows up to 2000 lines; continue with offset."
            }
            Self::Write => {
                "Create a file and its folders, or replace a file that you have already read."
            }
            Self::Edit => {
                "Replace exact text in a file. oldText must occur once, unless replaceAll is set."
            }
            Self::Ls => "List a folder. Folders end in /.",
            Self::Find => "Find files by glob, such as *.rs or src/**/*.ts. Skips ignored files.",
            Self::Grep => {
                "Search files for a regular expression, giving path:line:text. Skips ignored files."
            }
            Self::Bash => {
                "Run a bash command. Each call starts in the working folder, with no input. Write \
                 only there and in $TMPDIR; /tmp is read-only. Destructive commands are refused."
            }
        }
    }

    /// The JSON Schema of its arguments.
    pub fn schema(self) -> Value {
        let field = |kind: &str, about: &str| json!({"type": kind, "description": about});
        let file = field("string", "File path, relative to the working folder");
        let place = field("string", "Where to look (default: the working folder)");
        let limit = field("integer", "Most lines to show");
        let (required, properties): (&[&str], _) = match self {
            Self::Read => (
                &["path"],
                json!({"path": file, "offset": field("integer", "First line, from 1"), "limit": limit}),
            ),
            Self::Write => (
                &["path", "content"],
                json!({"path": file, "content": field("string", "The whole file")}),
            ),
            Self::Edit => (
                &["path", "oldText", "newText"],
                json!({
                    "path": file,
                    "oldText": field("string", "Text to replace, whitespace included"),
                    "newText": field("string", "Its replacement"),
                    "replaceAll": field("boolean", "Replace every occurrence"),
                }),
            ),
            Self::Ls => (&[], json!({"path": place, "limit": limit})),
            Self::Find => (
                &["pattern"],
                json!({"pattern": field("string", "Glob"), "path": place, "limit": limit}),
            ),
            Self::Grep => (
                &["pattern"],
                json!({
                    "pattern": field("string", "Regular expression"),
                    "path": place,
                    "glob": field("string", "Only files that match this glob"),
                    "ignoreCase": field("boolean", "Ignore letter case"),
                    "literal": field("boolean", "The pattern is plain text"),
                    "context": field("integer", "Lines to show around each match"),
                    "limit": limit,
                }),
            ),
            Self::Bash => (
                &["command"],
                json!({
                    "command": field("string", "The command"),
                    "timeout": field("number", "Seconds (default 120, at most 3600)"),
                }),
            ),
        };
        json!({"type": "object", "properties": properties, "required": required})
    }

    pub(crate) fn list(tools: &[Self]) -> String {
        let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
        names.join(", ")
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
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
