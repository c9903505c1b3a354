//! Percentiles of a run's successful calls.

use fanout_core::Micros;
use fanout_history::CallRecord;
use fanout_lab::words::counted;

use super::{Axis, Chart, Ink, Layer, Mark};
use crate::page::{Block, Table};
use crate::trace::Trace;

const PERCENTILES: [usize; 7] = [10, 25, 50, 75, 90, 99, 100];
const HEADS: [&str; 4] = ["Percentile", "First token", "Whole call", "With waits"];

impl Trace {
    /// A chart and a table of call latency; nothing if no call succeeded.
    pub fn latency(&self) -> Vec<Block> {
        let calls = self.tracks().flat_map(|(_, track)| &track.calls);
        let calls: Vec<&CallRecord> = calls.filter(|call| call.error.is_none()).collect();
        if calls.is_empty() {
            return Vec::new();
        }
        let columns = [
            percentiles(calls.iter().filter_map(|call| Some(call.first_token? - call.start))),
            percentiles(calls.iter().map(|call| call.end - call.start)),
            percentiles(calls.iter().map(|call| call.end - call.ready)),
        ];
        let names = PERCENTILES.map(|it| if it == 100 { "max".into() } else { format!("p{it}") });
        let rows = names.iter().enumerate().map(|(row, name)| {
            [name.clone()].into_iter().chain(columns.map(|times| times[row].to_string()))
        });
        let table = Table { is_half: true, ..Table::new("Latency percentiles", &HEADS, rows) };

        let lines = [(2, Ink::Amber), (1, Ink::Blue), (0, Ink::Teal)].map(|(column, ink)| {
            let points = (0..).map(f64::from).zip(columns[column].map(Micros::as_secs_f64));
            Layer::new(HEADS[column + 1].to_lowercase(), ink, Mark::Line, [points.collect()])
        });
        let caption = counted(calls.len(), "successful call")
            + ". “With waits” adds the throttling and retries that came before each.";
        let x = (Axis::categories(names.into()), "percentile");
        let chart = Chart::new(("Call latency", &caption), x, Axis::seconds, lines.into());
        vec![Block::Chart(Chart { is_half: true, ..chart }), Block::Table(table)]
    }
}

/// By nearest rank.
fn percentiles(times: impl Iterator<Item = Micros>) -> [Micros; PERCENTILES.len()] {
    let mut times = Vec::from_iter(times);
    times.sort();
    let rank = |percent: usize| (times.len() * percent).div_ceil(100).saturating_sub(1);
    PERCENTILES.map(|percent| times.get(rank(percent)).copied().unwrap_or_default())
}
