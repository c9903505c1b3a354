//! Small scenarios whose outcome can be worked out on paper.

use fanout_core::source::Source;
use fanout_core::{Event, EventKind, Micros, Summary, Usage};
use fanout_lab::{Overrides, Scenario};
use toml::Table;

/// Every call takes 1 s to its first token and 2 s more for its 100 tokens.
const PLAIN: &str = r#"
gateway = { first_token = "1s", tokens_per_s = 50 }
price = { input = 2.0, output = 10.0 }
role.worker = { turns = 1, prompt_tokens = 1000, output_tokens = 100, tool_time = "1s", tool_tokens = 50 }
role.judge = { turns = 1, prompt_tokens = 500, output_tokens = 100 }
role.synth = { turns = 1, prompt_tokens = 500, output_tokens = 100 }
"#;

pub struct Job(Table);

pub struct Run {
    pub summary: Summary,
    pub lower_bound: Micros,
    /// The tokens that the gateway billed.
    pub billed: Usage,
    pub events: Vec<Event>,
}

impl Job {
    pub fn of(phases: &str) -> Self {
        Self(Table::new()).with(PLAIN).with(&format!("phase = [{phases}]"))
    }

    pub fn workers(count: u32) -> Self {
        Self::of(&format!("{{ agents = {count} }}"))
    }

    pub fn shipped(name: &str) -> Self {
        let path = format!("{}/../../scenarios/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        Self(std::fs::read_to_string(path).unwrap().parse().unwrap())
    }

    /// Lays more keys over the scenario.
    pub fn with(mut self, keys: &str) -> Self {
        merge(&mut self.0, keys.parse().unwrap());
        self
    }

    pub fn gateway(self, keys: &str) -> Self {
        self.with(&format!("gateway = {{ {keys} }}"))
    }

    pub fn engine(self, keys: &str) -> Self {
        self.with(&format!("engine = {{ {keys} }}"))
    }

    pub fn auto(self) -> Self {
        self.engine(r#"concurrency = "auto""#)
    }

    pub fn run(&self) -> Run {
        self.run_seed(1)
    }

    pub fn run_seed(&self, seed: u64) -> Run {
        let scenario =
            Scenario::parse(&Source::new("job.toml", self.0.to_string()), &Overrides::default())
                .unwrap();
        let (run, events) = scenario.forecaster().record(&scenario.settings, seed);
        Run {
            summary: run.summary,
            lower_bound: run.lower_bound,
            billed: run.ledgers[0].usage,
            events,
        }
    }
}

fn merge(under: &mut Table, over: Table) {
    for (key, value) in over {
        match (under.get_mut(&key).and_then(|old| old.as_table_mut()), value) {
            (Some(old), toml::Value::Table(new)) => merge(old, new),
            (_, value) => _ = under.insert(key, value),
        }
    }
}

impl Run {
    pub fn seconds(&self) -> f64 {
        self.summary.elapsed.0 as f64 / 1e6
    }

    pub fn dollars(&self) -> f64 {
        self.summary.total_cost_usd.unwrap().dollars()
    }

    pub fn over_bound(&self) -> f64 {
        self.summary.elapsed.0 as f64 / self.lower_bound.0 as f64
    }

    /// Done, failed and skipped.
    pub fn agents(&self) -> (u32, u32, u32) {
        (self.summary.agents.done, self.summary.agents.failed, self.summary.agents.skipped)
    }

    /// When the events that `is_wanted` picks happened, in milliseconds.
    pub fn times(&self, is_wanted: impl Fn(&EventKind) -> bool) -> Vec<u64> {
        self.events
            .iter()
            .filter(|event| is_wanted(&event.kind))
            .map(|event| event.at.0 / 1000)
            .collect()
    }

    pub fn call_starts(&self) -> Vec<u64> {
        self.times(|kind| matches!(kind, EventKind::CallStart { .. }))
    }

    /// Why agents that had started gave no answer.
    pub fn causes(&self) -> Vec<String> {
        let causes = self.events.iter().filter_map(|event| match &event.kind {
            EventKind::AgentEnd { cause, .. } => cause.as_ref(),
            _ => None,
        });
        causes.map(ToString::to_string).collect()
    }
}
