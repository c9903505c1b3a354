//! Runs a script on instant stand-in answers, to learn what it does before any forecast of it.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use fanout_core::source::{Diagnostic, printable, quoted};
use fanout_script::{AgentCall, ErrorKind, Output, Reply, Run, RunOptions, ScriptError};

use super::stand_in::Answers;
use super::{MAX_DRAWS, ScriptSetup};

/// Each draw of answers may reach new branches. Drawing stops at either of these counts.
const ENOUGH_DRAWS: usize = 12;
const ENOUGH_CALLS: usize = 300;
/// The most calls to spend on trying out failures.
const PROBE_CALLS: usize = 50_000;
const ANSWER_TOKENS: u64 = 50;
/// How much of a script's result or of one log line is quoted, and how many lines.
const QUOTED_BYTES: usize = 400;
const QUOTED_LOGS: usize = 3;
const NULL_ADVICE: &str = "test the result, use `?.`, or drop failures with `.filter(Boolean)`";

/// What a script did on stand-in answers.
#[derive(Clone, Debug, Default)]
pub struct DryRun {
    /// Why it cannot be forecast: whatever the answers, it ended with this error.
    pub failure: Option<ScriptError>,
    /// What it returned and logged, if it ended without starting an agent.
    pub early_return: Option<Diagnostic>,
    /// How many agents it asked for, on each draw of answers that it accepted.
    pub agents: Vec<usize>,
    /// What it throws on some answers, which are therefore drawn again.
    rejections: ByPlace,
    /// Each place where it would crash on the `null` of a failed agent.
    pub null_crashes: Vec<Diagnostic>,
    /// What went wrong without stopping it, such as a throw inside `parallel()`.
    swallowed: ByPlace,
    /// The label and phase of its calls.
    pub(crate) names: BTreeSet<(String, Option<String>)>,
    /// Its calls, without their prompts.
    pub(crate) calls: Vec<AgentCall>,
}

/// The first diagnostic at each line and column.
type ByPlace = BTreeMap<Option<(usize, usize)>, Diagnostic>;

/// One execution of the script, on one draw of answers.
struct Execution {
    calls: Vec<AgentCall>,
    warnings: Vec<Diagnostic>,
    logs: Vec<String>,
    /// Its result as JSON, if it has one.
    returned: Option<String>,
    /// Whether a call was refused for one of the run's limits.
    met_limit: bool,
    /// Leaves out an error that only reports a limit, which the forecast itself will show.
    error: Option<ScriptError>,
}

impl DryRun {
    pub(super) fn of(setup: &ScriptSetup, options: &RunOptions) -> Self {
        let options = RunOptions { trace_calls: true, ..options.clone() };
        let mut dry_run = Self::default();
        let mut probe = Probe { setup, options: &options, tried: HashSet::new(), calls: 0 };
        let (mut thrown, mut crashes) = (Vec::new(), ByPlace::new());
        for draw in 0..MAX_DRAWS {
            let execution = execute(setup, &options, draw, |_| false);
            match &execution.error {
                Some(error) if error.kind != ErrorKind::Threw => {
                    return Self { failure: execution.error, ..Self::default() };
                }
                Some(error) if execution.calls.is_empty() => {
                    let diagnostic = with_args_advice(error.diagnostic.clone(), setup);
                    let failure = Some(ScriptError { kind: ErrorKind::Threw, diagnostic });
                    return Self { failure, ..Self::default() };
                }
                None if execution.calls.is_empty() && !execution.met_limit => {
                    dry_run.early_return = Some(early_return(&execution, setup));
                    dry_run.agents.push(0);
                }
                Some(error) => thrown.push(error.diagnostic.clone()),
                None => {
                    dry_run.agents.push(execution.calls.len());
                    probe.try_failures(draw, &execution.calls, &mut crashes);
                }
            }
            dry_run.learn(execution);
            if dry_run.agents.len() == ENOUGH_DRAWS
                || dry_run.agents.iter().sum::<usize>() >= ENOUGH_CALLS
            {
                break;
            }
        }
        if dry_run.agents.is_empty() {
            dry_run.failure = usual_failure(&thrown).map(|error| ScriptError {
                diagnostic: with_args_advice(error.diagnostic, setup),
                ..error
            });
        } else {
            thrown.into_iter().for_each(|error| add_once(&mut dry_run.rejections, error));
        }
        Self { null_crashes: crashes.into_values().collect(), ..dry_run }
    }

    /// What its author should know before paying for a run.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let rejections = self.rejections.values().map(|error| {
            let message =
                format!("the script throws on some stand-in answers: {}", error.message());
            error.clone().reworded(message).with_help("forecasts use only answers that it accepts")
        });
        self.null_crashes.iter().chain(self.swallowed.values()).cloned().chain(rejections).collect()
    }

    fn learn(&mut self, execution: Execution) {
        execution.warnings.into_iter().for_each(|error| add_once(&mut self.swallowed, error));
        for call in execution.calls {
            self.names.insert((call.label.clone(), call.phase.clone()));
            self.calls.push(AgentCall { prompt: String::new(), stack: None, ..call });
        }
    }
}

/// Makes agents fail, one place in the script at a time.
struct Probe<'a> {
    setup: &'a ScriptSetup,
    options: &'a RunOptions,
    /// The stacks of the calls that have been made to fail.
    tried: HashSet<Option<String>>,
    calls: usize,
}

