//! How a run is told to a model: in the terminal's words, and short enough for its context.

use fanout_core::{Micros, StopReason};
use fanout_history::Overview;
use fanout_store::RunId;

use crate::views::{Size, table::cut, tree};

/// The most characters of output in one answer. Claude Code refuses over 25,000 tokens.
const PAGE: usize = 40_000;
/// How many remarks, and how many of the latest warnings and log lines, an answer holds.
const NOTES: usize = 20;
const NOTE_LENGTH: usize = 400;
/// What a client has left of a terminal 80 wide.
const COLUMNS: usize = 78;

pub fn started(id: &RunId) -> String {
    format!(
        "Run {id} has started. `workflow_status` gives its progress and result, and \
         `workflow_abort` stops it."
    )
}

/// The live tree, then the latest warning or log line.
pub fn progress(id: &RunId, overview: &Overview, now: Micros, rows: usize) -> String {
    let size = Size { columns: COLUMNS, rows };
    let mut lines = tree::draw(overview, id.as_str(), now.max(overview.now), size);
    lines.extend(overview.notes.last().map(|(_, note)| cut(note, NOTE_LENGTH)));
    unstyled(&lines)
}

/// How the run ended and what went wrong, then the first page of its output.
pub fn ending(id: &RunId, overview: &Overview, remarks: &[String], output: &str) -> String {
    let Some(summary) = &overview.summary else {
        return page(output, 0);
    };
    let mut lines = vec![tree::summary(&format!("run {id}"), overview, summary)];
    lines.extend(tree::failures(overview));
    lines.extend(latest(remarks.iter()));
    lines.extend(latest(overview.notes.iter().map(|(_, note)| note)));
    if summary.stop_reason != StopReason::Done || summary.agents.lost() > 0 {
        lines.push(how_to_resume(id));
    }
    match output {
        "" => unstyled(&lines),
        _ => format!("{}\n\nResult:\n{}", unstyled(&lines), page(output, 0)),
    }
}

pub fn how_to_resume(id: &RunId) -> String {
    format!(
        "To go on without paying again for finished agents, call `workflow` with resumeFromRunId \"{id}\"."
    )
}

/// The characters of `output` from `offset`, and how to get those that do not fit.
pub fn page(output: &str, offset: usize) -> String {
    let mut rest = output.chars().skip(offset);
    let page: String = rest.by_ref().take(PAGE).collect();
    match rest.count() {
        0 => page,
        left => format!(
            "{page}\n[{left} more characters: call `workflow_status` with offset {}]",
            offset + PAGE
        ),
    }
}

pub fn unstyled(lines: &[String]) -> String {
    anstream::adapter::strip_str(&lines.join("\n")).to_string()
}

fn latest<'a>(notes: impl ExactSizeIterator<Item = &'a String>) -> impl Iterator<Item = String> {
    let earlier = notes.len().saturating_sub(NOTES);
    let mark = (earlier > 0).then(|| format!("[{earlier} earlier lines]"));
    mark.into_iter().chain(notes.skip(earlier).map(|note| cut(note, NOTE_LENGTH)))
}
