//! Self-contained HTML reports, with no script and nothing to fetch.
//!
//! A [`Page`] is sections of [`Block`]s, and escapes all text. [`TuneReport`] makes the page of a
//! sweep. [`Trace`] folds the events of one run, simulated or real, into the blocks that show it.

mod axis;
mod chart;
mod latency;
mod limits;
mod page;
mod sweep;
mod timeline;
mod trace;
mod tune;

pub use axis::Axis;
pub use chart::{Chart, Ink, Layer, Mark};
pub use page::{Block, Page, Section, Table, Tile};
pub use trace::Trace;
pub use tune::TuneReport;
