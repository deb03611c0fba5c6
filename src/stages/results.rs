//! What the commands of many chains did, and what that means for each chain.

use std::collections::{HashMap, HashSet};

use super::{Check, Ran};
use crate::model::{BrokenChain, Chain, CommandFailure, Shell};

/// What each distinct command did. One that never ran, because an earlier one failed, is absent.
#[derive(Default)]
pub struct Results(pub HashMap<Shell, Ran>);

impl Results {
    /// The chains that failed, one for each failing command.
    pub fn broken(&self, checks: &[Check]) -> Vec<BrokenChain> {
        let mut seen = HashSet::new();
        let failures = checks.iter().filter_map(|check| Some((check, self.first_failure(&check.chain)?)));
        let distinct = failures.filter(|(_, (_, failed))| seen.insert(&failed.command));
        let cut = |(check, (position, failed)): (&Check, (usize, &CommandFailure))| BrokenChain {
            chain: Chain {
                owner: check.chain.owner.clone(),
                commands: check.chain.commands[..=position].to_vec(),
            },
            failed: failed.clone(),
            outside_outputs: Vec::new(),
        };
        distinct.map(cut).collect()
    }

    /// The checks that must run again before there is a verdict: those with a failure that is in doubt. If nothing
    /// fails any more, those with commands that an earlier failure kept from running.
    pub(super) fn unsettled(
        &self,
        checks: &[Check],
        is_doubted: impl Fn(&CommandFailure) -> bool,
    ) -> Vec<Check> {
        let something_fails = self.has_failure();
        let is_unsettled = |check: &&Check| match self.first_failure(&check.chain) {
            Some((_, failure)) => is_doubted(failure),
            None => !something_fails && !self.all_passed(&check.chain.commands),
        };
        checks.iter().filter(is_unsettled).cloned().collect()
    }

    pub(super) fn has_failure(&self) -> bool {
        self.0.values().any(|ran| ran.failure.is_some())
    }

    pub(super) fn first_failure(&self, chain: &Chain) -> Option<(usize, &CommandFailure)> {
        let failure = |(position, command)| Some((position, self.0.get::<Shell>(command)?.failure.as_ref()?));
        chain.commands.iter().enumerate().find_map(failure)
    }

    pub(super) fn all_passed(&self, commands: &[Shell]) -> bool {
        commands.iter().all(|command| self.0.get(command).is_some_and(|ran| ran.failure.is_none()))
    }
}
