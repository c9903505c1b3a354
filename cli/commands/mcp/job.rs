//! From a call's arguments to the script that they name, and its settings.

use fanout_core::source::Source;
use fanout_lab::Overrides;
use fanout_live::Run;
use fanout_live::journal::{self, StoredScript};
use fanout_script::Script;
use fanout_store::RunId;

use super::Server;
use super::tools::JobInput;
use crate::{Error, setup::script};

/// What `run` and `sim` get from a command line.
pub struct Job {
    pub id: RunId,
    pub source: Source,
    pub overrides: Overrides,
}

impl Server {
    pub(super) async fn job(&self, input: &JobInput) -> Result<Job, Error> {
        let (id, stored) = match &input.resume_from_run_id {
            Some(name) => self.stored_script(name).await.map(|(id, it)| (id, Some(it)))?,
            None => (Run::new_id(), None),
        };
        // Scripts are edited between calls, so each call reads them afresh.
        let library = script::new_library();
        let source_of = |script: Script| script.source().clone();
        let source = match (&input.script, &input.script_path, &input.name, &stored) {
            (Some(text), None, None, _) => Source::new("script.js", text.as_str()),
            (None, Some(path), None, _) => source_of(library.open(path)?),
            (None, None, Some(name), _) => source_of(library.find(name)?),
            (None, None, None, Some(stored)) => Source::new(&*stored.file, &*stored.text),
            _ => {
                return Err(Error::invalid(
                    "give exactly one of `script`, `scriptPath` and `name`",
                ));
            }
        };

        let args = (input.args.as_ref().map(ToString::to_string)).or_else(|| stored?.args);

        let mut config = self.config()?;
        let budget = &mut config.engine.budget.tokens;
        let asked = input.budget.map(|count| count.0);
        *budget = budget.iter().copied().chain(asked).min();
        let overrides = Overrides { config: Some(config), args, ..Overrides::default() };
        Ok(Job { id, source, overrides })
    }

    async fn stored_script(&self, name: &str) -> Result<(RunId, StoredScript), Error> {
        let archive = self.flags.store.archive()?;
        let id = archive.find(name).await?.id;
        let history = journal::read(archive.store(), &id).await;
        match history.map_err(Error::invalid)?.script {
            Some(script) => Ok((id, script)),
            None => Err(Error::invalid(format!("run {id} is not a script's"))),
        }
    }
}
