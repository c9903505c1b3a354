//! Which stored answers a resume keeps, in plans, task graphs and scripts alike.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use fanout_core::{ErrorKind, EventKind, StopReason};
use fanout_live::Report;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn a_failed_agent_runs_again_and_so_does_its_reader() {
    for (failed, again) in [("b", ["b", "s"]), ("a", ["a", "j"])] {
        let mut bench = Bench::new();
        bench.fail(failed);
        bench.run(&diamond()).await;
        bench.script(answer);
        assert_eq!(bench.run(&diamond()).await.summary.agents.done, 4);
        assert_eq!(bench.callers(), again);
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_fails_again_leaves_its_readers_standing() {
    let mut bench = Bench::new();
    bench.fail("a");
    bench.run(&diamond()).await;
    for _ in 0..2 {
        assert_eq!(bench.run(&diamond()).await.summary.agents.replayed, 3);
        assert_eq!(bench.callers(), ["a"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_changed_instruction_reruns_that_agent_alone_if_it_says_the_same() {
    let changes = [
        ("prompt", json!("Check again")),
        ("model", json!("other")),
        ("role", json!("synth")),
        ("inputsFrom", json!(["b"])),
    ];
    for (key, value) in changes {
        let (mut bench, mut plan) = (Bench::new(), diamond());
        bench.run(&plan).await;
        plan["phases"][1]["agents"][0][key] = value;
        assert_eq!(bench.run(&plan).await.final_output, "s says hi");
        assert_eq!(bench.callers(), ["j"], "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_of_a_failure_is_stale_once_the_input_is_restored() {
    let mut bench = Bench::new();
    bench.run(&diamond()).await;
    let mut edited = diamond();
    edited["phases"][0]["agents"][1]["prompt"] = json!("Something else");
    bench.fail("b");
    bench.run(&edited).await;

    bench.run(&diamond()).await;
    assert_eq!(bench.callers(), ["s"]);
    assert!(bench.last_call_of("s").prompt.contains("b says hi"));
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_is_kept_needs_no_budget() {
    let (mut bench, mut plan) = (Bench::new(), diamond());
    bench.run(&plan).await;
    plan["phases"][1]["agents"][0]["prompt"] = json!("Check again");
    plan["phases"][2]["budgetTokens"] = json!(1);
    assert_eq!(bench.run(&plan).await.summary.stop_reason, StopReason::Done);
}

#[tokio::test(start_paused = true)]
async fn dropped_answers_are_announced_before_they_are_bought_again() {
    let (mut bench, mut plan) = (Bench::new(), diamond());
    bench.run(&plan).await;
    for agent in 0..2 {
        plan["phases"][0]["agents"][agent]["prompt"] = json!("Something else");
    }
    bench.script(|_| say("news"));
    bench.run(&plan).await;
    let story = bench.events.iter().filter_map(|event| match &event.kind {
        EventKind::Warning { message: text, .. } | EventKind::CallStart { agent: text, .. } => {
            Some(&**text)
        }
        _ => None,
    });
    let expected = [
        "dropping 2 stored answers, as the prompt, model or options changed; up to 2 more may follow",
        "a",
        "b",
        "dropping 1 stored answer, as an input's text changed; up to 1 more may follow",
        "j",
        "s",
    ];
    assert_eq!(story.collect::<Vec<_>>(), expected);
}

/// A bench with a working folder. Each agent is named by the first word of its own prompt.
struct Site {
    bench: Bench,
    folder: TempDir,
}

impl Site {
    fn new() -> Self {
        let (mut bench, folder) = (Bench::new(), TempDir::new().unwrap());
        bench.config.tools.folder = Some(folder.path().into());
        Self { bench, folder }
    }

    /// Runs a plan, or a script's body, and gives the names of the agents that were called.
    async fn run(&mut self, job: &Value) -> (Report, Vec<String>) {
        let report = match job.as_str() {
            Some(body) => self.bench.run_script(body).await,
            None => self.bench.run(job).await,
        };
        let calls = self.bench.calls().into_iter().filter(|seen| seen.earlier == 0);
        let mut names: Vec<_> = calls.map(|seen| name(&seen).to_owned()).collect();
        names.sort();
        (report, names)
    }

    /// Every agent lists the folder and answers, but `failing` fails and `acting` makes this call.
    fn behave(&mut self, failing: &'static [&str], acting: &'static str, call: Value) {
        self.bench.script(move |seen| match name(seen) {
            name if failing.contains(&name) => error(ErrorKind::Declined),
            name if seen.earlier > 0 => say(name),
            name if name == acting => call_tool(call[0].as_str().unwrap(), call[1].clone()),
            _ => call_tool("ls", json!({})),
        });
    }
}

fn name(seen: &Seen) -> &str {
    seen.prompt.rsplit("</input>").next().unwrap().split_whitespace().next().unwrap()
}

fn write(path: &str) -> Value {
    json!(["write", {"path": path, "content": "new"}])
}

#[tokio::test(start_paused = true)]
async fn retrying_the_failed_rows_of_a_script_buys_only_what_reads_them() {
    let rows = "const rows = Array.from({ length: 100 }, (_, n) => `r${n}`)
        const each = (prompts) => parallel(prompts.map((it) => () => agent(it)))";
    let waves = "for (let n = 0; n < 100; n += 10) await each(rows.slice(n, n + 10))";
    let stages = "await each((await each(rows)).map((it, n) => `s${n} of ${it}`))";
    let pool = "await parallel([1, 2, 3].map(() => async () => { while (rows.length) await agent(rows.shift()) }))";
    let labelled = "await parallel((await each(rows)).filter(Boolean).map((it, n) =>
        () => agent(it.replace('r', 's'), { label: `check ${n}` })))";
    let (failed, with_readers) = (&["r3", "r47"][..], &["r3", "r47", "s3", "s47"][..]);
    for (body, again) in
        [(waves, failed), (stages, with_readers), (labelled, with_readers), (pool, failed)]
    {
        let (mut site, job) = (Site::new(), json!(format!("{rows}\n{body}")));
        // Its change is older than the resume, and so no reason to run anything again.
        site.behave(failed, "r99", write("file"));
        site.run(&job).await;
        site.behave(&[], "", Value::Null);
        assert_eq!(site.run(&job).await.1, again, "{body}");
        assert!(site.bench.warnings().is_empty(), "{:?}", site.bench.warnings());
        assert_eq!(site.run(&job).await.1, [""; 0], "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_script_whose_prompts_shift_warns_of_the_answers_that_it_leaves() {
    let job = json!(
        "const each = (prompts) => parallel(prompts.map((it) => () => agent(it)))
        const rows = await each(Array.from({ length: 20 }, (_, n) => `r${n}`))
        await each(rows.filter(Boolean).map((it, n) => `s${n} of ${it}`))"
    );
    let mut site = Site::new();
    site.behave(&["r0"], "", Value::Null);
    site.run(&job).await;
    site.behave(&[], "", Value::Null);
    site.run(&job).await;
    assert!(
        site.bench.warnings()[0].ends_with("than before: up to 19 stored answers may be dropped")
    );
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_the_first_release_stored_under_a_label_is_found() {
    let (mut bench, body) = (Bench::new(), "await agent('a', { label: 'x' }); await agent('a')");
    let report = bench.run_script(body).await;
    let journal = (bench.journal().await)
        .replace(&*report.results[0].0, "dc27b92636ada362-1")
        .replace(&*report.results[1].0, "2e84d49fc997cc56-1");
    let mut bench = Bench::after(&journal).await;
    assert_eq!(bench.run_script(body).await.summary.agents.replayed, 2);
}

fn editor_then_tester() -> [Value; 3] {
    [
        json!({"phases": [{"agents": [{"id": "a", "prompt": "edit"}]},
            {"agents": [{"id": "b", "prompt": "slow-test"}]}]}),
        json!("await agent('edit'); await agent('slow-test')"),
        json!(
            "await parallel([() => agent('edit'), () => agent('other')]); await agent('slow-test')"
        ),
    ]
}

// A command takes real time, which a paused clock would skip.
#[tokio::test]
async fn a_command_counts_only_if_it_changed_a_file() {
    let job = json!("await agent('edit'); await agent('test')");
    let check = async |command: &str, again: &[&str]| {
        let mut site = Site::new();
        site.bench.config.tools.unconfined_shell = true;
        std::fs::write(site.folder.path().join("file"), "old").unwrap();
        std::fs::write(site.folder.path().join("dev.log"), "").unwrap();
        site.behave(&["edit"], "", Value::Null);
        site.run(&job).await;
        site.behave(&[], "edit", json!(["bash", {"command": command}]));
        let log = site.folder.path().join("dev.log");
        let other_process = async {
            loop {
                let mut log = File::options().append(true).open(&log).unwrap();
                log.write_all(b"busy").unwrap();
                drop(log);
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            (_, called) = site.run(&job) => assert_eq!(called, again, "{command}"),
            _ = other_process => {}
        }
        let names_file = site.bench.warnings().iter().any(|it| it.ends_with("such as `file`"));
        assert_eq!(names_file, again.len() > 1, "{command}");
        assert_eq!(site.run(&job).await.1, [""; 0], "{command}");
    };
    tokio::join!(
        check("sleep 0.1; cat file", &["edit"]),
        check("sleep 0.1; touch scratch; rm scratch", &["edit"]),
        check("echo more >>file", &["edit", "test"]),
        check("echo more | tee -a fil?", &["edit", "test"]),
        check("echo new >file", &["edit", "test"]),
        check("rm file", &["edit", "test"]),
    );
}

#[tokio::test(start_paused = true)]
async fn a_crash_after_a_change_of_files_leaves_nothing_stale() {
    for job in editor_then_tester() {
        let mut site = Site::new();
        site.behave(&["edit"], "", Value::Null);
        site.run(&job).await;
        site.behave(&[], "edit", write("file"));
        site.run(&job).await;
        assert!(site.bench.warnings().iter().any(|it| it.contains("agent changed files")));

        let journal = site.bench.journal().await;
        let acting = journal.find(r#"{"type":"acting""#).unwrap();
        let tester = journal.rfind(r#"{"type":"answer""#).unwrap();
        for (end, _) in journal[..tester].match_indices('\n').filter(|(end, _)| *end > acting) {
            site.bench.store = Bench::after(&journal[..=end]).await.store;
            // The editor finds its work done.
            site.behave(&[], "", Value::Null);
            assert!(site.run(&job).await.1.contains(&"slow-test".into()), "{job}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_ran_beside_an_editor_is_stale_once_it_is_put_after_it() {
    let beside = [
        json!({"phases": [{"agents": [{"id": "a", "prompt": "edit"}, {"id": "b", "prompt": "slow-test"}]}]}),
        json!("await parallel([() => agent('edit'), () => agent('slow-test')])"),
    ];
    for (beside, after) in beside.iter().zip(editor_then_tester()) {
        let mut site = Site::new();
        // The editor writes after the tester has looked, and is done before that answers.
        site.bench.script(|seen| match (name(seen), seen.earlier) {
            ("edit", 0..=69) => call_tool("ls", json!({})),
            ("edit", 70) => call_tool("write", write("file")[1].take()),
            (_, 0) => call_tool("ls", json!({})),
            _ => answer(seen),
        });
        site.bench.config.roles.configure("worker").max_turns = 99.try_into().unwrap();
        site.run(beside).await;
        assert_eq!(site.run(&after).await.1, ["slow-test"], "{after}");
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Phases,
    Tasks,
    Script,
}

#[derive(Clone, Debug)]
struct Task {
    /// A bit for each earlier task that it reads.
    inputs: u8,
    /// It calls no tool, `ls` or `write`.
    tool: Option<&'static str>,
    is_edited: bool,
    /// Whether it says something else when it runs again.
    varies: bool,
}

fn inputs(tasks: &[Task], n: usize) -> impl Iterator<Item = usize> {
    (0..n).filter(move |m| tasks[n].inputs >> m & 1 == 1)
}

fn job(form: Form, tasks: &[Task], is_edited: bool) -> Value {
    let each = (0..tasks.len()).map(|n| {
        let prompt = format!("t{n} {}", is_edited && tasks[n].is_edited);
        (format!("t{n}"), prompt, inputs(tasks, n).map(|m| format!("t{m}")).collect::<Vec<_>>())
    });
    let agent = |(id, prompt, inputs)| json!({"id": id, "prompt": prompt, "inputsFrom": inputs});
    let line = |(id, prompt, inputs): (_, _, Vec<String>)| {
        format!("const {id} = await agent('{prompt} ' + [{}])\n", inputs.join(", "))
    };
    match form {
        Form::Phases => {
            json!({"phases": Value::from_iter(each.map(|it| json!({"agents": [agent(it)]})))})
        }
        Form::Tasks => json!({"tasks": Value::from_iter(each.map(agent))}),
        Form::Script => each.map(line).collect::<String>().into(),
    }
}

/// The tasks that must run again, worked out from the documented rule.
fn stale(form: Form, tasks: &[Task]) -> Vec<String> {
    let (mut runs, mut follows_change) = (Vec::new(), Vec::new());
    for (n, task) in tasks.iter().enumerate() {
        let passes_change =
            |m: usize| follows_change[m] || runs[m] && tasks[m].tool == Some("write");
        let after_change = match form {
            Form::Tasks => inputs(tasks, n).any(passes_change),
            Form::Phases | Form::Script => (0..n).any(passes_change),
        };
        let reads_news = inputs(tasks, n).any(|m| runs[m] && tasks[m].varies);
        runs.push(task.is_edited || reads_news || task.tool.is_some() && after_change);
        follows_change.push(after_change);
    }
    (0..tasks.len()).filter(|&n| runs[n]).map(|n| format!("t{n}")).collect()
}

async fn edit_and_resume(form: Form, tasks: Vec<Task>) {
    let mut site = Site::new();
    let all = (0..tasks.len()).map(|n| format!("t{n}")).collect();
    for (round, expected) in [all, stale(form, &tasks), Vec::new()].into_iter().enumerate() {
        let known = tasks.clone();
        site.bench.script(move |seen| {
            let (name, task) = (name(seen), &known[name(seen)[1..].parse::<usize>().unwrap()]);
            match task.tool.filter(|_| seen.earlier == 0) {
                Some("write") => call_tool("write", write(&format!("{name}-{round}"))[1].take()),
                Some(tool) => call_tool(tool, json!({})),
                None => say(format!("{name}-{}", if task.varies { round } else { 0 })),
            }
        });
        let (report, called) = site.run(&job(form, &tasks, round > 0)).await;
        assert_eq!((called, report.summary.agents.done as usize), (expected, tasks.len()));
    }
}

fn task() -> impl Strategy<Value = Task> {
    let tool = prop::sample::select(vec![None, Some("ls"), Some("write")]);
    (any::<(u8, u8)>(), tool, prop::bool::weighted(0.3), any::<bool>()).prop_map(
        |((some, others), tool, is_edited, varies)| Task {
            inputs: some & others,
            tool,
            is_edited,
            varies,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn exactly_the_stale_answers_are_bought_again(
        form in prop::sample::select(vec![Form::Phases, Form::Tasks, Form::Script]),
        tasks in prop::collection::vec(task(), 1..8),
    ) {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().start_paused(true).build().unwrap();
        runtime.block_on(edit_and_resume(form, tasks));
    }
}
