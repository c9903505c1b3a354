//! Charts that fit any screen.
//!
//! plotters draws the marks, on a canvas that the page stretches to the room it has. All text is
//! HTML laid over that, so it keeps its size on a phone and takes the theme's colours.

use askama::Template;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::Axis;

/// Fine enough that rounding to whole units does not show.
const CANVAS: u32 = 4000;

/// A chart with its title, legend and caption.
#[derive(Debug, Template)]
#[template(path = "chart.html")]
pub struct Chart {
    /// What it shows.
    pub title: String,
    /// How to read it.
    pub caption: String,
    /// The horizontal axis.
    pub x: Axis,
    /// What that axis measures.
    pub x_name: &'static str,
    /// The vertical axis.
    pub y: Axis,
    /// What is drawn, from the back to the front. The legend begins with the front.
    pub layers: Vec<Layer>,
    /// Words written on the plot, each just above a height.
    pub notes: Vec<(f64, String)>,
    /// Words shown under the pointer, each over the strip between two heights.
    pub tips: Vec<(f64, f64, String)>,
    /// The plot's height in CSS pixels.
    pub height: u32,
    /// Whether it shares the page's width with its neighbour, where there is room.
    pub is_half: bool,
}

/// Marks of one colour.
#[derive(Clone, Debug)]
pub struct Layer {
    /// Its entry in the legend, or empty for none.
    pub name: String,
    /// Its colour.
    pub ink: Ink,
    /// Its kind of mark.
    pub mark: Mark,
    /// The points of each mark.
    pub shapes: Vec<Vec<(f64, f64)>>,
}

/// The colours of the style sheet, each of which has a light and a dark form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "colours need no description")]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// A line through them.
    Line,
    /// A dashed line through them.
    Dashed,
    /// A dot at each.
    Dots,
    /// The polygon that they outline.
    Area,
    /// The same, pale enough to lie behind lines.
    Band,
    /// The rectangle between two corners.
    Boxes,
}

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

impl Chart {
    /// A chart of the page's width and the usual height.
    pub fn new(
        title: impl Into<String>,
        caption: impl Into<String>,
        x: (Axis, &'static str),
        y: Axis,
        layers: Vec<Layer>,
    ) -> Self {
        Self {
            title: title.into(),
            caption: caption.into(),
            x: x.0,
            x_name: x.1,
            y,
            layers,
            notes: Vec::new(),
            tips: Vec::new(),
            height: 210,
            is_half: false,
        }
    }

    /// The same at half the width.
    pub fn half(self) -> Self {
        Self { is_half: true, ..self }
    }

    fn legend(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter().rev().filter(|layer| !layer.name.is_empty() && !layer.shapes.is_empty())
    }

    /// A layer's SVG elements, without the styling that the style sheet gives them.
    fn elements(&self, layer: &Layer) -> String {
        let mut svg = String::new();
        let side = CANVAS as i32;
        let coordinates =
            Cartesian2d::new(self.x.range.clone(), self.y.range.clone(), (0..side, side..0));
        let root = SVGBackend::with_string(&mut svg, (CANVAS + 1, CANVAS + 1)).into_drawing_area();
        layer.draw(&root.apply_coord_spec(coordinates));
        drop(root);
        let elements: String = svg.lines().filter(|line| line.ends_with("/>")).collect();
        let styling = [
            r#" opacity="1""#,
            r##" fill="#000000""##,
            r##" stroke="#000000""##,
            r#" fill="none""#,
            r#" stroke="none""#,
            r#" stroke-width="1""#,
        ];
        styling.into_iter().fold(elements, |elements, attribute| elements.replace(attribute, ""))
    }
}

impl Layer {
    /// Marks of one kind and colour.
    pub fn new(
        name: impl Into<String>,
        ink: Ink,
        mark: Mark,
        shapes: impl IntoIterator<Item = Vec<(f64, f64)>>,
    ) -> Self {
        Self { name: name.into(), ink, mark, shapes: shapes.into_iter().collect() }
    }

    /// The greatest height in any of `layers`.
    pub fn peak(layers: &[Self]) -> f64 {
        layers
            .iter()
            .flat_map(|layer| &layer.shapes)
            .flatten()
            .map(|point| point.1)
            .fold(0.0, f64::max)
    }

    fn class(&self) -> String {
        format!("{:?} {:?}", self.ink, self.mark).to_lowercase()
    }

    fn draw(&self, canvas: &Canvas<'_>) {
        let drawn = self.shapes.iter().try_for_each(|points| match self.mark {
            Mark::Line | Mark::Dashed => canvas.draw(&PathElement::new(&**points, BLACK)),
            // A line of no length with round ends stays round however the canvas is stretched.
            Mark::Dots => points
                .iter()
                .try_for_each(|&point| canvas.draw(&PathElement::new([point; 2], BLACK))),
            Mark::Area | Mark::Band => canvas.draw(&Polygon::new(&**points, BLACK.filled())),
            Mark::Boxes => canvas.draw(&Rectangle::new([points[0], points[1]], BLACK.filled())),
        });
        drawn.expect("drawing into a string cannot fail");
    }
}
