//! The list of agents, by phase.

use console::measure_text_width;
use fanout_history::{Agent, Overview, Phase, Status};
use fanout_lab::words::compact;
use ratatui::prelude::*;
use ratatui::widgets::{Block, Paragraph};

use super::feed::Feed;
use super::view::View;
use crate::views::{
    marks,
    table::{cut, fit},
};

/// The width of the icon and of the three figures, with their gaps.
const FIXED_WIDTH: usize = 2 + 1 + 6 + 6 + 7;

enum Row<'a> {
    Phase(&'a Phase),
    Agent(&'a Agent),
}

/// The widths of the two columns that share what the figures leave.
#[derive(Clone, Copy)]
struct Columns {
    label: usize,
    model: usize,
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, border: Block<'_>, feed: &Feed, view: &mut View) {
    let (overview, inner) = (&feed.overview, border.inner(area));
    let rows = rows(overview, view);
    let is_selected =
        |row: &Row<'_>| matches!(row, Row::Agent(it) if Some(&it.key) == view.selected.as_ref());
    let selected = rows.iter().position(is_selected);
    view.list_height = usize::from(inner.height).saturating_sub(1);
    view.list_top = top(view, selected, rows.len());

    let visible = &rows[view.list_top..rows.len().min(view.list_top + view.list_height)];
    let columns = Columns::new(inner.width.into(), visible);
    let heads = columns.line(" ", ("Agent", "".into()), ["Model", "Turns", "Tools", "Tokens"]);
    let mut lines = vec![heads.dim()];
    lines.extend((view.list_top..).zip(visible).map(|(index, row)| match row {
        Row::Phase(phase) => phase_line(overview, phase, inner.width.into()),
        Row::Agent(agent) if Some(index) == selected => selection(columns.agent_line(agent)),
        Row::Agent(agent) => columns.agent_line(agent),
    }));
    if rows.is_empty() {
        lines.push("No agent to list. `a` lists all.".dim().into());
    }
    let agents_in =
        |rows: &[Row<'_>]| rows.iter().filter(|row| matches!(row, Row::Agent(_))).count();
    let place = selected.map_or(0, |index| agents_in(&rows[..=index]));
    let place = Line::from(format!(" {place} of {} ", agents_in(&rows))).right_aligned();
    let border = border.title(title(view)).title_bottom(place.dim());
    frame.render_widget(Paragraph::new(lines).block(border), area);
}

fn rows<'a>(overview: &'a Overview, view: &View) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for phase in &overview.phases {
        let mut agents = overview.agents_in(phase).filter(view.admits()).peekable();
        rows.extend(agents.peek().map(|_| Row::Phase(phase)));
        rows.extend(agents.map(Row::Agent));
    }
    rows
}

/// The first row to show, so that the selection is on screen, with what follows it if it moves by
/// itself.
fn top(view: &View, selected: Option<usize>, rows: usize) -> usize {
    let height = view.list_height;
    let top = match selected {
        Some(row) if view.follows_agents && row >= view.list_top + height / 2 => {
            row.saturating_sub(2)
        }
        Some(row) => {
            (view.list_top.min(row.saturating_sub(1))).max((row + 1).saturating_sub(height))
        }
        None => view.list_top,
    };
    top.min(rows.saturating_sub(height))
}

fn title(view: &View) -> String {
    let which = if view.is_running_only { "Running agents" } else { "Agents" };
    match view.filter.as_str() {
        "" => format!(" {which} "),
        filter => format!(" {which} with “{filter}” "),
    }
}

fn phase_line(overview: &Overview, phase: &Phase, width: usize) -> Line<'static> {
    let agents = overview.agents_in(phase);
    let done = agents.clone().filter(|it| it.status == Status::Done).count();
    let count = format!(" {done}/{}", agents.count());
    let title = cut(&phase.title, width.saturating_sub(count.len()));
    vec![title.bold(), count.dim()].into()
}

fn selection(line: Line<'static>) -> Line<'static> {
    let spans = line.spans.into_iter();
    spans.map(|span| span.style(Style::new().reversed())).collect()
}

pub fn icon(status: Status) -> Span<'static> {
    let (style, symbol) = marks::of_status(status);
    Span::styled(symbol.to_string(), style)
}

fn mark(agent: &Agent) -> Span<'static> {
    match (agent.replayed, agent.partial) {
        (true, true) => " replayed, partial".yellow(),
        (true, false) => " replayed".blue(),
        (false, true) => " partial".yellow(),
        (false, false) => "".into(),
    }
}

impl Columns {
    fn new(width: usize, rows: &[Row<'_>]) -> Self {
        let shared = width.saturating_sub(FIXED_WIDTH);
        let widest = |width_of: fn(&Agent) -> usize| {
            let widths = rows.iter().map(|row| match row {
                Row::Agent(agent) => width_of(agent),
                Row::Phase(_) => 0,
            });
            widths.fold("Model".len(), usize::max)
        };
        let label = widest(|agent| measure_text_width(&agent.label) + mark(agent).width());
        let room = (shared * 2 / 5).max(shared.saturating_sub(label));
        let model = widest(|agent| measure_text_width(&agent.model)).min(room);
        Self { label: shared - model, model }
    }

    fn agent_line(self, agent: &Agent) -> Line<'static> {
        let usage = agent.tally.usage;
        let figures =
            [agent.tally.turns.into(), agent.tool_calls.into(), usage.input + usage.output];
        let has_run = agent.started.is_some() || agent.replayed;
        let [turns, tools, tokens] =
            figures.map(|n| if has_run { compact(n) } else { String::new() });
        let model = self.short_model(&agent.model);
        let line = self.line(
            icon(agent.status),
            (&agent.label, mark(agent)),
            [&model, &turns, &tools, &tokens],
        );
        if has_run { line } else { line.dim() }
    }

    /// A model's name gives way before its effort does.
    fn short_model(self, model: &str) -> String {
        let (name, effort) = model.split_at(model.rfind(':').unwrap_or(model.len()));
        cut(name, self.model.saturating_sub(effort.len())) + effort
    }

    fn line(
        self,
        icon: impl Into<Span<'static>>,
        (label, mark): (&str, Span<'static>),
        [model, turns, tools, tokens]: [&str; 4],
    ) -> Line<'static> {
        let label = cut(label, self.label.saturating_sub(mark.width()));
        let gap = self.label.saturating_sub(measure_text_width(&label) + mark.width()) + 1;
        let (gap, model) = (" ".repeat(gap), fit(model, self.model));
        Line::from(vec![
            icon.into(),
            format!(" {label}").into(),
            mark,
            format!("{gap}{model}").dim(),
            format!("{turns:>6}{tools:>6}{tokens:>7}").into(),
        ])
    }
}
