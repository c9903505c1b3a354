//! Runs that are killed at random steps and resumed, in virtual time.
//!
//! The real coordinator makes the decisions. Around it are a simulated gateway, runners whose
//! replies depend only on what they are asked, and a store that writes a little late.

mod jobs;
mod process;
mod runner;
mod world;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use fanout_core::{RunState, StopReason, Summary, Usd};

use self::jobs::Job;
use self::process::Process;
use self::world::World;
use super::dice::Dice;

/// A job, and the steps at which its tries die.
#[derive(Debug)]
pub struct CrashTrial {
    seed: u64,
    job: Job,
}

/// What a try that ran to its end came to.
#[derive(Debug)]
struct Ending {
    summary: Summary,
    /// The answer of each agent that gave one.
    answers: BTreeMap<Arc<str>, Arc<str>>,
    product: String,
    steps: u32,
}

impl CrashTrial {
    /// A plan, a task graph, a script or a goal, with tools, worktrees, critics and failures.
    pub fn new(seed: u64) -> Self {
        Self { seed, job: Job::draw(&mut Dice::new(seed, "crash")) }
    }

    /// Runs the job whole, and then again with kills. Returns how many tries were killed.
    ///
    /// # Panics
    /// If the kills change the result, or anything that was stored is bought or done again.
    pub fn check(&self) -> u32 {
        let mut dice = Dice::new(self.seed, "kills");
        let whole = Process::start(&self.job, &mut World::new(&self.job), None).run(u32::MAX);
        let whole = whole.expect("nothing kills it");
        let cost = whole.summary.total_cost_usd.unwrap_or_default().dollars();
        let budget = dice.maybe(0.3, |dice| Usd::from(cost * dice.spread(0.5, 20.0)));

        let (mut world, mut kills) = (World::new(&self.job), 0);
        let resumed = loop {
            let steps = if kills < 5 { dice.whole(0, whole.steps / 2) } else { u32::MAX };
            match Process::start(&self.job, &mut world, budget).run(steps) {
                Some(ending) => break ending,
                None => kills += 1,
            }
            world.store_some(&mut dice);
            if world.history().state == RunState::Compensated {
                return kills;
            }
        };
        assert!(budget.is_none_or(|budget| world.billed() <= budget), "the budget was passed");
        // Which tasks finish before a failure stops the rest is a matter of timing.
        if whole.summary.stop_reason == StopReason::Done && budget.is_none() {
            assert_eq!((&resumed.answers, &resumed.product), (&whole.answers, &whole.product));
            world.check_merges(resumed.answers.keys());
        }
        kills
    }
}

impl fmt::Display for CrashTrial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {}: {:?}", self.seed, self.job)
    }
}
