//! Joins a running script to the scheduler. Forecasts and real runs both go through here.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Index;

use fanout_core::{
    AgentId, AgentSpec, Barrier, CauseKind, Event, EventKind, Graph, Input, Micros, OnFail,
    Outcome, PhaseId, PhaseSpec, Replay, Scheduler, StopReason,
};

use crate::replay::Replayer;
use crate::{
    AgentCall, CallId, Output, Recorded, Reply, Run, RunOptions, Script, ScriptError, Timer,
};

/// A script whose `agent()` calls become nodes of a scheduler's graph.
///
/// The driver calls [`sync`](Self::sync) at the start, after each [`settled`](Self::settled), and
/// when [`next_timer`](Self::next_timer) comes. The session seals or stops the run when the script
/// ends. It decides nothing about when agents run.
pub struct Session {
    run: Run,
    script: Script,
    calls: HashMap<AgentId, AgentCall>,
    replayer: Replayer<Waiter>,
    /// The agents whose endings the script has seen, in that order.
    seen: Vec<AgentId>,
    timers: BTreeMap<(Micros, CallId), String>,
    expired: Vec<String>,
    events: VecDeque<Event>,
    closed: bool,
}

/// What a driver makes of a call.
#[derive(Clone, Debug)]
pub struct ResolvedCall {
    /// The node, with its key, role, model and sizes. The session sets its label and place in the graph.
    pub spec: AgentSpec,
    /// Whether the call's recorded answer still holds, so that it need not run.
    pub is_answered: bool,
}

enum Waiter {
    Agent(AgentId),
    Timer(CallId),
}

impl Session {
    /// Starts a script. `recorded` is what earlier tries of the run finished, in that order.
    pub fn start(script: &Script, options: RunOptions, recorded: Vec<Recorded>) -> Self {
        Self {
            run: Run::start(script, options),
            script: script.clone(),
            calls: HashMap::new(),
            replayer: Replayer::new(recorded),
            seen: Vec::new(),
            timers: BTreeMap::new(),
            expired: Vec::new(),
            events: VecDeque::new(),
            closed: false,
        }
    }

    /// Hands the script's requests to the scheduler, and lets the script go on for as long as it
    /// needs no live answer.
    ///
    /// `resolve` makes the node for a call in the given phase. It is also given the agents whose endings
    /// the script has seen so far. If it fails, the run stops with its words.
    pub fn sync(
        &mut self,
        scheduler: &mut Scheduler,
        now: Micros,
        mut resolve: impl FnMut(
            &mut Graph,
            &AgentCall,
            PhaseId,
            &[AgentId],
        ) -> Result<ResolvedCall, String>,
    ) {
        while !self.closed {
            let calls = self.take_outputs(now);
            if !calls.is_empty() {
                self.submit(scheduler, now, calls, &mut resolve);
            } else if !self.replay_next() && !self.fire_next(now) {
                break;
            }
        }
        if !self.closed
            && let Some(input) = self.closing()
        {
            self.closed = true;
            scheduler.handle(now, input);
        }
    }

    /// Tells the script how an agent ended. `answer` is its text or, with a schema, checked JSON.
    ///
    /// An agent that was stopped with the run stays unanswered: a script that took it for a failure
    /// would go on to a misleading result.
    pub fn settled(
        &mut self,
        agent: AgentId,
        outcome: &Outcome,
        answer: String,
        output_tokens: u64,
    ) {
        let Some(call) = self.calls.get(&agent).filter(|_| !self.closed) else {
            return;
        };
        let reply = match outcome {
            Outcome::Done => call.reply(answer),
            Outcome::Failed(cause) | Outcome::Skipped(cause) if cause.kind == CauseKind::Budget => {
                Reply::OverBudget
            }
            Outcome::Failed(_) => Reply::Failed,
            Outcome::Skipped(_) | Outcome::AwaitingReview => return,
        };
        self.replayer.saw_live();
        self.seen.push(agent);
        self.run.reply(call.id, reply, output_tokens);
    }

    /// When the script's next timer expires.
    pub fn next_timer(&self) -> Option<Micros> {
        self.timers.first_key_value().map(|(&(at, _), _)| at)
    }

    /// The keys of the timers that have expired since this was last called. A driver that can resume
    /// records them among the answers, so that a replay keeps their order and skips their wait.
    pub fn take_expired(&mut self) -> Vec<String> {
        std::mem::take(&mut self.expired)
    }

    /// The script's next log line or warning.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// How the script ended, if it has; see [`Run::ending`].
    pub fn ending(&self) -> Option<Result<Option<&str>, &ScriptError>> {
        self.run.ending()
    }

