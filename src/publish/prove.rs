//! Runs the gate on the base with some of the backlog.

use std::collections::BTreeSet;

use super::Say;
use super::backlog::{Backlog, StepIx};
use crate::checks::Check;
use crate::model::text::digest;
use crate::model::{BrokenChain, Cancel, Chain, CommitId, GateEnding};
use crate::stages::{self, GateRequest, Question};
use crate::state::TempContext;
use crate::state::{Loaded, Result, in_force};

pub struct Prover<'a> {
    backlog: &'a Backlog<'a>,
    cancel: &'a Cancel,
    say: Say,
    /// Opened when it is first needed, so that a run with nothing new is over at once.
    context: Option<TempContext>,
    /// From earlier runs.
    known: BTreeSet<String>,
    /// Those that this run has made or used.
    pub proofs: BTreeSet<String>,
}

impl<'a> Prover<'a> {
    pub fn new(
        backlog: &'a Backlog,
        known: BTreeSet<String>,
        cancel: &'a Cancel,
        say: Say,
    ) -> Self {
        Self {
            backlog,
            cancel,
            say,
            context: None,
            known,
            proofs: BTreeSet::new(),
        }
    }

    /// Returns what fails at `commit`, which has `steps`, of `checks` and all the contracts that are in force there.
    pub fn prove(
        &mut self,
        what: &str,
        commit: &CommitId,
        steps: &[StepIx],
    ) -> Result<Vec<BrokenChain>> {
        let checks = self.backlog.in_force(steps).all();
        let tree = self.backlog.repo().tree_of(commit)?;
        let setup = &self.backlog.loaded.plan.settings.setup;
        let proof = digest(
            serde_json::json!([tree.to_string(), setup, checks]).to_string(),
            32,
        );
        if !self.known.contains(&proof) && !self.proofs.contains(&proof) {
            (self.say)(&format!("checking {what}"));
            let broken = self.gate(commit, checks, Question::MayLand)?;
            if !broken.is_empty() {
                return Ok(broken);
            }
        }
        self.proofs.insert(proof);
        Ok(Vec::new())
    }

    /// Whether `chain` passes at `commit`, or is not in force there.
    pub fn passes(&mut self, chain: &Chain, commit: &CommitId, steps: &[StepIx]) -> Result<bool> {
        let checks = self
            .backlog
            .in_force(steps)
            .only(std::slice::from_ref(chain));
        Ok(self.gate(commit, checks, Question::Narrow)?.is_empty())
    }

    fn gate(
        &mut self,
        commit: &CommitId,
        checks: Vec<Check>,
        question: Question,
    ) -> Result<Vec<BrokenChain>> {
        let Loaded {
            repo, plan, dirs, ..
        } = self.backlog.loaded;
        let context = match &mut self.context {
            Some(context) => context,
            none => none.insert(TempContext::open(repo, &plan.settings, dirs, commit)?),
        };
        let request = GateRequest {
            onto: commit.clone(),
            batch: Vec::new(),
            checks,
            lanes: in_force::lanes(plan, plan.settings.jobs),
            question,
        };
        let mut workspace = context.workspace(self.cancel);
        let ending = stages::gate(&mut workspace, &request)?;
        for command in &workspace.flaky {
            (self.say)(&format!("`{command}` is flaky: it failed, and then passed"));
        }
        match ending {
            GateEnding::Passed { .. } => Ok(Vec::new()),
            GateEnding::Failed(broken) => Ok(broken),
            GateEnding::Conflict { .. } | GateEnding::Stopped => {
                Err(stages::Error::Cancelled.into())
            }
        }
    }
}
