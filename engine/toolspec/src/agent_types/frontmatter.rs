//! The `key: value` block at the top of an agent's Markdown file.
//!
//! It looks like YAML but often is not: descriptions hold bare colons and run over many lines,
//! which Pi and Claude Code accept and a YAML parser would refuse.

use std::collections::HashMap;

/// Keys are held in lower case, without `-` and `_`.
#[derive(Default)]
pub(super) struct Frontmatter(HashMap<String, Vec<String>>);

impl Frontmatter {
    /// The block and the body. `None` if a block is opened and never closed.
    pub fn split(text: &str) -> Option<(Self, String)> {
        // A pasted file may still have a Markdown fence round it.
        let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let inside = fenced.and_then(|rest| Some(rest.split_once('\n')?.1.trim_start()));
        let mut lines = inside.unwrap_or(text.trim_start()).lines();
        let is_fence = |line: &str| line.trim_end() == "---";
        if !lines.next().is_some_and(is_fence) {
            return Some((Self::default(), text.trim().to_owned()));
        }
        let (mut fields, mut key) = (HashMap::<_, Vec<_>>::new(), String::new());
        loop {
            let line = lines.next()?;
            if is_fence(line) {
                let body = lines.collect::<Vec<_>>().join("\n");
                return Some((Self(fields), body.trim().to_owned()));
            }
            let value = match line.split_once(':') {
                _ if line.starts_with('#') => continue,
                Some((name, value)) if is_key(name.trim_end()) => {
                    key = name.trim_end().to_lowercase().replace(['-', '_'], "");
                    value
                }
                _ => line,
            };
            fields.entry(key.clone()).or_default().push(value.trim().to_owned());
        }
    }

    /// Text that may run over lines.
    pub fn text(&self, key: &str) -> Option<String> {
        let (first, rest) = self.0.get(key)?.split_first()?;
        let text = match first.trim_end_matches(['-', '+']) {
            "|" => rest.join("\n"),
            ">" => rest.join(" "),
            _ => format!("{first} {}", rest.join(" ")),
        };
        Some(unquoted(&text).to_owned()).filter(|text| !text.is_empty())
    }

    /// A name or a flag, which a comment may follow.
    pub fn word(&self, key: &str) -> Option<String> {
        let text = self.text(key)?;
        Some(unquoted(uncommented(&text)).to_owned()).filter(|word| !word.is_empty())
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.word(key).is_some_and(|word| word.eq_ignore_ascii_case(value))
    }

    /// Names separated by commas, blanks or lines, each without any `(...)` after it.
    /// `None` if the key is absent or has no value.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        let lines = self.0.get(key)?.iter().map(|line| uncommented(line));
        let text = lines.collect::<Vec<_>>().join(",");
        let mut depth = 0;
        let outside = text.chars().filter(|&letter| {
            depth += i32::from(letter == '(');
            let outside = depth == 0;
            depth -= i32::from(letter == ')');
            outside
        });
        let outside: String = outside.collect();
        let names = outside.split([',', ';', ' ', '\t', '[', ']', '"', '\'']);
        let names = names.filter(|name| !["", "-"].contains(name)).map(str::to_owned);
        (!text.trim_matches(',').is_empty()).then(|| names.collect())
    }
}

fn is_key(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
}

fn uncommented(text: &str) -> &str {
    text.split('#').next().unwrap_or(text).trim()
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    (['"', '\''].into_iter())
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(text)
}
