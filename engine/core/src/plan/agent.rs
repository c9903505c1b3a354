//! What a plan says about one agent or task.

use std::num::{NonZeroU32, NonZeroU64};

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use super::{PLANNER, WORKER};

/// An agent of a phase, or a task of a graph. A task calls `prompt` its `goal`, and `inputsFrom`
/// its `dependsOn`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = with_task_keys)]
pub struct Agent {
    /// Its name, unique in the plan.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// What views call it, if not by its id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Its role, if it is not a worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// What it is asked to do.
    #[serde(alias = "goal", skip_serializing_if = "String::is_empty")]
    pub prompt: String,
    /// The agents whose outputs it waits for and reads, in the order it reads them.
    #[serde(alias = "dependsOn", skip_serializing_if = "Vec::is_empty")]
    pub inputs_from: Vec<String>,
    /// Its model, as `[provider/]model[:effort]`, if not its role's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Its tools, if not its role's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// The agent type that gives its system prompt, tools and model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_type: Option<String>,
    /// Where it works, if not in the shared folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// The most turns that it may take, if not its role's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<NonZeroU32>,
    /// How its output is checked.
    #[serde(skip_serializing_if = "Acceptance::is_none")]
    pub acceptance: Acceptance,
    /// What happens when it fails, if not what the plan says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_fail: Option<OnFail>,
    /// The most attempts under `retry`, if not the plan's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_attempts: Option<NonZeroU32>,
    /// The shell command that undoes its work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compensation: Option<String>,
    /// The longest that it may run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_duration_ms: Option<NonZeroU64>,
    /// The most tokens that it may use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<NonZeroU64>,
}

/// A derived schema leaves out aliases.
fn with_task_keys(schema: &mut Schema) {
    let keys = &mut schema.ensure_object()["properties"];
    keys["goal"] = keys["prompt"].clone();
    keys["dependsOn"] = keys["inputsFrom"].clone();
}

impl Agent {
    /// A worker with no inputs.
    pub fn new(id: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self { id: id.into(), prompt: prompt.into(), ..Self::default() }
    }

    /// The agent that writes a plan. It has no tools.
    pub fn planner(id: impl Into<String>) -> Self {
        Self { role: Some(PLANNER.to_owned()), tools: Some(Vec::new()), ..Self::new(id, "") }
    }

    /// What views call it.
    pub fn label(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.id)
    }

    /// The name of its role.
    pub fn role(&self) -> &str {
        self.role.as_deref().unwrap_or(WORKER)
    }
}

/// Where an agent works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// In the folder that all agents share.
    None,
    /// In a temporary git worktree, whose changes are merged back.
    Worktree,
}

/// What happens when a task fails or its work is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnFail {
    /// Try again; after the last attempt, skip its dependents.
    Retry,
    /// Give its dependents a placeholder.
    Degrade,
    /// Undo every finished task, in reverse order.
    Compensate,
    /// Stop for a person.
    Escalate,
}

/// How an output is checked before it counts as done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[serde(try_from = "AcceptanceKeys")]
#[schemars(!try_from, deny_unknown_fields)]
pub enum Acceptance {
    /// It is not checked.
    #[default]
    None,
    /// It must contain some text.
    Contains {
        /// The texts, of which one is enough.
        any_of: Vec<String>,
    },
    /// A model says yes or no.
    LlmJudge {
        /// What the model judges by.
        rubric: String,
    },
    /// A person decides.
    Manual,
}

impl Acceptance {
    /// Whether nothing is checked.
    pub fn is_none(&self) -> bool {
        *self == Self::None
    }
}

/// Read as a plain struct, since serde's tagged enums lose the place of a mistake.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AcceptanceKeys {
    r#type: AcceptanceType,
    any_of: Option<Vec<String>>,
    rubric: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum AcceptanceType {
    None,
    Contains,
    LlmJudge,
    Manual,
}

impl TryFrom<AcceptanceKeys> for Acceptance {
    type Error = &'static str;

    fn try_from(keys: AcceptanceKeys) -> Result<Self, Self::Error> {
        match (keys.r#type, keys.any_of, keys.rubric) {
            (AcceptanceType::None, None, None) => Ok(Self::None),
            (AcceptanceType::Manual, None, None) => Ok(Self::Manual),
            (AcceptanceType::Contains, any_of, None) => {
                Ok(Self::Contains { any_of: any_of.unwrap_or_default() })
            }
            (AcceptanceType::LlmJudge, None, rubric) => {
                Ok(Self::LlmJudge { rubric: rubric.unwrap_or_default() })
            }
            _ => {
                Err("`anyOf` belongs only to the type `contains`, and `rubric` only to `llm-judge`")
            }
        }
    }
}
