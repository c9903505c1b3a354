//! The `fanout` command.
//!
//! Each of the [`commands`] has [`setup`] turn its flags and files into what the engine takes,
//! calls the engine (through [`live`], if the run is real), and gives the result to [`views`].

mod commands;
mod exit;
mod hint;
mod live;
mod output;
mod setup;
mod views;

use clap::Parser;
use exit::{Error, Exit, Outcome};
use rustix::process::{Resource, getrlimit, setrlimit};

fn main() -> std::process::ExitCode {
    let command = commands::Command::try_parse().unwrap_or_else(|error| hint::guess(error).exit());
    allow_open_files(10_240);
    exit::conclude(command.run())
}

/// An agent with a shell keeps four open, and the usual limit is 1,024, or 256 on macOS.
fn allow_open_files(wanted: u64) {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.current.map(|now| now.max(wanted).min(limit.maximum.unwrap_or(u64::MAX)));
    // A small job runs all the same.
    let _ = setrlimit(Resource::Nofile, limit);
}
