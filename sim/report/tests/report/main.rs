//! Reports, as text and as Chromium lays them out.

#[cfg(unix)]
mod browser;
mod contents;

use fanout_core::source::Source;
use fanout_core::{Concurrency, ContentKind, Event, EventKind, Policy};
use fanout_history::{Archive, RunRecord};
use fanout_lab::{Overrides, Scenario, SweepSetting, Verdict, sweep};
use fanout_report::{TuneReport, run_page};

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

fn input(name: &str, text: &str) -> Scenario {
    Scenario::parse(&Source::new(name, text), &Overrides::default()).unwrap()
}

fn report(text: &str) -> String {
    let scenario = &input("s.toml", text);
    let job = &*scenario.forecaster();
    let levels = [Concurrency::Fixed(5), Concurrency::Fixed(9), Concurrency::Auto];
    let rows =
        &sweep(job, &scenario.settings, &SweepSetting::grid(&Policy::ALL, &levels), 1..4, &|| ());
    let verdict = &Verdict::new(rows, job, &scenario.environment);
    TuneReport { scenario, job, rows, verdict, command: "fanout tune s.toml" }.html()
}

fn run_report(text: &str) -> String {
    run_page(&record("s.toml", text), None)
}

/// A simulated run in which every agent answers with markup.
fn record(name: &str, text: &str) -> RunRecord {
    let scenario = input(name, text);
    let mut events = Vec::new();
    for event in scenario.forecaster().record(&scenario.settings, 1).1 {
        if let EventKind::AgentEnd { agent, .. } = &event.kind {
            let text = format!("{MARKUP} {} by {agent}", "w".repeat(300)).into();
            let kind = EventKind::Content { agent: agent.clone(), kind: ContentKind::Text, text };
            events.push(Event { kind, ..event });
        }
        events.push(event);
    }
    let read = async {
        let archive = Archive::of_events(&"run".parse().unwrap(), &events).await?;
        archive.record(archive.find("run").await?).await
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(read).unwrap()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).expect(start).1.split_once(end).expect(end).0
}

/// The cells of the table with this title, without its headings.
fn table<'a>(html: &'a str, title: &str) -> Vec<Vec<&'a str>> {
    let cells = |row: &'a str| row.split('<').filter_map(|it| Some(it.split_once('>')?.1.trim()));
    let rows = between(html, title, "</table>").split("<tr").skip(2);
    rows.map(|row| cells(row).filter(|text| !text.is_empty()).collect()).collect()
}
