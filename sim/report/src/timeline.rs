//! What a run's agents were doing over time.

use fanout_core::Micros;

use crate::trace::{Activity, Level, Node, moments};
use crate::{Axis, Chart, Ink, Layer, Mark, Table, Trace};

const ACTIVITIES: [(Activity, Ink); 5] = [
    (Activity::Calling, Ink::Blue),
    (Activity::Tools, Ink::Teal),
    (Activity::Throttled, Ink::Amber),
    (Activity::Failing, Ink::Violet),
    (Activity::Queued, Ink::Faint),
];

/// With more agents than this, an even sample is drawn.
const MAX_ROWS: usize = 300;
/// With no more than this, each row has its label; otherwise each phase has.
const MAX_LABELLED_ROWS: usize = 16;
const LABEL_HEIGHT: f64 = 22.0;

/// An agent's strip of the timeline, in pixels below the top.
struct Strip<'a> {
    node: &'a Node,
    top: f64,
    bottom: f64,
}

impl Trace {
    /// A row for each agent, coloured by what it was doing.
    pub fn timeline(&self) -> Chart {
        let mut nodes: Vec<&Node> =
            self.nodes.iter().filter(|node| !node.spans.is_empty()).collect();
        let began = |node: &Node| {
            node.spans
                .iter()
                .find(|span| span.0 != Activity::Queued)
                .map_or(Micros::NEVER, |span| span.1)
        };
        nodes.sort_by_key(|node| (node.phase, began(node)));
        let stride = nodes.len().div_ceil(MAX_ROWS).max(1);
        let (strips, notes) = self.lay_out(&nodes.into_iter().step_by(stride).collect::<Vec<_>>());
        let height = strips.last().map_or(LABEL_HEIGHT, |strip| strip.bottom + 6.0);

        let mut layers: Vec<Layer> = ACTIVITIES
            .iter()
            .rev()
            .map(|&(activity, ink)| {
                Layer::new(
                    activity.name(),
                    ink,
                    Mark::Boxes,
                    strips.iter().flat_map(|strip| strip.boxes(activity)),
                )
            })
            .collect();
        layers.push(Layer::new(
            "lost",
            Ink::Red,
            Mark::Dots,
            strips.iter().filter_map(Strip::loss),
        ));
        let rows = if stride == 1 {
            "One row for each agent".to_owned()
        } else {
            format!("One row for one agent in {stride}")
        };
        let caption = format!(
            "{rows}, by phase and then by start. A throttled agent holds its slot while its next call waits for a limit."
        );
        Chart {
            notes,
            tips: strips.iter().map(Strip::tip).collect(),
            height: height as u32,
            ..Chart::new("Timeline", caption, self.clock(), Axis::bare(-height..0.0), layers)
        }
    }

    fn lay_out<'a>(&self, nodes: &[&'a Node]) -> (Vec<Strip<'a>>, Vec<(f64, String)>) {
        let is_labelled = nodes.len() <= MAX_LABELLED_ROWS;
        let has_headings = nodes.chunk_by(|a, b| a.phase == b.phase).count() <= MAX_LABELLED_ROWS;
        let pitch = (400.0 / nodes.len().max(1) as f64).clamp(2.0, 12.0).floor();
        let (mut strips, mut notes, mut top) = (Vec::<Strip<'a>>::new(), Vec::new(), 0.0);
        for &node in nodes {
            let opens_phase = strips.last().is_none_or(|above| above.node.phase != node.phase);
            let note = if is_labelled {
                Some(&node.label)
            } else {
                self.phases.get(node.phase).filter(|_| has_headings && opens_phase)
            };
            if let Some(note) = note {
                top += LABEL_HEIGHT;
                notes.push((-top, note.to_string()));
            }
            let gap = if pitch >= 4.0 { 1.0 } else { 0.0 };
            strips.push(Strip { node, top, bottom: top + pitch - gap });
            top += pitch;
        }
        (strips, notes)
    }

    /// How many agents held a slot at each moment, and what they were doing with it.
    pub fn occupancy(&self) -> Chart {
        let mut floor: Vec<(f64, f64)> =
            moments(self.end).map(|at| (at.as_secs_f64(), 0.0)).collect();
        let mut layers = Vec::new();
        for &(activity, ink) in
            ACTIVITIES.iter().filter(|(activity, ..)| *activity != Activity::Queued)
        {
            let spans =
                self.nodes.iter().flat_map(|node| &node.spans).filter(|span| span.0 == activity);
            let level = Level::of(spans.map(|&(_, start, end)| (start, end, 1.0)));
            let roof: Vec<(f64, f64)> = moments(self.end)
                .zip(&floor)
                .map(|(at, &(x, below))| (x, below + level.at(at)))
                .collect();
            let outline =
                (roof != floor).then(|| roof.iter().chain(floor.iter().rev()).copied().collect());
            layers.push(Layer::new(activity.name(), ink, Mark::Area, outline));
            floor = roof;
        }
        let caption = "Where much of this is throttled, more slots would only wait too.";
        Chart {
            height: 150,
            ..Chart::new(
                "Running agents",
                caption,
                self.clock(),
                Axis::count(Layer::peak(&layers)),
                layers,
            )
        }
    }

    /// The time of all agents together, by what they were doing.
    pub fn time_table(&self) -> Table {
        let spans = || self.nodes.iter().flat_map(|node| &node.spans);
        let total: Micros = spans().map(|&(_, start, end)| end - start).sum();
        let row = |(activity, _): (Activity, Ink)| {
            let spans = spans().filter(|span| span.0 == activity);
            let time: Micros = spans.map(|&(_, start, end)| end - start).sum();
            let share = format!("{:.0}%", 100.0 * time.0 as f64 / total.0.max(1) as f64);
            vec![activity.name().to_owned(), time.to_string(), share]
        };
        let heads = ["Activity", "Time", "Share"];
        Table::new("All agents' time, added up", &heads, ACTIVITIES.map(row))
    }

    pub(crate) fn clock(&self) -> (Axis, &'static str) {
        (Axis::clock(self.end.as_secs_f64()), "time since the start")
    }
}

impl Strip<'_> {
    fn boxes(&self, activity: Activity) -> impl Iterator<Item = Vec<(f64, f64)>> {
        let spans = self.node.spans.iter().filter(move |span| span.0 == activity);
        spans.map(|(_, start, end)| {
            vec![(start.as_secs_f64(), -self.top), (end.as_secs_f64(), -self.bottom)]
        })
    }

    fn loss(&self) -> Option<Vec<(f64, f64)>> {
        let (_, _, end) = self.node.loss.as_ref().and(self.node.spans.last())?;
        Some(vec![(end.as_secs_f64(), -(self.top + self.bottom) / 2.0)])
    }

    fn tip(&self) -> (f64, f64, String) {
        let time_in = |activity| {
            self.node
                .spans
                .iter()
                .filter(|span| span.0 == activity)
                .map(|span| span.2 - span.1)
                .sum::<Micros>()
        };
        let (working, throttled) =
            (time_in(Activity::Calling) + time_in(Activity::Tools), time_in(Activity::Throttled));
        let loss = self.node.loss.as_ref().map(|cause| format!("; {cause}")).unwrap_or_default();
        (
            -self.bottom,
            -self.top,
            format!("{}: working {working}, throttled {throttled}{loss}", self.node.label),
        )
    }
}
