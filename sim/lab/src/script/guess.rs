//! Guesses what no schema says: the fields of an object, and which of them repeat the question.

use fanout_script::Cue;
use serde_json::{Map, Value, json};

const MAX_FIELDS: usize = 64;

/// An object's schema, with the fields that the script reads and those of any JSON that the prompt
/// sketches. Nesting is not worked out: every undescribed object gets them all.
pub(super) fn object(prompt: &str, cues: &[Cue]) -> Value {
    let read = cues.iter().filter_map(|cue| match cue {
        Cue::TextField(name) => Some((name.clone(), json!({"type": "string"}))),
        Cue::ListField(name) => Some((name.clone(), json!({"type": "array"}))),
        _ => None,
    });
    let sketched = prompt.split("\":").zip(prompt.split("\":").skip(1)).map(|(before, after)| {
        let name = before.rsplit('"').next().unwrap_or_default();
        (name.to_owned(), like(after))
    });
    let properties: Map<_, _> = read.take(MAX_FIELDS).chain(sketched.take(MAX_FIELDS)).collect();
    json!({"type": "object", "properties": properties})
}

/// Whether anything suggests that values of no stated type are objects.
pub(super) fn expects_objects(prompt: &str, cues: &[Cue]) -> bool {
    cues.iter().any(|cue| matches!(cue, Cue::TextField(_) | Cue::ListField(_)))
        || prompt.contains("\":")
}

/// The schema of the JSON that a prompt asks for in words, if it does.
pub(super) fn asked_for(prompt: &str) -> Option<Value> {
    let (_, sketch) = prompt.split_once("JSON").or_else(|| prompt.split_once("json"))?;
    let is_list = [" array", " list"].iter().any(|noun| sketch.starts_with(noun))
        || sketch.find('[').is_some_and(|list| sketch.find('{').is_none_or(|object| list < object));
    Some(json!({"type": if is_list { "array" } else { "object" }}))
}

/// The item that a label such as `build:api` names, if the prompt names it too.
pub(super) fn subject<'a>(label: &'a str, prompt: &str) -> Option<&'a str> {
    let (_, item) = label.rsplit_once([':', ' '])?;
    (!item.is_empty() && prompt.contains(item)).then_some(item)
}

/// Whether a field says which item an answer is about, and may hold any text.
pub(super) fn is_id(name: &str, schema: &Value) -> bool {
    let is_named_so =
        ["id", "key", "slug"].contains(&name) || name.ends_with("Id") || name.ends_with("_id");
    let limits = ["pattern", "format", "minLength", "maxLength"];
    is_named_so && limits.iter().all(|limit| schema.get(limit).is_none())
}

/// The schema of a value sketched as `true`, `12`, `"low|high"`, `["file"]` and so on.
fn like(sketch: &str) -> Value {
    let sketch = sketch.trim_start();
    let quoted = sketch.split('"').nth(1).unwrap_or_default();
    match sketch.as_bytes() {
        [b'[', b'"', ..] => json!({"items": {"type": "string"}}),
        [b'[', ..] => json!({"type": "array"}),
        [b'{', ..] => json!({"type": "object"}),
        [b't' | b'f' | b'b', ..] => json!({"type": "boolean"}),
        [b'0'..=b'9' | b'n' | b'i', ..] => json!({"type": "integer"}),
        [b'"', ..] if quoted.contains('|') => {
            json!({"enum": quoted.split('|').map(str::trim).collect::<Vec<_>>()})
        }
        _ => json!({"type": "string"}),
    }
}
