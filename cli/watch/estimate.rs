//! The time left, simulated on another thread as often as that stays cheap.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fanout_calibrate::time_left;
use fanout_core::plan::{self, Plan};
use fanout_core::{Event, EventKind, Micros, NodeKind};
use fanout_live::journal::History;

const LEAST_PAUSE: Duration = Duration::from_secs(2);
/// The pause after a simulation, as a multiple of the time that it took.
const PAUSE_RATIO: u32 = 100;

#[derive(Default)]
pub struct Estimate {
    /// When the run will end, by its own clock.
    pub end: Option<Micros>,
    /// Whether a script may yet add agents, so that `end` is the earliest.
    pub is_minimum: bool,
    /// The present try's, but for those that `job` has.
    events: Vec<Event>,
    job: Option<JoinHandle<Finding>>,
    due: Option<Instant>,
}

struct Finding {
    events: Vec<Event>,
    end: Option<Micros>,
    is_minimum: bool,
    took: Duration,
}

impl Estimate {
    pub fn observe(&mut self, event: Event) {
        match event.kind {
            EventKind::RunEnd(_) => return *self = Self::default(),
            EventKind::RunStart { .. } => *self = Self::default(),
            _ => {}
        }
        self.events.push(event);
    }

    /// Takes in the simulation that has ended, if any, and says whether another is due.
    pub fn poll(&mut self) -> bool {
        if let Some(job) = self.job.take_if(|job| job.is_finished()) {
            let finding = job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let newer = std::mem::replace(&mut self.events, finding.events);
            self.events.extend(newer);
            (self.end, self.is_minimum) = (finding.end, finding.is_minimum);
            self.due = Some(Instant::now() + LEAST_PAUSE.max(finding.took * PAUSE_RATIO));
        }
        self.job.is_none() && self.due.is_none_or(|due| due <= Instant::now())
    }

    pub fn begin(&mut self, journal: String, now: Micros) {
        let events = std::mem::take(&mut self.events);
        self.job = Some(thread::spawn(move || {
            let began = Instant::now();
            let history = History::parse(&journal).unwrap_or_default();
            let left = match (&history.plan, &history.script) {
                (Some(plan), None) => time_left(&events, plan, now),
                _ => time_left(&events, &agents_so_far(&events), now),
            };
            Finding {
                events,
                end: left.map(|left| now + left),
                is_minimum: history.script.is_some(),
                took: began.elapsed(),
            }
        }));
    }
}

/// The agents that a script has asked for. None waits for another, or it would not yet be known.
fn agents_so_far(events: &[Event]) -> Plan {
    let agents = events.iter().filter_map(|event| match &event.kind {
        EventKind::AgentAdded { agent, role, model, kind: NodeKind::Agent, .. } => {
            Some(plan::Agent {
                id: agent.to_string(),
                role: Some(role.to_string()),
                model: Some(model.to_string()),
                ..plan::Agent::default()
            })
        }
        _ => None,
    });
    let phase = plan::Phase { agents: agents.collect(), ..plan::Phase::default() };
    Plan { phases: vec![phase], ..Plan::default() }
}
