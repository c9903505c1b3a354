//! The tree that JSON and TOML both parse into, with each value's place in the file.

use std::{borrow::Cow, cell::Cell, ops::Range};

use jsonc_parser::{ast, common::Ranged};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Diagnostic, Source, suggest::folded};

#[derive(Debug)]
pub(super) struct Node {
    pub value: Value,
    pub span: Range<usize>,
    /// Set once a mistake here has been reported, so that later readings pass over it.
    pub rejected: Cell<bool>,
}

#[derive(Debug)]
pub(super) enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    List(Vec<Node>),
    Table(Vec<Entry>),
}

#[derive(Debug)]
pub(super) struct Entry {
    pub key: String,
    pub key_span: Range<usize>,
    pub node: Node,
}

impl Node {
    fn new(value: Value, span: Range<usize>) -> Self {
        Self { value, span, rejected: Cell::new(false) }
    }

    /// Parses JSON, with the comments and trailing commas that people leave in it.
    pub fn parse_json(source: &Source) -> Result<Self, Diagnostic> {
        let text = unfenced(source.text());
        let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default());
        let parsed = parsed.map_err(|error| {
            let (span, cause) = (error.range(), error.kind().to_string().to_lowercase());
            source.error_at(span.start..span.end, format!("invalid JSON: {cause}"))
        })?;
        parsed.value.map(Self::from_json).ok_or_else(|| source.error("the file is empty"))
    }

    pub fn parse_toml(source: &Source) -> Result<Self, Diagnostic> {
        let text = unfenced(source.text());
        // Text copied from a web page has no-break spaces. Two spaces keep every value's place.
        let spaced = text.replace('\u{a0}', "  ");
        let table =
            DeTable::parse(&text).or_else(|_| DeTable::parse(&spaced)).map_err(|error| {
                let message = format!("invalid TOML: {}", error.message());
                source.error_at(error.span().unwrap_or_default(), message)
            })?;
        Ok(Self::from_toml(Spanned::new(table.span(), DeValue::Table(table.into_inner()))))
    }

    fn from_json(json: ast::Value<'_>) -> Self {
        let span = json.start()..json.end();
        let entry = |property: ast::ObjectProp<'_>| Entry {
            key_span: property.name.start()..property.name.end(),
            key: property.name.into_string(),
            node: Self::from_json(property.value),
        };
        let value = match json {
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::BooleanLit(flag) => Value::Bool(flag.value),
            ast::Value::NumberLit(digits) => number(digits.value, 10),
            ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
            ast::Value::Array(list) => {
                Value::List(list.elements.into_iter().map(Self::from_json).collect())
            }
            ast::Value::Object(table) => {
                Value::Table(table.properties.into_iter().map(entry).collect())
            }
        };
        Self::new(value, span)
    }

    fn from_toml(toml: Spanned<DeValue<'_>>) -> Self {
        let span = toml.span();
        let value = match toml.into_inner() {
            DeValue::Boolean(flag) => Value::Bool(flag),
            DeValue::Integer(digits) => number(digits.as_str(), digits.radix()),
            DeValue::Float(digits) => number(digits.as_str(), 10),
            DeValue::String(text) => Value::Text(text.into_owned()),
            DeValue::Datetime(moment) => Value::Text(moment.to_string()),
            DeValue::Array(list) => Value::List(list.into_iter().map(Self::from_toml).collect()),
            DeValue::Table(table) => {
                let entries = table.into_iter().map(|(key, value)| Entry {
                    key_span: key.span(),
                    key: key.into_inner().into_owned(),
                    node: Self::from_toml(value),
                });
                Value::Table(entries.collect())
            }
        };
        Self::new(value, span)
    }

    /// A table's entries; nothing for any other value.
    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Table(entries) => entries,
            _ => &[],
        }
    }

    /// A list's items; nothing for any other value.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// The entry spelt exactly so, or else the first that differs only in case or separators.
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        let exact = self.entries().iter().find(|entry| entry.key == key);
        exact.or_else(|| self.entries().iter().find(|entry| folded(&entry.key).eq(folded(key))))
    }

    pub fn has_rejected_child(&self) -> bool {
        let values = self.entries().iter().map(|entry| &entry.node);
        values.chain(self.items()).any(|child| child.rejected.get())
    }
}

/// Text that was copied from a chat with its Markdown fence, with spaces in place of that.
fn unfenced(text: &str) -> Cow<'_, str> {
    let inner = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let Some(first) = inner.and_then(|_| text.trim().lines().next()) else { return text.into() };
    text.trim_end().trim_end_matches('`').replacen(first, &" ".repeat(first.len()), 1).into()
}

fn number(digits: &str, radix: u32) -> Value {
    let float = || digits.parse().map_or_else(|_| Value::Text(digits.to_owned()), Value::Float);
    i128::from_str_radix(digits, radix).map_or_else(|_| float(), Value::Integer)
}
