//! What the terminal shows. A view of a run folds its events into a [`fanout_history::Overview`].

pub mod ending;
pub mod forecast;
mod lost_work;
mod marks;
pub mod pilot;
mod screen;
pub mod stored;
pub mod table;
mod ticker;
pub mod trace;
pub mod tree;
pub mod watch;

pub use screen::{Size, with_progress};
