//! One run, read whole for printing or export.

use std::collections::HashMap;
use std::sync::Arc;

use fanout_core::{Event, EventKind};
use fanout_store::Log;
use serde::Deserialize;
use serde_json::Value;

use crate::archive::only;
use crate::logs::{latest_try, parse_lines};
use crate::{
    Agent, Archive, EntryKind, HistoryError, Output, Overview, RunStatus, Status, StoredRun,
    Timeline, shown,
};

/// What views read of a journal.
#[derive(Deserialize)]
pub(crate) struct Answer {
    pub agent: Arc<str>,
    pub text: String,
}

impl Answer {
    pub fn parse(line: &str) -> Option<Self> {
        let is_answer = line.starts_with(r#"{"type":"answer""#);
        is_answer.then(|| serde_json::from_str(line).ok())?
    }
}

/// A run with its outputs, which are fit to show.
#[derive(Debug)]
pub struct RunRecord {
    /// Its id and heading.
    pub run: StoredRun,
    /// Where it stands.
    pub overview: Overview,
    /// The events of all its tries, as stored: their text is not yet fit to show.
    pub events: Vec<Event>,
    /// What it gave back, if it has ended.
    pub output: Output,
    outputs: HashMap<Arc<str>, String>,
}

impl Archive {
    /// Reads all of a run but its timelines.
    pub async fn record(&self, run: StoredRun) -> Result<RunRecord, HistoryError> {
        let read = |log| self.store().read(&run.id, log, 0);
        let events: Vec<Event> = parse_lines(&read(Log::Events).await?).collect();
        let mut overview = Overview::of(&events);
        if overview.summary.is_none() {
            overview.now = overview.now.max(run.running_for().unwrap_or_default());
        }
        if run.status == RunStatus::Interrupted {
            overview.stop_agents();
        }
        let journal = read(Log::Journal).await?;
        let answers = journal.lines().filter_map(Answer::parse);
        let mut answers: HashMap<_, _> = answers.map(|it| (it.agent, it.text)).collect();
        let (mut outputs, mut unanswered) = (HashMap::new(), Vec::new());
        for agent in overview.listed() {
            let stands = matches!(agent.status, Status::Done | Status::Escalated);
            match answers.remove(&agent.key).filter(|_| stands) {
                Some(answer) => drop(outputs.insert(agent.key.clone(), shown(&answer))),
                None => unanswered.extend(agent.started.map(|_| agent.key.clone())),
            }
        }
        let keep_last_words = |agent: &Arc<str>, timeline: Timeline| {
            outputs.extend(timeline.latest(EntryKind::Text).map(|it| (agent.clone(), it.text())));
        };
        self.timelines(&run.id, &unanswered, keep_last_words).await?;
        let stored = parse_lines::<Output>(&read(Log::Output).await?).last();
        let stored = stored.filter(|_| overview.summary.is_some());
        let output = stored.map(|output| Output {
            final_output: shown(&output.final_output),
            value: output.value.map(shown_value),
        });
        Ok(RunRecord { run, overview, events, output: output.unwrap_or_default(), outputs })
    }
}

impl RunRecord {
    /// The events of its latest try.
    pub fn latest_events(&self) -> &[Event] {
        latest_try(&self.events)
    }

    /// The events of each try, oldest first.
    pub fn tries(&self) -> impl Iterator<Item = &[Event]> {
        (self.events).chunk_by(|_, next| !matches!(next.kind, EventKind::RunStart { .. }))
    }

    /// An agent's answer or, failing that, the last thing that it said.
    pub fn output_of(&self, agent: &Agent) -> &str {
        self.outputs.get(&agent.key).map_or("", String::as_str)
    }

    /// The agent with this id, or else with this label, or else whose id or label starts with it.
    pub fn agent(&self, name: &str) -> Result<&Agent, HistoryError> {
        let tests: [fn(&Agent, &str) -> bool; 3] = [
            |agent, name| *agent.key == *name || agent.id == name,
            |agent, name| agent.label == name,
            |agent, name| agent.id.starts_with(name) || agent.label.starts_with(name),
        ];
        let agents = &self.overview.agents;
        let passing = |test: fn(&Agent, &str) -> bool| -> Vec<&Agent> {
            agents.iter().filter(|agent| test(agent, name)).collect()
        };
        let found = tests.into_iter().map(passing).find(|all| !all.is_empty());
        only(found.unwrap_or_default(), ("agent", name), |it| it.id.clone())
    }
}

fn shown_value(value: Value) -> Value {
    match value {
        Value::String(text) => shown(&text).into(),
        Value::Array(items) => items.into_iter().map(shown_value).collect(),
        Value::Object(fields) => fields.into_iter().map(shown_field).collect(),
        other => other,
    }
}

/// A field's name may be all that marks its value as a secret.
fn shown_field((name, value): (String, Value)) -> (String, Value) {
    let name = shown(&name);
    let value = match shown_value(value) {
        Value::String(text) => {
            let prefix = format!("{name}=\"");
            let named = shown(&format!("{prefix}{text}"));
            named.strip_prefix(&prefix).unwrap_or(&text).into()
        }
        other => other,
    };
    (name, value)
}
