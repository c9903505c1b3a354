//! The tools as a model sees them. The comments on their arguments are its instructions.

use std::path::PathBuf;

use fanout_core::source::Count;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// The longest that `workflow_status` waits.
pub const MAX_WAIT_SECONDS: u64 = 600;

// Both `workflow` and `forecast` take these, so that a forecast call can be run as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct JobInput {
    // Some clients cut a tool's description at 2,048 characters, so the rest is here.
    #[schemars(description = include_str!("script.md"))]
    pub script: Option<String>,
    /// A script's file, absolute or from the working folder.
    pub script_path: Option<PathBuf>,
    /// A saved workflow's name.
    pub name: Option<String>,
    /// The script's `args`: any JSON value. Pass an object as an object, not as JSON text.
    pub args: Option<serde_json::Value>,
    /// The most output tokens for the whole run, resumes included. It cannot raise the user's own budget.
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    pub budget: Option<Count>,
    /// Resume this run: unchanged agents that finished are not paid for again. Its script and args are used unless you give new ones.
    pub resume_from_run_id: Option<String>,
    /// Return the run's id at once. Get the result from `workflow_status`.
    #[serde(default)]
    pub background: bool,
    /// The rate limits and speeds to assume: a preset's name, or a scenario file. Leave it out unless the user names one.
    pub gateway: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StatusInput {
    /// The run's id, or the start of it.
    pub run_id: String,
    /// An agent's label or id, to get its output instead.
    pub agent: Option<String>,
    /// The character to start the output from.
    #[serde(default)]
    pub offset: usize,
    /// Wait up to this long for the run to end.
    #[serde(default)]
    #[schemars(range(max = MAX_WAIT_SECONDS))]
    pub wait_seconds: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AbortInput {
    /// The run's id, or the start of it.
    pub run_id: String,
}

/// Reads a call's arguments. Models fill those that they do not want with `null` or `""`.
pub fn input<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<T, Error> {
    arguments.retain(|name, value| !value.is_null() && (name == "args" || value != ""));
    serde_json::from_value(arguments.into())
        .map_err(|cause| Error::invalid(format!("wrong arguments: {cause}")))
}

pub fn list() -> Vec<Tool> {
    let forecast = "Check a workflow script and simulate it, with stand-in answers: how many agents \
        it starts, its time, tokens and cost, and where it would crash if an agent failed. It calls \
        no model and is free. Give one of `script`, `scriptPath` or `name`.";
    let status = "Check on a run: its progress, or once it has ended its result. Also reads one \
        agent's output, or the rest of a long result.";
    let abort = "Stop a run. What its agents have finished is kept, and `resumeFromRunId` goes on from there.";
    let mut job = schema::<JobInput>(&["resumeFromRunId", "background"]);
    job["properties"]["script"]["description"] = "The script's text, as for `workflow`.".into();
    let reads = || ToolAnnotations::new().read_only(true).open_world(false);
    let stops = ToolAnnotations::new().destructive(false).idempotent(true);
    vec![
        Tool::new("workflow", include_str!("workflow.md"), schema::<JobInput>(&["gateway"])),
        Tool::new("forecast", forecast, job).annotate(reads()),
        Tool::new("workflow_status", status, schema::<StatusInput>(&[])).annotate(reads()),
        Tool::new("workflow_abort", abort, schema::<AbortInput>(&[])).annotate(stops),
    ]
}

/// The schema of `T` without the `unused` keys, and as plain as every provider's API takes it.
fn schema<T: JsonSchema>(unused: &[&str]) -> JsonObject {
    let mut schema = std::mem::take(schema_for!(T).ensure_object());
    schema.retain(|key, _| key != "$schema" && key != "title");
    let keys = schema["properties"].as_object_mut().expect("a struct has properties");
    keys.retain(|name, _| !unused.contains(&name.as_str()));
    for key in keys.values_mut().filter_map(|key| key.as_object_mut()) {
        key.retain(|name, _| name != "format" && name != "default");
        if let Some(not_null) = key.get("type").and_then(|types| types.get(0)).cloned() {
            key["type"] = not_null;
        }
    }
    schema
}
