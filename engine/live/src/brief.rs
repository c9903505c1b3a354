//! What a node is asked to do: the text that the scheduler never sees.

use std::ops::Not;
use std::sync::Arc;

use fanout_core::plan::Acceptance;
use fanout_core::{Cause, CauseKind, random};
use fanout_script::Schema;
use fanout_tools::Access;
use serde::Serialize;

use crate::model::Model;

/// A node's instructions.
///
/// Its JSON is what [`fingerprint`](Self::fingerprint) hashes, so that stored runs stay valid a
/// new field must be left out of it while it has its default.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Brief {
    pub prompt: String,
    pub role: Arc<str>,
    pub model: Arc<Model>,
    /// The ids of its inputs, in order.
    pub inputs: Vec<String>,
    /// What the whole run is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purpose: Option<Arc<str>>,
    /// The user's replacement for the role's system prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<Arc<str>>,
    /// The names of its tools, or `None` for all there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// The same, parsed, and whether it is read-only.
    #[serde(skip)]
    pub access: Access,
    #[serde(skip_serializing_if = "Not::not")]
    pub isolated: bool,
    #[serde(skip_serializing_if = "Acceptance::is_none")]
    pub acceptance: Acceptance,
    #[serde(skip)]
    pub compensation: Option<String>,
    /// What its answer must fit. A script's call has this in its key.
    #[serde(skip)]
    pub schema: Option<Arc<Schema>>,
}

impl Brief {
    /// Changes whenever a stored answer would no longer be an answer to this brief.
    pub fn fingerprint(&self) -> String {
        let json = serde_json::to_string(self).expect("a brief has only text keys");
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
