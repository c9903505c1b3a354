//! Runs a script as a state machine.

mod bindings;
mod guard;
mod host;
pub(crate) mod inspect;
mod options;
mod rejections;
mod sandbox;

use std::sync::{Arc, Mutex};

use fanout_core::StopReason;
use fanout_core::source::Diagnostic;
use rquickjs::{Context, Ctx, Function};

use self::host::{Awaited, Deferred, Failure, Host, Launch, MAIN, Scope};
pub use self::options::{Limits, RunOptions};
use self::rejections::Rejection;
use self::sandbox::{Sandbox, Thrown};
use crate::{AgentCall, CallId, ErrorKind, Reply, Script, ScriptError, lock};

/// Something a script has asked for or said.
#[derive(Clone, Debug)]
pub enum Output {
    /// Run this agent, then call [`Run::reply`].
    Agent(AgentCall),
    /// Wait, then call [`Run::fire`].
    Timer(Timer),
    /// A line from `log()` or `console`.
    Log(String),
    /// Something went wrong and the script goes on, such as a throw inside `parallel()`.
    Warning(Diagnostic),
}

/// A `setTimeout`.
#[derive(Clone, Debug)]
pub struct Timer {
    /// What to pass to [`Run::fire`].
    pub id: CallId,
    /// The same in every run of the script, like an agent's key.
    pub key: String,
    /// How long to wait, on the engine's clock.
    pub delay_ms: u64,
}

/// One execution of a script.
///
/// JavaScript runs only inside [`start`](Self::start), [`reply`](Self::reply) and
/// [`fire`](Self::fire), until everything in it waits. After each of these, drain
/// [`poll`](Self::poll) and look at [`ending`](Self::ending). The same inputs in the same order
/// always give the same outputs.
pub struct Run {
    /// The globals of each script, by [`Scope`].
    scopes: Vec<(Context, Script)>,
    sandbox: Sandbox,
    host: Arc<Mutex<Host>>,
    ending: Option<Result<Option<String>, ScriptError>>,
}

