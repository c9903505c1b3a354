//! The longest reply that a JSON Schema allows.

use fanout_provider::{TokenCounter, Tokenizer};
use serde_json::Value;

/// The name of the tool and the frame round its arguments.
const CALL_TOKENS: u64 = 20;
const NUMBER_TOKENS: u64 = 5;
/// Dense text has about this many characters to a token.
const CHARACTERS_PER_TOKEN: u64 = 2;
/// A schema that takes more steps than this, as one that refers to itself does, has no bound.
const MAX_STEPS: u32 = 500;

/// The most tokens of a reply that fits `schema`, unless it has a text or a list of any length.
pub(crate) fn most_reply_tokens(schema: &Value) -> Option<u64> {
    Some(Walk { root: schema, steps: 0 }.bound(schema)?.saturating_add(CALL_TOKENS))
}

struct Walk<'a> {
    root: &'a Value,
    steps: u32,
}

impl Walk<'_> {
    fn bound(&mut self, schema: &Value) -> Option<u64> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return None;
        }
        if let Some(reference) = schema["$ref"].as_str() {
            return self.bound(self.root.pointer(reference.strip_prefix('#')?)?);
        }
        let only = schema.get("const").map(std::slice::from_ref);
        if let Some(values) = only.or(schema["enum"].as_array().map(Vec::as_slice)) {
            return values.iter().map(|value| tokens(&value.to_string())).max();
        }
        if let Some(forms) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            return forms.iter().try_fold(0, |most, form| Some(self.bound(form)?.max(most)));
        }
        let kinds = &schema["type"];
        let kinds = kinds.as_array().map_or(std::slice::from_ref(kinds), Vec::as_slice);
        kinds.iter().try_fold(0, |most, kind| Some(self.of_type(kind.as_str()?, schema)?.max(most)))
    }

    fn of_type(&mut self, kind: &str, schema: &Value) -> Option<u64> {
        match kind {
            "boolean" | "null" => Some(1),
            "integer" | "number" => Some(NUMBER_TOKENS),
            "string" => Some(schema["maxLength"].as_u64()? / CHARACTERS_PER_TOKEN + 2),
            "array" => {
                let item = self.bound(&schema["items"])?.saturating_add(1);
                Some(item.saturating_mul(schema["maxItems"].as_u64()?).saturating_add(1))
            }
            // A model adds no field of its own unless the schema describes such fields.
            "object" if !schema["additionalProperties"].is_object() => {
                let mut fields = schema["properties"].as_object()?.iter();
                fields.try_fold(1_u64, |sum, (name, field)| {
                    Some(sum.saturating_add(tokens(name) + 2).saturating_add(self.bound(field)?))
                })
            }
            _ => None,
        }
    }
}

fn tokens(text: &str) -> u64 {
    TokenCounter::of(text).usual(Tokenizer::Claude)
}
