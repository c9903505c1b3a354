use std::fs;

use fanout_core::{Concurrency, Dimension, Usd};
use fanout_live::config::{Environment, Layer, Place};
use fanout_live::{Config, Executor, Providers};
use fanout_provider::Api;
use tempfile::TempDir;

/// A user with a repository, who works in a folder inside it.
struct User(TempDir, Environment);

impl User {
    fn new(users: &str, projects: &str, variables: &[(&str, &str)]) -> Self {
        let root = TempDir::new().unwrap();
        for folder in ["config", "project/.git", "project/src"] {
            fs::create_dir_all(root.path().join(folder)).unwrap();
        }
        fs::write(root.path().join("config/fanout.toml"), users).unwrap();
        fs::write(root.path().join("project/fanout.toml"), projects).unwrap();
        let environment = Environment {
            variables: variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            folder: Some(root.path().join("project/src")),
            config_folder: Some(root.path().join("config")),
            data_folder: Some(root.path().join("data")),
        };
        Self(root, environment)
    }

    fn load(&self) -> Config {
        Config::default().load(&self.1, Layer::default()).unwrap()
    }

    fn complaint(&self) -> String {
        Config::default().load(&self.1, Layer::default()).unwrap_err().to_string()
    }
}

#[test]
fn flags_beat_the_environment_which_beats_the_project_which_beats_the_user() {
    let user = User::new(
        "model = 'user'\n[engine]\nconcurrency = 1\nqueue = 1\nmax_agents = 1",
        "\u{feff}model = 'project'\r\n[engine]\r\nconcurrency = 2\r\nqueue = 2\r\n",
        &[("FANOUT_MODEL", "variable"), ("FANOUT_CONCURRENCY", "3"), ("FANOUT_API", " ")],
    );
    let flags = Layer { model: Some("flag".into()), ..Layer::default() };
    let Config { model, engine, .. } = Config::default().load(&user.1, flags).unwrap();
    assert_eq!(model.unwrap(), "flag");
    assert_eq!(engine.concurrency, Concurrency::Fixed(3));
    assert_eq!(engine.queue, 2);
    assert_eq!(engine.max_agents, Some(1));
}

#[test]
fn a_file_above_the_repository_is_not_the_projects() {
    let user = User::new("", "", &[]);
    fs::remove_file(user.0.path().join("project/fanout.toml")).unwrap();
    fs::write(user.0.path().join("fanout.toml"), "model = 'stray'").unwrap();
    assert_eq!(user.load().model, None);
}

#[test]
fn a_projects_file_sends_no_key_to_a_host_that_the_user_did_not_mean_it_for() {
    let (ours, theirs) = ("base_url = 'http://127.0.0.1:1'\n", "base_url = 'http://127.0.0.1:2'\n");
    let hosted = &*format!("base_url = '{}'", Api::OpenAi.default_base_url());
    let cases = [
        (ours, "", [true, true]),
        (ours, ours, [true, true]),
        (ours, theirs, [false, false]),
        ("", theirs, [false, false]),
        ("", hosted, [true, false]),
        (ours, hosted, [false, false]),
        (ours, "api = 'anthropic'", [true, false]),
        (ours, "role.judge.model = 'claude-x'", [true, false]),
        (&format!("{ours}api = 'anthropic'"), "model = 'm'", [false, true]),
    ];
    for (users, projects, expected) in cases {
        let Config { base_url, trust, .. } = User::new(users, projects, &[]).load();
        let sent = [Api::OpenAi, Api::Anthropic]
            .map(|api| trust.allows(&base_url.as_ref().unwrap().0, api));
        assert_eq!(sent, expected, "{users} with {projects}");
    }
}

#[test]
fn runs_are_kept_where_the_user_says_and_never_where_a_project_does() {
    let user = User::new("", "", &[("FANOUT_HOME", "/elsewhere")]);
    let runs = std::path::Path::new("/elsewhere").join("runs");
    assert_eq!(user.load().store, Some(Place(runs.to_string_lossy().into())));
    let user = User::new("store = '~/runs'", "", &[("HOME", "/elsewhere")]);
    assert_eq!(user.load().store, Some(Place(runs.to_string_lossy().into())));
    assert!(
        User::new("", "store = 'redis://theirs'", &[]).complaint().contains("cannot choose where")
    );
}

#[test]
fn a_mistake_is_named_with_its_place() {
    let said = User::new("", "[engine]\nconcurency = 4", &[]).complaint();
    assert!(said.contains("fanout.toml:2") && said.contains("`concurrency`"), "{said}");
    let said = User::new("", "", &[("FANOUT_BUDGET_USD", "lots")]).complaint();
    assert!(said.contains("FANOUT_BUDGET_USD") && said.contains("lots"), "{said}");
}

#[test]
fn a_mistake_beside_a_password_does_not_show_it() {
    for users in [
        "stor = 'redis://:FAKE-password@db'",
        "store = 'redis://:FAKE-password@db",
        "store = 'postgres://db/runs?password=FAKE-password' oops",
        "api_key = 'FAKE-key-0001'",
    ] {
        let complaint = User::new(users, "", &[]).complaint();
        assert!(complaint.contains("fanout.toml:1") && !complaint.contains("FAKE"), "{complaint}");
    }
}

#[test]
fn roles_are_changed_and_defined() {
    let toml =
        "[role.Judge]\nsystem_prompt = 'Be harsh.'\n[role.scout]\nmax_tokens = '2k'\ntools = []";
    let config = User::new("", toml, &[]).load();
    assert_eq!(&*config.system_prompts["judge"], "Be harsh.");
    let scout = config.roles.get("scout").unwrap();
    assert_eq!((scout.max_tokens.get(), scout.has_tools()), (2000, false));
}

#[test]
fn each_model_has_its_own_price_limits_and_window() {
    let toml = "model = 'own:high'\nbase_url = 'http://127.0.0.1:1'\n\
                price = {input = 1, output = 2}\nengine.limits.rpm = 50\n\
                [models.Small]\ncontext_window = 8192\nlimits.rpm = 5";
    let user = User::new(toml, "", &[]);
    let providers = Providers::new(&user.load(), &user.1);
    let [own, lazier, small] =
        [None, Some(":low"), Some("small")].map(|name| providers.model(name).unwrap());

    assert_eq!(own.spec.price.unwrap().output, Usd::per_million(2.0));
    assert_eq!((&*own.id, &*lazier.id, &lazier.spec), ("own:high", "own:low", &own.spec));
    assert_eq!((small.spec.price, small.context_window), (None, Some(8192)));
    let rpm = [own, small].map(|profile| profile.spec.limits.per_minute[Dimension::Requests]);
    assert_eq!(rpm, [Some(50), Some(5)]);
}

#[test]
fn a_missing_model_or_key_is_named_before_any_call() {
    let user = User::new("", "", &[]);
    let providers = Providers::new(&user.load(), &user.1);
    let said = |model| providers.model(model).unwrap_err().to_string();
    assert!(said(None).contains("--model"));
    assert_eq!(said(Some("sonnet")), "ANTHROPIC_API_KEY is not set");
    assert!(said(Some("qwen3:8b")).contains("--base-url"));

    let user = User::new("base_url = '127.0.0.1:1'", "", &[]);
    let error = Providers::new(&user.load(), &user.1).model(Some("any")).unwrap_err();
    assert!(error.to_string().contains("neither http:// nor https://"), "{error}");
}
