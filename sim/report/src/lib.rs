//! Self-contained HTML reports, with no script and nothing to fetch.
//!
//! A [`Page`] is sections of [`Block`]s, and escapes all text. [`TuneReport`] makes the page of a
//! sweep. [`Trace`] folds the events of one run, simulated or real, into the blocks that show it.
//! [`run_page`] makes the page of a stored run, and [`export`] its other formats.

mod axis;
mod chart;
mod comparison;
pub mod export;
pub mod facts;
mod latency;
mod limits;
mod page;
mod run;
mod sweep;
mod timeline;
mod trace;
mod tune;

pub use axis::Axis;
pub use chart::{Chart, Ink, Layer, Mark};
pub use comparison::comparison_section;
pub use page::{Block, Branch, Page, Section, Table, Tile};
pub use run::run_page;
pub use trace::Trace;
pub use tune::TuneReport;
