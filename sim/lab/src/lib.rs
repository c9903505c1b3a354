//! Scenarios, the virtual-time driver and sweeps of fanout.

mod driver;
mod expect;
mod experiment;
mod guardrail;
mod remedy;
mod scenario;
mod script;
mod seen;
mod sweep;
mod verdict;
pub mod words;

pub use driver::{Agenda, Due};
pub use expect::{Check, Expect};
pub use experiment::{
    Bottleneck, Experiment, KnownSizes, Midway, Rejection, RoleSizes, Simulation, UnderWay,
};
pub use remedy::{Remedy, advice_to_finish, early_stops};
pub use scenario::{
    DEFAULT_MODEL, Environment, Overrides, Preset, Scenario, SizeRange, Workload, is_padded,
};
pub use script::{DryRun, ScriptForecaster, ScriptJob, stand_in_value};
pub use seen::{Load, Seen, beyond_seen};
pub use sweep::{Forecaster, Row, Spread, SweepSetting, simulate, sweep};
pub use verdict::{Verdict, best, bottleneck_in_words};
