//! The scheduler.
#![allow(unused)]

use std::sync::Arc;

use crate::*;

/// Decides everything about a run, with no clock, I/O or threads.
///
/// A driver owns the clock and the outside world, and loops:
///
/// 1. Take each [`Action`] from [`poll`](Self::poll) and begin it, and each [`Event`] from
///    [`poll_event`](Self::poll_event).
/// 2. If [`summary`](Self::summary) has one, the run is over.
/// 3. Wait for an operation to end or for [`next_deadline`](Self::next_deadline), whichever is
///    first, and report it to [`handle`](Self::handle). Time never goes back.
///
/// The run begins at time zero. Until the driver sends [`Input::Sealed`], it may add to the graph
/// with [`extend`](Self::extend).
pub struct Scheduler {
    graph: Arc<Graph>,
}

impl Scheduler {
    /// Begins a run of `graph`.
    pub fn new(settings: Settings, graph: Arc<Graph>, opening: Opening) -> Self {
        unimplemented!()
    }
    /// Grows the graph. `grow` returns the replays of those new nodes that have one.
    pub fn extend(&mut self, now: Micros, grow: impl FnOnce(&mut Graph) -> Vec<Replay>) {
        unimplemented!()
    }
    /// Takes in something that happened at `now`.
    pub fn handle(&mut self, now: Micros, input: Input) {
        unimplemented!()
    }
    /// The next thing for the driver to do.
    pub fn poll(&mut self) -> Option<Action> {
        unimplemented!()
    }
    /// The next event.
    pub fn poll_event(&mut self) -> Option<Event> {
        unimplemented!()
    }
    /// When the scheduler needs an [`Input::Tick`], unless something else happens first.
    pub fn next_deadline(&self) -> Micros {
        unimplemented!()
    }
    /// The result, once the run is over.
    pub fn summary(&self) -> Option<&Summary> {
        unimplemented!()
    }
    /// The graph as it stands.
    pub fn graph(&self) -> &Arc<Graph> {
        &self.graph
    }
    /// How a node ended, if it has.
    pub fn outcome(&self, agent: AgentId) -> Option<&Outcome> {
        unimplemented!()
    }
    /// What a node has used so far.
    pub fn tally(&self, agent: AgentId) -> Tally {
        unimplemented!()
    }
    /// Why a node's last attempt failed, if one has.
    pub fn last_failure(&self, agent: AgentId) -> Option<&Cause> {
        unimplemented!()
    }
    /// The tokens of this try's calls so far.
    pub fn usage(&self) -> Usage {
        unimplemented!()
    }
}
