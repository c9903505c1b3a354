//! Each format of log, and files as people save them.

use fanout_calibrate::{Evidence, ReadError, TimeUnit};
use fanout_core::Usd;
use fanout_lab::DEFAULT_MODEL;
use serde_json::{Value, json};

use crate::{assert_near, fitted};

pub fn read(text: &str) -> Result<Evidence, ReadError> {
    let mut evidence = Evidence::default();
    evidence.add_log("log", text.as_bytes(), None)?;
    Ok(evidence)
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// The scenario without its heading, which names the format.
fn body(evidence: &Evidence) -> String {
    let text = evidence.fit(|_| None).unwrap().scenario;
    text.split_once("\n\n").unwrap().1.to_owned()
}

fn transcript() -> String {
    let user = |time: &str, content: Value| json!({"type": "user", "sessionId": "s", "timestamp": format!("2027-01-01T00:00:{time}Z"), "message": {"content": content}});
    let reply = |time: &str, id: &str, cached: u64, output: u64| {
        let usage = json!({"input_tokens": 10, "cache_creation_input_tokens": 90, "cache_read_input_tokens": cached, "output_tokens": output});
        json!({"type": "assistant", "sessionId": "s", "timestamp": format!("2027-01-01T00:00:{time}Z"), "message": {"id": id, "model": "m", "usage": usage, "content": "a secret"}})
    };
    lines(&[
        json!({"type": "summary", "leafUuid": "x"}),
        user("00", json!("a secret")),
        reply("02", "a", 900, 1),
        reply("03", "a", 900, 100),
        user("07", json!([{"type": "tool_result"}])),
        reply("12", "b", 1900, 200),
        user("50", json!("another secret")),
        reply("57", "c", 2900, 300),
    ])
}

#[test]
fn a_transcript_counts_each_message_once_and_a_person_as_no_tool() {
    let mut evidence = read(&transcript()).unwrap();
    evidence.add_log("a resumed copy", transcript().as_bytes(), None).unwrap();
    let calls: Vec<_> = evidence.readings().iter().map(|reading| reading.calls).collect();
    assert_eq!(calls, [3, 0]);

    let scenario = fitted(&evidence);
    let text = scenario.source.text();
    assert!(text.contains("6,000 tokens in (95.0% cached) and 600 out"), "{text}");
    assert!(!text.contains("secret"));
    let (sizes, gateway) =
        (scenario.environment.sizes("worker"), scenario.environment.gateway(DEFAULT_MODEL));
    assert_eq!(
        [sizes.turns.median(), sizes.prompt_tokens.median(), sizes.tool_time.median()],
        [3.0, 1000.0, 4.0]
    );
    assert_eq!(sizes.cached_tokens, 900);
    assert_eq!([gateway.first_token.median(), gateway.tokens_per_s.median()], [1.0, 50.0]);
}

#[test]
fn llmperf_results_give_speed_and_faults_and_admit_an_unknown_limit() {
    let row = |error: Value, first: f64, whole: f64| json!({"error_code": error, "ttft_s": first, "end_to_end_latency_s": whole, "number_input_tokens": 550, "number_output_tokens": 150, "request_output_throughput_token_per_s": 1});
    let rows = json!([
        row(json!(null), 0.5, 3.5),
        row(json!(null), 0.5, 3.5),
        row(json!(-100), 9.0, 9.5),
        row(json!(-1), 0.0, 0.0),
        row(json!(429), 0.0, 0.0)
    ]);
    let evidence = read(&format!("{rows:#}")).unwrap();
    let gateway = fitted(&evidence).environment.gateway(DEFAULT_MODEL);
    assert_eq!(
        [gateway.first_token.quantile(0.99), gateway.tokens_per_s.median(), gateway.error_rate],
        [0.5, 50.0, 0.25]
    );
    assert!(
        evidence.fit(|_| None).unwrap().warnings[0].contains("1 of 5 calls (20.0%) were refused")
    );
}

#[test]
fn a_spend_log_gives_prices_and_no_key() {
    let row = |id: u64, input: u64, output: u64| {
        json!({
            "request_id": id, "api_key": "sk-secret", "messages": "a secret", "model": "own", "status": "success", "cache_hit": "None",
            "startTime": format!("2027-01-01 09:0{id}:00.000"), "completionStartTime": format!("2027-01-01 09:0{id}:00.250"), "endTime": format!("2027-01-01 09:0{id}:02.250"),
            "prompt_tokens": input, "completion_tokens": output, "spend": (4 * input + 7 * output) as f64 / 1e6,
        })
    };
    let page =
        json!({"data": [row(1, 1000, 10), row(2, 500, 300), row(2, 500, 300), row(3, 2000, 100)]});
    let scenario = fitted(&read(&page.to_string()).unwrap());
    let price = scenario.environment.price(DEFAULT_MODEL);
    assert_eq!([price.input, price.output], [4.0, 7.0].map(Usd::per_million));
    assert_near(scenario.environment.gateway(DEFAULT_MODEL).first_token.median(), 0.25, 1e-6);
    assert!(scenario.source.text().contains("3 calls, without 1 repeat"));
    assert!(!scenario.source.text().contains("secret"));
}

#[test]
fn of_nested_spans_only_the_innermost_is_a_call() {
    let span = |id: &str, parent: &str, seconds: [u64; 2], output: u64| {
        let count = |key: &str, count: u64| json!({"key": format!("gen_ai.usage.{key}_tokens"), "value": {"intValue": count.to_string()}});
        let [start, end] = seconds.map(|second| format!("17000000{second:02}000000000"));
        json!({"traceId": "t", "spanId": id, "parentSpanId": parent, "startTimeUnixNano": start, "endTimeUnixNano": end, "attributes": [count("input", 100), count("output", output)]})
    };
    let spans = [
        span("a", "whole", [0, 2], 10),
        span("b", "wrap", [5, 8], 20),
        span("wrap", "whole", [5, 8], 20),
        span("whole", "", [0, 8], 30),
    ];
    let evidence =
        read(&json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).to_string()).unwrap();
    assert_eq!((evidence.readings()[0].calls, evidence.readings()[0].repeats), (2, 2));
    let sizes = fitted(&evidence).environment.sizes("worker");
    assert_eq!([sizes.turns.median(), sizes.tool_time.median()], [2.0, 3.0]);
}

