//! The settings that stop a run early, and that a flag can raise.

use fanout_core::{Micros, Settings, StopReason, Summary, Usd};

use crate::words::grouped;

/// Room for a run that is longer or larger than any that was simulated.
const MARGIN: f64 = 1.1;
/// A budget needs more, since it also holds reserves for the calls in flight.
const BUDGET_MARGIN: f64 = 1.25;

/// Its value is in seconds, dollars, tokens, agents or rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guardrail {
    Timeout,
    BudgetUsd,
    BudgetTokens,
    MaxAgents,
    MaxRounds,
}

impl Guardrail {
    pub const ALL: [Self; 5] =
        [Self::Timeout, Self::BudgetUsd, Self::BudgetTokens, Self::MaxAgents, Self::MaxRounds];

    pub fn may_cause(self, reason: StopReason) -> bool {
        match self {
            // A run that is told to wait until after its timeout is suspended at once.
            Self::Timeout => matches!(reason, StopReason::Timeout | StopReason::Suspended),
            Self::BudgetUsd | Self::BudgetTokens => reason == StopReason::Budget,
            Self::MaxAgents => reason == StopReason::MaxAgents,
            Self::MaxRounds => reason == StopReason::MaxRounds,
        }
    }

    /// `None` for a budget that is not set.
    pub fn get(self, settings: &Settings) -> Option<f64> {
        match self {
            Self::Timeout => Some(settings.timeout.0 as f64 / 1e6),
            Self::BudgetUsd => settings.budget.usd.map(Usd::dollars),
            Self::BudgetTokens => settings.budget.tokens.map(|tokens| tokens as f64),
            Self::MaxAgents => Some(settings.agent_limit().into()),
            Self::MaxRounds => Some(settings.max_rounds.into()),
        }
    }

    /// Sets it to at least `value`, rounded up to a figure that [`flag`](Self::flag) writes exactly.
    pub fn raise(self, settings: &mut Settings, value: f64) {
        match self {
            Self::Timeout => {
                let (unit, _) = time_unit(value);
                settings.timeout = Micros::secs(round_up(value / unit as f64) * unit);
            }
            Self::BudgetUsd => {
                settings.budget.usd = Some(Usd::from(0.01) * round_up(value * 100.0));
            }
            Self::BudgetTokens => settings.budget.tokens = Some(round_up(value)),
            Self::MaxAgents => settings.max_agents = Some(round_up(value) as u32),
            Self::MaxRounds => settings.max_rounds = round_up(value) as u32,
        }
    }

    /// The search for a value that is high enough ends here, as some jobs never end.
    pub fn ceiling(self) -> f64 {
        match self {
            Self::Timeout => 30.0 * 86_400.0,
            Self::BudgetUsd => 1e7,
            Self::BudgetTokens => 1e12,
            Self::MaxAgents => 30_000.0,
            Self::MaxRounds => 4_000.0,
        }
    }

    /// What a run like this finished one needs, if its summary tells.
    pub fn needed_by(self, run: &Summary) -> Option<f64> {
        match self {
            Self::Timeout => Some(run.elapsed.as_secs_f64() * MARGIN),
            Self::BudgetUsd => run.total_cost_usd.map(|cost| cost.dollars() * BUDGET_MARGIN),
            Self::BudgetTokens => Some(run.total_tokens_out as f64 * BUDGET_MARGIN),
            Self::MaxAgents => Some(f64::from(run.agents.total) * MARGIN),
            Self::MaxRounds => None,
        }
    }

    /// The flag that gives it a value that was set by [`raise`](Self::raise), and its argument.
    pub fn flag(self, value: f64) -> [String; 2] {
        let (name, argument) = match self {
            Self::Timeout => {
                let (unit, suffix) = time_unit(value);
                ("--timeout", format!("{}{suffix}", value / unit as f64))
            }
            Self::BudgetUsd => ("--budget-usd", format!("{value:.2}")),
            Self::BudgetTokens => ("--budget-tokens", value.to_string()),
            Self::MaxAgents => ("--max-agents", value.to_string()),
            Self::MaxRounds => ("--max-rounds", value.to_string()),
        };
        [name.to_owned(), argument]
    }

    /// As in `the timeout of 20m 00s`.
    pub fn in_words(self, value: f64) -> String {
        let count = grouped(value as u64);
        match self {
            Self::Timeout => format!("the timeout of {}", Micros::from_secs_f64(value)),
            Self::BudgetUsd => format!("the budget of {}", Usd::from(value)),
            Self::BudgetTokens => format!("the budget of {count} tokens"),
            Self::MaxAgents => format!("`max_agents` ({count})"),
            Self::MaxRounds => format!("`max_rounds` ({count})"),
        }
    }
}

/// The seconds in the unit that suits a time, and its suffix.
fn time_unit(seconds: f64) -> (u64, char) {
    match seconds {
        ..120.0 => (1, 's'),
        ..18_000.0 => (60, 'm'),
        _ => (3600, 'h'),
    }
}

/// Up to a whole number from 1, with two significant digits.
fn round_up(value: f64) -> u64 {
    let whole = (value.ceil() as u64).max(1);
    whole.next_multiple_of(10_u64.pow(whole.ilog10().saturating_sub(1)))
}
