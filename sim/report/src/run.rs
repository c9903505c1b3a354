//! The report of a stored run.

use fanout_calibrate::Comparison;
use fanout_history::{Agent, Phase, RunRecord, Status};
use fanout_lab::words::counted;

use crate::page::{Block, Branch, Page, Section, clipped};
use crate::trace::Trace;
use crate::{comparison, facts, tables};

const CUT: &str = "cut here; `fanout show` has the rest";
/// The most text that a page shows of one output, and of all.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const MAX_PAGE_BYTES: usize = 32 << 20;
const MAX_NOTES: usize = 500;
/// How many of the latest tries that made calls are charted.
const MAX_TRIES: usize = 3;
/// A run with more agents than this opens with its phases folded.
const MAX_UNFOLDED: usize = 30;

/// The HTML of a run: its summary, every output, its forecast, and where the time and the money
/// went.
pub fn run_page(record: &RunRecord, forecast: Option<&Comparison>) -> String {
    let output = &record.output.final_output;
    let output = (!output.is_empty()).then(|| Block::File {
        name: "Final output".to_owned(),
        text: clipped(output, MAX_OUTPUT_BYTES, CUT),
    });
    let work = output.into_iter().chain(tree(record).map(Block::Tree));
    let work = work.chain(tables::losses(&record.overview)).chain(notes(record));
    let mut sections = vec![Section::new("The work", work)];
    sections.extend(forecast.map(comparison::section));
    sections.extend(time(record).chain([money(record)]));
    let page = Page {
        kind: "run",
        subject: record.run.id.to_string(),
        headline: facts::headline(record),
        summary: facts::circumstances(record),
        tiles: facts::figures(&record.overview),
        sections,
    };
    page.to_string()
}

fn tree(record: &RunRecord) -> impl Iterator<Item = Branch> {
    let overview = &record.overview;
    let listed = overview.listed().count();
    let room = (MAX_PAGE_BYTES / listed.max(1)).min(MAX_OUTPUT_BYTES);
    let leaf = move |agent: &Agent| {
        let output = clipped(record.output_of(agent), room, CUT);
        let cause = agent.cause.as_ref().map(|cause| format!("No answer: {cause}\n\n"));
        let details = facts::agent_details(agent, overview.now).join(" · ");
        Branch {
            name: agent.label.clone(),
            note: format!("{} · {details}", agent.status_text()),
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
    let busy = traces.filter(|(_, trace)| trace.run.totals.calls.sent > 0);
    busy.take(MAX_TRIES).map(section)
}

fn money(RunRecord { overview: run, .. }: &RunRecord) -> Section {
    let about = "A replayed agent counts as what it used when it ran. Attempts that an earlier \
        try gave up on count only in the total above.";
    let about = (run.tries > 1).then(|| Block::Text(about.to_owned()));
    let tables = [tables::by_phase("By phase", run), tables::by_model(run), tables::costliest(run)];
    Section::new("Where the money went", about.into_iter().chain(tables))
}
