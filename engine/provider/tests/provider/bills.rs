use fanout_core::{Doubt, ErrorKind, Usd};
use fanout_provider::{Api, Warning};
use serde_json::json;

use crate::server::{Then, ask, client_of, stream};
use crate::wire::*;

#[test]
fn a_finish_reason_that_names_an_error_or_a_filter_is_no_answer() {
    let ending = |reason| kind(&decode(Api::OpenAi, &(says("Half") + &finish(reason) + DONE)));
    for reason in ["error", "network_error", "ENGINE_FAILURE", "timeout", "cancelled"] {
        assert_eq!(ending(reason), Some(ErrorKind::Server), "{reason}");
    }
    for reason in ["content_filtered", "sensitive", "BLOCKLIST", "guardrail_intervened"] {
        assert_eq!(ending(reason), Some(ErrorKind::Declined), "{reason}");
    }
    let choice = json!({"delta": {}, "finish_reason": "stop", "native_finish_reason": "SAFETY"});
    let routed = says("Half") + &events(&[json!({"choices": [choice]})]) + DONE;
    assert_eq!(kind(&decode(Api::OpenAi, &routed)), Some(ErrorKind::Declined));
}

#[tokio::test]
async fn a_reply_with_another_unknown_reason_is_kept_with_one_warning() {
    let client = client_of(stream(&(says("All") + &finish("all_done") + DONE), Then::Close)).await;
    for warnings in [vec![Warning::UnknownStop("all_done".into())], vec![]] {
        let reply = ask(&client).await;
        assert_eq!(
            (kind(&reply), reply.turn.text(), reply.warnings),
            (None, "All".into(), warnings)
        );
    }
}

#[test]
fn a_routers_own_cost_is_passed_on() {
    let own_key =
        json!({"cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 1}});
    for (mut counts, dollars) in [
        (json!({"cost": 0.5}), Some(0.5)),
        (json!({"cost": {"total_cost": 0.5}}), Some(0.5)),
        (own_key, Some(1.25)),
        (json!({"cost": -1}), None),
    ] {
        (counts["prompt_tokens"], counts["completion_tokens"]) = (20.into(), 5.into());
        let billing = decode(Api::OpenAi, &(says("Hi") + &finish("stop") + &usage(counts))).billing;
        assert_eq!((billing.reported_cost, billing.doubt), (dollars.map(Usd::from), Doubt::None));
    }
}

#[test]
fn a_reply_without_usage_is_estimated_and_bounded() {
    let reply = decode(Api::OpenAi, &(says(&"答".repeat(40)) + &finish("stop") + DONE));
    let Doubt::UpTo(most) = reply.billing.doubt else { panic!("{reply:?}") };
    assert_eq!((reply.usage().output, most.output), (48, 60));
    assert!(most.input > reply.usage().input);
}

#[test]
fn a_broken_stream_whose_input_was_counted_is_in_doubt_for_its_output_alone() {
    let whole = full_stream(Api::Anthropic, &["Par"]);
    let broken = &whole[..whole.find("event: message_delta").unwrap()];
    let error = decode(Api::Anthropic, broken).result.unwrap_err();
    let Doubt::UpTo(most) = error.billing.doubt else { panic!("{error:?}") };
    assert_eq!((most.input, most.cached, most.output), (30, 10, 100));
}
