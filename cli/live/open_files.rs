//! The limit on open files, which bounds how many agents can run at once.

use fanout_core::{Concurrency, Settings};
use fanout_lab::{Scenario, Workload};
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::output;

/// A call's connection, and a spare one in the client's pool.
const PER_CALLER: u64 = 2;
/// Those, and the pipes to a shell.
const PER_TOOL_USER: u64 = PER_CALLER + 4;
/// For the store, the runtime, and what is open only for a moment, as when a process starts.
const RESERVE: u64 = 64;

/// Raises the limit to `wanted`, or as near as the system allows, and returns it.
pub fn raise_limit(wanted: u64) -> u64 {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.current.map(|now| now.max(wanted).min(limit.maximum.unwrap_or(u64::MAX)));
    // If this fails, the old limit is the one that counts.
    let _ = setrlimit(Resource::Nofile, limit);
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Lowers the concurrency to what the limit allows, and says so.
pub fn fit_concurrency(settings: &mut Settings, job: Option<&Scenario>) {
    let asked = u64::from(settings.ceiling());
    let wanted = RESERVE + asked * PER_TOOL_USER;
    let limit = raise_limit(wanted);
    if limit >= wanted {
        return;
    }
    let (agents, per_agent) = job.and_then(size_of_plan).unwrap_or((asked, PER_TOOL_USER));
    let allowed = ((limit - RESERVE.min(limit / 2)) / per_agent).max(1);
    if allowed >= asked.min(agents) {
        return;
    }
    match &mut settings.concurrency {
        Concurrency::Fixed(slots) => *slots = allowed as u32,
        Concurrency::Auto => settings.max_concurrency = allowed as u32,
    }
    output::warn(format_args!(
        "at most {allowed} agents run at once, not {asked}, because the system allows only \
         {limit} open files; raise `ulimit -Hn` to {} for all of them",
        RESERVE + asked * per_agent
    ));
}

/// The agents of a job that is known in advance, and the files that each may keep open.
fn size_of_plan(job: &Scenario) -> Option<(u64, u64)> {
    let Workload::Plan(plan) = &job.workload else { return None };
    let graph = (!plan.needs_planning()).then(|| job.experiment(plan).graph)?;
    let has_tools = graph.agents().iter().any(|agent| agent.has_tools);
    Some((graph.agents().len() as u64, if has_tools { PER_TOOL_USER } else { PER_CALLER }))
}
