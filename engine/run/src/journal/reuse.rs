//! The one rule for which stored answers still hold, in plans, task graphs and scripts.
//!
//! An answer holds unless its instructions changed, or an input's text did, or it used tools and
//! an agent that it could depend on has changed files since. As in a build system with early
//! cutoff, an answer that follows an agent that runs again is judged once that agent has ended.

use std::collections::HashSet;
use std::sync::Arc;

use fanout_core::{AgentId, AgentSpec, Barrier, Graph, NodeKind, Replay};

use super::notices::{Notices, Stale};
use super::provenance::{Output, THIS_TRY};
use super::{Answer, Carried, History};

/// What this try has decided so far.
#[derive(Debug, Default)]
pub(super) struct Reuse {
    /// For each node of a plan, once that is known.
    endings: Vec<Option<Ending>>,
    phases: Vec<PhaseFiles>,
    /// How many endings a script has seen, and the latest change of files among those agents.
    seen: (usize, usize),
    /// The keys of stored answers that are yet to be judged.
    pending: HashSet<Arc<str>>,
    /// How many of those depend on files.
    pending_on_files: usize,
    /// The keys that a script's calls have taken.
    taken: HashSet<Arc<str>>,
    notices: Notices,
}

#[derive(Debug)]
struct Ending {
    output: Output,
    /// The latest change of files by the node, or by any that it reads, however indirectly.
    latest_change: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct PhaseFiles {
    latest_change: usize,
    /// Its agents with tools that have yet to end.
    writers_left: u32,
}

/// What a stored answer is held against.
struct Present<'a> {
    spec: &'a AgentSpec,
    fingerprint: &'a str,
    /// Each input's key, and its answer unless it failed.
    inputs: Vec<(&'a str, Option<&'a str>)>,
    /// The latest change of files by an agent that it could depend on.
    latest_change: usize,
}

/// What becomes of a node that earlier tries worked on.
enum Verdict {
    /// It settles with the answer at this line.
    Replay(usize),
    Carry(Box<Carried>),
    /// It runs, and its stored answer is dropped if it has one.
    Run(Option<Stale>),
}

impl History {
    /// The rule itself, for the answer at `line`.
    fn staleness(&self, line: usize, answer: &Answer, now: &Present<'_>) -> Option<Stale> {
        let is_as_read = |&(input, text): &(&str, Option<&str>)| {
            self.provenance.as_read(input, line, answer.provisional) == text
        };
        let read_failure = answer.provisional && !now.inputs.is_empty();
        let allowed_for = || match now.spec.barrier {
            Barrier::Never => self.provenance.allowed_for_by_call(line),
            _ => self.provenance.began(line),
        };
        if answer.fingerprint != now.fingerprint {
            Some(Stale::Instructions)
        } else if !now.inputs.iter().all(is_as_read)
            || read_failure != now.inputs.iter().any(|(_, text)| text.is_none())
        {
            Some(Stale::Inputs)
        } else if depends_on_files(now.spec.kind, answer) && now.latest_change > allowed_for() {
            Some(Stale::Files(now.latest_change))
        } else {
            None
        }
    }

    fn judge(&self, now: &Present<'_>) -> Verdict {
        let (spec, holds) = (now.spec, |line, answer| self.staleness(line, answer, now).is_none());
        let stale = match self.answers.get(&spec.key) {
            None => None,
            Some((line, answer)) => match self.staleness(*line, answer, now) {
                // Work is undone even if its instructions have changed since.
                Some(stale) if !self.is_compensating() => Some(stale),
                _ => return Verdict::Replay(*line),
            },
        };
        // A script's call that failed simply runs again.
        let failure = (self.failures.get(&spec.key))
            .filter(|it| spec.barrier != Barrier::Never && holds(it.line, &it.answer));
        let unjudged = self.unjudged.get(&spec.key).filter(|it| holds(it.line, &it.answer));
        match (failure.map(|it| it.carried(spec, self.state)), unjudged) {
            (Some(stands @ Carried::Stands(_)), _) => Verdict::Carry(stands.into()),
            (_, Some(submission)) => Verdict::Carry(Carried::Unjudged(submission.clone()).into()),
            (Some(rework), None) => Verdict::Carry(rework.into()),
            (None, None) => Verdict::Run(stale),
        }
    }

    /// Whether the turns that an agent finished before it was stopped still hold.
    fn has_valid_turns(&self, now: &Present<'_>) -> bool {
        let saved = self.turns.get(&now.spec.key);
        saved.is_some_and(|it| self.staleness(it.line, &it.header, now).is_none())
    }

