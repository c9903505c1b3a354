use fanout_core::{ErrorKind, Usage};
use fanout_provider::{Api, Warning};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

use crate::wire::*;

#[test]
fn every_format_gives_the_same_turn_and_usage() {
    for api in Api::ALL {
        let reply = decode(api, &full_stream(api, &["Let me ", "look."]));
        let usage = Usage { input: 30, cached: 10, cache_write: 0, output: 7 };
        assert_eq!(reply.result, Ok(usage), "{api}");
        assert!(reply.usage_is_exact);
        assert_eq!(reply.turn.text(), "Let me look.");
        let calls: Vec<_> =
            reply.turn.tool_calls().map(|c| (&*c.id, &*c.name, c.arguments.clone())).collect();
        assert_eq!(calls, [("c1", "read", Ok(json!({"path": "é.txt"})))]);
    }
}

proptest! {
    #[test]
    fn a_stream_parses_the_same_however_it_is_chunked(
        api in select(&Api::ALL[..]),
        pieces in prop::collection::vec("\\PC{0,6}|\n\n|data: |FAKE-|key-0001|<think>|</think>", 0..8),
        line_end in select(&["\n", "\r\n", "\r"][..]),
        cuts in prop::collection::vec(any::<Index>(), 0..200),
    ) {
        let clean = full_stream(api, &pieces.iter().map(String::as_str).collect::<Vec<_>>());
        let stream = format!("\u{feff}{clean}").replace('\n', line_end).into_bytes();
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(stream.len())).chain([0, stream.len()]).collect();
        cuts.sort_unstable();
        let chunked = decode_chunks(api, cuts.windows(2).map(|ends| &stream[ends[0]..ends[1]]));
        prop_assert!(chunked.result.is_ok());
        prop_assert!(!chunked.turn.text().contains(KEY));
        prop_assert_eq!(chunked, decode(api, &clean));
    }

    #[test]
    fn arbitrary_events_never_panic(
        api in select(&Api::ALL[..]),
        order in prop::collection::vec(any::<Index>(), 0..30),
        damage in select(&[("\"index\":2", "\"index\":0"), ("{}", "7"), ("\"hm\"", "[]"), (":7", ":1e300"), ("\"sig\"", "null")][..]),
    ) {
        let stream = full_stream(api, &["a"]).replace(damage.0, damage.1);
        let events: Vec<_> = stream.split_inclusive("\n\n").collect();
        let reply = decode_chunks(api, order.iter().map(|at| at.get(&events).as_bytes()));
        prop_assert!(reply.result.is_ok() || reply.turn.tool_calls().next().is_none());
    }
}

#[test]
fn no_prefix_without_its_end_marker_is_a_success() {
    let markers =
        ["\"stop_reason\"", "\"finish_reason\":\"tool_calls\"", "\"status\":\"completed\""];
    for (api, marker) in Api::ALL.into_iter().zip(markers) {
        let stream = full_stream(api, &["Let me ", "look."]);
        let at = stream.find(marker).unwrap();
        let end = at + stream[at..].find('\n').unwrap();
        for length in 0..=stream.len() {
            let reply = decode_chunks(api, [&stream.as_bytes()[..length]]);
            let expected = (length < end).then_some(ErrorKind::Cut);
            assert_eq!(kind(&reply), expected, "{api} cut at {length}");
            assert_eq!(reply.turn.tool_calls().count(), usize::from(length >= end));
        }
    }
}

#[test]
fn a_character_split_between_events_is_joined() {
    for api in Api::ALL {
        for (pieces, text) in [
            ([r"a\ud83d", r"\ude00b"], "a😀b"),
            ([r"\ud83d\ude00\uD83D", r"\uDE00\\ud83d"], r"😀😀\ud83d"),
            ([r"\ude00é\n", r"\ud83db"], "\u{fffd}é\n\u{fffd}b"),
        ] {
            let stream = full_stream(api, &["FIRST", "SECOND"]);
            let stream = stream.replace("FIRST", pieces[0]).replace("SECOND", pieces[1]);
            let reply = decode(api, &stream);
            assert_eq!((kind(&reply), &*reply.turn.text()), (None, text), "{api}");
        }
    }
}

