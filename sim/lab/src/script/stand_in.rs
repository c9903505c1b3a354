//! What agents answer in a forecast.

use std::collections::{BTreeMap, HashMap};

use fanout_core::plan::BYTES_PER_TOKEN;
use fanout_core::random::{key_of, stream};
use fanout_gateway::Quantity;
use fanout_script::{AgentCall, Cue, Schema};
use serde_json::Value;

use super::answer_cache::AnswerKey;
use super::value::Shape;
use super::{ScriptSetup, guess, text};

/// A loop's rounds before this one always find something.
const FIRST_DRY_ROUND: u32 = 3;
/// How often a lone agent's answer lets the script go on.
const ALL_CLEAR_SHARE: f64 = 0.95;

/// What is assumed of some agents' answers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StandIn {
    /// The role that gives their sizes.
    pub role: String,
    /// The items in an array, or the lines in a text.
    pub array_length: Quantity,
    /// The share of booleans that are true.
    pub true_share: f64,
    /// The share of a loop's later rounds that find nothing.
    pub dry_share: f64,
    /// Whether a lone agent mostly reports no trouble, whatever the figures above.
    pub lone_agents_pass: bool,
    /// Values that the user has fixed, by field name.
    pub fields: BTreeMap<String, Value>,
}

/// Draws the answers of one run. Calls are known by their number, in the order they were made.
///
/// An answer depends on the seed and the call's key, so every setting of a sweep gets the same.
pub(super) struct Answers<'a> {
    seed: u64,
    /// Which try this is at answers that the script accepts.
    draw: u64,
    setup: &'a ScriptSetup,
    calls: Vec<Asked>,
    /// How many calls have had each schema and name, numbers aside.
    repeats: HashMap<(u64, u64), u32>,
    open: usize,
}

struct Asked {
    schema: u64,
    after: Option<usize>,
    /// Which round of a loop it seems to be, from 1.
    round: u32,
    is_alone: bool,
}

impl<'a> Answers<'a> {
    pub fn new(seed: u64, draw: u64, setup: &'a ScriptSetup) -> Self {
        Self { seed, draw, setup, calls: Vec::new(), repeats: HashMap::new(), open: 0 }
    }

    /// Takes note of a new call, made on seeing the answer to call `after`.
    pub fn asked(&mut self, call: &AgentCall, after: Option<usize>) {
        let schema = call.options.schema.as_ref().map_or(0, |schema| schema.digest());
        let repeats = self.repeats.entry((schema, without_digits(&call.label))).or_default();
        // A loop asks again what it asked before, and only once it has had the answer.
        let chain =
            std::iter::successors(after.filter(|_| *repeats > 0), |&call| self.calls[call].after);
        let earlier = chain.map(|call| &self.calls[call]).find(|call| call.schema == schema);
        let round = 1 + earlier.map_or(0, |call| call.round);
        *repeats += 1;
        if let Some(last) = self.calls.last_mut().filter(|_| self.open > 0) {
            last.is_alone = false;
        }
        self.calls.push(Asked { schema, after, round, is_alone: self.open == 0 });
        self.open += 1;
    }

    /// Takes note that a call ended without an answer.
    pub fn failed(&mut self) {
        self.open -= 1;
    }

    /// The answer to call `number`, of about this many tokens: text, or JSON if it has a schema.
    pub fn answer(&mut self, number: usize, call: &AgentCall, tokens: u64) -> String {
        self.open -= 1;
        let Asked { schema, round, is_alone, .. } = self.calls[number];
        let names = [&call.key, &call.label, call.phase.as_deref().unwrap_or_default()].map(key_of);
        let key = AnswerKey { seed: self.seed, draw: self.draw, names, round, is_alone, tokens };
        self.setup.answer_cache.get_or_insert_with(key, || self.make(call, schema, key))
    }

    fn make(&self, call: &AgentCall, schema: u64, key: AnswerKey) -> String {
        let AnswerKey { round, is_alone, tokens, .. } = key;
        let (stand_in, cues) = (&self.setup.stand_ins.of(call), self.setup.script.cues());
        let mut draws = stream(self.seed, key_of(&call.key), const { key_of("answer") }, self.draw);
        // A whole round goes dry together, or a wide one never would.
        let round_draws = || {
            stream(self.seed, schema, const { key_of("dry") }, self.draw << 32 | u64::from(round))
        };
        let shape = Shape {
            stand_in,
            prompt: &call.prompt,
            subject: guess::subject(&call.label, &call.prompt),
            cues,
            dry: round >= FIRST_DRY_ROUND && round_draws().chance(stand_in.dry_share),
            all_clear: draws.chance(ALL_CLEAR_SHARE) && is_alone && stand_in.lone_agents_pass,
            // Should the script throw on this guess, the next draw makes the other.
            expects_objects: guess::expects_objects(&call.prompt, cues)
                == self.draw.is_multiple_of(2),
            bytes: tokens as usize * BYTES_PER_TOKEN,
        };
        if let Some(schema) = &call.options.schema {
            return shape.fitting(schema, &mut draws).to_string();
        }
        match cues.contains(&Cue::Json).then(|| guess::asked_for(&call.prompt)).flatten() {
            Some(schema) => shape.draw(&schema, &mut draws).to_string(),
            None => text::prose(&shape, round >= FIRST_DRY_ROUND, &mut draws),
        }
    }
}

/// A made-up value that fits a JSON Schema, as an agent's answer in a forecast would.
/// An invalid schema gives an empty object.
pub fn stand_in_value(schema: &Value, seed: u64) -> Value {
    let shape = Shape {
        expects_objects: false,
        stand_in: &StandIn::default(),
        prompt: "",
        subject: None,
        cues: &[],
        dry: false,
        all_clear: false,
        bytes: 400,
    };
    match Schema::parse(&schema.to_string()) {
        Ok(schema) => shape.fitting(&schema, &mut stream(seed, 0, const { key_of("answer") }, 0)),
        Err(_) => serde_json::json!({}),
    }
}

fn without_digits(label: &str) -> u64 {
    key_of(&label.replace(|c: char| c.is_ascii_digit(), ""))
}