#[test]
fn sub_agents_are_the_workers_of_a_session() {
    let request = json!({"t": 0, "in": 100, "out": 10});
    let trace = json!({"block_size": 64, "requests": [request, {"t": 5, "requests": [request, request, request]}]});
    let environment = fitted(&read(&trace.to_string()).unwrap()).environment;
    assert_eq!(["main", "worker"].map(|role| environment.sizes(role).turns.median()), [1.0, 3.0]);
}

const CLEAN: &str = "timestamp,input_tokens,output_tokens,latency_s\n2027-01-31T12:00:00Z,1200,10,1.5\n2027-01-31T12:00:01Z,900,30,2.5\n";

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let expected = body(&read(CLEAN).unwrap());
    for variant in [
        "\u{feff}Calls in January\r\n\r\nTimestamp;Input Tokens;Output Tokens;Latency (s)\r\n2027/01/31 12:00:00;1.200;10;1,5\r\n;;;\r\n2027/01/31 12:00:01;900;30;2,5\r\n",
        "time,input_tokens,output_tokens,latency\n2027-01-31 12:00:00,1200,10,1.5 s\n2027-01-31 12:00:01,900,30,2500ms\nTotal,2100,40,4s",
        &CLEAN
            .replace("T12", " 13")
            .replacen('Z', " +0100", 1)
            .replace("13:00:01Z", "07:00:01 -0500"),
        &CLEAN.replace("2027-01-31T", "\"Sun, 31 Jan 2027 ").replace('Z', " GMT\""),
        "latency_ms\tcompletion_tokens\tprompt_tokens\tcreated\n1500\t10\t\"1,200\"\t1801396800\n2500\t30.0\t900\t1801396801000",
        "{\"ts\": 1801396800, \"duration_ms\": 1500, \"usage\": {\"prompt_tokens\": 1200, \"completion_tokens\": 10}}\n\n{\"ts\": 1801396801, \"duration_ms\": 2500, \"usage\": {\"prompt_tokens\": 900, \"completion_tokens\": 30}}",
    ] {
        assert_eq!(body(&read(variant).unwrap()), expected, "{variant}");
    }
    for date in
        ["31/01/2027", "1/31/2027", "31.01.2027", "31 Jan 2027", "January 31, 2027", "2/3/2027"]
    {
        let dated = CLEAN.replace("2027-01-31T", &format!("\"{date} ")).replace('Z', " PM\"");
        assert_eq!(body(&read(&dated).unwrap()), expected, "{date}");
    }
    let mut evidence = Evidence::default();
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    evidence.add_log("log", &utf16, None).unwrap();
    assert_eq!(body(&evidence), expected);
}

