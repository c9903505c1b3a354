//! What to expect of a role's agents, from those that have run so far.

use crate::AgentSpec;
use crate::budget::Amount;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outlook {
    /// Successful calls, of finished and running agents alike.
    calls: u32,
    billed: Amount,
    answers: u32,
}

/// The calls that an agent is taken to need before any of its role has answered.
#[inline]
pub(super) fn assumed_calls(spec: &AgentSpec) -> u32 {
    if spec.has_tools { spec.max_turns.div_ceil(2).max(1) } else { 1 }
}

impl Outlook {
    #[inline]
    pub fn on_reply(&mut self, billed: Amount, is_answer: bool) {
        self.calls += 1;
        self.billed = self.billed + billed;
        self.answers += u32::from(is_answer);
    }

    pub fn has_answers(&self) -> bool {
        self.answers > 0
    }

    /// Calls per agent. Short agents end first, so the mean of finished ones would run low;
    /// calls per answer counts the unfinished ones too.
    pub fn calls(&self, spec: &AgentSpec) -> f64 {
        let calls = match self.answers {
            0 => f64::from(self.calls + assumed_calls(spec)),
            answers => f64::from(self.calls) / f64::from(answers),
        };
        calls.min(f64::from(spec.max_turns.max(1)))
    }

    /// What a call comes to on average, once there has been one.
    pub fn per_call(&self) -> Option<Amount> {
        (self.calls > 0).then(|| self.billed.scaled(1.0 / f64::from(self.calls)))
    }
}
