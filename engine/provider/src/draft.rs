//! A reply as far as it has arrived. Each wire format writes into one.

use std::collections::HashMap;

use fanout_core::Usd;
use serde_json::Value;

use crate::conversation::estimate_tokens;
use crate::stop::Stop;
use crate::surrogates::Surrogates;
use crate::text::TextFilter;
use crate::tool_calls::{Finisher, PartialCall, split_calls_from_text};
use crate::{Block, Reasoning, Request, Secrets, TokenCounter, Turn};

const HOLDS_KEY: &str = "the arguments hold one of the user's keys, so nothing was done; \
    leave it out, or name its environment variable";

/// Token counts as the server gave them. Zero stands for "not said".
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    /// Input that was neither read from the cache nor written to it.
    pub fresh: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// What a router says that the call cost.
    pub cost: Option<Usd>,
}

enum Part {
    Text(String),
    Reasoning(Value),
    Call(PartialCall),
}

#[derive(Default)]
pub(crate) struct Draft {
    parts: Vec<Part>,
    /// Where the server's index for a call or a thought points in `parts`.
    calls: HashMap<u64, usize>,
    thoughts: HashMap<u64, usize>,
    secrets: Secrets,
    filter: TextFilter,
    pub surrogates: Surrogates,
    /// Visible text that the caller has not been given yet.
    pub unreported: String,
    /// The text of a closing message that repeats the reply, for when none was streamed.
    pub final_text: String,
    pub has_thought: bool,
    /// Bytes of text, reasoning and arguments so far.
    pub output_bytes: usize,
    pub output_tokens: TokenCounter,
    pub counts: Counts,
    /// The end marker: a reply without it is not whole.
    pub stop: Option<Stop>,
    /// Nothing more will come, not even usage.
    pub closed: bool,
    /// An error that the server sent.
    pub error: Option<Value>,
    /// Why the stream cannot be read any further.
    pub broken: Option<String>,
    /// Whether far more has come than was asked for.
    pub has_overrun: bool,
}

impl Draft {
    pub fn new(request: &Request<'_>, secrets: &Secrets) -> Self {
        let filter = TextFilter::new(secrets.clone(), request.model.info.is_none());
        Self { secrets: secrets.clone(), filter, ..Self::default() }
    }

    pub fn estimated_output_tokens(&self) -> u64 {
        estimate_tokens(self.output_bytes)
    }

    /// Counts a piece of text, reasoning or arguments.
    pub fn count_output(&mut self, piece: &str) {
        self.output_bytes += piece.len();
        self.output_tokens.push(piece);
    }

    pub fn push_text(&mut self, delta: &str) {
        self.count_output(delta);
        self.show(|filter, shown| filter.push(delta, shown));
        self.has_thought |= self.filter.is_thinking();
    }

    /// Records a stop reason. A refusal stands, whatever ordinary ending follows it.
    pub fn stop_with(&mut self, stop: Option<Stop>) {
        if let Some(stop) = stop
            && self.stop.as_ref().is_none_or(|earlier| earlier.is_whole() && stop != Stop::Finished)
        {
            self.stop = Some(stop);
        }
    }

    /// Records the stream's last event.
    pub fn close(&mut self) {
        self.stop_with(Some(Stop::Finished));
        self.closed = true;
    }

    /// A value that changes with all real progress, and not with keep-alives.
    pub fn extent(&self) -> (usize, usize, bool) {
        (self.output_bytes, self.parts.len(), self.stop.is_some())
    }

    /// Whether later events can change nothing.
    pub fn is_over(&self) -> bool {
        self.closed || self.error.is_some() || self.broken.is_some()
    }

    /// Counts reasoning that streamed past, whether or not it is kept.
    pub fn note_thought(&mut self, delta: &str) {
        self.has_thought = true;
        self.count_output(delta);
    }

