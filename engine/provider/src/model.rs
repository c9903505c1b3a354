//! How users name a model, and what that means on the wire.

use std::fmt;

use fanout_core::CacheRates;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use crate::{ModelInfo, SetupError};

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(Display, EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = SetupError, parse_err_fn = unknown_api)]
pub enum Api {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Chat Completions, which most compatible servers speak.
    OpenAi,
    /// OpenAI Responses.
    #[serde(rename = "openai-responses")]
    #[strum(serialize = "openai-responses")]
    OpenAiResponses,
}

impl Api {
    /// Every format.
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::OpenAi, Self::OpenAiResponses];

    /// The environment variable that holds the provider's key.
    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::OpenAi | Self::OpenAiResponses => "OPENAI_API_KEY",
        }
    }

    /// The provider's own server.
    pub fn default_base_url(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi | Self::OpenAiResponses => "https://api.openai.com/v1",
        }
    }

    /// What the cache is taken to cost on a model whose prices are not listed. OpenAI's discount
    /// differs by model, so it is the smallest of them.
    pub fn cache_rates(self) -> CacheRates {
        CacheRates { read: if self == Self::Anthropic { 0.1 } else { 0.5 }, write: 1.25 }
    }

    fn same_provider(self, other: Self) -> bool {
        (self == Self::Anthropic) == (other == Self::Anthropic)
    }
}

fn unknown_api(text: &str) -> SetupError {
    SetupError::UnknownApi(text.to_owned())
}

/// How hard a model thinks, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = SetupError, parse_err_fn = unknown_effort)]
#[allow(missing_docs)]
pub enum Effort {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

impl Effort {
    /// The highest of `supported` (least first) that is no higher than this, or else the least.
    fn lowered_to(self, supported: &[Self]) -> Option<Self> {
        supported.iter().rfind(|&&effort| effort <= self).or(supported.first()).copied()
    }
}

fn unknown_effort(text: &str) -> SetupError {
    SetupError::UnknownEffort(text.to_owned())
}

/// A model as a user writes it: `[provider/]model[:effort]`.
///
/// A prefix that is no provider and a suffix that is no effort belong to the name, as in
/// `meta-llama/Llama-3.1-8B` and `qwen3:8b`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModelName {
    /// The prefix, if there is one.
    pub provider: Option<Api>,
    /// The name. It is empty in a bare `:high`, which only changes the effort.
    pub name: String,
    /// The suffix, if there is one.
    pub effort: Option<Effort>,
}

impl ModelName {
    /// Splits `text` into its parts.
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        let suffix = text.rsplit_once(':').and_then(|(rest, end)| Some((rest, end.parse().ok()?)));
        let (text, effort) = suffix.map_or((text, None), |(rest, effort)| (rest, Some(effort)));
        let prefix =
            text.split_once('/').and_then(|(start, rest)| Some((start.parse().ok()?, rest)));
        let (provider, name) = prefix.map_or((None, text), |(api, rest)| (Some(api), rest));
        Self { provider, name: name.to_owned(), effort }
    }

    /// The parts of a setting, which are all empty if it is not set.
    pub fn of(setting: &Option<String>) -> Self {
        Self::parse(setting.as_deref().unwrap_or_default())
    }

    /// What every way of writing one model has in common: its full, bare name in lower case.
    pub fn identity(text: &str) -> String {
        let name = Self::parse(text).name.to_lowercase();
        ModelInfo::aliased(&name).map_or(name, |info| info.name.to_owned())
    }

    /// This model, with what it leaves out taken from `fallback`.
    pub fn or(self, fallback: &Self) -> Self {
        let effort = self.effort.or(fallback.effort);
        Self { effort, ..if self.name.is_empty() { fallback.clone() } else { self } }
    }

    /// The model on its provider's own server. `api` is the user's choice of format, if any.
    ///
    /// `sonnet`, `haiku` and `opus` mean the newest of each. OpenAI's models default to the
    /// Responses API, since Chat Completions refuses tools and reasoning together.
    pub fn on_provider(&self, api: Option<Api>) -> Result<Model, SetupError> {
        let name = ModelInfo::aliased(&self.name).map_or(self.name.as_str(), |info| info.name);
        let api = match (self.provider.or_else(|| provider_of(name)), api) {
            (Some(provider), Some(api)) if provider.same_provider(api) => api,
            (Some(Api::OpenAi), _) => Api::OpenAiResponses,
            (Some(api), _) | (None, Some(api)) => api,
            (None, None) => return Err(SetupError::UnknownProvider(self.name.clone())),
        };
        Model::new(api, name, self.effort)
    }

    /// The model on a server that the user named. `api` is the user's choice of format, if any.
    ///
    /// A prefix naming another provider than `api` is sent as part of the name, since that is how
    /// routers list their models.
    pub fn on_compatible_server(&self, api: Option<Api>) -> Result<Model, SetupError> {
        match (self.provider, api) {
            (Some(provider), Some(api)) if !provider.same_provider(api) => {
                Model::new(api, &format!("{provider}/{}", self.name), self.effort)
            }
            (provider, api) => {
                let api = api.or(provider).or_else(|| provider_of(&self.name));
                Model::new(api.unwrap_or(Api::OpenAi), &self.name, self.effort)
            }
        }
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.provider.iter().try_for_each(|api| write!(formatter, "{api}/"))?;
        formatter.write_str(&self.name)?;
        self.effort.iter().try_for_each(|effort| write!(formatter, ":{effort}"))
    }
}

fn provider_of(name: &str) -> Option<Api> {
    let name = name.to_ascii_lowercase();
    match name.as_bytes() {
        [b'o', b'1'..=b'9', ..] => Some(Api::OpenAi),
        _ if name.starts_with("gpt-") => Some(Api::OpenAi),
        _ => name.starts_with("claude-").then_some(Api::Anthropic),
    }
}

/// A model as it is asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The format to speak.
    pub api: Api,
    /// The name sent to the server.
    pub name: String,
    /// The effort really used; `None` leaves it to the server.
    pub effort: Option<Effort>,
    /// What the built-in table knows of it.
    pub info: Option<&'static ModelInfo>,
}

impl Model {
    /// The model `name`, with `effort` lowered to what it supports.
    pub fn new(api: Api, name: &str, effort: Option<Effort>) -> Result<Self, SetupError> {
        // What every server that takes an effort understands.
        const COMMON: &[Effort] = &[Effort::Off, Effort::Low, Effort::Medium, Effort::High];
        if name.is_empty() {
            return Err(SetupError::NoModel);
        }
        let info = ModelInfo::of(name);
        let effort =
            effort.and_then(|effort| effort.lowered_to(info.map_or(COMMON, |i| i.efforts)));
        Ok(Self { api, name: name.to_owned(), effort, info })
    }
}

impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)?;
        self.effort.map_or(Ok(()), |effort| write!(formatter, ":{effort}"))
    }
}
