//! Decides what it means when one command both passes and fails on the same files.
//!
//! A command is *flaky* if it also does that without the change that is being judged. Otherwise the change has made it
//! unreliable, and fails.

/// A change that has failed a command must then pass it this often in a row.
const PASSES_IF_SUSPECTED: usize = 3;
/// After this many passes in a row, a single failure is put down to chance, as a download that broke off.
const PASSES_AFTER_ONE_FAILURE: usize = 5;
const MORE_RUNS_IF_FLAKY: usize = 3;
/// A command that fails one time in three is missed in fewer than 2% of such searches.
const RUNS_AT_BASE: usize = 10;

/// What is known of a command before it runs.
#[derive(Clone, Copy)]
pub struct Standing {
    /// How often in a row it must fail before it has failed.
    pub runs_to_fail: usize,
    pub is_suspected: bool,
    pub is_known_flaky: bool,
    /// Whether there is a change to judge.
    pub has_base: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    Commit,
    Base,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run {
    Passed,
    Failed,
    /// It failed in a way that is too costly or too certain to try again, such as a time-out.
    FailedForGood,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    /// It failed once, and then never again.
    PassedAfterOneFailure,
    /// It passes, since it also fails now and then without the change.
    Flaky,
    /// It fails only now and then, and only with the change.
    MadeUnreliable,
}

/// Calls `run` as often as it takes. Every run starts from the same clean state.
pub fn decide<E>(
    standing: Standing,
    mut run: impl FnMut(At) -> Result<Run, E>,
) -> Result<Verdict, E> {
    let is_lenient = standing.is_known_flaky && standing.runs_to_fail > 1;
    let most_failures = standing.runs_to_fail + if is_lenient { MORE_RUNS_IF_FLAKY } else { 0 };
    let least_passes = if standing.is_suspected && !standing.is_known_flaky {
        PASSES_IF_SUSPECTED
    } else {
        1
    };
    let mut passes = 0;
    let mut failures = 0;
    while passes == 0 || failures == 0 {
        match run(At::Commit)? {
            Run::Passed => passes += 1,
            Run::Failed => failures += 1,
            Run::FailedForGood => return Ok(Verdict::Failed),
        }
        if failures == 0 && passes == least_passes {
            return Ok(Verdict::Passed);
        } else if passes == 0 && failures >= most_failures {
            return Ok(Verdict::Failed);
        }
    }
    if standing.is_known_flaky || !standing.has_base {
        return Ok(Verdict::Flaky);
    }

    if failures == 1 && !standing.is_suspected {
        while passes < PASSES_AFTER_ONE_FAILURE && run(At::Commit)? == Run::Passed {
            passes += 1;
        }
        if passes == PASSES_AFTER_ONE_FAILURE {
            return Ok(Verdict::PassedAfterOneFailure);
        }
    }
    let first = run(At::Base)?;
    for _ in 1..RUNS_AT_BASE {
        match run(At::Base)? {
            Run::FailedForGood => break,
            other if other != first && first != Run::FailedForGood => return Ok(Verdict::Flaky),
            _ => {}
        }
    }
    Ok(Verdict::MadeUnreliable)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    const NEW: Standing = Standing {
        runs_to_fail: 2,
        is_suspected: false,
        is_known_flaky: false,
        has_base: true,
    };

    /// The share of 20,000 units that pass within `attempts`, given how often the command fails with and without them.
    fn share_that_lands(attempts: usize, with: f64, without: f64) -> f64 {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
        let mut lands = |attempt: usize| {
            let standing = Standing {
                is_suspected: attempt > 0,
                ..NEW
            };
            let verdict = decide::<()>(standing, |at| {
                let rate = if at == At::Commit { with } else { without };
                let fails = f64::from(random.next_u32()) < rate * f64::from(u32::MAX);
                Ok(if fails { Run::Failed } else { Run::Passed })
            });
            !matches!(verdict, Ok(Verdict::Failed | Verdict::MadeUnreliable))
        };
        let landed = (0..20_000).filter(|_| (0..attempts).any(&mut lands));
        landed.count() as f64 / 20_000.0
    }

    #[test]
    fn a_unit_that_makes_a_command_unreliable_gains_next_to_nothing_from_retries() {
        assert!(share_that_lands(1, 0.75, 0.0) < 0.26);
        assert!(share_that_lands(3, 0.75, 0.0) < 0.28);
    }

    #[test]
    fn a_command_that_was_always_flaky_rejects_next_to_nobody() {
        assert!(share_that_lands(3, 1.0 / 3.0, 1.0 / 3.0) > 0.99);
        assert!(share_that_lands(1, 0.01, 0.01) > 0.998);
    }
}
