//! A sweep's figures against concurrency, one line for each policy.

use std::collections::BTreeSet;

use fanout_core::{Concurrency, Micros, Policy};
use fanout_lab::{Row, Spread};

use crate::{Axis, Chart, Ink, Layer, Mark};

type Points = Vec<(f64, f64)>;

pub(crate) struct SweepCharts<'a> {
    rows: &'a [Row],
    chosen: &'a Row,
    levels: Vec<Concurrency>,
}

impl<'a> SweepCharts<'a> {
    pub fn new(rows: &'a [Row], chosen: &'a Row) -> Self {
        let levels: BTreeSet<Concurrency> =
            rows.iter().map(|row| row.setting.concurrency).collect();
        Self { rows, chosen, levels: levels.into_iter().collect() }
    }

    pub fn time(&self) -> Chart {
        let spread = |row: &Row| row.elapsed.map(Micros::as_secs_f64);
        let bound = self.paths(self.chosen.setting.policy, |row| row.lower_bound.as_secs_f64());
        let mut layers =
            vec![self.band(spread), Layer::new("lower bound", Ink::Grey, Mark::Dashed, bound)];
        layers.extend(self.lines(|row| spread(row).p50));
        let caption = "Medians, with the 5th to 95th percentile shaded. The grey column is the recommendation. A dashed policy is losing agents there, which is why it ends early.";
        self.chart("Time", caption, Axis::seconds, layers)
    }

    pub fn throughput(&self) -> Chart {
        let mut layers = vec![self.band(|row| row.agents_per_minute)];
        layers.extend(self.lines(|row| row.agents_per_minute.p50));
        self.chart(
            "Throughput",
            "Finished agents a minute: medians, with the 5th to 95th percentile shaded. A dashed policy can look better here because the agents that it loses are the long ones.",
            Axis::count,
            layers,
        )
    }

    pub fn losses(&self) -> Chart {
        self.chart(
            "Lost agents",
            "Agents that end without an answer, in a mean run.",
            Axis::count,
            self.lines(|row| row.agents_lost),
        )
    }

    pub fn refusals(&self) -> Chart {
        self.chart(
            "429s",
            "Calls that a limit refuses, in a mean run.",
            Axis::count,
            self.lines(|row| row.throttled),
        )
    }

    pub fn cost(&self) -> Chart {
        let layers = self.lines(|row| row.cost_usd.unwrap_or_default().dollars());
        self.chart("Cost", "The bill of a mean run, failed calls included. A run that loses agents pays for less work.", Axis::dollars, layers)
    }

    fn chart(
        &self,
        title: &str,
        caption: &str,
        y_axis: fn(f64) -> Axis,
        mut layers: Vec<Layer>,
    ) -> Chart {
        let (y, x) = (y_axis(Layer::peak(&layers)), self.place(self.chosen));
        layers.insert(
            0,
            Layer::new(
                "",
                Ink::Grey,
                Mark::Band,
                [vec![
                    (x - 0.4, 0.0),
                    (x - 0.4, y.range.end),
                    (x + 0.4, y.range.end),
                    (x + 0.4, 0.0),
                ]],
            ),
        );
        let names = self.levels.iter().map(Concurrency::to_string).collect();
        Chart::new(title, caption, (Axis::categories(names), "concurrency"), y, layers).half()
    }

    fn place(&self, row: &Row) -> f64 {
        self.levels.partition_point(|level| *level < row.setting.concurrency) as f64
    }

    /// A policy's rows, in runs that a line may join: `auto` is no neighbour of any number.
    fn stretches(&self, policy: Policy) -> Vec<Vec<&'a Row>> {
        let rows = self.rows.iter().filter(|row| row.setting.policy == policy);
        let (auto, fixed) = rows.partition(|row| row.setting.concurrency == Concurrency::Auto);
        [fixed, auto].into_iter().filter(|rows: &Vec<_>| !rows.is_empty()).collect()
    }

    /// A lone setting becomes a short level stroke, so that it has some width.
    fn path(&self, rows: &[&Row], figure: impl Fn(&Row) -> f64) -> Points {
        match rows {
            [row] => [-0.25, 0.25].map(|offset| (self.place(row) + offset, figure(row))).into(),
            _ => rows.iter().map(|row| (self.place(row), figure(row))).collect(),
        }
    }

    fn paths(&self, policy: Policy, figure: impl Fn(&Row) -> f64) -> Vec<Points> {
        self.stretches(policy).iter().map(|rows| self.path(rows, &figure)).collect()
    }

    fn band(&self, spread: impl Fn(&Row) -> Spread<f64>) -> Layer {
        let policy = self.chosen.setting.policy;
        let (lows, highs) =
            (self.paths(policy, |row| spread(row).p5), self.paths(policy, |row| spread(row).p95));
        let outlines = lows
            .into_iter()
            .zip(highs)
            .map(|(low, high)| low.into_iter().chain(high.into_iter().rev()).collect());
        Layer::new("", ink(policy), Mark::Band, outlines)
    }

    /// Every policy's line, with `paced` in front.
    fn lines(&self, figure: impl Fn(&Row) -> f64) -> Vec<Layer> {
        let is_lossy = |row: &&Row| row.agents_lost >= self.chosen.agents_lost + 0.5;
        let mut layers = Vec::new();
        for policy in Policy::ALL.into_iter().rev() {
            let stretches = self.stretches(policy);
            let pieces = stretches.iter().flat_map(|rows| rows.windows(rows.len().min(2)));
            let (dashed, solid): (Vec<_>, Vec<_>) =
                pieces.partition(|piece| piece.iter().any(is_lossy));
            let paths = |pieces: Vec<&[&Row]>| {
                pieces.into_iter().map(|piece| self.path(piece, &figure)).collect::<Vec<_>>()
            };
            let dots = stretches.iter().flatten().map(|row| vec![(self.place(row), figure(row))]);
            layers.push(Layer::new("", ink(policy), Mark::Dashed, paths(dashed)));
            layers.push(Layer::new("", ink(policy), Mark::Line, paths(solid)));
            layers.push(Layer::new(policy.to_string(), ink(policy), Mark::Dots, dots));
        }
        layers
    }
}

fn ink(policy: Policy) -> Ink {
    match policy {
        Policy::Paced => Ink::Blue,
        Policy::Classic => Ink::Red,
        Policy::Sdk => Ink::Amber,
        Policy::Backoff => Ink::Violet,
        Policy::Aimd => Ink::Teal,
    }
}
