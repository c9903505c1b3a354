//! Agents grouped by why they gave no answer.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::Agent;

/// Agents whose causes differ at most in their details.
#[derive(Clone, Debug)]
pub struct CauseGroup<'a> {
    /// The first one's cause.
    pub cause: &'a str,
    /// All of them, in order.
    pub agents: Vec<&'a Agent>,
}

/// Groups those of `agents` that have a cause, the largest group first.
pub fn group_by_cause<'a>(agents: impl IntoIterator<Item = &'a Agent>) -> Vec<CauseGroup<'a>> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for agent in agents {
        let Some(cause) = agent.cause.as_deref() else { continue };
        let place = *places.entry(message_pattern(cause)).or_insert_with(|| {
            groups.push(CauseGroup { cause, agents: Vec::new() });
            groups.len() - 1
        });
        groups[place].agents.push(agent);
    }
    groups.sort_by_key(|group| Reverse(group.agents.len()));
    groups
}

/// A message without what varies between its occurrences: words with digits, such as counts and
/// request ids, and names in backticks. An HTTP status in brackets stays.
pub fn message_pattern(message: &str) -> String {
    let is_status = |word: &str| {
        let code = word.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        code.is_some_and(|(code, _)| matches!(code.parse::<u16>(), Ok(400..600)))
    };
    let words = message.split('`').step_by(2).flat_map(str::split_whitespace);
    let kept = words.filter(|word| is_status(word) || !word.contains(|c: char| c.is_ascii_digit()));
    kept.collect::<Vec<_>>().join(" ")
}
