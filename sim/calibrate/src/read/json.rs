//! The rows of a JSON file: its lines, or the items of its one list.

use serde_json::{Deserializer, Value};

/// A row with the line on which it begins, or why it cannot be read.
pub(super) type Row = (usize, Result<Value, String>);

/// The keys under which services wrap a page of rows.
const WRAPPERS: [&str; 5] = ["data", "rows", "results", "items", "logs"];

pub(super) fn rows(text: &str) -> Box<dyn Iterator<Item = Row> + '_> {
    let mut cursor = Cursor { rest: text, line: 1 };
    cursor.pass(&[]);
    if cursor.rest.starts_with('[') {
        cursor.advance(1);
        return Box::new(cursor);
    }
    let first_line = cursor.rest.lines().next().unwrap_or_default();
    let spans_lines = first_line.trim() == "{";
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let lines = lines.map(|(text, line)| (line, serde_json::from_str(text).map_err(describe)));
    match spans_lines || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
        true => Box::new(cursor.flat_map(unwrap)),
        false => Box::new(lines.flat_map(unwrap)),
    }
}

fn unwrap((line, mut row): Row) -> Vec<Row> {
    let list = row.as_mut().ok().and_then(|row| {
        let key = WRAPPERS.into_iter().find(|&key| row[key][0].is_object())?;
        row[key].as_array_mut().map(std::mem::take)
    });
    match list {
        Some(items) => items.into_iter().map(|item| (line, Ok(item))).collect(),
        None => vec![(line, row)],
    }
}

/// Values one after another, with or without commas between them.
struct Cursor<'a> {
    rest: &'a str,
    line: usize,
}

impl Cursor<'_> {
    fn advance(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at(bytes);
        self.line += passed.matches('\n').count();
        self.rest = rest;
    }

    fn pass(&mut self, marks: &[char]) {
        let rest = self.rest.trim_start_matches(|c: char| c.is_whitespace() || marks.contains(&c));
        self.advance(self.rest.len() - rest.len());
    }
}

impl Iterator for Cursor<'_> {
    type Item = Row;

    fn next(&mut self) -> Option<Row> {
        self.pass(&[',', '[', ']']);
        let mut values = Deserializer::from_str(self.rest).into_iter();
        let (line, value) = (self.line, values.next()?);
        match value {
            Ok(value) => {
                self.advance(values.byte_offset());
                Some((line, Ok(value)))
            }
            Err(error) => {
                self.rest = "";
                let line = line + error.line().saturating_sub(1);
                Some((
                    line,
                    Err(format!("{}, so nothing after it was read either", describe(error))),
                ))
            }
        }
    }
}

fn describe(error: serde_json::Error) -> String {
    match error.is_eof() {
        true => "its JSON breaks off".to_owned(),
        false => "it is not valid JSON".to_owned(),
    }
}
