//! What the commands of many sequences did.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::Check;
use super::sequence::Step;
use crate::model::{BrokenChain, Chain, CommandFailure, Shell};
use crate::workspace::TreeReads;

/// One outcome for each check, in their order.
pub struct Results(pub Vec<Outcome>);

pub struct Outcome {
    pub check: Check,
    /// For each command. None if a failure kept it from running.
    pub(super) steps: Vec<Option<Arc<Step>>>,
}

impl Results {
    /// The outcomes that failed, one for each failing command.
    pub fn failed(&self) -> Vec<&Outcome> {
        let mut seen = HashSet::new();
        let is_first = |outcome: &&Outcome| {
            outcome
                .failure()
                .is_some_and(|failed| seen.insert(failed.command.clone()))
        };
        self.0.iter().filter(is_first).collect()
    }

    /// How long each distinct command took.
    pub fn times(&self) -> HashMap<&Shell, Duration> {
        let steps = self.0.iter().flat_map(Outcome::commands);
        steps
            .map(|(command, step)| (command, step.elapsed))
            .collect()
    }

    pub fn has_failure(&self) -> bool {
        self.0.iter().any(|outcome| outcome.failure().is_some())
    }
}

impl Outcome {
    pub(super) fn new(check: &Check) -> Self {
        Self {
            check: check.clone(),
            steps: vec![None; check.chain.commands.len()],
        }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.steps.iter().all(Option::is_some)
    }

    /// Those that have a result.
    pub fn commands(&self) -> impl Iterator<Item = (&Shell, &Step)> {
        let all = self.check.chain.commands.iter().zip(&self.steps);
        all.filter_map(|(command, step)| Some((command, step.as_deref()?)))
    }

    pub fn failures(&self) -> impl Iterator<Item = &CommandFailure> {
        self.commands()
            .filter_map(|(_, step)| step.failure.as_ref())
    }

    pub fn failure(&self) -> Option<&CommandFailure> {
        self.failures().next()
    }

    /// What the first failing command read, if that is known.
    pub fn reads_of_failure(&self) -> Option<&TreeReads> {
        let (_, step) = self.commands().find(|(_, step)| step.failure.is_some())?;
        step.reads.as_ref()
    }

    /// The sequence as far as its first failure.
    pub fn broken(&self) -> Option<BrokenChain> {
        let last = self
            .commands()
            .position(|(_, step)| step.failure.is_some())?;
        let Chain { owner, commands } = &self.check.chain;
        Some(BrokenChain {
            chain: Chain {
                owner: owner.clone(),
                commands: commands[..=last].to_vec(),
            },
            failed: self.failure()?.clone(),
            outside_outputs: Vec::new(),
            suspects: None,
            is_clash: false,
        })
    }
}