#[test]
fn either_ending_of_a_chat_stream_is_enough() {
    for ending in
        [finish("stop"), DONE.into(), "data:[DONE]".into(), finish("eos_token") + DONE + "junk"]
    {
        let reply = decode(Api::OpenAi, &(says("Paris") + &ending));
        assert_eq!((kind(&reply), reply.turn.text().as_str()), (None, "Paris"), "{ending}");
        assert!(!reply.usage_is_exact);
        assert!(reply.usage().input >= 100 && reply.usage().output == 1, "it is estimated");
    }
}

#[test]
fn a_damaged_event_fails_the_reply_and_is_not_skipped() {
    let stream = says("Par") + "data: {\"choices\":[{\"del\n\n" + &answer("s");
    assert_eq!(kind(&decode(Api::OpenAi, &stream)), Some(ErrorKind::Cut));
}

#[test]
fn an_endless_line_is_refused() {
    let megabyte = vec![b'a'; 1 << 20];
    let reply = decode_chunks(Api::OpenAi, std::iter::repeat_n(&megabyte[..], 17));
    assert!(reply.result.unwrap_err().to_string().contains("16 MiB"));
}

#[test]
fn the_final_message_stands_in_for_blank_streamed_text() {
    let output =
        json!([{"type": "message", "content": [{"type": "output_text", "text": "Paris"}]}]);
    let response = json!({"object": "response", "status": "completed", "output": output});
    let completed = events(&[json!({"type": "response.completed", "response": response})]);
    let streamed =
        |text| events(&[json!({"type": "response.output_text.delta", "delta": text})]) + &completed;
    let chat = json!({"choices": [{"message": {"content": "Paris"}, "finish_reason": "stop"}]});
    let message = json!({"type": "message", "content": [{"type": "text", "text": "Paris"}], "stop_reason": "end_turn"});
    let cases = [
        (Api::OpenAiResponses, streamed("\n")),
        (Api::OpenAiResponses, streamed("Paris")),
        (Api::OpenAiResponses, response.to_string()),
        (Api::OpenAi, says(" ") + &events(std::slice::from_ref(&chat))),
        (Api::OpenAi, format!("\n{chat:#}")),
        (Api::Anthropic, events(&[json!({"type": "message_stop", "message": message})])),
        (Api::Anthropic, message.to_string()),
    ];
    for (api, body) in cases {
        let reply = decode(api, &body);
        assert_eq!((kind(&reply), reply.turn.text().as_str()), (None, "Paris"), "{body}");
    }
}

#[test]
fn replies_without_an_answer_fail_with_their_cause() {
    let stop =
        |reason| events(&[json!({"type": "message_delta", "delta": {"stop_reason": reason}})]);
    let incomplete = |reason| {
        let response = json!({"status": "incomplete", "incomplete_details": {"reason": reason}});
        events(&[json!({"type": "response.incomplete", "response": response})])
    };
    let cases = [
        (Api::OpenAi, answer(" \n"), ErrorKind::Cut),
        (Api::OpenAi, delta(json!({"reasoning": "hm"})) + &finish("length"), ErrorKind::Truncated),
        (Api::OpenAi, says("<think>hm") + &finish("length"), ErrorKind::Truncated),
        (Api::OpenAi, says("So") + &finish("content_filter") + DONE, ErrorKind::Declined),
        (Api::OpenAi, delta(json!({"refusal": "No."})) + &finish("stop"), ErrorKind::Declined),
        (Api::OpenAi, says("So") + &finish("error") + DONE, ErrorKind::Server),
        (Api::Anthropic, stop("refusal"), ErrorKind::Declined),
        (Api::Anthropic, stop("max_tokens"), ErrorKind::Truncated),
        (Api::OpenAiResponses, incomplete("max_output_tokens"), ErrorKind::Truncated),
        (Api::OpenAiResponses, incomplete("content_filter"), ErrorKind::Declined),
    ];
    for (api, stream, expected) in cases {
        assert_eq!(kind(&decode(api, &stream)), Some(expected), "{stream}");
    }
}

