//! Reads logs into calls. Nothing here keeps or quotes a log's text, which may hold prompts and keys.

mod cell;
mod claude;
mod columns;
mod dates;
mod delimited;
mod events;
mod json;
mod otel;
mod retries;
mod table;
mod totals;
mod weka;

use serde_json::Value;

use self::dates::Dates;
use self::json::Row;
use crate::evidence::{Evidence, LoggedCall, Reading};

/// The largest log that is read, in bytes.
pub const MAX_LOG_BYTES: usize = 1 << 30;
/// The rows by which a file's format is told.
const TELLING_ROWS: usize = 50;

/// The unit of times in columns whose names give none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    /// Seconds.
    Seconds,
    /// Milliseconds.
    Milliseconds,
}

/// Why a log as a whole cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// It is larger than [`MAX_LOG_BYTES`].
    #[error("the file is larger than {} MiB; give a part of it", MAX_LOG_BYTES >> 20)]
    TooLarge,
    /// There is nothing in it.
    #[error("the file is empty")]
    Empty,
    /// It is not text.
    #[error("the file is not text; if it is compressed, unpack it first")]
    NotText,
    /// A column that every call needs is not there.
    #[error("no column holds the {what}; name one `{name}`")]
    MissingColumn {
        /// What it would hold.
        what: &'static str,
        /// One of its names.
        name: &'static str,
    },
    /// Two columns claim to hold the same thing, and differ.
    #[error("line {line}: `{}` and `{}` could both be the {what}, and they differ; rename one", columns[0], columns[1])]
    AmbiguousColumn {
        /// The first line on which they differ.
        line: usize,
        /// Their names.
        columns: [String; 2],
        /// What both could hold.
        what: &'static str,
    },
    /// A column of times does not say its unit.
    #[error(
        "`{0}` could be in seconds or in milliseconds; rename it `{0}_s` or `{0}_ms`, or pass --time-unit"
    )]
    AmbiguousUnit(String),
    /// Its rows are totals of many calls, as in a provider's usage report.
    #[error(
        "its rows are totals, not single calls: {sign}. Totals show no speeds and no limits; give a log with one row for each call, or run a --pilot{}",
        mean_call.map(|[input, output]| format!(". The mean call has `prompt_tokens = {input}` and `output_tokens = {output}`, which a scenario's role can take")).unwrap_or_default()
    )]
    Totals {
        /// What shows it.
        sign: String,
        /// The input and output tokens of the mean call, if the rows count their calls.
        mean_call: Option<[u64; 2]>,
    },
}

/// What a reader has made of a file so far.
struct Log {
    reading: Reading,
    calls: Vec<LoggedCall>,
    /// Where its time begins, if it counts from its own start.
    origin: f64,
    dates: Dates,
}

impl Log {
    fn reject(&mut self, line: usize, why: impl Into<String>) {
        self.reading.unreadable.push((line, why.into()));
    }

    /// Hands each row to `read`, and notes those that it or the parser could not read.
    fn each(
        &mut self,
        rows: impl Iterator<Item = Row>,
        mut read: impl FnMut(&mut Self, Value) -> Result<(), String>,
    ) {
        for (line, row) in rows {
            if let Err(why) = row.and_then(|row| read(self, row)) {
                self.reject(line, why);
            }
        }
    }
}

impl Evidence {
    /// Adds the calls in a log file, whose format is told by its content.
    pub fn add_log(
        &mut self,
        name: &str,
        bytes: &[u8],
        unit: Option<TimeUnit>,
    ) -> Result<(), ReadError> {
        if bytes.len() > MAX_LOG_BYTES {
            return Err(ReadError::TooLarge);
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if text.contains('\0') {
            return Err(ReadError::NotText);
        }
        if text.trim().is_empty() {
            return Err(ReadError::Empty);
        }
        let mut log = self.read(name, &text, unit, Dates::default())?;
        if let Some(dates) = log.dates.settled() {
            log = self.read(name, &text, unit, dates)?;
        }
        self.add(log.reading, log.calls);
        Ok(())
    }

    fn open(&mut self, name: &str) -> Log {
        Log {
            reading: Reading { source: name.to_owned(), ..Reading::default() },
            calls: Vec::new(),
            origin: self.new_clock(),
            dates: Dates::default(),
        }
    }

    fn read(
        &mut self,
        name: &str,
        text: &str,
        unit: Option<TimeUnit>,
        dates: Dates,
    ) -> Result<Log, ReadError> {
        let mut log = Log { dates, ..self.open(name) };
        if !text.lines().take(TELLING_ROWS).any(|line| line.trim_start().starts_with(['{', '['])) {
            return delimited::read(&mut log, text, unit).map(|()| log);
        }
        let mut rest = json::rows(text);
        let head: Vec<Row> = rest.by_ref().take(TELLING_ROWS).collect();
        let any =
            |test: fn(&Value) -> bool| head.iter().any(|(_, row)| row.as_ref().is_ok_and(test));
        let tests = [events::is_event, claude::is_entry, otel::is_export, weka::is_trace];
        let [is_events, is_claude, is_otel, is_weka] = tests.map(any);
        let rows = head.into_iter().chain(rest);
        match () {
            () if is_events => self.read_events(&mut log, rows),
            () if is_claude => claude::read(&mut log, rows),
            () if is_otel => {
                otel::read(&mut log, rows);
                retries::mark_hidden(&mut log);
            }
            () if is_weka => weka::read(&mut log, rows),
            () => table::read(&mut log, rows, unit)?,
        }
        Ok(log)
    }
}
