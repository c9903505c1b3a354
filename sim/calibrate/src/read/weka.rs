//! Agent sessions as WEKA's kv-cache-tester stores them: one object, with its times in seconds.

use fanout_core::Usage;
use serde_json::Value;

use super::json::Row;
use super::{Log, cell};
use crate::evidence::{LoggedCall, MAIN};

pub(super) fn is_trace(row: &Value) -> bool {
    row["requests"].is_array() && row["block_size"].is_number()
}

pub(super) fn read(log: &mut Log, rows: impl Iterator<Item = Row>) {
    log.reading.format = "WEKA trace";
    log.each(rows, |log, trace| {
        let agent = format!("{} {}", log.origin, trace["id"]);
        conversation(&mut log.calls, &trace, &agent, Some(MAIN), log.origin)
    });
}

fn conversation(
    calls: &mut Vec<LoggedCall>,
    trace: &Value,
    agent: &str,
    role: Option<&str>,
    origin: f64,
) -> Result<(), String> {
    let mut outcome = Ok(());
    for (number, request) in (1..).zip(trace["requests"].as_array().ok_or("it has no `requests`")?)
    {
        let start = cell::number(&request["t"]).map(|time| origin + time);
        if request["requests"].is_array() {
            outcome = outcome.and(conversation(
                calls,
                request,
                &format!("{agent} {number}"),
                None,
                start.unwrap_or(origin),
            ));
            continue;
        }
        let Some((input, output)) = cell::tokens(&request["in"]).zip(cell::tokens(&request["out"]))
        else {
            outcome = outcome.and(Err(format!("its request {number} has no counts of tokens")));
            continue;
        };
        let follows_tools = request["input_types"]
            .as_array()
            .is_some_and(|types| types.iter().any(|kind| kind == "tool_result"));
        calls.push(LoggedCall {
            agent: Some(agent.to_owned()),
            role: role.map(str::to_owned),
            model: request["model"].as_str().and_then(cell::name),
            hides_faults: true,
            start,
            first_token: cell::number(&request["ttft"]),
            duration: cell::number(&request["api_time"]),
            tool_time: cell::number(&request["think_time"]).filter(|_| follows_tools),
            usage: Usage { input, output, ..Usage::default() },
            ..LoggedCall::default()
        });
    }
    outcome
}
