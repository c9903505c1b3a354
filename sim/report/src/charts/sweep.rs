//! A sweep's figures against concurrency, one line for each policy.

use std::collections::BTreeSet;

use fanout_core::{Concurrency, Micros, Policy};
use fanout_lab::{Row, Spread, Verdict};

use super::{Axis, Chart, Ink, Layer, Mark, Points, between};
use crate::page::Block;

const TIME: (&str, &str) = (
    "Time",
    "Medians, with the 5th to 95th percentile shaded. The grey column is the recommendation. A dashed policy is losing agents there, which is why it ends early.",
);
const TIME_UNFINISHED: (&str, &str) =
    ("Time", "Until the run stops: medians, with the 5th to 95th percentile shaded.");
const THROUGHPUT: (&str, &str) = (
    "Throughput",
    "Finished agents a minute: medians, with the 5th to 95th percentile shaded. A dashed policy can look better here because the agents that it loses are the long ones.",
);
const LOSSES: (&str, &str) = ("Lost agents", "Agents that end without an answer, in a mean run.");
const REFUSALS: (&str, &str) = ("429s", "Calls that a limit refuses, in a mean run.");
const COST: (&str, &str) = (
    "Cost",
    "The bill of a mean run, failed calls included. A run that loses agents pays for less work.",
);

pub struct SweepCharts<'a> {
    rows: &'a [Row],
    chosen: &'a Row,
    /// Whether `chosen` is at a recommended concurrency.
    is_recommended: bool,
    levels: Vec<Concurrency>,
}

impl<'a> SweepCharts<'a> {
    pub fn new(rows: &'a [Row], verdict: &Verdict<'a>) -> Self {
        let chosen = verdict.recommended;
        let is_recommended = verdict.setting() == Some(chosen.setting);
        let levels: BTreeSet<Concurrency> =
            rows.iter().map(|row| row.setting.concurrency).collect();
        Self { rows, chosen, is_recommended, levels: levels.into_iter().collect() }
    }

    pub fn time_and_throughput(&self) -> [Block; 2] {
        let time = |row: &Row| row.elapsed.map(Micros::as_secs_f64);
        let bound = self.paths(self.chosen.setting.policy, |row| row.lower_bound.as_secs_f64());
        let bound = Layer::new("lower bound", Ink::Grey, Mark::Dashed, bound);
        let times = [self.band(time), bound].into_iter().chain(self.lines(|row| time(row).p50));
        let rates = [self.band(|row| row.agents_per_minute)].into_iter();
        let rates = rates.chain(self.lines(|row| row.agents_per_minute.p50));
        let words = if self.is_recommended { TIME } else { TIME_UNFINISHED };
        [self.chart(words, Axis::seconds, times), self.chart(THROUGHPUT, Axis::count, rates)]
    }

    pub fn losses_and_refusals(&self) -> [Block; 2] {
        let (lost, refused) = (self.lines(|row| row.agents_lost), self.lines(|row| row.throttled));
        [self.chart(LOSSES, Axis::count, lost), self.chart(REFUSALS, Axis::count, refused)]
    }

    pub fn cost(&self) -> Block {
        let lines = self.lines(|row| row.cost_usd.unwrap_or_default().dollars());
        self.chart(COST, Axis::dollars, lines)
    }

    /// `layers`, in front of a column that marks the recommendation.
    fn chart(
        &self,
        words: (&str, &str),
        y: fn(f64) -> Axis,
        layers: impl IntoIterator<Item = Layer>,
    ) -> Block {
        let x = Axis::categories(self.levels.iter().map(Concurrency::to_string).collect());
        let mut chart = Chart::new(words, (x, "concurrency"), y, Vec::from_iter(layers));
        let edge = |y| [-0.4, 0.4].map(|offset| (self.place(self.chosen) + offset, y)).into();
        let column = between(edge(0.0), edge(chart.y.range.end));
        if self.is_recommended {
            chart.layers.insert(0, Layer::new("", Ink::Grey, Mark::Band, [column]));
        }
        Block::Chart(Chart { is_half: true, ..chart })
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
        let outlines = self.stretches(policy).into_iter().map(|rows| {
            between(self.path(&rows, |row| spread(row).p5), self.path(&rows, |row| spread(row).p95))
        });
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
