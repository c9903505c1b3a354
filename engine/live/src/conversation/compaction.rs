//! Makes a long conversation shorter, without a call to any model.
//!
//! Tool output is most of a conversation, and the agent can fetch it again. So old output goes
//! first, then whole old turns, which leave a list of their calls, and last a part of the newest
//! results. The assignment and the pairing of calls with results are always kept.

use fanout_job::prompt::{BYTES_PER_TOKEN, trim};
use fanout_provider::{Block, Message, Turn, estimate_input_tokens};
use serde_json::Value;

/// What stays of an old result or argument.
const STUB_BYTES: usize = 160;
/// What stays of the list of removed calls.
const DIGEST_BYTES: usize = 2_000;
const DIGEST_HEADING: &str = "[Earlier turns were removed to fit the context window. In them:]\n";

/// Removes about `excess` tokens, or as many as it can. Says whether it removed any.
pub(super) fn compact(messages: &mut Vec<Message>, excess: u64) -> bool {
    let before = size(messages);
    let mut excess = excess as usize * BYTES_PER_TOKEN;
    let goal = before.saturating_sub(excess);
    let newest = messages.iter().rposition(|it| matches!(it, Message::Assistant(_)));
    let Some(newest) = newest else {
        return false;
    };
    for text in messages[..newest].iter_mut().flat_map(bulk) {
        if excess > 0 {
            excess = excess.saturating_sub(shorten(text, STUB_BYTES));
        }
    }
    drop_old_turns(messages, newest, goal);
    let excess = size(messages).saturating_sub(goal);
    let mut texts: Vec<_> = messages.iter_mut().rev().take(2).flat_map(bulk).collect();
    let total: usize = texts.iter().map(|text| text.len()).sum();
    for text in &mut texts {
        let share = text.len() * total.saturating_sub(excess) / total.max(1);
        shorten(text, share.max(STUB_BYTES));
    }
    for message in messages.iter_mut() {
        if let Message::Assistant(turn) = message {
            turn.forget_reasoning();
        }
    }
    size(messages) < before
}

/// The texts of a message that tools gave or were given.
fn bulk(message: &mut Message) -> Vec<&mut String> {
    match message {
        Message::User(_) => Vec::new(),
        Message::ToolResults(results) => results.iter_mut().map(|it| &mut it.content).collect(),
        Message::Assistant(turn) => (turn.blocks.iter_mut())
            .flat_map(|block| match block {
                Block::ToolCall(call) => call.arguments.iter_mut().flat_map(strings).collect(),
                _ => Vec::new(),
            })
            .collect(),
    }
}

fn strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Trims `text` to about `length`, and gives the bytes saved.
fn shorten(text: &mut String, length: usize) -> usize {
    let shorter = trim(text, length).into_owned();
    let saved = text.len().saturating_sub(shorter.len());
    // Trimming a stub again would only replace its account of what was cut.
    if saved < STUB_BYTES {
        return 0;
    }
    *text = shorter;
    saved
}

fn drop_old_turns(messages: &mut Vec<Message>, newest: usize, goal: usize) {
    let mut left = size(messages);
    if left <= goal {
        return;
    }
    let room = DIGEST_BYTES.min(goal / 8);
    let is_far_enough = |&at: &usize| {
        left = left.saturating_sub(size(&messages[at - 1..at]));
        left + room <= goal && matches!(messages[at], Message::Assistant(_))
    };
    let kept = (2..newest).find(is_far_enough).unwrap_or(newest);
    let digest: String = (messages.drain(1..kept))
        .filter_map(|message| match message {
            Message::Assistant(turn) => Some(outline(&turn)),
            _ => None,
        })
        .collect();
    if let Message::Assistant(turn) = &mut messages[1]
        && !digest.is_empty()
    {
        let digest = format!("{DIGEST_HEADING}{}", trim(&digest, room));
        turn.blocks.insert(0, Block::Text(digest));
    }
}

/// What the agent said in a turn, and a line for each call.
fn outline(turn: &Turn) -> String {
    let said = turn.text().replace(DIGEST_HEADING, "");
    let calls = turn.tool_calls().map(|call| {
        let subject = call.arguments.as_ref().ok().and_then(fanout_toolspec::arguments::subject_of);
        format!("- {} {}\n", call.name, subject.unwrap_or_default())
    });
    let said = (!said.trim().is_empty()).then(|| format!("{}\n", said.trim()));
    said.into_iter().chain(calls).collect()
}

fn size(messages: &[Message]) -> usize {
    estimate_input_tokens("", messages, &[]) as usize * BYTES_PER_TOKEN
}
