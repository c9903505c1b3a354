//! Writes a scenario: TOML with a comment on every value.

use std::fmt::{Display, Write};

const WIDTH: usize = 100;

/// A scenario's text, as it grows.
#[derive(Debug, Default)]
pub(crate) struct ScenarioWriter(String);

impl ScenarioWriter {
    pub fn table(&mut self, heading: impl Display) {
        let _ = writeln!(self.0, "\n[{heading}]");
    }

    pub fn comment(&mut self, text: impl Display) {
        self.wrapped(&text.to_string(), "# ");
    }

    /// Sets `key`, and says where its value is from.
    pub fn set(&mut self, key: &str, value: impl Display, basis: impl Display) {
        let (setting, basis) = (format!("{key} = {value}"), basis.to_string());
        if setting.len() + basis.len() + 4 <= WIDTH {
            let _ = writeln!(self.0, "{setting}  # {basis}");
            return;
        }
        self.comment(basis);
        match setting.split_once('[').and_then(|(head, rest)| Some((head, rest.split_once(']')?))) {
            Some((head, (items, tail))) if setting.len() > WIDTH => {
                let _ = writeln!(self.0, "{head}[");
                self.wrapped(items, "  ");
                let _ = writeln!(self.0, "]{tail}");
            }
            _ => self.line(setting),
        }
    }

    pub fn line(&mut self, text: impl Display) {
        let _ = writeln!(self.0, "{text}");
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

    pub fn into_text(self) -> String {
        self.0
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

/// A time as a TOML value.
pub(crate) fn seconds(seconds: f64) -> String {
    format!("\"{}s\"", figure(seconds))
}

/// A share in words: `94.2%`.
pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
