//! `fanout calibrate`

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use fanout_calibrate::{Evidence, MAX_LOG_BYTES, ReadError, TimeUnit};
use fanout_history::HistoryError;
use fanout_job::list_price;
use fanout_live::journal;

use crate::live::block_on;
use crate::output::{self, note, warn};
use crate::setup::StoreFlag;
use crate::{Error, Exit, Outcome, hint};

/// What counts as a log within a folder.
const EXTENSIONS: [&str; 5] = ["jsonl", "ndjson", "json", "csv", "tsv"];

#[derive(clap::Args)]
pub struct Args {
    /// A stored run's id, or a log or a folder of logs: Claude Code transcripts, LLMPerf results,
    /// LiteLLM spend logs, OpenTelemetry traces, CSV or JSON Lines
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Write the scenario to this file [default: print it]
    #[arg(long, short, value_name = "FILE")]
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
        reading.warnings().iter().for_each(warn);
    }
    let calibration = reader.evidence.fit(list_price);
    let calibration = calibration.ok_or_else(|| {
        Error::invalid("the sources hold no answered call, so there is nothing to fit")
    })?;
    calibration.warnings.iter().for_each(warn);
    match &args.out {
        Some(path) => {
            output::check_target(path, None)?;
            output::save(path, calibration.scenario)?;
            let tune = hint::command(&["tune", "--gateway", &path.to_string_lossy()], &[]);
            note(format_args!("Wrote it. To forecast a job, add its file to `{tune}`"));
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
        match source.to_str().filter(|name| name.parse::<fanout_store::RunId>().is_ok()) {
            _ if source.is_dir() => self.add_folder(source),
            Some(name) if !source.exists() => block_on(self.add_run(name)),
            _ => self.add_file(source),
        }
    }

    /// A folder may hold other files of the same kinds, so those that are no logs are passed over.
    fn add_folder(&mut self, folder: &Path) -> Result<(), Error> {
        let entries = fs::read_dir(folder).map_err(|cause| Error::unreadable(folder, &cause))?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let is_log = |path: &Path| {
            path.extension().is_some_and(|found| {
                EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known))
            })
        };
        for path in paths.iter().filter(|path| path.is_dir() || is_log(path)) {
            if let Err(error) = self.add(path) {
                warn(format_args!("passed over {error}"));
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Error> {
        if let Some(out) = &self.args.out {
            output::check_target(out, Some(path))?;
        }
        let (name, mut bytes) = (path.to_string_lossy(), Vec::new());
        let blame = |error: ReadError| Error::invalid(format_args!("{name}: {error}"));
        if path.metadata().is_ok_and(|file| file.len() > MAX_LOG_BYTES as u64) {
            return Err(blame(ReadError::TooLarge));
        }
        // A pipe has no length.
        let read = File::open(path)
            .and_then(|file| file.take(MAX_LOG_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|cause| Error::unreadable(path, &cause))?;
        self.evidence.add_log(&name, &bytes, self.args.time_unit).map_err(blame)
    }

    async fn add_run(&mut self, name: &str) -> Result<(), Error> {
        let archive = self.args.store.archive()?;
        let run = archive.find(name).await.map_err(|error| match error {
            HistoryError::Unknown { .. } => {
                Error::Invalid(format!("`{name}` is neither a file nor a stored run"))
            }
            _ => error.into(),
        })?;
        let history = journal::read(archive.store(), &run.id).await.map_err(Error::invalid)?;
        let record = archive.record(run).await?;
        self.evidence.add_run(record.run.id.as_str(), &record.events, history.plan.as_deref());
        Ok(())
    }
}

fn parse_unit(text: &str) -> Result<TimeUnit, &'static str> {
    match text {
        "s" => Ok(TimeUnit::Seconds),
        "ms" => Ok(TimeUnit::Milliseconds),
        _ => Err("expected `s` or `ms`"),
    }
}