/// How `prelude.js` is to settle a promise, as `text`, `json` or an `error`, and with what.
type Settlement = (&'static str, Option<String>);

impl Run {
    /// Starts a script and runs it until it first waits.
    ///
    /// # Panics
    /// If there is no memory even for an empty JavaScript runtime.
    pub fn start(script: &Script, options: RunOptions) -> Self {
        let (script, args) = (script.clone(), options.args.clone());
        let launch = Launch { script, args, phase: None, caller: None };
        let (sandbox, context) = Sandbox::new(&options.limits).expect("memory for JavaScript");
        let host = Arc::new(Mutex::new(Host::new(options)));
        let mut run = Self { scopes: Vec::new(), sandbox, host, ending: None };
        run.launch(context, launch);
        run.advance();
        run
    }

    /// The next thing the script has asked for or said.
    pub fn poll(&mut self) -> Option<Output> {
        lock(&self.host).outbox.pop_front()
    }

    /// Ends an `agent()` call. `output_tokens` is added to `budget.spent()`.
    pub fn reply(&mut self, id: CallId, reply: Reply, output_tokens: u64) {
        let Some(scope) = self.claim(id, Awaited::Agent) else {
            return;
        };
        let mut host = lock(&self.host);
        host.agents_open -= 1;
        host.spent += output_tokens;
        host.options.limits.make_room_for(&reply);
        let settlement = match reply {
            Reply::Text(text) => ("text", Some(text)),
            Reply::Structured(json) => ("json", Some(json)),
            Reply::Failed => ("json", Some("null".into())),
            Reply::OverBudget => ("error", Some(host.over_budget())),
        };
        drop(host);
        self.resume(scope, id, settlement);
    }

    /// A timer has expired. One that the script has cleared is ignored.
    pub fn fire(&mut self, id: CallId) {
        if let Some(scope) = self.claim(id, Awaited::Timer) {
            self.resume(scope, id, ("json", None));
        }
    }

    /// How the script ended, once it has: its result as JSON, unless it returned nothing.
    ///
    /// A result waits for agents that the script did not await, but not for timers.
    pub fn ending(&self) -> Option<Result<Option<&str>, &ScriptError>> {
        self.ending.as_ref().map(|ending| ending.as_ref().map(Option::as_deref))
    }

    /// The limit for which a call was refused, and its message, even if the script caught that.
    pub fn limit_met(&self) -> Option<(StopReason, String)> {
        lock(&self.host).limit_met.clone()
    }

    /// Takes `id` off the awaited list, and says which script awaits it.
    fn claim(&mut self, id: CallId, expected: Awaited) -> Option<Scope> {
        let (scope, awaited) = lock(&self.host).awaited.remove(&id)?;
        assert!(awaited == expected, "{id:?} was answered as something it is not");
        self.ending.is_none().then_some(scope)
    }

    fn resume(&mut self, scope: Scope, id: CallId, settlement: Settlement) {
        self.sandbox.guard.wake(&lock(&self.host).options.limits);
        self.settle(scope, id, settlement);
        self.advance();
    }

    fn launch(&mut self, context: Context, launch: Launch) {
        let scope = self.scopes.len();
        self.scopes.push((context, launch.script.clone()));
        self.enter(scope, |ctx| bindings::start(ctx, &self.host, scope, launch));
    }

    fn settle(&self, scope: Scope, id: CallId, (how, payload): Settlement) {
        self.enter(scope, |ctx| {
            ctx.globals().get::<_, Function>(bindings::SETTLE)?.call((id.0, how, payload))
        });
    }

    /// Runs `job`, then every promise reaction it leads to. An exception that gets this far ends the run.
    fn enter(&self, scope: Scope, job: impl FnOnce(&Ctx) -> rquickjs::Result<()>) {
        let (context, _) = &self.scopes[scope];
        let outcome = context.with(|ctx| {
            job(&ctx).map_err(|error| Thrown::caught(&ctx, error))?;
            let thrown = ctx.drain_jobs().map_err(|error| error.into_value(&ctx));
            thrown.map_err(|value| value.map_or_else(Thrown::from, |value| Thrown::of(&value)))
        });
        let mut host = lock(&self.host);
        if let Err(thrown) = outcome {
            host.fail(ErrorKind::Threw, scope, thrown);
        }
        if self.sandbox.guard.out_of_memory() {
            host.out_of_memory(scope);
        } else if self.sandbox.guard.out_of_time() {
            host.out_of_time(scope);
        }
    }

    /// Starts and ends child workflows until every script waits, then sees whether the run is over.
    fn advance(&mut self) {
        while let Some(step) = self.next_step() {
            match step {
                Deferred::Start(launch) => match self.sandbox.context() {
                    Ok(context) => self.launch(context, launch),
                    Err(_) => lock(&self.host).out_of_memory(MAIN),
                },
                Deferred::Return(id, result) => {
                    let error = |error: Diagnostic| ("error", Some(error.to_string()));
                    let settlement = result.map_or_else(error, |json| ("json", json));
                    if let Some(scope) = self.claim(id, Awaited::Child) {
                        self.settle(scope, id, settlement);
                    }
                }
            }
        }
        self.ending = self.conclude();
    }

    fn next_step(&self) -> Option<Deferred> {
        let mut host = lock(&self.host);
        host.steps.pop_front().filter(|_| host.failure.is_none())
    }

    fn conclude(&self) -> Option<Result<Option<String>, ScriptError>> {
        let mut host = lock(&self.host);
        if host.failure.is_none() {
            if host.agents_open > 0 {
                return None;
            }
            if let Some(result) = host.returned.take() {
                self.warn_of_rejections(&mut host);
                return Some(Ok(result));
            }
            if host.awaited.values().any(|&(_, awaited)| awaited == Awaited::Timer) {
                return None;
            }
            drop(host);
            let (scope, stack) = self.unsettled_promise().unwrap_or((MAIN, String::new()));
            let message =
                "the script awaits a promise that can never settle: no agent or timer is pending"
                    .into();
            host = lock(&self.host);
            host.fail(ErrorKind::Stuck, scope, Thrown { message, stack });
        }
        // Nobody would read these results, so nobody should pay for them.
        host.outbox.retain(|output| !matches!(output, Output::Agent(_) | Output::Timer(_)));
        let Failure { kind, scope, thrown } = host.failure.take()?;
        Some(Err(ScriptError { kind, diagnostic: thrown.within(&self.scopes[scope].1) }))
    }

    /// The script and the stack that made the latest promise which nothing has settled.
    fn unsettled_promise(&self) -> Option<(Scope, String)> {
        let mut scopes = self.scopes.iter().enumerate().rev();
        scopes.find_map(|(scope, (context, _))| {
            context.with(|ctx| {
                let latest: Function = ctx.globals().get(bindings::UNSETTLED).ok()?;
                Some((scope, latest.call::<_, Option<String>>(()).ok()??))
            })
        })
    }

    fn warn_of_rejections(&self, host: &mut Host) {
        let warnings =
            self.sandbox.rejections.take().filter_map(|Rejection { context, thrown }| {
                let (_, script) =
                    self.scopes.iter().find(|(scope, _)| scope.as_raw().addr().get() == context)?;
                Some(thrown.after("nothing caught an error").within(script))
            });
        let mut warnings: Vec<_> = warnings.collect();
        warnings.sort_by_cached_key(ToString::to_string);
        warnings.dedup();
        warnings.into_iter().for_each(|warning| host.say(Output::Warning(warning)));
    }
}
