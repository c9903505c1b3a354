//! Runs a script on instant stand-in answers, to learn what it does before any forecast of it.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use fanout_core::source::{Diagnostic, quoted};
use fanout_script::{AgentCall, ErrorKind, Output, Reply, Run, RunOptions, ScriptError};

use super::stand_in::Answers;
use super::{MAX_DRAWS, Staging};

/// Further draws show other branches of a small script. A large one has shown enough.
const ENOUGH_DRAWS: usize = 12;
const ENOUGH_CALLS: usize = 300;
/// The most calls to spend on trying out failures.
const PROBE_CALLS: usize = 50_000;
const ANSWER_TOKENS: u64 = 50;
const NULL_ADVICE: &str = "test the result, use `?.`, or drop failures with `.filter(Boolean)`";

/// What a script did on stand-in answers.
#[derive(Clone, Debug, Default)]
pub struct Rehearsal {
    /// Why it cannot be forecast: whatever the answers, it ended with this error.
    pub failure: Option<ScriptError>,
    /// How many agents it asked for, on each draw of answers that it accepted.
    pub agents: Vec<usize>,
    /// What it throws on some answers, which are therefore drawn again.
    rejections: ByPlace,
    /// Each place where it would crash on the `null` of a failed agent.
    pub null_crashes: Vec<Diagnostic>,
    /// What went wrong without stopping it, such as a throw inside `parallel()`.
    mishaps: ByPlace,
    /// The label and phase of its calls.
    pub(crate) names: BTreeSet<(String, Option<String>)>,
    /// The models of its calls.
    pub(crate) models: BTreeSet<String>,
}

/// The first diagnostic at each line and column.
type ByPlace = BTreeMap<Option<(usize, usize)>, Diagnostic>;

struct Take {
    calls: Vec<AgentCall>,
    warnings: Vec<Diagnostic>,
    /// Leaves out an error that only reports a limit, which the forecast itself will show.
    error: Option<ScriptError>,
}

impl Rehearsal {
    pub(super) fn of(staging: &Staging, options: &RunOptions) -> Self {
        let options = RunOptions { trace_calls: true, ..options.clone() };
        let mut rehearsal = Self::default();
        let mut probe = Probe { staging, options: &options, tried: HashSet::new(), calls: 0 };
        let (mut thrown, mut crashes) = (Vec::new(), ByPlace::new());
        for draw in 0..MAX_DRAWS {
            let take = play(staging, &options, draw, |_| false);
            match &take.error {
                Some(error) if error.kind != ErrorKind::Threw || take.calls.is_empty() => {
                    return Self { failure: take.error, ..Self::default() };
                }
                Some(error) => thrown.push(error.diagnostic.clone()),
                None => {
                    rehearsal.agents.push(take.calls.len());
                    probe.try_failures(draw, &take.calls, &mut crashes);
                }
            }
            rehearsal.learn(staging, take);
            if rehearsal.agents.len() == ENOUGH_DRAWS
                || rehearsal.agents.iter().sum::<usize>() >= ENOUGH_CALLS
            {
                break;
            }
        }
        if rehearsal.agents.is_empty() {
            rehearsal.failure = usual_failure(&thrown);
        } else {
            thrown.into_iter().for_each(|error| add_once(&mut rehearsal.rejections, error));
        }
        Self { null_crashes: crashes.into_values().collect(), ..rehearsal }
    }

    /// What its author should know before paying for a run.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let rejections = self.rejections.values().map(|error| {
            let message =
                format!("the script throws on some stand-in answers: {}", error.message());
            error.clone().reworded(message).with_help("forecasts use only answers that it accepts")
        });
        self.null_crashes.iter().chain(self.mishaps.values()).cloned().chain(rejections).collect()
    }

    fn learn(&mut self, staging: &Staging, take: Take) {
        take.warnings.into_iter().for_each(|mishap| add_once(&mut self.mishaps, mishap));
        for call in take.calls {
            self.models.extend(staging.model_of(&call).map(str::to_owned));
            self.names.insert((call.label, call.phase));
        }
    }
}

/// Makes agents fail, one place in the script at a time.
struct Probe<'a> {
    staging: &'a Staging,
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
            let is_fellow = |other: &AgentCall| other.stack == call.stack;
            let (crash, others) = match self.crash(draw, |other| other.key == call.key) {
                None if calls.iter().filter(|other| is_fellow(other)).count() > 1 => {
                    (self.crash(draw, is_fellow), " and the others like it")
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
        let take = play(self.staging, self.options, draw, fails);
        self.calls += take.calls.len();
        Some(take.error?.diagnostic).filter(|error| error.message().starts_with("TypeError"))
    }
}

/// What stopped the most draws. The first may have been stopped earlier, by bad luck.
fn usual_failure(thrown: &[Diagnostic]) -> Option<ScriptError> {
    let places: Vec<_> = thrown.iter().map(Diagnostic::position).collect();
    let count = |place| places.iter().filter(|&&other| other == place).count();
    let usual = thrown.iter().rev().max_by_key(|error| count(error.position()))?;
    let help = "if only stand-in answers cause this, set `fields` in a scenario's [stand_in]";
    Some(ScriptError { kind: ErrorKind::Threw, diagnostic: usual.clone().with_help(help) })
}

fn add_once(diagnostics: &mut ByPlace, new: Diagnostic) {
    diagnostics.entry(new.position()).or_insert(new);
}

/// Answers calls in the order they were made, and lets time pass only when none is left.
fn play(
    staging: &Staging,
    options: &RunOptions,
    draw: u64,
    fails: impl Fn(&AgentCall) -> bool,
) -> Take {
    let mut run = Run::start(&staging.script, options.clone());
    let mut answers = Answers::new(0, draw, staging);
    let (mut calls, mut warnings) = (Vec::new(), Vec::new());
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
                Output::Log(_) => {}
            }
        }
        if let Some(ending) = run.ending() {
            let is_own =
                |error: &&ScriptError| run.limit_met().is_none() || error.kind != ErrorKind::Threw;
            let error = ending.err().filter(is_own).cloned();
            return Take { calls, warnings, error };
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
            run.reply(call.id, reply, staging.typical_output);
        } else if let Some((at, id)) = timers.pop_first() {
            now_ms = at;
            run.fire(id);
        }
    }
}
