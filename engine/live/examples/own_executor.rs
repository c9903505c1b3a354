//! Runs a plan on an executor of your own.

use std::sync::Arc;

use fanout_live::{Agent, Call, Executor, Plan, Progress, Reply, Run, Usage, async_trait};

/// Stands in for a model: it answers with the prompt in capitals.
struct Shouter;

#[async_trait]
impl Executor for Shouter {
    async fn call(&self, call: Call<'_>, _: &Progress) -> Reply {
        Reply::text(call.prompt().to_uppercase(), Usage::default())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), fanout_live::RunError> {
    let tasks = vec![Agent::new("a", "hello"), Agent::new("b", "world")];
    let report = Run::new(Arc::new(Shouter)).execute(Plan { tasks, ..Plan::default() }).await?;
    assert_eq!(report.final_output, "HELLO\n\nWORLD");
    Ok(())
}
