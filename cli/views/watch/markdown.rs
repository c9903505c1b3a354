//! Draws a model's Markdown as styled lines.

use fanout_history::shown;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::prelude::*;

use super::wrap::wrapped;

pub fn lines(markdown: &str, width: usize) -> Vec<Line<'static>> {
    let mut page = Page { width, ..Page::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    Parser::new_ext(markdown, options).for_each(|event| page.take(event));
    page.end_line();
    page.lines.pop_if(|line| line.width() == 0);
    page.lines
}

#[derive(Default)]
struct Page {
    width: usize,
    lines: Vec<Line<'static>>,
    line: Vec<Span<'static>>,
    styles: Vec<Style>,
    /// What each open quote and list item puts before the next line.
    margins: Vec<String>,
    /// The next number of each open list, if it has numbers.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    table: Vec<Vec<Line<'static>>>,
}

impl Page {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(&text, Style::new());
            }
            Event::Code(code) => self.write(&code, Style::new().yellow()),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.write(&"─".repeat(self.width.min(20)), Style::new().dim());
                self.end_block();
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag<'_>) {
        let style = self.style();
        self.styles.push(match tag {
            Tag::Heading { .. } => style.bold().magenta(),
            Tag::Strong | Tag::TableHead => style.bold(),
            Tag::Emphasis => style.italic(),
            Tag::Strikethrough => style.crossed_out(),
            Tag::CodeBlock(_) => style.yellow(),
            Tag::Link { .. } => style.underlined(),
            _ => style,
        });
        match tag {
            Tag::CodeBlock(_) => self.end_line(),
            Tag::BlockQuote(_) => {
                self.end_line();
                self.margins.push("│ ".to_owned());
            }
            Tag::List(first) => {
                self.end_line();
                self.lists.push(first);
            }
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let number = number.map(|next| std::mem::replace(next, *next + 1));
                self.margins.push(number.map_or("• ".to_owned(), |n| format!("{n}. ")));
            }
            Tag::Link { dest_url, .. } => self.links.push(dest_url.into_string()),
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                self.end_block();
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_line();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.end_block();
            }
            TagEnd::Link => {
                let text = self.line.last().map(|span| &*span.content);
                if let Some(url) = self.links.pop().filter(|url| Some(&**url) != text) {
                    self.write(&format!(" ({url})"), Style::new().dim());
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line).into();
                if let Some(row) = self.table.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::Table => self.end_table(),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    /// An entity such as `&#27;` only now becomes a character, so the text is made safe again.
    fn write(&mut self, text: &str, style: Style) {
        for line in shown(text).split_inclusive('\n') {
            let bare = line.trim_end_matches('\n').to_owned();
            self.line.push(Span::styled(bare, self.style().patch(style)));
            if line.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if self.line.is_empty() {
            return;
        }
        let room = self.width.saturating_sub(self.margins.concat().chars().count());
        for mut line in wrapped(std::mem::take(&mut self.line), room) {
            line.spans.insert(0, self.margins.concat().dim());
            self.lines.push(line);
            // An item's bullet stands only before its first line.
            for margin in self.margins.iter_mut().filter(|it| !it.starts_with('│')) {
                *margin = " ".repeat(margin.chars().count());
            }
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        if self.lists.is_empty() && self.lines.last().is_some_and(|line| line.width() > 0) {
            self.lines.push(Line::default());
        }
    }

    /// Aligns the columns if the table fits, and otherwise lets each row wrap.
    fn end_table(&mut self) {
        const RULE: &str = " │ ";
        let rows = std::mem::take(&mut self.table);
        let width_of = |column: usize| {
            let cells = rows.iter().filter_map(|row| row.get(column));
            cells.map(Line::width).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width_of).collect();
        let fits = widths.iter().map(|width| width + 3).sum::<usize>() <= self.width + 3;
        for row in rows {
            let mut gap = None;
            for (cell, width) in row.into_iter().zip(&widths) {
                self.line.extend(gap.map(|gap| (" ".repeat(gap) + RULE).dim()));
                gap = Some(if fits { width - cell.width() } else { 0 });
                self.line.extend(cell.spans);
            }
            self.end_line();
        }
        self.end_block();
    }
}
