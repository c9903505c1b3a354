//! What earlier tries of a run left.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use fanout_core::plan::Plan;
use fanout_core::{AgentId, Amount, RunState, Usd};
use fanout_history::FORMAT;
use serde::Deserialize;

use super::bills::Bills;
use super::failures::{Carried, RecordedFailure};
use super::provenance::Provenance;
use super::reuse::Reuse;
use super::submissions::Submission;
use super::{Answer, Record, Rounds, SavedTurns, StoredScript, Undoing};

/// Why a journal cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    /// A later release wrote it.
    #[error("it has format {0}, and this release reads up to {FORMAT}: upgrade fanout")]
    Newer(u32),
    /// A whole line is no record. A line that a crash cut short never gets this far.
    #[error("line {line} is damaged: {cause}")]
    Damaged {
        /// The line, from 1.
        line: usize,
        /// What the parser said.
        cause: serde_json::Error,
    },
}

/// A journal, folded.
#[derive(Debug, Default)]
pub struct History {
    /// The state that the run was last in.
    pub state: RunState,
    /// The plan that it last ran.
    pub plan: Option<Arc<Plan>>,
    /// The script that it last ran.
    pub script: Option<StoredScript>,
    /// How far its planner came, if it had one.
    pub(crate) rounds: Option<Rounds>,
    pub(crate) bills: Bills,
    /// The working folder of its latest try.
    folder: Option<String>,
    /// Each node's latest answer, with its line.
    pub(super) answers: HashMap<Arc<str>, (usize, Answer)>,
    pub(super) unjudged: HashMap<Arc<str>, Submission>,
    pub(super) failures: HashMap<Arc<str>, RecordedFailure>,
    /// The failures that still bear on nodes of the graph.
    pub(super) carried: HashMap<AgentId, Carried>,
    /// The turns of each agent that was stopped before its answer.
    pub(super) turns: HashMap<Arc<str>, SavedTurns>,
    /// Those that still hold for nodes of the graph.
    pub(super) resumable: HashMap<AgentId, SavedTurns>,
    /// The line of each timer's latest expiry.
    timers: HashMap<String, usize>,
    compensations: HashMap<Arc<str>, Undoing>,
    /// Each node's tool calls since its latest answer that may have changed something.
    pub(super) uncertain: HashMap<Arc<str>, Vec<String>>,
    pub(super) provenance: Provenance,
    pub(super) reuse: Reuse,
}

impl History {
    /// Reads a journal's text.
    pub fn parse(journal: &str) -> Result<Self, JournalError> {
        let mut history = Self::default();
        for (line, text) in (1..).zip(journal.lines()) {
            let record = parse_record(line, text)?;
            history.provenance.note(line, &record);
            match record {
                Record::Open { folder, .. } => {
                    history.bills.end_try();
                    history.folder = folder;
                }
                Record::Plan { plan, rounds } => {
                    (history.plan, history.rounds) = (Some(plan), rounds)
                }
                Record::Script(script) => {
                    if !history.script.is_some_and(|it| it.is(&script.text, script.args.as_deref()))
                    {
                        history.provenance.note_edit(line);
                    }
                    history.script = Some(script);
                }
                Record::Waited { timer } => _ = history.timers.insert(timer, line),
                Record::State { state, .. } => history.state = state,
                Record::Held { agent, cost_usd: usd, tokens_out: tokens } => {
                    history.bills.held.insert(agent, Amount { usd, tokens });
                }
                Record::Spent {
                    agent,
                    cost_usd,
                    tokens_out: tokens,
                    doubtful_cost_usd,
                    doubtful_tokens_out,
                } => {
                    let doubtful = Amount { usd: doubtful_cost_usd, tokens: doubtful_tokens_out };
                    let usd = cost_usd.unwrap_or_default();
                    history.bills.settle(agent, Amount { usd, tokens }, doubtful);
                }
                Record::Acting { agent, calls } => {
                    history.begin_tools(&agent, &calls);
                    history.uncertain.entry(agent).or_default().extend(calls);
                }
                Record::Turns(turns) => history.add_turns(line, turns),
                Record::Unchanged { .. } => {}
                Record::Submitted(answer) => history.submit(line, answer, None),
                Record::Finished { answer, claim } => history.submit(line, answer, Some(claim)),
                Record::Accepted { agent } => {
                    history.unjudged.entry(agent).and_modify(|it| it.is_accepted = true);
                }
                Record::Rejected { agent } => _ = history.unjudged.remove(&agent),
                Record::Answer(answer) => {
                    history.unjudged.remove(&answer.agent);
                    history.uncertain.remove(&answer.agent);
                    history.turns.remove(&answer.agent);
                    history.failures.remove(&answer.agent);
                    history.answers.insert(answer.agent.clone(), (line, answer));
                }
                Record::Failure { answer, cause } => {
                    let agent = answer.agent.clone();
                    let failure = RecordedFailure { line, answer, cause, is_by_person: false };
                    history.failures.insert(agent, failure);
                }
                Record::Review { agent, decision, .. } => {
                    history.decide(agent.clone(), decision);
                    if let Some((given, answer)) = history.answers.get(&agent) {
                        history.provenance.note_output(agent, *given, Some(answer.text.clone()));
                    }
                }
                Record::Compensation { agent, progress } => {
                    history.compensations.insert(agent, progress);
                }
            }
        }
        history.bills.end_try();
        Ok(history)
    }

