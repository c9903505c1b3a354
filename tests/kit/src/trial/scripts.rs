//! Random workflow scripts.

use fanout_core::source::Source;
use fanout_lab::{Environment, Overrides, Scenario};

use super::dice::Dice;

/// Ways to build a step from smaller ones. A step is an async function of the text before it, and
/// each `@` is another.
const STEPS: [&str; 10] = [
    "async (x) => @(await @(x))",
    "async (x) => (await parallel([@, @, @].map((step) => () => step(x)))).join()",
    "async (x) => (await pipeline([1, 2, 3], @, @)).join()",
    "async (x) => (await Promise.all(((await agent(x + '?', LIST)) ?? []).map(@))).join()",
    "async (x) => { for (let n = 0; n < 3 && budget.remaining() > 500; n++) x = await @(x); return x }",
    "async (x) => Promise.race([@(x), sleep(5000)])",
    "async (x) => sleep(2000).then(@)",
    "async (x) => (@(x).catch(log), x)",
    "async (x) => @(x).catch(@)",
    "async (x) => (await @(x)) ?? Promise.reject(new Error('no answer'))",
];

const PRELUDE: &str = "export const meta = { name: 'trial', description: 'a random script' }
const sleep = (ms) => new Promise((wake) => setTimeout(() => wake('late'), ms))
const LIST = { model: 'model-0', schema: { type: 'array', items: { type: 'string' } } }";

/// Names the roles and models of a trial's experiment, which gives their sizes and gateways.
const TABLES: &str = "model = { model-0 = {}, model-1 = {} }
stand_in.label = { judge.role = 'judge', synth.role = 'synth' }";

pub(super) fn scenario(dice: &mut Dice, models: u32) -> Scenario {
    let depth = dice.whole(1, 3);
    let script = format!("{PRELUDE}\nreturn {}('go')", step(dice, depth, models));
    let tables = Environment::parse(&Source::new("trial.toml", TABLES)).expect("they are valid");
    let overrides = Overrides { gateway: Some(tables), ..Overrides::default() };
    Scenario::parse(&Source::new("trial.js", script), &overrides).expect("every step is valid")
}

fn step(dice: &mut Dice, depth: u32, models: u32) -> String {
    if depth == 0 {
        let (label, phase) = (dice.pick(&["worker", "judge", "synth"]), dice.whole(1, 3));
        let model = dice.whole(0, models - 1);
        let options = format!("label: '{label}', phase: 'p{phase}', model: 'model-{model}'");
        return format!("(async (x) => agent(`On ${{x}}`.slice(0, 200), {{ {options} }}))");
    }
    let parts = dice.pick(&STEPS).split('@').map(str::to_owned);
    let filled = parts.reduce(|code, part| code + &step(dice, depth - 1, models) + &part);
    format!("({})", filled.unwrap_or_default())
}
