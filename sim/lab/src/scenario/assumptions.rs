//! What a forecast takes for granted, in words.

use std::collections::BTreeSet;

use fanout_core::plan::{Acceptance, PLANNER, Plan, WORKER};
use fanout_core::source::{nearest, quoted};
use fanout_gateway::Quantity;

use super::{DEFAULT_MODEL, Scenario, Workload, unplanned};
use crate::DryRun;
use crate::words::{counted, grouped, limits_in_words};

impl Scenario {
    /// Each figure that the user did not give and that the forecast depends on.
    pub fn assumptions(&self) -> Vec<String> {
        let mut lines = self.assumed_gateway();
        match &self.workload {
            Workload::Plan(plan) if plan.needs_planning() => {
                lines.push(unplanned::assumption());
                lines.extend(self.assumed_sizes(PLANNER));
                lines.extend(self.assumed_of_plan(&unplanned::typical_plan(plan)));
            }
            Workload::Plan(plan) => lines.extend(self.assumed_of_plan(plan)),
            Workload::Script(job) => lines.extend(self.assumed_of_script(job.dry_run())),
        }
        lines
    }

    fn assumed_gateway(&self) -> Vec<String> {
        let (table, gateway) =
            (&self.environment.base.gateway, self.environment.gateway(DEFAULT_MODEL));
        let mut lines = Vec::new();
        if let Some(preset) = table.preset.filter(|_| self.is_gateway_assumed) {
            let (name, limits) = (preset.name, limits_in_words(&gateway));
            lines.push(format!("gateway: {name} ({limits}); choose another with --gateway"));
        }
        if !table.gives_speed() || self.is_gateway_assumed {
            let (wait, speed) = (gateway.first_token.time(0.5), gateway.tokens_per_s.count(0.5));
            lines.push(format!(
                "speed: {wait} to the first token, then {speed} tokens a second (medians)"
            ));
        }
        if !self.environment.has_price() || self.is_gateway_assumed {
            let model = self.environment.roles().configure(WORKER).model.clone();
            let price = self.model(model.as_deref()).price;
            let price = price.unwrap_or_else(|| self.environment.price(DEFAULT_MODEL));
            let (input, output) = (price.input * 1_000_000, price.output * 1_000_000);
            lines.push(format!("prices: {input} in and {output} out per million tokens"));
        }
        lines
    }

    fn assumed_of_plan(&self, plan: &Plan) -> Vec<String> {
        let roles = self.environment.roles();
        let used: BTreeSet<&str> = plan.agents().map(|agent| agent.role()).collect();
        let models: BTreeSet<String> =
            plan.agents().filter_map(|agent| roles.of(agent).model).collect();
        let mut lines: Vec<String> =
            used.into_iter().rev().flat_map(|role| self.assumed_sizes(role)).collect();
        lines.extend(models.iter().filter_map(|model| self.assumed_model(model)));
        let mut checks = plan.agents().map(|agent| &agent.acceptance).chain([&plan.acceptance]);
        if !self.environment.review.is_given()
            && checks.any(|check| !matches!(check, Acceptance::None | Acceptance::Manual))
        {
            let percent = self.environment.rejection().first * 100.0;
            lines.push(format!(
                "acceptance turns down {percent:.0}% of answers; set [review] rejection_rate"
            ));
        }
        lines
    }

    fn assumed_of_script(&self, dry_run: &DryRun) -> Vec<String> {
        let stand_ins = &self.environment.stand_ins;
        let mut lines: Vec<_> =
            stand_ins.roles().into_iter().flat_map(|role| self.assumed_sizes(role)).collect();
        lines.extend(dry_run.models.iter().filter_map(|model| self.assumed_model(model)));
        lines.extend(stand_ins.in_words(&dry_run.names));
        let counts = &dry_run.agents;
        if let Some((least, most)) = counts.iter().min().zip(counts.iter().max()) {
            let from = if least == most { String::new() } else { format!("{least} to ") };
            let (most, draws) = (counted(most, "agent"), counted(counts.len(), "draw"));
            lines.push(format!("{from}{most} over {draws} of such answers"));
        }
        lines
    }

    fn assumed_sizes(&self, role: &str) -> Vec<String> {
        let (sizes, gaps) = self.environment.sizes_and_gaps(role);
        let tokens = |size: &Quantity, what| format!("{} tokens {what}", grouped(size.count(0.5)));
        let figure = |key: &&str| match *key {
            "turns" => counted(sizes.turns.count(0.5), "turn"),
            "prompt_tokens" => tokens(&sizes.prompt_tokens, "before its prompt"),
            "output_tokens" => tokens(&sizes.output_tokens, "a reply"),
            "tool_time" => format!("{} a tool run", sizes.tool_time.time(0.5)),
            _ => tokens(&sizes.tool_tokens, "a tool result"),
        };
        let mut lines = Vec::new();
        if !gaps.is_empty() {
            let figures: Vec<String> = gaps.iter().map(figure).collect();
            lines.push(format!("{role}: {} (medians)", figures.join(", ")));
        }
        let max_turns = self.environment.roles().configure(role).max_turns;
        if sizes.turns.count(0.5) > max_turns.get().into() {
            lines.push(format!("{role}: stopped at {max_turns} turns, as a real run would be; raise the role's max_turns"));
        }
        lines
    }

    fn assumed_model(&self, model: &str) -> Option<String> {
        if self.environment.model_table(model).is_some() {
            return None;
        }
        let near = nearest(model, self.environment.model_names());
        let hint = near.map(|near| format!("; did you mean {}?", quoted(near))).unwrap_or_default();
        let treatment = match &*self.model(Some(model)).name {
            DEFAULT_MODEL => " has no [model] table, so it shares the default's limits and prices",
            _ => ": its own price, and limits of its own like the default's",
        };
        Some(format!("model {}{treatment}{hint}", quoted(model)))
    }
}
