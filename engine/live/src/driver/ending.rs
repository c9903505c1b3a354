//! Stores how a try ended, frees the run, and makes the report.

use std::collections::HashSet;

use fanout_core::{Event, EventKind, Summary};
use fanout_history::{IndexLine, Output};
use fanout_run::source::Product;
use fanout_store::Log;

use super::{Driver, reap};
use crate::{LostWork, Report};

impl Driver<'_> {
    /// Also gives what the run's source has to show.
    pub async fn end(mut self, summary: Summary) -> (Report, Product) {
        // Saving worktrees takes a while, and the last answers must not wait for it.
        self.writer.flush();
        self.directives.clear();
        if let Some(error) = reap(&mut self.tasks, &mut self.findings.unmerged).await {
            std::panic::resume_unwind(error.into_panic());
        }
        let lost_work = self.lost_work().await;
        self.findings.results.sort_by_key(|(agent, ..)| *agent);
        let product = self.coordinator.product(&summary);
        let (final_output, value) = self.output(&product);
        self.store_ending(summary.clone(), &final_output, value.as_deref());
        let Self { run, findings, writer, toolbox, .. } = self;
        let store_error = writer.close().await.err().map(|error| error.to_string());
        if store_error.is_none() {
            toolbox.built_in.forget(&findings.delivered);
        }
        let report = Report {
            id: run.id.to_string(),
            summary,
            final_output,
            value,
            replayed_usage: findings.replayed_usage,
            results: findings.results.into_iter().map(|(_, key, result)| (key, result)).collect(),
            guard_refusals: findings.refusals,
            unmerged: findings.unmerged,
            lost_work,
            store_error,
        };
        (report, product)
    }

    /// The final output, and a script's result as JSON.
    fn output(&self, product: &Product) -> (String, Option<String>) {
        match product {
            Product::Answers(ids) => {
                // A failure leaves nothing that could pass for an answer.
                let ids: HashSet<_> = ids.iter().map(String::as_str).collect();
                let results = self.findings.results.iter();
                let outputs = results.filter(|(_, key, result)| result.ok && ids.contains(&**key));
                (outputs.map(|(.., result)| &*result.text).collect::<Vec<_>>().join("\n\n"), None)
            }
            Product::Value(Some(json)) => {
                let text = serde_json::from_str::<Option<String>>(json);
                (text.map_or_else(|_| json.clone(), Option::unwrap_or_default), Some(json.clone()))
            }
            Product::Value(None) | Product::Plan { .. } => (String::new(), None),
        }
    }

    /// The user's uncommitted work that this try or an earlier one destroyed.
    async fn lost_work(&mut self) -> Vec<LostWork> {
        let (toolbox, is_resumed) = (self.toolbox.clone(), self.coordinator.follows_changes());
        toolbox.built_in.lost_work(is_resumed).await.unwrap_or_else(|error| {
            let kept = "any that there was is kept under refs/fanout/uncommitted";
            let message =
                format!("cannot tell whether uncommitted work was lost ({error}); {kept}");
            let kind = EventKind::Warning { agent: None, message: message.into() };
            self.publish(Event { kind, at: self.now() });
            Vec::new()
        })
    }

    fn store_ending(&mut self, mut summary: Summary, final_output: &str, value: Option<&str>) {
        summary.stop_detail = summary.stop_detail.map(|detail| self.toolbox.shown(&detail).into());
        self.heading.summary = Some(summary);
        self.writer.add(Log::Summary, &self.heading);
        let final_output = self.toolbox.secrets.mask(final_output).into_owned();
        let mut value = value.and_then(|json| json.parse().ok());
        if let Some(value) = &mut value {
            self.toolbox.secrets.mask_json(value);
            self.writer.add(Log::Index, &IndexLine::Returned(final_output.clone()));
        }
        self.writer.add(Log::Output, &Output { final_output, value });
    }
}
