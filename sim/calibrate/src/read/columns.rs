//! What a column holds, by its name.

/// What a table can tell about a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Input,
    Output,
    /// Cached tokens that are part of the input.
    Cached,
    /// Anthropic's count of cached tokens, which its `input_tokens` leaves out.
    CacheRead,
    CacheWrite,
    MaxTokens,
    Start,
    FirstTokenAt,
    End,
    FirstToken,
    Duration,
    ToolTime,
    RetryAfter,
    Status,
    Error,
    Cost,
    Id,
    Agent,
    Role,
    Model,
    /// Whether a proxy answered from its own cache, without calling the model.
    ProxyHit,
    /// How often the client repeated the call.
    Retries,
    /// How many calls a row of totals sums up.
    Requests,
    /// The day, hour or minute that it covers.
    Period,
    /// Anything else, such as the API key by which a report splits its totals.
    Other,
}

/// Names without case or punctuation. For a label, such as the agent, the first one found counts.
const NAMES: &[(Field, &str)] = &[
    (
        Field::Input,
        "inputtokens prompttokens numberinputtokens numinputtokens contexttokens inputlength tokensin requesttokens prompttokencount inputtokencount",
    ),
    (
        Field::Output,
        "outputtokens completiontokens numberoutputtokens numoutputtokens generatedtokens outputlength tokensout responsetokens candidatestokencount outputtokencount",
    ),
    (Field::Cached, "cachedtokens tokenscached cachedinputtokens inputcachedtokens"),
    (Field::CacheRead, "cachereadinputtokens cachereadtokens"),
    (Field::CacheWrite, "cachecreationinputtokens cachecreationtokens cachewritetokens"),
    (Field::MaxTokens, "maxtokens maxoutputtokens maxcompletiontokens"),
    (
        Field::Start,
        "starttime startedat startingat start requesttime timestamp createdat created datetime time ts",
    ),
    (Field::FirstTokenAt, "completionstarttime firsttokenat"),
    (Field::End, "endtime endedat endingat finishedat completedat end"),
    (Field::FirstToken, "ttft timetofirsttoken firsttoken firsttokenlatency"),
    (
        Field::Duration,
        "endtoendlatency e2elatency latency duration requestduration elapsed responsetime totaltime",
    ),
    (Field::ToolTime, "tooltime"),
    (Field::RetryAfter, "retryafter"),
    (Field::Status, "statuscode httpstatus status"),
    (Field::Error, "errorcode errortype errorclass error"),
    (Field::Cost, "costusd spend cost totalcost responsecost"),
    (Field::Id, "requestid callid messageid responseid"),
    (Field::Agent, "agent conversationid sessionid threadid traceid agentid"),
    (Field::Role, "role agentrole"),
    (Field::Model, "model modelname"),
    (Field::ProxyHit, "cachehit"),
    (Field::Retries, "retries numretries retrycount retriestaken attemptedretries"),
    (
        Field::Requests,
        "nummodelrequests numrequests nrequests requests requestcount totalrequests apirequests calls numcalls callcount apicalls invocations count",
    ),
    (
        Field::Period,
        "minute hour day date usagedate week month period periodstart bucket bucketstart",
    ),
];

/// Longest first, with the seconds in each.
const UNITS: &[(&str, f64)] = &[
    ("milliseconds", 1e-3),
    ("seconds", 1.0),
    ("millis", 1e-3),
    ("secs", 1.0),
    ("sec", 1.0),
    ("ms", 1e-3),
    ("us", 1e-6),
    ("ns", 1e-9),
    ("s", 1.0),
];

/// A column that is recognised.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    pub field: Field,
    /// Its place among the field's names.
    pub rank: usize,
    /// For a time, the seconds in its unit, if its name gives one.
    pub unit: Option<f64>,
    /// Whether it is named as Anthropic names input without the cached part.
    pub leaves_cache_out: bool,
}

impl Column {
    pub const OTHER: Self =
        Self { field: Field::Other, rank: usize::MAX, unit: None, leaves_cache_out: false };

    pub fn named(name: &str) -> Option<Self> {
        let is_day = |word: &str| ["date", "day"].iter().any(|it| word.eq_ignore_ascii_case(it));
        let period = name.split(['_', '-', ' ', '.']).any(is_day);
        let period = period.then_some(Self { field: Field::Period, ..Self::OTHER });
        let name: String = name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .map(|c| c.to_ascii_lowercase())
            .collect();
        let name = ["genaiusage", "usage"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))
            .unwrap_or(&name);
        let with_unit = |&(suffix, unit): &(&str, f64)| {
            Self::find(name.strip_suffix(suffix)?, Some(unit))
                .filter(|column| column.field.is_time())
        };
        Self::find(name, None).or_else(|| UNITS.iter().find_map(with_unit)).or(period)
    }

    fn find(name: &str, unit: Option<f64>) -> Option<Self> {
        NAMES.iter().find_map(|&(field, names)| {
            Some(Self {
                field,
                rank: names.split(' ').position(|known| known == name)?,
                // HTTP defines this one in seconds.
                unit: unit.or((field == Field::RetryAfter).then_some(1.0)),
                leaves_cache_out: name == "inputtokens",
            })
        })
    }
}

impl Field {
    pub const COUNT: usize = Self::Other as usize + 1;

    fn is_time(self) -> bool {
        use Field::*;
        matches!(self, Start | FirstTokenAt | End | FirstToken | Duration | ToolTime | RetryAfter)
    }

    /// What it is, if two columns for it must agree.
    pub fn measure(self) -> Option<&'static str> {
        match self {
            Self::Input => Some("input tokens"),
            Self::Output => Some("output tokens"),
            Self::FirstToken => Some("time to the first token"),
            Self::Duration => Some("call's duration"),
            _ => None,
        }
    }
}
