//! From calls to the scenario that explains them.

mod gateway;
mod limits;
mod price;
mod role;
mod sample;
mod speed;
mod timeline;
mod waiting;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fanout_core::plan::WORKER;
use fanout_core::source::Diagnostics;
use fanout_core::{Price, Settings};
use fanout_lab::Environment;
use fanout_lab::words::{counted, grouped};
use serde_json::Value;

use self::role::Agents;
use crate::evidence::{Evidence, LoggedCall, MAIN, conversations};
use crate::writer::ScenarioWriter;

/// Past this many, roles and models are not kinds but names, and the rarest join the commonest.
const MOST_TABLES: usize = 20;
/// The most agents in one of the scenario's own phases.
const MOST_AGENTS: usize = 10_000;

/// A fitted scenario.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Calibration {
    /// Its TOML.
    pub scenario: String,
    /// What makes it less than it seems, a sentence or two each.
    pub warnings: Vec<String>,
    values: Value,
}

impl Calibration {
    /// Its gateways, prices and roles.
    pub fn environment(&self) -> Result<Environment, Diagnostics> {
        Environment::from_value(&self.values)
    }
}

impl Evidence {
    /// The scenario that explains the calls; `None` if none was answered.
    pub fn fit(&self, list_price: fn(&str) -> Option<Price>) -> Option<Calibration> {
        let roles = Some(self.roles()).filter(|roles| !roles.is_empty())?;
        let models = self.models();
        let mut writer = ScenarioWriter::default();
        writer.comment(
            "Written by `fanout calibrate`. Pass it as --gateway to forecast a job. Its sources:",
        );
        self.readings().iter().take(MOST_TABLES).for_each(|reading| writer.comment(reading));
        if let Some(others @ 1..) = self.readings().len().checked_sub(MOST_TABLES) {
            writer.comment(format_args!("and {others} more"));
        }
        writer.comment(
            "`n` is the independent samples behind a value. Forecasts widen their ranges by it.",
        );
        write_workload(&mut writer, &roles);

        for agents in &roles {
            writer.table(&["role", agents.role]);
            agents.write(&mut writer, &self.unfinished);
            let own =
                by_count(agents.calls().map(|call| (call.model.as_deref(), call))).swap_remove(0);
            if let (Some(model), calls) = own
                && models[1..].iter().any(|(name, _)| *name == Some(model))
            {
                writer.set("model", model, counted(calls.len(), "call"));
            }
        }
        let mut warnings = Vec::new();
        for (rank, (model, calls)) in models.iter().enumerate() {
            let prefix =
                model.filter(|_| rank > 0).map_or(Vec::new(), |model| vec!["model", model]);
            writer.table(&[&prefix[..], &["gateway"]].concat());
            if let Some(model) = model.filter(|_| rank == 0) {
                writer.comment(format_args!("As {model} was served"));
            }
            warnings.extend(gateway::write(&mut writer, calls, rank > 0));
            writer.table(&[&prefix[..], &["price"]].concat());
            price::write(&mut writer, calls, model.and_then(list_price));
        }
        if let [(Some(first), _), _, ..] = models[..] {
            // Its name may be part of another's, which an agent that names it would otherwise get.
            writer.table(&["model", first]);
            writer.comment("As [gateway] and [price]");
        }
        let (scenario, values) = writer.finish();
        Some(Calibration { scenario, warnings, values })
    }

    /// In the order in which each first answered.
    fn roles(&self) -> Vec<Agents<'_>> {
        let has_sub_agents =
            self.calls.iter().any(|call| call.is_answered() && call.role.is_none());
        let mut roles: Vec<Agents<'_>> = Vec::new();
        for turns in conversations(&self.calls) {
            let calls: Vec<&LoggedCall> =
                turns.into_iter().map(|index| &self.calls[index]).collect();
            let role = calls[0]
                .role
                .as_deref()
                .filter(|&role| role != MAIN || has_sub_agents)
                .unwrap_or(WORKER);
            match roles
                .iter()
                .position(|agents| agents.role == role)
                .or((roles.len() >= MOST_TABLES).then_some(0))
            {
                Some(place) => roles[place].conversations.push(calls),
                None => roles.push(Agents { role, conversations: vec![calls] }),
            }
        }
        roles
    }

    /// The busiest first. It also takes the calls that name no model.
    fn models(&self) -> Vec<(Option<&str>, Vec<&LoggedCall>)> {
        let answered = self.calls.iter().filter(|call| call.is_answered() && call.model.is_some());
        let named = by_count(answered.map(|call| (call.model.as_deref(), call)));
        let mut models: Vec<_> =
            named.into_iter().take(MOST_TABLES).map(|(model, _)| (model, Vec::new())).collect();
        if models.is_empty() {
            models.push((None, Vec::new()));
        }
        for call in &self.calls {
            let place = models.iter().position(|(model, _)| *model == call.model.as_deref());
            models[place.unwrap_or(0)].1.push(call);
        }
        models
    }
}

/// A job of the size that was seen, so that the scenario can also be simulated as it stands.
fn write_workload(writer: &mut ScenarioWriter, roles: &[Agents<'_>]) {
    let size = |agents: &Agents<'_>| agents.conversations.len().min(MOST_AGENTS);
    for (number, agents) in roles.iter().enumerate() {
        writer.phase(agents.role);
        let seen = counted(grouped(agents.conversations.len() as u64), "agent");
        writer.set("agents", size(agents), format_args!("{seen} seen"));
        if let Some(inputs) = agents.inputs().filter(|_| number > 0) {
            writer.set("inputs", inputs, seen);
        }
    }
    let total: usize = roles.iter().map(size).sum();
    if total > Settings::default().agent_limit() as usize {
        writer.table(&["engine"]);
        writer.set("max_agents", total, counted(grouped(total as u64), "agent"));
    }
}

/// Groups by key, the largest group first.
fn by_count<K: Ord, T>(items: impl Iterator<Item = (K, T)>) -> Vec<(K, Vec<T>)> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    items.for_each(|(key, item)| groups.entry(key).or_default().push(item));
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, items)| Reverse(items.len()));
    groups
}
