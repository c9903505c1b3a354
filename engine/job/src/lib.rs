//! Resolves a job: what its agents are asked, on which models, with which tools and at what price.
//!
//! A run and its forecast both start from what this crate resolves, so they cannot drift apart.

pub mod config;
mod error;
mod instructions;
mod model;
pub mod prompt;
mod resolver;

pub use config::Config;
pub use error::{AnyError, JobError};
pub use instructions::Instructions;
pub use model::{Model, ModelProfile, Models};
pub use prompt::{Assignment, Source};
pub use resolver::Resolver;
