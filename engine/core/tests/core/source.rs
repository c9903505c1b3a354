use fanout_core::source::{Count, Document, Dollars, Share, Source, Time};
use fanout_core::{Concurrency, EngineTable, Micros, Policy, Settings};

fn engine(text: &str) -> Result<Settings, Vec<String>> {
    let table =
        Document::toml(&Source::new("f.toml", text)).and_then(Document::into_value::<EngineTable>);
    let table =
        table.map_err(|errors| errors.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    let mut settings = Settings::default();
    table.apply(&mut settings);
    Ok(settings)
}

#[test]
fn a_byte_order_mark_picks_the_encoding() {
    let text = "queue = 5 # ünï\r\n";
    let marked = format!("\u{feff}{text}");
    let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), marked.as_bytes(), &little, &big] {
        assert_eq!(Source::from_bytes("f", bytes).unwrap().text(), text);
    }
}

#[test]
fn another_encoding_is_refused_at_its_line() {
    let errors = Source::from_bytes("f", b"a\ncaf\xe9").unwrap_err();
    assert_eq!(
        errors.iter().next().unwrap().to_string(),
        "f:2:4: the file is not UTF-8 text (save it as UTF-8)"
    );
}

#[test]
fn every_mistake_is_reported_in_the_order_of_the_file() {
    fanout_testkit::cases::check("core", "settings", |text| {
        engine(text).unwrap_err().join("\n") + "\n"
    });
}

#[test]
fn text_copied_from_a_chat_or_a_web_page_is_read() {
    assert_eq!(engine("```toml\nqueue\u{a0}= 5\n```\n").unwrap().queue, 5);
}

#[test]
fn a_large_file_of_mistakes_is_not_read_or_quoted_for_each() {
    let keys: String = (0..100).map(|key| format!("\"k{key}\": 1,")).collect();
    let source = Source::new("f.json", format!("{{{keys}{}}}", " ".repeat(2 << 20)));
    let errors =
        Document::json(&source).unwrap().into_value::<EngineTable>().unwrap_err().to_string();
    assert!(errors.contains("stopped after 31 errors") && !errors.contains('^'), "{errors}");
}

#[test]
fn letter_case_and_separators_do_not_matter() {
    let settings = engine("Policy = \"AIMD\"\nconcurrency = \"Auto\"\nmax-agents = 1e3").unwrap();
    assert_eq!(
        (settings.policy, settings.concurrency, settings.max_agents),
        (Policy::Aimd, Concurrency::Auto, Some(1000))
    );
    assert!(engine("max_agents = 1\nmaxAgents = 2").unwrap_err()[0].contains("given twice"));
}

#[test]
fn values_are_read_as_people_write_them() {
    for (text, millis) in [
        ("1.5s", 1500),
        ("250 ms", 250),
        ("1h 30m", 5_400_000),
        ("2d", 172_800_000),
        ("5M", 300_000),
        ("2", 2000),
    ] {
        assert_eq!(text.parse(), Ok(Time(Micros::millis(millis))), "{text}");
    }
    for text in ["1500000", "1,500,000", "1_500_000", "1500k", "1.5M"] {
        assert_eq!(text.parse(), Ok(Count(1_500_000)), "{text}");
    }
    assert_eq!("$6.50".parse(), Ok(Dollars(6.5)));
    assert_eq!("2%".parse(), Ok(Share(0.02)));
    assert!("-3s".parse::<Time>().is_err() && "2".parse::<Share>().is_err());
    assert!("1,5".parse::<Dollars>().is_err() && "0,500".parse::<Dollars>().is_err());
}

#[test]
fn a_file_cannot_drive_the_terminal() {
    let source = Source::new("f.json", "{\"\\u001b[2J\": 1 /* \u{1b}[2J */}");
    let errors = Document::json(&source).unwrap().into_value::<EngineTable>().unwrap_err();
    assert!(!errors.to_string().contains('\u{1b}'), "{errors:?}");
}

#[test]
fn deep_nesting_is_refused() {
    assert!(Document::json(&Source::new("f", "[".repeat(100_000))).is_err());
    assert!(Document::toml(&Source::new("f", format!("a = {}", "[".repeat(100_000)))).is_err());
}
