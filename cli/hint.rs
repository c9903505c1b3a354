//! Commands that messages suggest. Each works when it is pasted into a shell.

use std::env;

use clap::error::{ContextKind, ContextValue};
use fanout_core::Budget;

/// The flags that say which model a run calls.
pub const MODEL: &[&str] = &["--model", "--api", "--base-url", "--price", "--highest-effort"];

/// Words that people try as commands, and what does that job here.
const GUESSES: &[(&str, &str)] = &[
    (
        "resume continue retry restart",
        "to resume, repeat the run's `fanout run` or `ask` with its --id; `fanout runs` lists the ids",
    ),
    ("start exec execute", "`fanout run` runs a plan or a script"),
    (
        "forecast estimate predict cost bench",
        "`fanout sim` forecasts one setting, and `fanout tune` finds the best",
    ),
    ("check lint verify", "`fanout validate` checks a file"),
    (
        "list ls ps status history search",
        "`fanout runs` lists and searches runs, and `fanout show` prints one",
    ),
    ("log logs inspect view result results export", "`fanout show` prints or exports a run"),
    ("tail follow attach", "`fanout watch` follows a run"),
    ("cancel stop kill pause", "`fanout abort` stops a run, and its --id resumes it"),
    ("approve reject", "`fanout review` takes --approve and --reject"),
    ("delete clean prune", "`fanout remove` deletes stored runs"),
    ("new create", "`fanout init` writes files to start from"),
    (
        "serve server mock",
        "`fanout gateway` serves a simulated API, and `fanout mcp` serves a coding agent",
    ),
    (
        "config settings login",
        "settings go in fanout.toml, and keys in ANTHROPIC_API_KEY or OPENAI_API_KEY",
    ),
    ("version", "`fanout --version` prints it"),
];

/// Answers an unknown command by its meaning, where clap would go by its spelling.
pub fn guess(mut error: clap::Error) -> clap::Error {
    let tried = error.get(ContextKind::InvalidSubcommand).map(|it| it.to_string().to_lowercase());
    let is_tried = |word| Some(word) == tried.as_deref();
    if let Some(&(_, tip)) = GUESSES.iter().find(|(words, _)| words.split(' ').any(is_tried)) {
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// `fanout` with these words, and with those of the `kept` flags that this command was given.
/// Only a password is left for the user to fill in.
pub fn command(words: &[&str], kept: &[&str]) -> String {
    let words = words.iter().map(|word| (*word).to_owned());
    line(words.chain(own_words(|flag| kept.contains(&flag))))
}

/// The same on the store that this command uses, in backticks.
pub fn on_store(words: &[&str]) -> String {
    format!("`{}`", command(words, &["--store"]))
}

/// How to go on with a run that stopped short.
pub fn resume(id: &str) -> String {
    format!("To resume, repeat the run's command with --id {id}")
}

/// The same after a budget stop, where the same budget would stop the run again.
pub fn resume_with_budget(id: &str, needed: Option<Budget>) -> String {
    let Some(Budget { usd, tokens }) = needed else {
        return format!("{} and a higher budget, as a budget covers all tries", resume(id));
    };
    let usd = usd.map(|usd| format!(" --budget-usd {}", (usd.dollars() * 100.0).ceil() / 100.0));
    let tokens = tokens.map(|tokens| format!(" --budget-tokens {tokens}"));
    let flags: String = usd.into_iter().chain(tokens).collect();
    format!(
        "{} and a higher budget. For all tries of the agents known so far, pass{flags}",
        resume(id)
    )
}

/// This command, less the flags that only say where its output goes.
pub fn repeat() -> String {
    line(own_words(|word| !["--out", "-o", "--json"].contains(&word)))
}

/// This command, as a try of the run `id`.
pub fn repeat_with_id(id: &str) -> String {
    let mut words: Vec<_> = own_words(|_| true).collect();
    let end_of_flags = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end_of_flags..end_of_flags, ["--id".to_owned(), id.to_owned()]);
    line(words.into_iter())
}

/// Those of this command's words that are `wanted`, where a value goes with its flag.
fn own_words(wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = String> {
    let mut flag = None;
    let words = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    words.filter(move |word| {
        let of_flag = flag.take().filter(|_| !word.starts_with('-'));
        flag = (word.starts_with('-') && !word.contains('=') && word != "--json")
            .then(|| word.clone());
        wanted(of_flag.as_deref().or(word.split('=').next()).unwrap_or_default())
    })
}

fn line(words: impl Iterator<Item = String>) -> String {
    let shown: Vec<_> = words.map(|word| fanout_history::shown_line(&word)).collect();
    format!("fanout {}", shlex::try_join(shown.iter().map(String::as_str)).unwrap_or_default())
}
