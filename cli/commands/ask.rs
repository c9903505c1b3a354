//! `fanout ask`

use std::num::NonZeroU32;

use fanout_live::{Strategy, Tier};
use fanout_store::RunId;

use crate::live::{ForecastScope, Job, RunFlags};
use crate::setup::goal::{self, PlanningFlags};
use crate::{Error, Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// What you want done, or `-` to read it from standard input
    #[arg(required_unless_present = "earlier")]
    goal: Option<String>,
    /// How much work goes into it [default: normal, or ultra with --rounds or --tasks]
    #[arg(long, ignore_case = true)]
    mode: Option<Mode>,
    /// Follow up on the answer of this run [default: the latest in this folder]
    #[arg(long = "continue", value_name = "ID")]
    earlier: Option<Option<String>>,
    /// Let the planner see the results and add to them, for up to N rounds in all [default: 1]
    #[arg(long, value_name = "N", help_heading = "Planning")]
    rounds: Option<NonZeroU32>,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    planning: PlanningFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    /// One agent
    Normal,
    /// One agent at high effort
    Extended,
    /// Plan, show the forecast, and run the plan
    Ultra,
}

impl Args {
    fn tier(&self) -> Result<Tier, Error> {
        let wants_planner = self.rounds.is_some() || self.planning.tasks;
        match (self.mode, wants_planner) {
            (Some(Mode::Ultra), _) | (None, true) => Ok(Tier::Ultra(Strategy {
                form: self.planning.form(),
                rounds: self.rounds.unwrap_or(NonZeroU32::MIN),
            })),
            (_, true) => Err(Error::invalid("--rounds and --tasks need --mode ultra")),
            (Some(Mode::Extended), _) => Ok(Tier::Extended),
            (Some(Mode::Normal) | None, _) => Ok(Tier::Normal),
        }
    }

    /// The goal, and the run that `--continue` names. In `ask --continue GOAL`, it names none.
    fn goal_and_earlier(&self) -> Result<(String, Option<RunId>), Error> {
        let mut words = self.goal.iter().chain(self.earlier.iter().flatten());
        let goal = goal::read(words.next().map_or("", String::as_str))?;
        let earlier = words.next().map(|id| id.parse()).transpose();
        Ok((goal, earlier.map_err(Error::invalid)?))
    }
}

pub fn run(args: &Args) -> Outcome {
    let (tier, (goal, earlier)) = (args.tier()?, args.goal_and_earlier()?);
    let config = args.flags.load()?;
    let preview = args.planning.preview(&config)?;
    args.flags.execute(
        &config,
        Job::Goal(&goal),
        ForecastScope::Rounds(&preview),
        async |mut run| {
            let goal = match args.earlier {
                Some(_) => run.follow_up(&goal, earlier).await?,
                None => goal.clone(),
            };
            run.ask(&goal, tier).await
        },
    )
}
