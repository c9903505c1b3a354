//! A script as the source of a run's agents.

use fanout_job::script::{RunOptions, Script};
use fanout_job::{JobError, Resolver};
use fanout_run::source::{AgentSource, ScriptSource};

/// The script is stored with any keys in it masked.
pub(crate) fn new(
    script: &Script,
    options: RunOptions,
    resolver: Resolver,
) -> Result<Box<dyn AgentSource>, JobError> {
    let secrets = resolver.config().tools.masked();
    let masked = |text: &str| secrets.mask(text).into_owned();
    Ok(Box::new(ScriptSource::new(script, options, resolver, masked)?))
}
