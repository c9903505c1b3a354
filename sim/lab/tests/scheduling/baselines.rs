use fanout_core::StopReason;

use crate::job::Job;

const DOWN: &str = "incident = [{ kind = 'outage', at = '0s', lasts = '10m' }]";

fn under(policy: &str, job: Job) -> Job {
    job.engine(&format!("policy = '{policy}'"))
}

/// The waits between one agent's tries, less the 50 ms that each refusal takes.
fn waits(policy: &str, seed: u64) -> Vec<u64> {
    let starts = under(policy, Job::workers(1).gateway(DOWN)).run_seed(seed).call_starts();
    starts.windows(2).map(|pair| pair[1] - pair[0] - 50).collect()
}

#[test]
fn classic_gives_up_after_three_quick_retries() {
    assert_eq!(waits("classic", 1), [100, 200, 400]);
    assert_eq!(under("classic", Job::workers(10).gateway("rpm = 4")).run().agents(), (4, 6, 0));
}

#[test]
fn sdk_backs_off_twice_less_up_to_a_quarter() {
    for seed in 1..20 {
        assert!(matches!(waits("sdk", seed)[..], [374..=500, 749..=1000]));
    }
}

#[test]
fn sdk_obeys_a_hint_of_up_to_two_minutes() {
    let second_of_two = |keys| under("sdk", Job::workers(2).gateway(keys)).run();
    assert_eq!(second_of_two("rpm = 1").call_starts(), [0, 0, 60_050]);
    let long = "input_tpm = 400, period = '150s'";
    assert_eq!(
        (second_of_two(long).call_starts(), second_of_two(long).agents()),
        (vec![0, 0], (1, 1, 0))
    );
}

#[test]
fn backoff_and_aimd_never_give_up() {
    for policy in ["backoff", "aimd"] {
        let waits = waits(policy, 1);
        assert!(
            waits
                .iter()
                .zip(0..)
                .all(|(&wait, retry)| wait <= (1000_u64 << retry.min(6)).min(60_000)),
            "{waits:?}"
        );
        assert!(waits.iter().any(|&wait| wait > 32_000));
        assert_eq!(
            under(policy, Job::workers(3).gateway(DOWN)).run().summary.stop_reason,
            StopReason::Done
        );
    }
}

#[test]
fn aimd_grows_by_one_for_each_success_until_it_is_refused() {
    let starts = under("aimd", Job::workers(200).auto()).run().call_starts();
    let wave = |at| starts.iter().filter(|&&start| start == at).count();
    assert_eq!([0, 3000, 6000, 9000].map(wave), [10, 20, 40, 64]);
}

#[test]
fn aimd_halves_once_for_an_episode_and_pauses_every_call() {
    // Six of the first ten are refused and told to wait 15 s. By then four have succeeded.
    let starts = under("aimd", Job::workers(20).auto().gateway("rpm = 4")).run().call_starts();
    assert_eq!(starts[..16], [&[0; 10][..], &[15_050; 5], &[30_100]].concat());
}
