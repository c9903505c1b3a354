//! The tool through which an agent hands in an answer that must fit a schema.

use fanout_provider::ToolSpec;
use serde_json::{Value, json};

use crate::script::Schema;

/// The tool's name.
pub const TOOL: &str = "structured_output";
/// Claude Code's name for it, which prompts written for Claude Code mention.
const OTHER_NAME: &str = "StructuredOutput";
const DESCRIPTION: &str =
    "Hands in your final result, and ends your work. Call it once, on its own.";
/// A tool's arguments must be an object, so any other value goes under this key.
const WRAPPER: &str = "value";

/// Whether a model means this tool by `name`.
pub fn is_tool(name: &str) -> bool {
    name == TOOL || name == OTHER_NAME
}

/// What a model is told of the tool.
pub fn tool(schema: &Schema) -> ToolSpec {
    let mut parameters = schema.value().clone();
    if is_wrapped(schema) {
        let mut inner = parameters.take();
        parameters = json!({"type": "object", "required": [WRAPPER]});
        // References are taken from the root.
        for keyword in ["$defs", "definitions"] {
            if let Some(moved) = inner.as_object_mut().and_then(|it| it.remove(keyword)) {
                parameters[keyword] = moved;
            }
        }
        parameters["properties"] = json!({WRAPPER: inner});
    }
    ToolSpec { name: TOOL.into(), description: DESCRIPTION.into(), parameters }
}

/// The answer in the `arguments` of a call to the tool, or what is wrong with it.
pub fn read<'a>(schema: &Schema, arguments: &'a Value) -> Result<&'a Value, String> {
    let value = match is_wrapped(schema) {
        true => arguments.get(WRAPPER).ok_or(format!("the result must be under `{WRAPPER}`"))?,
        false => arguments,
    };
    schema.check(value).map(|()| value)
}

fn is_wrapped(schema: &Schema) -> bool {
    let schema = schema.value();
    schema["type"] != "object"
        || ["anyOf", "oneOf", "allOf"].iter().any(|keyword| schema.get(keyword).is_some())
}
