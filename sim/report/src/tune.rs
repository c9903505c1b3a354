//! The report of `fanout tune`.

use fanout_lab::words::{cost, counted, limits_in_words, mean_count};
use fanout_lab::{Check, DEFAULT_MODEL, Forecaster, Row, Scenario, Setting, Verdict};

use crate::sweep::SweepCharts;
use crate::{Block, Page, Section, Table, Tile, Trace};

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
    pub fn page(&self) -> Page {
        let chosen = self.verdict.recommended;
        let seed = chosen.typical_seed();
        let trace =
            Trace::of(&self.job.record(&chosen.setting.over(&self.scenario.settings), seed).1);
        let charts = SweepCharts::new(self.rows, chosen);
        let by_phase = Table {
            title: "By phase, in the typical run".to_owned(),
            is_half: true,
            ..trace.phase_table()
        };
        let sections = vec![
            Section::new("Warnings about the script", self.script_warnings()),
            Section::new("Expectations", self.expectations()),
            Section::new(
                "Time and throughput",
                [charts.time(), charts.throughput()].map(Block::Chart),
            ),
            Section::new(
                "Lost agents and 429s",
                [charts.losses(), charts.refusals()].map(Block::Chart),
            ),
            Section::new("Cost", [Block::Chart(charts.cost()), Block::Table(by_phase)]),
            Section::new("Policies", self.policies()),
            Section::new("A typical run", self.typical_run(&trace, seed)),
            Section::new("Reproduce this", self.reproduction()),
        ];
        Page {
            kind: "forecast",
            subject: self.scenario.name.clone(),
            headline: self.verdict.headline(),
            summary: self.verdict.explanation(),
            tiles: tiles(chosen),
            sections,
        }
    }

    fn script_warnings(&self) -> Option<Block> {
        let warnings = self.scenario.script()?.rehearsal().warnings();
        let lines: Vec<String> = warnings.into_iter().map(|warning| warning.to_string()).collect();
        (!lines.is_empty()).then_some(Block::List(lines))
    }

    fn expectations(&self) -> Option<Block> {
        let checks = self.scenario.expect.check(self.verdict.recommended);
        let row = |check: &Check| {
            vec![
                check.key.to_owned(),
                check.limit.clone(),
                check.found.clone(),
                if check.met { "met" } else { "missed" }.to_owned(),
            ]
        };
        let table = Table::new(
            "The scenario's thresholds",
            &["Key", "At most", "Forecast", "Result"],
            checks.iter().map(row),
        );
        (!checks.is_empty()).then_some(Block::Table(table))
    }

    fn policies(&self) -> [Block; 3] {
        let about = "paced learns the limits and sends each call when it will be admitted. The rest are what clients do today: \
            classic retries three times quickly, sdk twice as told, backoff for ever with jitter, and aimd halves its calls in flight after a 429.";
        [
            Block::Text(about.to_owned()),
            Block::Table(
                self.settings_table("Each policy at its best concurrency", &self.verdict.by_policy),
            ),
            Block::Table(Table {
                is_folded: true,
                ..self.settings_table("Every setting", &self.rows.iter().collect::<Vec<_>>())
            }),
        ]
    }

    fn settings_table(&self, title: &str, rows: &[&Row]) -> Table {
        let cells = |row: &&Row| {
            [row.setting.policy.to_string(), row.setting.concurrency.to_string()]
                .into_iter()
                .chain(row.figures())
                .collect()
        };
        Table {
            highlight: rows.iter().position(|row| row.setting == self.verdict.recommended.setting),
            ..Table::new(
                title,
                &[
                    "Policy",
                    "Concurrency",
                    "Median",
                    "p95",
                    "Cost",
                    "Lost",
                    "429s",
                    "× lower bound",
                ],
                rows.iter().map(cells),
            )
        }
    }

    fn typical_run(&self, trace: &Trace, seed: u64) -> Vec<Block> {
        let Setting { policy, concurrency } = self.verdict.recommended.setting;
        let about = format!(
            "Seed {seed}, whose time is nearest the median, under {policy} at concurrency {concurrency}."
        );
        let limits = trace.limit_charts(|model| self.scenario.environment.gateway(model));
        let charts =
            [trace.timeline(), trace.occupancy()].into_iter().chain(limits).map(Block::Chart);
        [Block::Text(about)]
            .into_iter()
            .chain(charts)
            .chain(trace.latency())
            .chain(trace.loss_table().map(Block::Table))
            .collect()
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
        let assumed: Vec<String> =
            self.scenario.assumptions().iter().map(|line| format!("Assumed {line}.")).collect();
        let shown = source.text().floor_char_boundary(MAX_FILE_BYTES);
        let text =
            [&source.text()[..shown], if shown < source.text().len() { "\n[cut]" } else { "" }]
                .concat();
        let mut blocks = vec![Block::Code(self.command.to_owned()), Block::Text(about)];
        blocks.extend((!assumed.is_empty()).then_some(Block::List(assumed)));
        blocks.push(Block::File { name: source.name().to_owned(), text });
        blocks
    }
}

fn tiles(row: &Row) -> Vec<Tile> {
    let lost = Tile::new(
        "Lost agents",
        mean_count(row.agents_lost),
        format!("of {}", mean_count(row.agents.mean)),
    );
    vec![
        Tile::new("Concurrency", row.setting.concurrency, format!("{} policy", row.setting.policy)),
        Tile::new("Time", row.elapsed.p50, format!("{} at p95", row.elapsed.p95)),
        Tile::new("Cost", cost(row.cost_usd), "for one run"),
        Tile { is_alarming: row.agents_lost > 0.0, ..lost },
        Tile::new("429s", mean_count(row.throttled), "in a mean run"),
        Tile::new(
            "Over the bound",
            row.over_bound.map_or("-".to_owned(), |times| format!("{times:.2}×")),
            format!("the least is {}", row.lower_bound),
        ),
    ]
}
