//! Scenarios, the virtual-time driver and sweeps of fanout.

mod driver;
mod experiment;
pub mod trial;

pub use driver::{Agenda, Due};
pub use experiment::{Bottleneck, Experiment, Rejection, RoleSizes, Simulation};
