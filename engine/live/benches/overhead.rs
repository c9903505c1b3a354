//! CPU per agent with an instant executor and the memory store: all that a run adds to its calls.
//!
//! `benches/beside_langgraph.py` runs this beside LangGraph on the same shape of job.

use std::sync::Arc;
use std::time::Duration;

use cpu_time::ProcessTime;
use fanout_core::Usage;
use fanout_core::plan::{Agent, JUDGE, Phase, Plan, SYNTH, WORKER};
use fanout_live::{Call, Config, Executor, Progress, Reply, Run, async_trait};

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
    config.engine.max_agents = agents as u32;
    let start = ProcessTime::now();
    let report = Run::new(Arc::new(Instant)).config(config).execute(plan).await;
    assert_eq!(report.expect("the plan is valid").summary.agents.done as usize, agents);
    start.elapsed()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    for agents in [200, 2000] {
        let mut samples = Vec::new();
        for _ in 0..REPEATS {
            samples.push(cpu_of_one_run(agents).await);
        }
        samples.sort();
        let micros = samples[REPEATS / 2].as_secs_f64() * 1e6 / agents as f64;
        println!(r#"{{"agents": {agents}, "cpuUsPerAgent": {micros:.1}}}"#);
    }
}
