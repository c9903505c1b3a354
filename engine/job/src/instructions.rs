//! What a node is asked to do: the text that the scheduler never sees.

use std::collections::BTreeSet;
use std::ops::Not;
use std::sync::Arc;

use fanout_core::plan::Acceptance;
use fanout_core::{Cause, CauseKind, random};
use serde::Serialize;

use crate::model::Model;
use crate::script::Schema;
use crate::{CustomTool, Toolset};

/// A node's instructions.
#[derive(Clone, Debug)]
pub struct Instructions {
    /// Its task.
    pub prompt: String,
    /// The name of its role.
    pub role: Arc<str>,
    /// Its model.
    pub model: Arc<Model>,
    /// The ids of its inputs, in order.
    pub inputs: Vec<String>,
    /// What the whole run is for.
    pub purpose: Option<Arc<str>>,
    /// The user's replacement for the role's system prompt.
    pub system: Option<Arc<str>>,
    /// The names of its tools, or `None` for all there are.
    pub tools: Option<Vec<String>>,
    /// The same, parsed, and whether it is read-only.
    pub toolset: Toolset,
    /// Whether it works in a worktree of its own.
    pub isolated: bool,
    /// What decides whether its answer stands.
    pub acceptance: Acceptance,
    /// The command that undoes its work.
    pub compensation: Option<String>,
    /// What its answer must fit. A script's call has this in its key.
    pub schema: Option<Arc<Schema>>,
}

/// What a stored answer is an answer to. Journals hold the hash of this JSON, so no field may be
/// renamed or moved, and a new one must be left out while it has its default.
#[derive(Serialize)]
struct Fingerprinted<'a> {
    prompt: &'a str,
    role: &'a str,
    model: &'a str,
    inputs: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    purpose: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a [String]>,
    #[serde(skip_serializing_if = "Not::not")]
    isolated: bool,
    #[serde(skip_serializing_if = "Acceptance::is_none")]
    acceptance: &'a Acceptance,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    custom_tools: BTreeSet<&'a str>,
}

impl Instructions {
    /// Changes whenever a stored answer would no longer be an answer to these instructions.
    pub fn fingerprint(&self) -> String {
        let fields = Fingerprinted {
            prompt: &self.prompt,
            role: &self.role,
            model: &self.model.profile.id,
            inputs: &self.inputs,
            purpose: self.purpose.as_deref(),
            system: self.system.as_deref(),
            tools: self.tools.as_deref(),
            isolated: self.isolated,
            acceptance: &self.acceptance,
            custom_tools: self.toolset.custom.iter().map(CustomTool::name).collect(),
        };
        let json = serde_json::to_string(&fields).expect("instructions have only text keys");
        format!("{:016x}", random::key_of(&json))
    }

    /// Applies the part of acceptance that needs only the answer's text.
    pub fn check(&self, answer: &str) -> Result<(), Cause> {
        match &self.acceptance {
            Acceptance::Contains { any_of } if !any_of.iter().any(|text| answer.contains(text)) => {
                let message = format!("the answer contains none of {any_of:?}");
                Err(Cause::new(CauseKind::Rejected, message))
            }
            _ => Ok(()),
        }
    }
}
