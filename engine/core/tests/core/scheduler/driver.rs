//! A driver that does what a story says, and writes down what the scheduler makes of it.

use std::collections::HashMap;

use fanout_core::source::Time;
use fanout_core::*;
use serde_json::{Value, json};

use super::story::{Node, Story};

const USUAL_SHOW: &str = "call canary abort undo agent_end:cause/kind agent_skipped:cause/kind";

pub struct Driver<'a> {
    story: &'a Story,
    scheduler: Scheduler,
    now: Micros,
    /// What is to happen, and to whom. Without an input, the graph grows.
    agenda: Vec<(Micros, Option<AgentId>, Option<Input>)>,
    /// By agent, with its critic: how its calls have ended.
    calls: HashMap<AgentId, Vec<&'a str>>,
    canaries: usize,
    shown: Vec<(Micros, String, String)>,
}

impl<'a> Driver<'a> {
    pub fn new(story: &'a Story) -> Self {
        let mut graph = Graph::default();
        let spent = |(key, node): (&String, &Node)| {
            (key.as_str().into(), Amount { tokens: node.spent, usd: node.spent_usd })
        };
        let opening = Opening {
            seed: 1,
            record_events: true,
            state: story.state,
            spent: story.node.iter().map(spent).collect(),
            replays: story.grow(&mut graph, None),
            compensating: story.compensating,
            may_be_routed: story.routed,
            sharing: None,
        };
        let joins = story.node.values().filter_map(|node| Some((node.joins?.0, None, None)));
        let mut agenda: Vec<_> = joins.collect();
        agenda.dedup();
        agenda.push((agenda.last().map_or(Micros::ZERO, |last| last.0), None, Some(Input::Sealed)));
        agenda.extend(story.at.iter().map(|(at, word)| match word.parse() {
            Ok(reason) => (at.0, None, Some(Input::Stop { reason, detail: None })),
            Err(_) => (at.0, None, Some(Input::Pause(word == "pause"))),
        }));
        let scheduler = Scheduler::new(story.settings(), graph.into(), opening);
        let (now, calls, canaries, shown) = Default::default();
        Self { story, scheduler, now, agenda, calls, canaries, shown }
    }

    /// A line for each instant, and the result.
    pub fn timeline(mut self) -> String {
        let ending = (0..2000).find_map(|_| self.step()).unwrap_or("it never ends".into());
        let mut text = String::new();
        for instant in self.shown.chunk_by(|a, b| a.0 == b.0) {
            let kinds = instant.chunk_by(|a, b| a.1 == b.1).map(|alike| {
                let each: Vec<_> = alike.iter().map(|shown| shown.2.as_str()).collect();
                format!("{} {}", alike[0].1, each.join(", ")).trim().to_owned()
            });
            let seconds = instant[0].0.0 as f64 / 1e6;
            text += &format!("{seconds}s {}\n", kinds.collect::<Vec<_>>().join("; "));
        }
        text + &ending + "\n"
    }

    /// Gives the result once there is one.
    fn step(&mut self) -> Option<String> {
        while let Some(event) = self.scheduler.poll_event() {
            self.show(json!(event));
        }
        while let Some(action) = self.scheduler.poll() {
            self.carry_out(action);
        }
        if let Some(Summary { stop_reason, stop_detail, agents, elapsed, .. }) =
            self.scheduler.summary().cloned()
        {
            let (usage, waited) = (self.scheduler.usage(), self.scheduler.has_waited_for_budget());
            self.show(json!({"type": "totals", "usage": usage, "waitedForBudget": waited}));
            let AgentCounts { done, failed, skipped, .. } = agents;
            let counts = format!("{done} done, {failed} failed, {skipped} skipped");
            let detail = stop_detail.map(|detail| format!(": {detail}")).unwrap_or_default();
            return Some(format!("{stop_reason} after {elapsed} ({counts}){detail}"));
        }
        self.agenda.sort_by_key(|due| due.0);
        let (deadline, input) = (self.scheduler.next_deadline(), Some(Input::Tick));
        let is_sooner = self.agenda.first().is_some_and(|due| due.0 <= deadline);
        let (at, _, input) =
            if is_sooner { self.agenda.remove(0) } else { (deadline, None, input) };
        self.now = at;
        match input {
            Some(input) => self.scheduler.handle(at, input),
            None => self.scheduler.extend(at, |graph| self.story.grow(graph, Some(Time(at)))),
        }
        None
    }

