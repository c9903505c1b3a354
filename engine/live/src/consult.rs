//! How a planner or a critic gets a model's help.
//!
//! Neither calls a model itself. It returns a [`Question`], and is asked again with the reply.
//! So its calls are paced, retried and budgeted like any other, and one that needs no model
//! costs nothing.

use fanout_job::Source;

/// What a [`Planner`](crate::Planner) or a [`Critic`](crate::Critic) does next.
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
