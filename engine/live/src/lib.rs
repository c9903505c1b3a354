//! Runs plans for real.
//!
//! A [`Run`] drives fanout's coordinator on tokio. The coordinator makes every decision. This crate
//! sends calls through an [`Executor`], runs tools, and keeps a [`journal`] in a store, so that
//! the same run id resumes.
//!
//! ```
#![doc = include_str!("../examples/own_executor.rs")]
//! ```

mod ask;
mod conversation;
mod critic;
mod driver;
mod error;
mod executor;
pub mod journal;
mod planner;
mod progress;
mod providers;
mod report;
pub mod review;
mod run;
mod runner;
#[cfg_attr(not(feature = "scripts"), path = "script_source_disabled.rs")]
mod script_source;
mod toolbox;

pub use async_trait::async_trait;
pub use fanout_core::plan::{self, Agent, Plan};
pub use fanout_core::{CallError, ErrorKind, Event, EventKind, StopReason, Usage, Usd};
pub use fanout_job::{AnyError, Config, CustomTool, Job, JobError, ModelProfile, Source, config};
pub use fanout_limits::SharedPacer;
pub use fanout_provider::Reply;
pub use fanout_run::{AgentResult, Form, Goal, Proposal, Question, Step, Strategy, Verdict, Work};
#[cfg(feature = "scripts")]
pub use fanout_script as script;
pub use fanout_store as store;
#[cfg(feature = "tools")]
pub use fanout_tools::supervisor;
pub use serde_json;
pub use tokio_util::sync::CancellationToken;
pub use {fanout_core as engine, fanout_provider as provider};

pub use ask::Tier;
pub use critic::{Critic, ModelCritic};
pub use error::RunError;
pub use executor::{Call, Executor};
pub use planner::{ModelPlanner, Planner};
pub use progress::Progress;
pub use providers::Providers;
pub use report::{Draft, LostWork, Refusal, Report, Unmerged};
pub use run::Run;
