//! Intervals for pass rates and their differences.
//!
//! The trials of one unit are related, so each unit gives one value. A normal interval around the mean of a few such
//! values is far too narrow, above all when they are equal. So imaginary units are added at both ends of the scale:
//! as Agresti and Coull do for a rate of single trials, and Bonett and Price for a difference of pairs. The numbers
//! added are those that hold up in the simulation below.

use crate::model::evaluation::Interval;

/// The normal distribution's two-sided 95% point.
const Z: f64 = 1.959964;
/// No plan has more units than this.
const MOST_UNITS: usize = 100_000;

const RATE: Scale = Scale {
    ends: [0.0, 1.0],
    added: 1.5,
};
const DIFFERENCE: Scale = Scale {
    ends: [-1.0, 1.0],
    added: 1.0,
};

/// For the pass rate on units like these, given the share of its trials that each unit passed.
pub fn rate(shares: &[f64]) -> Interval {
    RATE.interval(Sums::of(shares))
}

/// For the difference between two pass rates, given that difference on each unit.
pub fn difference(differences: &[f64]) -> Interval {
    DIFFERENCE.interval(Sums::of(differences))
}

pub fn excludes_zero([low, high]: Interval) -> bool {
    low > 0.0 || high < 0.0
}

/// About how many units with differences like these it would take to exclude zero.
pub fn units_needed(differences: &[f64]) -> Option<usize> {
    let sums = Sums::of(differences);
    let is_enough =
        |&units: &usize| excludes_zero(DIFFERENCE.interval(sums.scaled_to(units as f64)));
    let counts = std::iter::successors(Some(differences.len() + 1), |n| Some(n + 1 + n / 20));
    counts
        .take_while(|&units| units <= MOST_UNITS)
        .find(is_enough)
}

/// Zero if there are no values.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

struct Scale {
    ends: [f64; 2],
    /// The imaginary units at each end.
    added: f64,
}

#[derive(Clone, Copy)]
struct Sums {
    count: f64,
    values: f64,
    squares: f64,
}

impl Scale {
    fn interval(&self, sums: Sums) -> Interval {
        let [low, high] = self.ends;
        let count = sums.count + 2.0 * self.added;
        let mean = (sums.values + self.added * (low + high)) / count;
        let mean_square = (sums.squares + self.added * (low * low + high * high)) / count;
        let margin = Z * ((mean_square - mean * mean) / (count - 1.0)).sqrt();
        [(mean - margin).max(low), (mean + margin).min(high)]
    }
}

impl Sums {
    fn of(values: &[f64]) -> Self {
        Self {
            count: values.len() as f64,
            values: values.iter().sum(),
            squares: values.iter().map(|value| value * value).sum(),
        }
    }

