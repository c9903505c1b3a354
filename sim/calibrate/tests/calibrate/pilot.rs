//! Which agents a pilot runs, and what it forecasts.

use fanout_calibrate::{Comparison, Factor, Forecast};
use fanout_core::{Event, EventKind, StopReason};
use fanout_lab::Workload;

use crate::{assert_near, events, scenario};

const JOB: &str = r#"
    phase = [{ agents = 120 }, { agents = 79, role = "judge", inputs = "paired" }, { agents = 1, role = "synth", inputs = "all" }]
    role.worker = { turns = { min = 2, max = 3 }, prompt_tokens = 1000, output_tokens = { min = 90, max = 110 }, tool_time = "1s", tool_tokens = 100 }
    role.judge = { output_tokens = { min = 40, max = 60 } }
    role.synth = { output_tokens = 100 }
    gateway = { first_token = "1s", tokens_per_s = 50, max_in_flight = 12 }
"#;

fn pilot(text: &str, agents: u32, seed: u64) -> Vec<Event> {
    let mut scenario = scenario(text);
    scenario.settings.pilot = Some(agents);
    events(&scenario, seed)
}

fn started(events: &[Event], role: &str) -> usize {
    events.iter().filter(|event| matches!(&event.kind, EventKind::AgentStart { agent } if agent.starts_with(role))).count()
}

fn stop_reason(events: &[Event]) -> StopReason {
    match &events.last().unwrap().kind {
        EventKind::RunEnd(summary) => summary.stop_reason,
        other => panic!("the run ended with {other:?}"),
    }
}

#[test]
fn it_spreads_over_the_roles_whose_inputs_it_can_supply() {
    let events = pilot(JOB, 40, 1);
    let [workers, judges, synths] = ["worker", "judge", "synth"].map(|role| started(&events, role));
    assert_eq!((workers + judges, synths, stop_reason(&events)), (40, 0, StopReason::Pilot));
    assert!((14..=18).contains(&judges), "{judges}");
}

#[test]
fn it_never_runs_an_agent_before_the_phases_that_it_waits_for() {
    let by_phases = pilot(&format!("engine.dispatch = 'phases'\n{JOB}"), 40, 1);
    assert_eq!(["worker", "judge"].map(|role| started(&by_phases, role)), [40, 0]);
}

#[test]
fn any_size_runs_that_many_and_ends() {
    for agents in [1, 2, 3, 121, 199, 200, 500] {
        let events = pilot(JOB, agents, 1);
        assert_eq!(started(&events, ""), agents.min(200) as usize);
        assert_eq!(
            stop_reason(&events),
            if agents < 200 { StopReason::Pilot } else { StopReason::Done }
        );
    }
}

#[test]
fn its_forecast_is_of_the_rest() {
    let text = format!(
        "engine.concurrency = 'auto'\n{}",
        JOB.replace(r#", { agents = 1, role = "synth", inputs = "all" }"#, "")
    );
    let truth = scenario(&text);
    let forecast = Forecast::of_rest(&truth, &pilot(&text, 40, 1)).unwrap();
    assert_eq!(forecast.agents, 159);
    let whole = truth.forecaster().run(&truth.settings, 2).summary;
    let (time, cost) = (forecast.outlook.elapsed, forecast.outlook.cost_usd.unwrap());
    assert_near(time.p50.as_secs_f64(), whole.elapsed.as_secs_f64() * 0.8, 0.1);
    assert_near(cost.p50.dollars(), whole.total_cost_usd.unwrap().dollars() * 0.8, 0.1);
    assert!(time.p5 < time.p50 && time.p50 < time.p95);
    assert!(forecast.as_good[0] > "10".parse().unwrap());
}

#[test]
fn its_range_allows_for_a_role_that_it_could_not_run() {
    let job = format!("engine.concurrency = 'auto'\n{JOB}");
    let assuming = scenario(&job.replace("role.synth = { output_tokens = 100 }", ""));
    let time = Forecast::of_rest(&assuming, &pilot(&job, 40, 1)).unwrap().outlook.elapsed;
    // The 1,500 tokens that are assumed of the synth take 30 s.
    assert!((time.p95 - time.p5).as_secs_f64() > 40.0, "{time:?}");
}

#[test]
fn a_comparison_names_the_role_that_the_pilot_could_not_run() {
    let job = scenario(JOB);
    let Workload::Plan(plan) = &job.workload else { unreachable!() };
    let compared = Comparison::of(&[pilot(JOB, 40, 1), events(&job, 2)].concat(), plan).unwrap();
    assert!(matches!(&compared.assumptions[..], [line] if line.starts_with("synth: ")));
}

#[test]
fn it_presses_a_silent_limit_within_bounds_and_obeys_one_that_speaks() {
    let refusals = |keys: &str| {
        let text = JOB.replace(
            "max_in_flight = 12",
            &format!("rpm = 60, period = '2s', reject_time = '5ms', headers = 'none', {keys}"),
        );
        let events = pilot(&text, 20, 1);
        events
            .iter()
            .filter(|event| matches!(event.kind, EventKind::CallEnd { status: 429, .. }))
            .count()
    };
    assert!((60..80).contains(&refusals("retry_after = false")));
    assert!(refusals("retry_after = true") < 20);
}

#[test]
fn a_comparison_finds_where_a_run_left_its_forecast() {
    let job = JOB.replace(r#", { agents = 1, role = "synth", inputs = "all" }"#, "");
    let compared = |incidents: &str| {
        let resumed =
            scenario(&job.replace("max_in_flight = 12", &format!("incident = [{incidents}]")));
        let Workload::Plan(plan) = &resumed.workload else { unreachable!() };
        Comparison::of(&[pilot(&job, 60, 1), events(&resumed, 2)].concat(), plan).unwrap()
    };
    let slowed = compared("{ kind = 'slow', factor = 4, at = '60s' }");
    let parting = slowed.parting().unwrap();
    assert!(!slowed.is_hindsight && parting.actual > parting.forecast.p95);
    assert!((60.0..90.0).contains(&parting.actual.as_secs_f64()));
    let speed = slowed.causes.iter().find(|factor| factor.name == "Tokens a second").unwrap();
    assert!(speed.is_off() && speed.actual < speed.forecast.p5);
    assert!(!Factor { actual: speed.forecast.p5 * 0.999, ..*speed }.is_off());
    assert_eq!(compared("").parting(), None);
}

#[test]
fn it_says_what_finishing_takes_if_the_rest_outlasts_the_timeout() {
    let job = "phase = [{ agents = 12, role = 'judge' }]\ngateway.first_token = '5s'";
    let hurried = scenario(&format!("{job}\nengine.timeout = '3s'"));
    let forecast = Forecast::of_rest(&hurried, &pilot(job, 6, 1)).unwrap();
    let warnings = forecast.warnings.join("\n");
    assert!(warnings.contains("To finish, pass --timeout "), "{warnings}");
    assert!(forecast.outlook.agents_lost.p5 > 0.0 && forecast.recommended.agents_lost.p95 == 0.0);
}
