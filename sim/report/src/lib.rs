//! Self-contained HTML reports, with no script and nothing to fetch.
//!
//! [`TuneReport`] makes the page of a sweep, [`run_page`] that of a stored run, and [`export`] its
//! other formats. A run's figures all come from its [`Overview`](fanout_history::Overview).

mod charts;
mod comparison;
pub mod export;
pub mod facts;
mod page;
mod run;
mod tables;
mod trace;
mod tune;

pub use run::run_page;
pub use tune::TuneReport;
