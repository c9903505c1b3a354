//! The report of `fanout tune`.

use fanout_lab::words::{cost, counted, limits_in_words, mean_count};
use fanout_lab::{Check, DEFAULT_MODEL, Forecaster, Remedy, Row, Scenario, SweepSetting, Verdict};

use crate::charts::sweep::SweepCharts;
use crate::facts::Figure;
use crate::page::{Block, Page, Section, Table, clipped};
use crate::tables;
use crate::trace::Trace;

const POLICIES: &str = "paced learns the limits and sends each call when it will be admitted. The rest are what clients do today: \
    classic retries three times quickly, sdk twice as told, backoff for ever with jitter, and aimd halves its calls in flight after a 429.";
/// More of a scenario's text than this is not shown.
const MAX_FILE_BYTES: usize = 100_000;

/// A sweep, with what it takes to explain and repeat it.
pub struct TuneReport<'a> {
    /// What was swept.
    pub scenario: &'a Scenario,
    /// Its simulator, from which one run is recorded.
    pub job: &'a dyn Forecaster,
    /// The result of each setting.
    pub rows: &'a [Row],
    /// The conclusion.
    pub verdict: &'a Verdict<'a>,
    /// The command line that repeats the sweep.
    pub command: &'a str,
}

impl TuneReport<'_> {
    /// The verdict, then the sweep's charts, one typical run, and how to reproduce it all.
    pub fn html(&self) -> String {
        let chosen = self.verdict.recommended;
        let seed = chosen.typical_seed();
        let trace =
            Trace::of(&self.job.record(&chosen.setting.over(&self.scenario.settings), seed).1);
        let charts = SweepCharts::new(self.rows, self.verdict);
        let by_phase = tables::by_phase("By phase, in the typical run", &trace.run);
        let sections = vec![
            Section::new("Warnings about the script", self.script_warnings()),
            Section::new("Expectations", self.expectations()),
            Section::new("Time and throughput", charts.time_and_throughput()),
            Section::new("Lost agents and 429s", charts.losses_and_refusals()),
            Section::new("Cost", [charts.cost(), by_phase]),
            Section::new("Policies", self.policies()),
            Section::new("A typical run", self.typical_run(&trace, seed)),
            Section::new("Reproduce this", self.reproduction()),
        ];
        let (headline, summary) = (self.verdict.headline(), self.verdict.explanation());
        let (subject, tiles) = (self.scenario.name.clone(), tiles(self.verdict));
        Page { kind: "forecast", subject, headline, summary, tiles, sections }.to_string()
    }

    fn script_warnings(&self) -> Option<Block> {
        let warnings = self.scenario.script()?.dry_run().warnings();
        let lines: Vec<String> = warnings.into_iter().map(|warning| warning.to_string()).collect();
        (!lines.is_empty()).then_some(Block::List(lines))
    }

    fn expectations(&self) -> Option<Block> {
        let checks = self.scenario.expect.check(self.verdict.recommended);
        let rows = checks.into_iter().map(|Check { key, limit, found, met, unfinished }| {
            let missed = unfinished.map_or("missed".to_owned(), |why| format!("missed: {why}"));
            [key.to_owned(), limit, found, if met { "met".to_owned() } else { missed }]
        });
        let heads = ["Key", "At most", "Forecast", "Result"];
        let table = Table::new("The scenario's thresholds", &heads, rows);
        (!table.rows.is_empty()).then_some(Block::Table(table))
    }

    fn policies(&self) -> Vec<Block> {
        let best = self.settings("Each policy at its best concurrency", &self.verdict.by_policy);
        let all = self.settings("Every setting", &Vec::from_iter(self.rows));
        let all = Table { is_folded: true, ..all };
        let tables = [best, all].into_iter().filter(|table| !table.rows.is_empty());
        [Block::Text(POLICIES.to_owned())].into_iter().chain(tables.map(Block::Table)).collect()
    }

    fn settings(&self, title: &'static str, rows: &[&Row]) -> Table {
        let heads =
            ["Policy", "Concurrency", "Median", "p95", "Cost", "Lost", "429s", "× lower bound"];
        let cells = rows.iter().map(|row| {
            let SweepSetting { policy, concurrency } = row.setting;
            [policy.to_string(), concurrency.to_string()].into_iter().chain(row.figures())
        });
        let highlight = rows.iter().position(|row| {
            self.verdict.finishes && row.setting == self.verdict.recommended.setting
        });
        Table { highlight, ..Table::new(title, &heads, cells) }
    }

    fn typical_run(&self, trace: &Trace, seed: u64) -> Vec<Block> {
        let SweepSetting { policy, concurrency } = self.verdict.recommended.setting;
        let about = format!(
            "Seed {seed}, whose time is nearest the median, under {policy} at concurrency {concurrency}."
        );
        let mut blocks = vec![Block::Text(about)];
        blocks.extend([trace.timeline(), trace.occupancy()].map(Block::Chart));
        blocks.extend(trace.limit_charts(&self.scenario.environment).into_iter().map(Block::Chart));
        blocks.extend(trace.latency().into_iter().chain(tables::losses(&trace.run)));
        blocks
    }

    fn reproduction(&self) -> Vec<Block> {
        let Scenario { source, environment, .. } = self.scenario;
        let seeds = &self.verdict.recommended.times;
        let about = format!(
            "{} ({} to {}) for each setting, with fanout {}. The same seeds give the same figures on any machine. The gateway has {}.",
            counted(seeds.len(), "seed"),
            seeds[0].0,
            seeds[seeds.len() - 1].0,
            env!("CARGO_PKG_VERSION"),
            limits_in_words(&environment.gateway(DEFAULT_MODEL)),
        );
        let text = clipped(source.text(), MAX_FILE_BYTES, "cut");
        let mut blocks = vec![Block::Code(self.command.to_owned()), Block::Text(about)];
        blocks.extend(Block::assumed(&self.scenario.assumptions()));
        blocks.push(Block::File { name: source.name().to_owned(), text });
        blocks
    }
}

fn tiles(verdict: &Verdict<'_>) -> Vec<Figure> {
    let row @ Row { setting, elapsed, .. } = verdict.recommended;
    let of_all = format!("of {}", mean_count(row.agents.mean));
    let lost = Figure::new("Lost agents", mean_count(row.agents_lost), of_all);
    let over_bound = row.over_bound.map_or("-".to_owned(), |times| format!("{times:.2}×"));
    if !verdict.finishes {
        let finishing = verdict.remedy.iter().flat_map(|Remedy { flags, row }| {
            let with = format!("with {}", flags.join(" "));
            [
                Figure::new("Time to finish", row.elapsed.p50, with.clone()),
                Figure::new("Cost to finish", cost(row.cost_usd), with),
            ]
        });
        let stop = Figure::new("Stops after", elapsed.p50, format!("at {}", cost(row.cost_usd)));
        let stopped = [stop, lost].map(|figure| Figure { is_alarming: true, ..figure });
        return stopped.into_iter().chain(finishing).collect();
    }
    vec![
        Figure::new("Concurrency", setting.concurrency, format!("{} policy", setting.policy)),
        Figure::new("Time", elapsed.p50, format!("{} at p95", elapsed.p95)),
        Figure::new("Cost", cost(row.cost_usd), "for one run"),
        Figure { is_alarming: row.agents_lost > 0.0, ..lost },
        Figure::new("429s", mean_count(row.throttled), "in a mean run"),
        Figure::new("Over the bound", over_bound, format!("the least is {}", row.lower_bound)),
    ]
}
