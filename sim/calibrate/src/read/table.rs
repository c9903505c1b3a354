//! One call a row: CSV, JSON Lines, LLMPerf results and LiteLLM spend logs.

use std::collections::BTreeMap;

use fanout_core::Usage;
use fanout_core::random::key_of;
use fanout_core::source::printable;
use fanout_lab::words::counted;
use serde_json::Value;

use super::columns::{Column, Field};
use super::dates::Dates;
use super::json::Row;
use super::totals::{RowFacts, refuse_totals};
use super::{Log, ReadError, TimeUnit, cell, retries};
use crate::evidence::{CallOutcome, LoggedCall, take_gaps_for_tools};

/// The objects within a row whose keys count as its columns. LiteLLM stores some as JSON text.
const NESTED: [&str; 7] = [
    "usage",
    "usage_object",
    "metadata",
    "response",
    "error_information",
    "prompt_tokens_details",
    "input_tokens_details",
];
/// LLMPerf's code for an answer that was shorter than it asked for.
const SHORT_ANSWER: &str = "-100";
/// 2020 to 2050 as a spreadsheet counts days. A log that begins there may not count from its start.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 43_831.0..54_789.0;

pub(super) struct Cell {
    pub name: String,
    pub column: Column,
    pub value: Value,
}

pub(super) fn read(
    log: &mut Log,
    rows: impl Iterator<Item = Row>,
    unit: Option<TimeUnit>,
) -> Result<(), ReadError> {
    let mut table = Table::new("JSON", unit);
    for (line, row) in rows {
        match row {
            Ok(row) if row.is_object() => {
                let mut cells = Vec::new();
                gather(row, &mut cells);
                table.add(log, line, cells.into_iter())?;
            }
            Ok(_) => log.reject(line, "it is not an object"),
            Err(why) => log.reject(line, why),
        }
    }
    table.finish(log)
}

/// Adds a row's cells, and then those of its nested objects for fields that it lacks.
fn gather(row: Value, cells: &mut Vec<Cell>) {
    let Value::Object(row) = row else { return };
    let (outer, mut nested) = (cells.len(), Vec::new());
    for (name, value) in row {
        let is_new = |column: &Column| {
            !cells[..outer]
                .iter()
                .any(|cell| cell.column.field == column.field && !cell::is_blank(&cell.value))
        };
        match value {
            Value::String(text) if NESTED.contains(&&*name) => {
                nested.extend(serde_json::from_str(&text).ok())
            }
            value if NESTED.contains(&&*name) => nested.push(value),
            value => {
                let column = Column::named(&name).or(Some(Column::OTHER)).filter(is_new);
                cells.extend(column.map(|column| Cell { name, column, value }));
            }
        }
    }
    nested.into_iter().for_each(|object| gather(object, cells));
}

pub(super) struct Table {
    format: &'static str,
    unit: Option<f64>,
    has_column: [bool; Field::COUNT],
    /// The columns of times that could not be placed, with the first such line and their number.
    unplaced: BTreeMap<String, (usize, usize)>,
    first_time: Option<f64>,
    short_answers: usize,
    proxy_hits: usize,
    rows: Vec<RowFacts>,
}

enum Problem {
    Row(String),
    File(ReadError),
}

/// The cell that counts for each field, if any is filled.
struct Cells([Option<Cell>; Field::COUNT]);

impl Cells {
    fn get(&self, field: Field) -> Option<&Cell> {
        self.0[field as usize].as_ref()
    }

    fn text(&self, field: Field) -> Option<String> {
        cell::id(&self.get(field)?.value)
    }

    fn parsed<T>(
        &self,
        field: Field,
        parse: fn(&Value) -> Option<T>,
        expected: &str,
    ) -> Result<Option<T>, Problem> {
        let parsed = |cell: &Cell| {
            parse(&cell.value).ok_or_else(|| {
                Problem::Row(format!("`{}` is not {expected}", printable(&cell.name)))
            })
        };
        self.get(field).map(parsed).transpose()
    }

    fn tokens(&self, field: Field) -> Result<Option<u64>, Problem> {
        self.parsed(field, cell::tokens, "a count of tokens")
    }

    fn number(&self, field: Field) -> Option<f64> {
        cell::number(&self.get(field)?.value)
    }

    fn facts(&self, others: &[Cell], dates: &mut Dates) -> RowFacts {
        let mut instant = |cell: Option<&Cell>| dates.instant_or_day(&cell?.value);
        let column = self.get(Field::Requests).map(|cell| cell.name.clone());
        let of_one_call = [
            Field::Duration,
            Field::FirstToken,
            Field::FirstTokenAt,
            Field::Id,
            Field::Agent,
            Field::Status,
        ];
        let is_one_call = of_one_call.into_iter().any(|field| self.get(field).is_some());
        let labels = [Field::Model, Field::Role].into_iter().filter_map(|field| self.get(field));
        let labels = labels.chain(others).filter(|_| !is_one_call);
        RowFacts {
            requests: column.zip(self.number(Field::Requests)),
            start: instant(self.get(Field::Start).or(self.get(Field::Period))),
            end: instant(self.get(Field::End)),
            is_one_call,
            labels: labels.map(|it| [key_of(&it.name), key_of(&it.value.to_string())]).collect(),
            tokens: [Field::Input, Field::Output].map(|field| self.number(field).unwrap_or(0.0)),
        }
    }

