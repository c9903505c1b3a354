//! The virtual-time driver. It carries out the scheduler's actions against simulated gateways,
//! and jumps the clock to whatever is due next. It decides nothing.

mod agenda;
mod bound;
mod calls;
mod conversation;

use std::collections::BTreeMap;

use fanout_core::random::{key_of, stream};
use fanout_core::{
    Action, AgentId, CallError, CallSize, Cause, CauseKind, Event, Input, Micros, ModelId, Opening,
    Outcome, Policy, Replay, Scheduler, Settings, StopReason,
};
use fanout_gateway::{Admission, Gateway, GatewayConfig};

pub use self::agenda::{Agenda, Due};
use self::bound::Workload;
use self::conversation::Conversation;
use crate::experiment::usual_cause;
use crate::script::ScriptRun;
use crate::{Bottleneck, Experiment, Midway, RoleSizes, Simulation};

/// A run that takes this many times its bound may be held up by its budget or by a stated limit.
const SLOW: f64 = 1.25;

pub(crate) struct Driver<'a> {
    experiment: &'a Experiment,
    settings: &'a Settings,
    seed: u64,
    now: Micros,
    scheduler: Scheduler,
    roles: Vec<RoleSizes>,
    gateways: Vec<Gateway>,
    agenda: Agenda,
    /// Calls that wait for a place at their gateway, by ticket.
    in_line: BTreeMap<(ModelId, u64), AgentId>,
    /// By `AgentId`, as far as any has started.
    agents: Vec<Agent>,
    workload: Workload,
    /// What grows the graph, if it is not whole from the start.
    script: Option<Box<ScriptRun<'a>>>,
}

#[derive(Default)]
struct Agent {
    /// There is none but from its start until it concludes.
    work: Option<Box<Work>>,
    /// The tokens of its answer; 0 if it has none.
    answer: u64,
}

struct Work {
    conversation: Conversation,
    awaiting: Awaiting,
    /// The serial number of the agenda's entry that it waits for.
    serial: u32,
    /// When its tools began, or its call got a place.
    since: Micros,
    call: Option<Admission>,
    is_last_turn: bool,
    is_canary: bool,
}

enum Awaiting {
    Nothing,
    Tools,
    Refusal(Box<CallError>),
    /// A place at the gateway, until the stall timeout.
    Place,
    FirstToken,
    End,
    /// Its reply has ended, behind calls that the gateway has yet to look at.
    Backlog,
    Stall,
}

impl<'a> Driver<'a> {
    pub fn new(
        experiment: &'a Experiment,
        settings: &'a Settings,
        seed: u64,
        record_events: bool,
    ) -> Self {
        let opening = Opening {
            seed,
            record_events,
            replays: experiment.finished.clone(),
            may_be_routed: experiment.gateways.iter().any(|it| it.cost_factor.is_some()),
            ..Opening::default()
        };
        let mut agents = Vec::with_capacity(experiment.graph.agents().len());
        for Replay { agent, tally, .. } in &experiment.finished {
            agents.resize_with(agents.len().max(agent.index() + 1), Agent::default);
            agents[agent.index()].answer = tally.answer_tokens();
        }
        Self {
            experiment,
            settings,
            seed,
            now: Micros::ZERO,
            scheduler: Scheduler::new(settings.clone(), experiment.graph.clone(), opening),
            roles: (0..)
                .zip(&experiment.roles)
                .map(|(role, sizes)| sizes.drawn(seed, role))
                .collect(),
            gateways: (0..)
                .zip(&experiment.gateways)
                .map(|(model, config)| {
                    gateway(config.drawn(seed, model), model, &experiment.midway)
                })
                .collect(),
            agenda: Agenda::default(),
            in_line: BTreeMap::new(),
            agents,
            workload: Workload::default(),
            script: None,
        }
    }

    pub fn with_script(self, script: ScriptRun<'a>) -> Self {
        Self { script: Some(Box::new(script)), ..self }
    }

