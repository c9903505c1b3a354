//! A model's prices: its list prices, unless the calls were billed otherwise.

use fanout_core::{Price, Usage};
use fanout_lab::words::{counted, grouped};
use fanout_lab::{DEFAULT_MODEL, Environment};

use crate::evidence::LoggedCall;
use crate::writer::{ScenarioWriter, rounded};

const KEYS: [&str; 4] = ["input", "cached", "cache_write", "output"];
/// How hard prices are pulled to the usual proportions, which matters only where bills are silent.
const PULL: f64 = 1e-9;

type Rates = [f64; 4];

pub(super) fn write(writer: &mut ScenarioWriter, calls: &[&LoggedCall], listed: Option<Price>) {
    let bills: Vec<(Rates, f64)> = calls
        .iter()
        .filter(|call| call.is_answered())
        .filter_map(|call| Some((millions(call.usage), call.cost?)))
        .collect();
    let usual = per_million(listed.unwrap_or_else(|| Environment::default().price(DEFAULT_MODEL)));
    let billed: f64 = bills.iter().map(|(_, cost)| cost).sum();
    let expected: f64 = bills.iter().map(|(tokens, _)| dot(tokens, &usual)).sum();
    let from_bills =
        format!("fitted to the cost of {}", counted(grouped(bills.len() as u64), "call"));
    let (rates, basis) = if bills.is_empty() || expected == 0.0 {
        (
            usual,
            if listed.is_some() {
                "assumed: the model's list price"
            } else {
                "assumed: a typical price"
            },
        )
    } else {
        let scaled = usual.map(|rate| rate * billed / expected);
        (solve(&bills, scaled).unwrap_or(scaled), from_bills.as_str())
    };
    for (kind, key) in KEYS.into_iter().enumerate() {
        let is_billed = bills.is_empty() || bills.iter().any(|(tokens, _)| tokens[kind] > 0.0);
        // A forecast bills all new input as written to the cache, which not every gateway does.
        match (is_billed, key) {
            (false, "cache_write") => writer.set(key, rounded(rates[0]), "assumed: as input"),
            (false, _) => writer.set(
                key,
                rounded(usual[kind] * rates[0].max(rates[2]) / usual[0]),
                "assumed: in the usual proportion",
            ),
            (true, _) => writer.set(key, rounded(rates[kind]), basis),
        }
    }
}

fn millions(usage: Usage) -> Rates {
    let plain = usage.input.saturating_sub(usage.cached + usage.cache_write);
    [plain, usage.cached, usage.cache_write, usage.output].map(|tokens| tokens as f64 / 1e6)
}

fn per_million(price: Price) -> Rates {
    [price.input, price.cached, price.cache_write, price.output]
        .map(|rate| (rate * 1_000_000).dollars())
}

fn dot(a: &Rates, b: &Rates) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The rates that give these bills by least squares, if none is below zero.
fn solve(bills: &[(Rates, f64)], usual: Rates) -> Option<Rates> {
    let pull = PULL * bills.iter().map(|(tokens, _)| dot(tokens, tokens)).sum::<f64>();
    let mut equations: [(Rates, f64); 4] = std::array::from_fn(|row| {
        let sum = |term: &dyn Fn(&Rates, f64) -> f64| {
            bills.iter().map(|(tokens, cost)| tokens[row] * term(tokens, *cost)).sum::<f64>()
        };
        let mut factors: Rates = std::array::from_fn(|column| sum(&|tokens, _| tokens[column]));
        factors[row] += pull;
        (factors, sum(&|_, cost| cost) + pull * usual[row])
    });
    for pivot in 0..4 {
        let (factors, total) = equations[pivot];
        for row in (0..4).filter(|&row| row != pivot) {
            let (others, other_total) = equations[row];
            let ratio = others[pivot] / factors[pivot];
            equations[row] = (
                std::array::from_fn(|column| others[column] - ratio * factors[column]),
                other_total - ratio * total,
            );
        }
    }
    let rates: Rates = std::array::from_fn(|row| equations[row].1 / equations[row].0[row]);
    rates.iter().all(|&rate| rate > -1e-4).then_some(rates)
}
