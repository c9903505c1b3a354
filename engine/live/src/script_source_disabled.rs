//! Takes the place of `script_source` without the feature `scripts`.

use fanout_job::script::{RunOptions, Script};
use fanout_job::{JobError, Resolver};
use fanout_run::source::AgentSource;

pub(crate) fn new(
    _: &Script,
    _: RunOptions,
    _: Resolver,
) -> Result<Box<dyn AgentSource>, JobError> {
    Err(JobError::NO_SCRIPTS)
}
