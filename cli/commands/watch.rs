//! `fanout watch`

use std::io::{self, IsTerminal};

use crate::setup::{StoreFlag, running};
use crate::{Error, Exit, Outcome, hint, views};

#[derive(clap::Args)]
pub struct Args {
    /// The run: the start of its id, or a file that --events wrote [default: the one that is
    /// running, or else the latest]
    id: Option<String>,
    #[command(flatten)]
    store: StoreFlag,
}

pub async fn run(args: &Args) -> Outcome {
    let (archive, runs) = match &args.id {
        Some(name) => args.store.find(name).await.map(|(archive, run)| (archive, vec![run]))?,
        None => {
            let archive = args.store.archive()?;
            let (mut runs, all) = (running(&archive).await?, archive.list().await?);
            runs.extend(all.into_iter().next().filter(|_| runs.is_empty()));
            (archive, runs)
        }
    };
    let first =
        runs.first().ok_or(Error::invalid("no runs are stored; `fanout run` starts one"))?;
    if !io::stdout().is_terminal() {
        let show = hint::on_store(&["show", args.id.as_deref().unwrap_or(first.id.as_str())]);
        return Err(Error::Invalid(format!("watch needs a terminal; {show} prints the run")));
    }
    views::watch::show(archive, runs).await?;
    Ok(Exit::Success)
}
