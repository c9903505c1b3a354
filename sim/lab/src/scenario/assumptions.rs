//! What a forecast takes for granted, in words.

use std::collections::BTreeSet;

use fanout_core::ModelSpec;
use fanout_core::plan::{Acceptance, Plan, WORKER};
use fanout_core::source::{nearest, quoted};
use fanout_gateway::{GatewayConfig, Quantity};

use super::{AgentGroup, DEFAULT_MODEL, Scenario, Workload, unplanned};
use crate::DryRun;
use crate::words::{counted, grouped, limits_in_words};

impl Scenario {
    /// Each figure that the user did not give and that the forecast depends on.
    pub fn assumptions(&self) -> Vec<String> {
        let (mut lines, groups) = (self.assumed_gateway(), self.groups());
        if matches!(&self.workload, Workload::Plan(plan) if plan.needs_planning()) {
            lines.push(unplanned::assumption());
        }
        lines.extend(self.assumed_sizes(&groups));
        lines.extend(self.assumed_stops(&groups));
        let models: BTreeSet<_> = groups.iter().filter_map(|group| group.model.as_ref()).collect();
        lines.extend(
            models.into_iter().filter_map(|(model, served)| self.assumed_model(model, served)),
        );
        match &self.workload {
            Workload::Plan(plan) => lines.extend(self.assumed_rejections(plan)),
            Workload::Script(job) => lines.extend(self.assumed_of_script(job.dry_run())),
        }
        lines
    }

    /// The gateway of a worker's model.
    pub fn gateway(&self) -> GatewayConfig {
        let is_stated = self.environment.stated.is_some();
        let name = if is_stated { self.workers_model().name } else { DEFAULT_MODEL.into() };
        self.environment.gateway(&name)
    }

    fn workers_model(&self) -> ModelSpec {
        self.model(self.environment.roles().configure(WORKER).model.as_deref())
    }

    fn assumed_gateway(&self) -> Vec<String> {
        let (table, gateway) = (&self.environment.base.gateway, self.gateway());
        let mut lines = Vec::new();
        if let Some(preset) = table.preset.filter(|_| self.is_gateway_assumed) {
            let (name, limits) = (preset.name, limits_in_words(&gateway));
            let is_changed = limits != limits_in_words(&preset.gateway());
            let yours = if is_changed { " with your stated limits" } else { "" };
            lines.push(format!("gateway: {name}{yours} ({limits}); choose another with --gateway"));
        }
        if !table.gives_speed() || self.is_gateway_assumed {
            let (wait, speed) = (gateway.first_token.time(0.5), gateway.tokens_per_s.count(0.5));
            lines.push(format!(
                "speed: {wait} to the first token, then {speed} tokens a second (medians)"
            ));
        }
        if !self.environment.has_price() || self.is_gateway_assumed {
            let price = self.workers_model().price;
            let price = price.unwrap_or_else(|| self.environment.price(DEFAULT_MODEL));
            let (input, output) = (price.input * 1_000_000, price.output * 1_000_000);
            lines.push(format!("prices: {input} in and {output} out per million tokens"));
        }
        lines
    }

    fn assumed_rejections(&self, plan: &Plan) -> Option<String> {
        let mut checks = plan.agents().map(|agent| &agent.acceptance).chain([&plan.acceptance]);
        let is_assumed = !self.environment.review.is_given()
            && checks.any(|check| !matches!(check, Acceptance::None | Acceptance::Manual));
        let percent = self.environment.rejection().first * 100.0;
        is_assumed.then(|| {
            format!("acceptance turns down {percent:.0}% of answers; set [review] rejection_rate")
        })
    }

    fn assumed_of_script(&self, dry_run: &DryRun) -> Vec<String> {
        let stand_ins = &self.environment.stand_ins;
        let mut lines = stand_ins.in_words(&dry_run.names);
        let counts = &dry_run.agents;
        if let Some((least, most)) = counts.iter().min().zip(counts.iter().max()) {
            let from = if least == most { String::new() } else { format!("{least} to ") };
            let (most, draws) = (counted(most, "agent"), counted(counts.len(), "draw"));
            lines.push(format!("{from}{most} over {draws} of such answers"));
        }
        lines
    }

    /// A line for each role whose forecast rests on a typical size.
    pub(super) fn assumed_sizes(&self, groups: &BTreeSet<AgentGroup>) -> Vec<String> {
        let roles: BTreeSet<&str> = groups.iter().map(|group| &*group.role).collect();
        let line = |role: &str| {
            let any = |test: fn(&AgentGroup) -> bool| {
                groups.iter().any(|it| &*it.role == role && test(it))
            };
            let (stated, sizes) = (self.environment.role_table(role), self.environment.sizes(role));
            let has_turns = any(|group| !group.is_single_call);
            let uses_tools = has_turns && sizes.turns.count(0.999) > 1;
            let tokens =
                |size: &Quantity, what| format!("{} tokens {what}", grouped(size.count(0.5)));
            let figures = [
                (has_turns && stated.turns.is_none())
                    .then(|| counted(sizes.turns.count(0.5), "turn")),
                (any(|group| !group.is_measured) && stated.prompt_tokens.is_none())
                    .then(|| tokens(&sizes.prompt_tokens, "before its prompt")),
                stated.output_tokens.is_none().then(|| tokens(&sizes.output_tokens, "a reply")),
                (uses_tools && stated.tool_time.is_none())
                    .then(|| format!("{} a tool run", sizes.tool_time.time(0.5))),
                (uses_tools && stated.tool_tokens.is_none())
                    .then(|| tokens(&sizes.tool_tokens, "a tool result")),
            ];
            let figures: Vec<String> = figures.into_iter().flatten().collect();
            (!figures.is_empty()).then(|| format!("{role}: {} (medians)", figures.join(", ")))
        };
        roles.into_iter().rev().filter_map(line).collect()
    }

    /// A line for each role that would usually take more turns than it may.
    fn assumed_stops(&self, groups: &BTreeSet<AgentGroup>) -> Vec<String> {
        let with_turns = groups.iter().filter(|group| !group.is_single_call);
        let (names, mut roles): (BTreeSet<&str>, _) =
            (with_turns.map(|it| &*it.role).collect(), self.environment.roles());
        let line = |role: &str| {
            let max_turns = roles.configure(role).max_turns;
            (self.environment.sizes(role).turns.count(0.5) > max_turns.get().into()).then(|| {
                format!("{role}: stopped at {max_turns} turns, as a real run would be; raise the role's max_turns")
            })
        };
        names.into_iter().rev().filter_map(line).collect()
    }

    fn assumed_model(&self, model: &str, served: &str) -> Option<String> {
        if self.is_calibrated || self.environment.model_names().any(|table| table == served) {
            return None;
        }
        let near = nearest(model, self.environment.model_names());
        let hint = near.map(|near| format!("; did you mean {}?", quoted(near))).unwrap_or_default();
        let treatment = match served {
            DEFAULT_MODEL => " is not known, so it shares the default's limits and prices",
            _ if self.model(Some(served)).limits != self.environment.config.limits => return None,
            _ => ": its own price, and limits of its own like the default's",
        };
        Some(format!("model {}{treatment}{hint}", quoted(model)))
    }
}
