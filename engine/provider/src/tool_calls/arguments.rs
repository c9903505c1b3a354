//! Reads a call's arguments, forgiving slips that cannot change their meaning.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value, json};

pub(super) fn is_complete(text: &str) -> bool {
    text.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// The object that `text` holds. No text at all means no arguments.
pub(super) fn parse(text: &str) -> Result<Value, String> {
    let text = unfenced(text);
    match one_value(text).or_else(|cause| one_value(&tidied(text)).map_err(|_| cause))? {
        Value::Null => Ok(json!({})),
        object @ Value::Object(_) => Ok(object),
        Value::String(encoded_twice) => parse(&encoded_twice),
        _ => Err("expected an object with the arguments by name".to_owned()),
    }
}

fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let inner = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inner.map_or(text, |inner| inner.trim_start_matches("json").trim())
}

/// The one value in `text`, which a server may have repeated, or sent beside an empty `{}`.
fn one_value(text: &str) -> Result<Value, String> {
    let values: Result<Vec<Value>, _> = Deserializer::from_str(text).into_iter().collect();
    let mut values = values.map_err(|error| error.to_string())?;
    values.retain(|value| !value.as_object().is_some_and(|fields| fields.is_empty()));
    values.dedup();
    match values.len() {
        0 | 1 => Ok(values.pop().unwrap_or_default()),
        count => Err(format!("found {count} different values; make one call for each")),
    }
}

/// `text` with raw line breaks and tabs in strings escaped, and trailing commas dropped.
fn tidied(text: &str) -> String {
    let mut tidy = String::with_capacity(text.len());
    let (mut in_string, mut escaped) = (false, false);
    for (at, character) in text.char_indices() {
        match character {
            '\n' if in_string && !escaped => tidy.push_str("\\n"),
            '\r' if in_string && !escaped => tidy.push_str("\\r"),
            '\t' if in_string && !escaped => tidy.push_str("\\t"),
            ',' if !in_string && text[at + 1..].trim_start().starts_with(['}', ']']) => {}
            _ => tidy.push(character),
        }
        in_string ^= character == '"' && !escaped;
        escaped = in_string && character == '\\' && !escaped;
    }
    tidy
}
