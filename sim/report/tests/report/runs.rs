//! The page of a stored run.

use fanout_core::{ContentKind, Event, EventKind};
use fanout_history::Archive;
use fanout_report::{Block, Page, run_page};

use crate::{MARKUP, awkward_scenario, scenario};

/// The page of a simulated run in which every agent answers with markup.
pub fn awkward_run() -> Page {
    let scenario = scenario(&awkward_scenario());
    let (_, simulated) = scenario.forecaster().unwrap().record(&scenario.settings, 1);
    let mut events = Vec::new();
    for event in simulated {
        if let EventKind::AgentEnd { agent, .. } = &event.kind {
            let kind = EventKind::Content {
                agent: agent.clone(),
                kind: ContentKind::Text,
                text: format!("{MARKUP} {} by {agent}", "w".repeat(300)).into(),
            };
            events.push(Event { kind, ..event });
        }
        events.push(event);
    }
    let read = async {
        let archive = Archive::of_events(&"run".parse().unwrap(), &events).await?;
        archive.record(archive.find("run").await?).await
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    run_page(&runtime.unwrap().block_on(read).unwrap())
}

#[test]
fn each_table_of_costs_adds_up_to_the_total() {
    let page = awkward_run();
    let dollars = |text: &str| text.trim_start_matches('$').parse::<f64>().unwrap();
    let total = page.tiles.iter().find(|tile| tile.name == "Cost").unwrap();
    let blocks = page.sections.iter().flat_map(|section| &section.blocks);
    let sums = blocks.filter_map(|block| match block {
        Block::Table(table) if table.title.starts_with("By ") => {
            Some(table.rows.iter().map(|row| dollars(&row[5])).sum::<f64>())
        }
        _ => None,
    });
    let is_total = |sum: f64| sum > 0.1 && (sum - dollars(&total.value)).abs() < 0.02;
    assert_eq!(sums.map(is_total).collect::<Vec<_>>(), [true, true]);
}
