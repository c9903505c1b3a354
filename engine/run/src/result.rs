//! An agent's result.

use std::ops::Not;
use std::sync::Arc;

use fanout_core::{Cause, Tally};
use schemars::JsonSchema;
use serde::Serialize;

/// How one agent or task ended.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentResult {
    /// What views call it, if not by its id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Arc<str>>,
    /// Whether it gave an accepted answer.
    pub ok: bool,
    /// Its answer; if not `ok`, whatever it had said.
    pub text: Arc<str>,
    /// What it used.
    #[serde(flatten)]
    pub tally: Tally,
    /// Why it failed or did not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// Whether the text stops at a limit, not at its own end.
    #[serde(skip_serializing_if = "Not::not")]
    pub cut_short: bool,
    /// Whether the answer and the tally come from an earlier try.
    #[serde(skip_serializing_if = "Not::not")]
    pub replayed: bool,
    /// Whether the answer waits for a person's approval.
    #[serde(skip_serializing_if = "Not::not")]
    pub awaiting_review: bool,
}
