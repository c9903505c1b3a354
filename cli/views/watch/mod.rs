//! A run, full-screen.
//!
//! A [`Feed`] follows the store, a [`View`] keeps what the keys have chosen, and `screen` draws
//! the two.

mod agents;
mod detail;
mod estimate;
mod feed;
mod header;
mod markdown;
mod picker;
mod screen;
mod terminal;
mod view;
mod wrap;

use std::time::Duration;

use fanout_history::{Archive, StoredRun};
use tokio::time::MissedTickBehavior;

use self::feed::Feed;
use self::terminal::{Input, Terminal};
use self::view::{Request, View};
use crate::Error;

/// The shortest time between two looks at the store, and so between redraws that no key asked for.
const FRAME: Duration = Duration::from_millis(100);

/// Follows the one of `runs` that the user picks, until they leave.
pub async fn show(archive: Archive, runs: Vec<StoredRun>) -> Result<(), Error> {
    let mut terminal = Terminal::enter()?;
    match picker::pick(&mut terminal, runs).await? {
        Some(run) => follow(&mut terminal, Feed::open(archive, run).await?).await,
        None => Ok(()),
    }
}

async fn follow(terminal: &mut Terminal, mut feed: Feed) -> Result<(), Error> {
    let mut view = View::new(feed.is_running());
    let mut frames = tokio::time::interval(FRAME);
    frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut has_changed = true;
    loop {
        if has_changed {
            view.settle(&feed.overview);
            feed.select(view.selected.clone()).await;
            terminal.draw(|frame| screen::draw(frame, &feed, &mut view))?;
        }
        has_changed = tokio::select! {
            _ = frames.tick() => feed.refresh().await,
            input = terminal.input() => match input {
                Input::Quit => return Ok(()),
                Input::Resized => true,
                Input::Key(key) => {
                    match view.press(key, &feed) {
                        Some(Request::Quit) => return Ok(()),
                        Some(Request::Abort) => feed.abort().await,
                        None => {}
                    }
                    true
                }
            },
        };
    }
}
