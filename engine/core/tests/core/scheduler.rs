//! The scheduler driven by hand, for what no simulated gateway does.

use std::sync::Arc;

use fanout_core::*;

/// A driver that answers everything but calls at once.
struct Hand {
    scheduler: Scheduler,
    now: Micros,
    calls: Vec<AgentId>,
    compensated: Vec<AgentId>,
}

fn agent(graph: &mut Graph) -> AgentSpec {
    let phase =
        if graph.phases().is_empty() { graph.add_phase(PhaseSpec::default()) } else { PhaseId(0) };
    let key = format!("a{}", graph.agents().len());
    AgentSpec::new(key, phase, graph.add_role("worker"), graph.add_model(ModelSpec::default()))
}

fn add_agents(graph: &mut Graph, count: usize) -> Vec<Replay> {
    for _ in 0..count {
        let spec = agent(graph);
        graph.add_agent(spec);
    }
    Vec::new()
}

impl Hand {
    fn open(settings: Settings, graph: Graph, opening: Opening) -> Self {
        let scheduler = Scheduler::new(settings, Arc::new(graph), opening);
        let mut hand =
            Self { scheduler, now: Micros::ZERO, calls: Vec::new(), compensated: Vec::new() };
        hand.tell(Input::Tick);
        hand
    }

    fn of(agents: usize) -> Self {
        let mut graph = Graph::default();
        add_agents(&mut graph, agents);
        let mut hand = Self::open(Settings::default(), graph, Opening::default());
        hand.tell(Input::Sealed);
        hand
    }

    fn tell(&mut self, input: Input) {
        self.scheduler.handle(self.now, input);
        while let Some(action) = self.scheduler.poll() {
            let answer = match action {
                Action::Start { agent, .. } | Action::RunTools { agent } => {
                    Input::Prepared { agent, size: CallSize::exact(100) }
                }
                Action::Conclude { agent } => Input::Concluded { agent, result: Ok(()) },
                Action::Abort { agent } => {
                    self.calls.retain(|&other| other != agent);
                    Input::CallFailed {
                        agent,
                        error: CallError::new(ErrorKind::Aborted, 0).into(),
                        amended: None,
                    }
                }
                Action::Compensate { agent } => {
                    self.compensated.push(agent);
                    Input::Compensated { agent, ran: true, ok: true }
                }
                Action::Call { agent, .. } => {
                    self.calls.push(agent);
                    continue;
                }
                Action::Settled { .. } => continue,
            };
            self.scheduler.handle(self.now, answer);
        }
    }

    /// Lets time pass until a call is out, and takes the oldest.
    fn next_call(&mut self) -> AgentId {
        while self.calls.is_empty() {
            self.now = self.scheduler.next_deadline();
            self.tell(Input::Tick);
        }
        self.calls.remove(0)
    }

    fn reply(&mut self) {
        let agent = self.next_call();
        self.tell(Input::Replied {
            agent,
            usage: Usage { input: 100, output: 10, ..Usage::default() },
            next: Next::Answer,
        });
    }

    fn fail(&mut self, error: CallError) {
        let agent = self.next_call();
        self.tell(Input::CallFailed { agent, error: error.into(), amended: None });
    }

    fn ending(&self) -> (StopReason, u32, u32, u32) {
        let Summary { stop_reason, agents, .. } =
            *self.scheduler.summary().expect("the run is over");
        (stop_reason, agents.done, agents.failed, agents.skipped)
    }
}

#[test]
fn a_graph_that_grows_past_max_agents_stops_with_what_it_has() {
    let mut hand = Hand::open(
        Settings { max_agents: 3, ..Settings::default() },
        Graph::default(),
        Opening::default(),
    );
    for _ in 0..2 {
        hand.scheduler.extend(hand.now, |graph| add_agents(graph, 2));
        hand.tell(Input::Tick);
        hand.reply();
        assert!(hand.scheduler.summary().is_none());
    }
    hand.reply();
    assert_eq!(hand.ending(), (StopReason::MaxAgents, 3, 0, 1));
}

