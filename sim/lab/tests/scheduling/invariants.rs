use fanout_lab::trial::Trial;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(cases(400))]

    #[test]
    fn hostile_trials_break_no_invariant(seed: u64) {
        let trial = Trial::hostile(seed);
        trial.check().map_err(|violation| TestCaseError::fail(format!("{violation} on {trial}")))?;
    }
}

proptest! {
    #![proptest_config(cases(16))]

    #[test]
    fn realistic_trials_break_no_invariant_and_lose_no_agent(seed: u64) {
        let trial = Trial::realistic(seed);
        trial.check().map_err(|violation| TestCaseError::fail(format!("{violation} on {trial}")))?;
        prop_assert_eq!(trial.experiment.run(&trial.settings, seed).summary.agents.lost(), 0);
    }
}

#[test]
fn a_window_put_off_until_a_neighbour_leaves_does_not_beat_the_bound() {
    Trial::hostile(1115).check().unwrap();
}
