//! fanout's own events, from a stored run or from `--events`.

use std::collections::HashMap;
use std::sync::Arc;

use fanout_core::plan::{self, Plan};
use fanout_core::{CANARY_TURN, ErrorKind, Event, EventKind, Micros, NodeKind};
use fanout_history::{CallRecord, CallTracker};
use fanout_lab::{DEFAULT_MODEL, is_padded};
use serde_json::Value;

use super::json::Row;
use super::{Log, cell};
use crate::evidence::{CallOutcome, Evidence, LoggedCall, PlanInput};

pub(super) fn is_event(row: &Value) -> bool {
    row["type"].is_string() && row["atMs"].is_number()
}

impl Evidence {
    /// Adds the calls of a run, of all the tries in `events`. With its `plan`, the roles' sizes
    /// leave out the prompts' own text, which a forecast counts from the plan.
    pub fn add_run(&mut self, name: &str, events: &[Event], plan: Option<&Plan>) {
        let mut log = self.open(name);
        let prompts =
            plan.into_iter().flat_map(Plan::agents).filter(|agent| !is_padded(&agent.prompt));
        let mut run = Run {
            planned: prompts.map(|agent| (agent.id.as_str(), agent)).collect(),
            ..Run::default()
        };
        events.iter().for_each(|event| run.take(self, &mut log, event));
        self.add(log.reading, log.calls);
    }

    pub(super) fn read_events(&mut self, log: &mut Log, rows: impl Iterator<Item = Row>) {
        let mut run = Run::default();
        log.each(rows, |log, row| {
            let event = serde_json::from_value(row)
                .map_err(|_| "it is not an event that this release knows")?;
            run.take(self, log, &event);
            Ok(())
        });
    }
}

#[derive(Default)]
struct Run<'a> {
    planned: HashMap<&'a str, &'a plan::Agent>,
    agents: HashMap<Arc<str>, Agent>,
    calls: CallTracker,
}

#[derive(Default)]
struct Agent {
    /// What is known of its next call before it is sent.
    call: LoggedCall,
    replied: Micros,
    /// The tokens of its last reply.
    answer: u64,
}

impl Agent {
    /// `origin` is the start of the try, on the clock of all the evidence.
    fn on_call_ended(&mut self, record: &CallRecord, origin: f64) -> LoggedCall {
        // Rounded as starts are, so that a call never overlaps one that began as it ended.
        let start = origin + record.start.as_secs_f64();
        let since_start = |time: Micros| origin + time.as_secs_f64() - start;
        let call = LoggedCall {
            outcome: outcome(record),
            start: record.has_start.then_some(start),
            first_token: record.first_token.map(since_start),
            duration: record.has_start.then(|| since_start(record.end)),
            usage: record.usage,
            max_tokens: record.has_start.then_some(record.max_tokens),
            cost: record.cost.map(|cost| cost.dollars()),
            limits: record.limits,
            retry_after: record.retry_after.map(Micros::as_secs_f64),
            ..self.call.clone()
        };
        if call.is_answered() {
            (self.replied, self.answer) = (record.end, record.usage.output);
            self.call.tool_time = None;
        }
        call
    }
}

impl Run<'_> {
    fn take(&mut self, evidence: &mut Evidence, log: &mut Log, event: &Event) {
        let (kind, at) = (&event.kind, event.at);
        log.reading.format = "fanout run";
        let conversation = |agent: &str, attempt| format!("{} {agent} {attempt}", log.origin);
        match kind {
            EventKind::RunStart { .. } => log.origin = evidence.new_clock(),
            EventKind::AgentAdded { agent, role, model, kind, .. } => {
                let call = &mut self.agent(agent).call;
                call.role = cell::name(if *kind == NodeKind::Critic { "critic" } else { role });
                call.model = cell::name(model).filter(|model| model != DEFAULT_MODEL);
                call.agent = Some(conversation(agent, 1));
            }
            EventKind::AgentQueued { agent, inputs, .. } => {
                let planned = self.planned.get(&**agent).copied();
                self.agent(agent).call.plan_input = PlanInput {
                    inputs: inputs.len(),
                    input_tokens: inputs
                        .iter()
                        .filter_map(|input| self.agents.get(input))
                        .map(|input| input.answer)
                        .sum(),
                    prompt_bytes: planned.map_or(0, |it| it.prompt.len()),
                    lacks_tools: planned
                        .is_some_and(|it| it.tools.as_ref().is_some_and(Vec::is_empty)),
                };
            }
            EventKind::AgentStart { agent } => evidence.unfinished.extend([conversation(agent, 1)]),
            EventKind::AttemptStart { agent, attempt } => {
                self.agent(agent).call.agent = Some(conversation(agent, *attempt));
                evidence.unfinished.insert(conversation(agent, *attempt));
            }
            EventKind::AgentEnd { agent, ok: true, .. } | EventKind::ReviewStart { agent } => {
                let conversation = self.agent(agent).call.agent.clone();
                evidence.unfinished.remove(&conversation.unwrap_or_default());
            }
            EventKind::AgentEnd { agent, .. } => self.agent(agent).answer = 0,
            EventKind::ToolEnd { agent } => {
                let agent = self.agent(agent);
                agent.call.tool_time = Some((at.max(agent.replied) - agent.replied).as_secs_f64());
            }
            _ => {}
        }
        // A canary says nothing of the job's sizes.
        if let Some(record) = self.calls.observe(event).filter(|it| it.turn != CANARY_TURN) {
            log.calls.push(self.agent(&record.agent).on_call_ended(&record, log.origin));
        }
    }

    fn agent(&mut self, key: &Arc<str>) -> &mut Agent {
        self.agents.entry(key.clone()).or_default()
    }
}

fn outcome(call: &CallRecord) -> CallOutcome {
    use ErrorKind::*;
    match call.error {
        None => CallOutcome::Answered,
        Some(Throttled) => CallOutcome::Refused,
        Some(Server | Unavailable | Crowded) => CallOutcome::ServerError,
        // As when a server has just closed a connection that was kept open: it never took the call.
        Some(Cut) if call.first_token.is_none() => CallOutcome::Other,
        Some(Cut) => CallOutcome::Cut,
        Some(Silent) => CallOutcome::Hung,
        Some(_) => CallOutcome::Other,
    }
}