#[test]
fn repeated_refusals_back_off_beyond_the_hint() {
    let mut hand = Hand::of(1);
    let times = [(); 5].map(|()| {
        hand.fail(CallError {
            retry_after: Some(Micros::secs(1)),
            ..CallError::new(ErrorKind::Throttled, 429)
        });
        hand.now
    });
    let waits: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(
        waits[0] >= Micros::secs(1) && waits[1..].iter().all(|&wait| wait >= Micros::millis(1250)),
        "{waits:?}"
    );
    assert!(waits[3] >= Micros::secs(2));
}

#[test]
fn refusals_with_no_hint_are_backed_off_from() {
    let mut hand = Hand::of(1);
    (0..10).for_each(|_| hand.fail(CallError::new(ErrorKind::Throttled, 429)));
    assert!(hand.now > Micros::secs(4), "{}", hand.now);
}

#[test]
fn calls_that_crowd_each_other_out_go_again_with_fewer_and_fail_only_alone() {
    let mut hand = Hand::of(4);
    (0..4).for_each(|_| hand.fail(CallError::new(ErrorKind::Crowded, 500)));
    assert_eq!(hand.calls.len(), 1);
    hand.fail(CallError::new(ErrorKind::Crowded, 500));
    (0..3).for_each(|_| hand.reply());
    assert_eq!(hand.ending(), (StopReason::Done, 3, 1, 0));
}

#[test]
fn limits_met_in_mid_stream_leave_a_calls_own_retries() {
    let mut hand = Hand::of(1);
    for kind in [[ErrorKind::Unavailable; 3], [ErrorKind::Server; 3]].concat() {
        let agent = hand.next_call();
        hand.tell(Input::FirstToken { agent, limits: LimitReport::default() });
        hand.tell(Input::CallFailed {
            agent,
            error: CallError::new(kind, 0).into(),
            amended: None,
        });
    }
    hand.reply();
    assert_eq!(hand.ending(), (StopReason::Done, 1, 0, 0));
}

#[test]
fn a_server_error_that_says_to_wait_past_the_deadline_suspends() {
    let mut hand = Hand::of(1);
    hand.fail(CallError {
        retry_after: Some(Micros::secs(90_000)),
        ..CallError::new(ErrorKind::Server, 500)
    });
    assert_eq!(hand.ending(), (StopReason::Suspended, 0, 0, 1));
}

#[test]
fn a_bad_key_stops_the_run_at_the_first_reply() {
    let mut hand = Hand::of(30);
    hand.fail(CallError::new(ErrorKind::Fatal, 401));
    assert_eq!(hand.ending(), (StopReason::Failed, 0, 1, 29));
}

#[test]
fn a_server_that_was_never_reached_is_given_up_within_seconds() {
    let mut hand = Hand::of(1);
    while hand.scheduler.summary().is_none() {
        hand.fail(CallError::new(ErrorKind::Unreachable, 0));
    }
    assert!(hand.ending().0 == StopReason::Failed && hand.now < Micros::secs(3));
}

#[test]
fn a_hold_sends_nothing_and_loses_nothing() {
    let mut hand = Hand::of(11);
    hand.tell(Input::Hold(true));
    (0..10).for_each(|_| hand.reply());
    assert!(hand.calls.is_empty());
    hand.tell(Input::Hold(false));
    hand.reply();
    assert_eq!(hand.ending(), (StopReason::Done, 11, 0, 0));
}

#[test]
fn compensation_goes_backwards_and_takes_in_replayed_tasks() {
    let mut graph = Graph::default();
    add_agents(&mut graph, 3);
    let last =
        AgentSpec { on_fail: OnFail::Compensate, inputs: vec![AgentId(0)], ..agent(&mut graph) };
    graph.add_agent(last);
    let replays = [2, 1]
        .map(|id| Replay { agent: AgentId(id), tally: Tally::default(), awaiting_review: false })
        .into();
    let mut hand =
        Hand::open(Settings::default(), graph, Opening { replays, ..Opening::default() });
    hand.reply();
    hand.fail(CallError::new(ErrorKind::BadRequest, 400));
    assert_eq!(hand.compensated, [0, 1, 2].map(AgentId));
    assert_eq!(hand.scheduler.summary().unwrap().state, RunState::Compensated);
}
