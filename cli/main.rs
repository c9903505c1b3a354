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

fn main() -> std::process::ExitCode {
    fanout_tools::supervisor::init();
    let command = commands::Command::try_parse().unwrap_or_else(|error| hint::guess(error).exit());
    // The usual limit is 1,024, or 256 on macOS, where this is the most that can be had.
    live::open_files::raise_limit(10_240);
    exit::conclude(command.run())
}
