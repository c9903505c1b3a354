//! The right-hand pane: an agent's figures with its timeline or its prompt, or the run's log.

use fanout_history::{Agent, Entry, EntryKind};
use fanout_report::facts;
use ratatui::prelude::*;
use ratatui::widgets::{Block, Paragraph};

use super::feed::Feed;
use super::view::Topic;
use super::wrap::{wrapped, wrapped_text};
use super::{agents, markdown};
use crate::views::{marks, table::cut};

/// The width of the times down the side of a timeline.
const GUTTER: usize = 8;

#[derive(Default)]
pub struct Detail {
    pub topic: Topic,
    pub search: String,
    /// How many lines are on screen.
    pub height: usize,
    /// The first of them; `None` keeps to the end.
    top: Option<usize>,
    /// The line of the match that was last gone to.
    found: Option<usize>,
    parts: Vec<Part>,
    width: usize,
}

/// One entry's lines, which are kept until it changes.
struct Part {
    source: Option<(Entry, bool)>,
    lines: Vec<Line<'static>>,
}

impl Detail {
    pub fn turn_to(&mut self, topic: Topic) {
        self.top = (topic == Topic::Prompt).then_some(0);
        (self.topic, self.found) = (topic, None);
        self.parts.clear();
    }

    pub fn follow(&mut self) {
        self.top = None;
    }

    pub fn scroll(&mut self, lines: isize) {
        let top = self.first_line().saturating_add_signed(lines);
        self.top = Some(top).filter(|top| *top < self.last_top() || lines < 0);
    }

    pub fn find_first(&mut self) {
        self.go_to(self.matches().first().copied());
    }

    pub fn find_next(&mut self) {
        let matches = self.matches();
        let next = matches.iter().find(|line| Some(**line) > self.found);
        self.go_to(next.or(matches.first()).copied());
    }

    pub fn find_previous(&mut self) {
        let matches = self.matches();
        let previous = matches.iter().rfind(|line| Some(**line) < self.found);
        self.go_to(previous.or(matches.last()).copied());
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        border: Block<'_>,
        feed: &Feed,
        agent: Option<&Agent>,
    ) {
        let inner = border.inner(area);
        let agent = agent.filter(|_| self.topic != Topic::Log);
        let mut lines = agent.map_or(Vec::new(), |it| figures(it, feed, inner.width.into()));
        self.lay_out(feed, inner.width.into());
        self.height = usize::from(inner.height).saturating_sub(lines.len());
        let is_match = self.is_match();
        let visible = self.lines().skip(self.first_line()).take(self.height);
        lines.extend(visible.map(|line| match is_match(line) {
            true => line.clone().reversed(),
            false => line.clone(),
        }));
        let place = Line::from(self.place(feed)).right_aligned().dim();
        let title = self.title(agent, inner.width.into());
        frame.render_widget(
            Paragraph::new(lines).block(border.title(title).title_bottom(place)),
            area,
        );
    }

