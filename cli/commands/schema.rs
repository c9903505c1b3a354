//! `fanout schema`

use fanout_core::plan::Plan;
use fanout_lab::Scenario;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, schema_for};
use serde_json::{Value, json};

use super::sim::SimResult;
use super::tune::TuneResult;
use crate::{Exit, Outcome, output, views::pilot::RunResult};

#[derive(clap::Args)]
pub struct Args {
    /// What it describes
    #[arg(ignore_case = true)]
    of: Subject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// A plan's file
    Plan,
    /// A scenario's file
    Scenario,
    /// What `sim`, `tune`, `run` and `ask` print under --json
    #[value(alias = "results")]
    Result,
}

/// What a command prints under `--json`.
#[derive(JsonSchema)]
#[schemars(untagged, rename = "Result")]
#[expect(dead_code, reason = "it only gives its schema")]
enum AnyResult<'a> {
    /// One line of `sim`.
    Sim(SimResult<'a>),
    /// That of `tune`.
    Tune(TuneResult<'a>),
    /// That of `run` and `ask`.
    Run(RunResult<'a>),
}

pub fn run(args: &Args) -> Outcome {
    let mut schema = match args.of {
        Subject::Plan => of_file(schema_for!(Plan)),
        Subject::Scenario => of_file(Scenario::schema()),
        Subject::Result => {
            let schemas = SchemaSettings::default().for_serialize().into_generator();
            schemas.into_root_schema_for::<AnyResult<'_>>()
        }
    };
    RecursiveTransform(for_any_reader).transform(&mut schema);
    output::print(serde_json::to_string_pretty(&schema).expect("a schema is JSON"))?;
    Ok(Exit::Success)
}

fn of_file(mut schema: Schema) -> Schema {
    schema.ensure_object()["properties"]["$schema"] = json!({"type": "string"});
    schema
}

/// Drops what only Rust knows: formats such as `uint32`, `None`, and links in documentation.
fn for_any_reader(schema: &mut Schema) {
    schema.remove("format");
    if schema.get("default") == Some(&Value::Null) {
        schema.remove("default");
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace("[`", "`").replace("`]", "`");
    }
}
