//! What the commands of many chains did, and what that means for each chain.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::commands::Check;
use super::lane::Ran;
use crate::model::{BrokenChain, Chain, CommandFailure, Shell};

/// One outcome for each check, in their order.
pub struct Results(pub Vec<Outcome>);

pub struct Outcome {
    pub check: Check,
    /// For each command. None if an earlier failure kept it from running.
    pub(crate) ran: Vec<Option<Arc<Ran>>>,
}

impl Results {
    /// The chains that failed, one for each failing command.
    pub fn broken(&self) -> Vec<BrokenChain> {
        let mut seen = HashSet::new();
        let is_first = |outcome: &&Outcome| {
            outcome
                .failure()
                .is_some_and(|failed| seen.insert(failed.command.clone()))
        };
        self.0
            .iter()
            .filter(is_first)
            .filter_map(Outcome::broken)
            .collect()
    }

    /// How long each distinct command took.
    pub fn times(&self) -> HashMap<&Shell, Duration> {
        self.0
            .iter()
            .flat_map(Outcome::commands)
            .map(|(command, ran)| (command, ran.elapsed))
            .collect()
    }

    /// The checks that must run again before there is a verdict: those with a failure that is in doubt. If nothing
    /// fails any more, those with commands that an earlier failure kept from running.
    pub(crate) fn unsettled(&self, is_doubted: impl Fn(&CommandFailure) -> bool) -> Vec<usize> {
        let something_fails = self.has_failure();
        let is_unsettled = |&check: &usize| match self.0[check].failure() {
            Some(failure) => is_doubted(failure),
            None => !something_fails && self.0[check].ran.iter().any(Option::is_none),
        };
        (0..self.0.len()).filter(is_unsettled).collect()
    }

    pub(crate) fn has_failure(&self) -> bool {
        self.0.iter().any(|outcome| outcome.failure().is_some())
    }
}

impl Outcome {
    /// Those that ran.
    pub fn commands(&self) -> impl Iterator<Item = (&Shell, &Ran)> {
        self.check
            .chain
            .commands
            .iter()
            .zip(&self.ran)
            .filter_map(|(command, ran)| Some((command, ran.as_deref()?)))
    }

    pub fn failures(&self) -> impl Iterator<Item = &CommandFailure> {
        self.commands().filter_map(|(_, ran)| ran.failure.as_ref())
    }

    pub fn failure(&self) -> Option<&CommandFailure> {
        self.failures().next()
    }

    /// The chain as far as its first failure.
    pub fn broken(&self) -> Option<BrokenChain> {
        let last = self
            .ran
            .iter()
            .position(|ran| ran.as_ref().is_some_and(|ran| ran.failure.is_some()))?;
        let Chain { owner, commands } = &self.check.chain;
        Some(BrokenChain {
            chain: Chain {
                owner: owner.clone(),
                commands: commands[..=last].to_vec(),
            },
            failed: self.failure()?.clone(),
            outside_outputs: Vec::new(),
        })
    }
}
