//! The time of a whole process that runs a 200-agent script once, on an instant executor.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use fanout_core::Usage;
use fanout_live::{Call, Executor, Progress, Reply, Run, async_trait};
use fanout_script::{Library, RunOptions, Script};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/two-hundred.js");
const ONCE: &str = "--once";
const REPEATS: usize = 41;

struct Instant;

#[async_trait]
impl Executor for Instant {
    async fn call(&self, _: Call<'_>, _: &Progress) -> Reply {
        Reply::text("Done.", Usage { input: 100, output: 2, ..Usage::default() })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run_once() {
    let script = Script::load(Path::new(SCRIPT)).expect("the script is valid");
    let options = RunOptions::new(Arc::new(Library::new(Path::new("."), None)));
    let report = Run::new(Arc::new(Instant)).execute_script(&script, options).await;
    assert_eq!(report.expect("the run begins").summary.agents.done, 200);
}

fn main() -> std::io::Result<()> {
    if std::env::args().any(|argument| argument == ONCE) {
        run_once();
        return Ok(());
    }
    let mut times = Vec::new();
    for _ in 0..REPEATS {
        let start = std::time::Instant::now();
        assert!(Command::new(std::env::current_exe()?).arg(ONCE).status()?.success());
        times.push(start.elapsed());
    }
    times.sort();
    println!(
        "200 agents, whole process: median {:.1?}, best {:.1?} (target: 25ms)",
        times[REPEATS / 2],
        times[0]
    );
    Ok(())
}
