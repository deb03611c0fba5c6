//! Lays out many chains of commands so that each distinct command runs once, after those that precede it.

use std::collections::HashMap;
use std::ops::Range;

use super::Check;

/// A stretch of one chain that can run without waiting for anything else in its wave.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Stretch {
    pub check: usize,
    pub commands: Range<usize>,
}

/// The stretches of one wave may run side by side. A wave begins when the one before it is over.
pub(super) fn waves(checks: &[Check]) -> Vec<Vec<Stretch>> {
    let mut waves = Vec::<Vec<Stretch>>::new();
    let mut wave_of = HashMap::new();
    for (check, Check { chain, .. }) in checks.iter().enumerate() {
        let mut wave = 0;
        for (position, command) in chain.commands.iter().enumerate() {
            if let Some(&elsewhere) = wave_of.get(command) {
                // What this chain has just put in the wave must be over too.
                let begun =
                    waves.get(wave).and_then(|wave| wave.last()).is_some_and(|last| last.check == check);
                wave = (wave + usize::from(begun)).max(elsewhere + 1);
                continue;
            }
            wave_of.insert(command, wave);
            waves.resize_with(waves.len().max(wave + 1), Vec::new);
            match waves[wave].last_mut() {
                Some(last) if last.check == check && last.commands.end == position => last.commands.end += 1,
                _ => waves[wave].push(Stretch { check, commands: position..position + 1 }),
            }
        }
    }
    waves
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::model::{Chain, Shell};

    fn checks(chains: &[Vec<u8>]) -> Vec<Check> {
        let commands = |chain: &Vec<u8>| chain.iter().map(|name| Shell::new(name.to_string())).collect();
        let check = |chain| Check {
            chain: Chain { owner: None, commands: commands(chain) },
            timeout: Duration::ZERO,
        };
        chains.iter().map(check).collect()
    }

    #[test]
    fn a_shared_build_runs_first_and_the_tests_that_need_it_run_together() {
        let laid_out = waves(&checks(&[vec![0, 1], vec![0, 2], vec![0, 3]]));
        let stretch = |check, commands| Stretch { check, commands };
        assert_eq!(laid_out, [vec![stretch(0, 0..2)], vec![stretch(1, 1..2), stretch(2, 1..2)]]);
    }

    proptest! {
        #[test]
        fn each_command_runs_once_and_after_its_predecessors(
            chains in prop::collection::vec(prop::collection::vec(0..8_u8, 0..6), 0..6),
        ) {
            let mut done = Vec::new();
            for wave in waves(&checks(&chains)) {
                let mut in_wave = Vec::new();
                for Stretch { check, commands } in wave {
                    prop_assert!(chains[check][..commands.start].iter().all(|earlier| done.contains(earlier)));
                    in_wave.extend(&chains[check][commands]);
                }
                done.append(&mut in_wave);
            }
            let mut distinct = chains.concat();
            distinct.sort_unstable();
            distinct.dedup();
            done.sort_unstable();
            prop_assert_eq!(done, distinct);
        }
    }
}
