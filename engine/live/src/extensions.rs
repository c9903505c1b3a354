//! The parts of a run that a library user may replace or add.

use std::collections::HashMap;
use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;

use crate::{Critic, ModelCritic, ModelPlanner, Planner, Run};

type HookResult = Result<(), Box<dyn Error + Send + Sync>>;
type Hook = Box<dyn Fn(Arc<str>) -> Pin<Box<dyn Future<Output = HookResult> + Send>> + Send + Sync>;

pub(crate) struct Extensions {
    pub planner: Arc<dyn Planner>,
    pub critic: Arc<dyn Critic>,
    /// By task.
    pub compensations: HashMap<Arc<str>, Hook>,
}

impl Default for Extensions {
    fn default() -> Self {
        Self {
            planner: Arc::new(ModelPlanner),
            critic: Arc::new(ModelCritic),
            compensations: HashMap::new(),
        }
    }
}

impl Run<'_> {
    /// Has `planner` write the plan of a run that has only a goal.
    pub fn planner(mut self, planner: Arc<dyn Planner>) -> Self {
        self.extensions.planner = planner;
        self
    }

    /// Has `critic` decide `llm-judge` acceptance.
    pub fn critic(mut self, critic: Arc<dyn Critic>) -> Self {
        self.extensions.critic = critic;
        self
    }

    /// Undoes `task` with `hook`, in place of any command in the plan. It is given the task's answer.
    pub fn compensation<Undo>(
        mut self,
        task: &str,
        hook: impl Fn(Arc<str>) -> Undo + Send + Sync + 'static,
    ) -> Self
    where
        Undo: Future<Output = HookResult> + Send + 'static,
    {
        let hook: Hook = Box::new(move |answer| Box::pin(hook(answer)));
        self.extensions.compensations.insert(task.into(), hook);
        self
    }
}
