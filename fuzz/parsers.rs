//! Feeds any bytes to the parser that `PARSER` names. None may panic, stall or outgrow its memory.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs, future};

use fanout_core::source::{Diagnostics, Source};
use fanout_live::config::{Author, Layer};
use fanout_provider::{Api, Client, Decoder, Endpoint, Model, Reply, Request, Secrets, ToolSpec};
use serde_json::json;
use tokio::io::AsyncWriteExt;

const APIS: [Api; 3] = [Api::Anthropic, Api::OpenAi, Api::OpenAiResponses];
static PARSER: LazyLock<String> = LazyLock::new(|| env::var("PARSER").expect("set by fuzz/run"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let job = |source: &Source| fanout_lab::Scenario::parse(source, &Default::default());
    match PARSER.as_str() {
        "guard" => {
            let (folder, shared, variables) = ("/a/b".into(), "/a/b".into(), Default::default());
            _ = fanout_guard::Guard { folder, shared, variables, writable: None }.check(&text);
        }
        "script" => file("a.js", bytes, fanout_script::Script::parse),
        "plan" => file("a.json", bytes, job),
        "scenario" => file("a.toml", bytes, job),
        "settings" => file("fanout.toml", bytes, |source| Layer::parse(source, Author::User)),
        "agent_type" => {
            let home = tempfile::tempdir().unwrap();
            fs::create_dir_all(home.path().join(".pi/agents")).unwrap();
            fs::write(home.path().join(".pi/agents/a.md"), bytes).unwrap();
            fanout_tools::AgentTypes::load(None, Some(home.path()));
        }
        // However it is chunked, a stream gives the same reply.
        "stream" => APIS.into_iter().for_each(|api| {
            assert_eq!(decode(api, bytes, usize::MAX), decode(api, bytes, 3));
        }),
        "text_calls" => {
            let body =
                json!({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]});
            decode(Api::OpenAi, body.to_string().as_bytes(), usize::MAX);
        }
        "headers" => respond_with(&text),
        "journal" => _ = fanout_live::journal::History::parse(&text).map(|it| it.spent()),
        "log" => {
            let mut evidence = fanout_calibrate::Evidence::default();
            _ = evidence.add_log("log", bytes, None).map(|()| evidence.fit(|_| None));
        }
        other => panic!("there is no parser `{other}`"),
    }
});

/// Showing a mistake is part of reading a file.
fn file<T>(name: &str, bytes: &[u8], parse: impl Fn(&Source) -> Result<T, Diagnostics>) {
    _ = Source::from_bytes(name, bytes).and_then(|it| parse(&it)).map_err(|it| it.styled());
}

fn decode(api: Api, body: &[u8], chunk: usize) -> Reply {
    let model = Model::new(api, "m", None).unwrap();
    let tools = [ToolSpec { name: "read".into(), description: "".into(), parameters: json!({}) }];
    let request = Request { tools: &tools, ..Request::new(&model, &[], 100) };
    let mut decoder = Decoder::new(request, &Secrets::default());
    body.chunks(chunk).for_each(|piece| decoder.feed(piece));
    decoder.finish()
}

/// Has a client call a loopback server, whose response is the text after `HTTP/1.1`.
#[tokio::main(flavor = "current_thread")]
async fn respond_with(text: &str) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn({
        let response = format!("HTTP/1.1 {text}");
        async move {
            let (mut socket, _) = listener.accept().await?;
            socket.readable().await?;
            socket.write_all(response.as_bytes()).await?;
            socket.shutdown().await?;
            tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
        }
    });
    let model = Model::new(Api::OpenAi, "m", None).unwrap();
    let client = Client::new(Endpoint::new(model.api, &url)).unwrap();
    client.call(Request::new(&model, &[], 100), future::pending(), |_| {}).await;
}
