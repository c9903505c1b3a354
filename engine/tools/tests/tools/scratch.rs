//! A working folder, with room beside it for what is outside.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use fanout_tools::{Access, Session, Settings, ToolError, Workspace, supervisor};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Set in a second run of these tests, as a program that has no supervisor.
pub const UNSUPERVISED: &str = "FANOUT_TEST_UNSUPERVISED";

pub fn is_supervised() -> bool {
    std::env::var_os(UNSUPERVISED).is_none()
}

pub struct Scratch {
    root: TempDir,
    pub workspace: Workspace,
}

impl Scratch {
    pub fn new(files: &[(&str, &str)]) -> Self {
        if is_supervised() {
            supervisor::set_program(env!("CARGO_BIN_EXE_fanout-supervisor").into());
        }
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("work")).unwrap();
        let workspace = Workspace::open(&root.path().join("work"), Settings::default()).unwrap();
        let scratch = Self { root, workspace };
        for (name, text) in files {
            scratch.put(name, text);
        }
        scratch
    }

    /// With the files committed.
    pub fn repository(files: &[(&str, &str)]) -> Self {
        let scratch = Self::new(files);
        scratch.commit("");
        scratch
    }

    /// Starts a repository with what the script makes.
    pub fn commit(&self, script: &str) -> String {
        self.sh(&format!(
            "git init -qb main; git config user.name A; git config user.email a@example.com
            {script}
            git config commit.gpgsign false; git add -A; git commit -qm start"
        ))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.workspace.path().join(name)
    }

    pub fn outside(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn agent(&self) -> Session {
        self.workspace.session(&Access::full())
    }

    /// Acts as the user.
    pub fn sh(&self, script: &str) -> String {
        let output =
            Command::new("sh").args(["-ec", script]).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

pub async fn call(agent: &mut Session, tool: &str, arguments: Value) -> Result<String, ToolError> {
    agent.call(tool, &arguments).await
}

pub async fn bash(agent: &mut Session, command: &str) -> Result<String, ToolError> {
    call(agent, "bash", json!({"command": command})).await
}

pub async fn read(agent: &mut Session, path: &str) -> Result<String, ToolError> {
    call(agent, "read", json!({"path": path})).await
}

pub async fn write(agent: &mut Session, path: &str, text: &str) -> Result<String, ToolError> {
    call(agent, "write", json!({"path": path, "content": text})).await
}

#[track_caller]
pub fn assert_says<T: std::fmt::Debug>(result: Result<T, impl ToString>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "expected {expected:?} in {message:?}");
}
