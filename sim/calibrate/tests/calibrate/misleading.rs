//! Logs whose rows are not the single requests that they seem to be.

use std::fmt::Write;

use fanout_calibrate::{Evidence, ReadError};
use fanout_lab::{DEFAULT_MODEL, beyond_seen};

use crate::logs::read;
use crate::{events, fitted};

/// 2027-01-01, in seconds since 1970.
const NEW_YEAR: u64 = 1_798_761_600;

fn table(header: &str, row: impl Fn(u64) -> String) -> String {
    (0..6).fold(format!("{header}\n"), |text, number| text + &row(number) + "\n")
}

#[test]
fn totals_are_refused_with_the_mean_call_that_they_imply() {
    for period in [60, 3600, 86_400] {
        let report =
            table("start_time,end_time,num_model_requests,input_tokens,output_tokens", |n| {
                let (start, calls) = (NEW_YEAR + n * period, n * 40);
                format!("{start},{},{calls},{},{}", start + period, calls * 1200, calls * 300)
            });
        let error = read(&report).unwrap_err();
        assert!(matches!(error, ReadError::Totals { mean_call: Some([1200, 300]), .. }), "{error}");
        assert!(error.to_string().contains("`num_model_requests` counts 600 requests"), "{error}");
    }
}

#[test]
fn totals_without_a_count_are_told_by_their_times_or_their_size() {
    let sizes = |header: &str, row: fn(u64) -> String| {
        table(&format!("{header},input_tokens,output_tokens"), |n| format!("{},9000,800", row(n)))
    };
    let bucket = r#"{"starting_at": "2027-01-01T00:00:00Z", "ending_at": "2027-01-02T00:00:00Z", "results": []}"#;
    for (report, sign) in [
        (
            sizes("start,end", |n| format!("2027-01-01 0{n}:00:00,2027-01-01 0{n}:59:59")),
            "whole hours",
        ),
        (sizes("date,model", |n| format!("2027-01-0{},m{}", 1 + n / 2, n % 2)), "whole days"),
        (sizes("usage_date_utc,api_key", |n| format!("2027-01-0{},k{}", 1 + n / 2, n % 2)), "days"),
        (sizes("Billing Day,team", |n| format!("2027-01-0{},{}", 1 + n / 2, n % 2)), "whole days"),
        (
            sizes("timestamp,key", |n| format!("2027-01-0{}T00:00:00Z,k{}", 1 + n / 2, n % 2)),
            "days",
        ),
        (sizes("timestamp", |n| (NEW_YEAR + 60 * n).to_string()), "whole minutes"),
        (table("team,input_tokens,output_tokens", |n| format!("t{n},48000000,900")), "more tokens"),
        (format!(r#"{{"data": [{bucket}]}}"#), "whole days"),
    ] {
        let error = read(&report).map(drop).expect_err(&report).to_string();
        assert!(error.contains("totals") && error.contains(sign), "{error}");
    }
}

#[test]
fn single_calls_are_not_taken_for_totals() {
    let sizes = |header: &str, row: fn(u64) -> String| {
        table(&format!("{header},input_tokens,output_tokens"), |n| format!("{},9000,800", row(n)))
    };
    for log in [
        sizes("requests", |_| "1".into()),
        sizes("date", |n| format!("2027-01-0{}", 1 + n / 2)),
        sizes("date,api_key,prompt", |n| format!("2027-01-0{},k,Row {n}", 1 + n / 2)),
        sizes("timestamp,latency_s", |n| format!("{},4", NEW_YEAR + 3600 * n)),
        sizes("start,end", |n| format!("{},{}", NEW_YEAR + 60 * n, NEW_YEAR + 60 * n + 7)),
    ] {
        assert_eq!(read(&log).expect(&log).readings()[0].calls, 6);
    }
}

/// Calls half a second apart, of which a gateway admits 30 in each minute.
fn limited(refusal_secs: f64) -> Evidence {
    let mut log = "timestamp,latency_s,status,input_tokens,output_tokens\n".to_owned();
    for number in 0..360 {
        let start = NEW_YEAR as f64 + f64::from(number) / 2.0;
        match number % 120 < 30 {
            true => writeln!(log, "{start},3,200,1000,100").unwrap(),
            false => writeln!(log, "{start},{refusal_secs},429,,").unwrap(),
        }
    }
    read(&log).unwrap()
}

#[test]
fn slow_refusals_show_hidden_retries_and_give_no_limit() {
    let has_limit = |evidence: &Evidence| {
        let gateway = fitted(evidence).environment.gateway(DEFAULT_MODEL);
        gateway.per_minute.iter().next().is_some() || gateway.max_in_flight.is_some()
    };
    let (whole, hiding) = (limited(0.05), limited(2.2));
    assert!(has_limit(&whole) && whole.readings()[0].warnings().is_empty());
    assert!(!has_limit(&hiding));
    assert!(hiding.readings()[0].warnings()[0].contains("retries seem hidden"));
    assert!(hiding.fit(|_| None).unwrap().warnings[0].contains("the limit is unknown"));

    let doubts = |evidence: &Evidence| {
        let scenario = fitted(evidence);
        beyond_seen(&events(&scenario, 1), &scenario.environment).concat()
    };
    assert!(doubts(&hiding).contains("75% of the calls"), "{}", doubts(&hiding));
    assert!(!doubts(&whole).contains("refused"));
}

#[test]
fn retries_are_hidden_if_they_are_counted_and_not_listed() {
    let warnings = |row: fn(u64) -> &'static str| {
        let log = table("status,retries,input_tokens,output_tokens", |n| format!("{},9,9", row(n)));
        read(&log).unwrap().readings()[0].warnings()
    };
    assert!(warnings(|n| ["200,0", "200,2"][n as usize % 2])[0].contains("retries seem hidden"));
    assert_eq!(warnings(|n| ["429,0", "200,1"][n as usize % 2]), [""; 0]);
}
