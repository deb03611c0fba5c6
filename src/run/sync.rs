//! Work on the target that no unit is part of: trying it before agents start, and merging the base into it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use super::checks::InForce;
use super::ledger::Ledger;
use super::signals::Signals;
use super::{Error, Loaded, Result, base, trailers};
use crate::agent::prompt;
use crate::git::{Merged, Moved, Patience};
use crate::model::text::{shell_word, some_of};
use crate::model::{
    BrokenChain, Cancel, CommitId, Event, Failure, GateEnding, GatePurpose, GateResult, RepoPath, millis,
};
use crate::stages::{self, Check, Desk, GateRequest, Side, Workshop};

/// A run of every command in force on one commit.
pub(super) struct Trial {
    pub commit: CommitId,
    pub checks: Vec<Check>,
    pub lanes: usize,
    /// How many workers are about to start, and how many units there are for them.
    pub workers: usize,
    pub units: usize,
}

impl Trial {
    /// Returns what fails. Meanwhile, the workers' worktrees are made.
    pub async fn run(
        self,
        shop: &Arc<Workshop>,
        ledger: &mut Ledger<'_>,
        signals: &mut Signals,
    ) -> Result<Vec<BrokenChain>> {
        let (purpose, started, shop) = (GatePurpose::Base, Instant::now(), shop.clone());
        ledger.event(Event::GateStarted { purpose, units: 0 })?;
        let (broken, seen) = signals.guard(move |cancel| self.run_here(&shop, cancel)).await?;
        let result = if broken.is_empty() { GateResult::Passed } else { GateResult::Failed };
        let millis = millis(started.elapsed());
        ledger.write(
            seen.into_iter().chain([Event::GateEnded { purpose, units: 0, result, millis }]).collect(),
            |_| Ok(()),
        )?;
        Ok(broken)
    }

