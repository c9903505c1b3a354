//! Puts agents' transcripts together from the log of events and the log of their text.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use fanout_core::{Event, EventKind, random};
use fanout_store::{Log, RunId, Store, StoreError};

use crate::logs::{TranscriptLine, parse_lines, placed_lines, string_after};
use crate::{Archive, Follower, HistoryError, Timeline};

const MIDDLE_CUT: &str = "the middle of this transcript was too long to keep";
const FULL: &str = "the run's transcripts are full, so the rest of the text is not kept";

/// The transcripts of some of a run's agents, as far as they have been read.
#[derive(Default)]
struct Gathered {
    /// Each agent's events and text, with their places in the log of events.
    parts: HashMap<Arc<str>, Vec<(u64, Event)>>,
    /// The place of [`TranscriptLine::Begin`].
    begin: Option<u64>,
    /// The place of [`TranscriptLine::Full`].
    full: Option<u64>,
}

impl Gathered {
    fn add_event(&mut self, start: u64, event: &Event) {
        if let Some(parts) = owner(&event.kind).and_then(|agent| self.parts.get_mut(agent)) {
            // After the text that was stored while the log ended at `start`.
            parts.push((start + 1, event.clone()));
        }
    }

    fn add_events(&mut self, start: u64, lines: &str) {
        for (bytes, line) in placed_lines(start, lines) {
            if string_after(line, r#""agent":"#).is_some_and(|it| self.parts.contains_key(&*it)) {
                parse_lines(line).for_each(|event| self.add_event(bytes.start, &event));
            }
        }
    }

    fn add_text(&mut self, lines: &str) {
        for line in lines.lines() {
            if TranscriptLine::agent_of(line).is_some_and(|it| !self.parts.contains_key(&*it)) {
                continue;
            }
            let (agent, place, at, kind) = match parse_lines(line).next() {
                Some(TranscriptLine::Text(agent, place, at, kind, text)) => {
                    (agent.clone(), place, at, EventKind::Content { agent, kind, text })
                }
                Some(TranscriptLine::Cut(agent, place, at)) => {
                    let why = MIDDLE_CUT.into();
                    (agent.clone(), place, at, EventKind::TranscriptCut { agent, why })
                }
                Some(TranscriptLine::Begin(place)) => {
                    self.begin = Some(place);
                    continue;
                }
                Some(TranscriptLine::Full(place)) => {
                    self.full = Some(place);
                    continue;
                }
                None => continue,
            };
            // A server that restarted may have lost the first line.
            self.begin.get_or_insert(0);
            self.parts.entry(agent).or_default().push((place, Event { kind, at }));
        }
    }

    fn forget_text(&mut self) {
        let is_event = |(_, event): &(u64, Event)| {
            !matches!(event.kind, EventKind::Content { .. } | EventKind::TranscriptCut { .. })
        };
        self.parts.values_mut().for_each(|parts| parts.retain(is_event));
    }

    async fn timeline(
        &mut self,
        store: &dyn Store,
        id: &RunId,
        agent: &Arc<str>,
    ) -> Result<Timeline, StoreError> {
        let mut timeline = Timeline::default();
        if self.begin != Some(0) {
            let format_1 = store.read(id, Log::Transcript(random::key_of(agent)), 0).await?;
            parse_lines(&format_1).for_each(|event| timeline.observe(&event));
        }
        let (Some(begin), Some(parts)) = (self.begin, self.parts.get_mut(agent)) else {
            return Ok(timeline);
        };
        parts.sort_by_key(|(place, _)| *place);
        let mut full = self.full;
        for (place, event) in parts.iter().filter(|(place, _)| *place >= begin) {
            if full.take_if(|full| place > full).is_some() {
                let kind = EventKind::TranscriptCut { agent: agent.clone(), why: FULL.into() };
                timeline.observe(&Event { kind, at: event.at });
            }
            timeline.observe(event);
        }
        Ok(timeline)
    }
}

/// The agent whose transcript has this event, if any.
fn owner(event: &EventKind) -> Option<&Arc<str>> {
    use EventKind::*;
    match event {
        AgentAdded { .. }
        | AgentQueued { .. }
        | AgentSkipped { .. }
        | AgentReplayed { .. }
        | FirstToken { .. }
        | ToolCall { .. } => None,
        _ => event.agent(),
    }
}

impl Archive {
    /// All that is stored of what the node with this key did.
    pub async fn timeline(&self, id: &RunId, agent: &str) -> Result<Timeline, HistoryError> {
        let mut found = None;
        self.timelines(id, &[agent.into()], |_, timeline| found = Some(timeline)).await?;
        Ok(found.unwrap_or_default())
    }

