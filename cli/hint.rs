//! Commands that messages suggest. Each works when it is pasted into a shell.

use std::env;

/// The flags that say which model a run calls.
pub const MODEL: &[&str] = &["--model", "--api", "--base-url", "--price", "--highest-effort"];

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

/// This command, less the flags that only say where its output goes.
pub fn repeat() -> String {
    line(own_words(|word| !["--out", "-o", "--json"].contains(&word)))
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
