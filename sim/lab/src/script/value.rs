//! Stand-in values that fit a JSON Schema.

use std::collections::HashSet;

use fanout_core::random::Stream;
use fanout_script::{Cue, Schema};
use serde_json::{Map, Value, json};

use super::{StandIn, guess, pattern, text};

/// Keywords such as `not` and `oneOf` are met by drawing again.
const TRIES: usize = 16;
/// Below this depth, and past this many values, whatever is optional is left out.
const FULL_DEPTH: usize = 8;
const FULL_VALUES: usize = 5000;
const MAX_DEPTH: usize = 64;
/// No model writes more. Long strings count as many values.
const MAX_VALUES: usize = 20_000;
const BYTES_PER_VALUE: usize = 50;
const MAX_PROSE_BYTES: usize = 2000;
/// How deep guessed objects may lie within each other.
const MAX_GUESSES: usize = 2;

/// Fields whose names end like these hold a name, not prose.
const NAMES: &str = "id name key file files path paths title label slug branch type";
/// Words that stop a script when a field of that name is set, or a status has that value.
const TROUBLE: &str =
    "alldone question error fail block abort exit halt conflict missing skip escalat";
/// Fields whose names end like these let a script go on.
const GO_AHEAD: &str = "ok success succeeded ready exists found clean";

/// What one answer is like.
pub(super) struct Shape<'a> {
    pub stand_in: &'a StandIn,
    pub prompt: &'a str,
    /// The item that the agent was asked about, which an answer's id repeats.
    pub subject: Option<&'a str>,
    pub cues: &'a [Cue],
    /// Whether every array is as short as it may be.
    pub dry: bool,
    /// Whether it reports no trouble, as a step that the rest of the script waits on mostly does.
    pub all_clear: bool,
    /// Whether a value of no stated type is an object rather than text.
    pub expects_objects: bool,
    pub bytes: usize,
}

impl Shape<'_> {
    /// A value that fits `schema`, unless the schema is too intricate to meet by chance or the user
    /// has fixed a field against it.
    pub fn fitting(&self, schema: &Schema, draws: &mut Stream) -> Value {
        let fitting = (1..TRIES)
            .map(|_| self.draw(schema.value(), draws))
            .find(|value| schema.check(value).is_ok());
        fitting.unwrap_or_else(|| self.draw(schema.value(), draws))
    }

    pub fn draw(&self, schema: &Value, draws: &mut Stream) -> Value {
        let attempt = |draws: &mut Stream, prose_bytes| {
            let (root, shape, counts) = (schema, self, Counts::default());
            let mut drawer = Drawer { root, shape, draws, prose_bytes, counts };
            (drawer.value(schema, "", 0), drawer.counts.prose)
        };
        // A first pass counts the strings that will share the answer's size.
        let mut again = draws.clone();
        match attempt(draws, 0) {
            (value, 0) => value,
            (_, prose_count) => {
                attempt(&mut again, (self.bytes / prose_count).min(MAX_PROSE_BYTES)).0
            }
        }
    }
}

struct Drawer<'a> {
    root: &'a Value,
    shape: &'a Shape<'a>,
    draws: &'a mut Stream,
    prose_bytes: usize,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    prose: usize,
    values: usize,
    /// How many guessed objects enclose the value being drawn.
    guesses: usize,
}

