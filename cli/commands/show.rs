//! `fanout show`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use fanout_history::{Agent, RunRecord, Timeline};
use fanout_report::export;

use crate::{Error, Exit, Outcome, hint, output, setup::StoreFlag, views::stored};

#[derive(clap::Args)]
pub struct Args {
    /// The run: the start of its id, or a file that --events wrote
    id: String,
    /// Show one agent's timeline: its id or its label, or the start of either
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The form to print [default: that of --out's extension, or else text]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Write to this file
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    store: StoreFlag,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "txt")]
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
    Csv,
    /// A trace for ui.perfetto.dev
    #[value(alias = "trace", alias = "pftrace")]
    Perfetto,
}

impl Args {
    fn format(&self) -> Format {
        let extension = self.out.as_ref().and_then(|out| out.extension()?.to_str());
        let implied = extension.and_then(|name| Format::from_str(name, true).ok());
        let stated = self.format.or(self.json.then_some(Format::Json));
        stated.or(implied).unwrap_or(Format::Text)
    }
}

pub async fn run(args: &Args) -> Outcome {
    let format = args.format();
    let (archive, run) = args.store.find(&args.id).await?;
    let record = archive.record(run).await?;
    let bytes = match &args.agent {
        None => whole(&record, format),
        Some(name) => {
            let help =
                |error| format!("{error}; {} lists them", hint::on_store(&["show", &args.id]));
            let agent = record.agent(name).map_err(help).map_err(Error::Invalid)?;
            one(&record, agent, &archive.timeline(&record.run.id, &agent.key).await?, format)?
        }
    };
    match (&args.out, format) {
        (None, Format::Text) => anstream::stdout().lock().write_all(&bytes)?,
        (None, _) => io::stdout().lock().write_all(&bytes)?,
        (Some(path), _) => {
            let bytes = match format {
                Format::Text => anstream::adapter::strip_bytes(&bytes).into_vec(),
                _ => bytes,
            };
            output::check_target(path, Some(Path::new(&args.id)))?;
            output::save(path, bytes)?;
        }
    }
    Ok(Exit::Success)
}

fn whole(record: &RunRecord, format: Format) -> Vec<u8> {
    match format {
        Format::Text => stored::run_text(record).into(),
        Format::Markdown => export::markdown(record).into(),
        Format::Json => format!("{}\n", export::json(record)).into(),
        Format::Csv => export::csv(record, record.overview.listed()),
        Format::Perfetto => format!("{}\n", export::perfetto(record)).into(),
    }
}

fn one(
    record: &RunRecord,
    agent: &Agent,
    timeline: &Timeline,
    format: Format,
) -> Result<Vec<u8>, Error> {
    Ok(match format {
        Format::Text => stored::agent_text(record, agent, timeline).into(),
        Format::Markdown => export::agent_markdown(record, agent, timeline).into(),
        Format::Json => format!("{}\n", export::agent_json(record, agent, timeline)).into(),
        Format::Csv => export::csv(record, [agent].into_iter()),
        Format::Perfetto => return Err(Error::invalid("a trace is of a whole run: drop --agent")),
    })
}
