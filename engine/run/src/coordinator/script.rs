//! A script's calls join the run.

use fanout_job::Resolver;
use fanout_script::{ResolvedCall, Session};

use super::{Intake, State};
use crate::Command;
use crate::journal::Record;

impl Intake<'_> {
    /// Lets a script go on, and takes in all that it asks for and says.
    pub fn sync_script(&mut self, session: &mut Session, resolver: &mut Resolver) {
        let State { scheduler, now, nodes, history, replayed, .. } = &mut *self.0;
        session.sync(scheduler, *now, |graph, call, phase, seen| {
            let (mut spec, instructions) =
                resolver.resolve_call(graph, call, phase).map_err(|error| error.to_string())?;
            spec.key = history.key_of(&call.key, &call.former_key);
            let is_answered = history.answers_call(graph, &spec, &instructions.fingerprint(), seen);
            let agent = nodes.push(instructions, &spec.key, history);
            if let Some(answer) = history.answer(&spec.key).filter(|_| is_answered) {
                nodes[agent].adopt(answer);
                replayed.push(agent);
            }
            Ok(ResolvedCall { spec, is_answered })
        });
        session.take_expired().into_iter().for_each(|timer| self.record(Record::Waited { timer }));
        let events = std::iter::from_fn(|| session.poll_event());
        self.0.commands.extend(events.map(Command::Publish));
        resolver.take_warnings().into_iter().for_each(|warning| self.0.warn(None, warning));
    }
}
