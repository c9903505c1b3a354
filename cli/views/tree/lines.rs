//! The lines that stay on the terminal, or go to a log.

use fanout_core::{NodeKind, RunState, StopReason, Summary};
use fanout_history::{Agent, CauseGroup, Overview, Status, group_by_cause, shown_line};
use fanout_lab::words::{compact, counted};
use fanout_report::facts;

use crate::output::{BAD, GOOD, WARN};

/// The most causes of failure that are listed, and the most agents that are named for each.
pub const MAX_CAUSES: usize = 10;
const MAX_LABELS: usize = 3;

/// The tokens, in and out, of the answers that came from earlier tries.
pub fn replayed_tokens(overview: &Overview) -> u64 {
    let replayed = overview.agents.iter().filter(|agent| agent.replayed);
    replayed.map(|agent| agent.tally.usage.input + agent.tally.usage.output).sum()
}

/// How an agent ended, with its cause or with what it used.
pub fn outcome(agent: &Agent) -> String {
    let Agent { label, tally, .. } = agent;
    match &agent.cause {
        Some(cause) => format!("{label} {}: {cause}", agent.status),
        None => {
            let tokens = compact(tally.usage.input + tally.usage.output);
            let cost = tally.cost.map(|cost| format!(", {cost}")).unwrap_or_default();
            format!("{label} {}: {}, {tokens} tokens{cost}", agent.status_text(), tally.elapsed)
        }
    }
}

/// The agents that failed, a line for each of the commonest causes.
pub fn failures(overview: &Overview) -> Vec<String> {
    let is_listed =
        |agent: &&Agent| agent.status == Status::Failed && agent.kind != NodeKind::Critic;
    let groups = group_by_cause(overview.agents.iter().filter(is_listed));
    let line = |CauseGroup { cause, agents }: &CauseGroup<'_>| {
        let labels: Vec<&str> = agents.iter().take(MAX_LABELS).map(|it| &*it.label).collect();
        let more = agents.len() - labels.len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        format!("  {BAD}✗{BAD:#} {}{more} failed: {cause}", labels.join(", "))
    };
    let mut lines: Vec<String> = groups.iter().take(MAX_CAUSES).map(line).collect();
    let others: usize = groups.iter().skip(MAX_CAUSES).map(|group| group.agents.len()).sum();
    lines.extend((others > 0).then(|| format!("    and {others} more, for other causes")));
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
        facts::doubtful(summary.doubtful_cost_usd),
    ])
}

pub fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
