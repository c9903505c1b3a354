use fanout_core::{Usage, Usd};
use fanout_provider::{Api, ModelInfo, ModelName};

#[test]
fn names_on_a_providers_own_server() {
    let cases = [
        ("claude-sonnet-5-5", "anthropic claude-sonnet-5-5"),
        ("Haiku:MAX", "anthropic claude-haiku-5-5:max"),
        ("anthropic/claude-sonnet-4-6:xhigh", "anthropic claude-sonnet-4-6:high"),
        ("claude-opus-5-5:off", "anthropic claude-opus-5-5:low"),
        ("openai/gpt-5.4:max", "openai-responses gpt-5.4:xhigh"),
        ("gpt-5.4:minimal", "openai-responses gpt-5.4:off"),
        ("gpt-4o:high", "openai-responses gpt-4o"),
    ];
    for (text, expected) in cases {
        let model = ModelName::parse(text).on_provider(None).unwrap();
        assert_eq!(format!("{} {model}", model.api), expected);
    }
    let error = ModelName::parse("llama3").on_provider(None).unwrap_err();
    assert!(error.to_string().contains("--base-url"));
}

#[test]
fn names_on_a_compatible_server() {
    let cases = [
        ("qwen3:8b", None, "openai qwen3:8b"),
        ("qwen3:8b:max", None, "openai qwen3:8b:high"),
        ("meta-llama/Llama-3.1-8B", None, "openai meta-llama/Llama-3.1-8B"),
        ("anthropic/smol", None, "anthropic smol"),
        ("sonnet", None, "openai sonnet"),
        ("anthropic/claude-sonnet-5", Some(Api::OpenAi), "openai anthropic/claude-sonnet-5"),
        ("openai/openai/gpt-oss-20b", None, "openai openai/gpt-oss-20b"),
    ];
    for (text, api, expected) in cases {
        let model = ModelName::parse(text).on_compatible_server(api).unwrap();
        assert_eq!(format!("{} {model}", model.api), expected);
    }
}

#[test]
fn a_bare_effort_keeps_the_runs_model() {
    let run = ModelName::parse("openai/gpt-5.4:low");
    assert_eq!(ModelName::parse(":high").or(&run), ModelName::parse("openai/gpt-5.4:high"));
    assert_eq!(ModelName::parse("haiku").or(&run), ModelName::parse("haiku:low"));
}

#[test]
fn prices_are_found_by_exact_name_only() {
    let name = |text| ModelInfo::of(text).map(|info| info.name);
    assert_eq!(name("claude-haiku-4-5-20251001"), Some("claude-haiku-4-5"));
    assert_eq!(name("anthropic/claude-sonnet-5.5"), Some("claude-sonnet-5-5"));
    assert_eq!(name("gpt-5.4-2026-03-05"), Some("gpt-5.4"));
    assert_eq!(name("gpt-5.4-pro"), None);
    assert_eq!(name("claude-sonnet-5-9"), None);
    assert_eq!(ModelInfo::matching("Opus").map(|info| info.name), Some("claude-opus-5-5"));
}

#[test]
fn long_prompts_cost_more_where_the_provider_says_so() {
    let price = ModelInfo::of("claude-haiku-5-5").unwrap().price;
    let cost = |input| price.cost(Usage { input, output: 1000, ..Usage::default() });
    assert_eq!([cost(100_000), cost(200_000)], [Usd::from(0.0105), Usd::from(0.1025)]);
}

#[test]
fn every_row_is_consistent() {
    for info in ModelInfo::all() {
        let price = info.price;
        assert!(Usd::ZERO < price.cached && price.cached < price.input, "{}", info.name);
        assert!(price.input <= price.cache_write && price.input < price.output, "{}", info.name);
        assert!(info.efforts.is_sorted());
        assert_eq!(ModelInfo::of(info.name), Some(info));
    }
}
