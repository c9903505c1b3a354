//! The lines that stay on the terminal, or go to a log.

use fanout_core::{CauseKind, Event, EventKind, NodeKind, RunState, StopReason, Summary};
use fanout_history::{Agent, Overview, Status, shown_line};
use fanout_lab::words::{compact, counted};
use fanout_report::facts;

use crate::output::{BAD, GOOD, WARN};

/// The most failures that are listed as a run ends.
const MAX_FAILURES: usize = 10;

/// The tokens, in and out, of the answers that came from earlier tries.
pub fn replayed_tokens(overview: &Overview) -> u64 {
    let replayed = overview.agents.iter().filter(|agent| agent.replayed);
    replayed.map(|agent| agent.tally.usage.input + agent.tally.usage.output).sum()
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
    let is_listed =
        |agent: &&Agent| agent.status == Status::Failed && agent.kind != NodeKind::Critic;
    let mut failed = overview.agents.iter().filter(is_listed);
    let line = |agent| format!("  {BAD}✗{BAD:#} {}", outcome(agent));
    let mut lines: Vec<String> = failed.by_ref().take(MAX_FAILURES).map(line).collect();
    let more = failed.count();
    lines.extend((more > 0).then(|| format!("    and {more} more")));
    lines
}

/// A whole run in one line, which begins with whatever went wrong.
pub fn summary(title: &str, overview: &Overview, summary: &Summary) -> String {
    let Summary { agents, stop_reason, .. } = *summary;
    let is_pilot = stop_reason == StopReason::Pilot;
    let detail = summary.stop_detail.as_ref().map(|detail| format!(": {}", shown_line(detail)));
    let stop = format!("stopped ({stop_reason}){}", detail.unwrap_or_default());
    let count = |count: u32, word| (count > 0).then(|| format!("{count} {word}"));
    let troubles = joined([
        (stop_reason != StopReason::Done && !is_pilot).then_some(stop),
        (summary.state == RunState::Compensated).then(|| "compensated".to_owned()),
        count(agents.failed, "FAILED"),
        count(agents.skipped, "skipped").filter(|_| !is_pilot),
    ]);
    let opening = match troubles.as_str() {
        "" => format!("{GOOD}✓ {title}{GOOD:#}"),
        _ => format!("{BAD}✗ {title} · {troubles}{BAD:#}"),
    };
    let replayed = match (count(agents.replayed, "replayed"), replayed_tokens(overview)) {
        (None, _) => String::new(),
        (Some(words), 0) => format!(" ({words})"),
        (Some(words), tokens) => format!(" ({words}, of {} tokens)", compact(tokens)),
    };
    let refused = counted(overview.refusals.len(), "command");
    let [input, output] = [summary.total_tokens_in, summary.total_tokens_out].map(compact);
    joined([
        Some(opening),
        Some(format!("{} of {} done{replayed}", agents.done, counted(agents.total, "agent"))),
        overview.refusals.first().map(|_| format!("{WARN}the guard refused {refused}{WARN:#}")),
        Some(format!("{} · {input} in, {output} out", summary.elapsed)),
        Some(facts::spent(summary.total_cost_usd)),
    ])
}

pub fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
