//! CSV, with commas, semicolons or tabs, and any title above its header.

use csv::{ReaderBuilder, StringRecord};
use serde_json::Value;

use super::columns::{Column, Field};
use super::table::{Cell, Table};
use super::{Log, ReadError, TELLING_ROWS, TimeUnit};

const DELIMITERS: [u8; 4] = *b"|\t;,";

pub(super) fn read(log: &mut Log, text: &str, unit: Option<TimeUnit>) -> Result<(), ReadError> {
    let known = |record: &StringRecord| record.iter().filter_map(Column::named).count();
    let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
        let numbered = records(text, delimiter).take(TELLING_ROWS).enumerate();
        numbered.map(move |(index, record)| (delimiter, index, record))
    });
    let best =
        candidates.max_by_key(|(_, index, record)| (known(record), std::cmp::Reverse(*index)));
    let (delimiter, index, header) = best.unwrap_or_default();
    let columns: Vec<_> = header.iter().map(Column::named).collect();

    let mut table = Table::new("CSV", unit);
    table.declare(columns.iter().flatten());
    let mut lines = LineCounter { text, at: 0, line: 1 };
    for record in records(text, delimiter).skip(index + 1) {
        let line = lines.of(&record);
        let is_sum =
            ["total", "sum", "grand total"].iter().any(|word| record[0].eq_ignore_ascii_case(word));
        if record.iter().all(str::is_empty) || record == header || is_sum {
            continue;
        }
        if record.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            log.reject(line, "it has more cells than the header");
            continue;
        }
        let texts = record.iter().chain(std::iter::repeat(""));
        let cells = header.iter().zip(&columns).zip(texts).map(|((name, &column), text)| {
            let column = column.unwrap_or(Column::OTHER);
            Cell { name: name.to_owned(), column, value: value(text, column.field, delimiter) }
        });
        table.add(log, line, cells)?;
    }
    table.finish(log)
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    // Text that is already decoded, in rows of any length, cannot fail.
    reader.into_records().flatten()
}

/// Where semicolons part the cells, a comma is the decimal mark, and points part thousands.
fn value(text: &str, field: Field, delimiter: u8) -> Value {
    let is_count = matches!(
        field,
        Field::Input
            | Field::Output
            | Field::Cached
            | Field::CacheRead
            | Field::CacheWrite
            | Field::Requests
    );
    let is_grouped = || text.split([',', '.']).skip(1).all(|group| group.len() == 3);
    match delimiter {
        b';' if is_count && is_grouped() => text.replace(['.', ','], "").into(),
        b';' if text.rfind(',') > text.rfind('.') && !text.contains(':') => {
            text.replace('.', "").replace(',', ".").into()
        }
        _ => text.into(),
    }
}

/// The reader's own count is of where the last record ended, before any empty lines.
struct LineCounter<'a> {
    text: &'a str,
    at: usize,
    line: usize,
}

impl LineCounter<'_> {
    fn of(&mut self, record: &StringRecord) -> usize {
        let from = record.position().map_or(self.at, |position| position.byte() as usize);
        let start = self.text.len() - self.text[from..].trim_start_matches(['\r', '\n']).len();
        self.line += self.text[self.at..start].matches('\n').count();
        self.at = start;
        self.line
    }
}
