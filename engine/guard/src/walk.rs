//! Following a script without running it: every branch is taken, and variables, the current
//! folder and what commands print are tracked as far as the text shows them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::expand::is_assignment;
use crate::field::{Field, Options};
use crate::footprint::{Intent, Recorder, is_device};
use crate::read_only::is_read_only;
use crate::syntax::{self, Command, Ending, Kind, Part, Pipeline, Redirect, Script, Word};
use crate::{Guard, Refusal};

const MAX_DEPTH: usize = 64;
/// Bytes of expanded text, which loops, braces and variables multiply.
const MAX_WORK: usize = 4_000_000;
const LEAST_WORK_PER_STEP: usize = 40;

/// What a command prints, or why it is refused.
pub(crate) type Outcome = Result<Field, Refusal>;

/// What a subshell cannot change for its parent.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub here: PathBuf,
    pub variables: HashMap<String, Field>,
    pub input: Field,
    /// Whether what is printed goes to a pipe, a file or a substitution.
    pub is_captured: bool,
    functions: HashMap<String, Rc<Command>>,
    /// The functions being run, and whether each has since started a parallel process.
    calls: Vec<(String, bool)>,
}

pub(crate) struct Walk<'a> {
    pub guard: &'a Guard,
    pub scope: Scope,
    /// Folders that the script has made, so that a `cd` to them will work.
    pub made: Vec<PathBuf>,
    pub footprint: Recorder,
    depth: usize,
    work: usize,
}

impl<'a> Walk<'a> {
    pub fn new(guard: &'a Guard) -> Self {
        let scope = Scope { here: guard.folder.clone(), ..Scope::default() };
        Self { guard, scope, made: Vec::new(), footprint: Recorder::default(), depth: 0, work: 0 }
    }

    pub fn source(&mut self, text: &str) -> Outcome {
        self.spend(text.len())?;
        self.script(&syntax::parse(text)?)
    }

