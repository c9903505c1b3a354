//! The tools as a model sees them, and their arguments.

use std::path::PathBuf;

use fanout_core::source::Count;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::exit::Error;

/// The longest that `workflow_status` waits.
pub const MAX_WAIT_SECONDS: u64 = 600;

/// The arguments of `workflow` and of `forecast`, so that a forecast call can be run as it is.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct JobInput {
    pub script: Option<String>,
    pub script_path: Option<PathBuf>,
    pub name: Option<String>,
    pub args: Option<Value>,
    pub budget: Option<Count>,
    pub resume_from_run_id: Option<String>,
    #[serde(default)]
    pub background: bool,
    pub gateway: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StatusInput {
    pub run_id: String,
    pub agent: Option<String>,
    #[serde(default)]
    pub offset: usize,
    #[serde(default)]
    pub wait_seconds: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AbortInput {
    pub run_id: String,
}

/// Reads a call's arguments. Models fill those that they do not want with `null` or `""`.
pub fn input<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<T, Error> {
    arguments.retain(|name, value| !value.is_null() && (name == "args" || value != ""));
    serde_json::from_value(arguments.into())
        .map_err(|cause| Error::invalid(format!("wrong arguments: {cause}")))
}

pub fn list() -> Vec<Tool> {
    let run_id = text("The run's id, or the start of it.");
    let reads = || ToolAnnotations::new().read_only(true).open_world(false);
    let workflow = tool(
        "workflow",
        // Some clients cut a description at 2,048 characters, so the rest is with `script`.
        include_str!("workflow.md"),
        job_properties([
            ("script", text(include_str!("script.md"))),
            (
                "resumeFromRunId",
                text(
                    "Resume this run: unchanged agents that finished are not paid for again. Its script and args are used unless you give new ones.",
                ),
            ),
            (
                "background",
                json!({"type": "boolean", "description": "Return the run's id at once. Get the result from `workflow_status`."}),
            ),
        ]),
    );
    let forecast = tool(
        "forecast",
        "Check a workflow script and simulate it, with stand-in answers: how many agents it \
         starts, its time, tokens and cost, and where it would crash if an agent failed. It calls \
         no model and is free. Give one of `script`, `scriptPath` or `name`.",
        job_properties([
            ("script", text("The script's text, as for `workflow`.")),
            (
                "gateway",
                text(
                    "The rate limits and speeds to assume: a preset's name, or a scenario file. Leave it out unless the user names one.",
                ),
            ),
        ]),
    );
    let status = tool(
        "workflow_status",
        "Check on a run: its progress, or once it has ended its result. Also reads one agent's \
         output, or the rest of a long result.",
        json!({
            "runId": run_id,
            "agent": text("An agent's label or id, to get its output instead."),
            "offset": {"type": "integer", "minimum": 0, "description": "The character to start the output from."},
            "waitSeconds": {"type": "integer", "minimum": 0, "maximum": MAX_WAIT_SECONDS, "description": "Wait up to this long for the run to end."},
        }),
    );
    let abort = tool(
        "workflow_abort",
        "Stop a run. What its agents have finished is kept, and `resumeFromRunId` goes on from there.",
        json!({"runId": run_id}),
    );
    vec![
        workflow,
        forecast.annotate(reads()),
        status.annotate(reads()),
        abort.annotate(ToolAnnotations::new().destructive(false).idempotent(true)),
    ]
}

fn job_properties(own: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let shared = [
        ("scriptPath", text("A script's file, absolute or from the working folder.")),
        ("name", text("A saved workflow's name.")),
        (
            "args",
            json!({"description": "The script's `args`: any JSON value. Pass an object as an object, not as JSON text."}),
        ),
        (
            "budget",
            json!({"type": "integer", "minimum": 1, "description": "The most output tokens for the whole run, resumes included. It cannot raise the user's own budget."}),
        ),
    ];
    own.into_iter().chain(shared).collect()
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn tool(name: &'static str, description: &'static str, properties: Value) -> Tool {
    let mut schema = JsonObject::new();
    schema.insert("type".into(), "object".into());
    schema.insert("additionalProperties".into(), false.into());
    if properties.get("runId").is_some() {
        schema.insert("required".into(), json!(["runId"]));
    }
    schema.insert("properties".into(), properties);
    Tool::new(name, description, schema)
}