#[test]
fn text_that_reaches_the_limit_is_kept_and_marked() {
    let reply = decode(Api::OpenAi, &(says("It is") + &finish("length")));
    assert_eq!((kind(&reply), reply.warnings), (None, vec![Warning::CutShort]));
}

#[test]
fn an_error_inside_a_stream_is_classified_by_its_type_and_charged() {
    let (text, error) =
        (json!({"text": "Par"}), json!({"type": "overloaded_error", "message": "Busy"}));
    let text = events(&[json!({"type": "content_block_delta", "delta": text})]);
    let overload = events(&[json!({"type": "error", "error": error})]);
    let reply = decode(Api::Anthropic, &(text + &overload));
    assert_eq!((kind(&reply), reply.turn.text().as_str()), (Some(ErrorKind::Unavailable), "Par"));
    assert!(reply.usage().input >= 100 && reply.usage().output == 1);
    assert_eq!(decode(Api::Anthropic, &overload).usage(), Usage::default());

    let cases = [
        (json!({"code": 429, "message": "slow"}), ErrorKind::Throttled),
        (json!({"code": "502", "message": "upstream"}), ErrorKind::Server),
        (json!({"type": "insufficient_quota"}), ErrorKind::QuotaMaybeSpent),
        (
            json!({"type": "invalid_request_error", "code": "context_length_exceeded"}),
            ErrorKind::ContextOverflow,
        ),
        (json!("something broke"), ErrorKind::Server),
    ];
    for (error, expected) in cases {
        let stream = says("Par") + &events(&[json!({"error": error})]) + DONE;
        assert_eq!(kind(&decode(Api::OpenAi, &stream)), Some(expected), "{error}");
    }
}

#[test]
fn usage_is_read_in_each_servers_spelling() {
    let details = "prompt_tokens_details";
    let cases = [
        (json!({"prompt_tokens": 90.0, "completion_tokens": "5", details: null}), [90, 0, 5]),
        (
            json!({"prompt_tokens": 90, "completion_tokens": 5, "prompt_cache_hit_tokens": 64}),
            [90, 64, 5],
        ),
        (
            json!({"prompt_tokens": 10, "completion_tokens": 5, details: {"cached_tokens": 80}}),
            [90, 80, 5],
        ),
        (json!({"prompt_tokens": 90, "completion_tokens": 5, "total_tokens": 130}), [90, 0, 40]),
        (json!({"input_tokens": 90, "output_tokens": 5}), [90, 0, 5]),
    ];
    for (counts, expected) in cases {
        let zeros = usage(json!({"prompt_tokens": 0, "completion_tokens": 0}));
        let stream = says("Paris") + &finish("stop") + &usage(counts.clone()) + &zeros + DONE;
        let usage = decode(Api::OpenAi, &stream).usage();
        assert_eq!([usage.input, usage.cached, usage.output], expected, "{counts}");
    }
}

#[test]
fn a_thought_before_the_answer_is_no_part_of_it() {
    let stream: String = ["\n<th", "ink>so…</th", "ink>\n\n", "a <think> tag"].map(says).concat();
    assert_eq!(decode(Api::OpenAi, &(stream + DONE)).turn.text(), "a <think> tag");
    assert_eq!(decode(Api::OpenAi, &answer("<t")).turn.text(), "<t");
}

#[test]
fn events_may_span_lines_or_lack_their_blank_line() {
    for api in Api::ALL {
        let stream = full_stream(api, &["Look."]);
        for odd in [stream.replace("\n\n", "\n"), stream.replace("data: {", "data: {\ndata: ")] {
            assert_eq!(decode(api, &odd), decode(api, &stream), "{odd}");
        }
    }
}

#[test]
fn an_overrun_that_has_already_arrived_is_billed_in_full() {
    let counts = usage(json!({"prompt_tokens": 90, "completion_tokens": 5000}));
    let reply = decode(Api::OpenAi, &(says("a ").repeat(5000) + &finish("stop") + &counts + DONE));
    assert_eq!((kind(&reply), reply.usage().output), (Some(ErrorKind::Overrun), 5000));
}
