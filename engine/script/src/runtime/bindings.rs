//! The native functions behind a script's globals. `prelude.js` builds the language from them.

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use fanout_core::source::{quoted, suggest};
use rquickjs::{Ctx, Exception, Function, Object, Result, Value};

use super::Output;
use super::host::{Deferred, Host, Launch, Scope};
use super::sandbox::{Thrown, evaluate, shortened};
use crate::source::PROGRAM_NAME;
use crate::{AgentCall, AgentOptions, CallId, ErrorKind, Script, lock};

const PRELUDE: &str = include_str!("prelude.js");
const STANDARD: &str = include_str!("standard.js");

const AGENT_OPTIONS: [&str; 10] = [
    "label",
    "phase",
    "schema",
    "model",
    "effort",
    "agentType",
    "isolation",
    "role",
    "tools",
    "maxTurns",
];

/// The global through which the run settles what a script awaits.
pub(super) const SETTLE: &str = "__settle";
/// The global that gives the stack of the latest `new Promise` which is still unsettled.
pub(super) const UNSETTLED: &str = "__unsettled";

/// One script's line to the host.
#[derive(Clone)]
struct Line {
    host: Arc<Mutex<Host>>,
    scope: Scope,
    script: Script,
    caller: Option<CallId>,
}

/// Gives a fresh context its globals and starts the script in it.
pub(super) fn start(
    ctx: &Ctx,
    host: &Arc<Mutex<Host>>,
    scope: Scope,
    launch: Launch,
) -> Result<()> {
    let Launch { script, args, phase, caller } = launch;
    let native = Object::new(ctx.clone())?;
    let options = lock(host).options.clone();
    native.set("args", args)?;
    native.set("phase", phase)?;
    native.set("meta", &script.0.meta_json)?;
    native.set("cwd", options.library.cwd().display().to_string())?;
    native.set("budget", options.budget.map(|total| total as f64))?;
    native.set("maxItems", options.limits.items)?;
    native.set("traceCalls", options.trace_calls)?;
    native.set("keepResult", !options.follows_dry_run || caller.is_some())?;
    native.set("fixedSchemas", options.follows_dry_run && !script.0.edits_schemas.load(Relaxed))?;
    native.set("settleName", SETTLE)?;
    native.set("unsettledName", UNSETTLED)?;
    let body: Function = evaluate(ctx, PROGRAM_NAME, &script.0.program)?;
    bind(&native, &Line { host: host.clone(), scope, script, caller })?;
    evaluate::<Function>(ctx, "<prelude>", PRELUDE)?.call((native, body))
}

