//! `fanout presets`

use std::io;

use fanout_core::{Dimension, Usd};
use fanout_lab::Preset;
use fanout_lab::words::compact;
use serde_json::{Value, json};

use crate::output::{self, DIM, PLAIN};
use crate::{Exit, Outcome, views::table::Table};

#[derive(clap::Args)]
pub struct Args {
    /// Print the presets as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    if args.json {
        output::print_json(&Preset::all().iter().map(as_json).collect::<Vec<_>>())?;
    } else {
        let mut families =
            Preset::all().chunk_by(|a, b| (a.source, a.assumed) == (b.source, b.assumed));
        families.try_for_each(print_family)?;
        output::print(
            "Choose one with `--gateway NAME`, or with `preset = \"NAME\"` under [gateway].",
        )?;
    }
    Ok(Exit::Success)
}

/// Each limit that a preset has, by its key in `[gateway]`.
fn limits(preset: &Preset) -> Vec<(&'static str, u64)> {
    let gateway = preset.gateway();
    let rates =
        gateway.per_minute.iter().map(|(dimension, &limit)| (Dimension::key(dimension), limit));
    rates.chain(gateway.max_in_flight.map(|calls| ("max_in_flight", calls.into()))).collect()
}

/// Dollars per million tokens, in and out.
fn prices(preset: &Preset) -> Option<[Usd; 2]> {
    preset.price.map(|price| [price.input * 1_000_000, price.output * 1_000_000])
}

fn print_family(family: &[Preset]) -> io::Result<()> {
    let mut table =
        Table::new(["preset", "stands for", "as of", "limits", "in / out"]).with_text_columns(5);
    for preset in family {
        let limit = |(key, limit)| format!("{key} {}", compact(limit));
        let limits: Vec<String> = limits(preset).into_iter().map(limit).collect();
        let price = prices(preset)
            .map_or_else(|| "yours".to_owned(), |[input, output]| format!("{input} / {output}"));
        let words = [preset.name, preset.summary, preset.date].map(str::to_owned);
        table.row(PLAIN, words.into_iter().chain([limits.join(", "), price]));
    }
    let Preset { source, assumed, .. } = family[0];
    output::print(format_args!(
        "{table}{DIM}source:{DIM:#}  {source}\n{DIM}assumed:{DIM:#} {assumed}\n"
    ))
}

fn as_json(preset: &Preset) -> Value {
    json!({
        "name": preset.name,
        "summary": preset.summary,
        "source": preset.source,
        "date": preset.date,
        "assumed": preset.assumed,
        "limits": Value::from_iter(limits(preset)),
        "price": prices(preset).map(|[input, output]| json!({"input": input, "output": output})),
    })
}
