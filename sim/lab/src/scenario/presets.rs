//! Built-in gateways, and the typical figures that fill a scenario's gaps.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fanout_core::source::{Document, Source};
use fanout_core::{LongContext, Price, PriceTable};
use fanout_gateway::GatewayConfig;
use fanout_job::config::RoleTable;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};

use super::gateway::GatewayTable;
use super::review::ReviewTable;

/// A named gateway with its prices.
#[derive(Debug)]
pub struct Preset {
    /// What `preset` and `--gateway` call it.
    pub name: &'static str,
    /// What it stands for.
    pub summary: &'static str,
    /// Where its figures come from.
    pub source: &'static str,
    /// When the source said so.
    pub date: &'static str,
    /// The figures that no source gives.
    pub assumed: &'static str,
    /// Its prices, unless they depend on the model behind it.
    pub price: Option<Price>,
    layers: [&'static GatewayTable; 2],
}

/// Presets that differ only in their limits.
#[derive(Deserialize)]
struct Family {
    source: String,
    date: String,
    assumed: String,
    gateway: GatewayTable,
    #[serde(default)]
    price: PriceTable,
    long_context: Option<LongContext>,
    preset: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    name: String,
    summary: String,
    date: Option<String>,
    #[serde(default)]
    gateway: GatewayTable,
}

/// What is assumed wherever a scenario is silent.
#[derive(Deserialize)]
pub(super) struct Typical {
    /// The preset of a bare plan or script.
    pub preset: String,
    pub gateway: GatewayTable,
    pub price: PriceTable,
    pub review: ReviewTable,
    pub role: BTreeMap<String, RoleTable>,
}

pub(super) static TYPICAL: LazyLock<Typical> =
    LazyLock::new(|| embedded(include_str!("typical.toml")));

#[derive(Deserialize)]
struct Families {
    family: Vec<Family>,
}

static FAMILIES: LazyLock<Families> = LazyLock::new(|| embedded(include_str!("presets.toml")));

fn embedded<T: DeserializeOwned>(text: &str) -> T {
    let document = Document::toml(&Source::new("built-in", text));
    document.and_then(Document::into_value).expect("built-in files are valid")
}

/// A gateway with no limits, at a typical speed.
pub(super) fn typical_gateway() -> GatewayConfig {
    let mut config = GatewayConfig::default();
    TYPICAL.gateway.apply(&mut config);
    config
}

impl Preset {
    /// Every preset.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Preset>> = LazyLock::new(|| {
            let members = |family: &'static Family| {
                family.preset.iter().map(move |member| Preset::new(family, member))
            };
            FAMILIES.family.iter().flat_map(members).collect()
        });
        &ALL
    }

    /// The preset of this name, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
    }

    fn new(family: &'static Family, member: &'static Member) -> Self {
        let long_context = family.long_context;
        Self {
            name: &member.name,
            summary: &member.summary,
            source: &family.source,
            date: member.date.as_ref().unwrap_or(&family.date),
            assumed: &family.assumed,
            layers: [&family.gateway, &member.gateway],
            price: family.price.over(None).map(|price| Price { long_context, ..price }),
        }
    }

    /// Its gateway.
    pub fn gateway(&self) -> GatewayConfig {
        let mut config = typical_gateway();
        self.layers.iter().for_each(|layer| layer.apply(&mut config));
        config
    }
}

impl<'de> Deserialize<'de> for &'static Preset {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static NAMES: LazyLock<Vec<&str>> =
            LazyLock::new(|| Preset::all().iter().map(|preset| preset.name).collect());
        let name = String::deserialize(deserializer)?;
        Preset::named(&name).ok_or_else(|| de::Error::unknown_variant(&name, &NAMES))
    }
}
