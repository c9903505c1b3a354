//! A scripted executor, and a run to try again and again.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fanout_core::plan::Plan;
use fanout_core::source::Source;
use fanout_core::{CallError, ErrorKind, Event, EventKind, Price, RunState, Usage, Usd};
use fanout_live::{AnyError, Report, Run, RunError, async_trait};
use fanout_live::{Call, CancellationToken, Config, Executor, ModelProfile, Progress, Reply};
use fanout_provider::{Block, Message, ToolCall, ToolChoice, Turn};
use fanout_store::{Log, MemoryStore, RunId, Store};
use serde_json::{Value, json};
use tokio::time::sleep;

/// How long a call takes, unless its prompt begins with `slow`.
pub const CALL_TIME: Duration = Duration::from_secs(1);

/// A call as the executor got it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub agent: String,
    pub model: String,
    pub system: String,
    pub prompt: String,
    pub max_tokens: u64,
    pub messages: Vec<Message>,
    pub tools: Value,
    pub is_forced: bool,
    /// How many calls of this agent came before it in this try.
    pub earlier: usize,
}

type Script = Arc<dyn Fn(&Seen) -> Reply + Send + Sync>;

struct Scripted {
    script: Script,
    profile: fn(&str) -> ModelProfile,
    calls: Arc<Mutex<Vec<Seen>>>,
}

#[async_trait]
impl Executor for Scripted {
    fn model(&self, name: Option<&str>) -> Result<ModelProfile, AnyError> {
        Ok((self.profile)(name.unwrap_or("default")))
    }

    async fn call(&self, call: Call<'_>, progress: &Progress) -> Reply {
        let seen = {
            let mut calls = self.calls.lock().unwrap();
            let seen = Seen {
                agent: call.agent.into(),
                model: call.model.into(),
                system: call.system.into(),
                prompt: call.prompt().into(),
                max_tokens: call.max_tokens,
                messages: call.messages.into(),
                tools: json!(call.tools),
                is_forced: matches!(call.tool_choice, ToolChoice::Force(_)),
                earlier: calls.iter().filter(|seen| seen.agent == call.agent).count(),
            };
            calls.push(seen.clone());
            seen
        };
        let time = if seen.prompt.starts_with("slow") { 60 * CALL_TIME } else { CALL_TIME };
        tokio::select! {
            () = sleep(time) => (self.script)(&seen),
            () = progress.aborted() => {
                let error = CallError { usage: usage(3), ..CallError::new(ErrorKind::Aborted, 0) };
                Reply { turn: Turn::from_text("half an ans"), ..Reply::failed(error) }
            }
        }
    }
}

/// One run id in one store. Each [`run`](Self::run) is another try.
pub struct Bench {
    pub config: Config,
    pub store: Arc<dyn Store>,
    pub profile: fn(&str) -> ModelProfile,
    pub cancel: CancellationToken,
    /// The events of the latest try.
    pub events: Vec<Event>,
    calls: Arc<Mutex<Vec<Seen>>>,
    script: Script,
}

impl Bench {
    pub fn new() -> Self {
        Self {
            config: Config::default(),
            store: Arc::new(MemoryStore::default()),
            profile: priced,
            cancel: CancellationToken::new(),
            events: Vec::new(),
            calls: Arc::default(),
            script: Arc::new(answer),
        }
    }

    /// A bench on which an earlier try left this journal.
    pub async fn after(journal: &str) -> Self {
        let bench = Self::new();
        bench.store.hold(&id()).await.unwrap().append(Log::Journal, journal).await.unwrap();
        bench
    }

    /// Cancels the next try, this long from now.
    pub fn cancel_after(&self, time: Duration) {
        let cancel = self.cancel.clone();
        tokio::spawn(async move {
            sleep(time).await;
            cancel.cancel();
        });
    }

    pub fn script(&mut self, script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) {
        self.script = Arc::new(script);
    }

    /// Makes one agent fail for good, and the others answer.
    pub fn fail(&mut self, agent: &'static str) {
        let declined = error(ErrorKind::Declined);
        self.script(move |seen| if seen.agent == agent { declined.clone() } else { answer(seen) });
    }

    pub async fn run(&mut self, plan: &Value) -> Report {
        self.try_run(plan).await.unwrap()
    }

