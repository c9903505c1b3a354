//! What a run's agents were doing over time.

use fanout_core::Micros;
use fanout_history::Agent;

use super::{Axis, Chart, Ink, Layer, Mark, Points, between};
use crate::page::Table;
use crate::trace::Activity::{self, Calling, Failing, Queued, Throttled, Tools};
use crate::trace::{Trace, Track, level};

const ACTIVITIES: [(Activity, Ink); 5] = [
    (Calling, Ink::Blue),
    (Tools, Ink::Teal),
    (Throttled, Ink::Amber),
    (Failing, Ink::Violet),
    (Queued, Ink::Faint),
];

/// With more agents than this, an even sample is drawn.
const MAX_ROWS: usize = 300;
/// With no more than this, each row has its label; otherwise each phase has.
const MAX_LABELLED_ROWS: usize = 16;
const LABEL_HEIGHT: f64 = 22.0;

/// An agent's strip of the timeline. Heights are in pixels, down from zero.
struct Strip<'a> {
    agent: &'a Agent,
    track: &'a Track,
    top: f64,
    bottom: f64,
}

impl Trace {
    /// A row for each agent, coloured by what it was doing.
    pub fn timeline(&self) -> Chart {
        let mut rows: Vec<_> = self.tracks().filter(|(_, track)| !track.spans.is_empty()).collect();
        rows.sort_by_key(|(agent, _)| (agent.phase, agent.started.unwrap_or(Micros::NEVER)));
        let stride = rows.len().div_ceil(MAX_ROWS).max(1);
        let (strips, notes) = self.lay_out(rows.into_iter().step_by(stride).collect());
        let height = strips.last().map_or(LABEL_HEIGHT, |strip| 6.0 - strip.bottom);

        let boxes = ACTIVITIES.into_iter().rev().map(|(activity, ink)| {
            let boxes = strips.iter().flat_map(|strip| strip.boxes(activity));
            Layer::new(activity.name(), ink, Mark::Boxes, boxes)
        });
        let lost = Layer::new("lost", Ink::Red, Mark::Dots, strips.iter().filter_map(Strip::loss));
        let whom = if stride == 1 { "each agent".into() } else { format!("one agent in {stride}") };
        let caption = format!(
            "One row for {whom}, by phase and then by start. A throttled agent holds its slot while its next call waits for a limit."
        );
        let (y, layers) = (|_| Axis::bare(-height..0.0), boxes.chain([lost]).collect());
        let chart = Chart::new(("Timeline", &caption), self.clock(), y, layers);
        Chart {
            notes,
            tips: strips.iter().map(Strip::tip).collect(),
            height: height as u32,
            ..chart
        }
    }

    fn lay_out<'a>(
        &self,
        rows: Vec<(&'a Agent, &'a Track)>,
    ) -> (Vec<Strip<'a>>, Vec<(f64, String)>) {
        let is_labelled = rows.len() <= MAX_LABELLED_ROWS;
        let has_headings =
            rows.chunk_by(|a, b| a.0.phase == b.0.phase).count() <= MAX_LABELLED_ROWS;
        let pitch = (400.0 / rows.len().max(1) as f64).clamp(2.0, 12.0).floor();
        let gap = if pitch >= 4.0 { 1.0 } else { 0.0 };
        let (mut strips, mut notes, mut top) = (Vec::<Strip<'a>>::new(), Vec::new(), 0.0);
        for (agent, track) in rows {
            let opens_phase = strips.last().is_none_or(|above| above.agent.phase != agent.phase);
            let phase = self.run.phases.get(agent.phase).filter(|_| has_headings && opens_phase);
            if let Some(note) = is_labelled.then_some(&agent.label).or(phase.map(|it| &it.title)) {
                top -= LABEL_HEIGHT;
                notes.push((top, note.clone()));
            }
            strips.push(Strip { agent, track, top, bottom: top - pitch + gap });
            top -= pitch;
        }
        (strips, notes)
    }

    /// How many agents held a slot at each moment, and what they were doing with it.
    pub fn occupancy(&self) -> Chart {
        let (mut spells, mut layers) = (Vec::new(), Vec::new());
        let mut floor = level(std::iter::empty(), self.run.now);
        for (activity, ink) in ACTIVITIES.into_iter().filter(|(activity, _)| *activity != Queued) {
            spells.extend(self.tracks().flat_map(|(_, track)| track.doing(activity)));
            let roof = level(spells.iter().map(|&(start, end)| (start, end, 1.0)), self.run.now);
            let outline = (roof != floor).then(|| between(floor, roof.clone()));
            layers.push(Layer::new(activity.name(), ink, Mark::Area, outline));
            floor = roof;
        }
        let words =
            ("Running agents", "Where much of this is throttled, more slots would only wait too.");
        Chart { height: 150, ..Chart::new(words, self.clock(), Axis::count, layers) }
    }

    /// The time of all agents together, by what they were doing.
    pub fn time_table(&self) -> Table {
        let time_in = |activity| self.tracks().map(|(_, it)| it.time_in(activity)).sum::<Micros>();
        let times = ACTIVITIES.map(|(activity, _)| (activity.name(), time_in(activity)));
        let total = times.iter().map(|(_, time)| time.0).sum::<u64>().max(1) as f64;
        let rows = times.map(|(name, time)| {
            [name.to_owned(), time.to_string(), format!("{:.0}%", 100.0 * time.0 as f64 / total)]
        });
        Table::new("All agents' time, added up", &["Activity", "Time", "Share"], rows)
    }

    pub(super) fn clock(&self) -> (Axis, &'static str) {
        (Axis::clock(self.run.now.as_secs_f64()), "time since the start")
    }
}

impl Strip<'_> {
    fn boxes(&self, activity: Activity) -> impl Iterator<Item = Points> {
        let corner = |at: Micros, height| (at.as_secs_f64(), height);
        let spans = self.track.doing(activity);
        spans.map(move |(start, end)| vec![corner(start, self.top), corner(end, self.bottom)])
    }

    fn loss(&self) -> Option<Points> {
        let (_, _, end) = self.agent.cause.as_ref().and(self.track.spans.last())?;
        Some(vec![(end.as_secs_f64(), (self.top + self.bottom) / 2.0)])
    }

    fn tip(&self) -> (f64, f64, String) {
        let Agent { label, cause, .. } = self.agent;
        let [calling, tools, throttled] =
            [Calling, Tools, Throttled].map(|it| self.track.time_in(it));
        let loss = cause.as_ref().map(|cause| format!("; {cause}")).unwrap_or_default();
        let words = format!("{label}: working {}, throttled {throttled}{loss}", calling + tools);
        (self.bottom, self.top, words)
    }
}
