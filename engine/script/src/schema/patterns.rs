//! Patterns that only JavaScript can match, such as those with look-around.
//!
//! The validator has no place for another engine. So QuickJS tries each pattern on a value's
//! strings first, and the pattern is replaced by the list of strings that it refused.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::InvalidSchema;
use crate::runtime::inspect;

/// Keywords that hold data, and those that hold schemas under names of the author's choosing.
const DATA: [&str; 4] = ["const", "default", "enum", "examples"];
const NAMED: [&str; 4] = ["$defs", "definitions", "patternProperties", "properties"];

/// A schema without patterns that says of `value` what `schema` does.
pub(super) fn decided(schema: &Value, value: &Value) -> Result<Value, InvalidSchema> {
    let mut texts = BTreeSet::new();
    gather(value, &mut texts);
    let mut schema = schema.clone();
    decide(&mut schema, &Vec::from_iter(texts))?;
    Ok(schema)
}

fn gather<'a>(value: &'a Value, texts: &mut BTreeSet<&'a str>) {
    match value {
        Value::String(text) => drop(texts.insert(text)),
        Value::Array(items) => items.iter().for_each(|item| gather(item, texts)),
        Value::Object(fields) => {
            texts.extend(fields.keys().map(String::as_str));
            fields.values().for_each(|field| gather(field, texts));
        }
        _ => {}
    }
}

fn decide(schema: &mut Value, texts: &[&str]) -> Result<(), InvalidSchema> {
    let keywords = match schema {
        Value::Array(parts) => return parts.iter_mut().try_for_each(|part| decide(part, texts)),
        Value::Object(keywords) => keywords,
        _ => return Ok(()),
    };
    for (keyword, inner) in keywords.iter_mut() {
        match inner {
            _ if DATA.contains(&keyword.as_str()) => {}
            Value::Object(named) if NAMED.contains(&keyword.as_str()) => {
                named.values_mut().try_for_each(|one| decide(one, texts))?;
            }
            _ => decide(inner, texts)?,
        }
    }
    let Some(Value::String(pattern)) = keywords.get("pattern").cloned() else {
        return Ok(());
    };
    keywords.remove("pattern");
    let refused = inspect::mismatches(&pattern, texts)
        .map_err(|thrown| InvalidSchema(format!("/{pattern}/: {}", thrown.message)))?;
    if !refused.is_empty()
        && let Value::Array(rules) = keywords.entry("allOf").or_insert(json!([]))
    {
        // The second choice is there for the complaint that it gives.
        let wanted = format!("text that matches /{pattern}/");
        rules.push(json!({"anyOf": [{"not": {"enum": refused}}, {"const": wanted}]}));
    }
    Ok(())
}
