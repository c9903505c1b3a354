//! Outages and bad prompts over HTTP. `sim/lab` has the many cases in virtual time.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde_json::json;

use crate::harness::{Project, Server, output_of, result_of};
use crate::scripted::{Model, Say, texts};

const QUICK: &str = "first_token = '20ms', tokens_per_s = 100_000, reject_time = 0";

#[test]
fn a_short_outage_of_any_kind_loses_no_agent() {
    for incident in ["kind = 'outage', status = 502", "kind = 'disconnect'", "kind = 'quota'"] {
        let incident = format!("incident = [{{ {incident}, at = '30ms', lasts = '1.5s' }}]");
        let gateway = Server::gateway(&format!("gateway = {{ {QUICK}, {incident} }}"));
        let result = result_of(&mut Project::of_workers(120).run(&gateway, "openai", "m"), 0);
        let refused = gateway.ledger()["refused"].as_u64().unwrap();
        assert!(result["agents"]["done"] == 120 && refused <= 30, "{incident}: {result}");
    }
}

#[test]
fn a_prompt_that_always_fails_does_so_alone_on_every_try() {
    for status in [403, 500] {
        let model = Model::saying(move |request| match texts(request, "user")[0] {
            "Describe the number 7." => Say::Error(status, json!("no")),
            _ => Say::Text("Fine.".into()),
        });
        let project = Project::of_workers(40);
        for replayed in [0, 39] {
            let result = result_of(&mut model.run(&project), 1);
            let agents =
                json!({"total": 40, "done": 39, "failed": 1, "skipped": 0, "replayed": replayed});
            assert_eq!((&result["agents"], &result["stopReason"]), (&agents, &json!("done")));
        }
    }
}

#[test]
fn a_rejection_of_every_call_stops_the_run_and_is_shown() {
    let model = Model::saying(|_| Say::Error(400, json!("This key needs a workspace header")));
    let (_, said) = output_of(&mut model.run(&Project::of_workers(200)), 1);
    assert!(said.contains("every call fails") && said.contains("workspace header"), "{said}");
    assert!(model.requests().len() <= 45, "{}", model.requests().len());
}

#[test]
fn a_quota_that_may_be_spent_is_told_at_once() {
    let calls = AtomicU32::new(0);
    let model = Model::saying(move |_| match calls.fetch_add(1, Relaxed) {
        0 => Say::Error(429, json!({"code": "insufficient_quota", "message": "No quota"})),
        _ => Say::Text("Fine.".into()),
    });
    let (_, said) = output_of(&mut model.run(&Project::of_workers(1)), 0);
    assert!(said.contains("the quota may be spent (429): No quota."), "{said}");
}
