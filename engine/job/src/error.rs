use std::sync::Arc;

use fanout_core::source::{Diagnostics, Problem};

/// An error of any kind, as an executor or a hook gives it.
pub type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// Why a job cannot be resolved.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// A file cannot be read, or it or a setting has mistakes.
    #[error(transparent)]
    Input(#[from] Diagnostics),
    /// The plan has mistakes.
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Plan(Vec<Problem>),
    /// A model that the job needs cannot be called.
    #[error(transparent)]
    Model(AnyError),
    /// An agent names a tool or an agent type that cannot be used.
    #[error("agent `{agent}`: {cause}")]
    Agent {
        /// The agent's id.
        agent: String,
        /// What is wrong.
        cause: AnyError,
    },
    /// A tool that the program added cannot be offered to a model.
    #[error("cannot add the tool `{name}`: {cause}")]
    Tool {
        /// Its name.
        name: String,
        /// What is wrong.
        cause: &'static str,
    },
    /// A setting names something that the run lacks.
    #[error("{place}: {cause}")]
    Setting {
        /// Which setting.
        place: String,
        /// What is wrong.
        cause: AnyError,
    },
    /// The program was built without a Cargo feature that the job needs.
    #[error("{what} needs the Cargo feature `{feature}` of fanout-live")]
    MissingFeature {
        /// What the job asks for.
        what: &'static str,
        /// The feature's name.
        feature: &'static str,
    },
    /// A dollar budget cannot be kept without a price.
    #[error(
        "the price of {0} is unknown, so a dollar budget cannot be kept: \
         give it with --price or under [price] in fanout.toml, or budget in tokens"
    )]
    UnknownPrice(Arc<str>),
    /// The same, where the model's name is an alias that its server is sent as it stands.
    #[error(
        "the alias `{alias}` works only on Anthropic's own server, so here its price is unknown and \
         a dollar budget cannot be kept: write the full name, such as {full_name}, or give --price"
    )]
    UnpricedAlias {
        /// The name as it was given.
        alias: Arc<str>,
        /// What it means on Anthropic's server.
        full_name: &'static str,
    },
}

impl JobError {
    /// The program cannot run scripts.
    pub const NO_SCRIPTS: Self = Self::MissingFeature { what: "a script", feature: "scripts" };

    /// The program has no built-in tools, which `what` needs.
    pub fn no_tools(what: &'static str) -> Self {
        Self::MissingFeature { what, feature: "tools" }
    }
}