    /// Gives each agent's timeline to `take`, after one pass over the logs.
    pub(crate) async fn timelines(
        &self,
        id: &RunId,
        agents: &[Arc<str>],
        mut take: impl FnMut(&Arc<str>, Timeline),
    ) -> Result<(), StoreError> {
        if agents.is_empty() {
            return Ok(());
        }
        let parts = agents.iter().map(|agent| (agent.clone(), Vec::new())).collect();
        let mut gathered = Gathered { parts, ..Gathered::default() };
        let mut text = Follower::of_transcripts(id.clone());
        while let new_lines = text.read(self.store()).await?
            && !new_lines.is_empty()
        {
            if new_lines.starts_over {
                gathered.forget_text();
            }
            gathered.add_text(&new_lines.lines);
        }
        gathered.add_events(0, &self.store().read(id, Log::Events, 0).await?);
        for agent in agents {
            take(agent, gathered.timeline(self.store(), id, agent).await?);
        }
        Ok(())
    }
}

/// Follows the transcript of one agent at a time. It notes where each agent's lines are, so that
/// turning to another reads only that part of the logs.
pub struct TranscriptFollower {
    id: RunId,
    text: Follower,
    event_extents: Extents,
    text_extents: Extents,
    selected: Option<Arc<str>>,
    gathered: Gathered,
    has_changed: bool,
}

/// The bytes of a log from each agent's first line to its last, by the hash of the agent's id.
#[derive(Default)]
struct Extents(HashMap<u64, Range<u64>>);

impl Extents {
    fn extend(&mut self, agent: &str, line: Range<u64>) {
        let extent = self.0.entry(random::key_of(agent)).or_insert(line.clone());
        extent.end = line.end;
    }

    fn of(&self, agent: &str) -> Range<u64> {
        self.0.get(&random::key_of(agent)).cloned().unwrap_or_default()
    }
}

impl TranscriptFollower {
    /// A follower of no agent yet.
    pub fn new(id: RunId) -> Self {
        let (event_extents, text_extents, selected, gathered, has_changed) = Default::default();
        let text = Follower::of_transcripts(id.clone());
        Self { id, text, event_extents, text_extents, selected, gathered, has_changed }
    }

    /// Takes in the run's next event, with the bytes of the log that it came from.
    pub fn observe(&mut self, bytes: Range<u64>, event: &Event) {
        if let Some(agent) = owner(&event.kind) {
            self.has_changed |= self.selected.as_ref() == Some(agent);
            self.gathered.add_event(bytes.start, event);
            self.event_extents.extend(agent, bytes);
        }
    }

    /// The timeline of `agent`, unless it is what the last call gave.
    pub async fn poll(
        &mut self,
        archive: &Archive,
        agent: &Arc<str>,
    ) -> Result<Option<Timeline>, HistoryError> {
        let store = archive.store();
        self.selected.take_if(|selected| selected != agent);
        self.read_new_text(store).await?;
        if self.selected.is_none() {
            self.select(store, agent).await?;
        }
        if !self.has_changed {
            return Ok(None);
        }
        let timeline = self.gathered.timeline(store, &self.id, agent).await?;
        self.has_changed = false;
        Ok(Some(timeline))
    }

    async fn read_new_text(&mut self, store: &dyn Store) -> Result<(), StoreError> {
        while let new_lines = self.text.read(store).await?
            && !new_lines.is_empty()
        {
            if new_lines.starts_over {
                self.text_extents = Extents::default();
                self.gathered.forget_text();
            }
            for (bytes, line) in placed_lines(new_lines.start, &new_lines.lines) {
                let agent = TranscriptLine::agent_of(line);
                self.has_changed |= agent.is_none() || agent.as_deref() == self.selected.as_deref();
                agent.inspect(|agent| self.text_extents.extend(agent, bytes));
            }
            self.gathered.add_text(&new_lines.lines);
        }
        Ok(())
    }

    async fn select(&mut self, store: &dyn Store, agent: &Arc<str>) -> Result<(), StoreError> {
        let (events, text) = (self.event_extents.of(agent), self.text_extents.of(agent));
        let text = store.read_range(&self.id, Log::Transcripts, text).await?;
        let lines = store.read_range(&self.id, Log::Events, events.clone()).await?;
        self.gathered.parts = [(agent.clone(), Vec::new())].into();
        self.gathered.add_text(&text);
        self.gathered.add_events(events.start, &lines);
        (self.selected, self.has_changed) = (Some(agent.clone()), true);
        Ok(())
    }
}
