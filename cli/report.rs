//! `fanout report`

use std::fs;
use std::path::{Path, PathBuf};

use fanout_calibrate::Comparison;
use fanout_core::source::printable;
use fanout_live::journal::History;
use fanout_store::Log;
use serde_json::json;

use crate::exit::{Error, Exit, Outcome};
use crate::live::{StoreFlag, block_on};
use crate::{history, output};

#[derive(clap::Args)]
pub struct Args {
    /// The run: the start of its id, or a file that --events wrote
    id: String,
    /// Where to write the page [default: reports/run-ID.html]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the run's id and the page's path as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlag,
}

pub fn run(args: &Args) -> Outcome {
    let (id, page) = block_on(async {
        let (archive, run) = history::open(&args.store, &args.id).await?;
        let record = archive.record(run).await?;
        let mut page = fanout_report::run_page(&record);
        let journal = archive.store().read(&record.run.id, Log::Journal, 0).await;
        let plan = journal.ok().and_then(|journal| History::parse(&journal).ok()?.plan);
        let comparison = plan.and_then(|plan| Comparison::of(&record.events, &plan));
        if let Some(comparison) = comparison {
            page.sections.insert(1, fanout_report::comparison_section(&comparison));
        }
        Ok((record.run.id, page))
    })?;
    let usual = || Path::new("reports").join(format!("run-{id}.html"));
    let path = args.out.clone().unwrap_or_else(usual);
    output::check_target(&path, Some(Path::new(&args.id)))?;
    fs::write(&path, page.to_string()).map_err(|cause| Error::unwritable(&path, &cause))?;
    let path = path.to_string_lossy();
    match args.json {
        true => output::print_json(&json!({"id": id.as_str(), "report": path}))?,
        false => output::print(printable(&path))?,
    }
    Ok(Exit::Success)
}