    pub async fn try_run(&mut self, plan: &Value) -> Result<Report, RunError> {
        let plan: Plan = serde_json::from_value(plan.clone()).unwrap();
        self.attempt(async |run| run.execute(plan).await).await
    }

    /// Runs a script with this body, which begins on line 2.
    pub async fn run_script(&mut self, body: &str) -> Report {
        let meta = "export const meta = { name: 'test', description: 'a test' }";
        let script =
            fanout_script::Script::parse(&Source::new("test.js", format!("{meta}\n{body}")))
                .unwrap();
        let options = fanout_script::RunOptions::default();
        self.attempt(async |run| run.execute_script(&script, options).await).await.unwrap()
    }

    /// Hands the next try to `work`.
    pub async fn attempt<T>(&mut self, work: impl AsyncFnOnce(Run<'_>) -> T) -> T {
        self.calls.lock().unwrap().clear();
        self.events.clear();
        let (script, calls) = (self.script.clone(), self.calls.clone());
        let executor = Scripted { script, calls, profile: self.profile };
        let run = Run::new(Arc::new(executor))
            .config(self.config.clone())
            .stored(self.store.clone(), id())
            .cancel_on(std::mem::take(&mut self.cancel))
            .on_event(|event| self.events.push(event.clone()));
        work(run).await
    }

    /// The calls of the latest try.
    pub fn calls(&self) -> Vec<Seen> {
        self.calls.lock().unwrap().clone()
    }

    /// Who made them, in alphabetical order.
    pub fn callers(&self) -> Vec<String> {
        let mut agents: Vec<_> = self.calls().into_iter().map(|seen| seen.agent).collect();
        agents.sort();
        agents
    }

    pub fn last_call_of(&self, agent: &str) -> Seen {
        self.calls().into_iter().rfind(|seen| seen.agent == agent).expect(agent)
    }

    /// The states that the latest try moved to.
    pub fn states(&self) -> Vec<RunState> {
        let moves = self.events.iter().filter_map(|event| match event.kind {
            EventKind::StateChanged { to, .. } => Some(to),
            _ => None,
        });
        moves.collect()
    }

    pub fn warnings(&self) -> Vec<&str> {
        let messages = self.events.iter().filter_map(|event| match &event.kind {
            EventKind::Warning { message, .. } => Some(&**message),
            _ => None,
        });
        messages.collect()
    }

    pub async fn journal(&self) -> String {
        self.store.read(&id(), Log::Journal, 0).await.unwrap()
    }
}

pub fn id() -> RunId {
    "test".parse().unwrap()
}

/// A model whose output costs a thousandth of a dollar a token, and whose input is free.
pub fn priced(name: &str) -> ModelProfile {
    let mut profile = ModelProfile::named(name);
    profile.spec.price = Some(Price { output: Usd::per_million(1000.0), ..Price::default() });
    profile
}

pub fn usage(output: u64) -> Usage {
    Usage { input: 100, output, ..Usage::default() }
}

pub fn say(text: impl Into<String>) -> Reply {
    Reply::text(text, usage(10))
}

pub fn answer(seen: &Seen) -> Reply {
    say(format!("{} says hi", seen.agent))
}

pub fn call_tool(name: &str, arguments: Value) -> Reply {
    let call = ToolCall { id: "1".into(), name: name.into(), arguments: Ok(arguments) };
    Reply { turn: Turn { blocks: vec![Block::ToolCall(call)] }, ..say("") }
}

pub fn error(kind: ErrorKind) -> Reply {
    Reply::failed(CallError::new(kind, 0))
}

/// Workers `a` and `b`, a judge `j` of `a`, and a synth `s` of `b` and `j`.
pub fn diamond() -> Value {
    json!({"phases": [
        {"agents": [{"id": "a", "prompt": "Do A"}, {"id": "b", "prompt": "Do B"}]},
        {"agents": [{"id": "j", "role": "judge", "inputsFrom": ["a"], "prompt": "Check"}]},
        {"agents": [{"id": "s", "role": "synth", "inputsFrom": ["b", "j"], "prompt": "Sum up"}]},
    ]})
}

/// One phase of workers `w0`, `w1` and so on.
pub fn workers(count: usize) -> Value {
    let agents: Vec<_> =
        (0..count).map(|n| json!({"id": format!("w{n}"), "prompt": "Work"})).collect();
    json!({"phases": [{"agents": agents}]})
}
