//! `fanout runs`

use std::io::{self, IsTerminal};

use fanout_core::StopReason;
use fanout_history::{Found, Hit, Place, RunStatus, StoredRun};
use fanout_lab::words::{cost, counted};

use crate::output::{self, BOLD, BUSY, DIM, PLAIN, WARN, note};
use crate::views::stored::age;
use crate::views::table::{Table, cut};
use crate::{Exit, Outcome, hint, setup::StoreFlag};

/// How many runs a terminal is shown unless it asks for more.
const SCREENFUL: usize = 20;
const HITS_A_RUN: usize = 3;
const TITLE_WIDTH: usize = 48;

#[derive(clap::Args)]
pub struct Args {
    /// Only runs with this text in their goal, a label or an output, in any letter case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only the newest N [default: 20 on a terminal, otherwise all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlag,
}

impl Args {
    /// Cuts a list to its limit, and gives the advice to print after it.
    fn limit<T>(&self, runs: &mut Vec<T>) -> Option<String> {
        let is_read = !self.json && io::stdout().is_terminal();
        let (all, limit) = (runs.len(), self.limit.or(is_read.then_some(SCREENFUL))?);
        runs.truncate(limit);
        (all > limit)
            .then(|| format!("{limit} of {}; --limit {all} shows all", counted(all, "run")))
    }
}

pub async fn run(args: &Args) -> Outcome {
    let archive = args.store.archive()?;
    let advice = if let Some(text) = &args.search {
        let mut found = archive.search(text, HITS_A_RUN).await?;
        let advice = args.limit(&mut found);
        match &found[..] {
            _ if args.json => output::print_json(&found)?,
            [] => note("No stored run has that text."),
            found => found.iter().try_for_each(print_found)?,
        }
        advice
    } else {
        let mut runs = archive.list().await?;
        let advice = args.limit(&mut runs);
        match &runs[..] {
            _ if args.json => output::print_json(&runs)?,
            [] => note("No runs are stored. `fanout run` starts one."),
            runs => {
                output::print(table(runs).trim_end())?;
                let latest = runs.iter().find(|run| run.status == RunStatus::Interrupted);
                latest.inspect(|run| note(hint::resume(run.id.as_str())));
            }
        }
        advice
    };
    advice.into_iter().for_each(note);
    Ok(Exit::Success)
}

fn table(runs: &[StoredRun]) -> String {
    let heads = ["Run", "Status", "Started", "Agents", "Time", "Cost", "Goal"];
    let mut table = Table::new(heads).with_text_columns(heads.len());
    for run in runs {
        let earlier = run.heading.earlier_cost_usd;
        let figures = run.heading.summary.as_ref().map(|it| {
            let spent = cost(it.total_cost_usd.map(|latest| earlier + latest));
            [format!("{}/{}", it.agents.done, it.agents.total), it.elapsed.to_string(), spent]
        });
        let style = match run.status {
            RunStatus::Running => BUSY,
            RunStatus::Ended(StopReason::Done | StopReason::Pilot) => PLAIN,
            _ => WARN,
        };
        let cells = [run.id.to_string(), run.status.to_string(), age(run)];
        let cells = cells.into_iter().chain(figures.unwrap_or_default());
        table.row(style, cells.chain([cut(&run.heading.title, TITLE_WIDTH)]));
    }
    table.to_string()
}

fn print_found(Found { run, hits }: &Found) -> io::Result<()> {
    let title = cut(&run.heading.title, TITLE_WIDTH);
    let (id, status, age) = (&run.id, run.status, age(run));
    let mut text = format!("{BOLD}{id}{BOLD:#}  {DIM}{status}, {age}{DIM:#}  {title}");
    for hit in hits {
        text += &format!("\n  {DIM}{}:{DIM:#} {}", place(hit), hit.excerpt);
    }
    output::print(text)
}

fn place(hit: &Hit) -> String {
    match (hit.place, hit.label.as_ref().or(hit.agent.as_ref())) {
        (Place::Output, Some(agent)) => format!("output of {}", cut(agent, TITLE_WIDTH)),
        (Place::Output, None) => "final output".to_owned(),
        (Place::Label, _) => "label".to_owned(),
        (Place::Goal, _) => "goal".to_owned(),
    }
}
