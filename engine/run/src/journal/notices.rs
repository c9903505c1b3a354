//! Tells the user how many stored answers a resume drops, and why.

use std::collections::{BTreeMap, BTreeSet};

use super::provenance::Provenance;

/// How many new calls a script may be expected to make of one call that failed before.
const NEW_CALLS_PER_RETRY: usize = 4;

/// Why a stored answer no longer holds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stale {
    Instructions,
    Inputs,
    /// With the line of the change.
    Files(usize),
}

impl Stale {
    fn in_words(self) -> &'static str {
        match self {
            Self::Instructions => "the prompt, model or options changed",
            Self::Inputs => "an input's text changed",
            Self::Files(_) => "an earlier agent changed files",
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Notices {
    /// For each reason, its first case and the count of answers.
    dropped: BTreeMap<&'static str, (Stale, usize)>,
    /// Answers are often dropped one at a time, so each reason is given only once, with a bound on
    /// how many more may follow.
    told: BTreeSet<&'static str>,
    /// A script's calls that no earlier try made: in all, and as of the last notice.
    new_calls: usize,
    new_calls_weighed: usize,
    has_told_of_new_calls: bool,
}

impl Notices {
    pub fn count_dropped(&mut self, stale: Stale) {
        if !self.told.contains(stale.in_words()) {
            self.dropped.entry(stale.in_words()).or_insert((stale, 0)).1 += 1;
        }
    }

    pub fn count_new_call(&mut self) {
        self.new_calls += 1;
    }

    /// `pending` counts the stored answers that are yet to be judged, and `failures` the agents that
    /// failed in earlier tries.
    pub fn take(
        &mut self,
        pending: impl Fn() -> usize,
        failures: usize,
        provenance: &Provenance,
    ) -> Vec<String> {
        let mut notices = Vec::new();
        for (reason, (stale, count)) in std::mem::take(&mut self.dropped) {
            self.told.insert(reason);
            let mut notice = format!("dropping {}, as {reason}", answers(count));
            if let Stale::Files(line) = stale
                && let Some(example) = provenance.example_of_change(line)
            {
                notice += &format!(", {example}");
            }
            if let more @ 1.. = pending() {
                notice += &format!("; up to {more} more may follow");
            }
            notices.push(notice);
        }
        notices.extend(self.of_new_calls(pending, failures, provenance.is_edited_in_this_try()));
        notices
    }

    /// A script's changed call is a new one, and its old answer is just never asked for. The sign of
    /// that is more new calls than retries explain, while answers are left over.
    fn of_new_calls(
        &mut self,
        pending: impl Fn() -> usize,
        failures: usize,
        is_edited: bool,
    ) -> Option<String> {
        let weighed = std::mem::replace(&mut self.new_calls_weighed, self.new_calls);
        let explained = if is_edited { 0 } else { NEW_CALLS_PER_RETRY * failures };
        if self.has_told_of_new_calls || self.new_calls <= weighed.max(explained) {
            return None;
        }
        let left_over = Some(pending()).filter(|&count| count > 0)?;
        self.has_told_of_new_calls = true;
        let cause = match is_edited {
            true => "the script or its args changed",
            false => "the script's calls have other prompts or options than before",
        };
        Some(format!("{cause}: up to {} may be dropped", answers(left_over)))
    }
}

fn answers(count: usize) -> String {
    format!("{count} stored answer{}", if count == 1 { "" } else { "s" })
}
