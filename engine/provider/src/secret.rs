//! API keys, and keeping them out of any text that a server sends back.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

const MASK: &str = "[redacted]";

/// An API key. It cannot be printed or serialised.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ApiKey(String);

impl ApiKey {
    /// The key without the white space that pasting leaves round it; `None` if it is blank.
    pub fn new(key: &str) -> Option<Self> {
        let key = key.trim();
        (!key.is_empty()).then(|| Self(key.to_owned()))
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }

    /// Local servers are given words such as `none` or `ollama`. Masking those would damage answers.
    fn is_placeholder(&self) -> bool {
        let has_digit = self.0.bytes().any(|byte| byte.is_ascii_digit());
        self.0.len() < if has_digit { 6 } else { 12 }
    }
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(MASK)
    }
}

/// The keys to remove from text. Only exact matches are replaced, never look-alikes.
#[derive(Clone, Debug, Default)]
pub struct Secrets(Arc<[ApiKey]>);

impl FromIterator<ApiKey> for Secrets {
    fn from_iter<I: IntoIterator<Item = ApiKey>>(keys: I) -> Self {
        let mut keys: Vec<_> = keys.into_iter().filter(|key| !key.is_placeholder()).collect();
        // Longest first, in case one key contains another.
        keys.sort_by_key(|key| std::cmp::Reverse(key.0.len()));
        Self(keys.into())
    }
}

impl Secrets {
    /// What stands in place of a key.
    pub const MASK: &str = MASK;

    /// `text` with every key replaced by `[redacted]`.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(Cow::Borrowed(text), |text, key| {
            if text.contains(key.expose()) { text.replace(key.expose(), MASK).into() } else { text }
        })
    }

    /// Whether there is nothing to mask.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn with(&self, key: Option<&ApiKey>) -> Self {
        self.0.iter().chain(key).cloned().collect()
    }

    pub(crate) fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// Masks every string in `value`.
    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|item| self.mask_json(item)),
            _ => {}
        }
    }

    /// The length of the start of `text` that can be shown now: the rest may be half a key.
    pub(crate) fn settled_len(&self, text: &str) -> usize {
        let starts = self.0.iter().filter_map(|key| {
            let key = key.expose().as_bytes();
            let earliest = text.len().saturating_sub(key.len() - 1);
            (earliest..text.len()).find(|&start| key.starts_with(&text.as_bytes()[start..]))
        });
        starts.min().unwrap_or(text.len())
    }
}