    /// Acts on a verdict, and gives the line of the answer to replay.
    fn apply(
        &mut self,
        agent: AgentId,
        spec: &AgentSpec,
        (verdict, keeps_turns): (Verdict, bool),
    ) -> Option<usize> {
        if self.reuse.pending.remove(&spec.key) {
            self.reuse.pending_on_files -= usize::from(self.is_about_files(&spec.key, spec.kind));
        }
        let saved = self.turns.get(&spec.key).filter(|_| keeps_turns);
        self.resumable.extend(saved.map(|saved| (agent, saved.clone())));
        match verdict {
            Verdict::Replay(line) => return Some(line),
            Verdict::Carry(carried) => _ = self.carried.insert(agent, *carried),
            Verdict::Run(Some(stale)) => self.reuse.notices.count_dropped(stale),
            Verdict::Run(None) => {}
        }
        None
    }

    /// All that is stored of a node: an answer, a submission, a failure and unfinished turns.
    fn stored(&self, key: &str) -> impl Iterator<Item = &Answer> + use<'_> {
        let unjudged = self.unjudged.get(key).map(|it| &it.answer);
        self.answer(key)
            .into_iter()
            .chain(unjudged)
            .chain(self.failures.get(key).map(|it| &it.answer))
            .chain(self.turns.get(key).map(|it| &it.header))
    }

    fn is_about_files(&self, key: &str, kind: NodeKind) -> bool {
        self.stored(key).any(|answer| depends_on_files(kind, answer))
    }

    fn add_pending(&mut self, key: Arc<str>, kind: NodeKind) {
        let is_about_files = self.is_about_files(&key, kind);
        if self.reuse.pending.insert(key) {
            self.reuse.pending_on_files += usize::from(is_about_files);
        }
    }

    /// Whether a stored answer may hinge on what the tools of `agent` change from now on.
    pub(crate) fn cares_about_changes_by(&self, agent: &str) -> bool {
        self.reuse.pending_on_files > 0 && !self.provenance.has_changed_files_in_this_try(agent)
    }

    pub(crate) fn note_changed_files(&mut self, agent: &Arc<str>, file: Option<&str>) {
        self.provenance.note_change_in_this_try(agent, file);
    }

    /// What the user should hear about stored answers before the next call goes out.
    pub(crate) fn take_notices(&mut self) -> Vec<String> {
        let (answers, Reuse { pending, notices, .. }) = (&self.answers, &mut self.reuse);
        let pending = || pending.iter().filter(|key| answers.contains_key(*key)).count();
        notices.take(pending, self.failures.len(), &self.provenance)
    }
}

/// Plans and task graphs, which name what each node depends on.
impl History {
    /// The answers that are known to hold among the nodes added since the last call, oldest first.
    /// Those that depend on how other nodes end are left for [`recall`](Self::recall).
    pub(crate) fn replays(
        &mut self,
        graph: &mut Graph,
        fingerprint: impl Fn(AgentId) -> String,
    ) -> Vec<Replay> {
        let mut replays = Vec::new();
        self.reuse.phases.resize(graph.phases().len(), PhaseFiles::default());
        for agent in graph.ids().skip(self.reuse.endings.len()) {
            let spec = &graph[agent];
            self.reuse.endings.push(None);
            self.reuse.phases[spec.phase.index()].writers_left += u32::from(spec.has_tools);
            if self.stored(&spec.key).next().is_none() {
                continue;
            }
            let fingerprint = fingerprint(agent);
            let is_unchanged = self.stored(&spec.key).any(|it| it.fingerprint == fingerprint);
            if is_unchanged && !self.is_compensating() && self.must_wait(spec) {
                self.add_pending(spec.key.clone(), spec.kind);
                graph.defer_replay(agent);
            } else {
                replays.extend(self.decide_node(graph, agent, &fingerprint));
            }
        }
        replays.sort_by_key(|(line, _)| *line);
        replays.into_iter().map(|(_, replay)| replay).collect()
    }

    /// The stored answer of a node whose wait is over, if it holds.
    pub(crate) fn recall(
        &mut self,
        graph: &Graph,
        agent: AgentId,
        fingerprint: &str,
    ) -> Option<Replay> {
        self.decide_node(graph, agent, fingerprint).map(|(_, replay)| replay)
    }

    /// Takes note of how a node ended in this try.
    pub(crate) fn note_ending(&mut self, graph: &Graph, agent: AgentId, output: Output) {
        // A script's nodes have no entry.
        let Some(None) = self.reuse.endings.get(agent.index()) else {
            return;
        };
        let spec = &graph[agent];
        let own_change = self.provenance.latest_change(&spec.key);
        let phase = &mut self.reuse.phases[spec.phase.index()];
        phase.writers_left -= u32::from(spec.has_tools);
        phase.latest_change = phase.latest_change.max(own_change);
        let latest_change = own_change.max(self.latest_change_by_inputs(spec));
        // The text is kept only if a stored answer may have to be held against it.
        let is_read_again = |&reader: &AgentId| self.stored(&graph[reader].key).next().is_some();
        let is_needed = self.rounds.is_some() || graph.dependents(agent).iter().any(is_read_again);
        let output = output.map(|text| if is_needed { text } else { Arc::default() });
        self.reuse.endings[agent.index()] = Some(Ending { output, latest_change });
    }

