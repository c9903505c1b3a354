use fanout_testkit::trial::Trial;
use rayon::prelude::*;

fn check(trial: &Trial) {
    trial.check().unwrap_or_else(|broken| panic!("seed {}: {broken} on {trial}", trial.seed));
}

#[test]
fn hostile_trials_break_no_invariant() {
    (0..2000).into_par_iter().for_each(|seed| check(&Trial::hostile(seed)));
}

#[test]
fn realistic_trials_break_no_invariant_and_lose_no_agent() {
    for trial in (0..16).map(Trial::realistic) {
        check(&trial);
        let run = trial.experiment.run(&trial.settings, trial.seed);
        assert_eq!(run.summary.agents.lost(), 0, "seed {}", trial.seed);
    }
}
