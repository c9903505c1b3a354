//! `fanout init`

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use clap::ValueEnum;
use fanout_core::source::printable;

use crate::output::{self, DIM, GOOD};
use crate::{Error, Exit, Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// Which to write [default: all]
    #[arg(value_name = "TEMPLATE", ignore_case = true)]
    templates: Vec<Template>,
    /// The folder to write them in
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Template {
    /// One worker
    Single,
    /// Workers, a judge for each, and a synth
    Verify,
    /// A worker for each part, and a synth
    MapReduce,
    /// A task graph with acceptance and failure policies
    Tasks,
    /// A job's shape and a gateway, to forecast
    Scenario,
}

impl Template {
    /// Its file's name and text.
    fn file(self) -> (&'static str, &'static str) {
        macro_rules! file {
            ($name:literal) => {
                ($name, include_str!(concat!("../../templates/", $name)))
            };
        }
        match self {
            Self::Single => file!("single.json"),
            Self::Verify => file!("verify.json"),
            Self::MapReduce => file!("map-reduce.json"),
            Self::Tasks => file!("tasks.json"),
            Self::Scenario => file!("scenario.toml"),
        }
    }
}

pub fn run(args: &Args) -> Outcome {
    let templates = match &*args.templates {
        [] => Template::value_variants(),
        named => named,
    };
    let folder = args.dir.clone().unwrap_or_default();
    fs::create_dir_all(&folder).map_err(|cause| Error::unwritable(&folder, &cause))?;
    for (name, text) in templates.iter().map(|template| template.file()) {
        let path = folder.join(name);
        let shown = printable(&path.to_string_lossy()).into_owned();
        match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
            Ok(()) => output::note(format_args!("{GOOD}wrote{GOOD:#} {shown}")),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                output::note(format_args!("{DIM}kept{DIM:#}  {shown}, which already exists"));
            }
            Err(cause) => return Err(Error::unwritable(&path, &cause)),
        }
    }
    output::note("Each file begins with the commands that forecast and run it.");
    Ok(Exit::Success)
}