    fn title(&self, agent: Option<&Agent>, width: usize) -> Line<'static> {
        let Some(agent) = agent else {
            return if self.topic == Topic::Log { " Log and warnings " } else { "" }.into();
        };
        let about = match (self.topic, agent.wait) {
            (Topic::Prompt, _) => " · prompt ".to_owned(),
            (_, Some(reason)) => format!(" · waiting: {reason} "),
            _ => format!(" · {} ", agent.status_text()),
        };
        let label = cut(&agent.label, width.saturating_sub(about.len() + 2));
        vec![" ".into(), agents::icon(agent.status), format!(" {label}").bold(), about.into()]
            .into()
    }

    fn place(&self, feed: &Feed) -> String {
        let (total, search) = (self.lines().count(), &self.search);
        let matches = self.matches();
        match matches.iter().position(|line| Some(*line) == self.found) {
            Some(index) => format!(" “{search}” {} of {} ", index + 1, matches.len()),
            None if !search.is_empty() => format!(" “{search}” on {} lines ", matches.len()),
            None if self.top.is_none() && feed.is_running() => " following ".to_owned(),
            None if total <= self.height => String::new(),
            None => format!(" {} of {total} ", self.first_line() + self.height),
        }
    }

    fn lay_out(&mut self, feed: &Feed, width: usize) {
        if std::mem::replace(&mut self.width, width) != width {
            self.parts.clear();
        }
        let plain = |lines| vec![Part { source: None, lines }];
        match self.topic {
            Topic::Timeline => self.lay_out_timeline(feed),
            Topic::Prompt => {
                let prompt = feed.timeline.latest(EntryKind::Prompt).map(Entry::text);
                let absent = "No prompt is stored. An agent's is written when it starts.";
                self.parts =
                    plain(wrapped_text(prompt.as_deref().unwrap_or(absent), Style::new(), width));
            }
            Topic::Log => {
                let notes = feed.overview.notes.iter().skip(self.parts.len());
                self.parts.extend(notes.flat_map(|(at, note)| {
                    let lines = wrapped_text(note, Style::new(), width.saturating_sub(GUTTER));
                    plain(stamped(at.to_string(), lines))
                }));
            }
        }
    }

    fn lay_out_timeline(&mut self, feed: &Feed) {
        let count = feed.timeline.entries().len();
        let mut known = std::mem::take(&mut self.parts).into_iter();
        for (index, entry) in feed.timeline.entries().enumerate() {
            let is_streaming = index + 1 == count && feed.timeline.is_streaming();
            let is_same = |part: &Part| matches!(&part.source, Some((it, was)) if it == entry && *was == is_streaming);
            let part = known.next().filter(is_same).unwrap_or_else(|| {
                let lines = entry_lines(entry, is_streaming, self.width.saturating_sub(GUTTER));
                Part {
                    source: Some((entry.clone(), is_streaming)),
                    lines: stamped(entry.at.to_string(), lines),
                }
            });
            self.parts.push(part);
        }
    }

    fn lines(&self) -> impl Iterator<Item = &Line<'static>> {
        self.parts.iter().flat_map(|part| &part.lines)
    }

    fn last_top(&self) -> usize {
        self.lines().count().saturating_sub(self.height)
    }

    fn first_line(&self) -> usize {
        self.top.unwrap_or(usize::MAX).min(self.last_top())
    }

    fn is_match(&self) -> impl Fn(&Line<'_>) -> bool + use<> {
        let search = self.search.to_lowercase();
        move |line| !search.is_empty() && line.to_string().to_lowercase().contains(&search)
    }

    fn matches(&self) -> Vec<usize> {
        let (is_match, lines) = (self.is_match(), self.lines().enumerate());
        lines.filter_map(|(index, line)| is_match(line).then_some(index)).collect()
    }

    fn go_to(&mut self, line: Option<usize>) {
        self.found = line;
        self.top = line.map(|line| line.saturating_sub(self.height / 3)).or(self.top);
    }
}

fn figures(agent: &Agent, feed: &Feed, width: usize) -> Vec<Line<'static>> {
    // Lines break between figures, never inside one.
    let details = facts::agent_details(agent, feed.now).into_iter();
    let details: Vec<String> = details.map(|it| it.replace(' ', "\u{a0}")).collect();
    let mut lines = wrapped(vec![details.join(" · ").into()], width);
    if let Some(cause) = agent.cause.as_ref().filter(|_| agent.started.is_none()) {
        lines.extend(wrapped_text(cause, Style::new().yellow(), width));
    }
    lines.push("─".repeat(width).dark_gray().into());
    lines
}

fn entry_lines(entry: &Entry, is_streaming: bool, width: usize) -> Vec<Line<'static>> {
    let (text, (style, mark)) = (entry.text(), marks::of_entry(entry.kind));
    let text = match entry.kind {
        EntryKind::Text if is_streaming => text + "▍",
        EntryKind::Text => return markdown::lines(&text, width),
        EntryKind::Prompt => cut(&format!("prompt: {}", text.replace(['\n', '\t'], " ")), width),
        EntryKind::Tool | EntryKind::Cut => format!("{mark}{text}"),
        _ => text,
    };
    wrapped_text(&text, style.into(), width)
}

fn stamped(mut time: String, mut lines: Vec<Line<'static>>) -> Vec<Line<'static>> {
    for line in &mut lines {
        let gutter = format!("{:>1$} ", std::mem::take(&mut time), GUTTER - 1);
        line.spans.insert(0, gutter.dark_gray());
    }
    lines
}
