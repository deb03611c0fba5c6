//! Tries a commit against all that is in force, outside the merge queue.

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Instant;

use crate::agent::prompt;
use crate::checks::Check;
use crate::model::text::shell_word;
use crate::model::{
    BrokenChain, Cancel, CommitId, Event, Failure, GateEnding, GatePurpose, GateResult, Progress,
    millis,
};
use crate::plan::Plan;
use crate::stages::{self, GateRequest, Question, StageContext};
use crate::state::in_force::{Excused, InForce};
use crate::state::journal_writer::JournalWriter;
use crate::state::signals::Signals;
use crate::state::{Error, Loaded, Result, selection};
use crate::workspace::{self, Workspace};

/// A run of every command in force on one commit.
#[derive(Clone)]
pub(crate) struct TargetCheck {
    pub context: Arc<StageContext>,
    pub commit: CommitId,
    pub lanes: usize,
    /// How many workers are about to start, and how many units there are for them.
    pub workers: usize,
    pub units: usize,
}

#[derive(Default)]
pub(crate) struct CheckResult {
    /// What fails and work is about to fix, such as units that are being redone or depend on a new unit.
    pub excused: Excused,
    /// What fails with no such excuse.
    pub broken: Vec<BrokenChain>,
}

impl TargetCheck {
    /// With `awaits_units`, a sync waits for units that may fix anything but `setup`.
    pub fn judge(
        &self,
        plan: &Plan,
        progress: &[Progress],
        awaits_units: bool,
        writer: &mut JournalWriter<'_>,
        signals: &mut Signals,
    ) -> Result<CheckResult> {
        let mut excused = Excused::default();
        loop {
            let checks = InForce::new(plan, progress, &[]).without(&excused).all();
            let broken = self.clone().run(checks, writer, signals)?;
            let awaits_new_work = LazyCell::new(|| selection::after_new_units(plan, progress));
            let owners = broken
                .iter()
                .filter_map(|broken| plan.find(broken.chain.owner.as_ref()?.as_str()));
            let more: Vec<_> = owners
                .filter(|&unit| {
                    awaits_units || !progress[unit].state.is_done() || awaits_new_work[unit]
                })
                .collect();
            let is_checks = |one: &BrokenChain| one.chain.owner.is_none() && !one.is_setup();
            let checks_too = awaits_units && broken.iter().any(is_checks);
            if more.is_empty() && !checks_too {
                return Ok(CheckResult { excused, broken });
            }
            excused.units.extend(more);
            excused.checks |= checks_too;
        }
    }

    /// Returns what fails. Meanwhile, the workers' worktrees are made.
    pub fn run(
        self,
        checks: Vec<Check>,
        writer: &mut JournalWriter<'_>,
        signals: &mut Signals,
    ) -> Result<Vec<BrokenChain>> {
        let purpose = GatePurpose::Base;
        let started = Instant::now();
        writer.event(Event::GateStarted { purpose, units: 0 })?;
        let (broken, seen) = signals.guard(move |cancel| self.run_here(checks, cancel))?;
        let result = if broken.is_empty() {
            GateResult::Passed
        } else {
            GateResult::Failed
        };
        let millis = millis(started.elapsed());
        writer.write(
            seen.into_iter()
                .chain([Event::GateEnded {
                    purpose,
                    units: 0,
                    result,
                    millis,
                }])
                .collect(),
            |_| Ok(()),
        )?;
        Ok(broken)
    }

    /// What fails, and what else was seen on the way.
    fn run_here(
        self,
        checks: Vec<Check>,
        cancel: &Cancel,
    ) -> Result<(Vec<BrokenChain>, Vec<Event>)> {
        let Self {
            context,
            commit,
            lanes,
            workers,
            units,
        } = self;
        let is_over = Cancel::default();
        std::thread::scope(|scope| {
            // A unit keeps its slot through review, so the next worker needs another. The wait for those is free.
            let warming = scope.spawn(|| {
                let size = || {
                    units.min(if is_over.is_cancelled() {
                        0
                    } else {
                        2 * workers
                    })
                };
                while !cancel.is_cancelled() && workspace::warm_up(&context, size(), &commit)? {}
                Ok::<_, stages::Error>(())
            });
            let mut workspace = Workspace::new(context.clone(), cancel.clone());
            let request = GateRequest {
                onto: commit.clone(),
                batch: Vec::new(),
                question: Question::WhatFails,
                checks,
                lanes,
            };
            let gated = stages::gate(&mut workspace, &request);
            is_over.cancel();
            let flaky = workspace
                .flaky
                .drain(..)
                .map(|command| Event::Flaky { command });
            let notes = context
                .notes
                .take()
                .into_iter()
                .map(|text| Event::Note { text });
            let seen = flaky.chain(notes).collect();
            if let GateEnding::Failed(broken) = gated? {
                return Ok((broken, seen));
            }
            warming.join().unwrap_or(Ok(()))?;
            Ok((Vec::new(), seen))
        })
    }
}

/// Says why a run cannot start on a target on which `broken` fail.
pub(crate) fn refuse_a_red_target(loaded: &Loaded, broken: &[BrokenChain]) -> Result<()> {
    let Some(BrokenChain { chain, failed, .. }) = broken.first() else {
        return Ok(());
    };
    let evidence = prompt::evidence(&Failure::Acceptance {
        failed: failed.clone(),
    });
    let place = match &loaded.target.base {
        Some(base) if base.commit == loaded.target.tip => {
            format!("the base, {} ({})", base.name, loaded.target.tip.short())
        }
        _ => format!("{} ({})", loaded.target.branch, loaded.target.tip.short()),
    };
    let Some(owner) = &chain.owner else {
        let key = if chain.commands.is_empty() {
            "setup"
        } else {
            "checks"
        };
        let message = format!("`{key}` fails on {place}, before any change\n\n{evidence}");
        return Err(Error::refused(
            message,
            format!("commit a fix, or correct `{key}` in the plan"),
        ));
    };
    let is_edited = |unit: usize| loaded.progress[unit].contract != loaded.plan.units[unit].hash;
    let edited = loaded.plan.find(owner.as_str()).is_some_and(is_edited);
    let why = if edited {
        "was edited after it merged, and its new commands fail"
    } else {
        "is merged, and no longer holds"
    };
    let owners = broken
        .iter()
        .filter_map(|broken| Some(shell_word(broken.chain.owner.as_ref()?.as_str())));
    let rerun = format!(
        "have it done again: fanout rerun {}",
        owners.collect::<Vec<_>>().join(" ")
    );
    let hint = match &loaded.target.base {
        _ if edited => format!("{rerun}; if this is a new plan, give it a `name` of its own"),
        Some(base) if loaded.has_items() && !loaded.header.bases.contains(&base.commit) => {
            format!(
                "if new matches are the cause, `fanout run --sync` takes them in. Otherwise {rerun}"
            )
        }
        _ => rerun,
    };
    Err(Error::refused(
        format!("the contract of {owner} {why} on {place}\n\n{evidence}"),
        hint,
    ))
}
