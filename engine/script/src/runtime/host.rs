//! What a run's scripts share: the outbox, the counts that limits apply to, and the budget.

use std::collections::{HashMap, VecDeque};

use fanout_core::StopReason;
use fanout_core::source::Diagnostic;

use super::sandbox::Thrown;
use super::{Output, RunOptions, Timer};
use crate::call::Keys;
use crate::{AgentCall, CallId, ErrorKind, Script};

const MAX_LOG_LINES: usize = 10_000;

/// Which of a run's scripts: 0 for the main one, then each child in the order it started.
pub(super) type Scope = usize;
pub(super) const MAIN: Scope = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Awaited {
    Agent,
    Timer,
    Child,
}

/// Work that a script left for the run to do once JavaScript has returned.
pub(super) enum Deferred {
    Start(Launch),
    /// A child has ended, with its result as JSON.
    Return(CallId, Result<Option<String>, Diagnostic>),
}

pub(super) struct Launch {
    pub script: Script,
    pub args: Option<String>,
    pub phase: Option<String>,
    /// The `workflow()` call that awaits it, unless it is the main script.
    pub caller: Option<CallId>,
}

pub(super) struct Failure {
    pub kind: ErrorKind,
    pub scope: Scope,
    pub thrown: Thrown,
}

#[derive(Default)]
pub(super) struct Host {
    pub options: RunOptions,
    pub outbox: VecDeque<Output>,
    pub steps: VecDeque<Deferred>,
    pub awaited: HashMap<CallId, (Scope, Awaited)>,
    pub agents_open: usize,
    pub spent: u64,
    pub limit_met: Option<(StopReason, String)>,
    /// The main script's result, which stands once its last agent has ended.
    pub returned: Option<Option<String>>,
    pub failure: Option<Failure>,
    keys: Keys,
    former_keys: Keys,
    ids: u32,
    agents: usize,
    children: usize,
    timers: usize,
    log_lines: usize,
    prompt_bytes: usize,
}

impl Host {
    pub fn new(options: RunOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// Admits an agent, or gives the message of the error that the call throws.
    pub fn agent(&mut self, scope: Scope, mut call: AgentCall) -> Result<CallId, String> {
        let limit = self.options.limits.agents;
        if self.agents >= limit {
            let message = format!("the run has reached its limit of {limit} agents (`max_agents`)");
            return Err(self.meet_limit(StopReason::MaxAgents, message));
        }
        if self.options.budget.is_some_and(|total| self.spent >= total) {
            return Err(self.over_budget());
        }
        // Prompts are copied out of the sandbox, where its own limit no longer sees them.
        self.prompt_bytes += call.prompt.len();
        if self.prompt_bytes > self.options.limits.memory_bytes {
            self.out_of_memory(scope);
            return Err("the prompts are too large".into());
        }
        self.agents += 1;
        self.agents_open += 1;
        let id = self.await_new(scope, Awaited::Agent);
        (call.id, call.key) = (id, self.keys.agent(&call, ""));
        call.former_key = self.former_keys.agent(&call, &call.label);
        if call.label.is_empty() {
            let phase = call.phase.as_ref().map_or(String::new(), |phase| format!("{phase} "));
            call.label = format!("{phase}agent {}", self.agents);
        }
        self.outbox.push_back(Output::Agent(call));
        Ok(id)
    }

    pub fn over_budget(&mut self) -> String {
        let message = match self.options.budget {
            Some(total) => format!("the budget of {total} output tokens is spent"),
            None => "the budget is spent".into(),
        };
        self.meet_limit(StopReason::Budget, message)
    }

    fn meet_limit(&mut self, reason: StopReason, message: String) -> String {
        self.limit_met.get_or_insert_with(|| (reason, message.clone()));
        message
    }

    pub fn timer(&mut self, scope: Scope, delay_ms: u64) -> Result<CallId, String> {
        let limit = self.options.limits.timers;
        self.timers += 1;
        if self.timers > limit {
            let message = format!("the script has set more than {limit} timers");
            self.fail(ErrorKind::Timers, scope, Thrown::new(&message));
            return Err(message);
        }
        let id = self.await_new(scope, Awaited::Timer);
        let key = self.keys.timer(delay_ms);
        self.outbox.push_back(Output::Timer(Timer { id, key, delay_ms }));
        Ok(id)
    }

    pub fn child(&mut self, scope: Scope, mut launch: Launch) -> Result<CallId, String> {
        let limit = self.options.limits.agents;
        self.children += 1;
        if self.children > limit {
            return Err(format!("the run has reached its limit of {limit} `workflow()` calls"));
        }
        let id = self.await_new(scope, Awaited::Child);
        launch.caller = Some(id);
        self.steps.push_back(Deferred::Start(launch));
        Ok(id)
    }

    /// Passes on a line of the script's making, while the run's allowance of them lasts.
    pub fn say(&mut self, line: Output) {
        self.log_lines += 1;
        if self.log_lines <= MAX_LOG_LINES {
            self.outbox.push_back(line);
        } else if self.log_lines == MAX_LOG_LINES + 1 {
            let notice =
                format!("(the script has logged {MAX_LOG_LINES} lines; the rest are dropped)");
            self.outbox.push_back(Output::Log(notice));
        }
    }

    /// Ends the run. The first cause stands.
    pub fn fail(&mut self, kind: ErrorKind, scope: Scope, thrown: Thrown) {
        self.failure.get_or_insert(Failure { kind, scope, thrown });
    }

    pub fn out_of_memory(&mut self, scope: Scope) {
        let limit = self.options.limits.memory_bytes >> 20;
        let message = format!("the script outgrew its {limit} MiB of memory");
        self.overrule(ErrorKind::Memory, scope, message);
    }

    pub fn out_of_time(&mut self, scope: Scope) {
        let seconds = self.options.limits.compute.as_secs_f64();
        let message = format!("the script computed for {seconds:.1} s without waiting");
        self.overrule(ErrorKind::Compute, scope, message);
    }

    /// A limit is the true cause of whatever was thrown, which still tells where it struck.
    fn overrule(&mut self, kind: ErrorKind, scope: Scope, message: String) {
        let failure = self.failure.get_or_insert(Failure { kind, scope, thrown: Thrown::new("") });
        (failure.kind, failure.thrown.message) = (kind, message);
    }

    fn await_new(&mut self, scope: Scope, what: Awaited) -> CallId {
        let id = CallId(self.ids);
        self.ids += 1;
        self.awaited.insert(id, (scope, what));
        id
    }
}
