//! `fanout report`

use std::path::{Path, PathBuf};

use fanout_calibrate::Comparison;
use fanout_core::source::printable;
use fanout_live::journal;
use serde_json::json;

use crate::{Exit, Outcome, output, setup::StoreFlag};

#[derive(clap::Args)]
pub struct Args {
    /// The run: the start of its id, or a file that --events wrote
    id: String,
    /// Where to write the page [default: reports/run-ID.html]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the run's id and the page's path as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlag,
}

pub async fn run(args: &Args) -> Outcome {
    let (archive, run) = args.store.find(&args.id).await?;
    let record = archive.record(run).await?;
    let (id, events) = (&record.run.id, &record.events);
    let history = journal::read(archive.store(), id).await.unwrap_or_default();
    let forecast = match (history.script, history.plan) {
        (Some(_), _) => Comparison::of_script(events, record.latest_events()),
        (None, plan) => plan.and_then(|plan| Comparison::of(events, &plan)),
    };
    let usual = || Path::new("reports").join(format!("run-{id}.html"));
    let path = args.out.clone().unwrap_or_else(usual);
    output::check_target(&path, Some(Path::new(&args.id)))?;
    output::save(&path, fanout_report::run_page(&record, forecast.as_ref()))?;
    let path = path.to_string_lossy();
    match args.json {
        true => output::print_json(&json!({"id": id.as_str(), "report": path}))?,
        false => output::print(printable(&path))?,
    }
    Ok(Exit::Success)
}
