//! `llm-judge` acceptance: who decides it, what a model is asked, and how its verdict is read.

use std::sync::Arc;

use async_trait::async_trait;
use fanout_job::prompt;

use crate::{Question, Source, Step, Verdict, Work};

/// Decides `llm-judge` acceptance, for tasks and for the final review. The default is
/// [`ModelCritic`].
#[async_trait]
pub trait Critic: Send + Sync {
    /// Judges one answer. `replies` are the model's replies to the questions asked about it so far.
    async fn judge(&self, work: &Work, replies: &[Arc<str>]) -> Step<Verdict>;
}

/// Asks the `judge` role's model for a yes or a no, and once more if it gives neither.
#[derive(Clone, Copy, Debug, Default)]
pub struct ModelCritic;

#[async_trait]
impl Critic for ModelCritic {
    async fn judge(&self, work: &Work, replies: &[Arc<str>]) -> Step<Verdict> {
        if let Some(verdict) = replies.last().and_then(|reply| read_verdict(reply)) {
            return Step::Done(verdict);
        }
        if replies.len() > 1 {
            return Step::Done(Verdict::Undecided("the critic said neither yes nor no".into()));
        }
        Step::Ask(Question {
            system: prompt::CRITIC_PROMPT.into(),
            inputs: vec![Source::new(work.task.clone(), work.answer.clone())],
            prompt: prompt::critic_question(&work.goal, &work.rubric, !replies.is_empty()),
        })
    }
}

/// Reads the verdict that opens the reply, or else its last line.
fn read_verdict(reply: &str) -> Option<Verdict> {
    let (before, last_line) = reply.trim_end().rsplit_once('\n').unwrap_or(("", reply));
    let (is_yes, rest) = opening_verdict(reply)
        .or_else(|| opening_verdict(last_line).map(|(is_yes, _)| (is_yes, reply)))?;
    let is_retracted = !before.is_empty() && opening_verdict(last_line) == Some((!is_yes, ""));
    match rest.trim() {
        _ if is_retracted => None,
        _ if is_yes => Some(Verdict::Accept),
        "" => Some(Verdict::Reject("the critic said no".into())),
        reason => Some(Verdict::Reject(reason.into())),
    }
}

/// Whether `text` begins with a yes or a no, and what follows. "No faults found" is neither.
fn opening_verdict(text: &str) -> Option<(bool, &str)> {
    let (word, after) = match first_word(text) {
        (label, after) if ["verdict", "answer"].contains(&&*label.to_ascii_lowercase()) => {
            first_word(after)
        }
        unlabelled => unlabelled,
    };
    let runs_on = (after.strip_prefix(' ')).is_some_and(|it| it.starts_with(char::is_lowercase));
    let rest = after.trim_start_matches(|c: char| c.is_whitespace() || "*_.,:;!-–—".contains(c));
    match word.to_ascii_lowercase().as_str() {
        "yes" => Some((true, rest)),
        "no" if word == "NO" || !runs_on => Some((false, rest)),
        _ => None,
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let is_break = |c: char| !c.is_alphanumeric();
    let text = text.trim_start_matches(is_break);
    text.split_at(text.find(is_break).unwrap_or(text.len()))
}
