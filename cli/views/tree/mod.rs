//! A run's progress on stderr: a live tree on a terminal, and plain lines anywhere else.

mod frame;
mod lines;
mod plain;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use fanout_core::{Event, EventKind, Micros};
use fanout_history::{Overview, message_pattern, shown_line};
use fanout_lab::words::counted;

use super::screen::Screen;
use super::ticker::Ticker;
use crate::output::{self, WARN, note};
pub use frame::draw;
pub use lines::{failures, summary};
use plain::PlainLog;

/// How often a log is asked whether a progress line is due.
const LOG_TICK: Duration = Duration::from_millis(500);
/// Of warnings that differ only in their details, this many are shown.
const MAX_SIMILAR_WARNINGS: usize = 5;

/// How a run's clock goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    Real,
    /// A simulation's, this many times as fast as the real one.
    Played(f64),
    /// A simulation's, which jumps from each event to the next.
    Instant,
}

/// Shows the events of a real or a simulated run as they happen.
pub struct View {
    run: Arc<Mutex<Followed>>,
    /// On a terminal it draws the tree.
    _screen: Option<Screen>,
    /// Anywhere else it prints progress while no event comes.
    _ticker: Option<Ticker>,
    /// The distinct warnings, by their pattern.
    warnings: HashMap<String, HashSet<Arc<str>>>,
}

/// The run as the events so far tell, and when the latest of them came.
struct Followed {
    title: String,
    overview: Overview,
    clock: Clock,
    heard_at: Instant,
    /// There is none on a terminal.
    log: Option<PlainLog>,
}

impl Followed {
    /// The time on the run's clock, while it goes on.
    fn now(&self) -> Option<Micros> {
        let silence = Micros::from(self.heard_at.elapsed());
        let since_event = match self.clock {
            Clock::Real => silence,
            Clock::Played(speed) => silence.scaled(speed),
            Clock::Instant => Micros::ZERO,
        };
        let is_going = self.overview.tries > 0 && self.overview.summary.is_none();
        is_going.then(|| self.overview.now + since_event)
    }

    fn log_progress(&mut self, now: Micros) {
        let line = self.log.as_mut().and_then(|log| log.progress(&self.overview, now));
        line.into_iter().for_each(note);
    }
}

impl View {
    pub fn new(title: &str, clock: Clock) -> Self {
        let (title, overview, heard_at) = (shown_line(title), Overview::default(), Instant::now());
        let log = (!output::can_redraw()).then(|| PlainLog::new(clock == Clock::Real));
        let run = Arc::new(Mutex::new(Followed { title, overview, clock, heard_at, log }));
        let (drawn, logged) = (Arc::clone(&run), Arc::clone(&run));
        let _screen = output::can_redraw().then(|| {
            Screen::new(move |size| {
                let run = lock(&drawn);
                let frame = run.now().map(|now| frame::draw(&run.overview, &run.title, now, size));
                frame.unwrap_or_default()
            })
        });
        let _ticker = (_screen.is_none() && clock != Clock::Instant).then(|| {
            Ticker::new(LOG_TICK, move || {
                let mut run = lock(&logged);
                run.now().into_iter().for_each(|now| run.log_progress(now));
            })
        });
        Self { run, _screen, _ticker, warnings: HashMap::new() }
    }

    pub fn observe(&mut self, event: &Event) {
        let mut run = lock(&self.run);
        run.log_progress(event.at);
        run.overview.observe(event);
        run.heard_at = Instant::now();
        let Followed { title, overview, log, .. } = &mut *run;
        let latest_note = || overview.notes.last().map(|(_, note)| note.clone());
        let line = match &event.kind {
            EventKind::RunStart { .. } if log.is_some() => Some(format!("run {title}")),
            EventKind::Warning { message, .. } => {
                let similar = self.warnings.entry(message_pattern(message)).or_default();
                let is_shown =
                    similar.insert(message.clone()) && similar.len() <= MAX_SIMILAR_WARNINGS;
                latest_note().filter(|_| is_shown).map(|it| format!("{WARN}warning{WARN:#}: {it}"))
            }
            EventKind::ScriptLog { .. } => latest_note(),
            EventKind::RunEnd(summary) => {
                let are_listed = log.is_some() && PlainLog::lists_each_agent(overview);
                let mut lines = if are_listed { Vec::new() } else { failures(overview) };
                lines.extend(self.unshown_warnings());
                lines.push(lines::summary(title, overview, summary));
                Some(lines.join("\n"))
            }
            _ => log.as_mut().and_then(|log| log.step(overview, event)),
        };
        // The screen's thread takes the terminal first and the run second.
        drop(run);
        line.into_iter().for_each(note);
    }

    fn unshown_warnings(&self) -> Option<String> {
        let unshown = |similar: &HashSet<_>| similar.len().saturating_sub(MAX_SIMILAR_WARNINGS);
        let count: usize = self.warnings.values().map(unshown).sum();
        (count > 0)
            .then(|| format!("{WARN}{} like those above{WARN:#}", counted(count, "more warning")))
    }
}

fn lock(run: &Mutex<Followed>) -> MutexGuard<'_, Followed> {
    run.lock().unwrap_or_else(PoisonError::into_inner)
}
