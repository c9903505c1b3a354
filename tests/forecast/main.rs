//! `validate`, `sim`, `tune` and `presets`, through the real command.

mod by_hand;
mod guardrails;
mod progress;
mod scenarios;
mod scripts;
mod settings;
mod sim;
mod tune;
mod unfinished;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// Calls that take exactly three seconds, on a gateway whose table comes last and can be added to.
const STEADY: &str = r#"
[role.worker]
turns = 1
prompt_tokens = 1000
output_tokens = 100
[role.judge]
turns = 1
prompt_tokens = 10
output_tokens = 100
[price]
input = 10
output = 100
[gateway]
first_token = "1s"
tokens_per_s = 50
"#;

/// A scenario of so many steady workers, with `more` after the gateway's keys.
fn steady(agents: u32, more: &str) -> String {
    format!("[[phase]]\nagents = {agents}\n{STEADY}{more}\n")
}

/// A scratch folder in which the command runs, as its home too.
struct Folder(TempDir);

struct Output {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    /// A folder that holds `s.toml`.
    fn scenario(text: &str) -> Self {
        Self::with(&[("s.toml", text)])
    }

    /// A folder with the files of another, and their names.
    fn copy_of(original: impl AsRef<Path>) -> (Self, Vec<String>) {
        let (folder, mut names) = (Self::with(&[]), Vec::new());
        for file in fs::read_dir(original).unwrap().map(Result::unwrap) {
            let name = file.file_name().into_string().unwrap();
            folder.write(&name, fs::read(file.path()).unwrap());
            names.push(name);
        }
        (folder, names)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn fanout(&self, args: &str) -> Output {
        self.fanout_on_threads(args, 2)
    }

    fn fanout_on_threads(&self, args: &str, threads: u32) -> Output {
        let output = Command::new(env!("CARGO_BIN_EXE_fanout"))
            .args(args.split_whitespace())
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.0.path())
            .env("RAYON_NUM_THREADS", threads.to_string())
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// The one JSON value that a command prints as it succeeds.
    fn json(&self, args: &str) -> Value {
        let output = self.fanout(&format!("{args} --json"));
        assert_eq!(output.code, 0, "{}", output.stderr);
        serde_json::from_str(&output.stdout).unwrap()
    }

    /// The events of `sim` with these arguments.
    fn events(&self, args: &str) -> Vec<Value> {
        self.json(&format!("sim {args} --events events.jsonl"));
        json_lines(&self.read("events.jsonl"))
    }
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// The first event of this type about this agent.
fn event<'a>(events: &'a [Value], kind: &str, agent: &str) -> &'a Value {
    let found = events.iter().find(|event| event["type"] == kind && event["agent"] == agent);
    found.unwrap_or_else(|| panic!("no {kind} of {agent}"))
}
