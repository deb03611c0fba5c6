//! Merges the base into the target.

use super::Obstacle;
use super::base::{self, Base};
use super::check::{CheckResult, TargetCheck};
use super::message::Messages;
use crate::agent::prompt;
use crate::git::Merged;
use crate::model::{BrokenChain, CommitId, Failure};
use crate::run::journal_writer::JournalWriter;
use crate::run::signals::Signals;
use crate::state::in_force::InForce;
use crate::state::{Error, Loaded, Result};

/// Merges a base that has moved into the target, through the gate.
pub(crate) async fn sync(
    loaded: &mut Loaded,
    check: TargetCheck,
    writer: &mut JournalWriter<'_>,
    signals: &mut Signals,
) -> Result<()> {
    let base = known_base(loaded)?;
    if !loaded.repo.contains(&loaded.target.tip, &base.commit)? {
        let commit = merge_commit(loaded, &base)?;
        let merged = loaded.locate()?.load_ahead(Some(&commit))?;
        let check = TargetCheck {
            commit: commit.clone(),
            ..check
        };
        let CheckResult { excused, broken } = check
            .judge(&merged.plan, &merged.progress, writer, signals)
            .await?;
        if let Some(broken) = broken.into_iter().next() {
            let obstacle = explain(loaded, base, broken, check, writer, signals).await?;
            return Err(obstacle.into());
        }
        loaded.target.land(
            &loaded.repo,
            &loaded.plan.settings.name,
            &commit,
            !excused.is_empty(),
        )?;
        writer.note(format!(
            "merged {} ({}) into {}",
            base.name,
            base.commit.short(),
            loaded.target.branch
        ))?;
    }
    if loaded.began && !writer.header.bases.contains(&base.commit) {
        writer.header.bases.push(base.commit);
    }
    writer.write(Vec::new(), |_| Ok(()))
}

fn known_base(loaded: &Loaded) -> Result<Base> {
    let settings = &loaded.plan.settings;
    let base = loaded
        .target
        .base
        .clone()
        .ok_or_else(|| base::no_base(settings))?;
    if base.is_a_guess {
        return Err(Error::refused(
            format!(
                "the plan has no `base`, and this clone does not know which branch {} began on",
                loaded.target.branch
            ),
            format!(
                "set `base` in {}, as in base = \"main\"",
                settings.path.display()
            ),
        ));
    }
    Ok(base)
}

fn merge_commit(loaded: &Loaded, base: &Base) -> Result<CommitId> {
    let tree = match loaded.repo.merge(&loaded.target.tip, &base.commit)? {
        Merged::Clean(tree) => tree,
        Merged::Conflict(paths) => {
            return Err(Error::from(Obstacle::BaseConflicts {
                base: base.name.clone(),
                target: loaded.target.branch.clone(),
                paths,
            }));
        }
    };
    let message = Messages::new(&loaded.repo, &loaded.plan.settings).sync(base);
    Ok(loaded.commit_to_land(tree, &[&loaded.target.tip, &base.commit], &message)?)
}

/// Finds out whether the base fails by itself or only once it is merged, and records the evidence.
async fn explain(
    loaded: &Loaded,
    Base { name, commit, .. }: Base,
    BrokenChain { chain, failed, .. }: BrokenChain,
    check: TargetCheck,
    writer: &mut JournalWriter<'_>,
    signals: &mut Signals,
) -> Result<Obstacle> {
    let evidence = prompt::evidence(&Failure::Acceptance {
        failed: failed.clone(),
    });
    let target = loaded.target.branch.clone();
    let base_alone = TargetCheck { commit, ..check };
    let checks = InForce::among(&loaded.plan, Vec::new(), &[]).all();
    let obstacle = match chain.owner {
        Some(owner) => Obstacle::SyncBreaksContract {
            base: name,
            target,
            failed,
            owner,
        },
        None if base_alone.run(checks, writer, signals).await?.is_empty() => {
            Obstacle::SyncBreaksChecks {
                base: name,
                target,
                failed,
            }
        }
        None => Obstacle::BaseFails { base: name, failed },
    };
    writer.note(evidence)?;
    Ok(obstacle)
}
