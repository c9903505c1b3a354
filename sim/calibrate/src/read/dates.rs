//! Moments as logs write them, in seconds since 1970. One with no zone is taken as UTC, since only
//! differences matter.

use jiff::civil::{Date, DateTime};
use jiff::{Timestamp, fmt::rfc2822, tz::TimeZone};
use serde_json::Value;

use super::cell;

/// 2001 and 2286: a number between them is a time since 1970, in this unit or a thousandth of it.
const PLAUSIBLE_SECONDS: std::ops::Range<f64> = 1e9..1e10;
/// Once dashes, slashes and commas are spaces.
const PLAIN_DATES: [&str; 6] =
    ["%Y %m %d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];
const ORDERS: [&str; 2] = ["%d %m %Y", "%m %d %Y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%I:%M:%S%.f %p", "%H:%M", "%I:%M %p"];

/// The moment in a number of any unit, in a date with its year first, or in an HTTP date.
pub(super) fn instant(value: &Value) -> Option<f64> {
    if let Some(number) = cell::number(value) {
        let mut readings = [1.0, 1e3, 1e6, 1e9].into_iter().map(|per_second| number / per_second);
        return readings.find(|seconds| PLAUSIBLE_SECONDS.contains(seconds));
    }
    let text = value.as_str().filter(|text| text.contains(':'))?.trim().trim_end_matches(" UTC");
    let zoned = text.replace(" +", "+").replace(" -", "-").parse().ok();
    let zoned = zoned.or_else(|| rfc2822::DateTimeParser::new().parse_timestamp(text).ok());
    let zoned = zoned.map(|time: Timestamp| time.as_duration().as_secs_f64());
    zoned.or_else(|| seconds(text.parse().ok()?))
}

/// The dates of one file. Whether `03/11/2027` has its day first may only show in later rows.
#[derive(Debug, Default)]
pub(super) struct Dates {
    order: Option<&'static str>,
    is_ruled_out: [bool; 2],
    first_unsure: Option<Date>,
    spans_days: bool,
}

impl Dates {
    /// `None` also for a date whose order is not settled.
    pub fn instant(&mut self, value: &Value) -> Option<f64> {
        instant(value).or_else(|| seconds(self.spelled(value.as_str()?)?))
    }

    /// The same, or the start of the day if it has no time.
    pub fn instant_or_day(&mut self, value: &Value) -> Option<f64> {
        self.instant(value).or_else(|| self.instant(&format!("{} 00:00", value.as_str()?).into()))
    }

    /// What to read the file with again, if dates were left out whose order is now known. Within
    /// one day, either will do.
    pub fn settled(&self) -> Option<Self> {
        let order = match self.is_ruled_out {
            [false, true] => ORDERS[0],
            [true, false] => ORDERS[1],
            [false, false] if !self.spans_days => ORDERS[0],
            _ => return None,
        };
        self.first_unsure.map(|_| Self { order: Some(order), ..Self::default() })
    }

    fn spelled(&mut self, text: &str) -> Option<DateTime> {
        let text = text.trim().trim_end_matches(" UTC").replace(['-', '/', ','], " ");
        let parse = |date: &str| {
            let with = |time| DateTime::strptime(format!("{date} {time}"), &text).ok();
            TIMES.into_iter().find_map(with).filter(|moment| moment.year() > 1970)
        };
        let sure = self.order.into_iter().chain(PLAIN_DATES).find_map(parse);
        if sure.is_none() {
            let readings = ORDERS.map(parse);
            let date = readings[0].or(readings[1])?.date();
            self.spans_days |= *self.first_unsure.get_or_insert(date) != date;
            self.is_ruled_out = [0, 1].map(|it| self.is_ruled_out[it] || readings[it].is_none());
        }
        sure
    }
}

fn seconds(moment: DateTime) -> Option<f64> {
    Some(TimeZone::UTC.to_timestamp(moment).ok()?.as_duration().as_secs_f64())
}
