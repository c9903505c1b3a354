//! A progress bar on stderr, drawn only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Counts simulated runs, and clears itself when dropped.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new(runs: u64) -> Self {
        let style = ProgressStyle::with_template(
            "simulating {wide_bar:.cyan/dim} {human_pos}/{human_len} runs, {eta} left",
        );
        let style = style.expect("the template is valid").progress_chars("━╸─");
        let bar = ProgressBar::new(runs).with_style(style).with_finish(ProgressFinish::AndClear);
        Self((runs > 1 && !bar.is_hidden()).then_some(bar))
    }

    pub fn advance(&self) {
        self.0.iter().for_each(|bar| bar.inc(1));
    }
}