    /// What fails, and what else was seen on the way.
    fn run_here(self, shop: &Arc<Workshop>, cancel: &Cancel) -> Result<(Vec<BrokenChain>, Vec<Event>)> {
        let Self { commit, checks, lanes, workers, units } = self;
        let (over, commit) = (Cancel::default(), &commit);
        std::thread::scope(|scope| {
            let first = (0..workers.min(units))
                .map(|_| scope.spawn(move || stages::warm_up(shop, workers, commit, true, cancel)));
            let first: Vec<_> = first.collect();
            let warming = scope.spawn(|| {
                first.into_iter().try_for_each(|thread| thread.join().unwrap_or(Ok(false)).map(drop))?;
                // A unit keeps its worktree through review, so the next worker needs another. The wait is free.
                while !over.is_cancelled()
                    && stages::warm_up(shop, units.min(2 * workers), commit, false, cancel)?
                {}
                Ok(())
            });
            let mut desk = Desk::new(shop.clone(), Side::Gate, cancel.clone());
            let gated = stages::gate(
                &mut desk,
                &GateRequest { onto: commit.clone(), batch: Vec::new(), checks, lanes, tries: 3 },
            );
            over.cancel();
            let mut seen: Vec<_> = desk.flaky.drain(..).map(|command| Event::Flaky { command }).collect();
            if let GateEnding::Failed(broken) = gated.inspect_err(|_| cancel.cancel())? {
                cancel.cancel();
                return Ok((broken, seen));
            }
            seen.extend(costly_setup(&desk.read_by_setup()?).filter(|_| units > 0));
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
pub(super) fn refuse_a_red_target(loaded: &Loaded, broken: &[BrokenChain]) -> Result<()> {
    let Some(BrokenChain { chain, failed, .. }) = broken.first() else { return Ok(()) };
    let evidence = prompt::evidence(&Failure::Acceptance { failed: failed.clone() });
    let place = match &loaded.base {
        Some(base) if base.commit == loaded.tip => {
            format!("the base, {} ({})", base.name, loaded.tip.short())
        }
        _ => format!("{} ({})", loaded.target, loaded.tip.short()),
    };
    let Some(owner) = &chain.owner else {
        let key = if chain.commands.is_empty() { "setup" } else { "checks" };
        let message = format!("`{key}` fails on {place}, before any change\n\n{evidence}");
        return Err(Error::refused(message, format!("commit a fix, or correct `{key}` in the plan")));
    };
    let is_edited = |unit: usize| loaded.progress[unit].contract != loaded.plan.units[unit].hash;
    let edited = loaded.plan.find(owner.as_str()).is_some_and(is_edited);
    let why = if edited {
        "was edited after it merged, and its new commands fail"
    } else {
        "is merged, and no longer holds"
    };
    let owners = broken.iter().filter_map(|broken| Some(shell_word(broken.chain.owner.as_ref()?.as_str())));
    let hint = format!("have it done again: fanout rerun {}", owners.collect::<Vec<_>>().join(" "));
    Err(Error::refused(format!("the contract of {owner} {why} on {place}\n\n{evidence}"), hint))
}

/// Moves the target to `to`, from where it was when the plan was loaded. Returns why not, if it is in use.
pub(super) fn move_target(loaded: &mut Loaded, to: &CommitId) -> Result<Option<String>> {
    let Loaded { repo, target, local, .. } = loaded;
    if local.as_ref() != Some(to) {
        match repo.advance(target, local.as_ref(), to) {
            Ok(Moved::Done) => *local = Some(to.clone()),
            Ok(Moved::Raced(_)) => {
                return Ok(Some(format!("someone moved {target} while the run was starting")));
            }
            Err(error) if local.is_some() => return Ok(Some(format!("{target} cannot move: {error}"))),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(None)
}

/// Merges a base that has moved into the target, through the gate. Returns why not, if it cannot.
pub(super) async fn sync(
    loaded: &mut Loaded,
    shop: &Arc<Workshop>,
    lanes: usize,
    ledger: &mut Ledger<'_>,
    signals: &mut Signals,
) -> Result<Option<String>> {
    let Loaded { repo, plan, target, tip, .. } = &*loaded;
    let base = loaded.base.clone().ok_or_else(|| base::no_base(&plan.settings))?;
    if !repo.contains(tip, &base.commit)? {
        let tree = match repo.merge(tip, &base.commit)? {
            Merged::Clean(tree) => tree,
            Merged::Conflict(paths) => {
                let (name, paths) = (&base.name, some_of(paths, 20));
                return Ok(Some(format!(
                    "{name} conflicts with {target} in {paths}; merge {name} into {target} by hand, then run --sync again"
                )));
            }
        };
        let message =
            trailers::sync_message(&plan.settings.name, &base.name, &target.to_string(), &base.commit);
        let patience = Patience::new(plan.settings.timeout, &Cancel::default());
        let commit = repo.commit_to_land(tree, &[tip, &base.commit], &message, &patience)?;
        let checks = InForce::new(plan, &loaded.progress, &[]).all();
        let broken = Trial { commit: commit.clone(), checks, lanes, workers: 0, units: 0 }
            .run(shop, ledger, signals)
            .await?;
        if let Some(BrokenChain { chain, failed, .. }) = broken.into_iter().next() {
            let failure = Failure::Gate { failed, owner: chain.owner, outside_outputs: Vec::new() };
            ledger.note(prompt::evidence(&failure))?;
            return Ok(Some(format!(
                "{} cannot be merged into {target}: {failure}; merge it by hand, or mend it there",
                base.name
            )));
        }
        if let Some(reason) = move_target(loaded, &commit)? {
            return Ok(Some(reason));
        }
        ledger.note(format!("merged {} ({}) into {}", base.name, base.commit.short(), loaded.target))?;
    }
    if loaded.began && !ledger.header.bases.contains(&base.commit) {
        ledger.header.bases.push(base.commit);
    }
    ledger.write(Vec::new(), |_| Ok(()))?;
    Ok(None)
}
