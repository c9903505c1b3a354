//! The shell that every report shares. Its templates escape all text.

use askama::Template;

use crate::charts::Chart;
use crate::facts::Figure;

#[derive(Template)]
#[template(path = "page.html")]
pub struct Page {
    /// Such as "forecast".
    pub kind: &'static str,
    pub subject: String,
    /// The conclusion, in a sentence, and the reasons for it.
    pub headline: String,
    pub summary: Vec<String>,
    pub tiles: Vec<Figure>,
    pub sections: Vec<Section>,
}

pub struct Section {
    title: String,
    blocks: Vec<Block>,
}

impl Section {
    /// A page leaves it out if there are no blocks.
    pub fn new(title: impl Into<String>, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { title: title.into(), blocks: blocks.into_iter().collect() }
    }
}

pub enum Block {
    Text(String),
    List(Vec<String>),
    /// Text shown exactly as it is, such as a command.
    Code(String),
    /// The same, folded away under a name.
    File {
        name: String,
        text: String,
    },
    Chart(Chart),
    Table(Table),
    Tree(Branch),
}

impl Block {
    /// A forecast's assumptions, if it has any.
    pub fn assumed(assumptions: &[String]) -> Option<Self> {
        let lines = assumptions.iter().map(|line| format!("Assumed {line}."));
        (!assumptions.is_empty()).then(|| Self::List(lines.collect()))
    }
}

/// Something that unfolds to its children or, if it has none, to its text.
#[derive(Default, Template)]
#[template(path = "branch.html")]
pub struct Branch {
    pub name: String,
    pub note: String,
    pub is_alarming: bool,
    pub is_open: bool,
    pub text: String,
    pub children: Vec<Branch>,
}

/// Rows that each begin with a name and go on with figures.
#[derive(Default)]
pub struct Table {
    pub title: &'static str,
    pub heads: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    /// The row to draw the eye to.
    pub highlight: Option<usize>,
    /// Whether only the title shows until it is opened.
    pub is_folded: bool,
    /// Whether it shares the page's width with its neighbour, where there is room.
    pub is_half: bool,
}

impl Table {
    pub fn new(
        title: &'static str,
        heads: &[&'static str],
        rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
    ) -> Self {
        let rows = rows.into_iter().map(Vec::from_iter).collect();
        Self { title, heads: heads.to_vec(), rows, ..Self::default() }
    }
}

/// The first `bytes` of `text`, marked if there is more.
pub fn clipped(text: &str, bytes: usize, mark: &str) -> String {
    match text.split_at(text.floor_char_boundary(bytes)) {
        (whole, "") => whole.to_owned(),
        (start, _) => format!("{start}\n[{mark}]"),
    }
}