    pub fn run(mut self) -> (Simulation, Vec<Event>) {
        if self.script.is_none() {
            self.tell(Input::Sealed);
        }
        self.sync_script();
        let summary = loop {
            while let Some(action) = self.scheduler.poll() {
                self.carry_out(action);
            }
            if let Some(summary) = self.scheduler.summary() {
                break summary.clone();
            }
            self.step();
        };
        let (graph, ceiling) = (self.scheduler.graph(), self.settings.ceiling());
        let configs: Vec<_> = self.gateways.iter().map(Gateway::config).collect();
        let (lower_bound, mut bottleneck) = self.workload.lower_bound(graph, &configs, ceiling);
        let is_slow = summary.elapsed > lower_bound.scaled(SLOW);
        // The baselines take no notice of stated limits.
        if is_slow && self.settings.policy == Policy::Paced {
            let stated = self.workload.stated_bottleneck(graph, &configs, ceiling, lower_bound);
            bottleneck = stated.unwrap_or(bottleneck);
        }
        if summary.stop_reason == StopReason::Budget
            || (is_slow && self.scheduler.has_waited_for_budget())
        {
            bottleneck = Bottleneck::Budget;
        }
        let usual_failure = usual_cause(self.failures());
        let ledgers = self.gateways.iter().map(Gateway::ledger).collect();
        let mut events = std::iter::from_fn(|| self.scheduler.poll_event()).collect();
        let script_error = self.script.and_then(|script| script.finish(&mut events));
        (
            Simulation {
                seed: self.seed,
                settings: self.settings.clone(),
                summary,
                lower_bound,
                bottleneck,
                usual_failure,
                ledgers,
                script_error,
            },
            events,
        )
    }

    fn failures(&self) -> impl Iterator<Item = &Cause> {
        let agents = self.scheduler.graph().ids();
        agents.filter_map(|agent| match self.scheduler.outcome(agent)? {
            Outcome::Failed(cause) => Some(cause),
            _ => None,
        })
    }

    /// Moves the clock to the next thing that is due. All that ends at one instant does so before
    /// any new call arrives, as it would with a network in between.
    #[inline]
    fn step(&mut self) {
        let timer = self.script.as_ref().and_then(|script| script.next_timer());
        let deadline = self.scheduler.next_deadline().min(timer.unwrap_or(Micros::NEVER));
        let mut due = self.agenda.next_by(deadline);
        if due.is_none() {
            assert!(
                deadline != Micros::NEVER,
                "the run awaits nothing at {} (seed {})",
                self.now,
                self.seed
            );
            self.now = self.now.max(deadline);
            self.tell(Input::Tick);
            self.sync_script();
        }
        while let Some(Due { at, serial, subject }) = due {
            let agent = AgentId(subject);
            if self.agents[agent.index()].work.as_ref().is_some_and(|work| work.serial == serial) {
                self.now = at;
                self.on_due(agent);
            }
            due = self.agenda.next_by(self.now);
        }
    }

    #[inline]
    fn sync_script(&mut self) {
        if let Some(script) = &mut self.script {
            script.sync(&mut self.scheduler, self.now, &mut self.gateways, self.seed);
        }
    }

    #[inline]
    fn tell(&mut self, input: Input) {
        self.scheduler.handle(self.now, input);
    }

    #[inline]
    fn carry_out(&mut self, action: Action) {
        match action {
            Action::Start { agent, attempt } => self.start(agent, attempt),
            Action::Call { agent, max_tokens, last_turn, .. } => {
                self.call(agent, max_tokens, last_turn)
            }
            Action::Canary { agent, max_tokens } => self.canary(agent, max_tokens),
            Action::RunTools { agent } => {
                let sizes = &self.roles[self.scheduler.graph()[agent].role.index()];
                let work = self.agents[agent.index()].work.as_mut();
                let work = work.expect("the agent has started");
                work.since = self.now;
                let time = work.conversation.use_tools(sizes);
                self.wait(agent, Awaiting::Tools, time);
            }
            Action::Conclude { agent } => self.conclude(agent),
            Action::Abort { agent } => self.abort(agent),
            Action::Recall { agent } => self.tell(Input::Recalled { agent, replay: None }),
            Action::Compensate { agent } => {
                self.tell(Input::Compensated { agent, ran: false, ok: true })
            }
            Action::Settled { agent, outcome } => {
                if outcome != Outcome::Done {
                    *self.agent(agent) = Agent::default();
                }
                if let Some(script) = &mut self.script {
                    let spent = self.scheduler.tally(agent).usage.output;
                    script.settled(agent, &outcome, self.agents[agent.index()].answer, spent);
                    self.sync_script();
                }
            }
        }
    }

