//! Lays the screen out: the header, the two panes, and the line of keys.

use fanout_lab::words::counted;
use ratatui::prelude::*;
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

use super::feed::Feed;
use super::view::{KEYS, Mode, Pane, View};
use super::{agents, header};

/// A narrower terminal shows one pane at a time.
const TWO_PANES: u16 = 120;
const NARROWEST_LIST: u16 = 68;
const WIDEST_LIST: u16 = 84;

pub fn draw(frame: &mut Frame<'_>, feed: &Feed, view: &mut View) {
    let header = header::lines(feed, frame.area().width.into());
    let rows =
        [Constraint::Length(header.len() as u16), Constraint::Fill(1), Constraint::Length(1)];
    let [top, body, bottom] = Layout::vertical(rows).areas(frame.area());
    frame.render_widget(Paragraph::new(header), top);

    let list_width = match view.pane {
        _ if body.width >= TWO_PANES => (body.width / 2).clamp(NARROWEST_LIST, WIDEST_LIST),
        Pane::Agents => body.width,
        Pane::Detail => 0,
    };
    let columns = [Constraint::Length(list_width), Constraint::Fill(1)];
    let [left, right] = Layout::horizontal(columns).areas(body);
    if !left.is_empty() {
        let border = border(view.pane == Pane::Agents);
        agents::draw(frame, left, border, feed, view);
    }
    if !right.is_empty() {
        let border = border(view.pane == Pane::Detail);
        let agent = view.selected.as_ref().and_then(|key| feed.overview.agent(key));
        view.detail.draw(frame, right, border, feed, agent);
    }
    frame.render_widget(footer(feed, view), bottom);
    if view.mode == Mode::Help {
        draw_help(frame);
    }
}

fn border(has_focus: bool) -> Block<'static> {
    let style = if has_focus { Style::new().cyan() } else { Style::new().dark_gray() };
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(style)
        .title_style(Style::reset())
        .padding(Padding::horizontal(1))
}

fn footer(feed: &Feed, view: &mut View) -> Line<'static> {
    let keys = match view.mode {
        Mode::Typing => return format!(" /{}▏", view.search()).into(),
        Mode::ConfirmingAbort => {
            let running = counted(feed.overview.count(|it| it.is_active()), "running agent");
            let question = format!(" Abort the run and its {running}? Finished work is kept. y/n");
            return question.yellow().bold().into();
        }
        _ if view.pane == Pane::Agents => "Enter open,/ search,r running,a all,p prompt",
        _ if view.detail.search.is_empty() => "Esc back,End follow,/ search,p prompt",
        _ => "Esc clear,n next,N previous,End follow",
    };
    let abort = feed.is_running().then_some("x abort");
    let hints = keys.split(',').chain(abort).chain(["? help", "q quit"]);
    let spans = hints.filter_map(|hint| hint.split_once(' '));
    let spans = spans.flat_map(|(key, does)| [format!(" {key}").bold(), format!(" {does} ").dim()]);
    spans.collect()
}

fn draw_help(frame: &mut Frame<'_>) {
    let line = |(keys, does): (&str, &'static str)| {
        Line::from(vec![format!("{keys:11}").bold(), does.into()])
    };
    let height = Constraint::Length(KEYS.len() as u16 + 2);
    let area = frame.area().centered(Constraint::Length(68), height);
    // A wide character beside the box would otherwise spill onto its border.
    frame.render_widget(Clear, area.outer(Margin::new(1, 0)).intersection(frame.area()));
    let help = Paragraph::new(Vec::from(KEYS.map(line))).block(border(true).title(" Keys "));
    frame.render_widget(help, area);
}
