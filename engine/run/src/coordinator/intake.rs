//! Nodes join the run, each with its stored answer if that still holds.

use fanout_core::{AgentId, EventKind, Graph, Input, Tally};

use super::State;
use crate::journal::Record;
use crate::source::Batch;

/// What an [`AgentSource`](crate::source::AgentSource) may do to its run.
pub struct Intake<'a>(pub(super) &'a mut State);

impl Intake<'_> {
    /// The graph as it stands.
    pub fn graph(&self) -> &Graph {
        self.0.graph()
    }

    /// What a node has used.
    pub fn tally(&self, agent: AgentId) -> Tally {
        self.0.scheduler.tally(agent)
    }

    /// Whether the try has ended, so that no more agents can run.
    pub fn is_over(&self) -> bool {
        self.0.scheduler.summary().is_some()
    }

    /// Goes on with the batch's graph, which is the present one and some more nodes.
    pub fn add(&mut self, Batch { graph, instructions }: Batch) {
        let State { scheduler, now, nodes, history, replayed, .. } = &mut *self.0;
        scheduler.extend(*now, |present| {
            *present = graph;
            let replays = nodes.enrol(present, instructions, history);
            replayed.extend(replays.iter().map(|replay| replay.agent));
            replays
        });
    }

    /// Says that no more agents will come.
    pub fn seal(&mut self) {
        self.0.tell(Input::Sealed);
    }

    /// Adds to the journal.
    pub fn record(&mut self, record: Record) {
        self.0.record(record);
    }

    /// Adds to the stream of events.
    pub fn announce(&mut self, event: EventKind) {
        self.0.announce(event);
    }

    /// Tells the user these things before the next call goes out.
    pub fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.0.warnings.extend(warnings);
    }
}

impl State {
    /// Judges the stored answer of a node that had to wait for others to end.
    pub(super) fn recall(&mut self, agent: AgentId) {
        let (graph, node) = (self.scheduler.graph(), &mut self.nodes[agent]);
        let replay = self.history.recall(graph, agent, &node.instructions.fingerprint());
        if let Some(answer) = replay.and(self.history.answer(&graph[agent].key)) {
            node.adopt(answer);
            self.replayed.push(agent);
        }
        self.tell(Input::Recalled { agent, replay });
    }
}
