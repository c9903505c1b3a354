//! The flags for `[engine]` keys.

use fanout_core::source::{Count, Dollars, Time};
use fanout_core::{Concurrency, Dispatch, EngineTable, Policy};

/// The keys that `tune` sweeps, and so takes lists of.
#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
pub struct SettingFlags {
    /// How many agents run at once [default: 10]
    #[arg(long, short, value_name = "N|auto")]
    pub concurrency: Option<Concurrency>,
    /// How calls are paced and retried: paced, or a baseline: classic, sdk, backoff or aimd [default: paced]
    #[arg(long)]
    pub policy: Option<Policy>,
}

/// The keys that every forecast and run takes. They override files.
#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
pub struct EngineFlags {
    /// The ceiling for `--concurrency auto` [default: 64]
    #[arg(long, value_name = "N")]
    max_concurrency: Option<Count>,
    /// `ready` starts an agent without tools as soon as its inputs end; `phases` waits [default: ready]
    #[arg(long, value_name = "ready|phases")]
    dispatch: Option<Dispatch>,
    /// The most to spend, in US dollars
    #[arg(long, value_name = "USD")]
    budget_usd: Option<Dollars>,
    /// The most output tokens to use, such as 500k
    #[arg(long, visible_alias = "budget", value_name = "TOKENS")]
    budget_tokens: Option<Count>,
    /// The most agents [default: 200, or 1000 for a script]
    #[arg(long, value_name = "N")]
    max_agents: Option<Count>,
    /// The longest chain of dependent agents, rework included [default: 500]
    #[arg(long, value_name = "N")]
    max_rounds: Option<Count>,
    /// The longest that the run may take [default: 4h]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Time>,
}

impl EngineFlags {
    /// These flags as the topmost layer of settings.
    pub fn table(&self) -> EngineTable {
        EngineTable {
            max_concurrency: self.max_concurrency,
            dispatch: self.dispatch,
            budget_usd: self.budget_usd,
            budget_tokens: self.budget_tokens,
            max_agents: self.max_agents,
            max_rounds: self.max_rounds,
            timeout: self.timeout,
            ..EngineTable::default()
        }
    }
}