    fn decide_node(
        &mut self,
        graph: &Graph,
        agent: AgentId,
        fingerprint: &str,
    ) -> Option<(usize, Replay)> {
        let spec = &graph[agent];
        let as_now = |&input: &AgentId| {
            (&*graph[input].key, self.ending(input).and_then(|it| it.output.as_deref()))
        };
        let by_phases = self.phases_before(spec).iter().map(|phase| phase.latest_change);
        let latest_change = by_phases.fold(self.latest_change_by_inputs(spec), usize::max);
        let inputs = spec.inputs.iter().map(as_now).collect();
        let present = Present { spec, fingerprint, inputs, latest_change };
        let (verdict, keeps_turns) = (self.judge(&present), self.has_valid_turns(&present));
        if matches!(&verdict, Verdict::Carry(carried) if matches!(**carried, Carried::Stands(_))) {
            self.note_ending(graph, agent, None);
        }
        let line = self.apply(agent, spec, (verdict, keeps_turns))?;
        let &Answer { ref text, tally, awaiting_review, .. } = self.answer(&spec.key)?;
        self.note_ending(graph, agent, Some(text.clone()));
        Some((line, Replay { agent, tally, awaiting_review }))
    }

    fn must_wait(&self, spec: &AgentSpec) -> bool {
        spec.inputs.iter().any(|&input| self.ending(input).is_none())
            || self.is_about_files(&spec.key, spec.kind)
                && self.phases_before(spec).iter().any(|phase| phase.writers_left > 0)
    }

    fn ending(&self, agent: AgentId) -> Option<&Ending> {
        self.reuse.endings[agent.index()].as_ref()
    }

    fn latest_change_by_inputs(&self, spec: &AgentSpec) -> usize {
        let endings = spec.inputs.iter().filter_map(|&input| self.ending(input));
        endings.map(|ending| ending.latest_change).max().unwrap_or(0)
    }

    /// The phases whose files a node may read without naming their agents.
    fn phases_before(&self, spec: &AgentSpec) -> &[PhaseFiles] {
        match spec.barrier {
            Barrier::Always => &self.reuse.phases[..spec.phase.index()],
            Barrier::ByDispatch | Barrier::Never => &[],
        }
    }
}

/// Scripts. A call could depend on every agent whose ending the script had seen when it made the
/// call. Whatever it reads of their answers is in its prompt.
impl History {
    pub(crate) fn begin_script(&mut self, is_edited: bool) {
        if is_edited {
            self.provenance.note_edit(THIS_TRY);
        }
        let keys: Vec<_> = self
            .answers
            .keys()
            .chain(self.unjudged.keys())
            .chain(self.turns.keys())
            .cloned()
            .collect();
        keys.into_iter().for_each(|key| self.add_pending(key, NodeKind::Agent));
    }

    /// The key under which a call is stored: its former one, if the journal knows it by that.
    pub(crate) fn key_of(&mut self, key: &str, former: &str) -> Arc<str> {
        let is_known = self.reuse.pending.contains(former) || self.uncertain.contains_key(former);
        let is_free = !self.reuse.taken.contains(former);
        let key = Arc::<str>::from(if is_known && is_free { former } else { key });
        self.reuse.taken.insert(key.clone());
        key
    }

    /// Whether the stored answer holds for `spec`, which is about to join `graph`.
    pub(crate) fn answers_call(
        &mut self,
        graph: &Graph,
        spec: &AgentSpec,
        fingerprint: &str,
        seen: &[AgentId],
    ) -> bool {
        let (known, latest_change) = self.reuse.seen;
        let changes = seen[known..].iter().map(|&it| self.provenance.latest_change(&graph[it].key));
        let latest_change = changes.fold(latest_change, usize::max);
        self.reuse.seen = (seen.len(), latest_change);
        if self.stored(&spec.key).next().is_none() {
            self.reuse.notices.count_new_call();
        }
        let present = Present { spec, fingerprint, inputs: Vec::new(), latest_change };
        let verdict = (self.judge(&present), self.has_valid_turns(&present));
        self.apply(AgentId(graph.agents().len() as u32), spec, verdict).is_some()
    }
}

/// A final review passes the whole work, files and all.
fn depends_on_files(kind: NodeKind, answer: &Answer) -> bool {
    answer.used_tools || kind == NodeKind::FinalReview
}
