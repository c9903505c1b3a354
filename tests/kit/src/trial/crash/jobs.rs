//! Random jobs whose prompts say what their agents will do.

use std::num::NonZeroU32;
use std::sync::Arc;

use fanout_core::plan::Plan;
use fanout_core::source::Source;
use fanout_core::{Concurrency, Price, Usd};
use fanout_job::{AnyError, Config, ModelProfile, Models, Resolver};
use fanout_run::source::{AgentSource, PlanSource, PlannerSource, ScriptSource};
use fanout_run::{Form, Strategy};
use fanout_script::{RunOptions, Script};
use serde_json::{Value, json};

use crate::trial::dice::Dice;

pub(super) const PRICE: Price = Price {
    input: Usd::per_million(2.0),
    cached: Usd::per_million(2.0),
    cache_write: Usd::per_million(2.0),
    output: Usd::per_million(10.0),
    long_context: None,
};

#[derive(Debug)]
pub(super) struct Job {
    input: Input,
    slots: u32,
    pub rpm: Option<u64>,
}

#[derive(Debug)]
enum Input {
    Plan(Value),
    Script(String),
    /// What the planner proposes in each round.
    Rounds(Vec<Value>),
}

impl Job {
    pub fn draw(dice: &mut Dice) -> Self {
        let input = match dice.whole(0, 3) {
            0 => Input::Plan(phases(dice)),
            1 => Input::Plan(tasks(dice, "t", true)),
            2 => Input::Script(script(dice)),
            _ => Input::Rounds(["a", "b"].map(|prefix| tasks(dice, prefix, false)).into()),
        };
        Self {
            input,
            slots: dice.pick(&[1, 2, 10]),
            rpm: dice.maybe(0.3, |dice| dice.whole(5, 60).into()),
        }
    }

    pub fn config(&self, budget: Option<Usd>) -> Config {
        let mut config = Config::default();
        (config.engine.concurrency, config.engine.budget.usd) =
            (Concurrency::Fixed(self.slots), budget);
        config
    }

    pub fn source(&self, config: &Config) -> Box<dyn AgentSource> {
        let resolver = Resolver::new(config.clone(), Arc::new(OneModel));
        match &self.input {
            Input::Plan(plan) => {
                Box::new(PlanSource::new(plan_of(plan), resolver, |it| it).unwrap())
            }
            Input::Script(text) => {
                let script = Script::parse(&Source::new("job.js", text.as_str())).unwrap();
                Box::new(
                    ScriptSource::new(&script, RunOptions::default(), resolver, str::to_owned)
                        .unwrap(),
                )
            }
            Input::Rounds(_) => {
                let strategy = Strategy { form: Form::Tasks, rounds: NonZeroU32::new(3).unwrap() };
                Box::new(
                    PlannerSource::new(Plan::of_goal("Do it"), strategy, resolver, false).unwrap(),
                )
            }
        }
    }

    /// What the planner proposes in a round, from 1.
    pub fn round(&self, round: u32) -> Option<Plan> {
        let Input::Rounds(rounds) = &self.input else { return None };
        rounds.get(round as usize - 1).map(plan_of)
    }
}

struct OneModel;

impl Models for OneModel {
    fn model(&self, _: Option<&str>) -> Result<ModelProfile, AnyError> {
        let mut profile = ModelProfile::named("model");
        profile.spec.price = Some(PRICE);
        Ok(profile)
    }

    fn match_model(&self, pattern: &str) -> Option<String> {
        Some(pattern.to_owned())
    }
}

fn plan_of(json: &Value) -> Plan {
    serde_json::from_value(json.clone()).unwrap()
}

/// A word for each turn with tools, `reads` or `writes`, and then how the agent ends.
fn prompt(dice: &mut Dice, id: &str) -> String {
    let ending = dice.pick(&["answers", "answers", "answers", "answers", "errs", "declines"]);
    // An agent that fails runs in every try. If it wrote, it would rightly void later answers.
    let uses = if ending == "declines" { ["reads"; 2] } else { ["reads", "writes"] };
    let turns: Vec<_> = (0..dice.whole(0, 4)).map(|_| dice.pick(&uses)).collect();
    format!("{id} {} {ending}", turns.join(" "))
}

fn agent(dice: &mut Dice, id: String, earlier: &[String], inputs_key: &str) -> Value {
    let inputs: Vec<_> = earlier.iter().filter(|_| dice.chance(0.4)).collect();
    let mut agent = json!({"id": id, "prompt": prompt(dice, &id), inputs_key: inputs});
    if dice.chance(0.3) {
        agent["isolation"] = "worktree".into();
    }
    agent
}

fn phases(dice: &mut Dice) -> Value {
    let (mut phases, mut earlier) = (Vec::new(), Vec::new());
    for phase in 0..dice.whole(1, 3) {
        let ids: Vec<_> =
            (0..dice.whole(1, 4)).map(|number| format!("p{phase}n{number}")).collect();
        let agents = ids.iter().map(|id| agent(dice, id.clone(), &earlier, "inputsFrom"));
        phases.push(json!({"agents": Value::from_iter(agents)}));
        earlier.extend(ids);
    }
    json!({"phases": phases})
}

fn tasks(dice: &mut Dice, prefix: &str, may_compensate: bool) -> Value {
    let (mut tasks, mut earlier) = (Vec::new(), Vec::new());
    for number in 0..dice.whole(1, 6) {
        let mut task = agent(dice, format!("{prefix}{number}"), &earlier, "inputsFrom");
        task["onFail"] = dice.pick(&["degrade", "degrade", "retry", "retry"]).into();
        if dice.chance(0.4) {
            task["acceptance"] = json!({"type": "llm-judge", "rubric": "Does it err?"});
            task["onFail"] = "retry".into();
        }
        if may_compensate && dice.chance(0.4) {
            task["compensation"] = "undo".into();
            task["onFail"] = "compensate".into();
        }
        tasks.push(task);
        earlier.push(format!("{prefix}{number}"));
    }
    json!({"tasks": tasks})
}

fn script(dice: &mut Dice) -> String {
    let mut text =
        "export const meta = { name: 'job', description: 'a trial' }\nlet last = []\n".to_owned();
    for stage in 0..dice.whole(1, 3) {
        let prompts =
            (0..dice.whole(1, 4)).map(|number| prompt(dice, &format!("s{stage}n{number}")));
        let prompts = Value::from_iter(prompts);
        text += &format!(
            "last = await parallel({prompts}.map(p => () => agent(p + ' ' + last.join().length)))\n"
        );
    }
    text + "return last"
}
