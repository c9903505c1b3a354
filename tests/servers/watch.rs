//! `fanout watch` in tmux, read off the screen.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::harness::{FANOUT, Project, Server, finish, result_of};
use crate::history::{finished, slow_gateway, start};
use crate::scripted::{Model, Say};

/// A tmux server of its own, with one shell in it.
struct Tmux<'a>(&'a Project);

impl<'a> Tmux<'a> {
    /// Runs `fanout watch`, then says whether the terminal's modes are as they were.
    fn watch(project: &'a Project, arguments: &str, columns: &str, rows: &str) -> Self {
        let script = format!(
            "before=$(stty -g); sh -c 'echo $$ >watch.pid; exec \"$0\" watch {arguments}' '{FANOUT}'; \
             echo \"exit $?\"; [ \"$before\" = \"$(stty -g)\" ] && echo restored; sleep 600"
        );
        let tmux = Self(project);
        tmux.tell(&["new-session", "-d", "-x", columns, "-y", rows, "sh", "-c", &script]);
        tmux
    }

    fn tell(&self, arguments: &[&str]) -> String {
        let fanout = self.0.fanout();
        let settings = fanout.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut command = Command::new("tmux");
        command.current_dir(&self.0.folder).env_clear().envs(settings);
        command.args(["-u", "-f", "/dev/null", "-S", "tmux.socket"]);
        let output = command.args(arguments).output().expect("tmux is installed");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Presses keys, and waits until the screen has all of `wanted`.
    fn after(&self, keys: &[&str], wanted: &[&str]) -> String {
        self.tell(&[&["send-keys"], keys].concat());
        let mut screen = String::new();
        for _ in 0..600 {
            screen = self.tell(&["capture-pane", "-p"]);
            if wanted.iter().all(|text| screen.contains(text)) {
                return screen;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("after {keys:?}, the screen lacks some of {wanted:?}:\n{screen}");
    }

    fn is_restored_after(&self, keys: &[&str]) {
        self.after(keys, &["exit 0", "restored"]);
        let modes = self.tell(&["display", "-p", "#{alternate_on} #{cursor_flag}"]);
        assert_eq!(modes, "0 1\n");
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.tell(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux, which .ci/run installs"]
fn a_narrow_terminal_shows_the_latest_run_one_pane_at_a_time() {
    let project = finished();
    let tmux = Tmux::watch(&project, "", "80", "24");
    let list = tmux.after(&[], &["2/3 done", "1 failed", "✓ 审查", "✗ doomed", "q quit"]);
    assert!(!list.contains("turn 1"));
    let detail = tmux.after(&["Enter"], &["$ read env.txt", "found [redacted] here", "cached"]);
    assert!(!detail.contains("doomed"));
    tmux.after(&["/", "ENV.TXT", "Enter", "n"], &["“ENV.TXT” 2 of 2"]);
    tmux.after(&["Tab", "Down", "p"], &["审查", "· prompt", "Be sly"]);
    tmux.after(&["Left", "/", "failed", "Enter"], &["✗ doomed", "1 of 1"]);
    tmux.after(&["a", "r"], &["No agent to list"]);
    tmux.after(&["?"], &["Keys", "show the prompt"]);
    for (columns, rows) in [("1", "1"), ("12", "7"), ("200", "3")] {
        tmux.tell(&["resize-window", "-x", columns, "-y", rows]);
        tmux.after(&["a", "a", "Tab", "PageDown"], &[]);
    }
    tmux.tell(&["resize-window", "-x", "80", "-y", "24"]);
    tmux.is_restored_after(&["C-c"]);
}

#[test]
#[ignore = "needs tmux, which .ci/run installs"]
fn a_long_model_name_is_whole_beside_short_labels() {
    const NAME: &str = "a-model-with-a-long-name-4-5:high";
    let project = Project::of([json!({"id": "a", "prompt": "Write", "model": NAME})]);
    let model = Model::saying(|_| Say::Text("hello".to_owned()));
    result_of(&mut model.run(&project), 0);
    Tmux::watch(&project, "", "80", "24").after(&[], &[NAME]);
}

#[test]
#[ignore = "needs tmux, which .ci/run installs"]
fn complete_text_is_drawn_as_markdown_and_a_signal_restores_the_terminal() {
    let project = Project::of([json!({"id": "a", "prompt": "Write"})]);
    let text = "# Title\n\n- **one** &#27;[2J\n\n| a | b |\n|---|---|\n| 审查 | `c` |";
    result_of(&mut Model::saying(|_| Say::Text(text.to_owned())).run(&project), 0);
    let tmux = Tmux::watch(&project, "r", "160", "30");
    let screen = tmux.after(&[], &["✓ a", " Title", "• one", "a    │ b", "审查 │ c"]);
    assert!(!screen.contains(['#', '*', '`']), "{screen}");
    project.sh("kill $(cat watch.pid)");
    tmux.is_restored_after(&[]);
}

#[test]
#[ignore = "needs tmux, which .ci/run installs"]
fn the_time_left_is_simulated_once_an_agent_has_answered() {
    let project = Project::of_workers(150);
    let gateway = Server::gateway(
        "[role.worker]\noutput_tokens = 20\n[gateway]\nfirst_token = \"1s\"\ntokens_per_s = 20",
    );
    project.write("fanout.toml", "[engine]\nconcurrency = 1");
    let run = start(&project, &gateway, "slow");
    Tmux::watch(&project, "", "80", "24").after(&[], &["about 4m", "s left"]);
    project.json("abort --json");
    finish(run, 130);
}

#[test]
#[ignore = "needs tmux, which .ci/run installs"]
fn one_of_several_runs_is_picked_followed_and_aborted() {
    let (project, gateway) = (Project::of_workers(12), slow_gateway());
    let [older, mut newer] = ["older", "newer"].map(|id| start(&project, &gateway, id));
    let tmux = Tmux::watch(&project, "", "160", "30");
    tmux.after(&[], &["2 runs are running", "older", "newer"]);
    let wanted = ["running  older", "m:high", "held back by: concurrency", "▍"];
    tmux.after(&["Down", "Enter"], &wanted);
    tmux.after(&["r"], &["Running agents", "of 10"]);
    tmux.after(&["a", "x"], &["Abort the run and its 10 running agents?"]);
    tmux.after(&["y"], &["cancelled  older", "partial"]);
    finish(older, 130);
    tmux.is_restored_after(&["q"]);

    assert!(newer.try_wait().unwrap().is_none());
    project.json("abort --json");
    finish(newer, 130);
}
