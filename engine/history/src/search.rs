//! Finds text in the goals, labels and outputs of stored runs.

use std::sync::Arc;

use fanout_store::{Log, StoreError};
use futures_util::{StreamExt, TryStreamExt, stream};
use regex::{Regex, RegexBuilder};
use serde::Serialize;

use crate::logs::parse_lines;
use crate::record::Answer;
use crate::{Archive, HistoryError, IndexLine, StoredRun, shown_line};

const MAX_CHARS: usize = 1000;
/// How many runs are read ahead of the one being searched.
const READ_AHEAD: usize = 4;
/// How many bytes an excerpt has on either side of the match.
const CONTEXT: usize = 40;

/// A run that has the text.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// The run.
    #[serde(flatten)]
    pub run: StoredRun,
    /// The first places that have it.
    pub hits: Vec<Hit>,
}

/// One place that has the text.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hit {
    /// The kind of place.
    #[serde(rename = "in")]
    pub place: Place,
    /// The id of the agent, if it is one agent's.
    pub agent: Option<String>,
    /// Its label.
    pub label: Option<String>,
    /// The text with a little of what surrounds it.
    pub excerpt: String,
}

/// The kinds of place that are searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// The run's goal or id.
    Goal,
    /// An agent's label.
    Label,
    /// An agent's answer, or what a script returned.
    Output,
}

impl Archive {
    /// The runs that have `text` in any letter case, newest first, each with up to `max_hits`.
    pub async fn search(&self, text: &str, max_hits: usize) -> Result<Vec<Found>, HistoryError> {
        let needle = &Needle::new(text).ok_or(HistoryError::BadSearch(MAX_CHARS))?;
        let search = |run: StoredRun| async move {
            let read = async |log| match self.store().read(&run.id, log, 0).await {
                // It was removed since the listing.
                Err(StoreError::NotFound(_)) => Ok(String::new()),
                other => other,
            };
            let (index, journal) = (read(Log::Index).await?, read(Log::Journal).await?);
            let hits = needle.hits(&run, &index, &journal, max_hits);
            Ok((!hits.is_empty()).then_some(Found { run, hits }))
        };
        let runs = stream::iter(self.list().await?).map(search);
        let found = runs.buffered(READ_AHEAD);
        found.try_filter_map(async |it| Ok(it)).try_collect().await
    }
}

struct Needle {
    plain: Regex,
    /// The same as JSON writes it, so that only lines which have it need be parsed.
    stored: Regex,
}

impl Needle {
    fn new(text: &str) -> Option<Self> {
        if text.trim().is_empty() || text.chars().count() > MAX_CHARS {
            return None;
        }
        let literal = |text: &str| {
            let mut pattern = RegexBuilder::new(&regex::escape(text));
            pattern.case_insensitive(true).build().ok()
        };
        let quoted = serde_json::to_string(text).ok()?;
        Some(Self {
            plain: literal(&text.replace(['\n', '\t'], " "))?,
            stored: literal(&quoted[1..quoted.len() - 1])?,
        })
    }

    fn hits(&self, run: &StoredRun, index: &str, journal: &str, max: usize) -> Vec<Hit> {
        let in_index = self.lines(index).flat_map(parse_lines).map(|line| match line {
            IndexLine::Returned(text) => (Place::Output, None, text),
            IndexLine::Goal(goal) => (Place::Goal, None, goal.to_string()),
            IndexLine::Agent(agent, label) => (Place::Label, Some(agent), label.to_string()),
        });
        let answers = self.lines(journal).filter_map(Answer::parse);
        let in_answers = answers.map(|it| (Place::Output, Some(it.agent), it.text));
        let in_heading = [run.heading.title.clone(), run.id.to_string()];
        let in_heading = in_heading.into_iter().map(|it| (Place::Goal, None, it));

        // A run that was resumed repeats itself.
        let mut found: Vec<(Place, Option<Arc<str>>, String)> = Vec::new();
        for (place, agent, text) in in_heading.chain(in_index).chain(in_answers) {
            if !found.iter().any(|it| it.0 == place && it.1 == agent) {
                found.extend(self.excerpt(&text).map(|text| (place, agent, text)));
            }
            if found.len() >= max {
                break;
            }
        }
        let hit = |(place, agent, excerpt): (Place, Option<Arc<str>>, String)| Hit {
            place,
            label: agent.as_deref().and_then(|agent| label_of(agent, index)),
            agent: agent.as_deref().map(shown_line),
            excerpt,
        };
        found.into_iter().map(hit).collect()
    }

    /// The lines of a log that may have the text.
    fn lines<'a>(&'a self, log: &'a str) -> impl Iterator<Item = &'a str> {
        let mut from = 0;
        std::iter::from_fn(move || {
            let at = self.stored.find_at(log, from)?.start();
            let start = log[..at].rfind('\n').map_or(0, |newline| newline + 1);
            from = log[at..].find('\n').map_or(log.len(), |end| at + end + 1);
            Some(&log[start..from])
        })
    }

    /// Looks in the text as it is shown, so that a search cannot confirm a masked secret.
    fn excerpt(&self, text: &str) -> Option<String> {
        let text = shown_line(text);
        let found = self.plain.find(&text)?;
        let start = text.floor_char_boundary(found.start().saturating_sub(CONTEXT));
        let end = text.ceil_char_boundary(found.end() + CONTEXT);
        let dots = |is_cut| if is_cut { "…" } else { "" };
        Some([dots(start > 0), text[start..end].trim(), dots(end < text.len())].concat())
    }
}

fn label_of(agent: &str, index: &str) -> Option<String> {
    let quoted = serde_json::to_string(agent).ok()?;
    let line = &index[index.rfind(&format!(r#"{{"agent":[{quoted},"#))?..];
    match parse_lines(line).next()? {
        IndexLine::Agent(_, label) => Some(shown_line(&label)),
        _ => None,
    }
}
