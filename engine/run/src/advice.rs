//! What planners and critics are asked, and what they answer.
//!
//! Neither calls a model itself. It returns a [`Question`], and is asked again with the reply.
//! So its calls are paced, retried and budgeted like any other, and one that needs no model
//! costs nothing.

use std::sync::Arc;

use fanout_job::Source;

use crate::{Goal, Proposal};

/// What a planner or a critic is asked.
#[derive(Debug)]
#[expect(missing_docs, reason = "`replies` are the model's, to the questions so far")]
pub enum Consultation {
    /// To plan a round.
    Plan { goal: Goal, replies: Vec<Arc<str>> },
    /// To judge an answer.
    Judge { work: Work, replies: Vec<Arc<str>> },
}

/// What it answers.
#[derive(Debug)]
pub enum Advice {
    /// A planner's step.
    Plan(Step<Proposal>),
    /// A critic's step.
    Judge(Step<Verdict>),
}

/// What a planner or a critic does next.
#[derive(Clone, Debug, PartialEq)]
pub enum Step<T> {
    /// Put this to the model, and come back with the reply.
    Ask(Question),
    /// This is the result.
    Done(T),
}

/// One call to a model, without tools.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    /// The system prompt.
    pub system: String,
    /// Texts to read first. They are trimmed if they do not fit the model.
    pub inputs: Vec<Source>,
    /// What is asked.
    pub prompt: String,
}

/// An answer to be judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Work {
    /// The task's id, or [`FINAL_REVIEW`](fanout_core::plan::FINAL_REVIEW).
    pub task: Arc<str>,
    /// What it was asked to do.
    pub goal: String,
    /// What to judge it by.
    pub rubric: String,
    /// What it answered.
    pub answer: Arc<str>,
}

/// What a critic decides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The answer stands.
    Accept,
    /// It does not, for this reason, which a retry is told.
    Reject(String),
    /// There is no verdict, for this reason. The task fails, but is not done again.
    Undecided(String),
}
