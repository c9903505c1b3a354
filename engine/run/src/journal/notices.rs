//! Tells the user how many stored answers a resume drops, and why.

use std::collections::{BTreeMap, BTreeSet};

/// Why a stored answer no longer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stale {
    Instructions,
    Inputs,
    Files,
}

impl Stale {
    fn in_words(self) -> &'static str {
        match self {
            Self::Instructions => "the prompt, model or options changed",
            Self::Inputs => "an input's text changed",
            Self::Files => "an earlier agent changed files",
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Notices {
    /// Whether a node was found to need running since the last notice.
    has_news: bool,
    dropped: BTreeMap<Stale, usize>,
    /// Answers are often dropped one at a time, so each reason is given only once, with a bound on
    /// how many more may follow.
    told: BTreeSet<Stale>,
    has_told_of_pending: bool,
}

impl Notices {
    /// Counts a node that runs, and the stored answer that it drops, if any.
    pub fn count(&mut self, stale: Option<Stale>) {
        self.has_news = true;
        if let Some(stale) = stale.filter(|stale| !self.told.contains(stale)) {
            *self.dropped.entry(stale).or_default() += 1;
        }
    }

    /// `pending` counts the stored answers that are yet to be judged.
    pub fn take(&mut self, pending: impl Fn() -> usize, is_edited: bool) -> Vec<String> {
        let mut notices = Vec::new();
        if !std::mem::take(&mut self.has_news) {
            return notices;
        }
        let is_first = !std::mem::replace(&mut self.has_told_of_pending, true);
        for (stale, count) in std::mem::take(&mut self.dropped) {
            self.told.insert(stale);
            let more = match pending() {
                more @ 1.. if !is_first => format!("; up to {more} more may follow"),
                _ => String::new(),
            };
            notices.push(format!("dropping {}, as {}{more}", answers(count), stale.in_words()));
        }
        if is_first && let count @ 1.. = pending() {
            let count = answers(count);
            notices.push(match is_edited {
                true => format!(
                    "the script or its args changed: up to {count} may be dropped, where a call \
                     has changed or an earlier agent changes files"
                ),
                false => format!(
                    "up to {count} may be dropped, if the agents that run again change their \
                     text or any file"
                ),
            });
        }
        notices
    }
}

fn answers(count: usize) -> String {
    format!("{count} stored answer{}", if count == 1 { "" } else { "s" })
}
