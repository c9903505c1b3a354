//! Checks every invariant on many hostile trials.
//!
//! `cargo bench -p fanout-lab --bench soak` runs 100,000 seeds, and `-- SEED` replays one alone.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use fanout_core::Settings;
use fanout_testkit::trial::Trial;
use rayon::prelude::*;

const SEEDS: u64 = 100_000;

fn failure(seed: u64) -> Option<String> {
    let trial = Trial::hostile(seed);
    let fault = match catch_unwind(AssertUnwindSafe(|| trial.check())) {
        Ok(checked) => checked.err()?.to_string(),
        Err(_) => "it panicked".to_owned(),
    };
    let Settings { policy, concurrency, .. } = trial.settings;
    Some(format!("seed {seed}: {fault}\n  {policy} at concurrency {concurrency}: {trial}"))
}

fn main() -> ExitCode {
    let only = std::env::args().find_map(|argument| argument.parse::<u64>().ok());
    let seeds = only.map_or(0..SEEDS, |seed| seed..seed + 1);
    let failures: Vec<_> = seeds.clone().into_par_iter().filter_map(failure).collect();
    failures.iter().for_each(|failure| println!("{failure}"));
    println!("{} of {} seeds broke an invariant", failures.len(), seeds.count());
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
