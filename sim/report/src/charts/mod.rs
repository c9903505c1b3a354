//! Charts that fit any screen.
//!
//! The marks are SVG, which the page stretches to the room it has. All text is HTML laid over
//! that, so it keeps its size on a phone and takes the theme's colours.

mod axis;
mod latency;
mod limits;
pub mod sweep;
mod timeline;

use askama::Template;
pub use axis::Axis;

/// Fine enough that rounding to whole units does not show.
const CANVAS: f64 = 4000.0;

pub type Points = Vec<(f64, f64)>;

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    title: String,
    caption: String,
    x: Axis,
    x_name: &'static str,
    y: Axis,
    /// From the back to the front. The legend begins with the front.
    layers: Vec<Layer>,
    /// Words written on the plot, each just above a height.
    notes: Vec<(f64, String)>,
    /// Words shown under the pointer, each over the strip between two heights.
    tips: Vec<(f64, f64, String)>,
    /// In CSS pixels.
    height: u32,
    /// Whether it shares the page's width with its neighbour, where there is room.
    is_half: bool,
}

/// Marks of one kind and colour.
pub struct Layer {
    /// Its entry in the legend, or empty for none.
    name: String,
    ink: Ink,
    mark: Mark,
    shapes: Vec<Points>,
}

/// The colours of the style sheet, each of which has a light and a dark form.
#[derive(Clone, Copy, Debug)]
pub enum Ink {
    Blue,
    Teal,
    Amber,
    Red,
    Violet,
    Grey,
    Faint,
}

/// What a layer makes of each list of points.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Line,
    Dashed,
    /// A dot at the first.
    Dots,
    Area,
    /// An area that is pale enough to lie behind lines.
    Band,
    /// The rectangle from a top left corner to a bottom right one.
    Boxes,
}

impl Chart {
    /// A chart of the page's width. `y` makes the axis for the greatest height in `layers`.
    pub fn new(
        (title, caption): (&str, &str),
        (x, x_name): (Axis, &'static str),
        y: impl FnOnce(f64) -> Axis,
        layers: Vec<Layer>,
    ) -> Self {
        let points = layers.iter().flat_map(|layer| &layer.shapes).flatten();
        let y = y(points.map(|point| point.1).fold(0.0, f64::max));
        let (title, caption, notes, tips) = (title.into(), caption.into(), vec![], vec![]);
        Self { title, caption, x, x_name, y, layers, notes, tips, height: 210, is_half: false }
    }

    fn legend(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter().rev().filter(|layer| !layer.name.is_empty() && !layer.shapes.is_empty())
    }

    /// One mark as SVG. The style sheet does the rest.
    fn element(&self, layer: &Layer, points: &Points) -> String {
        let units = |share: f64| (share * CANVAS).round() as i32;
        let place = |&(x, y): &(f64, f64)| (units(self.x.share(x)), units(1.0 - self.y.share(y)));
        let points: Vec<_> = points.iter().map(place).collect();
        let list: String = points.iter().map(|(x, y)| format!("{x},{y} ")).collect();
        match layer.mark {
            Mark::Line | Mark::Dashed => format!(r#"<polyline points="{list}"/>"#),
            // A line of no length with round ends stays round however the canvas is stretched.
            Mark::Dots => format!(r#"<polyline points="{list}{list}"/>"#),
            Mark::Area | Mark::Band => format!(r#"<polygon points="{list}"/>"#),
            Mark::Boxes => {
                let ((x, y), (right, bottom)) = (points[0], points[1]);
                format!(r#"<rect x="{x}" y="{y}" width="{}" height="{}"/>"#, right - x, bottom - y)
            }
        }
    }
}

impl Layer {
    pub fn new(
        name: impl Into<String>,
        ink: Ink,
        mark: Mark,
        shapes: impl IntoIterator<Item = Points>,
    ) -> Self {
        Self { name: name.into(), ink, mark, shapes: shapes.into_iter().collect() }
    }

    fn class(&self) -> String {
        format!("{:?} {:?}", self.ink, self.mark).to_lowercase()
    }
}

/// The outline of the area between two lines.
pub fn between(low: Points, high: Points) -> Points {
    low.into_iter().chain(high.into_iter().rev()).collect()
}
