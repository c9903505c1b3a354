//! A stored run in formats that other programs read.

mod markdown;
mod perfetto;

use fanout_history::{Agent, RunRecord, Timeline};
use serde_json::{Value, json};

pub use markdown::{agent_markdown, markdown};
pub use perfetto::perfetto;

/// The most characters that a spreadsheet's cell holds, less room for a mark.
const MAX_CELL_CHARS: usize = 32_000;

/// A run with each agent's output. Its counts and totals are there while it still runs.
pub fn json(record: &RunRecord) -> Value {
    let (overview, heading) = (&record.overview, &record.run.heading);
    let totals = overview.all_tries;
    let phases: Vec<&str> = overview.phases.iter().map(|it| &*it.title).collect();
    let results: Vec<Value> = overview.listed().map(|it| result(record, it)).collect();
    let note = |(at, text): &(_, String)| json!({"atMs": at, "text": text});
    json!({
        "id": record.run.id.as_str(),
        "status": record.run.status,
        "stopDetail": overview.summary.as_ref().map(|it| &it.stop_detail),
        "title": heading.title,
        "folder": heading.folder,
        "unixMs": heading.unix_ms,
        "tries": overview.tries,
        "elapsedMs": overview.now,
        "agents": overview.counts(),
        "calls": totals.calls,
        "totalCostUsd": totals.cost(),
        "totalTokensIn": totals.usage.input,
        "totalTokensCached": totals.usage.cached,
        "totalTokensOut": totals.usage.output,
        "phases": phases,
        "results": results,
        "log": overview.notes.iter().map(note).collect::<Value>(),
        "finalOutput": record.output.final_output,
        "value": record.output.value,
    })
}

/// One agent with its output and its timeline.
pub fn agent_json(record: &RunRecord, agent: &Agent, timeline: &Timeline) -> Value {
    let mut result = result(record, agent);
    result["timeline"] = json!(timeline);
    result
}

fn result(record: &RunRecord, agent: &Agent) -> Value {
    let mut result = json!(agent);
    result["elapsedMs"] = json!(agent.elapsed(record.overview.now));
    result["text"] = record.output_of(agent).into();
    result
}

/// A row for each of `agents`. It opens in a spreadsheet as UTF-8, and no cell is a formula.
pub fn csv<'a>(record: &RunRecord, agents: impl Iterator<Item = &'a Agent>) -> Vec<u8> {
    let columns = "id label phase role model status replayed partial turns toolCalls tokensIn \
        tokensCached tokensOut costUsd startedMs elapsedMs cause text";
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .terminator(csv::Terminator::CRLF)
        .from_writer("\u{feff}".as_bytes().to_vec());
    let rows = agents.map(|agent| {
        let mut result = result(record, agent);
        result["phase"] = record.overview.phases.get(agent.phase).map(|it| &*it.title).into();
        columns.split(' ').map(|key| cell(&result[key])).collect()
    });
    let heads: Vec<String> = columns.split(' ').map(str::to_owned).collect();
    for row in [heads].into_iter().chain(rows) {
        writer.write_record(row).expect("rows are of one length");
    }
    writer.into_inner().expect("memory can be written to")
}

fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::String(text) => text,
        other => return other.to_string(),
    };
    let is_formula = (text.trim_start()).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let mut units = 0;
    let end = text.find(|c: char| {
        units += c.len_utf16();
        units > MAX_CELL_CHARS
    });
    let guard = if is_formula { "'" } else { "" };
    match end {
        Some(end) => format!("{guard}{} [cut]", &text[..end]),
        None => format!("{guard}{text}"),
    }
}