    /// Takes in logs and timers, and returns the new calls.
    fn take_outputs(&mut self, now: Micros) -> Vec<AgentCall> {
        let mut calls = Vec::new();
        while let Some(output) = self.run.poll() {
            let mut tell = |kind| self.events.push_back(Event { kind, at: now });
            match output {
                Output::Agent(call) => calls.push(call),
                Output::Log(text) => tell(EventKind::ScriptLog { text: text.into() }),
                Output::Warning(warning) => {
                    tell(EventKind::Warning { agent: None, message: warning.to_string().into() })
                }
                Output::Timer(timer) => self.set_timer(timer, now),
            }
        }
        calls
    }

    fn set_timer(&mut self, Timer { id, key, delay_ms }: Timer, now: Micros) {
        if !self.replayer.claim_timer(&key, Waiter::Timer(id)) {
            self.timers.insert((now + Micros::millis(delay_ms), id), key);
        }
    }

    fn submit(
        &mut self,
        scheduler: &mut Scheduler,
        now: Micros,
        calls: Vec<AgentCall>,
        resolve: &mut impl FnMut(
            &mut Graph,
            &AgentCall,
            PhaseId,
            &[AgentId],
        ) -> Result<ResolvedCall, String>,
    ) {
        if let Some(summary) = scheduler.summary() {
            // Out of budget, a script may still catch the error and return what it has.
            if summary.stop_reason == StopReason::Budget {
                calls.iter().for_each(|call| self.run.reply(call.id, Reply::OverBudget, 0));
            }
            return;
        }
        let mut refusal = None;
        scheduler.extend(now, |graph| {
            let add = |call| self.add(graph, call, resolve).map_err(|why| refusal = Some(why)).ok();
            calls.into_iter().map_while(add).flatten().collect()
        });
        if let Some(why) = refusal {
            self.closed = true;
            let detail = Some(why.into());
            scheduler.handle(now, Input::Stop { reason: StopReason::Failed, detail });
        }
    }

    fn add(
        &mut self,
        graph: &mut Graph,
        call: AgentCall,
        resolve: &mut impl FnMut(
            &mut Graph,
            &AgentCall,
            PhaseId,
            &[AgentId],
        ) -> Result<ResolvedCall, String>,
    ) -> Result<Option<Replay>, String> {
        let phase = phase_named(graph, call.phase.as_ref().unwrap_or(&self.script.meta().name));
        let ResolvedCall { spec, is_answered } = resolve(graph, &call, phase, &self.seen)?;
        let node = AgentSpec {
            label: call.label.as_str().into(),
            after: self.seen.last().copied(),
            barrier: Barrier::Never,
            on_fail: OnFail::Degrade,
            ..spec
        };
        let (key, agent) = (node.key.clone(), graph.add_agent(node));
        let record = is_answered.then(|| self.replayer.claim(&key, Waiter::Agent(agent))).flatten();
        let replay =
            record.map(|record| Replay { agent, tally: record.tally, awaiting_review: false });
        self.calls.insert(agent, call);
        Ok(replay)
    }

    fn replay_next(&mut self) -> bool {
        match self.replayer.next_due() {
            None => return false,
            Some((_, Waiter::Timer(id), _)) => self.run.fire(id),
            Some((position, Waiter::Agent(agent), record)) => {
                let (call, text) = (&self.calls[&agent], record.text.to_string());
                self.run.reply(call.id, call.reply(text), record.tally.usage.output);
                self.replayer.saw_recorded(position);
                self.seen.push(agent);
            }
        }
        true
    }

    fn fire_next(&mut self, now: Micros) -> bool {
        let Some(timer) = self.timers.first_entry().filter(|timer| timer.key().0 <= now) else {
            return false;
        };
        let ((_, id), key) = timer.remove_entry();
        self.expired.push(key);
        self.run.fire(id);
        true
    }

    /// What to tell the scheduler, once the script has ended. A limit counts even if it was caught.
    fn closing(&self) -> Option<Input> {
        let error = self.run.ending()?.err();
        let (reason, detail) = match (self.run.limit_met(), error) {
            (None, None) => return Some(Input::Sealed),
            (None, Some(error)) => (StopReason::Failed, error.to_string()),
            (Some((reason, message)), error) => {
                (reason, error.map_or(message, ToString::to_string))
            }
        };
        Some(Input::Stop { reason, detail: Some(detail.into()) })
    }
}

/// The call that a node stands for.
impl Index<AgentId> for Session {
    type Output = AgentCall;

    fn index(&self, agent: AgentId) -> &AgentCall {
        &self.calls[&agent]
    }
}

fn phase_named(graph: &mut Graph, title: &str) -> PhaseId {
    match graph.phases().iter().position(|phase| *phase.title == *title) {
        Some(index) => PhaseId(index as u32),
        None => graph.add_phase(PhaseSpec { title: title.into(), ..PhaseSpec::default() }),
    }
}
