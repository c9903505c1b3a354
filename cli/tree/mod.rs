//! A run's progress on stderr: a live tree on a terminal, and plain lines anywhere else.

mod frame;
mod lines;
mod screen;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use fanout_core::{Event, EventKind, Micros};
use fanout_history::{Overview, shown_line};

pub use self::frame::mark;
use crate::output::{self, note};
pub use frame::draw;
pub use lines::{failures, summary};
use screen::Screen;
pub use screen::Size;

/// Shows the events of a real or a simulated run as they happen.
pub struct View {
    run: Arc<Mutex<Followed>>,
    /// There is none off a terminal.
    screen: Option<Screen>,
    warned: HashSet<Arc<str>>,
    guard_refusals: usize,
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
        let followed = Followed {
            title: shown_line(title),
            overview: Overview::default(),
            heard_at: Instant::now(),
        };
        let run = Arc::new(Mutex::new(followed));
        let drawn = Arc::clone(&run);
        let screen = output::can_redraw().then(|| {
            Screen::new(move |size| {
                let Followed { title, overview, heard_at } = &*lock(&drawn);
                let now = overview.now + Micros::from(heard_at.elapsed()).scaled(speed);
                let is_going = overview.tries > 0 && overview.summary.is_none();
                if is_going { frame::draw(overview, title, now, size) } else { Vec::new() }
            })
        });
        Self { run, screen, warned: HashSet::new(), guard_refusals: 0, phase: None }
    }

    pub fn observe(&mut self, event: &Event) {
        let mut run = lock(&self.run);
        run.overview.observe(event);
        run.heard_at = Instant::now();
        let Followed { title, overview, .. } = &*run;
        let is_plain = self.screen.is_none();
        let lines = match &event.kind {
            EventKind::RunStart { .. } if is_plain => vec![format!("run {title}")],
            EventKind::Warning { message, .. } if !self.warned.insert(message.clone()) => {
                Vec::new()
            }
            EventKind::Warning { .. } => {
                Vec::from_iter(lines::latest_note(overview).map(lines::warning))
            }
            EventKind::PhaseStart { phase, .. } if self.phase.replace(*phase) == Some(*phase) => {
                Vec::new()
            }
            EventKind::ScriptLog { .. } => {
                Vec::from_iter(lines::latest_note(overview).map(str::to_owned))
            }
            EventKind::GuardRefused { .. } => {
                self.guard_refusals += 1;
                Vec::new()
            }
            EventKind::RunEnd(summary) => {
                // Plain lines have told of each failure as it happened.
                let failures = if is_plain { Vec::new() } else { lines::failures(overview) };
                [
                    failures,
                    vec![lines::summary(
                        title,
                        summary,
                        lines::replayed_tokens(overview),
                        self.guard_refusals,
                    )],
                ]
                .concat()
            }
            _ if is_plain => Vec::from_iter(lines::step(overview, event)),
            _ => Vec::new(),
        };
        // The screen's thread takes the terminal first and the run second.
        drop(run);
        lines.iter().for_each(note);
    }
}

fn lock(run: &Mutex<Followed>) -> MutexGuard<'_, Followed> {
    run.lock().unwrap_or_else(PoisonError::into_inner)
}
