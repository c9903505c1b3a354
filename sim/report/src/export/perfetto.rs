//! A run in the Chrome trace format, which Perfetto opens.

use fanout_core::Micros;
use fanout_history::CallRecord;
use fanout_history::RunRecord;
use serde_json::{Value, json};

use crate::trace::Trace;

/// A process for each try, with a track for each agent. Its calls lie within what it was doing.
pub fn perfetto(record: &RunRecord) -> Value {
    let mut events = Vec::new();
    let mut origin = Micros::ZERO;
    for (pid, trace) in (1_u32..).zip(record.tries().map(Trace::of)) {
        let name = |what: &str, tid: usize, name: &str| json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}});
        events.push(name("process_name", 0, &format!("{}, try", record.run.id)));
        for (tid, (agent, track)) in (1..).zip(trace.tracks()) {
            let slice = |name: &str, start: Micros, end: Micros, args: &Value| {
                let (ts, dur) = ((origin + start).0, (end - start).0);
                json!({"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args})
            };
            let phase = trace.run.phases.get(agent.phase).map(|phase| &phase.title);
            let args = json!({"phase": phase, "model": agent.model});
            events.extend(track.spans.first().map(|_| name("thread_name", tid, &agent.label)));
            events.extend(
                track.spans.iter().map(|&(it, start, end)| slice(it.name(), start, end, &args)),
            );
            events.extend(track.calls.iter().map(|call| {
                let name = call.error.map_or("call".to_owned(), |error| error.to_string());
                slice(&name, call.start, call.end, &arguments(call))
            }));
        }
        origin += trace.run.now;
    }
    json!({"traceEvents": events, "displayTimeUnit": "ms"})
}

fn arguments(call: &CallRecord) -> Value {
    let mut arguments = json!(call.usage);
    arguments["costUsd"] = json!(call.cost);
    arguments["firstTokenMs"] = json!(call.first_token.map(|at| at - call.start));
    arguments
}
