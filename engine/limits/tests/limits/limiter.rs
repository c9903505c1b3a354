//! Buckets, windows, and what a call is charged.

use fanout_limits::{ChargingRule, Demand, Ended, InputRule, LimiterKind, Load, OutputRule};

fn load_of(kind: LimiterKind, at: f64, amount: f64) -> Load {
    let mut load = Load::default();
    load.charge(kind, at, amount);
    load
}

#[test]
fn a_bucket_refills_steadily_and_never_past_full() {
    let kind = LimiterKind::Bucket { rate: 2.0 };
    let mut load = load_of(kind, 10.0, 7.0);
    assert_eq!([10.0, 12.0, 20.0].map(|at| load.at(kind, at)), [7.0, 3.0, 0.0]);
    load.charge(kind, 11.0, 1.0);
    assert_eq!(load.amount(), 6.0);
    load.charge(kind, 11.0, -100.0);
    assert_eq!(load.amount(), 0.0);
}

#[test]
fn a_window_resets_at_its_edges() {
    let kind = LimiterKind::Window { period: 10.0, edge: 33.0 };
    let load = load_of(kind, 3.0, 7.0);
    assert_eq!([3.0, 12.999, 13.0].map(|at| load.at(kind, at)), [7.0, 7.0, 0.0]);
}

#[test]
fn a_call_opens_a_window_only_when_none_is_open() {
    let (mut kind, mut load) = (LimiterKind::opened_by_call(10.0), Load::default());
    let loads = [4.0, 13.0, 14.0, 23.9, 50.0].map(|at| {
        load.charge(kind, at, 1.0);
        kind.open_window(at);
        load.amount()
    });
    assert_eq!(loads, [1.0, 2.0, 1.0, 2.0, 1.0]);
}

#[test]
fn a_refund_lapses_with_its_window_but_a_charge_does_not() {
    let by_call = LimiterKind::OpenedByCall { period: 10.0, opened: 10.0 };
    for kind in [LimiterKind::Window { period: 10.0, edge: 0.0 }, by_call] {
        assert!(kind.counts_at_end(10.0, 12.0, -5.0));
        assert!(!kind.counts_at_end(9.0, 12.0, -5.0));
        assert!(kind.counts_at_end(9.0, 12.0, 5.0));
    }
    assert!(!by_call.counts_at_end(15.0, 20.0, 5.0), "no window is open");
    assert!(LimiterKind::Bucket { rate: 1.0 }.counts_at_end(0.0, 100.0, -5.0));
}

#[test]
fn each_rule_charges_on_arrival_and_at_the_end() {
    use ChargingRule::{Requests, Tokens};
    let demand = Demand { input: 1000, cached: 700, max_tokens: 50, yields_to: 0 };
    let ended = Ended { arrived: 0.0, max_tokens: 50, output: 20, unforeseen_input: 4.0 };
    for (rule, charges) in [
        (Requests, (1.0, 0.0)),
        (Tokens(InputRule::All, OutputRule::Free), (1000.0, 4.0)),
        (Tokens(InputRule::Uncached, OutputRule::Actual), (300.0, 24.0)),
        (Tokens(InputRule::All, OutputRule::Kept), (1050.0, 4.0)),
        (Tokens(InputRule::Free, OutputRule::Refunded), (50.0, -30.0)),
    ] {
        assert_eq!((rule.on_arrival(&demand), rule.at_end(&ended)), charges, "{rule:?}");
    }
}
