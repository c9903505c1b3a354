//! The lines that stay on the terminal, or go to a log.

use fanout_core::{CauseKind, Event, EventKind, NodeKind, RunState, StopReason, Summary};
use fanout_history::{Agent, Overview, Status, shown_line};
use fanout_lab::words::{compact, counted};

use crate::output::{BAD, GOOD, WARN};

/// The most failures that are listed as a run ends.
const MAX_FAILURES: usize = 10;

pub fn latest_note(overview: &Overview) -> Option<&str> {
    overview.notes.last().map(|(_, note)| note.as_str())
}

/// The tokens, in and out, of the answers that came from earlier tries.
pub fn replayed_tokens(overview: &Overview) -> u64 {
    let replayed = overview.agents.iter().filter(|agent| agent.replayed);
    replayed.map(|agent| agent.tally.usage.input + agent.tally.usage.output).sum()
}

pub fn warning(text: &str) -> String {
    format!("{WARN}warning{WARN:#}: {text}")
}

/// The plain line for an event, if it is worth one.
pub fn step(overview: &Overview, Event { kind, at }: &Event) -> Option<String> {
    let agent = kind.agent().and_then(|key| overview.agent(key));
    let line = match (kind, agent) {
        (EventKind::PhaseStart { title, .. }, _) => shown_line(title),
        // The closing line counts those that a stop leaves waiting.
        (EventKind::AgentSkipped { cause, .. }, _) if cause.kind == CauseKind::Stopped => {
            return None;
        }
        (EventKind::AgentEnd { .. } | EventKind::AgentSkipped { .. }, Some(agent)) => {
            format!("  {}", outcome(agent))
        }
        (EventKind::AttemptFailed { attempt, cause, .. }, Some(agent)) => {
            format!("  {} failed attempt {attempt}: {}", agent.label, shown_line(&cause.message))
        }
        _ => return None,
    };
    Some(format!("{at:>7}  {line}"))
}

fn outcome(agent: &Agent) -> String {
    let Agent { label, tally, .. } = agent;
    match &agent.cause {
        Some(cause) => format!("{label} {}: {cause}", agent.status),
        None => {
            let tokens = compact(tally.usage.input + tally.usage.output);
            let cost = tally.cost.map(|cost| format!(", {cost}")).unwrap_or_default();
            format!("{label} {}: {}, {tokens} tokens{cost}", agent.standing(), tally.elapsed)
        }
    }
}

/// The first few agents that failed, each with its cause.
pub fn failures(overview: &Overview) -> Vec<String> {
    let mut failed = overview
        .agents
        .iter()
        .filter(|agent| agent.status == Status::Failed && agent.kind != NodeKind::Critic);
    let mut lines: Vec<String> = failed
        .by_ref()
        .take(MAX_FAILURES)
        .map(|agent| format!("  {BAD}✗{BAD:#} {}", outcome(agent)))
        .collect();
    let more = failed.count();
    lines.extend((more > 0).then(|| format!("    and {more} more")));
    lines
}

/// A whole run in one line, which begins with whatever went wrong.
pub fn summary(
    title: &str,
    summary: &Summary,
    replayed_tokens: u64,
    guard_refusals: usize,
) -> String {
    let agents = summary.agents;
    let is_pilot = summary.stop_reason == StopReason::Pilot;
    let stop = (summary.stop_reason != StopReason::Done && !is_pilot).then(|| {
        match &summary.stop_detail {
            Some(detail) => format!("stopped ({}): {}", summary.stop_reason, shown_line(detail)),
            None => format!("stopped ({})", summary.stop_reason),
        }
    });
    let count = |count: u32, word| (count > 0).then(|| format!("{count} {word}"));
    let troubles: Vec<String> = [
        stop,
        (summary.state == RunState::Compensated).then(|| "compensated".to_owned()),
        count(agents.failed, "FAILED"),
        count(agents.skipped, "skipped").filter(|_| !is_pilot),
    ]
    .into_iter()
    .flatten()
    .collect();
    let opening = match troubles.as_slice() {
        [] => format!("{GOOD}✓ {title}{GOOD:#}"),
        _ => format!("{BAD}✗ {title} · {}{BAD:#}", troubles.join(" · ")),
    };
    let replayed = count(agents.replayed, "replayed")
        .map(|words| match replayed_tokens {
            0 => format!(" ({words})"),
            tokens => format!(" ({words}, of {} tokens)", compact(tokens)),
        })
        .unwrap_or_default();
    let parts = [
        Some(opening),
        Some(format!("{} of {} done{replayed}", agents.done, counted(agents.total, "agent"))),
        (guard_refusals > 0).then(|| {
            format!("{WARN}the guard refused {}{WARN:#}", counted(guard_refusals, "command"))
        }),
        Some(summary.elapsed.to_string()),
        Some(format!(
            "{} in, {} out",
            compact(summary.total_tokens_in),
            compact(summary.total_tokens_out)
        )),
        Some(
            summary
                .total_cost_usd
                .map_or_else(|| "cost unknown".to_owned(), |cost| cost.to_string()),
        ),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