fn bind<'js>(native: &Object<'js>, line: &Line) -> Result<()> {
    macro_rules! bind {
        ($name:literal, $method:ident($($argument:ident: $kind:ty),*)) => {{
            let line = line.clone();
            let function = move |$($argument: $kind),*| line.$method($($argument),*);
            native.set($name, Function::new(native.ctx().clone(), function)?)?;
        }};
    }
    bind!("agent", agent(call: Object<'js>));
    bind!("workflow", workflow(call: Object<'js>));
    bind!("timer", timer(ctx: Ctx<'js>, delay_ms: f64));
    bind!("clearTimer", clear_timer(id: u32));
    bind!("schemaEdited", schema_edited());
    bind!("spent", spent());
    bind!("log", log(text: String));
    bind!("dropped", dropped(what: String, error: Value<'js>));
    bind!("unknownOption", unknown_option(name: String, place: Value<'js>));
    bind!("returned", returned(json: Option<String>));
    bind!("threw", threw(error: Value<'js>));
    native.set("standard", Function::new(native.ctx().clone(), standard)?)
}

impl Line {
    /// Never hold this while JavaScript runs: a getter or `toString` could call back in.
    fn host(&self) -> MutexGuard<'_, Host> {
        lock(&self.host)
    }

    fn agent(&self, call: Object) -> Result<u32> {
        let schema = call.get::<_, Option<String>>("schema")?.map(|text| self.script.schema(&text));
        let options = AgentOptions {
            schema: schema.transpose().map_err(|error| throw(call.ctx(), error))?,
            model: call.get("model")?,
            effort: call.get("effort")?,
            agent_type: call.get("agentType")?,
            worktree: call.get("worktree")?,
            role: call.get("role")?,
            tools: call.get("tools")?,
            max_turns: call.get::<_, Option<u32>>("maxTurns")?.and_then(NonZeroU32::new),
        };
        let asked = AgentCall {
            prompt: call.get("prompt")?,
            label: call.get::<_, Option<_>>("label")?.unwrap_or_default(),
            phase: call.get("phase")?,
            stack: call.get("stack")?,
            options,
            ..AgentCall::default()
        };
        let admitted = self.host().agent(self.scope, asked);
        id_or_throw(call.ctx(), admitted)
    }

    fn workflow(&self, call: Object) -> Result<u32> {
        if self.caller.is_some() {
            let why = "workflows nest only one level deep: a child cannot call `workflow()`";
            return Err(throw(call.ctx(), why));
        }
        let library = self.host().options.library.clone();
        let script = match call.get::<_, Option<String>>("name")? {
            Some(name) => library.find(&name),
            None => library.open(Path::new(&call.get::<_, String>("path")?)),
        };
        let script = script.map_err(|mistakes| {
            let lines: Vec<_> = mistakes.iter().map(ToString::to_string).collect();
            throw(call.ctx(), lines.join("; "))
        })?;
        let launch =
            Launch { script, args: call.get("args")?, phase: call.get("phase")?, caller: None };
        let admitted = self.host().child(self.scope, launch);
        id_or_throw(call.ctx(), admitted)
    }

    fn timer(&self, ctx: Ctx, delay_ms: f64) -> Result<u32> {
        let admitted = self.host().timer(self.scope, delay_ms as u64);
        id_or_throw(&ctx, admitted)
    }

    fn clear_timer(&self, id: u32) {
        self.host().awaited.remove(&CallId(id));
    }

    fn schema_edited(&self) {
        self.script.0.edits_schemas.store(true, Relaxed);
    }

    fn spent(&self) -> f64 {
        self.host().spent as f64
    }

    fn log(&self, text: String) {
        self.host().say(Output::Log(shortened(text)));
    }

    fn dropped(&self, what: String, error: Value) {
        // Calls that meet a limit do so by the hundred, and then read alike.
        let what = if self.host().limit_met.is_some() { "an item".into() } else { what };
        let warning = Thrown::of(&error).after(&format!("{what} gave null")).within(&self.script);
        self.host().say(Output::Warning(warning));
    }

    fn unknown_option(&self, name: String, place: Value) {
        let help =
            suggest(&name, AGENT_OPTIONS).map(|help| format!("; {help}")).unwrap_or_default();
        let message = format!("agent() has no option {}, so it is ignored{help}", quoted(&name));
        let warning = Thrown { message, ..Thrown::of(&place) }.within(&self.script);
        self.host().say(Output::Warning(warning));
    }

    fn returned(&self, json: Option<String>) {
        match self.caller {
            Some(caller) => self.host().steps.push_back(Deferred::Return(caller, Ok(json))),
            None => self.host().returned = Some(json),
        }
    }

    fn threw(&self, error: Value) {
        let thrown = Thrown::of(&error);
        let mut host = self.host();
        match self.caller {
            Some(caller) => {
                host.steps.push_back(Deferred::Return(caller, Err(thrown.within(&self.script))))
            }
            None => host.fail(ErrorKind::Threw, self.scope, thrown),
        }
    }
}

fn id_or_throw(ctx: &Ctx, admitted: std::result::Result<CallId, String>) -> Result<u32> {
    admitted.map(|id| id.0).map_err(|message| throw(ctx, message))
}

fn throw(ctx: &Ctx, why: impl ToString) -> rquickjs::Error {
    Exception::throw_message(ctx, &why.to_string())
}

/// Builds the standard objects that QuickJS lacks. Few scripts use them, so this waits until one does.
fn standard(ctx: Ctx<'_>) -> Result<Object<'_>> {
    evaluate::<Function>(&ctx, "<standard>", STANDARD)?
        .call((Function::new(ctx.clone(), parse_url)?,))
}

/// A URL's parts as JSON, under the names that `URL` gives them.
fn parse_url(text: String, base: Option<String>) -> Option<String> {
    use url::quirks;

    let base = base.map(|base| url::Url::parse(&base)).transpose().ok()?;
    let url = url::Url::options().base_url(base.as_ref()).parse(&text).ok()?;
    let parts = serde_json::json!({
        "origin": quirks::origin(&url),
        "protocol": quirks::protocol(&url),
        "username": quirks::username(&url),
        "password": quirks::password(&url),
        "hostname": quirks::hostname(&url),
        "port": quirks::port(&url),
        "pathname": quirks::pathname(&url),
        "search": quirks::search(&url),
        "hash": quirks::hash(&url),
        "slashes": if url.has_authority() { "//" } else { "" },
    });
    Some(parts.to_string())
}
