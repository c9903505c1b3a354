//! Reports, as text and as Chromium lays them out.

#[cfg(unix)]
mod browser;
mod contents;
mod runs;

use fanout_core::source::Source;
use fanout_core::{Concurrency, Policy};
use fanout_lab::{Overrides, Scenario, Setting, Verdict, sweep};
use fanout_report::{Page, TuneReport};

const MARKUP: &str = "</pre></title></svg>\"><img src=x onerror=alert(1)><script>";

/// A scenario whose every name holds markup, other scripts, or one very long word.
fn awkward_scenario() -> String {
    let long = "w".repeat(300);
    format!(
        "name = '{MARKUP} 審査'\n\
         [[phase]]\ntitle = '{MARKUP} مراجعة'\nagents = 30\nmodel = '{MARKUP}'\n\
         [[phase]]\ntitle = '{long}'\nrole = 'judge'\nagents = 30\ninputs = 'paired'\n\
         [gateway]\nrpm = 40\nmax_in_flight = 6\n\
         [model.'{MARKUP}'.gateway]\ninput_tpm = 900_000\n\
         [expect]\nagents_lost = 0\n"
    )
}

fn scenario(text: &str) -> Scenario {
    Scenario::parse(&Source::new("s.toml", text), &Overrides::default()).unwrap()
}

fn report(text: &str) -> Page {
    let scenario = scenario(text);
    let job = scenario.forecaster().unwrap();
    let grid = Setting::grid(
        &Policy::ALL,
        &[Concurrency::Fixed(5), Concurrency::Fixed(9), Concurrency::Auto],
    );
    let rows = sweep(&*job, &scenario.settings, &grid, 1..4, &|| ());
    let verdict = Verdict::new(&rows, &*job, &scenario.environment);
    TuneReport {
        scenario: &scenario,
        job: &*job,
        rows: &rows,
        verdict: &verdict,
        command: "fanout tune s.toml",
    }
    .page()
}