impl Drawer<'_> {
    fn value(&mut self, schema: &Value, name: &str, depth: usize) -> Value {
        self.counts.values += 1;
        if depth > MAX_DEPTH || self.counts.values > MAX_VALUES {
            return Value::Null;
        }
        if let Some(simpler) = self.simplified(schema, depth) {
            return self.value(&simpler, name, depth + 1);
        }
        if let Some(constant) = schema.get("const") {
            return constant.clone();
        }
        let is_gate = self.shape.all_clear && depth <= 1;
        if let Some(choices) = schema["enum"].as_array() {
            return self.choice(choices, is_gate && name.ends_with("status"));
        }
        let calm = is_gate && is_trouble(name);
        match kind_of(schema, calm || self.is_cramped(depth)) {
            "null" => Value::Null,
            "boolean" if is_gate && (calm || ends_like(name, GO_AHEAD)) => {
                json!(!calm)
            }
            "boolean" => json!(self.draws.chance(self.shape.stand_in.true_share)),
            kind @ ("integer" | "number") => self.number(schema, kind == "integer", calm),
            "array" => self.array(schema, name, depth, calm),
            "object" if is_undescribed(schema) => self.guessed(depth),
            "object" => self.object(schema, depth),
            "any" if self.counts.guesses < MAX_GUESSES && self.shape.expects_objects => {
                self.guessed(depth)
            }
            _ => match self.shape.subject {
                Some(subject) if depth == 1 && guess::is_id(name, schema) => subject.into(),
                _ => {
                    let text = self.string(schema, name, calm);
                    self.counts.values += text.len() / BYTES_PER_VALUE;
                    text.into()
                }
            },
        }
    }

    fn guessed(&mut self, depth: usize) -> Value {
        if self.counts.guesses == MAX_GUESSES {
            return json!({});
        }
        self.counts.guesses += 1;
        let object = self.object(&guess::object(self.shape.prompt, self.shape.cues), depth);
        self.counts.guesses -= 1;
        object
    }

    fn is_cramped(&self, depth: usize) -> bool {
        depth > FULL_DEPTH || self.counts.values > FULL_VALUES
    }

    /// The schema with one `$ref`, `allOf`, `anyOf` or `oneOf` folded in, if it has any.
    fn simplified(&mut self, schema: &Value, depth: usize) -> Option<Value> {
        let keyword = ["$ref", "allOf", "anyOf", "oneOf"]
            .into_iter()
            .find(|keyword| schema.get(keyword).is_some())?;
        let mut simpler = schema.clone();
        match simpler.as_object_mut()?.remove(keyword)? {
            Value::String(target) => {
                merge(&mut simpler, self.root.pointer(target.strip_prefix('#')?)?)
            }
            Value::Array(parts) if keyword == "allOf" => {
                parts.iter().for_each(|part| merge(&mut simpler, part))
            }
            Value::Array(mut choices) => {
                if !self.is_cramped(depth) && choices.len() > 1 {
                    choices.retain(|choice| choice["type"] != "null");
                }
                merge(&mut simpler, choices.get(self.draws.below(choices.len()))?);
            }
            _ => return None,
        }
        Some(simpler)
    }

    fn choice(&mut self, choices: &[Value], calm: bool) -> Value {
        let allowed = |choice: &&Value| !(calm && choice.as_str().is_some_and(is_trouble));
        let allowed: Vec<_> = choices.iter().filter(allowed).collect();
        let drawn = allowed.get(self.draws.below(allowed.len())).copied();
        drawn.or(choices.first()).cloned().unwrap_or_default()
    }

    fn number(&mut self, schema: &Value, whole: bool, calm: bool) -> Value {
        let step = schema["multipleOf"].as_f64().unwrap_or(if whole { 1.0 } else { 0.01 });
        let steps = |keyword: &str| schema[keyword].as_f64().map(|bound| bound / step);
        let least = steps("minimum")
            .map(f64::ceil)
            .or(steps("exclusiveMinimum").map(|bound| bound.floor() + 1.0));
        let most = steps("maximum")
            .map(f64::floor)
            .or(steps("exclusiveMaximum").map(|bound| bound.ceil() - 1.0));
        let (least, most) = match (least, most) {
            (None, None) if calm => return json!(0),
            // Counts and line numbers are often typed `number`, so an unbounded one is whole.
            (None, None) if schema.get("multipleOf").is_none() => {
                return json!(1 + self.draws.below(10));
            }
            (Some(least), Some(most)) => (least, most),
            (None, Some(most)) => (most.min(0.0), most),
            (least, None) => (least.unwrap_or(0.0), least.unwrap_or(0.0) + (10.0 / step).ceil()),
        };
        let drawn =
            if calm { least } else { least + (self.draws.unit() * (most - least + 1.0)).floor() };
        let number = drawn / step.recip();
        if whole { json!(number.round() as i64) } else { json!(number) }
    }

    fn array(&mut self, schema: &Value, name: &str, depth: usize, calm: bool) -> Value {
        if let Some(tuple) = schema["prefixItems"].as_array().or(schema["items"].as_array()) {
            return tuple.iter().map(|item| self.value(item, name, depth + 1)).collect();
        }
        let drawn = self.shape.stand_in.array_length.count(self.draws.unit()) as usize;
        let wanted = if calm || self.shape.dry || self.is_cramped(depth) { 0 } else { drawn };
        let length = within(wanted, schema, "minItems", "maxItems");
        let (mut items, mut seen) = (Vec::new(), HashSet::new());
        for _ in 0..length * TRIES {
            if items.len() == length || self.counts.values > MAX_VALUES {
                break;
            }
            let item = self.value(&schema["items"], name, depth + 1);
            if schema["uniqueItems"] != true || seen.insert(item.to_string()) {
                items.push(item);
            }
        }
        items.into()
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Value {
        let required: Vec<_> =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let described =
            schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let kept = described.filter(|name| !self.is_cramped(depth) || required.contains(name));
        let others =
            (required.iter().copied()).filter(|name| schema["properties"].get(name).is_none());
        let mut object = Map::new();
        for name in kept.chain(others).collect::<Vec<_>>() {
            let field = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            let fixed = self.shape.stand_in.fields.get(name).cloned();
            let value = fixed.unwrap_or_else(|| self.value(field, name, depth + 1));
            object.insert(name.to_owned(), value);
        }
        if schema.get("properties").is_none() && schema["additionalProperties"].is_object() {
            let map = json!({"items": schema["additionalProperties"], "minItems": schema["minProperties"]});
            for entry in self.array(&map, "", depth, false).as_array().into_iter().flatten() {
                object.insert(text::word(self.draws), entry.clone());
            }
        }
        object.into()
    }

    fn string(&mut self, schema: &Value, name: &str, calm: bool) -> String {
        if let Some(text) =
            schema["pattern"].as_str().and_then(|source| pattern::sample(source, self.draws))
        {
            return text;
        }
        let word = text::word(self.draws);
        let implied = if ends_like(name, "url urls") { "uri" } else { "" };
        if let Some(text) = formatted(schema["format"].as_str().unwrap_or(implied), &word) {
            return text;
        }
        let is_prose = !calm && !ends_like(name, NAMES);
        self.counts.prose += usize::from(is_prose);
        let wanted =
            if calm { 0 } else { word.len().max(usize::from(is_prose) * self.prose_bytes) };
        let length = within(wanted, schema, "minLength", "maxLength");
        let mut text = text::line(length, self.draws);
        text.truncate(length);
        text
    }
}

