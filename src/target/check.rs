//! Tries a commit against all that is in force, outside the merge queue.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use crate::agent::prompt;
use crate::checks::Check;
use crate::model::text::{shell_word, some_of};
use crate::model::{
    BrokenChain, Cancel, CommitId, Event, Failure, GateEnding, GatePurpose, GateResult, Progress,
    RepoPath, millis,
};
use crate::plan::Plan;
use crate::run::journal_writer::JournalWriter;
use crate::run::signals::Signals;
use crate::schedule::UnitIx;
use crate::stages::{self, GateRequest, StageContext};
use crate::state::in_force::InForce;
use crate::state::{Error, Loaded, Result, selection};
use crate::workspace::{self, Side, Workspace};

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
    /// Units that fail and that work is about to mend: they are being redone, or depend on a new unit.
    pub excused: Vec<UnitIx>,
    /// What fails with no such excuse.
    pub broken: Vec<BrokenChain>,
}

impl TargetCheck {
    pub async fn judge(
        &self,
        plan: &Plan,
        progress: &[Progress],
        writer: &mut JournalWriter<'_>,
        signals: &mut Signals,
    ) -> Result<CheckResult> {
        let mut excused = Vec::new();
        loop {
            let checks = InForce::new(plan, progress, &[]).without(&excused).all();
            let broken = self.clone().run(checks, writer, signals).await?;
            let awaits_new_work = LazyCell::new(|| selection::after_new_units(plan, progress));
            let owners = broken
                .iter()
                .filter_map(|broken| plan.find(broken.chain.owner.as_ref()?.as_str()));
            let more: Vec<_> = owners
                .filter(|&unit| !progress[unit].state.is_done() || awaits_new_work[unit])
                .collect();
            if more.is_empty() {
                return Ok(CheckResult { excused, broken });
            }
            excused.extend(more);
        }
    }

    /// Returns what fails. Meanwhile, the workers' worktrees are made.
    pub async fn run(
        self,
        checks: Vec<Check>,
        writer: &mut JournalWriter<'_>,
        signals: &mut Signals,
    ) -> Result<Vec<BrokenChain>> {
        let (purpose, started) = (GatePurpose::Base, Instant::now());
        writer.event(Event::GateStarted { purpose, units: 0 })?;
        let (broken, seen) = signals
            .guard(move |cancel| self.run_here(checks, cancel))
            .await?;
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
        let (over, context, commit) = (Cancel::default(), &context, &commit);
        std::thread::scope(|scope| {
            let first = (0..workers.min(units)).map(|_| {
                scope.spawn(move || workspace::warm_up(context, workers, commit, true, cancel))
            });
            let first: Vec<_> = first.collect();
            let warming = scope.spawn(|| {
                first
                    .into_iter()
                    .try_for_each(|thread| thread.join().unwrap_or(Ok(false)).map(drop))?;
                // A unit keeps its worktree through review, so the next worker needs another. The wait is free.
                while !over.is_cancelled()
                    && workspace::warm_up(context, units.min(2 * workers), commit, false, cancel)?
                {
                }
                Ok(())
            });
            let mut workspace = Workspace::new(context.clone(), Side::Gate, cancel.clone());
            let gated = stages::gate(
                &mut workspace,
                &GateRequest {
                    onto: commit.clone(),
                    batch: Vec::new(),
                    checks,
                    lanes,
                    tries: 3,
                },
            );
            over.cancel();
            let mut seen: Vec<_> = workspace
                .flaky
                .drain(..)
                .map(|command| Event::Flaky { command })
                .collect();
            if let GateEnding::Failed(broken) = gated.inspect_err(|_| cancel.cancel())? {
                cancel.cancel();
                return Ok((broken, seen));
            }
            seen.extend(costly_setup(&workspace.read_by_setup()?).filter(|_| units > 0));
            match warming.join().unwrap_or(Ok(())) {
                // It has just passed at the gate, so it is tried again when a worker needs it.
                Ok(()) | Err(stages::Error::Setup(_)) => Ok((Vec::new(), seen)),
                Err(error) => Err(error.into()),
            }
        })
    }
}

/// Installers read a README or a patch. More than that is a build, which every unit is going to repeat.
fn costly_setup(read: &BTreeSet<RepoPath>) -> Option<Event> {
    const FEW: usize = 10;
    (read.len() > FEW).then(|| Event::Note {
        text: format!(
            "`setup` reads {}, so it runs again whenever one of them changes. A build is faster in `checks`",
            some_of(read, 2)
        ),
    })
}

/// Says why a run cannot start on a target on which `broken` fail.
pub(crate) fn refuse_a_red_target(loaded: &Loaded, broken: &[BrokenChain]) -> Result<()> {
    let Some(BrokenChain { chain, failed, .. }) = broken.first() else {
        return Ok(());
    };
    let evidence = prompt::evidence(&Failure::Acceptance {
        failed: failed.clone(),
    });
    let place = match &loaded.base {
        Some(base) if base.commit == loaded.tip => {
            format!("the base, {} ({})", base.name, loaded.tip.short())
        }
        _ => format!("{} ({})", loaded.target, loaded.tip.short()),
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
    let hint = match &loaded.base {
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