impl Probe<'_> {
    fn try_failures(&mut self, draw: u64, calls: &[AgentCall], crashes: &mut ByPlace) {
        for call in calls {
            if self.calls > PROBE_CALLS || !self.tried.insert(call.stack.clone()) {
                continue;
            }
            let is_same_site = |other: &AgentCall| other.stack == call.stack;
            let (crash, others) = match self.crash(draw, |other| other.key == call.key) {
                None if calls.iter().filter(|other| is_same_site(other)).count() > 1 => {
                    (self.crash(draw, is_same_site), " and the others like it")
                }
                alone => (alone, ""),
            };
            let Some(crash) = crash else { continue };
            let (label, cause) = (quoted(&call.label), crash.message());
            let message =
                format!("the script would crash here on null if agent {label}{others} failed");
            let help = format!("{cause}; {NULL_ADVICE}");
            add_once(crashes, crash.reworded(message).with_help(help));
        }
    }

    /// An error that the script throws on purpose is no crash.
    fn crash(&mut self, draw: u64, fails: impl Fn(&AgentCall) -> bool) -> Option<Diagnostic> {
        let execution = execute(self.setup, self.options, draw, fails);
        self.calls += execution.calls.len();
        Some(execution.error?.diagnostic).filter(|error| error.message().starts_with("TypeError"))
    }
}

/// The error that most draws ended with. The first draw's error may be a rare one.
fn usual_failure(thrown: &[Diagnostic]) -> Option<ScriptError> {
    let places: Vec<_> = thrown.iter().map(Diagnostic::position).collect();
    let count = |place| places.iter().filter(|&&other| other == place).count();
    let usual = thrown.iter().rev().max_by_key(|error| count(error.position()))?;
    let help = "if only stand-in answers cause this, set `fields` in a scenario's [stand_in]";
    Some(ScriptError { kind: ErrorKind::Threw, diagnostic: usual.clone().with_help(help) })
}

/// Tells in a script's own words why it started no agent.
fn early_return(execution: &Execution, setup: &ScriptSetup) -> Diagnostic {
    let clipped = |text: &str| match text.split_at(text.floor_char_boundary(QUOTED_BYTES)) {
        (whole, "") => printable(whole).into_owned(),
        (start, _) => format!("{}…", printable(start)),
    };
    let result = execution.returned.as_deref().map_or("nothing".to_owned(), clipped);
    let mut message = format!("the script starts no agent: it returns {result}");
    for line in &execution.logs[execution.logs.len().saturating_sub(QUOTED_LOGS)..] {
        message += &format!("; it logs \"{}\"", clipped(line));
    }
    with_args_advice(setup.script.source().error(message), setup)
}

/// Adds to an error's help that `args` may be the cause, if the script mentions them.
fn with_args_advice(error: Diagnostic, setup: &ScriptSetup) -> Diagnostic {
    let advice = match setup.options.args {
        _ if !setup.script.source().text().contains("args") => return error,
        None => "the script was given no `args`; pass them as JSON with --args",
        Some(_) => "check that --args has what the script reads from `args`",
    };
    let help = [Some(advice), error.help()].into_iter().flatten().collect::<Vec<_>>().join("; ");
    error.with_help(help)
}

fn add_once(diagnostics: &mut ByPlace, new: Diagnostic) {
    diagnostics.entry(new.position()).or_insert(new);
}

/// Answers calls in the order they were made, and lets time pass only when none is left.
fn execute(
    setup: &ScriptSetup,
    options: &RunOptions,
    draw: u64,
    fails: impl Fn(&AgentCall) -> bool,
) -> Execution {
    let mut run = Run::start(&setup.script, options.clone());
    let mut answers = Answers::new(0, draw, setup);
    let (mut calls, mut warnings, mut logs) = (Vec::new(), Vec::new(), Vec::new());
    let (mut unanswered, mut timers) = (VecDeque::new(), BTreeSet::new());
    let (mut now_ms, mut last_answered) = (0, None);
    loop {
        while let Some(output) = run.poll() {
            match output {
                Output::Agent(call) => {
                    answers.asked(&call, last_answered);
                    unanswered.push_back(calls.len());
                    calls.push(call);
                }
                Output::Timer(timer) => {
                    timers.insert((now_ms + timer.delay_ms, timer.id));
                }
                Output::Warning(warning) => warnings.push(warning),
                Output::Log(line) => logs.push(line),
            }
        }
        if let Some(ending) = run.ending() {
            let met_limit = run.limit_met().is_some();
            let is_own = |error: &&ScriptError| !met_limit || error.kind != ErrorKind::Threw;
            let error = ending.err().filter(is_own).cloned();
            let returned = ending.ok().flatten().map(str::to_owned);
            return Execution { calls, warnings, logs, returned, met_limit, error };
        }
        if let Some(number) = unanswered.pop_front() {
            let call = &calls[number];
            let reply = if fails(call) {
                answers.failed();
                Reply::Failed
            } else {
                call.reply(answers.answer(number, call, ANSWER_TOKENS))
            };
            last_answered = Some(number);
            run.reply(call.id, reply, setup.typical_output);
        } else if let Some((at, id)) = timers.pop_first() {
            now_ms = at;
            run.fire(id);
        }
    }
}
