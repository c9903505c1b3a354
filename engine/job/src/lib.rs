//! Resolves a job: what its agents are asked, on which models, with which tools and at what price.
//!
//! A run and its forecast both start from what this crate resolves, so they cannot drift apart.

mod catalog;
pub mod config;
mod custom_tool;
mod error;
mod instructions;
mod job;
mod model;
pub mod prompt;
pub mod request;
mod resolver;
#[cfg_attr(not(feature = "scripts"), path = "script_disabled.rs")]
pub mod script;
pub mod structured;
mod toolset;

pub use catalog::{Catalog, Route, list_price};
pub use config::Config;
pub use custom_tool::CustomTool;
pub use error::{AnyError, JobError};
pub use instructions::Instructions;
pub use job::Job;
pub use model::{Model, ModelProfile, Models};
pub use prompt::{Assignment, Source};
pub use resolver::{AgentTypeCache, Resolver};
pub use toolset::Toolset;
