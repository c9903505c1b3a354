//! Starts servers on loopback, and runs `fanout` in a scratch folder.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const FANOUT: &str = env!("CARGO_BIN_EXE_fanout");
pub const KIT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers");

/// The folder of installed servers.
pub fn installed() -> PathBuf {
    std::env::var_os("FANOUT_SERVERS").expect("set FANOUT_SERVERS=$(tests/servers/install)").into()
}

/// A server that runs until it is dropped.
pub struct Server {
    pub port: u16,
    process: Child,
    folder: TempDir,
}

impl Server {
    /// `fanout gateway` on this scenario.
    pub fn gateway(scenario: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("scenario.toml"), scenario).unwrap();
        let mut command = Command::new(FANOUT);
        command.args(["gateway", "scenario.toml", "--port", "0", "--json"]).current_dir(&folder);
        let mut server =
            Self { port: 0, process: command.stdout(Stdio::piped()).spawn().unwrap(), folder };
        let line =
            BufReader::new(server.process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        server.port =
            serde_json::from_str::<Value>(&line).unwrap()["port"].as_u64().unwrap() as u16;
        server
    }

    /// llama-server with the model `smol`.
    pub fn llama(flags: &[&str]) -> Self {
        Self::from_kit("llama", flags, "/health")
    }

    /// nginx in front of `upstream`, with these limit directives.
    pub fn nginx(upstream: &Self, rate: &str, limits: &str) -> Self {
        Self::from_kit("nginx", &[&upstream.port.to_string(), rate, limits], "/health")
    }

    /// LiteLLM in front of `upstream`, with key limits that reset after `window_secs`.
    pub fn litellm(upstream: &Self, window_secs: u32) -> Self {
        let arguments = [&*upstream.port.to_string(), &window_secs.to_string()];
        Self::from_kit("litellm", &arguments, "/health/liveliness")
    }

    fn from_kit(name: &str, arguments: &[&str], health: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = TempDir::new().unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        let mut command = Command::new(Path::new(KIT).join("serve"));
        command.args([name, &port.to_string()]).args(arguments).env("FANOUT_SERVERS", installed());
        command.current_dir(&folder).stdout(log.try_clone().unwrap()).stderr(log);
        let mut server = Self { port, process: command.spawn().unwrap(), folder };
        let deadline = Instant::now() + Duration::from_secs(300);
        while server.get(health).is_none() {
            let has_ended = server.process.try_wait().unwrap().is_some();
            let log = || fs::read_to_string(server.folder.path().join("log")).unwrap();
            assert!(!has_ended && Instant::now() < deadline, "{name} did not start:\n{}", log());
            std::thread::sleep(Duration::from_millis(100));
        }
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The body of a successful GET.
    fn get(&self, path: &str) -> Option<String> {
        let mut socket = TcpStream::connect(("127.0.0.1", self.port)).ok()?;
        socket
            .write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").as_bytes())
            .ok()?;
        let mut response = String::new();
        socket.read_to_string(&mut response).ok()?;
        let (head, body) = response.split_once("\r\n\r\n")?;
        (head.split(' ').nth(1) == Some("200")).then(|| body.to_owned())
    }

    /// A gateway's own account of its calls.
    pub fn ledger(&self) -> Value {
        serde_json::from_str(&self.get("/ledger").unwrap()).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A working folder with a plan, and a home of its own.
pub struct Project {
    pub folder: TempDir,
    home: TempDir,
}

impl Project {
    /// One phase of `agents`.
    pub fn of(agents: impl IntoIterator<Item = Value>) -> Self {
        let project = Self { folder: TempDir::new().unwrap(), home: TempDir::new().unwrap() };
        let agents: Value = agents.into_iter().collect();
        let plan = json!({"phases": [{"title": "Work", "agents": agents}]});
        project.write("plan.json", &plan.to_string());
        project
    }

    /// One phase of workers without tools.
    pub fn of_workers(count: usize) -> Self {
        Self::of((0..count).map(|n| json!({"id": format!("w{n}"), "role": "worker", "tools": [], "prompt": format!("Describe the number {n}.")})))
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Runs a script in the working folder, as the user.
    pub fn sh(&self, script: &str) -> String {
        let output =
            Command::new("sh").args(["-ec", script]).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Waits up to a minute for a shell condition to hold.
    pub fn wait_until(&self, condition: &str) {
        self.sh(&format!(
            "for _ in $(seq 1200); do if {condition}; then exit; fi; sleep 0.05; done; false"
        ));
    }

    pub fn wait_for_event(&self, text: &str) {
        self.wait_until(&format!("grep -qsF '{text}' events.jsonl"));
    }

    /// `fanout`, with none of the user's settings or keys.
    pub fn fanout(&self) -> Command {
        let mut command = Command::new(FANOUT);
        command
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.home.path()).env("FANOUT_HOME", self.home.path());
        command
    }

    /// `fanout` with the words of `line`.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.fanout();
        command.args(line.split(' '));
        command
    }

    /// What `line` prints as it exits with `code`: on stdout for 0, and otherwise on stderr.
    pub fn printed(&self, line: &str, code: i32) -> String {
        let (stdout, stderr) = output_of(&mut self.command(line), code);
        if code == 0 { stdout } else { stderr }
    }

    /// The JSON that `line` prints.
    pub fn json(&self, line: &str) -> Value {
        result_of(&mut self.command(line), 0)
    }

    /// `fanout run` of the plan on `server`.
    pub fn run(&self, server: &Server, api: &str, model: &str) -> Command {
        self.run_at(&server.url(), api, model)
    }

    pub fn run_at(&self, url: &str, api: &str, model: &str) -> Command {
        let run = "run plan.json --json --timeout 10m --events events.jsonl";
        self.command(&format!("{run} --base-url {url} --api {api} --model {model}"))
    }

    pub fn events(&self) -> Vec<Value> {
        let lines = fs::read_to_string(self.folder.path().join("events.jsonl")).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The JSON that `command` prints as it exits with `code`.
pub fn result_of(command: &mut Command, code: i32) -> Value {
    serde_json::from_str(&output_of(command, code).0).unwrap()
}

/// The stdout and stderr of a command that exits with `code`.
pub fn output_of(command: &mut Command, code: i32) -> (String, String) {
    finish(start(command), code)
}

pub fn start(command: &mut Command) -> Child {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The same of a command that was started.
pub fn finish(child: Child, code: i32) -> (String, String) {
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(status.code(), Some(code), "{stderr}");
    (stdout, stderr)
}

pub fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// Ends a command with a signal, and gives the JSON that it printed, if any.
pub fn stop(child: Child, name: &str) -> Value {
    signal(&child, name);
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap_or_default()
}
