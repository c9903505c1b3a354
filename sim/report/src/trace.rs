//! What each agent of one try did, and when: the part of a run that an [`Overview`] forgets.

use std::collections::HashMap;
use std::sync::Arc;

use fanout_core::{ErrorKind, Event, EventKind, Micros, WaitReason};
use fanout_history::{Agent, CallRecord, CallTracker, Overview};

pub struct Trace {
    pub run: Overview,
    tracks: HashMap<Arc<str>, Track>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Calling,
    Tools,
    Throttled,
    /// In a call that fails, or waiting to repeat one.
    Failing,
    Queued,
}

impl Activity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Calling => "working: model",
            Self::Tools => "working: tools",
            Self::Throttled => "throttled",
            Self::Failing => "error and retry",
            Self::Queued => "waiting for a slot",
        }
    }
}

/// One agent's course.
#[derive(Default)]
pub struct Track {
    /// Each activity with its start and end, in order.
    pub spans: Vec<(Activity, Micros, Micros)>,
    /// Those that have ended.
    pub calls: Vec<CallRecord>,
    current: Option<(Activity, Micros)>,
}

impl Trace {
    /// The try need not have ended.
    pub fn of(events: &[Event]) -> Self {
        let (run, mut tracks) = (Overview::of(events), HashMap::<_, Track>::new());
        let mut calls = CallTracker::default();
        for event in events {
            let ended = calls.observe(event);
            if let Some(key) = event.kind.agent() {
                let track = tracks.entry(key.clone()).or_default();
                track.observe_activity(&event.kind, event.at);
                track.calls.extend(ended);
            }
        }
        tracks.values_mut().for_each(|track| track.switch(run.now, None));
        Self { run, tracks }
    }

    /// In the order of the agents' arrival.
    pub fn tracks(&self) -> impl Iterator<Item = (&Agent, &Track)> {
        self.run.agents.iter().filter_map(|agent| Some((agent, self.tracks.get(&agent.key)?)))
    }
}

impl Track {
    /// The start and end of each stretch of an activity.
    pub fn doing(&self, activity: Activity) -> impl Iterator<Item = (Micros, Micros)> {
        self.spans.iter().filter(move |span| span.0 == activity).map(|span| (span.1, span.2))
    }

    pub fn time_in(&self, activity: Activity) -> Micros {
        self.doing(activity).map(|(start, end)| end - start).sum()
    }

    fn switch(&mut self, at: Micros, next: Option<Activity>) {
        match (self.current, self.spans.last_mut()) {
            (Some((activity, since)), Some(last)) if last.0 == activity && last.2 == since => {
                last.2 = at
            }
            (Some((activity, since)), _) if since < at => self.spans.push((activity, since, at)),
            _ => {}
        }
        self.current = next.map(|activity| (activity, at));
    }

    fn observe_activity(&mut self, kind: &EventKind, at: Micros) {
        use {Activity::*, EventKind::*};
        let next = match kind {
            AgentQueued { .. } | AttemptFailed { .. } => Some(Queued),
            CallStart { .. } => Some(Calling),
            ToolStart { .. } => Some(Tools),
            CallWaiting { reason, .. } => match (reason, self.current) {
                // A baseline policy calls it a retry when it waits out a refusal.
                (WaitReason::Retry, Some((Throttled, _))) => return,
                (WaitReason::Retry | WaitReason::Outage, _) => Some(Failing),
                _ => Some(Throttled),
            },
            CallEnd { error: Some(error), .. } if *error != ErrorKind::Aborted => {
                let wasted = if error.is_refusal() { Throttled } else { Failing };
                self.current = self.current.map(|(_, since)| (wasted, since));
                Some(wasted)
            }
            AgentStart { .. } | AttemptStart { .. } | CallEnd { .. } | ToolEnd { .. } => None,
            ReviewStart { .. } | AgentEnd { .. } | AgentSkipped { .. } => None,
            _ => return,
        };
        self.switch(at, next);
    }
}

/// A level that changes in steps, sampled at even moments from zero to `end`, in seconds.
///
/// It is the sum of amounts that each hold from a start until an end.
pub fn level(spells: impl Iterator<Item = (Micros, Micros, f64)>, end: Micros) -> Vec<(f64, f64)> {
    const SAMPLES: u32 = 240;
    let steps = spells.flat_map(|(start, end, amount)| [(start, amount), (end, -amount)]);
    let mut steps = Vec::from_iter(steps);
    steps.sort_by_key(|(at, _)| *at);
    let (mut steps, mut level) = (steps.into_iter().peekable(), 0.0);
    let sample = |sample| {
        let moment = end.scaled(f64::from(sample) / f64::from(SAMPLES));
        while let Some((_, step)) = steps.next_if(|(at, _)| *at <= moment) {
            level += step;
        }
        (moment.as_secs_f64(), level)
    };
    (0..=SAMPLES).map(sample).collect()
}
