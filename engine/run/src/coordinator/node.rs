//! What the coordinator keeps about each node, for as long as anything needs it.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use fanout_core::{AgentId, CallSize, Cause, Graph, Replay};
use fanout_job::Instructions;
use fanout_toolspec::{Claim, PendingChanges};

use crate::journal::{Answer, History};

#[derive(Debug)]
pub(super) struct Node {
    pub instructions: Arc<Instructions>,
    /// There is none unless a runner has its attempt.
    pub attempt: Option<OpenAttempt>,
    /// Its answer, or as much of one as it gave.
    pub text: Arc<str>,
    /// For a planner or a critic, what its model has replied so far.
    pub replies: Vec<Arc<str>>,
    pub cut_short: bool,
    pub used_tools: bool,
    /// Whether the journal has turns of it that a later try would go on from.
    pub has_saved_turns: bool,
    /// Names its worktree's changes, from its answer until that is stored or turned down.
    pub claim: Option<Claim>,
    /// Whether an earlier try's critic accepted that answer.
    pub is_accepted: bool,
    /// What it changed, if that waits for a person.
    pub pending: Option<Box<PendingChanges>>,
    pub is_settled: bool,
    /// How many nodes that read it have yet to settle.
    pub readers: u32,
}

#[derive(Debug, Default)]
pub(super) struct OpenAttempt {
    /// The size of its next call.
    pub size: CallSize,
    pub tool_rounds: u32,
    pub has_turns: bool,
    pub pending_effects: Vec<String>,
    pub format_error: Option<Cause>,
    /// Whether the runner has yet to say if it goes on from saved turns.
    pub may_resume: bool,
}

impl Node {
    /// Takes the answer of an earlier try.
    pub fn adopt(&mut self, answer: &Answer) {
        self.text = answer.text.clone();
        (self.cut_short, self.used_tools) = (answer.cut_short, answer.used_tools);
        self.pending = answer.held.clone();
    }
}

/// By `AgentId`. Indexing a node that has been freed is a bug.
#[derive(Debug, Default)]
pub(super) struct Nodes(Vec<Option<Box<Node>>>);

impl Nodes {
    /// Adds the graph's newest nodes, and returns those of their stored answers that hold.
    pub fn enrol(
        &mut self,
        graph: &mut Graph,
        instructions: Vec<Instructions>,
        history: &mut History,
    ) -> Vec<Replay> {
        for (instructions, spec) in instructions.into_iter().zip(&graph.agents()[self.0.len()..]) {
            spec.inputs.iter().for_each(|&input| self[input].readers += 1);
            self.push(instructions, &spec.key, history);
        }
        let replays = history.replays(graph, |agent| self[agent].instructions.fingerprint());
        for &Replay { agent, .. } in &replays {
            history.answer(&graph[agent].key).inspect(|answer| self[agent].adopt(answer));
        }
        replays
    }

    pub fn push(&mut self, instructions: Instructions, key: &str, history: &History) -> AgentId {
        self.0.push(Some(Box::new(Node {
            instructions: Arc::new(instructions),
            attempt: None,
            text: Arc::default(),
            replies: Vec::new(),
            cut_short: false,
            used_tools: false,
            has_saved_turns: false,
            claim: history.claim(key).cloned(),
            is_accepted: false,
            pending: None,
            is_settled: false,
            readers: 0,
        })));
        AgentId(self.0.len() as u32 - 1)
    }

    pub fn get(&self, agent: AgentId) -> Option<&Node> {
        self.0[agent.index()].as_deref()
    }

    pub fn free(&mut self, agent: AgentId) {
        self.0[agent.index()] = None;
    }
}

impl Index<AgentId> for Nodes {
    type Output = Node;

    fn index(&self, agent: AgentId) -> &Node {
        self.get(agent).expect("a node is kept while it is needed")
    }
}

impl IndexMut<AgentId> for Nodes {
    fn index_mut(&mut self, agent: AgentId) -> &mut Node {
        self.0[agent.index()].as_mut().expect("a node is kept while it is needed")
    }
}
