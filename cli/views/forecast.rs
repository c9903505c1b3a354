//! Forecasts as a terminal shows them.

use std::io;

use fanout_core::source::printable;
use fanout_core::{Policy, Summary};
use fanout_lab::words::{compact, cost, counted, limits_in_words, mean_count};
use fanout_lab::{
    Check, DEFAULT_MODEL, Forecaster, Row, Scenario, Simulation, SweepSetting, Verdict,
};
use fanout_lab::{Remedy, advice_to_finish, beyond_seen, bottleneck_in_words, early_stops};

use super::table::Table;
use crate::Exit;
use crate::output::{self, BAD, BOLD, DIM, GOOD, PLAIN, Style};

const FIGURES: [&str; 6] = ["median", "p95", "cost", "lost", "429s", "× bound"];

/// The scenario's name, size and limits, then whatever was assumed.
pub fn print_heading(scenario: &Scenario, row: &Row) -> io::Result<()> {
    output::print(heading(scenario, row))?;
    print_assumptions(&scenario.assumptions())?;
    output::print("")
}

pub fn heading(scenario: &Scenario, row: &Row) -> String {
    let mut agents = counted(mean_count(row.agents.mean), "agent");
    if row.agents.p5 != row.agents.p95 {
        agents += &format!(" ({:.0} to {:.0} from p5 to p95)", row.agents.p5, row.agents.p95);
    }
    let limits = limits_in_words(&scenario.gateway());
    format!("{BOLD}{}{BOLD:#}: {agents}; {limits}", printable(&scenario.name))
}

pub fn print_assumptions(lines: &[String]) -> io::Result<()> {
    lines
        .iter()
        .try_for_each(|it| output::print(format_args!("{DIM}assumed {}{DIM:#}", printable(it))))
}

/// What the runs of one setting came to, in words, each with its name.
pub fn figures(
    scenario: &Scenario,
    job: &dyn Forecaster,
    row: &Row,
    runs: &[Simulation],
) -> Vec<(&'static str, String)> {
    let means = |figures: fn(&Summary) -> [u64; 3]| {
        let sum = |index| runs.iter().map(|run| figures(&run.summary)[index] as f64).sum::<f64>();
        [0, 1, 2].map(|index: usize| sum(index) / runs.len() as f64)
    };
    let agents = means(|it| [it.agents.done, it.agents.failed, it.agents.skipped].map(u64::from));
    let calls = means(|it| [it.calls.ok, it.calls.throttled, it.calls.failed]);
    let tokens = means(|it| [it.total_tokens_in, it.total_tokens_cached, it.total_tokens_out]);
    let [done, lost, skipped] = agents.map(mean_count);
    let [ok, throttled, failed] = calls.map(mean_count);
    let [input, cached, output] = tokens.map(|mean| compact(mean as u64));
    let (seeds, mut time) = match runs {
        [run] => (format!("seed {}", run.seed), row.elapsed.p50.to_string()),
        _ => (
            format!("means of {}", counted(runs.len(), "seed")),
            format!("{} (median; {} at p95)", row.elapsed.p50, row.elapsed.p95),
        ),
    };
    // Where no call was served, nothing set the time.
    let bottleneck = row.over_bound.map(|times| {
        time += &format!(", {times:.2} times the lower bound of {}", row.lower_bound);
        bottleneck_in_words(row.bottleneck, job, &scenario.environment)
    });
    let SweepSetting { policy, concurrency } = row.setting;
    let figures = [
        ("setting", Some(format!("{policy}, concurrency {concurrency}, {seeds}"))),
        ("time", Some(time)),
        ("bottleneck", bottleneck),
        ("agents", Some(format!("{done} done, {lost} failed, {skipped} skipped"))),
        ("calls", Some(format!("{ok} ok, {throttled} throttled, {failed} failed"))),
        ("tokens", Some(format!("{input} in ({cached} cached), {output} out"))),
        ("cost", Some(cost(row.cost_usd))),
        ("failure", row.usual_failure.as_ref().map(|cause| printable(&cause.message).into())),
    ];
    figures.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
}

/// Why the runs of one setting stop early, and what finishing takes. Empty if none does.
pub fn unfinished(row: &Row, remedy: Option<&Remedy>) -> Vec<String> {
    early_stops(row).into_iter().chain(advice_to_finish(row, remedy)).collect()
}

/// Warns if a typical run of `row` asks more of a calibrated gateway than it was seen to give.
pub fn mention_unseen_load(scenario: &Scenario, job: &dyn Forecaster, row: &Row) {
    if scenario.environment.seen(DEFAULT_MODEL).is_some() {
        let (_, events) = job.record(&row.setting.over(&scenario.settings), row.typical_seed());
        beyond_seen(&events, &scenario.environment).into_iter().for_each(output::warn);
    }
}

/// Says on stderr how each `[expect]` threshold fared, and fails if one was missed.
pub fn judge(checks: &[Check]) -> Exit {
    for Check { key, limit, found, met, unfinished } in checks {
        let (style, word, is) =
            if *met { (GOOD, "met", "within") } else { (BAD, "missed", "over") };
        let why = unfinished.clone().unwrap_or_else(|| format!("{found} is {is} {limit}"));
        output::note(format_args!("{style}{word}{style:#} [expect] {key}: {why}"));
    }
    if checks.iter().all(|check| check.met) { Exit::Success } else { Exit::Failed }
}

pub fn print_verdict(scenario: &Scenario, rows: &[Row], verdict: &Verdict<'_>) -> io::Result<()> {
    print_heading(scenario, verdict.recommended)?;
    output::print(format_args!("{DIM}By concurrency:{DIM:#}\n{}", by_concurrency(rows, verdict)))?;
    if verdict.by_policy.len() > 1 {
        output::print(by_policy(verdict))?;
    }
    let style = if verdict.finishes { GOOD } else { BAD };
    output::print(format_args!("{style}{}{style:#}", verdict.headline()))?;
    verdict.explanation().iter().try_for_each(output::print)
}

/// The recommended policy at each concurrency, beside what `classic` does there.
fn by_concurrency(rows: &[Row], verdict: &Verdict<'_>) -> Table {
    let policy = verdict.recommended.setting.policy;
    let classic = |row: &Row| {
        let rival = SweepSetting { policy: Policy::Classic, ..row.setting };
        rows.iter().find(|it| it.setting == rival && policy != Policy::Classic)
    };
    let rival_heads = classic(verdict.recommended).map(|_| ["classic", "lost", "429s"]);
    let first = policy.to_string();
    let mut table =
        Table::new([&*first].into_iter().chain(FIGURES).chain(rival_heads.into_iter().flatten()));
    for row in rows.iter().filter(|row| row.setting.policy == policy) {
        let rival = classic(row)
            .map(Row::figures)
            .map(|[time, _, _, lost, refused, _]| [time, lost, refused]);
        let (mark, style) = emphasis(row, verdict);
        let cells = [format!("{mark}{}", row.setting.concurrency)].into_iter().chain(row.figures());
        table.row(style, cells.chain(rival.into_iter().flatten()));
    }
    table
}

/// Each policy at its own best concurrency.
fn by_policy(verdict: &Verdict<'_>) -> Table {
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
    let is_recommended = verdict.finishes && row.setting == verdict.recommended.setting;
    if is_recommended { ("▸ ", GOOD) } else { ("", PLAIN) }
}
