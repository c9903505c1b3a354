//! A run and its agents in words, the same on a page, in Markdown and in a terminal.

use fanout_core::{Micros, StopReason, Usd};
use fanout_history::{Agent, Overview, RunRecord, RunStatus};
use fanout_lab::words::{compact, cost, counted, grouped};

/// One of the figures that matter most.
pub struct Figure {
    /// What it measures.
    pub name: &'static str,
    /// The figure.
    pub value: String,
    /// A few more words.
    pub note: String,
    pub(crate) is_alarming: bool,
}

impl Figure {
    pub(crate) fn new(name: &'static str, value: impl ToString, note: impl Into<String>) -> Self {
        Self { name, value: value.to_string(), note: note.into(), is_alarming: false }
    }
}

/// The headings of [`agent_figures`].
pub const AGENT_FIGURES: [&str; 6] = ["Turns", "Tools", "In", "Out", "Cost", "Time"];

/// What an agent has used until `now`.
pub fn agent_figures(agent: &Agent, now: Micros) -> [String; 6] {
    [
        agent.tally.turns.to_string(),
        agent.tool_calls.to_string(),
        compact(agent.tally.usage.input),
        compact(agent.tally.usage.output),
        cost(agent.tally.cost),
        agent.elapsed(now).to_string(),
    ]
}

/// The same with its model and its use of the cache, as phrases.
pub fn agent_details(agent: &Agent, now: Micros) -> Vec<String> {
    let usage = agent.tally.usage;
    let written = match usage.cache_write {
        0 => String::new(),
        tokens => format!(", {} written", compact(tokens)),
    };
    vec![
        agent.model.clone(),
        counted(agent.tally.turns, "turn"),
        counted(agent.tool_calls, "tool call"),
        format!("{} in ({} cached{written})", compact(usage.input), compact(usage.cached)),
        format!("{} out", compact(usage.output)),
        spent(agent.tally.cost),
        agent.elapsed(now).to_string(),
    ]
}

/// A cost that stands among other figures, with no heading.
pub fn spent(cost: Option<Usd>) -> String {
    cost.map_or("cost unknown".to_owned(), |cost| cost.to_string())
}

/// What may have been billed beyond the known cost, if anything.
pub fn doubtful(cost: Usd) -> Option<String> {
    (cost > Usd::ZERO).then(|| format!("up to {cost} more in doubt"))
}

/// What is spent of each budget that the run has, over all its tries.
pub fn budgets(overview: &Overview) -> Vec<String> {
    let (budget, spent) = (overview.budget, overview.all_tries);
    let dollars = budget.usd.map(|usd| format!("{} of {usd}", spent.priced));
    let dollars = dollars.into_iter().flat_map(|it| [Some(it), doubtful(spent.doubtful)]).flatten();
    let tokens = (budget.tokens)
        .map(|tokens| format!("{} of {} tokens out", compact(spent.usage.output), compact(tokens)));
    dollars.chain(tokens).collect()
}

/// Where a run stands, in a sentence.
pub fn headline(record: &RunRecord) -> String {
    let (counts, time) = (record.overview.counts(), record.overview.now);
    let agents = format!("{} of {}", counts.done, counted(counts.total, "agent"));
    let stopped = match record.run.status {
        RunStatus::Running => return format!("Running for {time}, with {agents} done."),
        RunStatus::Ended(StopReason::Done) => return format!("{agents} done in {time}."),
        RunStatus::Interrupted => "Interrupted".to_owned(),
        RunStatus::Ended(reason) => format!("Stopped ({})", RunStatus::Ended(reason)),
    };
    format!("{stopped} after {time}, with {agents} done.")
}

/// What a run was for, when and where it ran, and why it stopped.
pub fn circumstances(record: &RunRecord) -> Vec<String> {
    let (heading, overview) = (&record.run.heading, &record.overview);
    let began = jiff::Timestamp::from_millisecond(heading.unix_ms).ok();
    let began = began.filter(|_| heading.unix_ms > 0).map(|time| {
        let verb = match overview.tries {
            ..=1 => "Started".to_owned(),
            tries => format!("Try {tries} started"),
        };
        let place = heading.folder.as_ref().map(|it| format!(" in {it}"));
        let time = time.strftime("%Y-%m-%d %H:%M:%S UTC");
        format!("{verb} {time}{}", place.unwrap_or_default())
    });
    let detail = overview.summary.as_ref().and_then(|it| it.stop_detail.as_ref());
    let title = Some(heading.title.clone()).filter(|title| !title.is_empty());
    let detail = detail.map(|detail| format!("Why it stopped: {detail}"));
    title.into_iter().chain(detail).chain(began).collect()
}

/// A run's main figures. Calls, tokens and cost are those of all its tries.
pub fn figures(overview: &Overview) -> Vec<Figure> {
    let (counts, totals) = (overview.counts(), overview.all_tries);
    let others =
        [(counts.failed, "failed"), (counts.skipped, "unfinished"), (counts.replayed, "replayed")];
    let others = others.iter().filter(|(count, _)| *count > 0);
    let others: Vec<String> = others.map(|(n, word)| format!("{n} {word}")).collect();
    let agents = format!("{} of {}", counts.done, counts.total);
    let mut spending = budgets(overview);
    if overview.tries > 1 {
        spending.push(format!("over {} tries", overview.tries));
    }
    let (calls, usage) = (totals.calls, totals.usage);
    let mishaps =
        format!("{} throttled, {} failed", grouped(calls.throttled), grouped(calls.failed));
    vec![
        Figure {
            is_alarming: counts.failed + counts.skipped > 0,
            ..Figure::new("Agents done", agents, others.join(", "))
        },
        Figure::new("Time", overview.now, format!("up to {} at once", overview.ceiling)),
        Figure::new("Cost", cost(totals.cost()), spending.join(", ")),
        Figure::new("Calls", grouped(calls.sent), mishaps),
        Figure::new("Tokens in", compact(usage.input), format!("{} cached", compact(usage.cached))),
        Figure::new("Tokens out", compact(usage.output), ""),
    ]
}