    pub fn script(&mut self, script: &Script) -> Outcome {
        let (mut printed, mut sure) = (Vec::new(), self.scope.here.clone());
        for pipeline in script {
            let earlier = self.footprint.position();
            printed.push(self.pipeline(pipeline)?);
            if pipeline.ending == Ending::Background {
                self.footprint.mark_background(earlier);
            }
            if pipeline.ending != Ending::And && self.scope.here != sure {
                // After `cd missing; ...` the rest runs where the shell already was.
                match self.will_exist(&self.scope.here) {
                    true => sure.clone_from(&self.scope.here),
                    false => self.scope.here.clone_from(&sure),
                }
            }
        }
        printed.retain(|output| !output.text.is_empty());
        Ok(Field::join(&printed))
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Outcome {
        if let [only] = &pipeline.commands[..]
            && pipeline.ending != Ending::Background
        {
            return self.command(only);
        }
        (pipeline.commands.iter()).try_fold(self.scope.input.clone(), |input, command| {
            self.subshell(|walk| {
                walk.scope.input = input;
                walk.scope.is_captured = true;
                walk.scope.calls.iter_mut().for_each(|(_, forked)| *forked = true);
                walk.command(command)
            })
        })
    }

    fn command(&mut self, command: &Command) -> Outcome {
        let (was_captured, mut replaced) = (self.scope.is_captured, Vec::new());
        for redirect in &command.redirects {
            replaced.extend(self.redirect(redirect)?);
        }
        let printed = self.body(&command.kind)?;
        self.scope.is_captured = was_captured;
        // Only now, as the shell expands `$(cat n)` before it opens `>n`.
        replaced.into_iter().for_each(|file| self.footprint.overwrite(file));
        Ok(printed)
    }

    fn body(&mut self, kind: &Kind) -> Outcome {
        self.deeper(|walk| match kind {
            Kind::Simple(words) => walk.simple(words),
            Kind::Subshell(script) => walk.subshell(|walk| walk.script(script)),
            Kind::Group(script) => walk.script(script),
            Kind::Words(words) => walk.expand_all(words).map(|_| Field::default()),
            Kind::While { condition, body } if forks_for_ever(condition, body) => {
                Err(Refusal::ForkBomb)
            }
            Kind::While { condition, body } => walk.script(condition).and(walk.script(body)),
            Kind::For { name, values, body } => {
                for value in walk.expand_all(values)? {
                    walk.scope.variables.insert(name.clone(), value);
                    walk.script(body)?;
                }
                Ok(Field::unknown())
            }
            Kind::Function { name, body } => {
                walk.scope.functions.insert(name.clone(), body.clone());
                // It may be called in ways that we cannot follow.
                let arguments = vec![Field::unknown(); 9];
                walk.subshell(|walk| walk.call(name, body, &arguments))?;
                Ok(Field::default())
            }
        })
    }

    /// Gives the file that the redirection replaces, if any.
    fn redirect(&mut self, redirect: &Redirect) -> Result<Option<PathBuf>, Refusal> {
        match redirect {
            Redirect::Write { target, appends } => {
                let target = self.expand_whole(target)?;
                self.protect_git_setup(&target)?;
                self.protect_devices(&target)?;
                self.record(&target, if *appends { Intent::MayWrite } else { Intent::Write });
                let file = self.locate(&target.text);
                let is_file = !is_device(&file);
                self.scope.is_captured |= is_file;
                self.footprint.may_write |= is_file;
                return Ok((is_file && !appends).then_some(file));
            }
            Redirect::Descriptor => {}
            Redirect::Read(word) => {
                let file = self.expand_whole(word)?;
                self.record_read(&file, true);
                self.scope.input = Field::default();
            }
            Redirect::Text(text) => {
                self.scope.input = self.expand_whole(text.get().unwrap_or(&Word::new()))?;
            }
        }
        Ok(None)
    }

    fn simple(&mut self, words: &[Word]) -> Outcome {
        let (settings, words) =
            words.split_at(words.iter().take_while(|word| is_assignment(word)).count());
        let fields = self.expand_all(words)?;
        let run = |walk: &mut Self| {
            for setting in settings {
                let setting = walk.expand_whole(setting)?;
                walk.assign(&[setting]);
            }
            walk.invoke(&fields)
        };
        match settings.is_empty() || fields.is_empty() {
            true => run(self),
            false => self.subshell(run),
        }
    }

    /// Judges a command, given its name and arguments.
    pub fn invoke(&mut self, fields: &[Field]) -> Outcome {
        let Some((name, arguments)) = fields.split_first() else {
            return Ok(Field::default());
        };
        if let Some(body) = self.scope.functions.get(&name.text).cloned() {
            self.call(&name.text, &body, arguments)?;
        }
        arguments.iter().try_for_each(|_| self.step())?;
        self.footprint.may_write |= !is_read_only(&name.text, Options(arguments));
        // macOS finds programs in any letter case.
        let program = name.text.rsplit('/').next().unwrap_or_default().to_lowercase();
        self.deeper(|walk| {
            walk.judge(&program, Options(arguments))?;
            walk.follow(&program, arguments)
        })
    }

    fn call(&mut self, name: &str, body: &Command, arguments: &[Field]) -> Outcome {
        match self.scope.calls.iter().find(|(running, _)| running == name) {
            Some((_, true)) => Err(Refusal::ForkBomb),
            Some((_, false)) => Ok(Field::unknown()),
            None => {
                self.scope.calls.push((name.to_owned(), false));
                self.set_arguments(arguments);
                let outcome = self.command(body);
                self.scope.calls.pop();
                outcome
            }
        }
    }

    pub fn subshell(&mut self, run: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let Scope { variables, functions, input, .. } = &self.scope;
        // Copying text is cheaper than reading it.
        let texts =
            variables.values().chain([input]).map(|value| value.text.len().div_ceil(8).max(1));
        self.spend(texts.chain([functions.len()]).sum())?;
        let outer = self.scope.clone();
        let outcome = run(self);
        self.scope = outer;
        outcome
    }

    pub fn variable(&self, name: &str) -> Field {
        if name == "PWD" {
            return Field::new(self.scope.here.to_string_lossy());
        }
        let known = (self.scope.variables.get(name).cloned())
            .or_else(|| self.guard.variables.get(name).map(Field::new));
        let set_by_bash = ["$", "!", "?", "#", "0", "_", "RANDOM", "UID", "PPID", "BASH_SOURCE"];
        known.unwrap_or_else(|| match set_by_bash.contains(&name) {
            true => Field::unknown(),
            false => Field::default(),
        })
    }

    pub fn assign(&mut self, fields: &[Field]) {
        let assignments = fields.iter().filter_map(Field::assignment);
        (self.scope.variables).extend(assignments.map(|(name, value)| (name.to_owned(), value)));
    }

    pub fn set_arguments(&mut self, arguments: &[Field]) {
        let numbered = (1..=9).map(|number: usize| {
            (number.to_string(), arguments.get(number - 1).cloned().unwrap_or_default())
        });
        let all = ["@", "*"].map(|name| (name.to_owned(), Field::join(arguments)));
        self.scope.variables.extend(numbered.chain(all));
    }

    pub fn spend(&mut self, work: usize) -> Result<(), Refusal> {
        self.work += work;
        (self.work <= MAX_WORK).then_some(()).ok_or(Refusal::TooComplex)
    }

    /// A command or an argument may cost a look at each folder on the way to the current one.
    fn step(&mut self) -> Result<(), Refusal> {
        self.spend(self.scope.here.as_os_str().len().max(LEAST_WORK_PER_STEP))
    }

    pub fn deeper(&mut self, run: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.step()?;
        if self.depth == MAX_DEPTH {
            return Err(Refusal::TooComplex);
        }
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }
}

/// `while true; do x & done`, with nothing in the foreground to slow or stop it.
fn forks_for_ever(condition: &Script, body: &Script) -> bool {
    let always = |pipeline: &Pipeline| {
        matches!(&pipeline.commands[0].kind, Kind::Simple(words) if matches!(
            words.first().map(Vec::as_slice),
            Some([Part::Text { text, .. }]) if text == "true" || text == ":"
        ))
    };
    condition.iter().all(always) && body.iter().all(|step| step.ending == Ending::Background)
}
