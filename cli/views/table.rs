//! Aligned columns of text.

use std::fmt;

use console::{Alignment, measure_text_width, pad_str, truncate_str};

use crate::output::{DIM, Style};

/// A table without rules. Columns are aligned to the right, as numbers are, unless told otherwise.
pub struct Table {
    rows: Vec<(Style, Vec<String>)>,
    left_aligned: usize,
}

impl Table {
    pub fn new<'a>(heads: impl IntoIterator<Item = &'a str>) -> Self {
        Self { rows: vec![(DIM, heads.into_iter().map(str::to_owned).collect())], left_aligned: 0 }
    }

    /// Aligns the first `columns` to the left.
    pub fn with_text_columns(self, columns: usize) -> Self {
        Self { left_aligned: columns, ..self }
    }

    pub fn row(&mut self, style: Style, cells: impl IntoIterator<Item = String>) {
        self.rows.push((style, cells.into_iter().collect()));
    }

    fn width(&self, column: usize) -> usize {
        let cells = self.rows.iter().filter_map(|(_, cells)| cells.get(column));
        cells.map(|cell| measure_text_width(cell)).max().unwrap_or(0)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: Vec<usize> =
            (0..self.rows[0].1.len()).map(|column| self.width(column)).collect();
        let padded = |(column, (cell, width)): (usize, (&String, &usize))| {
            let gap = " ".repeat(width - measure_text_width(cell));
            if column < self.left_aligned { format!("{cell}{gap}") } else { format!("{gap}{cell}") }
        };
        self.rows.iter().try_for_each(|(style, cells)| {
            let cells: Vec<String> = cells.iter().zip(&widths).enumerate().map(padded).collect();
            writeln!(f, "{style}{}{style:#}", cells.join("  ").trim_end())
        })
    }
}

/// `text`, cut to `width` columns if it is wider.
pub fn cut(text: &str, width: usize) -> String {
    if measure_text_width(text) <= width {
        text.to_owned()
    } else {
        truncate_str(text, width.max(1), "…").into_owned()
    }
}

/// `text`, cut or padded to exactly `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    pad_str(&cut(text, width), width, Alignment::Left, None).into_owned()
}
