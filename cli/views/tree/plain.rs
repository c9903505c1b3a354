//! Progress off a terminal. The number of lines follows the run's length, and not its size.

use std::collections::HashSet;
use std::time::Duration;

use fanout_core::{CauseKind, Event, EventKind, Micros, WaitReason};
use fanout_history::{Agent, Overview, Status, message_pattern, shown_line};
use fanout_lab::words::counted;
use fanout_report::facts;
use jiff::Timestamp;

use super::lines::{MAX_CAUSES, joined, outcome};

/// In a run of at most this many agents, each gets a line as it ends.
const SMALL_RUN: usize = 20;
/// Progress lines come a quarter of the run's age apart, within these bounds.
const MIN_INTERVAL: Micros = Micros::secs(10);
const MAX_INTERVAL: Micros = Micros::secs(60);

/// Chooses the lines of a log.
pub struct PlainLog {
    /// Whether the run's clock is the real one, so that a wait ends at a time of day.
    is_live: bool,
    /// When the latest progress or wait was reported.
    reported_at: Micros,
    /// The long wait that was last announced.
    wait: Option<Wait>,
    /// A script's loop starts the same phases again and again.
    started_phases: HashSet<u32>,
    /// The patterns of the causes that have had a line.
    causes: HashSet<String>,
}

struct Wait {
    until: Micros,
    /// The same instant, as it was announced.
    end: String,
}

impl PlainLog {
    pub fn new(is_live: bool) -> Self {
        let (reported_at, wait, started_phases, causes) = Default::default();
        Self { is_live, reported_at, wait, started_phases, causes }
    }

    /// Whether every agent has had a line of its own.
    pub fn lists_each_agent(overview: &Overview) -> bool {
        overview.agents.len() <= SMALL_RUN
    }

    /// Where the run stands, if it is time to say so again.
    pub fn progress(&mut self, overview: &Overview, now: Micros) -> Option<String> {
        if now < self.reported_at + self.interval() {
            return None;
        }
        self.reported_at = now;
        let counts = overview.counts();
        let count = |count: usize, word| (count > 0).then(|| format!("{count} {word}"));
        let running = overview.count(|status| status.is_active() && status != Status::Waiting);
        let waiting = overview.binding_limit().map(|(reason, _)| {
            let wait = self.wait.as_ref().filter(|wait| wait.until > now);
            let end = wait.map(|wait| format!(" until {}", wait.end)).unwrap_or_default();
            format!("{} waiting ({reason}){end}", overview.count(|it| it == Status::Waiting))
        });
        let line = joined([
            Some(format!("{} of {} done", counts.done, counted(counts.total, "agent"))),
            count(counts.failed as usize, "failed"),
            count(counts.skipped as usize, "skipped"),
            count(running, "running"),
            waiting,
            Some(facts::spent(overview.totals.cost())),
            facts::doubtful(overview.totals.doubtful),
        ]);
        Some(format!("{now:>7}    {line}"))
    }

    /// The line for an event that `overview` has taken in, if it is worth one.
    pub fn step(&mut self, overview: &Overview, Event { kind, at }: &Event) -> Option<String> {
        let agent = kind.agent().and_then(|key| overview.agent(key));
        let is_small = Self::lists_each_agent(overview);
        let line = match (kind, agent) {
            (EventKind::PhaseStart { phase, title }, _) if self.started_phases.insert(*phase) => {
                shown_line(title)
            }
            (EventKind::LongWait { model, reason, until }, _) => {
                format!("  {}", self.announce_wait(model, *reason, *at, *until)?)
            }
            // The closing line counts those that a stop leaves waiting.
            (EventKind::AgentSkipped { cause, .. }, _) if cause.kind == CauseKind::Stopped => {
                return None;
            }
            (EventKind::AgentEnd { .. } | EventKind::AgentSkipped { .. }, Some(agent))
                if is_small || self.is_first_of_its_cause(agent) =>
            {
                format!("  {}", outcome(agent))
            }
            (EventKind::AttemptFailed { attempt, cause, .. }, Some(agent)) if is_small => {
                let cause = shown_line(&cause.message);
                format!("  {} failed attempt {attempt}: {cause}", agent.label)
            }
            _ => return None,
        };
        Some(format!("{at:>7}  {line}"))
    }

    fn interval(&self) -> Micros {
        self.reported_at.scaled(0.25).clamp(MIN_INTERVAL, MAX_INTERVAL)
    }

    fn is_first_of_its_cause(&mut self, agent: &Agent) -> bool {
        agent.status != Status::Stopped
            && self.causes.len() < MAX_CAUSES
            && agent.cause.as_ref().is_some_and(|cause| self.causes.insert(message_pattern(cause)))
    }

    /// A wait is news if it ends at least an interval after now, and after the last one announced.
    fn announce_wait(
        &mut self,
        model: &str,
        reason: WaitReason,
        now: Micros,
        until: Micros,
    ) -> Option<String> {
        let announced = self.wait.as_ref().map_or(now, |wait| wait.until.max(now));
        if until < announced + self.interval() {
            return None;
        }
        let length = until - now;
        let time_of_day = Timestamp::now().checked_add(Duration::from(length));
        let end = match time_of_day.ok().filter(|_| self.is_live) {
            Some(time) if length < Micros::secs(12 * 3600) => time.strftime("%T UTC").to_string(),
            Some(time) => time.strftime("%F %T UTC").to_string(),
            None => until.to_string(),
        };
        let model = shown_line(model);
        let line = format!("waiting {length} ({reason}): calls to {model} go again at {end}");
        (self.reported_at, self.wait) = (now, Some(Wait { until, end }));
        Some(line)
    }
}
