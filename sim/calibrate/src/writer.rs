//! Builds a fitted scenario: its values, and for the user the same as TOML with a comment on each.

use std::fmt::{Display, Write};

use serde_json::Value;

const WIDTH: usize = 100;

/// A scenario, as it grows.
#[derive(Debug, Default)]
pub(crate) struct ScenarioWriter {
    text: String,
    values: Value,
    /// The path of the table that is being written. There is none in a `[[phase]]`, which only the
    /// text has.
    table: Option<Vec<String>>,
}

impl ScenarioWriter {
    pub fn table(&mut self, path: &[&str]) {
        let keys: Vec<_> = path.iter().map(|name| key(name)).collect();
        self.line(format_args!("\n[{}]", keys.join(".")));
        self.table = Some(path.iter().map(|&name| name.to_owned()).collect());
        if let Some(table @ Value::Null) = self.current() {
            *table = Value::Object(Default::default());
        }
    }

    pub fn phase(&mut self, role: &str) {
        self.line(format_args!("\n[[phase]]\ntitle = {0}\nrole = {0}", Value::from(role)));
        self.table = None;
    }

    fn current(&mut self) -> Option<&mut Value> {
        Some(self.table.as_ref()?.iter().fold(&mut self.values, |table, name| &mut table[name]))
    }

    pub fn comment(&mut self, text: impl Display) {
        self.wrapped(&text.to_string(), "# ");
    }

    /// Sets `key`, and says where its value is from.
    pub fn set(&mut self, key: &str, value: impl Into<Value>, basis: impl Display) {
        let value = value.into();
        let (setting, basis) = (format!("{key} = {}", toml(&value)), basis.to_string());
        if let Some(table) = self.current() {
            table[key] = value;
        }
        if setting.len() + basis.len() + 4 <= WIDTH {
            let _ = writeln!(self.text, "{setting}  # {basis}");
            return;
        }
        self.comment(basis);
        match setting.split_once('[').and_then(|(head, rest)| Some((head, rest.split_once(']')?))) {
            Some((head, (items, tail))) if setting.len() > WIDTH => {
                let _ = writeln!(self.text, "{head}[");
                self.wrapped(items, "  ");
                let _ = writeln!(self.text, "]{tail}");
            }
            _ => self.line(setting),
        }
    }

    fn line(&mut self, text: impl Display) {
        let _ = writeln!(self.text, "{text}");
    }

    fn wrapped(&mut self, text: &str, margin: &str) {
        let mut line = String::new();
        for word in text.split_whitespace() {
            if !line.is_empty() && margin.len() + line.len() + word.len() > WIDTH {
                self.line(format_args!("{margin}{}", line.trim_end()));
                line.clear();
            }
            line.extend([word, " "]);
        }
        self.line(format_args!("{margin}{}", line.trim_end()));
    }

    /// The text, and the values.
    pub fn finish(self) -> (String, Value) {
        (self.text, self.values)
    }
}

/// A name as a TOML key.
fn key(name: &str) -> String {
    match name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        true => name.to_owned(),
        false => Value::from(name).to_string(),
    }
}

/// A value as inline TOML.
fn toml(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", joined(items.iter().map(toml).collect())),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{key} = {}", toml(value)));
            format!("{{ {} }}", joined(fields.collect()))
        }
        _ => value.as_f64().map_or_else(|| value.to_string(), |number| number.to_string()),
    }
}

/// A number to four significant digits, or to the unit if it is larger.
pub(crate) fn figure(number: f64) -> String {
    if number <= 0.0 {
        return "0".to_owned();
    }
    let decimals = (3.0 - libm::log10(number).floor()).clamp(0.0, 6.0) as usize;
    let text = format!("{number:.decimals$}");
    match decimals {
        0 => text,
        _ => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
    }
}

/// The same as a value.
pub(crate) fn rounded(number: f64) -> Value {
    figure(number).parse::<f64>().expect("a figure is a number").into()
}

/// A time as a value.
pub(crate) fn seconds(seconds: f64) -> Value {
    format!("{}s", figure(seconds)).into()
}

/// A share in words: `94.2%`.
pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
