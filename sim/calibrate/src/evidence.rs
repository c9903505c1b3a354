//! Calls that happened, from whatever source.

use std::collections::{HashMap, HashSet};
use std::fmt;

use fanout_core::source::printable;
use fanout_core::{LimitReport, Usage};
use fanout_lab::words::{counted, grouped};

/// Sources with clocks of their own are laid this many seconds apart, so that they never overlap.
const BETWEEN_CLOCKS: f64 = 1e7;
/// The role of a coding session's own conversation, as against its sub-agents'.
pub(crate) const MAIN: &str = "main";
/// The unreadable rows of one source that are named.
const NAMED_ROWS: usize = 10;

/// The calls of any number of runs and logs, each counted once.
#[derive(Debug, Default)]
pub struct Evidence {
    pub(crate) calls: Vec<LoggedCall>,
    /// The agents that were stopped or failed, so that their turns are not all there.
    pub(crate) unfinished: HashSet<String>,
    readings: Vec<Reading>,
    ids: HashSet<String>,
    clocks: u32,
}

/// One call. Times are in seconds, and whatever its source does not tell is `None`.
#[derive(Clone, Debug, Default)]
pub(crate) struct LoggedCall {
    /// What its source calls it, by which a repeat is known.
    pub id: Option<String>,
    /// The conversation that it is part of.
    pub agent: Option<String>,
    pub role: Option<String>,
    pub model: Option<String>,
    pub outcome: CallOutcome,
    /// Whether its source lists answers alone, and so says nothing of faults.
    pub hides_faults: bool,
    /// Whether its source leaves out the requests that a client repeated by itself.
    pub hides_retries: bool,
    /// How often the client repeated it, if its source says.
    pub retries: u64,
    pub start: Option<f64>,
    /// From its start.
    pub first_token: Option<f64>,
    /// From its start.
    pub duration: Option<f64>,
    /// How long tools ran just before it.
    pub tool_time: Option<f64>,
    pub usage: Usage,
    pub max_tokens: Option<u64>,
    pub cost: Option<f64>,
    pub limits: LimitReport,
    pub retry_after: Option<f64>,
    pub plan_input: PlanInput,
}

/// What a forecast takes from the plan, and adds to a role's `prompt_tokens`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PlanInput {
    /// How many agents' answers the agent reads.
    pub inputs: usize,
    /// Their tokens.
    pub input_tokens: u64,
    /// The bytes of its prompt.
    pub prompt_bytes: usize,
    /// Whether the plan gives it no tools, so that a forecast gives it one call.
    pub lacks_tools: bool,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CallOutcome {
    #[default]
    Answered,
    Refused,
    ServerError,
    Cut,
    Hung,
    /// In a way that says nothing about the gateway's limits or faults, such as a bad request.
    Other,
}

impl CallOutcome {
    pub fn of_status(status: i64) -> Self {
        match status {
            200..300 => Self::Answered,
            429 => Self::Refused,
            408 => Self::Hung,
            300..500 => Self::Other,
            _ => Self::ServerError,
        }
    }

    pub fn was_admitted(self) -> bool {
        !matches!(self, Self::Refused | Self::Other)
    }
}

impl LoggedCall {
    pub fn end(&self) -> Option<f64> {
        Some(self.start? + self.duration?)
    }

    pub fn is_answered(&self) -> bool {
        self.outcome == CallOutcome::Answered
    }
}

/// What one source gave.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The file or the run.
    pub source: String,
    /// Its format, in words.
    pub format: &'static str,
    /// Its calls, without those that were already known.
    pub calls: usize,
    /// The records of calls that were already known.
    pub repeats: usize,
    /// The rows that could not be read: the line of each, and why.
    pub unreadable: Vec<(usize, String)>,
    /// What else was left out, and why.
    pub notes: Vec<String>,
}

impl Reading {
    /// What the user should know about this source, a line each.
    pub fn warnings(&self) -> Vec<String> {
        let source = printable(&self.source);
        let mut lines: Vec<_> = self.notes.iter().map(|note| format!("{source}: {note}")).collect();
        let (named, others) = self.unreadable.split_at(self.unreadable.len().min(NAMED_ROWS));
        lines.extend(
            named.iter().map(|(line, why)| format!("{source}: line {line} was left out: {why}")),
        );
        if let (Some((first, _)), Some((last, _))) = (others.first(), others.last()) {
            let rows = counted(others.len(), "more row");
            lines.push(format!("{source}: {rows} left out, from line {first} to line {last}"));
        }
        lines
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls = counted(grouped(self.calls as u64), "call");
        write!(f, "{} ({}): {calls}", printable(&self.source), self.format)?;
        if self.repeats > 0 {
            write!(f, ", without {}", counted(self.repeats, "repeat"))?;
        }
        if !self.unreadable.is_empty() {
            write!(f, "; {} could not be read", counted(self.unreadable.len(), "row"))?;
        }
        Ok(())
    }
}

impl Evidence {
    /// What each source gave, in the order in which they were added.
    pub fn readings(&self) -> &[Reading] {
        &self.readings
    }

    /// Where the next source that counts time from its own start begins.
    pub(crate) fn new_clock(&mut self) -> f64 {
        self.clocks += 1;
        f64::from(self.clocks) * BETWEEN_CLOCKS
    }

    pub(crate) fn add(&mut self, mut reading: Reading, calls: Vec<LoggedCall>) {
        for mut call in calls {
            if call.id.take().is_none_or(|id| self.ids.insert(id)) {
                reading.calls += 1;
                self.calls.push(call);
            } else {
                reading.repeats += 1;
            }
        }
        self.readings.push(reading);
    }
}

/// The answered calls of each agent, in order. A call of no known agent stands alone.
pub(crate) fn conversations(calls: &[LoggedCall]) -> Vec<Vec<usize>> {
    let (mut places, mut conversations) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for (index, call) in calls.iter().enumerate().filter(|(_, call)| call.is_answered()) {
        let next = conversations.len();
        let place =
            call.agent.as_deref().map_or(next, |agent| *places.entry(agent).or_insert(next));
        conversations.resize_with(next.max(place + 1), Vec::new);
        conversations[place].push(index);
    }
    let start = |index: &usize| calls[*index].start.unwrap_or_default();
    for turns in &mut conversations {
        if turns.iter().all(|&index| calls[index].start.is_some()) {
            turns.sort_by(|a, b| start(a).total_cmp(&start(b)));
        }
    }
    conversations
}

/// Takes the time between an agent's calls for its tools' time, where a log tells no better.
pub(crate) fn take_gaps_for_tools(calls: &mut [LoggedCall]) {
    for turns in conversations(calls) {
        for pair in turns.windows(2) {
            let gap =
                calls[pair[1]].start.zip(calls[pair[0]].end()).map(|(start, end)| start - end);
            let call = &mut calls[pair[1]];
            call.tool_time = call.tool_time.or(gap.filter(|&gap| gap >= 0.0));
        }
    }
}
