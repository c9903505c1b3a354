//! All that outlives a process: the store, the gateway, and what was done to the user's files.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use fanout_core::{Micros, Usd};
use fanout_gateway::{Gateway, GatewayConfig, Quantity};
use fanout_run::Attempt;
use fanout_run::journal::{History, Record, Undoing};
use fanout_tools::Claim;

use super::jobs::{Job, PRICE};
use crate::trial::dice::Dice;

pub(super) struct World {
    pub now: Micros,
    pub gateway: Gateway,
    pub calls: u64,
    pub attempts: u32,
    stored: Vec<Record>,
    pub unstored: VecDeque<Record>,
    isolated: BTreeSet<Arc<str>>,
    /// The worktrees whose changes have arrived, by agent.
    merged: BTreeMap<Arc<str>, BTreeSet<String>>,
    compensated: BTreeSet<Arc<str>>,
}

impl World {
    pub fn new(job: &Job) -> Self {
        let mut config = GatewayConfig {
            first_token: Quantity::uniform(0.1, 3.0),
            bills_abandoned: true,
            ..GatewayConfig::default()
        };
        config.per_minute.requests = job.rpm;
        let (now, calls, attempts, stored, unstored, isolated, merged, compensated) =
            Default::default();
        let gateway = Gateway::new(config);
        Self { now, gateway, calls, attempts, stored, unstored, isolated, merged, compensated }
    }

    /// The journal, read back from its text.
    pub fn history(&self) -> History {
        let line = |record| serde_json::to_string(record).unwrap() + "\n";
        History::parse(&self.stored.iter().map(line).collect::<String>()).unwrap()
    }

    pub fn store_all(&mut self) {
        self.stored.extend(self.unstored.drain(..));
    }

    /// A process that dies may have stored any number of its last records.
    pub fn store_some(&mut self, dice: &mut Dice) {
        self.unstored.truncate(dice.whole(0, self.unstored.len() as u32) as usize);
        self.store_all();
    }

    pub fn billed(&self) -> Usd {
        PRICE.cost(self.gateway.ledger().usage)
    }

    /// An agent's first attempt in a try repeats nothing that earlier tries stored.
    pub fn check_start(&mut self, attempt: &Attempt) {
        let key = &attempt.key;
        if attempt.instructions.isolated {
            self.isolated.insert(key.clone());
        }
        let (mut messages, mut is_cut_off, mut is_answered) = (0, false, false);
        for record in &self.stored {
            match record {
                Record::Turns(turns) if turns.header.agent == *key => {
                    messages = turns.checkpoint.kept + turns.checkpoint.messages.len();
                    is_cut_off = false;
                }
                Record::Acting { agent, .. } if agent == key => is_cut_off = true,
                Record::Answer(answer)
                | Record::Submitted(answer)
                | Record::Finished { answer, .. }
                    if answer.agent == *key =>
                {
                    (messages, is_answered) = (0, true);
                }
                Record::Rejected { agent } if agent == key => is_answered = false,
                _ => {}
            }
        }
        assert!(!is_answered, "the stored answer of {key} is bought again");
        let expected = if is_cut_off && attempt.instructions.isolated { 0 } else { messages };
        let saved = attempt.saved.as_ref();
        assert_eq!(saved.map_or(0, |it| it.messages.len()), expected, "the turns of {key}");
        assert!(saved.is_none_or(|it| it.cut_off.is_empty() != is_cut_off), "the doubt of {key}");
    }

    /// Tools write only once the journal says that they are about to.
    pub fn check_write(&self, key: &Arc<str>) {
        let is_acting =
            |record: &Record| matches!(record, Record::Acting { agent, .. } if agent == key);
        let is_stored = self.stored.iter().any(is_acting) && !self.unstored.iter().any(is_acting);
        assert!(is_stored, "{key} writes ahead of the journal");
    }

    pub fn merge(&mut self, key: Arc<str>, claim: &Claim) {
        let is_its =
            |record: &Record| matches!(record, Record::Finished { claim: it, .. } if it == claim);
        assert!(self.stored.iter().any(is_its), "{key} is merged ahead of the journal");
        let merged = self.merged.entry(key.clone()).or_default();
        merged.insert(claim.name.clone());
        assert_eq!(merged.len(), 1, "the changes of {key} arrive twice");
    }

    pub fn check_merges<'a>(&self, done: impl Iterator<Item = &'a Arc<str>>) {
        let isolated = done.filter(|key| self.isolated.contains(*key));
        assert_eq!(Vec::from_iter(isolated), Vec::from_iter(self.merged.keys()), "what arrived");
    }

    pub fn compensate(&mut self, key: Arc<str>) {
        let begun = Record::Compensation { agent: key.clone(), progress: Undoing::Begun };
        assert!(self.stored.contains(&begun), "{key} is undone ahead of the journal");
        assert!(self.compensated.insert(key.clone()), "{key} is undone twice");
    }
}
