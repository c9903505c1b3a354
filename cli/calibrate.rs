//! `fanout calibrate`

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fanout_calibrate::{Evidence, MAX_LOG_BYTES, TimeUnit};
use fanout_core::Event;
use fanout_core::source::printable;
use fanout_live::journal::History;
use fanout_store::{Log, RunId, StoreError};

use crate::exit::{Error, Exit, Outcome};
use crate::forecast::list_price;
use crate::live::{StoreFlag, block_on};
use crate::output::{self, note};

/// What counts as a log within a folder.
const EXTENSIONS: [&str; 5] = ["jsonl", "ndjson", "json", "csv", "tsv"];

#[derive(clap::Args)]
pub struct Args {
    /// A stored run's id, or a log or a folder of logs: Claude Code transcripts, LLMPerf results,
    /// LiteLLM spend logs, OpenTelemetry traces, CSV or JSON Lines
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Write the scenario to this file [default: print it]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The unit of times in columns whose names give none
    #[arg(long, value_name = "s|ms", value_parser = parse_unit)]
    time_unit: Option<TimeUnit>,
    #[command(flatten)]
    store: StoreFlag,
}

pub fn run(args: &Args) -> Outcome {
    let mut reader = Reader { args, evidence: Evidence::default(), known: HashSet::new() };
    args.sources.iter().try_for_each(|source| reader.add(source))?;
    for reading in reader.evidence.readings() {
        note(reading);
        reading.warnings().iter().for_each(|warning| note(format_args!("warning: {warning}")));
    }
    let calibration = reader.evidence.fit(list_price);
    let calibration = calibration.ok_or_else(|| {
        Error::invalid("the sources hold no answered call, so there is nothing to fit")
    })?;
    calibration.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    match &args.out {
        Some(path) => {
            fs::write(path, calibration.scenario)
                .map_err(|cause| Error::unwritable(path, &cause))?;
            let path = path.to_string_lossy();
            note(format_args!(
                "Wrote {0}. To forecast a job: fanout tune INPUT --gateway {0}",
                printable(&path)
            ));
        }
        None => output::print(calibration.scenario.trim_end())?,
    }
    Ok(Exit::Success)
}

struct Reader<'a> {
    args: &'a Args,
    evidence: Evidence,
    /// What has been read, so that nothing counts twice.
    known: HashSet<PathBuf>,
}

impl Reader<'_> {
    fn add(&mut self, source: &Path) -> Result<(), Error> {
        if !self.known.insert(source.canonicalize().unwrap_or_else(|_| source.to_owned())) {
            return Ok(());
        }
        match source.to_string_lossy().parse() {
            _ if source.is_dir() => self.add_folder(source),
            Ok(id) if !source.exists() => self.add_run(&id),
            _ => self.add_file(source),
        }
    }

    /// A folder may hold other files of the same kinds, so those that are no logs are passed over.
    fn add_folder(&mut self, folder: &Path) -> Result<(), Error> {
        let entries = fs::read_dir(folder).map_err(|cause| unreadable(folder, &cause))?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let is_log = |path: &Path| {
            path.extension().is_some_and(|found| {
                EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known))
            })
        };
        for path in paths.iter().filter(|path| path.is_dir() || is_log(path)) {
            if let Err(error) = self.add(path) {
                note(format_args!("warning: passed over {}", printable(&error.to_string())));
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Error> {
        if let Some(out) = &self.args.out {
            output::check_target(out, Some(path))?;
        }
        let mut bytes = Vec::new();
        let read = File::open(path)
            .and_then(|file| file.take(MAX_LOG_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|cause| unreadable(path, &cause))?;
        let name = path.to_string_lossy();
        let added = self.evidence.add_log(&name, &bytes, self.args.time_unit);
        added.map_err(|error| Error::invalid(format_args!("{name}: {error}")))
    }

    fn add_run(&mut self, id: &RunId) -> Result<(), Error> {
        if let Some(out) = &self.args.out {
            output::check_target(out, None)?;
        }
        let store = self.args.store.open()?;
        let read = async |log| match store.read(id, log, 0).await {
            Err(StoreError::NotFound(_)) => {
                Err(Error::invalid(format_args!("`{id}` is neither a file nor a stored run")))
            }
            other => other.map_err(Error::invalid),
        };
        let (journal, events) =
            block_on(async { Ok((read(Log::Journal).await?, read(Log::Events).await?)) })?;
        let history = History::parse(&journal)
            .map_err(|error| Error::invalid(format_args!("run `{id}`: {error}")))?;
        // A later release may have stored kinds of event that this one has no use for.
        let events: Vec<Event> =
            events.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        self.evidence.add_run(id.as_str(), &events, history.plan.as_deref());
        Ok(())
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::invalid(format_args!("cannot read {}: {cause}", path.display()))
}

fn parse_unit(text: &str) -> Result<TimeUnit, &'static str> {
    match text {
        "s" => Ok(TimeUnit::Seconds),
        "ms" => Ok(TimeUnit::Milliseconds),
        _ => Err("expected `s` or `ms`"),
    }
}
