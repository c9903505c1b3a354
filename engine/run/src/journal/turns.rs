//! What a journal says of agents that were stopped between turns.

use fanout_core::AgentId;
use fanout_provider::Message;
use fanout_toolspec::Claim;
use serde::{Deserialize, Serialize};

use super::{Answer, History};
use crate::Checkpoint;

/// A record of an agent's latest turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turns {
    /// Its answer as it would be now, without the text. The rule for stored answers decides from
    /// this whether the turns still hold.
    pub header: Answer,
    /// How often its tools have run.
    pub tool_rounds: u32,
    /// What has been said since the last such record.
    #[serde(flatten)]
    pub checkpoint: Checkpoint,
}

/// The turns that an agent finished in an earlier try.
#[derive(Clone, Debug)]
pub struct SavedTurns {
    /// Its conversation.
    pub messages: Vec<Message>,
    /// Its changes up to there, if it worked in a worktree.
    pub worktree: Option<Claim>,
    /// Whether any of its tool calls may have changed something.
    pub has_effects: bool,
    /// Such calls of its last reply, if they had begun and have no results.
    pub cut_off: Vec<String>,
    pub(crate) tool_rounds: u32,
    pub(crate) header: Answer,
    /// The line of the conversation's first record.
    pub(super) line: usize,
}

impl History {
    pub(super) fn add_turns(&mut self, line: usize, turns: Turns) {
        let Turns { header, tool_rounds, checkpoint: Checkpoint { kept, messages, worktree } } =
            turns;
        let earlier = self.turns.remove(&header.agent);
        // Only a conversation that starts afresh saves a turn before any tool has run.
        let earlier = earlier.filter(|_| kept > 0 || tool_rounds > 0);
        let (line, mut all) = earlier.map_or((line, Vec::new()), |it| (it.line, it.messages));
        all.truncate(kept);
        all.extend(messages);
        if !all.is_empty() {
            let (has_effects, cut_off) = (self.uncertain.contains_key(&header.agent), Vec::new());
            let saved = SavedTurns {
                messages: all,
                worktree,
                has_effects,
                cut_off,
                tool_rounds,
                header,
                line,
            };
            self.turns.insert(saved.header.agent.clone(), saved);
        }
    }

    /// The tools of an agent's last saved reply have begun.
    pub(super) fn begin_tools(&mut self, agent: &str, calls: &[String]) {
        if let Some(saved) = self.turns.get_mut(agent) {
            saved.cut_off = calls.to_vec();
            saved.tool_rounds += 1;
        }
    }

    /// The turns that a node can go on from.
    pub(crate) fn resumable(&self, agent: AgentId) -> Option<&SavedTurns> {
        self.resumable.get(&agent)
    }

    /// The changes that agents had made in worktrees when they were stopped.
    pub fn unfinished_claims(&self) -> impl Iterator<Item = &Claim> {
        self.turns.values().filter_map(|saved| saved.worktree.as_ref())
    }
}
