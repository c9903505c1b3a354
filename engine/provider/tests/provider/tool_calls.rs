use fanout_core::ErrorKind;
use fanout_provider::{Api, Reply};
use serde_json::{Value, json};

use crate::wire::*;

fn piece(index: impl Into<Value>, id: &str, name: &str, arguments: impl Into<Value>) -> String {
    let function = json!({"name": name, "arguments": arguments.into()});
    delta(json!({"tool_calls": [{"index": index.into(), "id": id, "function": function}]}))
}

fn ended(pieces: &[String], reason: &str) -> Reply {
    decode(Api::OpenAi, &(pieces.concat() + &finish(reason) + DONE))
}

/// The calls that can run, as `name arguments`.
fn runnable(reply: &Reply) -> Vec<String> {
    let calls = reply.turn.tool_calls();
    calls
        .filter_map(|call| Some(format!("{} {}", call.name, call.arguments.as_ref().ok()?)))
        .collect()
}

const A: &str = r#"{"path":"a"}"#;
const B: &str = r#"{"path":"b"}"#;
const START: &str = r#"{"path":"#;

#[test]
fn one_call_is_recovered_once_from_imperfect_pieces() {
    let tagged = format!("<tool_call>\n{{\"name\":\"read\",\"arguments\":{A}}}\n</tool_call>");
    let cases = [
        ("no id or index", vec![piece((), "", "read", START), piece((), "", "", "\"a\"}")]),
        ("name repeated", vec![piece(0, "1", "read", START), piece(0, "1", "read", "\"a\"}")]),
        ("new ids", vec![piece(0, "1", "read", START), piece(0, "2", "read", "\"a\"}")]),
        ("name in pieces", vec![piece(0, "1", "re", ""), piece(0, "", "ad", A)]),
        ("name last", vec![piece(0, "1", "", A), piece(0, "", "read", "")]),
        ("an object", vec![piece(0, "1", "read", json!({"path": "a"}))]),
        ("encoded twice", vec![piece(0, "1", "read", json!(A).to_string())]),
        ("snapshots", vec![piece(0, "1", "read", r#"{"pa"#), piece(0, "", "", A)]),
        ("repeated at the end", vec![piece(0, "1", "read", A), piece(0, "1", "read", A)]),
        ("repeated under a new index", vec![piece(0, "1", "read", A), piece(1, "1", "read", A)]),
        ("an empty object first", vec![piece(0, "1", "read", "{}"), piece(0, "1", "read", A)]),
        ("fenced", vec![piece(0, "1", "read", format!("```json\n{A}\n```"))]),
        ("trailing comma", vec![piece(0, "1", "read", r#"{"path":"a",}"#)]),
        ("prefixed name", vec![piece(0, "1", "functions.Read", A)]),
        ("legacy", vec![delta(json!({"function_call": {"name": "read", "arguments": A}}))]),
        ("tagged text", vec![says(&format!("Sure.\n{tagged}\n"))]),
        ("bare text", vec![says(&format!("{{\"name\":\"read\",\"parameters\":{A}}}"))]),
    ];
    for (case, pieces) in cases {
        let reply = ended(&pieces, "stop");
        assert_eq!(runnable(&reply), [format!("read {A}")], "{case}");
        assert_eq!(reply.turn.tool_calls().filter(|call| !call.id.is_empty()).count(), 1, "{case}");
        assert!(!reply.turn.text().contains("read"), "{case}");
    }
}

#[test]
fn several_calls_stay_apart_with_distinct_ids() {
    let rest = |arguments| piece(0, "", "", arguments);
    let cases = [
        (
            "interleaved",
            vec![piece(0, "1", "read", START), piece(1, "2", "read", B), rest("\"a\"}")],
        ),
        ("all at index 0", vec![piece(0, "1", "read", A), piece(0, "2", "read", ""), rest(B)]),
        ("no ids or indexes", vec![piece((), "", "read", A), piece((), "", "read", B)]),
        ("one id for both", vec![piece(0, "1", "read", A), piece(1, "1", "read", B)]),
    ];
    for (case, pieces) in cases {
        let reply = ended(&pieces, "tool_calls");
        assert_eq!(runnable(&reply), [format!("read {A}"), format!("read {B}")], "{case}");
        let ids: Vec<_> = reply.turn.tool_calls().map(|call| &call.id).collect();
        assert_ne!(ids[0], ids[1], "{case}");
    }
}

#[test]
fn arguments_keep_their_exact_meaning() {
    let nested =
        ended(&[piece(0, "1", "write", r#"{"a":"#), piece(0, "", "", r#"{"a":1}}"#)], "stop");
    assert_eq!(runnable(&nested), [r#"write {"a":{"a":1}}"#]);
    let raw_break = ended(&[piece(0, "1", "write", "{\"text\":\"[1,]\\\"\n\"}")], "stop");
    assert_eq!(runnable(&raw_break), [r#"write {"text":"[1,]\"\n"}"#]);
    assert_eq!(runnable(&ended(&[piece(0, "1", "read", "")], "tool_calls")), ["read {}"]);
    let twice = ended(&[piece(0, "1", "read", A), piece(1, "2", "read", A)], "tool_calls");
    assert_eq!(runnable(&twice).len(), 2, "the model asked twice");
}

#[test]
fn a_half_written_call_never_runs() {
    for length in 0..A.len() {
        let half = piece(1, "2", "write", &A[..length]);
        let alone = ended(&[says("Writing."), half.clone()], "length");
        assert_eq!((kind(&alone), runnable(&alone)), (Some(ErrorKind::Truncated), vec![]));
        let second = ended(&[piece(0, "1", "read", B), half], "length");
        assert_eq!(runnable(&second), [format!("read {B}")]);
        let last = second.turn.tool_calls().last().unwrap();
        assert!(last.arguments.as_ref().unwrap_err().contains("cut off"));
    }
}

#[test]
fn an_unclear_call_goes_back_to_the_model() {
    for arguments in [START, "[1]", &format!("{A}{B}"), "{path: a}"] {
        let reply = ended(&[piece(0, "1", "read", arguments)], "tool_calls");
        assert_eq!((kind(&reply), runnable(&reply)), (None, vec![]), "{arguments}");
        assert_eq!(reply.turn.tool_calls().count(), 1);
    }
}

#[test]
fn text_that_only_mentions_a_call_is_text() {
    let call = format!("{{\"name\":\"read\",\"arguments\":{A}}}");
    let texts = [
        format!("Use <tool_call>{call}</tool_call> to read."),
        format!("Like this:\n```\n<tool_call>{call}</tool_call>\n```"),
        format!("<tool_call>{call}"),
        call.replace("read", "launch"),
    ];
    for text in texts {
        let reply = decode(Api::OpenAi, &answer(&text));
        assert_eq!((runnable(&reply), reply.turn.text()), (vec![], text));
    }
}

#[test]
fn calls_given_only_whole_are_read_in_the_other_formats() {
    let block = json!({"type": "tool_use", "id": "1", "name": "read", "input": {"path": "a"}});
    let anthropic = events(&[
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "message_stop"}),
    ]);
    assert_eq!(runnable(&decode(Api::Anthropic, &anthropic)), [format!("read {A}")]);

    let call = |id, arguments| json!({"type": "function_call", "call_id": id, "name": "read", "arguments": arguments});
    let completed =
        json!({"type": "response.completed", "response": {"output": [call("1", A), call("2", B)]}});
    let unindexed = json!({"type": "response.output_item.done", "item": call("1", A)});
    for stream in [events(std::slice::from_ref(&completed)), events(&[unindexed, completed])] {
        let reply = decode(Api::OpenAiResponses, &stream);
        assert_eq!(runnable(&reply), [format!("read {A}"), format!("read {B}")]);
    }
}
