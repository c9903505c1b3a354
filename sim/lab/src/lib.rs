//! Scenarios, the virtual-time driver and sweeps of fanout.

mod experiment;

pub use experiment::{Bottleneck, Experiment, Rejection, RoleSizes, Simulation};