/// The type to draw: the first that the schema allows or implies, and `null` only if `sparing`.
fn kind_of(schema: &Value, sparing: bool) -> &str {
    match &schema["type"] {
        Value::String(kind) => kind,
        Value::Array(kinds) => {
            let kinds = kinds.iter().filter_map(Value::as_str);
            kinds.min_by_key(|&kind| (kind == "null") != sparing).unwrap_or("null")
        }
        _ if schema.get("properties").or(schema.get("required")).is_some() => "object",
        _ if schema.get("items").is_some() => "array",
        _ if schema.get("pattern").or(schema.get("format")).is_some() => "string",
        _ => "any",
    }
}

fn is_undescribed(object: &Value) -> bool {
    ["properties", "required", "maxProperties"].iter().all(|keyword| object.get(keyword).is_none())
        && object.get("additionalProperties").is_none_or(|others| others == true)
}

fn within(wanted: usize, schema: &Value, least: &str, most: &str) -> usize {
    let bound = |keyword| schema[keyword].as_u64().map(|bound| bound as usize);
    wanted.max(bound(least).unwrap_or(0)).min(bound(most).unwrap_or(usize::MAX)).min(MAX_VALUES)
}

/// Adds one schema's keywords to another's.
fn merge(into: &mut Value, from: &Value) {
    let (Some(into), Some(from)) = (into.as_object_mut(), from.as_object()) else {
        return;
    };
    for (keyword, value) in from {
        match (into.get_mut(keyword), value) {
            (Some(Value::Array(names)), Value::Array(more)) if keyword == "required" => {
                names.extend(more.clone())
            }
            (Some(inner @ Value::Object(_)), _) => merge(inner, value),
            _ => drop(into.insert(keyword.clone(), value.clone())),
        }
    }
}

fn formatted(format: &str, word: &str) -> Option<String> {
    Some(match format {
        "uri" | "url" | "iri" | "uri-reference" => format!("https://{word}.example/{word}"),
        "email" => format!("{word}@example.com"),
        "hostname" => format!("{word}.example"),
        "uuid" => {
            format!("00000000-0000-4000-8000-{:012x}", fanout_core::random::key_of(word) >> 16)
        }
        "date" => "2000-01-01".into(),
        "time" => "00:00:00Z".into(),
        "date-time" => "2000-01-01T00:00:00Z".into(),
        "duration" => "P1D".into(),
        "ipv4" => "192.0.2.1".into(),
        "ipv6" => "2001:db8::1".into(),
        _ => return None,
    })
}

fn is_trouble(name: &str) -> bool {
    let name = name.to_lowercase();
    TROUBLE.split(' ').any(|word| name.contains(word))
}

fn ends_like(name: &str, endings: &str) -> bool {
    let name = name.to_lowercase();
    endings.split(' ').any(|ending| name.ends_with(ending))
}