    fn outcome(&self) -> CallOutcome {
        let is_fine = |text: &String| {
            ["0", "false", "ok", "success", "succeeded", "completed", "complete"]
                .contains(&&*text.to_lowercase())
        };
        let is_good_status = |text: &String| {
            text.split([' ', '.'])
                .next()
                .and_then(|code| code.parse().ok())
                .map(CallOutcome::of_status)
                == Some(CallOutcome::Answered)
        };
        let complaints = [Field::Status, Field::Error]
            .map(|field| self.text(field).filter(|text| !is_fine(text) && !is_good_status(text)));
        match complaints {
            [None, None] => CallOutcome::Answered,
            [None, Some(code)] if code == SHORT_ANSWER => CallOutcome::Answered,
            [status, error] => cell::failure(&format!(
                "{} {}",
                status.unwrap_or_default(),
                error.unwrap_or_default()
            )),
        }
    }

    fn usage(&self, outcome: CallOutcome) -> Result<Usage, Problem> {
        let needed = |field: Field| match self.tokens(field)? {
            None if outcome == CallOutcome::Answered => {
                Err(Problem::Row(format!("it has no {}", field.measure().unwrap_or_default())))
            }
            count => Ok(count.unwrap_or(0)),
        };
        let (read, cache_write) =
            (self.tokens(Field::CacheRead)?, self.tokens(Field::CacheWrite)?.unwrap_or(0));
        let mut input = needed(Field::Input)?;
        if self.get(Field::Input).is_some_and(|cell| cell.column.leaves_cache_out)
            && self.get(Field::Cached).is_none()
        {
            input += read.unwrap_or(0) + cache_write;
        }
        let cached = self.tokens(Field::Cached)?.or(read).unwrap_or(0);
        if cached > input {
            return Err(Problem::Row("it has more cached tokens than input".to_owned()));
        }
        Ok(Usage { input, cached, cache_write, output: needed(Field::Output)? })
    }
}

impl Table {
    pub fn new(format: &'static str, unit: Option<TimeUnit>) -> Self {
        Self {
            format,
            unit: unit.map(|unit| if unit == TimeUnit::Seconds { 1.0 } else { 1e-3 }),
            has_column: [false; Field::COUNT],
            unplaced: BTreeMap::new(),
            first_time: None,
            short_answers: 0,
            proxy_hits: 0,
            rows: Vec::new(),
        }
    }

