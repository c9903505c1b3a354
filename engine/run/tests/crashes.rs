//! Runs are killed at random steps and resumed, in virtual time.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fanout_testkit::trial::CrashTrial;
use rayon::prelude::*;

#[test]
fn kills_change_no_result_and_nothing_stored_is_bought_or_done_again() {
    let check = |trial: CrashTrial| {
        catch_unwind(AssertUnwindSafe(|| trial.check())).unwrap_or_else(|_| panic!("{trial}"))
    };
    let kills: u32 = (0..400).into_par_iter().map(CrashTrial::new).map(check).sum();
    assert!(kills > 800, "only {kills} tries were killed");
}
