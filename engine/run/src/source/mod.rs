//! Where a run's agents come from: a plan, a planner or a script.

mod plan;
mod planner;
#[cfg(feature = "scripts")]
mod script;

use fanout_core::plan::Plan;
use fanout_core::{AgentId, Graph, Micros, Outcome, Summary};
use fanout_job::{Instructions, JobError};

pub use self::plan::PlanSource;
pub use self::planner::PlannerSource;
#[cfg(feature = "scripts")]
pub use self::script::ScriptSource;
pub use crate::coordinator::Intake;
use crate::journal::{History, Record};
use crate::{Goal, Proposal};

/// Gives a run its agents.
///
/// The run calls [`open`](Self::open) and [`supply`](Self::supply) as it begins. After that it
/// asks for more, with `supply`, whenever something has happened and its queue has room. The run
/// ends only once the source has sealed it, or something stops it.
pub trait AgentSource: Send {
    /// The words that the run is listed under.
    fn title(&self) -> String;

    /// Whether any agent may need a worktree.
    fn isolates(&self) -> bool;

    /// The agents to begin with, and a record of the job unless the journal has it already.
    fn open(&mut self, history: &mut History) -> Result<(Batch, Option<Record>), JobError>;

    /// Adds agents to the run, or seals it, or for now does neither.
    fn supply(&mut self, run: &mut Intake<'_>);

    /// When it next needs a call of `supply`, room or no room.
    fn next_timer(&self) -> Micros {
        Micros::NEVER
    }

    /// Whether agents that it has yet to add may read the answers of earlier ones.
    fn adds_readers(&self) -> bool {
        false
    }

    /// One of its nodes has ended with this text. Its answer is in the journal first.
    fn on_settled(&mut self, _: &mut Intake<'_>, _: AgentId, _: &Outcome, _text: &str) {}

    /// What its planner is to plan next, if it has one.
    fn goal(&self) -> Option<Goal> {
        None
    }

    /// Its planner has come to this.
    fn on_proposal(&mut self, _: &mut Intake<'_>, _: Proposal) {}

    /// What it has to show once the run has ended.
    fn product(&self, summary: &Summary) -> Product;
}

/// A graph, and the instructions of its newest nodes.
#[derive(Debug, Default)]
pub struct Batch {
    /// The whole graph.
    pub graph: Graph,
    /// One for each node that the run does not have yet.
    pub instructions: Vec<Instructions>,
}

impl From<(Graph, Vec<Instructions>)> for Batch {
    fn from((graph, instructions): (Graph, Vec<Instructions>)) -> Self {
        Self { graph, instructions }
    }
}

/// What a run gives back, beside its agents' results.
#[derive(Debug)]
pub enum Product {
    /// The answers of the agents with these ids.
    Answers(Vec<String>),
    /// A script's result as JSON, if it returned.
    Value(Option<String>),
    /// A plan that was written and not run.
    Plan {
        /// The plan, which is always valid.
        plan: Box<Plan>,
        /// Why it is one worker for the whole goal, if the planner gave nothing better.
        fallback: Option<String>,
    },
}

fn output_ids(plan: &Plan) -> Vec<String> {
    plan.outputs().map(|agent| agent.id.clone()).collect()
}
