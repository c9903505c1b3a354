//! `fanout review`

use std::io;

use fanout_core::plan::FINAL_REVIEW;
use fanout_core::source::{printable, quoted};
use fanout_history::{shown, shown_line};
use fanout_live::review::{self, Decision, Waiting};
use fanout_store::RunId;
use serde_json::json;

use crate::output::{self, BAD, BOLD, DIM, GOOD, note};
use crate::{Error, Exit, Outcome, hint, setup::StoreFlag};

#[derive(clap::Args)]
pub struct Args {
    /// The run: the start of its id
    id: String,
    /// Accept the work as it is
    #[arg(long, group = "decision")]
    approve: bool,
    /// Turn the work down; the next attempt is told the reason
    #[arg(long, value_name = "REASON", group = "decision")]
    reject: Option<String>,
    /// The task to show or decide, if several wait; may be repeated
    #[arg(long, value_name = "ID")]
    task: Vec<String>,
    /// Decide all that waits
    #[arg(long, conflicts_with = "task", requires = "decision")]
    all: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlag,
}

impl Args {
    fn decision(&self) -> Result<Option<Decision>, Error> {
        match self.reject.as_deref().map(str::trim) {
            Some("") => Err(Error::invalid("the reason is blank: say what must change")),
            Some(reason) => Ok(Some(Decision::Reject(reason.to_owned()))),
            None => Ok(self.approve.then_some(Decision::Approve)),
        }
    }

    /// The part of what waits that the flags name.
    fn chosen(&self, mut waiting: Vec<Waiting>) -> Result<Vec<Waiting>, Error> {
        let names: Vec<_> = waiting.iter().map(|work| quoted(&work.task)).collect();
        let (id, names) = (&self.id, names.join(", "));
        let is_deciding = self.approve || self.reject.is_some();
        let unknown = self.task.iter().find(|task| waiting.iter().all(|it| it.task != **task));
        let mistake = match (waiting.len(), unknown) {
            (0, _) if is_deciding => format!("nothing in run {id} waits for review"),
            (1.., Some(task)) => {
                format!("{} does not wait for review; what does is {names}", quoted(task))
            }
            (2.., _) if is_deciding && self.task.is_empty() && !self.all => {
                format!("several tasks wait: {names}; name one with --task, or pass --all")
            }
            _ => {
                waiting.retain(|work| self.task.is_empty() || self.task.contains(&work.task));
                return Ok(waiting);
            }
        };
        Err(Error::Invalid(mistake))
    }
}

pub async fn run(args: &Args) -> Outcome {
    let (archive, decision) = (args.store.archive()?, args.decision()?);
    let (store, id) = (archive.store(), &archive.find(&args.id).await?.id);
    let work = args.chosen(review::waiting(store, id).await.map_err(Error::invalid)?)?;
    if let Some(decision) = &decision {
        review::decide(store, id, &work, decision).await.map_err(Error::invalid)?;
    }
    match &decision {
        None if args.json => output::print_json(&json!({"id": id.as_str(), "waiting": work}))?,
        None => show(id, &work)?,
        Some(decision) => confirm(id, &work, decision, args.json)?,
    }
    Ok(Exit::Success)
}

fn show(id: &RunId, waiting: &[Waiting]) -> io::Result<()> {
    for Waiting { task, goal, text, cause, held } in waiting {
        let name = if task == FINAL_REVIEW { "the combined output" } else { task };
        let asked = shown_line(goal.trim().lines().next().unwrap_or_default());
        output::print(format_args!("{BOLD}{}{BOLD:#}  {DIM}{asked}{DIM:#}", printable(name)))?;
        if let Some(cause) = cause {
            output::print(format_args!("{BAD}failed{BAD:#}: {}", shown_line(&cause.message)))?;
        }
        let none = "(It left no answer. Either decision has it try again.)";
        for line in shown(if text.is_empty() { none } else { text }).lines() {
            output::print(format_args!("  {line}"))?;
        }
        if let Some(held) = held {
            let patch = printable(&held.patch);
            output::print(format_args!("Approval merges the changes in {patch}"))?;
        }
        output::print("")?;
    }
    let Some(first) = waiting.first() else {
        return output::print(format_args!("Nothing in run {id} waits for review."));
    };
    let approve = hint::on_store(&["review", id.as_str(), "--task", &first.task, "--approve"]);
    note(format_args!("Decide with {approve}, or with `--reject REASON` in place of `--approve`"));
    Ok(())
}

fn confirm(id: &RunId, decided: &[Waiting], decision: &Decision, json: bool) -> io::Result<()> {
    let (style, word) = match decision {
        Decision::Approve => (GOOD, "approved"),
        Decision::Reject(_) => (BAD, "rejected"),
    };
    let tasks: Vec<_> = decided.iter().map(|work| &*work.task).collect();
    if json {
        output::print_json(&json!({"id": id.as_str(), word: tasks}))?;
    } else {
        output::print(format_args!("{style}{word}{style:#} {}", printable(&tasks.join(", "))))?;
    }
    note(format_args!("To go on, repeat the run's command with --id {id}"));
    Ok(())
}
