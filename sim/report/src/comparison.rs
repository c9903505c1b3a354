//! A real run beside its forecast, and where they parted.

use fanout_calibrate::{Comparison, Factor, Milestone};
use fanout_core::Micros;
use fanout_lab::Spread;
use fanout_lab::words::{counted, mean_count};

use crate::{Axis, Block, Chart, Ink, Layer, Mark, Section, Table};

const HEADS: [&str; 5] = ["", "forecast", "90% range", "actual", ""];

/// The section of a run's page that holds it against its forecast.
pub fn comparison_section(comparison: &Comparison) -> Section {
    let source = match comparison.is_hindsight {
        true => {
            "This run had no pilot, so the forecast is calibrated on the run's own calls. It shows how well the model explains the run, not how well it was foreseen."
        }
        false => {
            "The forecast is calibrated on the pilot and any other earlier tries alone, and is for the agents that they left, at the settings of the last try."
        }
    };
    let causes = comparison
        .causes
        .iter()
        .map(|Factor { name, forecast, actual }| row(name, *forecast, *actual, figure));
    Section::new(
        "Forecast and actual",
        [
            Block::Text(format!("{} {source}", verdict(comparison))),
            Block::Table(Table::new("Totals", &HEADS, totals(comparison))),
            Block::Chart(chart(comparison)),
            Block::Table(Table::new("What they are made of", &HEADS, causes)),
        ],
    )
}

fn verdict(comparison: &Comparison) -> String {
    let Some(Milestone { agents, forecast, actual }) = comparison.parting() else {
        return "The run's time is inside the forecast's range.".to_owned();
    };
    let side = if actual > forecast.p50 { "behind" } else { "ahead of" };
    let odd =
        comparison.causes.iter().filter(|factor| !mark(factor.forecast, factor.actual).is_empty());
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

fn totals(Comparison { forecast, actual, .. }: &Comparison) -> Vec<Vec<String>> {
    let cost = forecast.cost_usd.zip(actual.total_cost_usd);
    let rows = [
        Some(row("Time", forecast.elapsed, actual.elapsed, |time| time.to_string())),
        cost.map(|(forecast, actual)| row("Cost", forecast, actual, |cost| cost.to_string())),
        Some(row("Agents lost", forecast.agents_lost, actual.agents.lost().into(), mean_count)),
        Some(row("429s", forecast.throttled, actual.calls.throttled as f64, mean_count)),
    ];
    rows.into_iter().flatten().collect()
}

fn row<T: Copy + PartialOrd>(
    name: &str,
    forecast: Spread<T>,
    actual: T,
    show: fn(T) -> String,
) -> Vec<String> {
    let range = format!("{} to {}", show(forecast.p5), show(forecast.p95));
    vec![
        name.to_owned(),
        show(forecast.p50),
        range,
        show(actual),
        mark(forecast, actual).to_owned(),
    ]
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

fn chart(comparison: &Comparison) -> Chart {
    let path = |time: fn(&Milestone) -> Micros| {
        let points = comparison
            .progress
            .iter()
            .map(|point| (time(point).as_secs_f64(), point.agents as f64));
        [(0.0, 0.0)].into_iter().chain(points).collect::<Vec<_>>()
    };
    let range = [
        path(|point| point.forecast.p5),
        path(|point| point.forecast.p95).into_iter().rev().collect(),
    ]
    .concat();
    let layers = vec![
        Layer::new("90% range", Ink::Blue, Mark::Band, [range]),
        Layer::new("forecast", Ink::Blue, Mark::Dashed, [path(|point| point.forecast.p50)]),
        Layer::new("actual", Ink::Amber, Mark::Line, [path(|point| point.actual)]),
    ];
    let end = comparison
        .progress
        .last()
        .map_or(Micros::ZERO, |point| point.actual.max(point.forecast.p95));
    let (x, y) = (Axis::clock(end.as_secs_f64()), Axis::count(Layer::peak(&layers)));
    let mut chart = Chart::new(
        "Agents ended",
        "How many agents had ended at each time.",
        (x, "time"),
        y,
        layers,
    );
    chart.notes.extend(
        comparison.parting().map(|point| (point.actual.as_secs_f64(), "parted".to_owned())),
    );
    chart
}
