//! The `[stand_in]` tables: what a script's agents are assumed to answer.

use std::collections::{BTreeMap, BTreeSet};

use fanout_core::plan::{Roles, WORKER};
use fanout_core::source::{Amount, Problem, Share, quoted};
use fanout_core::{path, set};
use fanout_gateway::Quantity;
use fanout_job::config::Distribution;
use fanout_script::AgentCall;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::quantity::quantity;
use crate::script::StandIn;

/// `[stand_in]`, or one of the tables under its `phase` and `label`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StandIns {
    role: Option<String>,
    array_length: Option<Distribution<Amount>>,
    true_share: Option<Share>,
    dry_share: Option<Share>,
    fields: BTreeMap<String, Value>,
    phase: BTreeMap<String, StandIns>,
    label: BTreeMap<String, StandIns>,
}

impl StandIns {
    /// What holds for one call: its label's table, over its phase's, over the general one.
    pub fn of(&self, call: &AgentCall) -> StandIn {
        let of_phase = matching(&self.phase, call.phase.as_deref().unwrap_or_default());
        layered([self].into_iter().chain(of_phase).chain(matching(&self.label, &call.label)))
    }

    /// Lays the tables of `other` over these.
    pub(super) fn adopt(&mut self, other: Self) {
        self.role = other.role.or(self.role.take());
        self.array_length = other.array_length.or(self.array_length.take());
        self.true_share = other.true_share.or(self.true_share);
        self.dry_share = other.dry_share.or(self.dry_share);
        self.fields.extend(other.fields);
        self.phase.extend(other.phase);
        self.label.extend(other.label);
    }

    pub(super) fn problems(&self, roles: &Roles) -> Vec<Problem> {
        let mut problems = Vec::new();
        let inner =
            self.overrides().map(|(kind, name, table)| (path!["stand_in", kind, name], table));
        for (path, table) in [(path!["stand_in"], self)].into_iter().chain(inner) {
            if let Some(role) = table.role.as_ref().filter(|role| roles.get(role).is_none()) {
                problems.push(roles.unknown(role, [path.clone(), path!["role"]].concat()));
            }
            if path.len() > 1 && table.overrides().next().is_some() {
                let message = "`phase` and `label` tables do not nest";
                problems.push(Problem::new(path, message, "put each under [stand_in]"));
            }
        }
        problems
    }

    /// The figures in force, and each override, given the labels and phases that the script uses.
    pub(super) fn in_words(&self, names: &BTreeSet<(String, Option<String>)>) -> Vec<String> {
        let general = layered([self]);
        let dry = general.dry_share * 100.0;
        let mut lines = vec![
            format!("stand-in answers: {}; change them in [stand_in]", figures(&general)),
            format!("that {dry:.0}% of a loop's rounds after the second find nothing"),
        ];
        if general.lone_agents_pass {
            lines.push("that an agent which runs alone seldom reports an error".into());
        }
        lines.extend(self.overrides().map(|(kind, pattern, table)| {
            let fits = |(label, phase): &(String, Option<String>)| {
                let name = if kind == "label" { Some(label) } else { phase.as_ref() };
                name.is_some_and(|name| matches(pattern, name))
            };
            let (stand_in, pattern) = (layered([self, table]), quoted(pattern));
            match names.iter().any(fits) {
                true => {
                    format!("for {kind} {pattern}: role {}, {}", stand_in.role, figures(&stand_in))
                }
                false => format!("nothing for {kind} {pattern}: no agent was seen to have it"),
            }
        }));
        lines
    }

    fn overrides(&self) -> impl Iterator<Item = (&'static str, &str, &Self)> {
        let kinds = [("phase", &self.phase), ("label", &self.label)];
        kinds.into_iter().flat_map(|(kind, tables)| {
            tables.iter().map(move |(name, table)| (kind, &**name, table))
        })
    }
}

impl Default for StandIn {
    fn default() -> Self {
        Self {
            role: WORKER.to_owned(),
            array_length: Quantity::uniform(1.5, 5.499),
            true_share: 0.7,
            dry_share: 0.6,
            lone_agents_pass: true,
            fields: BTreeMap::new(),
        }
    }
}

fn layered<'a>(tables: impl IntoIterator<Item = &'a StandIns>) -> StandIn {
    let mut stand_in = StandIn::default();
    for table in tables {
        set(&mut stand_in.role, table.role.clone());
        set(&mut stand_in.array_length, table.array_length.as_ref().map(quantity));
        set(&mut stand_in.true_share, table.true_share.map(|share| share.0));
        set(&mut stand_in.dry_share, table.dry_share.map(|share| share.0));
        stand_in.lone_agents_pass &= table.true_share.is_none() && table.array_length.is_none();
        stand_in.fields.extend(table.fields.clone());
    }
    stand_in
}

fn figures(stand_in: &StandIn) -> String {
    let items = match [0.05, 0.95].map(|share| stand_in.array_length.count(share)) {
        [least, most] if least == most => least.to_string(),
        [least, most] => format!("{least} to {most}"),
    };
    format!("arrays of {items} items, {:.0}% of booleans true", stand_in.true_share * 100.0)
}

/// The tables whose pattern fits `name`, the most exact last.
fn matching<'a>(
    tables: &'a BTreeMap<String, StandIns>,
    name: &str,
) -> impl Iterator<Item = &'a StandIns> {
    let mut found: Vec<_> = tables.iter().filter(|(pattern, _)| matches(pattern, name)).collect();
    found.sort_by_key(|(pattern, _)| (!pattern.contains('*'), pattern.len()));
    found.into_iter().map(|(_, table)| table)
}

/// Letter case aside, with `*` for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.to_lowercase(), name.to_lowercase());
    let mut parts = pattern.split('*');
    let after_first = name.strip_prefix(parts.next().unwrap_or_default());
    let Some(last) = parts.next_back() else { return after_first == Some("") };
    let after_middle = after_first
        .and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    after_middle.is_some_and(|rest| rest.ends_with(last))
}
