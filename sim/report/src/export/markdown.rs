//! A run as Markdown. What users and models wrote stays text: escaped, or inside a fence.

use fanout_history::{Agent, EntryKind, RunRecord, Timeline};

use crate::facts::{self, AGENT_FIGURES};

/// A run's summary, its agents, and every output.
pub fn markdown(record: &RunRecord) -> String {
    let overview = &record.overview;
    let mut blocks = vec![
        format!("# Run {}", escaped(record.run.id.as_str())),
        format!("**{}**", facts::headline(record)),
    ];
    blocks.extend(facts::circumstances(record).iter().map(|it| escaped(it)));
    let figures = facts::figures(overview).into_iter();
    let figures = figures.map(|tile| vec![tile.name.to_owned(), tile.value, tile.note]);
    blocks.push(table(&["Figure", "Value", "Note"], figures));
    let row = |agent: &Agent| {
        let names = [agent.label.clone(), agent.status_text(), agent.model.clone()];
        [&names[..], &facts::agent_figures(agent, overview.now)].concat()
    };
    let heads = [&["Agent", "Status", "Model"][..], &AGENT_FIGURES].concat();
    blocks.push(table(&heads, overview.listed().map(row)));
    if !record.output.final_output.is_empty() {
        blocks.extend(["## Final output".to_owned(), fenced(&record.output.final_output)]);
    }
    for phase in &overview.phases {
        let mut agents = overview.agents_in(phase).peekable();
        blocks.extend(agents.peek().map(|_| format!("## {}", escaped(&phase.title))));
        for agent in agents {
            blocks.push(format!("### {}", escaped(&agent.label)));
            blocks.extend(ending(record, agent));
        }
    }
    blocks.join("\n\n") + "\n"
}

/// One agent's timeline.
pub fn agent_markdown(record: &RunRecord, agent: &Agent, timeline: &Timeline) -> String {
    let details = facts::agent_details(agent, record.overview.now).join(" · ");
    let mut blocks = vec![
        format!("# {}", escaped(&agent.label)),
        escaped(&format!("{} · {details}", agent.status_text())),
    ];
    for entry in timeline.entries() {
        let (at, text) = (entry.at, entry.text());
        let name = match entry.kind {
            EntryKind::Prompt => "Prompt",
            EntryKind::Text => "Text",
            EntryKind::Tool => "Tool call",
            EntryKind::ToolResult => "Result",
            EntryKind::Error => "Error",
            _ => {
                blocks.push(format!("`{at}` {}", escaped(&text)));
                continue;
            }
        };
        blocks.extend([format!("`{at}` **{name}**"), fenced(&text)]);
    }
    blocks.push("## Output".to_owned());
    blocks.extend(ending(record, agent));
    blocks.join("\n\n") + "\n"
}

fn ending(record: &RunRecord, agent: &Agent) -> impl Iterator<Item = String> {
    let cause = (agent.cause.as_ref()).map(|cause| format!("No answer: {}", escaped(cause)));
    let output = Some(record.output_of(agent)).filter(|text| !text.is_empty());
    cause.into_iter().chain(output.map(fenced))
}

fn table(heads: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = format!("| {} |\n|{}", heads.join(" | "), "---|".repeat(heads.len()));
    for row in rows {
        let cells: Vec<String> = row.iter().map(|cell| escaped(cell)).collect();
        table += &format!("\n| {} |", cells.join(" | "));
    }
    table
}

fn escaped(text: &str) -> String {
    let mut line = String::new();
    for c in text.trim().chars() {
        let opens_block = line.is_empty() && "-+=".contains(c);
        line.extend((opens_block || r"\`*_[]<>#|~&".contains(c)).then_some('\\'));
        line.push(if c == '\n' { ' ' } else { c });
    }
    line
}

fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_end())
}
