//! A run's progress on stderr: a live tree on a terminal, and plain lines anywhere else.

mod frame;
mod lines;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use fanout_core::{Event, EventKind, Micros};
use fanout_history::{Overview, shown_line};

use super::screen::Screen;
use crate::output::{self, WARN, note};
pub use frame::draw;
pub use lines::{failures, summary};

/// Shows the events of a real or a simulated run as they happen.
pub struct View {
    run: Arc<Mutex<Followed>>,
    /// There is none off a terminal.
    screen: Option<Screen>,
    warned: HashSet<Arc<str>>,
    /// The phase that last started. A script's loop starts the same one again and again.
    phase: Option<u32>,
}

/// The run as the events so far tell, and when the latest of them came.
struct Followed {
    title: String,
    overview: Overview,
    heard_at: Instant,
}

impl View {
    /// Follows a run whose clock goes `speed` times as fast as the real one.
    pub fn new(title: &str, speed: f64) -> Self {
        let (title, overview, heard_at) = (shown_line(title), Overview::default(), Instant::now());
        let run = Arc::new(Mutex::new(Followed { title, overview, heard_at }));
        let drawn = Arc::clone(&run);
        let screen = output::can_redraw().then(|| {
            Screen::new(move |size| {
                let Followed { title, overview, heard_at } = &*lock(&drawn);
                let now = overview.now + Micros::from(heard_at.elapsed()).scaled(speed);
                let is_going = overview.tries > 0 && overview.summary.is_none();
                if is_going { frame::draw(overview, title, now, size) } else { Vec::new() }
            })
        });
        Self { run, screen, warned: HashSet::new(), phase: None }
    }

    pub fn observe(&mut self, event: &Event) {
        let mut run = lock(&self.run);
        run.overview.observe(event);
        run.heard_at = Instant::now();
        let Followed { title, overview, .. } = &*run;
        let is_plain = self.screen.is_none();
        let latest_note = || overview.notes.last().map(|(_, note)| note.clone());
        let line = match &event.kind {
            EventKind::RunStart { .. } if is_plain => Some(format!("run {title}")),
            EventKind::Warning { message, .. } if self.warned.insert(message.clone()) => {
                latest_note().map(|note| format!("{WARN}warning{WARN:#}: {note}"))
            }
            EventKind::PhaseStart { phase, .. } if self.phase.replace(*phase) == Some(*phase) => {
                None
            }
            EventKind::ScriptLog { .. } => latest_note(),
            EventKind::RunEnd(summary) => {
                // Plain lines have told of each failure as it happened.
                let mut lines = if is_plain { Vec::new() } else { failures(overview) };
                lines.push(lines::summary(title, overview, summary));
                Some(lines.join("\n"))
            }
            _ if is_plain => lines::step(overview, event),
            _ => None,
        };
        // The screen's thread takes the terminal first and the run second.
        drop(run);
        line.into_iter().for_each(note);
    }
}

fn lock(run: &Mutex<Followed>) -> MutexGuard<'_, Followed> {
    run.lock().unwrap_or_else(PoisonError::into_inner)
}
