//! Keeps stand-in answers, since every setting of a sweep asks for the same ones.

use std::collections::HashMap;
use std::sync::{PoisonError, RwLock};

const MAX_BYTES: usize = 32 << 20;

/// All that an answer depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct AnswerKey {
    pub seed: u64,
    pub draw: u64,
    /// Digests of the call's key, label and phase.
    pub names: [u64; 3],
    pub round: u32,
    pub is_alone: bool,
    pub tokens: u64,
}

#[derive(Debug, Default)]
pub(crate) struct AnswerCache(RwLock<Kept>);

#[derive(Debug, Default)]
struct Kept {
    answers: HashMap<AnswerKey, String>,
    bytes: usize,
}

impl AnswerCache {
    /// The answer kept for `key`, or else a new one. A sweep soon moves on to other seeds,
    /// so old answers make room for new.
    pub(super) fn get_or_insert_with(
        &self,
        key: AnswerKey,
        make: impl FnOnce() -> String,
    ) -> String {
        let kept = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = kept.answers.get(&key) {
            return answer.clone();
        }
        drop(kept);
        let answer = make();
        let mut kept = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if kept.bytes > MAX_BYTES {
            *kept = Kept::default();
        }
        kept.bytes += answer.len() + size_of::<(AnswerKey, String)>();
        kept.answers.insert(key, answer.clone());
        answer
    }
}
