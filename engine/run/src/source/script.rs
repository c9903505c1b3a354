//! A workflow script's agents. Every node of the graph is one of its calls.

use fanout_core::{AgentId, Micros, Outcome, Summary};
use fanout_job::{JobError, Resolver};
use fanout_script::{Recorded, RunOptions, Script, Session};

use super::{AgentSource, Batch, Intake, Product};
use crate::journal::{History, Record, StoredScript};

/// The agents that a script asks for as it runs.
pub struct ScriptSource {
    script: Script,
    options: RunOptions,
    stored: StoredScript,
    resolver: Resolver,
    /// There is none until the run opens.
    session: Option<Session>,
}

impl ScriptSource {
    /// Runs `script` under the resolver's settings. The journal gets its text and its arguments
    /// as `to_store` makes them.
    pub fn new(
        script: &Script,
        options: RunOptions,
        resolver: Resolver,
        to_store: impl Fn(&str) -> String,
    ) -> Result<Self, JobError> {
        let stored = StoredScript {
            file: script.source().name().to_owned(),
            text: to_store(script.source().text()),
            args: options.args.as_deref().map(to_store),
        };
        let (options, resolver) =
            (options.under(&resolver.config().engine), resolver.for_script()?);
        Ok(Self { script: script.clone(), options, stored, resolver, session: None })
    }
}

impl AgentSource for ScriptSource {
    fn title(&self) -> String {
        format!("{}: {}", self.script.meta().name, self.script.meta().description)
    }

    fn isolates(&self) -> bool {
        self.script.isolates()
    }

    fn open(&mut self, history: &mut History) -> Result<(Batch, Option<Record>), JobError> {
        let options = std::mem::take(&mut self.options);
        let recorded = history.recorded().map(|(key, answer)| {
            let (text, tally) = answer.map(|it| (it.text.clone(), it.tally)).unwrap_or_default();
            Recorded { key: key.to_owned(), text, tally }
        });
        self.session = Some(Session::start(&self.script, options, recorded.collect()));
        let StoredScript { text, args, .. } = &self.stored;
        let is_same = history.script.as_ref().is_some_and(|it| it.is(text, args.as_deref()));
        history.begin_script(!is_same);
        let is_new = history.script.as_ref() != Some(&self.stored);
        Ok((Batch::default(), is_new.then(|| Record::Script(self.stored.clone()))))
    }

    fn supply(&mut self, run: &mut Intake<'_>) {
        let session = self.session.as_mut().expect("the run has opened");
        run.sync_script(session, &mut self.resolver);
    }

    fn next_timer(&self) -> Micros {
        self.session.as_ref().and_then(Session::next_timer).unwrap_or(Micros::NEVER)
    }

    fn on_settled(&mut self, run: &mut Intake<'_>, agent: AgentId, outcome: &Outcome, text: &str) {
        let session = self.session.as_mut().expect("the run has opened");
        session.settled(agent, outcome, text.to_owned(), run.tally(agent).usage.output);
        self.supply(run);
    }

    fn product(&self, _: &Summary) -> Product {
        let result = self.session.as_ref().and_then(|session| session.ending()?.ok());
        Product::Value(result.map(|json| json.unwrap_or("null").to_owned()))
    }
}
