//! The shell that every report shares.

use askama::Template;

use crate::Chart;

/// A whole report. Its `Display` is the HTML.
#[derive(Debug, Default, Template)]
#[template(path = "page.html")]
pub struct Page {
    /// What kind of report it is, such as "forecast".
    pub kind: &'static str,
    /// What it is about.
    pub subject: String,
    /// The conclusion, in a sentence.
    pub headline: String,
    /// The reasons for it.
    pub summary: Vec<String>,
    /// The figures that matter most.
    pub tiles: Vec<Tile>,
    /// The evidence.
    pub sections: Vec<Section>,
}

/// One large figure.
#[derive(Debug)]
pub struct Tile {
    /// What it measures.
    pub name: &'static str,
    /// The figure.
    pub value: String,
    /// A few words under it.
    pub note: String,
    /// Whether it is bad news.
    pub is_alarming: bool,
}

impl Tile {
    /// A figure that is not bad news.
    pub fn new(name: &'static str, value: impl ToString, note: impl Into<String>) -> Self {
        Self { name, value: value.to_string(), note: note.into(), is_alarming: false }
    }
}

/// A titled part of a page.
#[derive(Debug)]
pub struct Section {
    /// Its heading.
    pub title: String,
    /// Its contents.
    pub blocks: Vec<Block>,
}

impl Section {
    /// A section of these blocks. A page leaves it out if there are none.
    pub fn new(title: impl Into<String>, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { title: title.into(), blocks: blocks.into_iter().collect() }
    }
}

/// One piece of a section.
#[derive(Debug)]
pub enum Block {
    /// A paragraph.
    Text(String),
    /// A list.
    List(Vec<String>),
    /// Text shown exactly as it is, such as a command.
    Code(String),
    /// The same, folded away under a name.
    File {
        /// What the reader sees until it is opened.
        name: String,
        /// The contents.
        text: String,
    },
    /// A chart.
    Chart(Chart),
    /// A table.
    Table(Table),
    /// Things that unfold.
    Tree(Branch),
}

/// Something that unfolds to its children or, if it has none, to its text.
#[derive(Debug, Default, Template)]
#[template(path = "branch.html")]
pub struct Branch {
    /// What the reader sees until it is opened.
    pub name: String,
    /// A few words beside that.
    pub note: String,
    /// Whether it is bad news.
    pub is_alarming: bool,
    /// Whether it is open from the start.
    pub is_open: bool,
    /// Its text, shown exactly as it is.
    pub text: String,
    /// What it holds.
    pub children: Vec<Branch>,
}

/// Rows that each begin with a name and go on with figures.
#[derive(Debug, Default)]
pub struct Table {
    /// What it shows.
    pub title: String,
    /// The columns' headings.
    pub heads: Vec<&'static str>,
    /// The cells.
    pub rows: Vec<Vec<String>>,
    /// The row to draw the eye to.
    pub highlight: Option<usize>,
    /// Whether only the title shows until it is opened.
    pub is_folded: bool,
    /// Whether it shares the page's width with its neighbour, where there is room.
    pub is_half: bool,
}

impl Table {
    /// An open table of the page's width.
    pub fn new(
        title: impl Into<String>,
        heads: &[&'static str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        Self {
            title: title.into(),
            heads: heads.to_vec(),
            rows: rows.into_iter().collect(),
            ..Self::default()
        }
    }
}
