//! A real run's result: stdout, advice on stderr, and the exit code.

use std::io::{self, IsTerminal, Write};

use fanout_core::source::printable;
use fanout_core::{RunState, StopReason};
use fanout_live::{Refusal, Report, Unmerged};

use crate::output::{self, BAD, note};
use crate::{Error, Exit, Outcome, hint};

/// `is_kept` says whether the store outlives this process.
pub fn present(report: &Report, json: bool, is_kept: bool) -> Outcome {
    let exit = exit_code(report);
    tool_notes(report).iter().for_each(note);
    if let Some(error) = &report.store_error {
        note(format_args!(
            "{BAD}error{BAD:#}: this try was not fully stored: {}",
            printable(error)
        ));
    }
    if report.summary.state == RunState::Escalated && is_kept {
        note(format_args!(
            "To see what waits for you, run {}",
            hint::on_store(&["review", &report.id])
        ));
    }
    if exit != Exit::Success && is_kept && report.summary.state != RunState::Compensated {
        note(match report.summary.stop_reason {
            StopReason::Budget => {
                hint::resume_with_budget(&report.id, report.summary.budget_to_finish)
            }
            _ => hint::resume(&report.id),
        });
    }
    let printed = if json { output::print_json(report) } else { print_text(&report.final_output) };
    match printed {
        // After a hangup there may be no terminal to print to.
        Err(_) if exit == Exit::Cancelled => Ok(exit),
        // A reader that left early must not turn a failed run into a success.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Output(error)),
        _ => Ok(exit),
    }
}

/// The commands that the guard refused, the changes that were not merged, and lost work.
pub fn tool_notes(report: &Report) -> Vec<String> {
    let shown = |agent: &str| {
        let label = report.result(agent).and_then(|result| result.label.as_deref());
        label.unwrap_or(agent).to_owned()
    };
    let refused = report.guard_refusals.iter().map(|Refusal { agent, command, reason }| {
        format!("The guard refused `{command}` from {}: {reason}", shown(agent))
    });
    let unmerged = report.unmerged.iter().map(|Unmerged { agent, place }| {
        let whose = agent.as_deref().map_or("an earlier run".into(), shown);
        format!("Changes by {whose} were not merged, and are in {place}")
    });
    let notes =
        refused.chain(unmerged).chain(report.lost_work.iter().flat_map(super::lost_work::lines));
    notes.map(|note| printable(&note).into_owned()).collect()
}

fn exit_code(report: &Report) -> Exit {
    let is_whole = report.summary.agents.lost() == 0 && report.store_error.is_none();
    match report.summary.stop_reason {
        StopReason::Done if is_whole => Exit::Success,
        StopReason::Suspended | StopReason::Escalated => Exit::Suspended,
        StopReason::Cancelled => Exit::Cancelled,
        _ => Exit::Failed,
    }
}

/// A pipe gets the exact text. A terminal gets it without control sequences or credentials.
fn print_text(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let shown = match stdout.is_terminal() {
        true => &fanout_history::shown(text),
        false => text,
    };
    let ending = if shown.is_empty() || shown.ends_with('\n') { "" } else { "\n" };
    write!(stdout, "{shown}{ending}")
}
