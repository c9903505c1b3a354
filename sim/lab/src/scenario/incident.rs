//! A `[[gateway.incident]]` table.

use fanout_core::Micros;
use fanout_core::source::{Amount, Share, Time};
use fanout_gateway::{Incident, IncidentKind};
use schemars::JsonSchema;
use serde::Deserialize;

/// An HTTP status of a failure that has nothing to do with limits.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "u16")]
#[schemars(with = "u16", inline)]
pub(super) struct Status(pub u16);

impl TryFrom<u16> for Status {
    type Error = &'static str;

    fn try_from(status: u16) -> Result<Self, Self::Error> {
        match status {
            400 | 401 | 403 | 404 | 422 | 500..600 => Ok(Self(status)),
            _ => Err("the status must be 400, 401, 403, 404, 422, or from 500 to 599"),
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "IncidentKeys")]
#[schemars(with = "IncidentKeys")]
pub(super) struct IncidentTable(pub Incident);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct IncidentKeys {
    kind: KindName,
    at: Option<Time>,
    lasts: Option<Time>,
    factor: Option<Amount>,
    share: Option<Share>,
    status: Option<Status>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum KindName {
    Outage,
    Disconnect,
    Slow,
    Neighbour,
    Quota,
    Credit,
}

impl TryFrom<IncidentKeys> for IncidentTable {
    type Error = &'static str;

    fn try_from(keys: IncidentKeys) -> Result<Self, Self::Error> {
        let kind = match (keys.kind, keys.factor, keys.share) {
            (KindName::Outage, None, None) => {
                IncidentKind::Outage { status: keys.status.map_or(503, |status| status.0) }
            }
            _ if keys.status.is_some() => return Err("only `outage` takes a `status`"),
            (KindName::Disconnect, None, None) => IncidentKind::Disconnect,
            (KindName::Credit, None, None) => IncidentKind::Credit,
            (KindName::Quota, None, None) => IncidentKind::Quota,
            (KindName::Slow, Some(Amount(factor)), None) if factor > 0.0 => {
                IncidentKind::Slow { factor }
            }
            (KindName::Neighbour, None, Some(Share(share))) => IncidentKind::Neighbour { share },
            (KindName::Slow, ..) => {
                return Err("a `slow` incident takes a `factor` above zero, and no `share`");
            }
            (KindName::Neighbour, ..) => {
                return Err("a `neighbour` incident takes a `share`, and no `factor`");
            }
            _ => return Err("only `slow` takes a `factor`, and only `neighbour` a `share`"),
        };
        let at = keys.at.map_or(Micros::ZERO, |at| at.0);
        Ok(Self(Incident { at, lasts: keys.lasts.map_or(Micros::NEVER, |lasts| lasts.0), kind }))
    }
}
