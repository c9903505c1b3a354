//! What `plan` and `ask` share: the goal, and what is shown of the plan that it leads to.

use std::collections::HashSet;
use std::io;

use fanout_core::plan::Plan;
use fanout_core::source::{Source, printable};
use fanout_job::list_price;
use fanout_lab::words::{compact, cost, counted};
use fanout_lab::{Environment, Overrides, Row, Scenario, SweepSetting, simulate};
use fanout_live::{Config, Form};

use crate::{Error, output};

const SEEDS: u64 = 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Planning")]
pub struct PlanningFlags {
    /// Ask the planner for a task graph, in place of phases
    #[arg(long)]
    pub tasks: bool,
    /// The preset or scenario file that the plan's forecast assumes
    #[arg(long, value_name = "PRESET|FILE")]
    gateway: Option<String>,
}

impl PlanningFlags {
    pub fn form(&self) -> Form {
        if self.tasks { Form::Tasks } else { Form::Phases }
    }

    pub fn preview(&self, config: &Config) -> Result<Preview, Error> {
        let gateway = self.gateway.as_deref().map(Environment::named).transpose()?;
        let overrides = Overrides { config: Some(config.clone()), gateway, ..Overrides::default() };
        let unplanned = Source::new("plan.json", r#"{"goal": "unknown"}"#);
        let is_assumed =
            config.model.as_deref().and_then(list_price).is_none() && config.price.is_empty();
        Ok(Preview {
            scenario: Scenario::parse(&unplanned, &overrides)?,
            assumed: match (&self.gateway, is_assumed) {
                (None, true) => "agents, limits and prices",
                (None, false) => "agents and limits",
                (Some(_), _) => "agents",
            },
        })
    }
}

/// The GOAL argument, where `-` means standard input.
pub fn read(argument: &str) -> Result<String, Error> {
    let goal = match argument {
        "-" => Source::read("standard input", Ok(io::stdin()))?.text().to_owned(),
        text => text.to_owned(),
    };
    match goal.trim() {
        "" => Err(Error::invalid("the goal is blank: say what you want done")),
        goal => Ok(goal.to_owned()),
    }
}

/// Forecasts plans as a planner writes them.
pub struct Preview {
    scenario: Scenario,
    /// What typical figures stand in for.
    assumed: &'static str,
}

impl Preview {
    /// Notes one line on the agents of a round, and one on their time and cost.
    pub fn show(&self, round: &Plan) {
        let settings = &self.scenario.settings;
        let job = self.scenario.experiment(&standing_alone(round));
        let runs = simulate(&job, settings, 1..1 + SEEDS, &|| {});
        let row = Row::of(SweepSetting::from(settings), &runs);
        let tokens =
            runs.iter().map(|run| run.summary.total_tokens_in + run.summary.total_tokens_out);
        let (tokens, cost) = (compact(tokens.sum::<u64>() / SEEDS), cost(row.cost_usd));
        let (time, assumed) =
            (format!("{} ({} at p95)", row.elapsed.p50, row.elapsed.p95), self.assumed);
        output::note(format_args!("planned: {}", printable(&agents_by_role(round))));
        output::note(format_args!(
            "forecast: {time}, {tokens} tokens, {cost}, assuming typical {assumed}"
        ));
    }
}

/// As in `3 workers, 3 judges, 1 synth`.
fn agents_by_role(plan: &Plan) -> String {
    let (roles, mut seen) = (|| plan.agents().map(|agent| agent.role()), HashSet::new());
    let counts = roles().filter(|role| seen.insert(*role));
    let counts = counts.map(|role| counted(roles().filter(|it| *it == role).count(), role));
    counts.collect::<Vec<_>>().join(", ")
}

/// A round without its inputs from earlier ones, which have ended.
fn standing_alone(round: &Plan) -> Plan {
    let own: HashSet<_> = round.agents().map(|agent| &agent.id).collect();
    let mut plan = round.clone();
    plan.agents_mut().for_each(|agent| agent.inputs_from.retain(|id| own.contains(id)));
    plan
}
