use std::future::pending;

use fanout_provider::*;
use serde_json::{Value, json};

use crate::server::*;
use crate::wire::*;

async fn body_of(request: Request<'_>) -> Value {
    let server = Server::start(vec![response(500, &[], "")]).await;
    server.client(request.model.api).call(request, pending(), |_| {}).await;
    server.bodies().remove(0)
}

/// The second call of a conversation whose first reply thought, spoke and called a tool.
async fn second_call(api: Api) -> Value {
    let turn = decode(api, &full_stream(api, &["Look."])).turn;
    let result = ToolResult { call_id: "c1".into(), content: "text".into(), is_error: false };
    let messages =
        [Message::User("Go".into()), Message::Assistant(turn), Message::ToolResults(vec![result])];
    let (model, tools, tool_choice) = (model(api), &tools()[..1], ToolChoice::None);
    let request = Request::new(&model, &messages, 50);
    body_of(Request { system: "Work.", tools, tool_choice, ..request }).await
}

#[tokio::test]
async fn anthropic_gets_its_thinking_back_and_cache_marks() {
    let cache = json!({"type": "ephemeral"});
    let expected = json!({
        "model": "test", "max_tokens": 50, "stream": true, "tool_choice": {"type": "none"},
        "system": [{"type": "text", "text": "Work.", "cache_control": cache}],
        "tools": [{"name": "read", "description": "", "input_schema": {"type": "object"}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Go"}]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "hm", "signature": "sig"},
                {"type": "text", "text": "Look."},
                {"type": "tool_use", "id": "c1", "name": "read", "input": {"path": "é.txt"}}]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "c1", "content": "text", "is_error": false, "cache_control": cache}]}],
    });
    assert_eq!(second_call(Api::Anthropic).await, expected);
}

#[tokio::test]
async fn chat_completions_gets_its_calls_back() {
    let expected = json!({
        "model": "test", "max_tokens": 50, "stream": true, "tool_choice": "none",
        "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": {"name": "read", "description": "", "parameters": {"type": "object"}}}],
        "messages": [
            {"role": "system", "content": "Work."},
            {"role": "user", "content": "Go"},
            {"role": "assistant", "content": "Look.", "reasoning_content": "hm", "tool_calls": [
                {"type": "function", "id": "c1", "function": {"name": "read", "arguments": "{\"path\":\"é.txt\"}"}}]},
            {"role": "tool", "tool_call_id": "c1", "content": "text"}],
    });
    assert_eq!(second_call(Api::OpenAi).await, expected);
}

#[tokio::test]
async fn responses_gets_its_items_back_and_stores_nothing() {
    let expected = json!({
        "model": "test", "max_output_tokens": 50, "stream": true, "store": false,
        "instructions": "Work.", "tool_choice": "none",
        "tools": [{"type": "function", "name": "read", "description": "", "parameters": {"type": "object"}, "strict": false}],
        "input": [
            {"role": "user", "content": "Go"},
            {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sig"},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Look."}]},
            {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{\"path\":\"é.txt\"}"},
            {"type": "function_call_output", "call_id": "c1", "output": "text"}],
    });
    assert_eq!(second_call(Api::OpenAiResponses).await, expected);
}

#[tokio::test]
async fn efforts_and_forced_tools_follow_the_model() {
    let cases = [
        ("claude-sonnet-5-5:xhigh", "/output_config/effort", json!("xhigh")),
        ("claude-sonnet-5:off", "/thinking/type", json!("disabled")),
        ("claude-haiku-4-5:max", "/thinking/budget_tokens", json!(3072)),
        ("gpt-5.4:off", "/reasoning/effort", json!("none")),
        ("gpt-6-luna", "/include/0", json!("reasoning.encrypted_content")),
        ("gpt-4o:high", "/reasoning", Value::Null),
        ("claude-sonnet-4-6", "/tool_choice/name", json!("read")),
        ("claude-sonnet-4-6:high", "/tool_choice", Value::Null),
        ("claude-sonnet-5-5", "/tool_choice", Value::Null),
    ];
    let (messages, tools) = ([Message::User("Go".into())], &tools()[..]);
    for (name, field, expected) in cases {
        let model = ModelName::parse(name).on_provider(None).unwrap();
        let request = Request::new(&model, &messages, 4096);
        let body =
            body_of(Request { tools, tool_choice: ToolChoice::Force("read"), ..request }).await;
        assert_eq!(body.pointer(field).unwrap_or(&Value::Null), &expected, "{name}");
    }
}

#[tokio::test]
async fn a_base_url_may_be_written_in_any_usual_way() {
    let cases = [
        (Api::OpenAi, "", "/v1/chat/completions"),
        (Api::OpenAi, "/v1/", "/v1/chat/completions"),
        (Api::OpenAi, "/v1/chat/completions", "/v1/chat/completions"),
        (Api::OpenAi, "/v1beta/openai?v=1", "/v1beta/openai/chat/completions?v=1"),
        (Api::OpenAiResponses, "/v1", "/v1/responses"),
        (Api::Anthropic, "/", "/v1/messages"),
        (Api::Anthropic, "/v1", "/v1/messages"),
        (Api::Anthropic, "/anthropic", "/anthropic/v1/messages"),
    ];
    let server = Server::start(vec![response(500, &[], "")]).await;
    for (api, given, path) in cases {
        let client = Client::new(Endpoint::new(api, format!("{}{given}", server.url))).unwrap();
        ask_with(&client, api, |_| {}).await;
        let head = server.received.lock().unwrap().pop().unwrap().head;
        assert!(head.starts_with(&format!("POST {path} ")), "{head}");
        assert!(!head.contains("authorization") && !head.contains("x-api-key"), "{head}");
    }
}

#[tokio::test]
async fn the_key_goes_in_its_header_and_nowhere_else() {
    for (api, header) in [(Api::Anthropic, "x-api-key: "), (Api::OpenAi, "authorization: Bearer ")]
    {
        let server = Server::start(vec![response(500, &[], "")]).await;
        let client = server.client(api);
        ask_with(&client, api, |_| {}).await;
        assert!(server.received.lock().unwrap()[0].head.contains(&format!("{header}{KEY}\r\n")));
        assert!(!format!("{client:?} {:?}", server.endpoint(api)).contains(KEY));
    }
}

#[test]
fn unusable_settings_are_refused_before_any_call() {
    let message = |endpoint| Client::new(endpoint).unwrap_err().to_string();
    let hosted = Endpoint::new(Api::Anthropic, Api::Anthropic.default_base_url());
    assert_eq!(message(hosted), "ANTHROPIC_API_KEY is not set");
    assert!(message(Endpoint::new(Api::OpenAi, "localhost:8080")).contains("http://"));
    let local = Endpoint::new(Api::OpenAi, "http://127.0.0.1");
    assert!(message(Endpoint { key: ApiKey::new("FAKE\nkey"), ..local }).contains("line break"));
}

#[test]
fn placeholder_keys_are_not_masked() {
    let secrets: Secrets =
        ["none", "lm-studio", "sk-1234"].into_iter().filter_map(ApiKey::new).collect();
    assert_eq!(secrets.mask("none of lm-studio, sk-1234"), "none of lm-studio, [redacted]");
}
