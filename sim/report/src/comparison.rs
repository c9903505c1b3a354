//! A real run beside its forecast, and where they parted.

use fanout_calibrate::{Comparison, Milestone};
use fanout_core::Micros;
use fanout_lab::Spread;
use fanout_lab::words::{counted, mean_count};

use crate::charts::{Axis, Chart, Ink, Layer, Mark, between};
use crate::page::{Block, Section, Table};

const HEADS: [&str; 5] = ["", "forecast", "90% range", "actual", ""];
const HINDSIGHT: &str = "This run had no pilot, so the forecast is calibrated on the run's own calls. \
    It shows how well the model explains the run, not how well it was foreseen.";
const FORESIGHT: &str = "The forecast is calibrated on the pilot and any other earlier tries alone, \
    and is for the agents that they left, at the settings of the last try.";

/// The section of a run's page that holds it against its forecast.
pub fn section(comparison: &Comparison) -> Section {
    let source = if comparison.is_hindsight { HINDSIGHT } else { FORESIGHT };
    let causes = comparison.causes.iter().map(|it| {
        let [name, forecast, range, actual, mark] = row(it.name, it.forecast, it.actual, figure);
        [name, forecast, range, actual, if it.is_off() { mark } else { String::new() }]
    });
    let mut blocks = vec![Block::Text(format!("{} {source}", verdict(comparison)))];
    blocks.extend(Block::assumed(&comparison.assumptions));
    blocks.extend([
        Block::Table(Table::new("Totals", &HEADS, totals(comparison))),
        Block::Chart(chart(comparison)),
        Block::Table(Table::new("What they are made of", &HEADS, causes)),
    ]);
    Section::new("Forecast and actual", blocks)
}

fn verdict(comparison: &Comparison) -> String {
    let Some(Milestone { agents, forecast, actual }) = comparison.parting() else {
        return "The run's time is inside the forecast's range.".to_owned();
    };
    let side = if actual > forecast.p50 { "behind" } else { "ahead of" };
    let odd = comparison.causes.iter().filter(|factor| factor.is_off());
    let odd: Vec<_> = odd.map(|factor| factor.name.to_lowercase()).collect();
    let why = match odd.is_empty() {
        true => {
            "Its calls were as expected, so the difference is in the waits between them.".to_owned()
        }
        false => format!("Outside their ranges: {}.", odd.join(", ")),
    };
    format!(
        "From {actual} on, when {} had ended, the run was {side} the forecast's range. {why}",
        counted(agents, "agent")
    )
}

fn totals(Comparison { forecast, actual, .. }: &Comparison) -> impl Iterator<Item = [String; 5]> {
    let cost = forecast.cost_usd.zip(actual.total_cost_usd);
    let rows = [
        Some(row("Time", forecast.elapsed, actual.elapsed, |time| time.to_string())),
        cost.map(|(forecast, actual)| row("Cost", forecast, actual, |cost| cost.to_string())),
        Some(row("Agents lost", forecast.agents_lost, actual.agents.lost().into(), mean_count)),
        Some(row("429s", forecast.throttled, actual.calls.throttled as f64, mean_count)),
    ];
    rows.into_iter().flatten()
}

fn row<T: Copy + PartialOrd>(
    name: &str,
    forecast: Spread<T>,
    actual: T,
    show: fn(T) -> String,
) -> [String; 5] {
    let range = format!("{} to {}", show(forecast.p5), show(forecast.p95));
    [name.into(), show(forecast.p50), range, show(actual), mark(forecast, actual).into()]
}

fn mark<T: PartialOrd>(forecast: Spread<T>, actual: T) -> &'static str {
    match actual {
        actual if actual < forecast.p5 => "below",
        actual if actual > forecast.p95 => "above",
        _ => "",
    }
}

fn figure(value: f64) -> String {
    if value < 10.0 && value.fract() != 0.0 { format!("{value:.3}") } else { mean_count(value) }
}

fn chart(comparison @ Comparison { progress, .. }: &Comparison) -> Chart {
    let path = |time: fn(&Milestone) -> Micros| {
        let points = progress.iter().map(|point| (time(point).as_secs_f64(), point.agents as f64));
        [(0.0, 0.0)].into_iter().chain(points).collect()
    };
    let (end, all) =
        progress.last().map_or((Micros::ZERO, 0), |it| (it.actual.max(it.forecast.p95), it.agents));
    let parted = comparison.parting().map(|point| point.actual.as_secs_f64());
    let parted = parted.map(|x| vec![(x, 0.0), (x, all as f64)]);
    let range = between(path(|point| point.forecast.p5), path(|point| point.forecast.p95));
    let layers = vec![
        Layer::new("parted", Ink::Red, Mark::Dashed, parted),
        Layer::new("90% range", Ink::Blue, Mark::Band, [range]),
        Layer::new("forecast", Ink::Blue, Mark::Dashed, [path(|point| point.forecast.p50)]),
        Layer::new("actual", Ink::Amber, Mark::Line, [path(|point| point.actual)]),
    ];
    let words = ("Agents ended", "How many agents had ended at each time.");
    Chart::new(words, (Axis::clock(end.as_secs_f64()), "time"), Axis::count, layers)
}