    fn scaled_to(self, count: f64) -> Self {
        let factor = count / self.count.max(1.0);
        Self {
            count,
            values: self.values * factor,
            squares: self.squares * factor,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    const EVALS: usize = 2_000;
    const UNITS: [usize; 7] = [1, 3, 4, 5, 10, 20, 60];

    /// Kinds of unit: the share of all units, and the chance that a trial passes under each of two variants.
    type Population = &'static [(f64, f64, f64)];

    const POPULATIONS: &[(&str, Population)] = &[
        ("alike, and no difference", &[(1.0, 0.5, 0.5)]),
        ("alike, and nearly always pass", &[(1.0, 0.97, 0.9)]),
        ("alike, and far apart", &[(1.0, 0.9, 0.2)]),
        ("easy or hard", &[(0.6, 0.95, 0.95), (0.4, 0.05, 0.05)]),
        (
            "certain to pass or fail",
            &[(0.7, 1.0, 1.0), (0.3, 0.0, 0.0)],
        ),
        (
            "a few depend on the variant",
            &[(0.85, 0.9, 0.9), (0.15, 1.0, 0.0)],
        ),
        (
            "a third depend on it",
            &[(0.67, 1.0, 1.0), (0.33, 1.0, 0.0)],
        ),
        (
            "each variant has its strengths",
            &[(0.5, 0.9, 0.2), (0.5, 0.2, 0.9)],
        ),
        (
            "graded",
            &[(0.3, 0.3, 0.1), (0.4, 0.7, 0.5), (0.3, 1.0, 0.9)],
        ),
    ];

    struct Simulation(TestRng);

    impl Simulation {
        fn new() -> Self {
            Self(TestRng::from_seed(RngAlgorithm::XorShift, &[7; 16]))
        }

        fn uniform(&mut self) -> f64 {
            f64::from(self.0.next_u32()) / 2_f64.powi(32)
        }

        /// One eval: each unit's share of passes under the first variant, and that less the second's.
        fn eval(&mut self, kinds: Population, units: usize, trials: usize) -> (Vec<f64>, Vec<f64>) {
            let unit = |_| {
                let mut left = self.uniform();
                let kind = kinds.iter().find(|(share, ..)| {
                    left -= share;
                    left < 0.0
                });
                let &(_, a, b) = kind.unwrap_or(&kinds[0]);
                let [a, b] = [a, b].map(|chance| {
                    let passes = (0..trials).filter(|_| self.uniform() < chance);
                    passes.count() as f64 / trials as f64
                });
                (a, a - b)
            };
            (0..units).map(unit).unzip()
        }

        /// How often the interval of the rate, and that of the difference, holds the true value.
        fn coverage(&mut self, kinds: Population, units: usize, trials: usize) -> [f64; 2] {
            let true_rate: f64 = kinds.iter().map(|(share, a, _)| share * a).sum();
            let true_difference: f64 = kinds.iter().map(|(share, a, b)| share * (a - b)).sum();
            let holds = |[low, high]: Interval, truth| (low..=high).contains(&truth);
            let mut hits = [0, 0];
            for _ in 0..EVALS {
                let (shares, differences) = self.eval(kinds, units, trials);
                hits[0] += u32::from(holds(rate(&shares), true_rate));
                hits[1] += u32::from(holds(difference(&differences), true_difference));
            }
            hits.map(|hits| f64::from(hits) / EVALS as f64)
        }
    }

    #[test]
    fn the_intervals_cover_the_truth() {
        let mut simulation = Simulation::new();
        let mut all = [Vec::new(), Vec::new()];
        for (name, kinds) in POPULATIONS {
            for (units, trials) in UNITS.iter().flat_map(|&n| [(n, 1), (n, 3), (n, 10)]) {
                let coverage = simulation.coverage(kinds, units, trials);
                for (all, coverage) in all.iter_mut().zip(coverage) {
                    assert!(coverage >= 0.92, "{name}, {units} × {trials}: {coverage}");
                    all.push(coverage);
                }
            }
        }
        for all in all {
            let lowest = all.iter().copied().fold(1.0, f64::min);
            eprintln!(
                "{} settings: mean {:.3}, lowest {lowest:.3}",
                all.len(),
                mean(&all)
            );
            assert!(mean(&all) >= 0.95);
        }
    }

    #[test]
    fn a_large_difference_is_found() {
        let mut simulation = Simulation::new();
        let is_found = |_: &usize| {
            let (_, differences) = simulation.eval(&[(1.0, 0.8, 0.5)], 30, 3);
            excludes_zero(difference(&differences))
        };
        let found = (0..EVALS).filter(is_found).count() as f64 / EVALS as f64;
        eprintln!("found in {found:.3}");
        assert!(found > 0.9);
    }

    #[test]
    fn the_units_needed_are_enough() {
        assert!(!excludes_zero(difference(&[1.0; 3])));
        assert_eq!(units_needed(&[1.0]), Some(4));
        let seen = [1.0, 0.0, 0.0, 0.0];
        let needed = units_needed(&seen).unwrap();
        assert!(excludes_zero(difference(&seen.repeat(needed.div_ceil(4)))));
        assert!(!excludes_zero(difference(&seen.repeat(needed / 4 - 1))));
        assert_eq!(units_needed(&[0.5, -0.5]), None);
    }
}
