//! Breaks styled text into lines ahead of drawing, so that they can be counted and searched.

use ratatui::prelude::*;

/// Text of one style, with its own line breaks kept.
pub fn wrapped_text(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let line = |line: &str| wrapped(vec![Span::styled(line.to_owned(), style)], width);
    text.lines().flat_map(line).collect()
}

/// One paragraph. It breaks after a space or a wide character, or else wherever it must.
pub fn wrapped(spans: Vec<Span<'static>>, width: usize) -> Vec<Line<'static>> {
    let mut wrapper =
        Wrapper { lines: Vec::new(), line: Line::default(), used: 0, width: width.max(2) };
    for span in spans {
        let text = span.content.replace('\t', "    ");
        let words =
            text.split_inclusive(|c: char| c == ' ' || width_of(c.encode_utf8(&mut [0; 4])) == 2);
        words.for_each(|word| wrapper.add_word(word, span.style));
    }
    wrapper.break_line();
    wrapper.lines
}

fn width_of(text: &str) -> usize {
    Span::raw(text).width()
}

struct Wrapper {
    lines: Vec<Line<'static>>,
    line: Line<'static>,
    used: usize,
    width: usize,
}

impl Wrapper {
    fn add_word(&mut self, word: &str, style: Style) {
        let needed = width_of(word.trim_end_matches(' '));
        if needed > self.width && word.chars().nth(1).is_some() {
            for letter in word.split_inclusive(|_| true) {
                self.add_word(letter, style);
            }
            return;
        }
        if needed > 0 && self.used + needed > self.width {
            self.break_line();
        }
        self.used += width_of(word);
        match self.line.spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(word),
            _ => self.line.push_span(Span::styled(word.to_owned(), style)),
        }
    }

    fn break_line(&mut self) {
        self.lines.push(std::mem::take(&mut self.line));
        self.used = 0;
    }
}
