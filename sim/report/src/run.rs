//! The report of a stored run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fanout_core::{Micros, Usage, Usd};
use fanout_history::{Agent, Phase, RunRecord, Status};
use fanout_lab::words::{compact, cost, counted, grouped};

use crate::facts::{self, AGENT_FIGURES};
use crate::{Block, Branch, Page, Section, Table, Trace};

/// The most text that a page shows of one output, and of all.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const MAX_PAGE_BYTES: usize = 32 << 20;
const MAX_NOTES: usize = 500;
/// How many of the latest tries that made calls are charted.
const MAX_TRIES: usize = 3;
/// The most rows in a table of costs.
const MAX_ROWS: usize = 10;
/// A run with more agents than this opens with its phases folded.
const MAX_UNFOLDED: usize = 30;

/// The page of a run: its summary, every output, and where the time and the money went.
pub fn run_page(record: &RunRecord) -> Page {
    let latest = Trace::of(record.latest_events());
    let output = &record.output.final_output;
    let output = (!output.is_empty()).then(|| Block::File {
        name: "Final output".to_owned(),
        text: clipped(output, MAX_OUTPUT_BYTES),
    });
    let work = output
        .into_iter()
        .chain(tree(record).map(Block::Tree))
        .chain(latest.loss_table().map(Block::Table))
        .chain(notes(record));
    let mut sections = vec![Section::new("The work", work)];
    sections.extend(time(record));
    sections.push(Section::new("Where the money went", money(record)));
    Page {
        kind: "run",
        subject: record.run.id.to_string(),
        headline: facts::headline(record),
        summary: facts::circumstances(record),
        tiles: facts::figures(&record.overview),
        sections,
    }
}

fn tree(record: &RunRecord) -> impl Iterator<Item = Branch> {
    let overview = &record.overview;
    let listed = overview.listed().count();
    let room = (MAX_PAGE_BYTES / listed.max(1)).min(MAX_OUTPUT_BYTES);
    let leaf = move |agent: &Agent| {
        let output = clipped(record.output_of(agent), room);
        let cause = agent.cause.as_ref().map(|cause| format!("No answer: {cause}\n\n"));
        let details = facts::agent_details(agent, overview.now).join(" · ");
        Branch {
            name: agent.label.clone(),
            note: format!("{} · {details}", agent.standing()),
            is_alarming: agent.cause.is_some(),
            text: (cause.unwrap_or_default() + &output).trim_end().to_owned(),
            ..Branch::default()
        }
    };
    let branch = move |phase: &Phase| {
        let agents = overview.agents_in(phase);
        let done = agents.clone().filter(|it| it.status == Status::Done).count();
        let children: Vec<Branch> = agents.map(leaf).collect();
        Branch {
            name: phase.title.clone(),
            note: format!("{done} of {} done", children.len()),
            is_alarming: children.iter().any(|child| child.is_alarming),
            is_open: listed <= MAX_UNFOLDED,
            text: String::new(),
            children,
        }
    };
    let branches = overview.phases.iter().map(branch);
    branches.filter(|phase| !phase.children.is_empty())
}

fn clipped(text: &str, bytes: usize) -> String {
    match text.split_at(text.floor_char_boundary(bytes)) {
        (whole, "") => whole.to_owned(),
        (start, _) => format!("{start}\n[cut here; `fanout show` has the rest]"),
    }
}

fn notes(record: &RunRecord) -> Option<Block> {
    let notes = &record.overview.notes;
    let lines = notes.iter().take(MAX_NOTES);
    let mut text: String = lines.map(|(at, note)| format!("{at:>7}  {note}\n")).collect();
    text.extend((notes.len() > MAX_NOTES).then_some("[cut here]"));
    (!notes.is_empty()).then(|| Block::File {
        name: format!("Log and warnings: {}", counted(notes.len(), "line")),
        text,
    })
}

/// A section for each try that made calls, the latest first.
fn time(record: &RunRecord) -> impl Iterator<Item = Section> {
    let tries: Vec<_> = (1..).zip(record.tries()).collect();
    let traces = (tries.into_iter().rev()).map(|(number, events)| (number, Trace::of(events)));
    let section = |(number, trace): (u32, Trace)| {
        let title = match record.overview.tries {
            ..=1 => "Where the time went".to_owned(),
            _ => format!("Where the time went in try {number}"),
        };
        let charts = [trace.timeline(), trace.occupancy()].map(Block::Chart);
        let blocks = charts.into_iter().chain([Block::Table(trace.time_table())]);
        Section::new(title, blocks.chain(trace.latency()))
    };
    let busy = traces.filter(|(_, trace)| !trace.calls.is_empty());
    busy.take(MAX_TRIES).map(section)
}

fn money(record: &RunRecord) -> Vec<Block> {
    let overview = &record.overview;
    let agents = || overview.listed();
    let title_of = |agent: &Agent| overview.phases[agent.phase].title.as_str();
    let by_phase = cost_table("By phase", "Phase", agents().map(|it| (title_of(it), it)));
    let by_model = cost_table("By model", "Model", agents().map(|it| (&*it.model, it)));
    let tables = [by_phase, by_model, costliest(agents().collect(), overview.now)];
    let about = "A replayed agent counts as what it used when it ran. Attempts that an earlier \
        try gave up on count only in the total above.";
    let about = (overview.tries > 1).then(|| Block::Text(about.to_owned()));
    about.into_iter().chain(tables.map(Block::Table)).collect()
}

fn cost_table<'a>(
    title: &str,
    head: &'static str,
    agents: impl Iterator<Item = (&'a str, &'a Agent)>,
) -> Table {
    let mut sums = BTreeMap::new();
    for (group, agent) in agents {
        let (count, usage, spent) =
            (sums.entry(group)).or_insert((0, Usage::default(), Some(Usd::ZERO)));
        *count += 1;
        *usage += agent.tally.usage;
        *spent = spent.zip(agent.tally.cost).map(|(sum, cost)| sum + cost);
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(_, (_, usage, spent))| Reverse((*spent, usage.output)));
    let row = |(group, (count, usage, spent)): (&str, (u64, Usage, _))| {
        let tokens = [usage.input, usage.cached, usage.output].map(compact);
        [&[group.to_owned(), grouped(count)][..], &tokens, &[cost(spent)]].concat()
    };
    let heads = [head, "Agents", "In", "Cached", "Out", "Cost"];
    Table { is_half: true, ..Table::new(title, &heads, sums.into_iter().map(row)) }
}

fn costliest(mut agents: Vec<&Agent>, now: Micros) -> Table {
    agents.sort_by_key(|agent| Reverse((agent.tally.cost, agent.tally.usage.output)));
    let row =
        |agent: &Agent| [&[agent.label.clone()][..], &facts::agent_figures(agent, now)].concat();
    Table::new(
        "The costliest agents",
        &[&["Agent"][..], &AGENT_FIGURES].concat(),
        agents.into_iter().take(MAX_ROWS).map(row),
    )
}
