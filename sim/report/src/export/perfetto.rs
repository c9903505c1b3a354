//! A run in the Chrome trace format, which Perfetto opens.

use fanout_core::Micros;
use fanout_history::{RunRecord, shown_line};
use serde_json::{Value, json};

use crate::Trace;
use crate::trace::Call;

/// A process for each try, with a track for each agent. Its calls lie within what it was doing.
pub fn perfetto(record: &RunRecord) -> Value {
    let mut events = Vec::new();
    let mut origin = Micros::ZERO;
    for (pid, attempt) in (1_u32..).zip(record.tries()) {
        let trace = Trace::of(attempt);
        let name = |what: &str, tid: usize, name: &str| json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}});
        let slice = |node: usize, name: &str, start: Micros, end: Micros, args: Value| {
            let (ts, dur) = ((origin + start).0, (end - start).0);
            json!({"ph": "X", "name": name, "pid": pid, "tid": node + 1, "ts": ts, "dur": dur, "args": args})
        };
        events.push(name("process_name", 0, &format!("{}, try", record.run.id)));
        for (index, node) in trace.nodes.iter().enumerate() {
            if !node.spans.is_empty() {
                events.push(name("thread_name", index + 1, &node.label));
            }
            let args =
                json!({"phase": trace.phases.get(node.phase), "model": shown_line(&node.model)});
            events.extend(node.spans.iter().map(|&(activity, start, end)| {
                slice(index, activity.name(), start, end, args.clone())
            }));
        }
        events.extend(trace.calls.iter().map(|call| {
            let name = call.error.map_or("call".to_owned(), |error| error.to_string());
            slice(call.node, &name, call.start, call.end, arguments(call))
        }));
        origin += trace.end;
    }
    json!({"traceEvents": events, "displayTimeUnit": "ms"})
}

fn arguments(call: &Call) -> Value {
    let mut arguments = json!(call.usage);
    arguments["costUsd"] = json!(call.cost);
    arguments["firstTokenMs"] = json!(call.first_token.map(|at| at - call.start));
    arguments
}
