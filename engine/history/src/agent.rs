//! Where one node of a run stands.

use std::sync::Arc;

use fanout_core::{CANARY_TURN, EventKind, Micros, NodeKind, Tally, WaitReason};
use serde::Serialize;

use crate::shown_line;

/// What a node is doing, or how it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// Its inputs have not all ended.
    #[default]
    Pending,
    /// It waits for a slot.
    Queued,
    /// It is in a call, or about to be.
    Running,
    /// Its next call is held back.
    Waiting,
    /// Its tools are running.
    Tools,
    /// A critic is judging its answer.
    Judged,
    /// It gave an accepted answer.
    Done,
    /// It tried and failed.
    Failed,
    /// It never started.
    Skipped,
    /// The run stopped under it.
    Stopped,
    /// It waits for a person.
    Escalated,
}

impl Status {
    /// Whether it has started and not yet ended.
    pub fn is_active(self) -> bool {
        use Status::*;
        matches!(self, Running | Waiting | Tools | Judged)
    }

    /// Whether it will do no more in this try.
    pub fn has_ended(self) -> bool {
        !self.is_active() && !matches!(self, Self::Pending | Self::Queued)
    }
}

/// A node, as its events so far tell. All its text is fit to show.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    /// Its key in events, exactly. To show it, use `id`.
    #[serde(skip)]
    pub key: Arc<str>,
    /// Its id.
    pub id: String,
    /// Its label.
    pub label: String,
    /// What it is for.
    pub kind: NodeKind,
    /// Its phase, from 0.
    pub phase: usize,
    /// Its role.
    pub role: String,
    /// Its model with the effort, as really sent.
    pub model: String,
    /// What it is doing.
    pub status: Status,
    /// Why it is [`Status::Waiting`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<WaitReason>,
    /// Why it gave no answer.
    pub cause: Option<String>,
    /// What it has used.
    #[serde(flatten)]
    pub tally: Tally,
    /// How many tools it has called.
    pub tool_calls: u32,
    /// How many of its calls were refused or failed.
    pub failed_calls: u32,
    /// Whether its answer and tally come from an earlier try.
    pub replayed: bool,
    /// Whether what it said stops short of its own end.
    pub partial: bool,
    /// When it started.
    #[serde(rename = "startedMs")]
    pub started: Option<Micros>,
}

impl Agent {
    /// How long it ran or, if it still does, has run until `now`.
    pub fn elapsed(&self, now: Micros) -> Micros {
        match self.started {
            Some(started) if self.status.is_active() => now - started,
            _ => self.tally.elapsed,
        }
    }

    /// Its status with its marks, such as `done, replayed`.
    pub fn status_text(&self) -> String {
        let replayed = if self.replayed { ", replayed" } else { "" };
        let partial = if self.partial { ", partial" } else { "" };
        format!("{}{replayed}{partial}", self.status)
    }

    pub(crate) fn observe(&mut self, event: &EventKind, at: Micros) {
        match event {
            EventKind::AgentQueued { .. } | EventKind::AttemptFailed { .. } => {
                self.move_to(Status::Queued, at);
            }
            EventKind::AgentStart { .. }
            | EventKind::AttemptStart { .. }
            | EventKind::ToolEnd { .. } => self.move_to(Status::Running, at),
            EventKind::CallStart { .. } => {
                self.move_to(Status::Running, at);
                self.partial = false;
            }
            EventKind::CallWaiting { reason, .. } => {
                self.move_to(Status::Waiting, at);
                self.wait = Some(*reason);
            }
            EventKind::CallEnd { turn, usage, cost_usd, error, .. } => {
                self.tally.usage += *usage;
                self.tally.cost = self.tally.cost.zip(*cost_usd).map(|(a, b)| a + b);
                self.tally.turns += u32::from(error.is_none() && *turn != CANARY_TURN);
                self.failed_calls += u32::from(error.is_some());
                self.partial |= error.is_some() && usage.output > 0;
                // No other event tells that a planner or a critic has ended.
                if self.kind != NodeKind::Agent {
                    self.move_to(error.map_or(Status::Done, |_| Status::Failed), at);
                }
            }
            EventKind::ToolStart { .. } => self.move_to(Status::Tools, at),
            EventKind::ToolCall { .. } => self.tool_calls += 1,
            EventKind::ReviewStart { .. } => self.move_to(Status::Judged, at),
            EventKind::ModelUsed { model, .. } => self.model = shown_line(model),
            EventKind::CutShort { .. } => self.partial = true,
            EventKind::AgentEnd { ok, unfinished, tally, cause, .. } => {
                let status = match (ok, unfinished) {
                    (true, _) => Status::Done,
                    _ if self.status == Status::Escalated => Status::Escalated,
                    (false, true) => Status::Stopped,
                    (false, false) => Status::Failed,
                };
                self.move_to(status, at);
                self.tally = *tally;
                self.partial |= status == Status::Stopped && tally.usage.output > 0;
                self.cause = cause.as_ref().map(|cause| shown_line(&cause.message));
            }
            EventKind::AgentSkipped { cause, .. } => {
                self.move_to(Status::Skipped, at);
                self.cause = Some(shown_line(&cause.message));
            }
            EventKind::AgentReplayed { tally, .. } => {
                if self.status != Status::Escalated {
                    self.move_to(Status::Done, at);
                }
                (self.tally, self.replayed) = (*tally, true);
            }
            EventKind::Escalated { .. } => self.move_to(Status::Escalated, at),
            _ => {}
        }
    }

    pub(crate) fn move_to(&mut self, status: Status, at: Micros) {
        if status.is_active() {
            self.started.get_or_insert(at);
        }
        self.tally.elapsed = self.elapsed(at);
        (self.status, self.wait) = (status, None);
    }
}
