//! All that a run adds to its calls, with an instant executor and the memory store.
//!
//! It prints CPU per agent, which `benches/overhead/bench.py` sets beside LangGraph's. With
//! `-- script`, it prints the time of a whole process that runs a script of 200 agents.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use cpu_time::ProcessTime;
use fanout_core::plan::{Agent, JUDGE, Phase, Plan, SYNTH, WORKER};
use fanout_live::{Call, Config, Executor, Progress, Reply, Run, Usage, async_trait};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/two-hundred.js");
const REPEATS: usize = 21;

struct Instant;

#[async_trait]
impl Executor for Instant {
    async fn call(&self, _: Call<'_>, _: &Progress) -> Reply {
        tokio::task::yield_now().await;
        Reply::text("Done.", Usage { input: 100, output: 2, ..Usage::default() })
    }
}

/// Half are workers, one is a synth, and the rest are judges. Each judge reads a worker, and the
/// synth reads every judge.
fn plan(agents: usize) -> Plan {
    let (workers, judges) = (agents / 2, agents - agents / 2 - 1);
    let name = |role, number| format!("{role}{number}");
    let agent = |role: &'static str, number, inputs_from| Agent {
        role: Some(role.to_owned()),
        inputs_from,
        ..Agent::new(name(role, number), "Do your part.")
    };
    let phases = [
        (0..workers).map(|n| agent(WORKER, n, Vec::new())).collect(),
        (0..judges).map(|n| agent(JUDGE, n, vec![name(WORKER, n)])).collect(),
        vec![agent(SYNTH, 0, (0..judges).map(|n| name(JUDGE, n)).collect())],
    ];
    Plan {
        phases: phases.map(|agents| Phase { agents, ..Phase::default() }).into(),
        ..Plan::default()
    }
}

async fn cpu_of_one_run(agents: usize) -> Duration {
    let (plan, mut config) = (plan(agents), Config::default());
    config.engine.max_agents = Some(agents as u32);
    let start = ProcessTime::now();
    let report = Run::new(Arc::new(Instant)).config(config).execute(plan).await;
    assert_eq!(report.expect("the plan is valid").summary.agents.done as usize, agents);
    start.elapsed()
}

async fn time_of_one_process() -> Duration {
    let (start, mut itself) =
        (std::time::Instant::now(), Command::new(std::env::current_exe().unwrap()));
    assert!(itself.arg("once").status().unwrap().success());
    start.elapsed()
}

async fn median(measure: impl AsyncFn() -> Duration) -> Duration {
    let mut samples = Vec::new();
    for _ in 0..REPEATS {
        samples.push(measure().await);
    }
    *samples.select_nth_unstable(REPEATS / 2).1
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("script") => println!("{:.1?} (target: 25ms)", median(time_of_one_process).await),
        Some("once") => {
            let report = Run::new(Arc::new(Instant)).execute_file(SCRIPT).await;
            assert_eq!(report.expect("the script is valid").summary.agents.done, 200);
        }
        _ => {
            for agents in [200, 2000, 20_000] {
                let cpu = median(|| cpu_of_one_run(agents)).await;
                let micros = cpu.as_secs_f64() * 1e6 / agents as f64;
                println!(r#"{{"agents": {agents}, "cpuUsPerAgent": {micros:.1}}}"#);
            }
        }
    }
}
