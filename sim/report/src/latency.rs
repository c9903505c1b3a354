//! Percentiles of a run's successful calls.

use fanout_core::Micros;
use fanout_lab::words::counted;
use hdrhistogram::Histogram;

use crate::trace::Call;
use crate::{Axis, Block, Chart, Ink, Layer, Mark, Table, Trace};

const PERCENTILES: [(&str, f64); 7] = [
    ("p10", 0.1),
    ("p25", 0.25),
    ("p50", 0.5),
    ("p75", 0.75),
    ("p90", 0.9),
    ("p99", 0.99),
    ("max", 1.0),
];

type Measure = fn(&Call) -> Option<Micros>;

const MEASURES: [(&str, Ink, Measure); 3] = [
    ("First token", Ink::Teal, |call| Some(call.first_token? - call.start)),
    ("Whole call", Ink::Blue, |call| Some(call.end - call.start)),
    ("With waits", Ink::Amber, |call| Some(call.end - call.ready)),
];

impl Trace {
    /// A chart and a table of call latency; nothing if no call succeeded.
    pub fn latency(&self) -> Vec<Block> {
        let calls: Vec<&Call> = self.calls.iter().filter(|call| call.error.is_none()).collect();
        if calls.is_empty() {
            return Vec::new();
        }
        let columns = MEASURES
            .map(|(_, _, measure)| percentiles(calls.iter().filter_map(|call| measure(call))));
        let line = |(&(name, ink, _), times): (&(&str, Ink, Measure), &[Micros; 7])| {
            let points =
                times.iter().enumerate().map(|(index, time)| (index as f64, time.as_secs_f64()));
            Layer::new(name.to_lowercase(), ink, Mark::Line, [points.collect()])
        };
        let layers: Vec<Layer> = MEASURES.iter().zip(&columns).rev().map(line).collect();
        let x = Axis::categories(PERCENTILES.map(|(name, _)| name.to_owned()).into());
        let caption = format!(
            "{}. “With waits” adds the throttling and retries that came before each.",
            counted(calls.len(), "successful call")
        );
        let chart = Chart::new(
            "Call latency",
            caption,
            (x, "percentile"),
            Axis::seconds(Layer::peak(&layers)),
            layers,
        );

        let row = |(index, (name, _)): (usize, &(&str, f64))| {
            [(*name).to_owned()]
                .into_iter()
                .chain(columns.iter().map(|times| times[index].to_string()))
                .collect()
        };
        let heads = ["Percentile", MEASURES[0].0, MEASURES[1].0, MEASURES[2].0];
        let table =
            Table::new("Latency percentiles", &heads, PERCENTILES.iter().enumerate().map(row));
        vec![Block::Chart(chart.half()), Block::Table(Table { is_half: true, ..table })]
    }
}

fn percentiles(times: impl Iterator<Item = Micros>) -> [Micros; PERCENTILES.len()] {
    let mut histogram =
        Histogram::<u64>::new_with_max(u64::MAX / 2, 3).expect("the bounds are valid");
    times.for_each(|time| histogram.saturating_record(time.0));
    PERCENTILES.map(|(_, share)| Micros(histogram.value_at_quantile(share)))
}
