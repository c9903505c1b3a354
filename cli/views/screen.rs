//! Redraws some lines in place at the foot of the terminal.
//!
//! Between frames the cursor rests on the frame's first line. So anything can be printed above the
//! frame by first erasing from the cursor down, as [`note`](crate::output::note) does.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use console::Term;
use fanout_lab::words::grouped;

use super::ticker::Ticker;
use crate::output::{BUSY, DIM, ERASE_BELOW, can_redraw};

const FRAME_TIME: Duration = Duration::from_millis(100);

/// The room for a frame.
#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// Draws until it is dropped, then erases what it drew.
pub struct Screen(Option<Ticker>);

impl Screen {
    /// `frame` gives the lines, which must fit the size, or none to leave the terminal alone.
    pub fn new(frame: impl Fn(Size) -> Vec<String> + Send + 'static) -> Self {
        // A terminal that has gone away must not end the run.
        Self(Some(Ticker::new(FRAME_TIME, move || _ = redraw(&frame))))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        drop(self.0.take());
        let _ = write!(io::stderr(), "{ERASE_BELOW}");
    }
}

/// Shows on a terminal how many of its `runs` `simulate` has counted as done.
pub fn with_progress<T>(runs: u64, simulate: impl FnOnce(&(dyn Fn() + Sync)) -> T) -> T {
    let done = Arc::new(AtomicU64::new(0));
    let counted = Arc::clone(&done);
    let frame = move |size: Size| {
        let done = counted.load(Relaxed);
        let [full, empty] =
            [("━", done), ("─", runs - done)].map(|(it, n)| it.repeat((30 * n / runs) as usize));
        let [done, runs] = [done, runs].map(grouped);
        let line = format!("simulating {BUSY}{full}{BUSY:#}{DIM}{empty}{DIM:#} {done}/{runs} runs");
        vec![super::table::cut(&line, size.columns)]
    };
    let _screen = can_redraw().then(|| Screen::new(frame));
    simulate(&|| _ = done.fetch_add(1, Relaxed))
}

fn redraw(frame: impl Fn(Size) -> Vec<String>) -> io::Result<()> {
    let (rows, columns) = Term::stderr().size();
    let has_colour = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
    let mut stderr = io::stderr().lock();
    // Filling the last column or row would wrap or scroll.
    let lines = frame(Size {
        columns: usize::from(columns).saturating_sub(1),
        rows: usize::from(rows).saturating_sub(2),
    });
    if lines.is_empty() {
        return Ok(());
    }
    let mut bytes = String::from("\r");
    for line in &lines {
        bytes += &if has_colour { line.into() } else { console::strip_ansi_codes(line) };
        bytes += "\x1b[K\n";
    }
    bytes += &format!("{ERASE_BELOW}\x1b[{}A", lines.len());
    stderr.write_all(bytes.as_bytes())
}
