//! The JSON Schema of a structured result.

mod patterns;

use std::fmt;

use boon::{CompileError, Compiler, Draft, ErrorKind, SchemaIndex, Schemas, ValidationError};
use serde_json::Value;

const LOCATION: &str = "urn:schema";
/// More complaints than this do not help a model to mend its answer.
const MAX_COMPLAINTS: usize = 10;

/// A compiled JSON Schema.
pub struct Schema {
    value: Value,
    text: String,
    canonical: String,
    digest: u64,
    /// Missing if a pattern needs JavaScript, and one is then made for each value.
    validator: Option<Validator>,
}

struct Validator {
    compiled: Schemas,
    root: SchemaIndex,
}

/// The text is not a usable JSON Schema.
#[derive(Debug, thiserror::Error)]
#[error("the schema is not valid: {0}")]
pub struct InvalidSchema(String);

impl Schema {
    /// Compiles a schema. A `$ref` may point only inside it.
    pub fn parse(text: &str) -> Result<Self, InvalidSchema> {
        let value: Value =
            serde_json::from_str(text).map_err(|error| InvalidSchema(error.to_string()))?;
        let validator = Validator::new(value.clone()).ok();
        if validator.is_none() {
            Validator::new(patterns::decided(&value, &Value::Null)?)?;
        }
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        let (canonical, digest) = (sorted.to_string(), fanout_core::random::key_of(text));
        Ok(Self { canonical, digest, text: text.to_owned(), value, validator })
    }

    /// Checks a value. The error says what to mend, in words fit to send back to a model.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        match &self.validator {
            Some(validator) => validator.check(value),
            None => patterns::decided(&self.value, value)
                .and_then(Validator::new)
                .map_err(|error| error.0)?
                .check(value),
        }
    }

    /// The schema as a value.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The schema as JSON, with its keys in the script's order.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A hash of the text.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    pub(crate) fn canonical(&self) -> &str {
        &self.canonical
    }
}

impl Validator {
    fn new(schema: Value) -> Result<Self, InvalidSchema> {
        let mut compiler = Compiler::new();
        // Draft 7 is what both dialects assume. With no scheme registered, nothing can be fetched.
        compiler.set_default_draft(Draft::V7);
        compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
        compiler.enable_format_assertions();
        let mut compiled = Schemas::new();
        compiler.add_resource(LOCATION, schema)?;
        let root = compiler.compile(LOCATION, &mut compiled)?;
        Ok(Self { compiled, root })
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        self.compiled.validate(value, self.root).map_err(|error| complaints(&error))
    }
}

impl From<CompileError> for InvalidSchema {
    fn from(error: CompileError) -> Self {
        match error {
            CompileError::ValidationError { src, .. } => Self(complaints(&src)),
            other => Self(format!("{other:#}")),
        }
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.text).finish()
    }
}

fn complaints(error: &ValidationError) -> String {
    let mut lines = Vec::new();
    let mut unread = vec![error];
    while let Some(error) = unread.pop() {
        if error.causes.is_empty() {
            let location = error.instance_location.to_string();
            let location = if location.is_empty() { "the top level" } else { &location };
            lines.push(format!("at {location}: {}", error.kind));
        }
        // "not failed" tells a model nothing that the complaints beside it do not.
        let is_vague = |cause: &&ValidationError| matches!(cause.kind, ErrorKind::Not);
        let all_vague = error.causes.iter().all(|cause| is_vague(&cause));
        unread.extend(error.causes.iter().filter(|cause| all_vague || !is_vague(cause)));
    }
    lines.sort();
    lines.truncate(MAX_COMPLAINTS);
    lines.join("; ")
}
