//! The time left, simulated on another thread as often as that stays cheap.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fanout_calibrate::{script_plan, time_left};
use fanout_core::{Event, EventKind, Micros};
use fanout_live::journal::History;

const LEAST_PAUSE: Duration = Duration::from_secs(2);
/// The pause after a simulation, as a multiple of the time that it took.
const PAUSE_RATIO: u32 = 100;

#[derive(Default)]
pub struct Estimate {
    pub latest: Finding,
    /// The present try's.
    events: Vec<Event>,
    job: Option<JoinHandle<Finding>>,
}

#[derive(Default)]
pub struct Finding {
    /// When the run will end, by its own clock.
    pub end: Option<Micros>,
    /// Whether a script may yet add agents, so that `end` is the earliest.
    pub is_minimum: bool,
    next_due: Option<Instant>,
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
            self.latest = job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
        self.job.is_none() && self.latest.next_due.is_none_or(|due| due <= Instant::now())
    }

    pub fn begin(&mut self, journal: String, now: Micros) {
        let events = self.events.clone();
        self.job = Some(thread::spawn(move || {
            let began = Instant::now();
            let history = History::parse(&journal).unwrap_or_default();
            let plan = history.plan.filter(|_| history.script.is_none());
            let left =
                time_left(&events, &plan.unwrap_or_else(|| script_plan(&events).into()), now);
            let due = Instant::now() + LEAST_PAUSE.max(began.elapsed() * PAUSE_RATIO);
            let end = left.map(|left| now + left);
            Finding { end, is_minimum: history.script.is_some(), next_due: Some(due) }
        }));
    }
}