    /// What all its tries spent.
    pub fn spent(&self) -> Amount {
        self.bills.spent.values().copied().sum()
    }

    /// The part of their cost that is known to have been billed.
    pub fn known_cost(&self) -> Usd {
        self.bills.known_cost
    }

    /// The record of a plan, unless the journal has it already.
    pub(crate) fn plan_record(&self, plan: Arc<Plan>, rounds: Option<Rounds>) -> Option<Record> {
        let is_new = self.plan.as_ref() != Some(&plan) || self.rounds != rounds;
        is_new.then_some(Record::Plan { plan, rounds })
    }

    /// The folder whose files its answers are about, if any agent used tools.
    pub fn workplace(&self) -> Option<&Path> {
        let used_tools = self.answers.values().any(|(_, answer)| answer.used_tools)
            || self.unjudged.values().any(|it| it.answer.used_tools)
            || self.turns.values().any(|it| it.header.used_tools);
        self.folder.as_deref().filter(|_| used_tools).map(Path::new)
    }

    /// Whether an earlier try may have changed files.
    pub(crate) fn may_have_written(&self) -> bool {
        self.workplace().is_some() || !self.uncertain.is_empty()
    }

    /// The latest answer of the node with this id.
    pub fn answer(&self, agent: &str) -> Option<&Answer> {
        self.answers.get(agent).map(|(_, answer)| answer)
    }

    /// Whether the run has begun to undo its work, so that only that is left to do.
    pub fn is_compensating(&self) -> bool {
        !self.compensations.is_empty()
    }

    /// The answers and timers, in order, for a script to retrace. Each has its key.
    pub(crate) fn recorded(&self) -> impl Iterator<Item = (&str, Option<&Answer>)> {
        let answers = self.answers.values().map(|(line, it)| (line, (&*it.agent, Some(it))));
        let timers = self.timers.iter().map(|(key, line)| (line, (&**key, None)));
        answers.chain(timers).collect::<BTreeMap<_, _>>().into_values()
    }

    pub(crate) fn undoing(&self, task: &str) -> Option<Undoing> {
        self.compensations.get(task).copied()
    }

    pub(crate) fn carried(&self, agent: AgentId) -> Option<&Carried> {
        self.carried.get(&agent)
    }

    pub(crate) fn uncertain(&self, agent: &str) -> &[String] {
        self.uncertain.get(agent).map_or(&[], Vec::as_slice)
    }
}

fn parse_record(line: usize, text: &str) -> Result<Record, JournalError> {
    /// All that every format's opening record is sure to have.
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let record = serde_json::from_str(text);
    if let Ok(Record::Open { .. }) | Err(_) = record
        && let Ok(Versioned { format }) = serde_json::from_str(text)
        && format > FORMAT
    {
        return Err(JournalError::Newer(format));
    }
    record.map_err(|cause| JournalError::Damaged { line, cause })
}