    /// The reasoning item at the server's `index`, begun if it is new.
    pub fn thought(&mut self, index: u64) -> &mut Value {
        self.has_thought = true;
        let at = self.thoughts.get(&index).copied();
        let at = at.unwrap_or_else(|| self.begin(Part::Reasoning(Value::Null)));
        self.thoughts.insert(index, at);
        match &mut self.parts[at] {
            Part::Reasoning(item) => item,
            _ => unreachable!("thoughts point at reasoning"),
        }
    }

    /// The call at the server's `index`, begun if it is new.
    pub fn call(&mut self, index: u64) -> &mut PartialCall {
        if !self.calls.contains_key(&index) {
            self.begin_call(index, PartialCall::default());
        }
        match &mut self.parts[self.calls[&index]] {
            Part::Call(call) => call,
            _ => unreachable!("calls point at calls"),
        }
    }

    /// Begins a call, which takes over `index` from any earlier one.
    pub fn begin_call(&mut self, index: u64, call: PartialCall) {
        // Counted even when empty, so that no stream can add calls without end.
        [" ", &call.name, &call.whole_arguments].iter().for_each(|piece| self.count_output(piece));
        let at = self.begin(Part::Call(call));
        self.calls.insert(index, at);
    }

    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn call_count(&self) -> usize {
        self.parts.iter().filter(|part| matches!(part, Part::Call(_))).count()
    }

    /// Releases held text, and falls back on the final message if nothing else was said.
    pub fn settle_text(&mut self) {
        self.show(TextFilter::flush);
        let said = |part: &Part| matches!(part, Part::Text(text) if !text.trim().is_empty());
        if !self.final_text.trim().is_empty() && !self.parts.iter().any(said) {
            self.parts.retain(|part| !matches!(part, Part::Text(_)));
            let text = std::mem::take(&mut self.final_text);
            self.push_text(&text);
            self.show(TextFilter::flush);
        }
    }

    /// The whole turn.
    pub fn into_turn(mut self, request: &Request<'_>) -> Turn {
        if !self.has_calls() {
            self.recover_calls_from_text(request);
        }
        let was_cut = self.stop == Some(Stop::OutputLimit);
        let last_call = self.parts.iter().rposition(|part| matches!(part, Part::Call(_)));
        let mut finisher = Finisher::new(*request);
        let blocks = self.parts.into_iter().enumerate().filter_map(|(at, part)| match part {
            Part::Text(text) => (!text.is_empty()).then_some(Block::Text(text)),
            Part::Reasoning(mut item) => {
                self.secrets.mask_json(&mut item);
                Some(Block::Reasoning(Reasoning { api: request.model.api, item }))
            }
            Part::Call(partial) => {
                let mut call = finisher.finish(&partial, was_cut && Some(at) == last_call)?;
                self.secrets.mask_in_place(&mut call.id);
                self.secrets.mask_in_place(&mut call.name);
                // Run with a mask in it, the call would do what nobody asked for.
                let mut masked = call.arguments.clone();
                masked.iter_mut().for_each(|all| self.secrets.mask_json(all));
                if masked != call.arguments {
                    call.arguments = Err(HOLDS_KEY.to_owned());
                }
                Some(Block::ToolCall(call))
            }
        });
        Turn { blocks: blocks.collect() }
    }

    fn recover_calls_from_text(&mut self, request: &Request<'_>) {
        let Some(Part::Text(text)) = self.parts.last_mut() else {
            return;
        };
        if let Some((before, calls)) = split_calls_from_text(text, request) {
            *text = before.to_owned();
            self.parts.extend(calls.into_iter().map(Part::Call));
        }
    }

    fn begin(&mut self, part: Part) -> usize {
        self.show(TextFilter::flush);
        self.parts.push(part);
        self.parts.len() - 1
    }

    /// Adds to the turn whatever `release` lets out of the filter.
    fn show(&mut self, release: impl FnOnce(&mut TextFilter, &mut String)) {
        let start = self.unreported.len();
        release(&mut self.filter, &mut self.unreported);
        match (&self.unreported[start..], self.parts.last_mut()) {
            ("", _) => {}
            (shown, Some(Part::Text(text))) => text.push_str(shown),
            (shown, _) => self.parts.push(Part::Text(shown.to_owned())),
        }
    }
}
