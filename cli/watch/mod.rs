//! `fanout watch`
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

use std::io::{self, IsTerminal};
use std::time::Duration;

use fanout_history::{Archive, StoredRun};
use tokio::time::MissedTickBehavior;

use self::feed::Feed;
use self::terminal::{Input, Terminal};
use self::view::{Request, View};
use crate::exit::{Error, Exit, Outcome};
use crate::history;
use crate::live::{StoreFlag, block_on};

/// The shortest time between two looks at the store, and so between redraws that no key asked for.
const FRAME: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// The run: the start of its id, or a file that --events wrote [default: the one that is
    /// running, or else the latest]
    id: Option<String>,
    #[command(flatten)]
    store: StoreFlag,
}

pub fn run(args: &Args) -> Outcome {
    block_on(async {
        let (archive, runs) = candidates(args).await?;
        if !io::stdout().is_terminal() {
            return Err(Error::invalid("watch needs a terminal; `fanout show ID` prints a run"));
        }
        let mut terminal = Terminal::enter()?;
        if let Some(run) = picker::pick(&mut terminal, runs).await? {
            follow(&mut terminal, Feed::open(archive, run).await?).await?;
        }
        Ok(Exit::Success)
    })
}

/// The runs that may be meant: at least one.
async fn candidates(args: &Args) -> Result<(Archive, Vec<StoredRun>), Error> {
    if let Some(name) = &args.id {
        let (archive, run) = history::open(&args.store, name).await?;
        return Ok((archive, vec![run]));
    }
    let archive = history::archive(&args.store)?;
    let runs = archive.list().await?;
    match (history::running(&runs), runs.into_iter().next()) {
        (_, None) => Err(Error::invalid("no runs are stored; `fanout run` starts one")),
        (running, Some(latest)) if running.is_empty() => Ok((archive, vec![latest])),
        (running, _) => Ok((archive, running)),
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
                Input::Key(key) => match view.press(key, &feed) {
                    Some(Request::Quit) => return Ok(()),
                    Some(Request::Abort) => {
                        feed.abort().await;
                        true
                    }
                    None => true,
                },
            },
        };
    }
}
