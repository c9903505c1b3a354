//! `fanout remove`

use fanout_core::Micros;
use fanout_core::source::Time;
use fanout_history::{RunStatus, StoredRun};
use fanout_store::RunId;
use serde_json::json;

use crate::output::{self, note};
use crate::{Error, Exit, Outcome, hint, setup::StoreFlag};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("which").required(true)))]
pub struct Args {
    /// The runs, each by its whole id
    #[arg(value_name = "ID", group = "which")]
    ids: Vec<RunId>,
    /// Every run that ended longer ago than this, such as `30d` or `12h`
    #[arg(long, value_name = "AGE", group = "which", value_parser = parse_age)]
    older_than: Option<Micros>,
    /// List what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the ids as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlag,
}

impl Args {
    /// The runs to remove. A mistake in any id leaves all in place.
    fn chosen(&self, mut runs: Vec<StoredRun>) -> Result<Vec<RunId>, Error> {
        for id in &self.ids {
            let mistake = match runs.iter().find(|run| run.id == *id) {
                None => format!(
                    "there is no run `{id}`; give its whole id, as {} does",
                    hint::on_store(&["runs"])
                ),
                Some(run) if run.status == RunStatus::Running => {
                    format!(
                        "run {id} is running; {} stops it",
                        hint::on_store(&["abort", id.as_str()])
                    )
                }
                Some(_) => continue,
            };
            return Err(Error::Invalid(mistake));
        }
        runs.retain(|run| match self.older_than {
            Some(age) => idle_time(run).is_some_and(|idle| idle > age),
            None => self.ids.contains(&run.id),
        });
        Ok(runs.into_iter().map(|run| run.id).collect())
    }
}

pub async fn run(args: &Args) -> Outcome {
    let archive = args.store.archive()?;
    let (mut removed, mut exit) = (Vec::new(), Exit::Success);
    for id in args.chosen(archive.list().await?)? {
        if !args.dry_run
            && let Err(error) = archive.store().remove(&id).await
        {
            note(format_args!("Run {id} was not removed: {error}"));
            exit = Exit::Failed;
        } else {
            removed.push(id.to_string());
        }
    }
    let verb = if args.dry_run { "Would remove" } else { "Removed" };
    if args.json {
        output::print_json(&json!({"removed": removed, "dryRun": args.dry_run}))?;
    } else if removed.is_empty() {
        note("Nothing was removed.");
    } else {
        for id in removed {
            output::print(format_args!("{verb} {id}"))?;
        }
    }
    Ok(exit)
}

/// The time since a run ended, if that is known.
fn idle_time(run: &StoredRun) -> Option<Micros> {
    let heading = &run.heading;
    let is_known = run.status != RunStatus::Running && heading.unix_ms > 0;
    let since_start =
        u64::try_from(jiff::Timestamp::now().as_millisecond() - heading.unix_ms).ok()?;
    let lasted = heading.summary.as_ref().map(|summary| summary.elapsed);
    is_known.then(|| Micros::millis(since_start) - lasted.unwrap_or_default())
}

/// Elsewhere a bare number is seconds. Here it would more likely be meant as days.
fn parse_age(text: &str) -> Result<Micros, String> {
    if !text.trim().ends_with(char::is_alphabetic) {
        return Err("give a unit, as in `30d` or `12h`".to_owned());
    }
    let time = text.parse::<Time>().map_err(|error| error.to_string())?;
    Ok(time.0)
}
