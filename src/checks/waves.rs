//! Lays out many chains of commands so that each distinct command runs once, after all that precede it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::named::hands_over_temp_file;
use crate::model::Shell;

/// A part of one chain that waits for nothing else in its wave.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    pub chain: usize,
    pub commands: Range<usize>,
}

/// In how many chains each command stands.
pub(crate) struct Uses<'a>(HashMap<&'a Shell, usize>);

impl<'a> Uses<'a> {
    pub fn count(chains: &[&'a [Shell]]) -> Self {
        let mut uses = HashMap::new();
        for command in chains.iter().copied().flatten() {
            *uses.entry(command).or_default() += 1;
        }
        Self(uses)
    }

    pub fn is_shared(&self, command: &Shell) -> bool {
        self.of(command) > 1
    }

    /// Whether waves would get `chain` wrong: it repeats a command, or a temp file would not reach its reader.
    pub fn must_stay_whole(&self, chain: &[Shell]) -> bool {
        let mut pairs =
            (0..chain.len()).flat_map(|last| (0..last).map(move |first| &chain[first..=last]));
        pairs.any(|between| match between {
            [first, .., last] if between.iter().any(|command| self.is_shared(command)) => {
                first == last || hands_over_temp_file(first, last)
            }
            _ => false,
        })
    }

    fn of(&self, command: &Shell) -> usize {
        self.0.get(command).copied().unwrap_or(0)
    }
}

/// The stretches of one wave may run side by side. A wave begins when the one before it is over.
pub(crate) fn waves(chains: &[&[Shell]]) -> Vec<Vec<Stretch>> {
    let uses = Uses::count(chains);
    let (mut waves, mut placed) = (Vec::new(), HashSet::new());
    let mut next = vec![0; chains.len()];
    loop {
        let mut arrivals = HashMap::<&Shell, usize>::new();
        for (chain, next) in chains.iter().zip(&mut next) {
            *next += chain[*next..]
                .iter()
                .take_while(|command| placed.contains(command))
                .count();
            chain
                .get(*next)
                .into_iter()
                .for_each(|command| *arrivals.entry(command).or_default() += 1);
        }
        let waiting =
            || (0..chains.len()).filter_map(|chain| Some((chain, chains[chain].get(next[chain])?)));
        let mut ready: Vec<_> = waiting()
            .filter(|(_, command)| arrivals[command] == uses.of(command))
            .collect();
        if ready.is_empty() {
            // Two chains have the same commands in opposite orders, and the first has its way.
            ready.extend(waiting().next());
        }
        if ready.is_empty() {
            break;
        }
        let mut wave = Vec::new();
        for (chain, command) in ready {
            if placed.contains(command) {
                continue;
            }
            // Others wait for a shared command, so its stretch ends with it.
            let own = chains[chain][next[chain]..]
                .iter()
                .take_while(|command| !uses.is_shared(command));
            let length = if uses.is_shared(command) {
                1
            } else {
                own.count()
            };
            let commands = next[chain]..next[chain] + length;
            placed.extend(&chains[chain][commands.clone()]);
            wave.push(Stretch { chain, commands });
        }
        waves.push(wave);
    }
    waves
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each wave as its stretches, of commands with one letter.
    fn laid_out(chains: &[&str]) -> Vec<String> {
        let chains: Vec<Vec<_>> = chains
            .iter()
            .map(|chain| {
                chain
                    .chars()
                    .map(|name| Shell::new(name.to_string()))
                    .collect()
            })
            .collect();
        let chains: Vec<_> = chains.iter().map(Vec::as_slice).collect();
        let names = |it: Stretch| {
            chains[it.chain][it.commands]
                .iter()
                .map(Shell::as_str)
                .collect::<String>()
        };
        waves(&chains)
            .into_iter()
            .map(|wave| wave.into_iter().map(names).collect::<Vec<_>>().join(" "))
            .collect()
    }

    #[test]
    fn a_shared_command_runs_after_the_steps_before_it_and_before_those_after_it() {
        assert_eq!(laid_out(&["BabT", "BcT", "BT", "x"]), ["B x", "ab c", "T"]);
    }

    proptest! {
        #[test]
        fn each_command_runs_once_and_after_its_predecessors(
            chains in prop::collection::vec(prop::sample::subsequence(vec!["a", "b", "c", "d", "e"], 0..=5), 0..6),
            reversed: bool,
        ) {
            let mut chains: Vec<_> = chains.iter().map(|chain| chain.concat()).collect();
            chains.extend(reversed.then(|| "edcba".to_owned()));
            let waves = laid_out(&chains.iter().map(String::as_str).collect::<Vec<_>>());
            let order: String = waves.concat();
            for chain in &chains {
                prop_assert!(chain.chars().all(|name| order.matches(name).count() == 1));
                prop_assert!(reversed || chain.chars().map(|name| order.find(name)).is_sorted());
            }
        }
    }
}
