//! Forecasts as a terminal shows them.

use std::io;

use clap::builder::styling::Style;
use fanout_core::source::printable;
use fanout_core::{Concurrency, Policy};
use fanout_lab::words::{counted, limits_in_words, mean_count};
use fanout_lab::{DEFAULT_MODEL, Row, Scenario, Verdict};

use crate::output::{self, BOLD, DIM, GOOD};
use crate::table::Table;

const FIGURES: [&str; 6] = ["median", "p95", "cost", "lost", "429s", "× bound"];

/// The scenario's name, size and limits, then whatever was assumed.
pub fn print_heading(scenario: &Scenario, row: &Row) -> io::Result<()> {
    output::print(heading(scenario, row))?;
    print_assumptions(scenario)?;
    output::print("")
}

pub fn heading(scenario: &Scenario, row: &Row) -> String {
    let mut agents = counted(mean_count(row.agents.mean), "agent");
    if row.agents.p5 != row.agents.p95 {
        agents += &format!(" ({:.0} to {:.0} from p5 to p95)", row.agents.p5, row.agents.p95);
    }
    let limits = limits_in_words(&scenario.environment.gateway(DEFAULT_MODEL));
    format!("{BOLD}{}{BOLD:#}: {agents}; {limits}", printable(&scenario.name))
}

pub fn print_assumptions(scenario: &Scenario) -> io::Result<()> {
    let print =
        |line: &String| output::print(format_args!("{DIM}assumed {}{DIM:#}", printable(line)));
    scenario.assumptions().iter().try_for_each(print)
}

/// The recommended policy at each concurrency, beside what `classic` does there.
pub fn by_concurrency(rows: &[Row], verdict: &Verdict<'_>) -> Table {
    let policy = verdict.recommended.setting.policy;
    let classic = |concurrency: Concurrency| {
        let is_rival = |row: &&Row| {
            row.setting.policy == Policy::Classic && row.setting.concurrency == concurrency
        };
        rows.iter().find(is_rival).filter(|_| policy != Policy::Classic)
    };
    let rival_heads =
        classic(verdict.recommended.setting.concurrency).map(|_| ["classic", "lost", "429s"]);
    let first = policy.to_string();
    let mut table = Table::new(
        [first.as_str()].into_iter().chain(FIGURES).chain(rival_heads.into_iter().flatten()),
    );
    for row in rows.iter().filter(|row| row.setting.policy == policy) {
        let rival = classic(row.setting.concurrency).map(|rival| {
            [
                rival.elapsed.p50.to_string(),
                mean_count(rival.agents_lost),
                mean_count(rival.throttled),
            ]
        });
        let (mark, style) = emphasis(row, verdict);
        let cells = [format!("{mark}{}", row.setting.concurrency)].into_iter().chain(row.figures());
        table.row(style, cells.chain(rival.into_iter().flatten()));
    }
    table
}

/// Each policy at its own best concurrency.
pub fn by_policy(verdict: &Verdict<'_>) -> Table {
    let mut table = Table::new(["policy", "best at"].into_iter().chain(FIGURES));
    for row in &verdict.by_policy {
        let (mark, style) = emphasis(row, verdict);
        let setting =
            [format!("{mark}{}", row.setting.policy), row.setting.concurrency.to_string()];
        table.row(style, setting.into_iter().chain(row.figures()));
    }
    table
}

fn emphasis(row: &Row, verdict: &Verdict<'_>) -> (&'static str, Style) {
    if row.setting == verdict.recommended.setting { ("▸ ", GOOD) } else { ("", Style::new()) }
}
