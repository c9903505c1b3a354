//! How large the agents of one role are.

use std::collections::HashSet;

use fanout_core::plan::{BYTES_PER_TOKEN, Role};
use fanout_lab::words::{counted, grouped};

use super::sample::{Line, Sample, Unit, mean, median};
use crate::evidence::LoggedCall;
use crate::writer::{ScenarioWriter, percent, rounded};

/// The agents of one role, each as its answered calls.
pub(super) struct Agents<'a> {
    pub role: &'a str,
    pub conversations: Vec<Vec<&'a LoggedCall>>,
}

impl<'a> Agents<'a> {
    pub fn calls(&self) -> impl Iterator<Item = &'a LoggedCall> + Clone {
        self.conversations.iter().flatten().copied()
    }

    fn first_calls(&self) -> impl Iterator<Item = &'a LoggedCall> + Clone {
        self.conversations.iter().map(|calls| calls[0])
    }

    /// Each call but an agent's first, after the one before it.
    pub fn later_calls(&self) -> impl Iterator<Item = (&'a LoggedCall, &'a LoggedCall)> + Clone {
        self.conversations.iter().flat_map(|calls| calls.windows(2).map(|pair| (pair[0], pair[1])))
    }

    /// The `inputs` of a phase of such agents.
    pub fn inputs(&self) -> Option<&'static str> {
        match median(self.first_calls().map(|call| call.plan_input.inputs as f64)) as usize {
            0 => None,
            1 => Some("paired"),
            _ => Some("all"),
        }
    }

    pub fn write(&self, writer: &mut ScenarioWriter, unfinished: &HashSet<String>) {
        self.write_totals(writer);
        // Agents without tools say nothing of how many turns the others take.
        let is_mixed = self.first_calls().any(|call| !call.plan_input.lacks_tools);
        let whole = self.conversations.iter().filter(|calls| {
            let is_cut = calls[0].agent.as_ref().is_some_and(|agent| unfinished.contains(agent));
            let is_left_out = is_mixed && calls[0].plan_input.lacks_tools;
            !is_cut && !is_left_out
        });
        let turns = Sample::of(Unit::Count, whole.map(|calls| calls.len() as f64));
        if self.calls().all(|call| call.agent.is_none()) {
            writer.set("turns", 1, "assumed: the log does not say which calls belong together");
        } else {
            write_or_assume(writer, "turns", turns, "agent");
        }
        self.write_prompt(writer);
        let outputs = Sample::of(Unit::Count, self.calls().map(|call| call.usage.output as f64));
        write_or_assume(writer, "output_tokens", outputs, "call");
        if self.later_calls().next().is_some() {
            let times = Sample::of(
                Unit::Seconds,
                self.later_calls().filter_map(|(_, call)| call.tool_time),
            );
            write_or_assume(writer, "tool_time", times, "tool run");
            // Less input than the call before had means that the conversation was compacted.
            let grown =
                self.later_calls().filter(|(before, call)| call.usage.input >= before.usage.input);
            let added = grown.map(|(before, call)| {
                call.usage.input.saturating_sub(before.usage.input + before.usage.output) as f64
            });
            write_or_assume(writer, "tool_tokens", Sample::of(Unit::Count, added), "tool run");
        }
        self.write_caps(writer);
    }

    fn write_totals(&self, writer: &mut ScenarioWriter) {
        let total = |tokens: fn(&LoggedCall) -> u64| self.calls().map(tokens).sum::<u64>();
        let (input, cached) = (total(|call| call.usage.input), total(|call| call.usage.cached));
        writer.comment(format_args!(
            "{} tokens in ({} cached) and {} out, by {}",
            grouped(input),
            percent(cached as f64 / input.max(1) as f64),
            grouped(total(|call| call.usage.output)),
            counted(grouped(self.conversations.len() as u64), "agent"),
        ));
        if let Some(inputs) =
            Sample::of(Unit::Count, self.calls().map(|call| call.usage.input as f64))
        {
            writer.comment(format_args!("The whole input of {}", inputs.described("call")));
        }
    }

    /// A first call, less what a forecast takes from the plan: its inputs and its own text.
    fn write_prompt(&self, writer: &mut ScenarioWriter) {
        let own = |call: &LoggedCall| {
            call.usage.input.saturating_sub(call.plan_input.input_tokens) as f64
        };
        let points: Vec<_> = self
            .first_calls()
            .map(|call| (call.plan_input.prompt_bytes as f64, own(call)))
            .collect();
        let usual = 1.0 / BYTES_PER_TOKEN as f64;
        let line = Line::through(&points).filter(|line| {
            line.is_steeper_than(usual * 1.02) || line.is_flatter_than(usual * 0.98)
        });
        // The text cannot have had more tokens than the whole call.
        let most = median(points.iter().map(|(bytes, tokens)| tokens / bytes));
        let per_byte =
            line.map(|line| line.slope).filter(|&slope| slope > 0.0).unwrap_or(usual).min(most);
        let rest =
            points.iter().map(|(bytes, tokens)| (tokens - bytes * per_byte).round().max(0.0));
        write_or_assume(writer, "prompt_tokens", Sample::of(Unit::Count, rest), "first call");
        let calls = counted(grouped(points.len() as u64), "first call");
        if per_byte != usual && per_byte > 0.0 {
            writer.set(
                "bytes_per_token",
                rounded(1.0 / per_byte),
                format_args!("the prompts of {calls}"),
            );
        }
        let cached = mean(self.first_calls().map(|call| call.usage.cached as f64)).round();
        if cached > 0.0 {
            writer.set("cached_tokens", cached, format_args!("the mean of {calls}"));
        }
    }

    /// Keeps a forecast from clipping what was seen.
    fn write_caps(&self, writer: &mut ScenarioWriter) {
        let usual = Role::named(self.role);
        let calls = counted(grouped(self.calls().count() as u64), "call");
        let longest = self.calls().map(|call| call.usage.output).max().unwrap_or(0);
        match self.calls().filter_map(|call| call.max_tokens).max() {
            Some(cap) if cap >= longest.max(1) => {
                writer.set("max_tokens", cap, format_args!("the most that {calls} asked for"))
            }
            _ if longest > usual.max_tokens.get().into() => {
                writer.set("max_tokens", longest, format_args!("the longest of {calls}"))
            }
            _ => {}
        }
        let turns = self.conversations.iter().map(Vec::len).max().unwrap_or(0);
        if turns > usual.max_turns.get() as usize {
            writer.set(
                "max_turns",
                turns,
                format_args!("the most of {}", counted(self.conversations.len(), "agent")),
            );
        }
    }
}

pub(super) fn write_or_assume(
    writer: &mut ScenarioWriter,
    key: &str,
    sample: Option<Sample>,
    noun: &str,
) {
    match sample {
        Some(sample) => sample.write(writer, key, noun),
        None => writer.comment(format_args!("{key}: no samples, so a typical value is assumed")),
    }
}
