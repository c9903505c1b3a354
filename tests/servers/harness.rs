//! Starts servers on loopback, and runs `fanout` in a scratch folder.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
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
        Self::from_kit(
            "litellm",
            &[&upstream.port.to_string(), &window_secs.to_string()],
            "/health/liveliness",
        )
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
            let is_starting =
                server.process.try_wait().unwrap().is_none() && Instant::now() < deadline;
            assert!(
                is_starting,
                "{name} did not start:\n{}",
                fs::read_to_string(server.folder.path().join("log")).unwrap()
            );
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
        project.write(
            "plan.json",
            &json!({"phases": [{"title": "Work", "agents": agents}]}).to_string(),
        );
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

    /// `fanout`, with none of the user's settings or keys.
    pub fn fanout(&self) -> Command {
        let mut command = Command::new(FANOUT);
        command
            .current_dir(&self.folder)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", self.home.path()).env("FANOUT_HOME", self.home.path());
        command
    }

    /// `fanout run` of the plan on `server`.
    pub fn run(&self, server: &Server, api: &str, model: &str) -> Command {
        self.run_at(&server.url(), api, model)
    }

    pub fn run_at(&self, url: &str, api: &str, model: &str) -> Command {
        let mut command = self.fanout();
        command.args([
            "run",
            "plan.json",
            "--json",
            "--timeout",
            "10m",
            "--events",
            "events.jsonl",
        ]);
        command.args(["--base-url", url, "--api", api, "--model", model]);
        command
    }

    pub fn events(&self) -> Vec<Value> {
        let lines = fs::read_to_string(self.folder.path().join("events.jsonl")).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The JSON that `command` prints as it exits with `code`.
pub fn result_of(command: &mut Command, code: i32) -> Value {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
