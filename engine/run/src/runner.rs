//! What passes between a coordinator and a runner, which carries out one attempt of one agent.
//!
//! A runner gets an [`Attempt`], and then one [`Directive`] at a time. It answers the attempt and
//! each directive with an [`Update`].

use std::sync::Arc;

use fanout_core::{Cause, Input};
use fanout_job::{Assignment, Instructions};
use fanout_provider::Message;
use fanout_toolspec::Claim;
use serde::{Deserialize, Serialize};

use crate::journal::SavedTurns;

/// One attempt of an agent, or one question of a planner's or a critic's.
#[derive(Debug)]
pub struct Attempt {
    /// The node's id.
    pub key: Arc<str>,
    /// What views call it.
    pub label: Arc<str>,
    /// Its model, role and tools.
    pub instructions: Arc<Instructions>,
    /// For a question: its system prompt. It then has no tools.
    pub system: Option<String>,
    /// Its first message.
    pub assignment: Assignment,
    /// The output cap that its role asks for.
    pub max_tokens: u64,
    /// The turns that an earlier try finished. The runner goes on from them if it can.
    pub saved: Option<SavedTurns>,
}

/// What a runner is to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "fields are described with their variant")]
pub enum Directive {
    /// Send the conversation. On the `last_turn`, tools must be forbidden.
    Call { max_tokens: u64, last_turn: bool },
    /// Send a canary in its place.
    Canary { max_tokens: u64 },
    /// Run the tools of the last reply. With `watches_files`, find out if they change any.
    RunTools { watches_files: bool },
    /// End the agent's processes, and answer with [`Finished`](crate::Message::Finished).
    Finish,
}

/// What a runner has just done, and where its attempt now stands.
#[derive(Debug)]
pub struct Update {
    /// The result, as the scheduler takes it.
    pub input: Input,
    /// The text of the latest reply that had any, whole or not.
    pub text: Arc<str>,
    /// Whether that reply stops at a limit, not at its own end.
    pub cut_short: bool,
    /// Whether any tool has run.
    pub used_tools: bool,
    /// Why the text lacks the structure that is required of an answer, if it does.
    pub format_error: Option<Cause>,
    /// Whether the conversation holds turns that starting again would lose.
    pub has_turns: bool,
    /// If the last reply's tools have yet to run: those that may change something, in a few words.
    pub pending_effects: Option<Vec<String>>,
    /// What the tools changed, if they were watched: files, or calls whose effects lie elsewhere.
    pub changed_files: Option<Vec<String>>,
    /// What a later try needs in order to go on from here.
    pub checkpoint: Option<Checkpoint>,
}

impl Update {
    /// The update of an attempt that has said and done nothing.
    pub fn new(input: Input) -> Self {
        Self {
            input,
            text: Arc::default(),
            cut_short: false,
            used_tools: false,
            format_error: None,
            has_turns: false,
            pending_effects: None,
            changed_files: None,
            checkpoint: None,
        }
    }
}

/// The part of a conversation that is new since its last checkpoint. Journals store this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    /// How many of the messages saved so far still stand. Compaction rewrites earlier ones.
    pub kept: usize,
    /// The messages that follow those.
    pub messages: Vec<Message>,
    /// The agent's changes so far, if it works in a worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Claim>,
}
