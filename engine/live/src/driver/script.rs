//! Lets a workflow script grow the graph.

use fanout_core::{AgentId, Micros, Outcome};
use fanout_job::Resolver;
use fanout_script::{ResolvedCall, Session};

use super::{Driver, Node};
use crate::journal::Record;

/// A running script. Every node of the graph is one of its calls.
pub(crate) struct Scripting {
    pub session: Session,
    pub resolver: Resolver,
}

impl Driver<'_> {
    pub fn begin_script(&mut self, scripting: Scripting) {
        self.script = Some(Box::new(scripting));
    }

    /// The script's result as JSON, if there is a script and it has returned.
    pub(super) fn script_value(&self) -> Option<&str> {
        let result = self.script.as_ref()?.session.ending()?.ok()?;
        Some(result.unwrap_or("null"))
    }

    pub(super) fn script_timer(&self) -> Micros {
        let timer = self.script.as_ref().and_then(|script| script.session.next_timer());
        timer.unwrap_or(Micros::NEVER)
    }

    /// Tells the script how an agent ended. The answer is in the journal first.
    pub(super) fn tell_script(&mut self, agent: AgentId, outcome: &Outcome) {
        if let Some(script) = &mut self.script {
            let (text, tally) = (&self.nodes[agent.index()].text, self.scheduler.tally(agent));
            script.session.settled(agent, outcome, text.to_string(), tally.usage.output);
            self.sync_script();
        }
    }

    /// Lets the script go on, and takes in all that it asks for and says.
    pub(super) fn sync_script(&mut self) {
        let Some(mut script) = self.script.take() else {
            return;
        };
        let Scripting { session, resolver } = &mut *script;
        let now = self.now();
        session.sync(&mut self.scheduler, now, |graph, call, phase, seen| {
            let (spec, brief) =
                resolver.resolve_call(graph, call, phase).map_err(|error| error.to_string())?;
            let is_answered = self.history.answers_call(graph, &spec, &brief.fingerprint(), seen);
            let mut node = Node::new(brief, &call.key, &self.history);
            if is_answered {
                node.replay(self.history.answer(&call.key));
            }
            self.nodes.push(node);
            Ok(ResolvedCall { spec, is_answered })
        });
        for timer in session.take_expired() {
            self.writer.record(&Record::Waited { timer });
        }
        while let Some(event) = session.poll_event() {
            self.publish(event);
        }
        resolver.take_warnings().into_iter().for_each(|warning| self.warn(None, warning));
        self.script = Some(script);
    }
}