#[test]
fn unreadable_rows_are_named_by_line_and_never_quoted() {
    let lines_of = |text: &str| {
        let reading = read(text).unwrap().readings()[0].clone();
        assert!(!reading.warnings().concat().contains("secret"));
        (reading.calls, reading.unreadable.iter().map(|(line, _)| *line).collect::<Vec<_>>())
    };
    assert_eq!(
        lines_of("input_tokens,output_tokens\r\n1,2\r\n\r\nsecret,2\r\n2.000,2\r\n1\r\n1,2,3\r\n"),
        (1, vec![4, 5, 6, 7])
    );
    let row = r#"{"tokens_in": 1, "tokens_out": 2}"#;
    assert_eq!(lines_of(&format!("secret\n{row}\n\n{{\"secret\n{row}\n7")), (2, vec![1, 4, 6]));
    assert_eq!(lines_of(&format!("[\n{row},\n{{}},\n{row},\n{{\"secret")), (2, vec![3, 5]));
}

#[test]
fn what_is_ambiguous_gets_a_message() {
    let unitless = "input_tokens,output_tokens,latency\n1,10,1500\n";
    assert_eq!(read(unitless).unwrap_err(), ReadError::AmbiguousUnit("latency".into()));
    let mut evidence = Evidence::default();
    evidence.add_log("log", unitless.as_bytes(), Some(TimeUnit::Milliseconds)).unwrap();
    assert_eq!(body(&evidence), body(&read(&unitless.replace("latency", "latency_ms")).unwrap()));

    let in_days = b"time,input_tokens,output_tokens\n46329.3785,5,1";
    evidence.add_log("sheet", in_days, Some(TimeUnit::Seconds)).unwrap();
    assert!(evidence.readings()[1].warnings()[0].contains("`time` was not used"));

    let error = read("input_tokens,prompt_tokens,output_tokens\n5,5,1\n5,6,1\n").unwrap_err();
    assert!(matches!(error, ReadError::AmbiguousColumn { line: 3, .. }), "{error}");
    assert!(matches!(read("tokens,cost\n5,1\n"), Err(ReadError::MissingColumn { .. })));
    let warnings = |last: &str| {
        let log = format!("time,input_tokens,output_tokens\n01/02/2027 10:00,5,1\n{last} 9:00,5,1");
        read(&log).unwrap().readings()[0].warnings().concat()
    };
    assert!(warnings("01/03/2027").contains("`time` was not used in 2 rows, from line 2"));
    assert_eq!(warnings("01/13/2027"), "");
}

#[test]
fn calls_of_unknown_length_are_not_seen_to_overlap() {
    let log = "time,tokens_in,tokens_out\n1801396800.001,5,1\n1801396800.002,5,1";
    assert_eq!(fitted(&read(log).unwrap()).environment.seen(DEFAULT_MODEL).unwrap().in_flight, 0);
}

#[test]
fn a_fitted_quantity_keeps_the_mean_of_any_shape() {
    let shapes: [fn(u64) -> u64; 3] =
        [|i| 10 + i, |i| if i % 10 == 0 { 4000 } else { 20 }, |i| 30_000 / (i + 8)];
    for shape in shapes {
        let rows: String = (0..1000).map(|i| format!("5,{}\n", shape(i * 7919 % 1000))).collect();
        let output = fitted(&read(&format!("tokens_in,tokens_out\n{rows}")).unwrap())
            .environment
            .sizes("worker")
            .output_tokens;
        let drawn: f64 =
            (0..1000).map(|step| output.quantile((f64::from(step) + 0.5) / 1000.0)).sum();
        assert_near(drawn, (0..1000).map(shape).sum::<u64>() as f64, 0.025);
    }
}

#[test]
fn only_a_model_that_shows_it_gets_a_delay_for_input() {
    let calls = |(model, count, step): (&'static str, u32, u32)| {
        (0..count).map(move |call| {
            let wait = 0.5 + 0.1 * f64::from(call * step.min(1));
            format!("{model},{},50,{wait},{}\n", 1000 + call * step, wait + 1.0)
        })
    };
    let models = [("reads", 41, 1000), ("level", 20, 0), ("few", 3, 1000), ("narrow", 20, 1)];
    let rows = models.into_iter().flat_map(calls);
    let head = "model,input_tokens,output_tokens,ttft_s,latency_s\n".to_owned();
    let evidence = read(&rows.fold(head, |text, row| text + &row)).unwrap();
    let environment = fitted(&evidence).environment;
    let delay = |model| environment.gateway(model).input_delay.0 / 1000;
    assert_eq!([DEFAULT_MODEL, "level", "few", "narrow"].map(delay), [100, 0, 0, 0]);
    // The comment has the log's own figures.
    assert!(body(&evidence).contains("41 calls; p50/p90/p99 2.5/4.1/4.46"));
}