    #[inline]
    fn start(&mut self, agent: AgentId, attempt: u32) {
        let inputs = self.tokens_read_by(agent) + self.tokens_to_rework(agent);
        let graph = self.scheduler.graph();
        let spec = &graph[agent];
        let sizes = &self.roles[spec.role.index()];
        let known = self.script.as_ref().map_or(&self.experiment.known, |script| &script.known);
        let known = known.get(agent.index()).copied().unwrap_or_default();
        let key = graph.draw_key(agent);
        let mut work = Box::new(Work {
            conversation: Conversation::begin(self.seed, key, attempt, spec, sizes, known, inputs),
            awaiting: Awaiting::Nothing,
            serial: 0,
            since: self.now,
            call: None,
            is_last_turn: false,
            is_canary: false,
        });
        if self.gateways[spec.model.index()].config().bad_prompt_rate > 0.0 {
            work.conversation.draw_prompt();
        }
        if attempt == 1
            && let Some(&so_far) = self.experiment.midway.agents.get(&agent)
        {
            work.conversation.take_up(so_far);
        }
        let size = CallSize::exact(work.conversation.request.input);
        self.agent(agent).work = Some(work);
        self.tell(Input::Prepared { agent, size });
    }

    /// A retry after a rejection is shown the answer that was rejected.
    #[inline]
    fn tokens_to_rework(&self, agent: AgentId) -> u64 {
        match self.scheduler.last_failure(agent) {
            Some(cause) if cause.kind == CauseKind::Rejected => self.agents[agent.index()].answer,
            _ => 0,
        }
    }

    #[inline]
    fn tokens_read_by(&self, agent: AgentId) -> u64 {
        let graph = self.scheduler.graph();
        let answers = graph[agent].inputs.iter().copied().chain(graph.subject_of(agent));
        answers.filter_map(|input| self.agents.get(input.index())).map(|input| input.answer).sum()
    }

    #[inline]
    fn conclude(&mut self, agent: AgentId) {
        let chance = self.experiment.rejection.get(agent.index()).copied().unwrap_or_default();
        let is_rejected = match self.agent(agent).work.take() {
            Some(work) => work.conversation.is_rejected(chance),
            // The final review has no conversation: its answer is its inputs.
            None => {
                self.agent(agent).answer = self.tokens_read_by(agent);
                stream(self.seed, self.scheduler.graph().draw_key(agent), key_of("review"), 0)
                    .chance(chance.first)
            }
        };
        let result = if is_rejected {
            Err(Cause::new(CauseKind::Rejected, "its answer was rejected"))
        } else {
            Ok(())
        };
        self.tell(Input::Concluded { agent, result });
    }

    #[inline]
    fn end_tools(&mut self, agent: AgentId) {
        let Work { since, ref conversation, .. } = *self.work(agent);
        let size = CallSize::exact(conversation.request.input);
        self.workload.add_tools(agent, self.now - since);
        self.tell(Input::Prepared { agent, size });
    }

    #[inline]
    fn wait(&mut self, agent: AgentId, awaiting: Awaiting, time: Micros) {
        let serial = self.agenda.add(self.now + time, agent.0);
        let work = self.work(agent);
        (work.awaiting, work.serial) = (awaiting, serial);
    }

    #[inline]
    fn agent(&mut self, agent: AgentId) -> &mut Agent {
        if self.agents.len() <= agent.index() {
            self.agents.resize_with(agent.index() + 1, Agent::default);
        }
        &mut self.agents[agent.index()]
    }

    #[inline]
    fn work(&mut self, agent: AgentId) -> &mut Work {
        self.agents[agent.index()].work.as_mut().expect("the agent has started")
    }
}

fn gateway(config: GatewayConfig, model: u64, midway: &Midway) -> Gateway {
    let calls = midway.calls.iter().filter(|call| call.1.index() as u64 == model);
    Gateway::after(config, calls.map(|&(sent, _, usage)| (sent, usage)), midway.now)
}
