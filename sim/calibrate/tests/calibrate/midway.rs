//! The time left, from the middle of simulated runs whose ends are known.

use fanout_calibrate::time_left;
use fanout_lab::Workload;

use crate::{assert_near, events, scenario};

const WORKERS: &str = r#"
    role.worker = { turns = 6, prompt_tokens = 1000, output_tokens = { min = 180, max = 220 }, tool_time = "1s", tool_tokens = 100 }
    gateway.first_token = "1s"
    gateway.tokens_per_s = 50
"#;

fn assert_foretold(agents: u32, limit: &str) {
    let scenario = scenario(&format!("phase = [{{ agents = {agents} }}]\n{WORKERS}\n{limit}"));
    let Workload::Plan(plan) = &scenario.workload else {
        panic!("phases make a plan");
    };
    let events = events(&scenario, 9);
    let end = events.last().unwrap().at;
    for share in [0.4, 0.6, 0.8] {
        let now = end.scaled(share);
        let so_far = &events[..events.partition_point(|event| event.at <= now)];
        let left = time_left(so_far, plan, now).unwrap();
        assert_near((now + left).as_secs_f64(), end.as_secs_f64(), 0.07);
    }
}

#[test]
fn running_agents_go_on_from_their_turns() {
    assert_foretold(30, "");
}

#[test]
fn a_limit_that_is_spent_stays_spent() {
    assert_foretold(60, "gateway.rpm = 60");
    assert_foretold(60, "gateway.input_tpm = 90_000");
}