    fn show(&mut self, event: Value) {
        let wanted = self.story.show.as_deref().unwrap_or(USUAL_SHOW).split_whitespace();
        let mut wanted = wanted.map(|word| word.split_once(':').unwrap_or((word, "")));
        let Some((kind, fields)) = wanted.find(|(kind, _)| event["type"] == *kind) else { return };
        let fields = ["agent"].into_iter().chain(fields.split(','));
        let values = fields.filter_map(|field| event.pointer(&format!("/{field}")));
        let words: Vec<_> = values.map(|value| value.to_string().replace('"', "")).collect();
        self.shown.push((self.now, kind.to_owned(), words.join(" ")));
    }

    fn carry_out(&mut self, action: Action) {
        let (Action::Start { agent, .. }
        | Action::Call { agent, .. }
        | Action::Canary { agent, .. }
        | Action::RunTools { agent }
        | Action::Conclude { agent }
        | Action::Abort { agent }
        | Action::Recall { agent }
        | Action::Compensate { agent }
        | Action::Settled { agent, .. }) = action;
        let graph = self.scheduler.graph().clone();
        let (key, node) = (&graph[agent].key, self.story.of(&graph[agent].key));
        let (size, dawdle) = (node.size(), node.dawdles.map_or(Micros::ZERO, |time| time.0));
        let calls = self.calls.entry(graph.subject_of(agent).unwrap_or(agent)).or_default();
        let refusal = |kind| Input::Concluded { agent, result: Err(Cause::new(kind, "no")) };
        let (after, input) = match action {
            Action::Start { attempt: n, .. } => {
                let after = self.scheduler.last_failure(agent).map(|cause| cause.kind);
                self.show(json!({"type": "start", "agent": key, "attempt": n, "after": after}));
                (dawdle, Input::Prepared { agent, size })
            }
            Action::RunTools { .. } => (Micros::secs(1), Input::Prepared { agent, size }),
            Action::Call { turn, max_tokens, last_turn, .. } => {
                let word = node.does.split_whitespace().nth(calls.len()).unwrap_or("answer");
                let (word, time) = timed(word);
                calls.push(word);
                let reserved = self.scheduler.reservation(agent).map(|amount| amount.usd);
                self.show(json!({"type": "call", "agent": key, "turn": turn,
                    "cap": max_tokens, "last": last_turn, "reserved": reserved}));
                let output = node.output.unwrap_or(10).min(max_tokens) + node.overrun;
                let (input, cached) = (size.estimate, if turn > 1 { size.estimate } else { 0 });
                let ending =
                    node.ending(agent, word, Usage { input, cached, cache_write: 0, output });
                if node.fails_mid_stream || matches!(ending, Input::Replied { .. }) {
                    let input = Input::FirstToken { agent, limits: node.headers };
                    self.agenda.push((self.now + Micros::millis(100), Some(agent), Some(input)));
                }
                (time, ending)
            }
            Action::Canary { .. } => {
                self.show(json!({"type": "canary", "agent": key}));
                let word = self.story.canaries.split_whitespace().nth(self.canaries);
                self.canaries += 1;
                let usage = Usage { input: 1, output: 1, ..Usage::default() };
                let (word, time) = timed(word.unwrap_or("answer"));
                (time, node.ending(agent, word, usage))
            }
            Action::Conclude { .. } if calls.last() == Some(&"rejected") => {
                (dawdle, refusal(CauseKind::Rejected))
            }
            Action::Conclude { .. } => (dawdle, Input::Concluded { agent, result: Ok(()) }),
            Action::Recall { .. } => unreachable!("no story defers a replay"),
            Action::Compensate { .. } => {
                self.show(json!({"type": "undo", "agent": key}));
                (dawdle, Input::Compensated { agent, ran: true, ok: !node.cannot_be_undone })
            }
            Action::Abort { .. } => {
                self.show(json!({"type": "abort", "agent": key}));
                let cut = self.agenda.extract_if(.., |due| due.1 == Some(agent)).last();
                let input = match cut.and_then(|due| due.2).expect("it has an operation") {
                    Input::Prepared { .. } => refusal(CauseKind::Stopped),
                    Input::Compensated { .. } => {
                        Input::Compensated { agent, ran: false, ok: false }
                    }
                    _ => node.ending(agent, "aborted", Usage::default()),
                };
                (Micros::ZERO, input)
            }
            Action::Settled { .. } => {
                let tally = self.scheduler.tally(agent);
                return self.show(json!({"type": "settled", "agent": key, "tally": tally}));
            }
        };
        self.agenda.push((self.now + after, Some(agent), Some(input)));
    }
}

/// A word of `does`, and the time that it takes.
fn timed(word: &str) -> (&str, Micros) {
    let (word, time) = word.split_once('/').unwrap_or((word, "1s"));
    (word, time.parse::<Time>().unwrap().0)
}
