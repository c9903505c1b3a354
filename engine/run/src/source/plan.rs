//! A plan's agents. They all join at once, so that the longest chain can start first.

use std::sync::Arc;

use fanout_core::Summary;
use fanout_core::plan::Plan;
use fanout_job::{JobError, Resolver};

use super::{AgentSource, Batch, Intake, Product, output_ids};
use crate::journal::{History, Record};

/// The agents of a plan that is written already.
pub struct PlanSource {
    /// Given away as the run opens, so that its prompts can be freed.
    unopened: Option<(Batch, Arc<Plan>)>,
    title: String,
    isolates: bool,
    outputs: Vec<String>,
    warnings: Vec<String>,
}

impl PlanSource {
    /// Resolves `plan`. The journal gets what `to_store` makes of it.
    pub fn new(
        plan: Plan,
        mut resolver: Resolver,
        to_store: impl FnOnce(Plan) -> Plan,
    ) -> Result<Self, JobError> {
        let batch = Batch::from(resolver.resolve_plan(&plan)?);
        let plan = to_store(plan);
        Ok(Self {
            title: plan.request().unwrap_or_default().to_owned(),
            isolates: batch.instructions.iter().any(|it| it.isolated),
            outputs: output_ids(&plan),
            warnings: resolver.take_warnings(),
            unopened: Some((batch, Arc::new(plan))),
        })
    }
}

impl AgentSource for PlanSource {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn isolates(&self) -> bool {
        self.isolates
    }

    fn open(&mut self, history: &mut History) -> Result<(Batch, Option<Record>), JobError> {
        let (batch, plan) = self.unopened.take().expect("a source is opened once");
        Ok((batch, history.plan_record(plan, None)))
    }

    fn supply(&mut self, run: &mut Intake<'_>) {
        run.warn(self.warnings.drain(..));
        run.seal();
    }

    fn product(&self, _: &Summary) -> Product {
        Product::Answers(self.outputs.clone())
    }
}
