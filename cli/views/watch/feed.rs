//! Keeps abreast of one stored run: all its events, and one agent's transcript.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fanout_core::Micros;
use fanout_history::{
    Archive, Follower, HistoryError, Overview, RunStatus, StoredRun, Timeline, TranscriptFollower,
    shown_line,
};
use fanout_store::Log;

use super::estimate::Estimate;

/// How often the store is asked whether the run's process lives, which takes a whole listing.
const CHECK_INTERVAL: Duration = Duration::from_secs(3);

pub struct Feed {
    pub run: StoredRun,
    pub overview: Overview,
    /// That of the selected agent. No other is held in memory.
    pub timeline: Timeline,
    /// The run's own clock.
    pub now: Micros,
    pub estimate: Estimate,
    /// Why the store cannot be read for now.
    pub trouble: Option<String>,
    pub is_aborting: bool,
    archive: Archive,
    events: Follower,
    transcript: TranscriptFollower,
    selected: Option<Arc<str>>,
    checked: Instant,
}

impl Feed {
    pub async fn open(archive: Archive, run: StoredRun) -> Result<Self, HistoryError> {
        let mut feed = Self {
            events: Follower::new(run.id.clone()),
            transcript: TranscriptFollower::new(run.id.clone()),
            run,
            overview: Overview::default(),
            timeline: Timeline::default(),
            now: Micros::ZERO,
            estimate: Estimate::default(),
            trouble: None,
            is_aborting: false,
            archive,
            selected: None,
            checked: Instant::now(),
        };
        feed.read().await?;
        Ok(feed)
    }

    pub fn status(&self) -> RunStatus {
        let ended = self.overview.summary.as_ref();
        ended.map_or(self.run.status, |summary| RunStatus::Ended(summary.stop_reason))
    }

    pub fn is_running(&self) -> bool {
        self.status() == RunStatus::Running
    }

    /// Reads what is new, and says whether the screen would now look different.
    pub async fn refresh(&mut self) -> bool {
        let result = self.read().await;
        let had_trouble = self.trouble.take().is_some();
        self.note(result).unwrap_or(true) || had_trouble
    }

    /// Follows this agent's transcript from now on.
    pub async fn select(&mut self, agent: Option<Arc<str>>) {
        if agent.is_some() && agent != self.selected {
            (self.selected, self.timeline) = (agent, Timeline::default());
            let result = self.read_transcript().await;
            self.note(result);
        }
    }

    pub async fn abort(&mut self) {
        let result = self.archive.store().request_stop(&self.run.id).await;
        self.is_aborting = self.note(result.map_err(HistoryError::from)).is_some();
    }

    fn note<T>(&mut self, result: Result<T, HistoryError>) -> Option<T> {
        let trouble = |error: &HistoryError| self.trouble = Some(shown_line(&error.to_string()));
        result.inspect_err(trouble).ok()
    }

    async fn read(&mut self) -> Result<bool, HistoryError> {
        let (tries, status) = (self.overview.tries, self.status());
        let new_lines = self.events.poll(&self.archive).await?;
        if new_lines.starts_over {
            self.overview = Overview::default();
            self.transcript = TranscriptFollower::new(self.run.id.clone());
        }
        for (bytes, event) in new_lines.events() {
            self.transcript.observe(bytes, &event);
            self.overview.observe(&event);
            self.estimate.observe(event);
        }

        let is_resumed = tries > 0 && tries != self.overview.tries;
        if is_resumed || self.overview.summary.is_none() && self.checked.elapsed() > CHECK_INTERVAL
        {
            self.checked = Instant::now();
            self.run = self.archive.find(self.run.id.as_str()).await?;
        }
        if self.status() == RunStatus::Interrupted {
            self.overview.stop_agents();
        }
        self.is_aborting &= self.is_running();
        let has_ticked = self.advance_clock();
        if self.is_running() && self.estimate.poll() {
            let journal = self.archive.store().read(&self.run.id, Log::Journal, 0);
            self.estimate.begin(journal.await?, self.now);
        }
        let has_said = self.read_transcript().await?;
        Ok(!new_lines.is_empty() || has_said || has_ticked || status != self.status())
    }

    /// Says whether a new second has begun.
    fn advance_clock(&mut self) -> bool {
        let by_wall = self.run.running_for().filter(|_| self.is_running());
        let now = self.overview.now.max(by_wall.unwrap_or_default());
        let second = |time: Micros| time.0 / Micros::secs(1).0;
        second(std::mem::replace(&mut self.now, now)) != second(now)
    }

    async fn read_transcript(&mut self) -> Result<bool, HistoryError> {
        let Some(agent) = &self.selected else { return Ok(false) };
        let Some(timeline) = self.transcript.poll(&self.archive, agent).await? else {
            return Ok(false);
        };
        self.timeline = timeline;
        self.timeline.bound();
        Ok(true)
    }
}
