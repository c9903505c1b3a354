//! Recognises a table whose rows are totals of many calls, as in a provider's usage report.

use std::collections::{HashMap, HashSet};

use fanout_core::source::printable;
use fanout_lab::words::grouped;

use super::ReadError;

/// The periods that reports sum over, longest first, in seconds.
const PERIODS: [(f64, &str); 3] = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
/// A period may be written as ending at 23:59:59.
const END_SLACK: f64 = 1.0;
/// No model reads this many tokens in a usual call, or writes this many.
const BEYOND_ONE_CALL: [f64; 2] = [2e6, 2e5];
/// A column of requests that is nearly always 1 counts retries, if anything.
const MIN_CALLS_PER_ROW: f64 = 1.5;
/// Fewer rows than this can lie whole periods apart by chance.
const MIN_REGULAR_ROWS: usize = 3;

/// What one row says that bears on the question. Times are in seconds.
pub(super) struct RowFacts {
    /// Its number of requests, with the name of that column.
    pub requests: Option<(String, f64)>,
    pub start: Option<f64>,
    pub end: Option<f64>,
    /// Whether it has what only a single call has, such as a latency or a request's id.
    pub is_one_call: bool,
    /// Hashes of the name and value of each cell by which a report might split its totals.
    pub labels: Vec<[u64; 2]>,
    /// Input and output.
    pub tokens: [f64; 2],
}

/// Fails if `rows` are totals. Those show no call's size or speed, and no limit.
pub(super) fn refuse_totals(rows: &[RowFacts]) -> Result<(), ReadError> {
    let sign = counts_requests(rows)
        .or_else(|| spans_periods(rows))
        .or_else(|| comes_once_a_period(rows))
        .or_else(|| is_too_large(rows));
    sign.map_or(Ok(()), |sign| Err(ReadError::Totals { sign, mean_call: mean_call(rows) }))
}

fn counted_rows(rows: &[RowFacts]) -> impl Iterator<Item = (&RowFacts, &str, f64)> + Clone {
    let counted = rows.iter().filter_map(|row| Some((row, row.requests.as_ref()?)));
    counted.map(|(row, (column, count))| (row, &**column, *count)).filter(|it| it.2 > 0.0)
}

fn counts_requests(rows: &[RowFacts]) -> Option<String> {
    let counted = counted_rows(rows);
    let (_, column, _) = counted.clone().next()?;
    let requests: f64 = counted.clone().map(|(.., count)| count).sum();
    (requests >= MIN_CALLS_PER_ROW * counted.count() as f64)
        .then(|| format!("`{}` counts {} requests", printable(column), grouped(requests as u64)))
}

/// The first and the last row of a report may cover part of a period.
fn spans_periods(rows: &[RowFacts]) -> Option<String> {
    let spans: Vec<_> =
        rows.iter().filter_map(|row| Some((row.start?, row.end? - row.start?))).collect();
    let (_, unit) = PERIODS.into_iter().find(|&(period, _)| {
        let is_whole = |&&(start, span): &&(f64, f64)| {
            let short_by = (span / period).ceil() * period - span;
            start % 60.0 == 0.0 && span > 0.0 && short_by <= END_SLACK
        };
        2 * spans.iter().filter(is_whole).count() > rows.len()
    })?;
    Some(format!("they last whole {unit}"))
}

/// A report has one row a period for each model, key or team. Calls that were logged to the minute
/// or the day would share both their times and those labels.
fn comes_once_a_period(rows: &[RowFacts]) -> Option<String> {
    let untimed = |row: &RowFacts| row.start.filter(|_| !row.is_one_call && row.end.is_none());
    let starts: Vec<f64> = rows.iter().map(untimed).collect::<Option<_>>()?;
    let times: HashSet<_> = starts.iter().map(|start| start.to_bits()).collect();
    let places: HashSet<_> =
        starts.iter().map(|start| start.to_bits()).zip(recurring_labels(rows)).collect();
    let (_, unit) = PERIODS.into_iter().find(|(period, _)| {
        starts.iter().all(|start| start % 60.0 == 0.0 && (start - starts[0]) % period == 0.0)
    })?;
    (times.len() >= MIN_REGULAR_ROWS && places.len() == rows.len())
        .then(|| format!("they lie whole {unit} apart, and have no latency"))
}

/// Each row's labels, less the columns whose values seldom recur, as prompts and amounts do.
fn recurring_labels(rows: &[RowFacts]) -> impl Iterator<Item = Vec<[u64; 2]>> {
    let mut values = HashMap::<u64, HashSet<u64>>::new();
    for &[column, value] in rows.iter().flat_map(|row| &row.labels) {
        values.entry(column).or_default().insert(value);
    }
    rows.iter().map(move |row| {
        let recurs = |[column, _]: &[u64; 2]| values[column].len() < rows.len() * 3 / 4;
        row.labels.iter().copied().filter(recurs).collect()
    })
}

fn is_too_large(rows: &[RowFacts]) -> Option<String> {
    let is_large = |row: &&RowFacts| {
        !row.is_one_call
            && row.tokens.iter().zip(BEYOND_ONE_CALL).any(|(&count, most)| count > most)
    };
    (2 * rows.iter().filter(is_large).count() > rows.len())
        .then(|| "they have more tokens than one call can".to_owned())
}

/// The input and output tokens of the mean call, if the rows count their requests.
fn mean_call(rows: &[RowFacts]) -> Option<[u64; 2]> {
    let requests: f64 = counted_rows(rows).map(|(.., count)| count).sum();
    let total = |kind: usize| counted_rows(rows).map(|(row, ..)| row.tokens[kind]).sum::<f64>();
    (total(0) > 0.0 && total(1) > 0.0)
        .then(|| [0, 1].map(|kind| (total(kind) / requests).round() as u64))
}
