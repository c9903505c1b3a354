//! What a story can say.

use std::collections::BTreeMap;

use fanout_core::source::Time;
use fanout_core::*;
use serde::Deserialize;
use serde_json::json;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Story {
    pub engine: EngineTable,
    pub pilot: Option<u32>,
    /// The phases' budgets.
    pub phases: Vec<Budget>,
    /// They join the graph in alphabetical order.
    pub node: BTreeMap<String, Node>,
    /// When the driver says `pause`, `unpause`, or a stop reason.
    pub at: Vec<(Time, String)>,
    /// How canaries end, each after 1s, in the words of `does`. After these they are answered.
    pub canaries: String,
    /// Where an earlier try of the run left off.
    pub state: RunState,
    pub compensating: bool,
    pub routed: bool,
    /// The events and actions to show, each with its fields: `call:turn,maxTokens`.
    pub show: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    /// Makes so many, numbered from 1.
    pub times: Option<u32>,
    pub joins: Option<Time>,
    phase: usize,
    kind: Option<NodeKind>,
    role: String,
    /// A token costs $1, in or out, but the model `unpriced` has no price.
    model: String,
    /// The start of its inputs' names.
    reads: Vec<String>,
    barrier: String,
    /// More than one gives it tools.
    turns: u32,
    cap: Option<u64>,
    check: String,
    on_fail: String,
    attempts: Option<u32>,
    max_time: Option<Time>,
    max_tokens: Option<u64>,

    /// How its calls end, each after 1s or as in `tools/5s`: `tools`, `follow_up`, `answer`,
    /// `rejected`, `amended`, or a kind of error. After these it answers.
    pub does: String,
    /// A call takes 100 tokens and gives 10, unless these say otherwise.
    input: Option<u64>,
    pub output: Option<u64>,
    at_most: Option<u64>,
    likely_at_most: Option<u64>,
    /// The dollars that its replies say that they cost.
    cost: Option<Usd>,
    /// Tokens that the server gives beyond the output cap.
    pub overrun: u64,
    hint: Option<Time>,
    pub fails_mid_stream: bool,
    pub headers: LimitReport,
    /// How long the driver takes to start it, to conclude it, or to undo it.
    pub dawdles: Option<Time>,
    pub cannot_be_undone: bool,

    /// What an earlier try left: `done` or `awaiting_review`, and the tokens that it spent.
    pub replay: String,
    pub spent: u64,
    pub spent_usd: Usd,
}

impl Node {
    pub fn size(&self) -> CallSize {
        let estimate = self.input.unwrap_or(100);
        let at_most = self.at_most.unwrap_or(estimate);
        CallSize { estimate, at_most, likely_at_most: self.likely_at_most.unwrap_or(at_most) }
    }

    /// The end of one of its calls, by its word in `does`.
    pub fn ending(&self, agent: AgentId, word: &str, usage: Usage) -> Input {
        let failure = |kind, status, amended| {
            let usage = if kind == ErrorKind::Cut { usage } else { Usage::default() };
            let retry_after = self.hint.map(|hint| hint.0);
            let error = CallError { usage, retry_after, ..CallError::new(kind, status) }.into();
            Input::CallFailed { agent, error, amended }
        };
        let billing = Billing { reported_cost: self.cost, ..Billing::default() };
        let reply =
            |next| Input::Replied { agent, usage, billing, text_tokens: usage.output, next };
        match word {
            "tools" => reply(Next::Tools),
            "follow_up" => reply(Next::FollowUp(self.size())),
            "answer" | "rejected" => reply(Next::Answer),
            "amended" => failure(ErrorKind::ContextOverflow, 400, Some(self.size())),
            "throttled" => failure(ErrorKind::Throttled, 429, None),
            "bad_key" => failure(ErrorKind::Fatal, 401, None),
            "server" => failure(ErrorKind::Server, 500, None),
            "cut" => failure(ErrorKind::Cut, 200, None),
            kind => failure(serde_json::from_value(json!({"kind": kind})).unwrap(), 0, None),
        }
    }
}

impl Story {
    pub fn settings(&self) -> Settings {
        let mut settings = Settings { pilot: self.pilot, ..Settings::default() };
        self.engine.apply(&mut settings);
        settings
    }

    /// Adds the nodes that join at this time.
    pub fn grow(&self, graph: &mut Graph, time: Option<Time>) -> Vec<Replay> {
        let mut replays = Vec::new();
        for (name, node) in self.node.iter().filter(|(_, node)| node.joins == time) {
            for number in graph.phases().len()..=node.phase {
                let budget = self.phases.get(number).copied().unwrap_or_default();
                graph.add_phase(PhaseSpec { title: format!("p{number}").into(), budget });
            }
            for number in 1..=node.times.unwrap_or(1) {
                let key = node.times.map_or(name.clone(), |_| format!("{name}{number}"));
                let spec = self.spec(graph, key, node);
                let usage = Usage { output: node.spent, ..Usage::default() };
                let tally = Tally { usage, turns: 1, ..Tally::default() };
                let (agent, awaiting_review) = (graph.add_agent(spec), node.replay != "done");
                let replay = Replay { agent, tally, awaiting_review };
                replays.extend((!node.replay.is_empty()).then_some(replay));
            }
        }
        replays
    }

    fn spec(&self, graph: &mut Graph, key: String, node: &Node) -> AgentSpec {
        let [input, cached, cache_write, output] = [Usd::from(1.0); 4];
        let price = Price { input, cached, cache_write, output, long_context: None };
        let price = Some(price).filter(|_| node.model != "unpriced");
        let mut limits = StatedLimits::default();
        self.engine.limits.apply(&mut limits);
        let model = graph.add_model(ModelSpec { name: node.model.as_str().into(), price, limits });
        let is_read = |&id: &AgentId| {
            graph[id].kind != NodeKind::Critic
                && node.reads.iter().any(|name| graph[id].key.starts_with(name))
        };
        let max_tokens = node.cap.unwrap_or(80);
        AgentSpec {
            kind: node.kind.unwrap_or(NodeKind::Agent),
            inputs: graph.ids().filter(is_read).collect(),
            barrier: match node.barrier.as_str() {
                "always" => Barrier::Always,
                "never" => Barrier::Never,
                _ => Barrier::ByDispatch,
            },
            has_tools: node.turns > 1,
            max_turns: node.turns.max(1),
            max_tokens,
            prompt_tokens: node.size().estimate,
            acceptance: match node.check.as_str() {
                "critic" => Acceptance::Critic { model, max_tokens },
                "manual" => Acceptance::Manual,
                _ => Acceptance::None,
            },
            on_fail: match (node.on_fail.as_str(), node.attempts) {
                ("compensate", _) => OnFail::Compensate,
                ("escalate", _) => OnFail::Escalate,
                (_, Some(max_attempts)) => OnFail::Retry { max_attempts },
                _ => OnFail::Degrade,
            },
            max_duration: node.max_time.map(|time| time.0),
            max_total_tokens: node.max_tokens,
            ..AgentSpec::new(key, PhaseId(node.phase as u32), graph.add_role(&node.role), model)
        }
    }

    /// What is said of a node; a critic goes by its subject's `does` and sizes.
    pub fn of(&self, key: &str) -> &Node {
        &self.node[key.trim_end_matches("#critic").trim_end_matches(char::is_numeric)]
    }
}
