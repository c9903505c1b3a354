//! What each stored answer was made from: the texts that it read, and the files as they then were.
//!
//! Time is told in lines of the journal.

use std::collections::HashMap;
use std::sync::Arc;

use super::Record;

/// Later than any line that earlier tries wrote.
pub(super) const THIS_TRY: usize = usize::MAX;

/// What a node's readers get: its answer, or `None` if it failed.
pub(super) type Output = Option<Arc<str>>;

#[derive(Debug)]
struct Change {
    line: usize,
    /// A file that it changed, or the call that made it, as words that follow "changed files".
    example: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Provenance {
    /// The first line of each try.
    tries: Vec<usize>,
    /// When the script or its arguments last changed.
    edited: usize,
    /// Each node's outputs, oldest first.
    outputs: HashMap<Arc<str>, Vec<(usize, Output)>>,
    /// When each agent changed files, or may have, oldest first.
    changes: HashMap<Arc<str>, Vec<Change>>,
    /// When each agent without an answer got its first reply, in the last try that gave it one.
    first_replies: HashMap<Arc<str>, usize>,
    /// The same for each answer that used tools, by the answer's line.
    began: HashMap<usize, usize>,
}

impl Provenance {
    pub fn note(&mut self, line: usize, record: &Record) {
        let try_began = self.tries.last().copied().unwrap_or(0);
        match record {
            Record::Open { .. } => self.tries.push(line),
            Record::Spent { agent, .. } => {
                let first = self.first_replies.entry(agent.clone()).or_insert(line);
                if *first < try_began {
                    *first = line;
                }
            }
            Record::Acting { agent, calls } => {
                self.note_change(agent, line, calls.last().map(|call| format!("by `{call}`")));
            }
            Record::Unchanged { agent } => _ = self.changes.get_mut(agent).map(Vec::pop),
            Record::Finished { answer, .. } => self.note_change(&answer.agent, line, None),
            Record::Answer(answer) | Record::Failure { answer, .. } => {
                let text = matches!(record, Record::Answer(_)).then(|| answer.text.clone());
                self.note_output(answer.agent.clone(), line, text);
                // A change is known to be complete only now.
                let latest = self.changes.get_mut(&answer.agent).and_then(|it| it.last_mut());
                if let Some(change) = latest.filter(|change| change.line > try_began) {
                    change.line = line;
                }
                let began = self.first_replies.remove(&answer.agent);
                self.began.extend(began.filter(|_| answer.used_tools).map(|began| (line, began)));
            }
            _ => {}
        }
    }

    pub fn note_output(&mut self, agent: Arc<str>, line: usize, output: Output) {
        self.outputs.entry(agent).or_default().push((line, output));
    }

    pub fn note_change_in_this_try(&mut self, agent: &Arc<str>, file: Option<&str>) {
        self.note_change(agent, THIS_TRY, file.map(|file| format!("such as `{file}`")));
    }

    fn note_change(&mut self, agent: &Arc<str>, line: usize, example: Option<String>) {
        self.changes.entry(agent.clone()).or_default().push(Change { line, example });
    }

    /// An example of what was changed at `line`.
    pub fn example_of_change(&self, line: usize) -> Option<&str> {
        let changes = self.changes.values().flatten().filter(|change| change.line == line);
        changes.filter_map(|change| change.example.as_deref()).min()
    }

    pub fn note_edit(&mut self, line: usize) {
        self.edited = line;
    }

    pub fn is_edited_in_this_try(&self) -> bool {
        self.edited == THIS_TRY
    }

    pub fn has_changed_files_in_this_try(&self, agent: &str) -> bool {
        self.latest_change(agent) == THIS_TRY
    }

    /// When `agent` last changed files, or 0.
    pub fn latest_change(&self, agent: &str) -> usize {
        self.changes.get(agent).and_then(|changes| changes.last()).map_or(0, |change| change.line)
    }

    /// What the answer at `line` read of `input`. Only a provisional answer can have read a failure.
    pub fn as_read(&self, input: &str, line: usize, is_provisional: bool) -> Option<&str> {
        let mut earlier = self.outputs.get(input)?.iter().rev().filter(|(at, _)| *at < line);
        earlier.find(|(_, output)| is_provisional || output.is_some())?.1.as_deref()
    }

    /// When the answer at `line` could first have looked at files.
    pub fn began(&self, line: usize) -> usize {
        self.began.get(&line).copied().unwrap_or(line)
    }

    /// The latest change of files that a script's answer at `line` is sure to have allowed for.
    ///
    /// A resume alters the script's timing, so a call may now follow agents that ran beside it or
    /// after it. Unless the script was edited since, the call was not meant to wait for those.
    pub fn allowed_for_by_call(&self, line: usize) -> usize {
        match self.began(line) {
            began if self.edited > began => began,
            began => self.tries.iter().copied().find(|&at| at > began).unwrap_or(THIS_TRY - 1),
        }
    }
}
