//! Stored runs as a terminal prints them.

use std::fmt::Write;

use fanout_history::{Agent, EntryKind, RunRecord, Status, StoredRun, Timeline};
use fanout_report::facts::{self, AGENT_FIGURES};

use super::marks;
use super::table::{Table, cut};
use crate::output::{BAD, BOLD, DIM, PLAIN};

const NAME_WIDTH: usize = 32;
/// How many of the latest log lines and warnings are printed.
const MAX_NOTES: usize = 20;

/// A run's summary, its agents by phase, and its final output.
pub fn run_text(record: &RunRecord) -> String {
    let overview = &record.overview;
    let mut text = format!("{BOLD}{}{BOLD:#}  {}\n", record.run.id, facts::headline(record));
    for line in facts::circumstances(record) {
        text += &format!("{DIM}{line}{DIM:#}\n");
    }
    text.push('\n');
    for tile in facts::figures(overview) {
        let line = format!("{:<12} {:<12}", tile.name, tile.value);
        text += &match tile.note.as_str() {
            "" => format!("{}\n", line.trim_end()),
            note => format!("{line} {DIM}{note}{DIM:#}\n"),
        };
    }
    text += &format!("\n{}", agent_table(record));
    let causes = overview.listed().filter_map(|agent| {
        let cause = agent.cause.as_ref().filter(|_| agent.status == Status::Failed)?;
        Some(format!("{BAD}{}{BAD:#}: {cause}\n", agent.label))
    });
    let notes = overview.notes.iter().rev().take(MAX_NOTES).rev();
    let notes = notes.map(|(at, note)| format!("{DIM}{at:>7}{DIM:#}  {note}\n"));
    let parts = [
        ("Failures", causes.collect()),
        ("Log", notes.collect()),
        ("Final output", record.output.final_output.clone()),
    ];
    for (title, part) in parts.iter().filter(|(_, part)| !part.is_empty()) {
        text += &format!("\n{BOLD}{title}{BOLD:#}\n{}\n", part.trim_end());
    }
    text
}

fn agent_table(record: &RunRecord) -> Table {
    let overview = &record.overview;
    let heads = ["Agent", "Status", "Model"].into_iter().chain(AGENT_FIGURES);
    let mut table = Table::new(heads).with_text_columns(3);
    for phase in &overview.phases {
        let mut agents = overview.agents_in(phase).peekable();
        if agents.peek().is_some() {
            table.row(BOLD, [cut(&phase.title, NAME_WIDTH)]);
        }
        for agent in agents {
            let style = match agent.status {
                Status::Failed => BAD,
                Status::Pending | Status::Queued | Status::Skipped => DIM,
                _ => PLAIN,
            };
            let name = format!("  {}", cut(&agent.label, NAME_WIDTH));
            let names = [name, agent.status_text(), cut(&agent.model, NAME_WIDTH)];
            table.row(style, names.into_iter().chain(facts::agent_figures(agent, overview.now)));
        }
    }
    table
}

/// One agent's figures and timeline.
pub fn agent_text(record: &RunRecord, agent: &Agent, timeline: &Timeline) -> String {
    let details = facts::agent_details(agent, record.overview.now).join(" · ");
    let mut text = format!("{BOLD}{}{BOLD:#}  {}\n", agent.label, agent.status_text());
    text += &format!("{DIM}{} · {details}{DIM:#}\n\n", agent.id);
    for entry in timeline.entries() {
        let (style, mark) = marks::of_entry(entry.kind);
        let mut at = entry.at.to_string();
        for line in entry.text().lines() {
            let at = std::mem::take(&mut at);
            let _ = writeln!(text, "{DIM}{at:>7}{DIM:#}  {style}{mark}{line}{style:#}");
        }
    }
    if let Some(cause) = agent.cause.as_ref().filter(|_| agent.started.is_none()) {
        text += &format!("It did not start: {cause}\n");
    }
    let output = record.output_of(agent);
    let said = timeline.latest(EntryKind::Text).map(|entry| entry.text());
    if !output.is_empty() && said.is_none_or(|said| said.trim() != output.trim()) {
        text += &format!("\n{BOLD}Output{BOLD:#}\n{}\n", output.trim_end());
    }
    text
}

/// How long ago a run's latest try began, in its largest unit.
pub fn age(run: &StoredRun) -> String {
    let minutes =
        jiff::Timestamp::now().as_millisecond().saturating_sub(run.heading.unix_ms) / 60_000;
    match minutes {
        _ if run.heading.unix_ms == 0 => String::new(),
        ..1 => "just now".to_owned(),
        1..60 => format!("{minutes}m ago"),
        60..2880 => format!("{}h ago", minutes / 60),
        _ => format!("{}d ago", minutes / 1440),
    }
}