    /// Takes note of a header's columns.
    pub fn declare<'a>(&mut self, columns: impl Iterator<Item = &'a Column>) {
        columns.for_each(|column| self.has_column[column.field as usize] = true);
    }

    pub fn add(
        &mut self,
        log: &mut Log,
        line: usize,
        cells: impl Iterator<Item = Cell>,
    ) -> Result<(), ReadError> {
        let (others, known): (Vec<_>, Vec<_>) =
            cells.partition(|cell| cell.column.field == Field::Other);
        let cells = self.choose(line, known.into_iter())?;
        self.rows.push(cells.facts(&others, &mut log.dates));
        if cells.text(Field::ProxyHit).is_some_and(|hit| hit.eq_ignore_ascii_case("true"))
            && self.has_column[Field::FirstTokenAt as usize]
        {
            self.proxy_hits += 1;
            return Ok(());
        }
        match self.call(line, &cells, log) {
            Ok(call) => log.calls.push(call),
            Err(Problem::Row(why)) => log.reject(line, why),
            Err(Problem::File(error)) => return Err(error),
        }
        Ok(())
    }

    fn choose(
        &mut self,
        line: usize,
        cells: impl Iterator<Item = Cell>,
    ) -> Result<Cells, ReadError> {
        let mut chosen = Cells(std::array::from_fn(|_| None));
        let size = |cell: &Cell| {
            cell::number(&cell.value).unwrap_or(0.0) * cell.column.unit.unwrap_or(1.0)
        };
        for cell in cells {
            let field = cell.column.field;
            self.has_column[field as usize] = true;
            match cell.name.as_str() {
                "end_to_end_latency_s" => self.format = "LLMPerf results",
                "completionStartTime" => self.format = "LiteLLM spend log",
                _ => {}
            }
            match (chosen.get(field), field.measure()) {
                _ if cell::is_blank(&cell.value) => {}
                (Some(other), Some(what))
                    if (size(other) - size(&cell)).abs() > 0.001 * size(other).max(1.0) =>
                {
                    let columns =
                        [&other.name, &cell.name].map(|name| printable(name).into_owned());
                    return Err(ReadError::AmbiguousColumn { line, columns, what });
                }
                (Some(other), _) if other.column.rank <= cell.column.rank => {}
                _ => chosen.0[field as usize] = Some(cell),
            }
        }
        Ok(chosen)
    }

    fn call(&mut self, line: usize, cells: &Cells, log: &mut Log) -> Result<LoggedCall, Problem> {
        let (outcome, origin) = (cells.outcome(), log.origin);
        let usage = cells.usage(outcome)?;
        let [start, first_token_at, end] = [Field::Start, Field::FirstTokenAt, Field::End]
            .map(|field| self.instant(line, cells.get(field)?, log));
        let since_start = |time: Option<f64>| Some(time? - start?);
        let mut duration = self.time(cells, Field::Duration)?.or(since_start(end));
        let first_token = self.time(cells, Field::FirstToken)?.or(since_start(first_token_at));
        if duration.is_some_and(|duration| duration < first_token.unwrap_or(0.0).max(0.0) - 1e-3)
            && outcome == CallOutcome::Answered
        {
            return Err(Problem::Row("it ends before its start or its first token".to_owned()));
        }
        let is_short = cells.text(Field::Error).as_deref() == Some(SHORT_ANSWER);
        self.short_answers += usize::from(is_short);
        duration = duration.filter(|&duration| duration > 0.0 && !is_short);
        Ok(LoggedCall {
            // Some ids are mere row numbers, which name another call in each file.
            id: cells
                .text(Field::Id)
                .filter(|_| outcome == CallOutcome::Answered)
                .map(|id| format!("{id} {usage:?}")),
            agent: cells.text(Field::Agent).map(|agent| format!("{origin} {agent}")),
            role: cells
                .text(Field::Role)
                .and_then(|role| cell::name(&role.to_lowercase()))
                .filter(|role| role != "assistant"),
            model: cells.text(Field::Model).and_then(|model| cell::name(&model)),
            outcome,
            start: start.or_else(|| Some(end? - duration?)),
            first_token: first_token.filter(|&time| time > 0.0 && !is_short),
            duration,
            tool_time: self.time(cells, Field::ToolTime)?,
            usage,
            max_tokens: cells.tokens(Field::MaxTokens)?,
            cost: cells.parsed(Field::Cost, cell::number, "an amount")?,
            retry_after: self.time(cells, Field::RetryAfter)?,
            retries: cells.number(Field::Retries).map_or(0, |count| u64::from(count as u32)),
            ..LoggedCall::default()
        })
    }

    fn time(&self, cells: &Cells, field: Field) -> Result<Option<f64>, Problem> {
        if let Some(time) = cells.get(field).and_then(|cell| cell::time_with_unit(&cell.value)) {
            return Ok(Some(time));
        }
        let Some((cell, number)) =
            cells.get(field).zip(cells.parsed(field, cell::number, "a time")?)
        else {
            return Ok(None);
        };
        let unit = cell.column.unit.or(self.unit);
        let unit = unit.ok_or_else(|| {
            Problem::File(ReadError::AmbiguousUnit(printable(&cell.name).into_owned()))
        })?;
        Ok(Some(number * unit))
    }

    /// A call can do without its place in time, so one that is in doubt is only left out.
    fn instant(&mut self, line: usize, cell: &Cell, log: &mut Log) -> Option<f64> {
        let origin = log.origin;
        let from_origin = || {
            let number = cell::number(&cell.value)?;
            let is_unsure = SPREADSHEET_DAYS.contains(self.first_time.get_or_insert(number));
            Some(origin + number * cell.column.unit.or(self.unit.filter(|_| !is_unsure))?)
        };
        let instant = log.dates.instant(&cell.value).or_else(from_origin);
        if instant.is_none() {
            self.unplaced.entry(cell.name.clone()).or_insert((line, 0)).1 += 1;
        }
        instant
    }

    pub fn finish(self, log: &mut Log) -> Result<(), ReadError> {
        refuse_totals(&self.rows)?;
        let is_empty = log.calls.is_empty()
            && self.has_column.iter().all(|has| !has)
            && !log.reading.unreadable.is_empty()
            && self.format == "JSON";
        for (field, what, name) in [
            (Field::Input, "input tokens", "input_tokens"),
            (Field::Output, "output tokens", "output_tokens"),
        ] {
            if !self.has_column[field as usize] && !is_empty {
                return Err(ReadError::MissingColumn { what, name });
            }
        }
        let has_outcomes =
            [Field::Status, Field::Error].into_iter().any(|field| self.has_column[field as usize]);
        log.calls.iter_mut().for_each(|call| call.hides_faults = !has_outcomes);
        take_gaps_for_tools(&mut log.calls);
        retries::mark_hidden(log);
        log.reading.format = self.format;
        let notes = &mut log.reading.notes;
        notes.extend(self.unplaced.iter().map(|(name, (line, rows))| {
            format!("`{}` was not used in {}, from line {line}: it is no date, or its unit or order is ambiguous; write it as 2027-01-31T12:00:00, or give a number's unit with --time-unit", printable(name), counted(rows, "row"))
        }));
        if self.short_answers > 0 {
            notes.push(format!("{} marked as short ({SHORT_ANSWER}) count for sizes, but neither as faults nor for speed", counted(self.short_answers, "answer")));
        }
        if self.proxy_hits > 0 {
            notes.push(format!(
                "{} from the proxy's own cache left out",
                counted(self.proxy_hits, "answer")
            ));
        }
        Ok(())
    }
}
