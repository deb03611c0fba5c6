//! Moves of the target that no unit is part of, and merging the base into it.

use super::check::{CheckResult, TargetCheck};
use super::{base, side, trailers};
use crate::agent::prompt;
use crate::git::{Merged, Moved};
use crate::model::text::some_of;
use crate::model::{BrokenChain, CommitId, Failure};
use crate::run::journal_writer::JournalWriter;
use crate::run::signals::Signals;
use crate::state::in_force::InForce;
use crate::state::{Error, Loaded, Result};

/// Merges a base that has moved into the target, through the gate. Returns why not, if it cannot.
pub(crate) async fn sync(
    loaded: &mut Loaded,
    trial: TargetCheck,
    writer: &mut JournalWriter<'_>,
    signals: &mut Signals,
) -> Result<Option<String>> {
    let Loaded {
        repo,
        plan,
        target,
        tip,
        ..
    } = &*loaded;
    let base = loaded
        .base
        .clone()
        .ok_or_else(|| base::no_base(&plan.settings))?;
    let name = &base.name;
    if base.is_a_guess {
        return Err(Error::refused(
            format!(
                "the plan has no `base`, and this clone does not know which branch {target} began on"
            ),
            format!(
                "set `base` in {}, as in base = \"main\"",
                plan.settings.path.display()
            ),
        ));
    }
    if !repo.contains(tip, &base.commit)? {
        let tree = match repo.merge(tip, &base.commit)? {
            Merged::Clean(tree) => tree,
            Merged::Conflict(paths) => {
                let paths = some_of(paths, 20);
                return Ok(Some(format!(
                    "{name} conflicts with {target} in {paths}; merge {name} into {target} by hand, then run --sync again"
                )));
            }
        };
        let message = trailers::sync_message(
            &plan.settings.name,
            name,
            &plan.settings.target,
            &base.commit,
        );
        let commit = loaded.commit_to_land(tree, &[tip, &base.commit], &message)?;
        let merged = loaded.locate()?.load_ahead(Some(&commit))?;
        let trial = TargetCheck {
            commit: commit.clone(),
            ..trial
        };
        let CheckResult { excused, broken } = trial
            .judge(&merged.plan, &merged.progress, writer, signals)
            .await?;
        if let Some(BrokenChain { chain, failed, .. }) = broken.into_iter().next() {
            let alone = TargetCheck {
                commit: base.commit.clone(),
                ..trial
            };
            let project = InForce::among(plan, Vec::new(), &[]).all();
            let why = match chain.owner {
                None if !alone.run(project, writer, signals).await?.is_empty() => {
                    format!("{name} fails by itself: {failed}; mend it there")
                }
                None => {
                    format!(
                        "once {name} is merged into {target}, {failed}; merge it by hand and mend that"
                    )
                }
                Some(owner) => format!(
                    "once {name} is merged into {target}, {failed} (a command of {owner}). If new units would mend that, \
                     give {owner} a `depends_on` for them; else merge by hand and mend it"
                ),
            };
            writer.note(prompt::evidence(&Failure::Acceptance { failed }))?;
            return Ok(Some(format!("{why}, then run --sync again")));
        }
        if let Some(reason) = side::land(loaded, &commit, &excused)? {
            return Ok(Some(reason));
        }
        writer.note(format!(
            "merged {name} ({}) into {}",
            base.commit.short(),
            loaded.target
        ))?;
    }
    if loaded.began && !writer.header.bases.contains(&base.commit) {
        writer.header.bases.push(base.commit);
    }
    writer.write(Vec::new(), |_| Ok(()))?;
    Ok(None)
}

/// Moves the target to `to`, from where it was when the plan was loaded. Returns why not, if it is in use.
pub(crate) fn move_target(loaded: &mut Loaded, to: &CommitId) -> Result<Option<String>> {
    let Loaded {
        repo,
        target,
        local,
        ..
    } = loaded;
    if local.as_ref() != Some(to) {
        match repo.advance(target, local.as_ref(), to) {
            Ok(Moved::Done) => *local = Some(to.clone()),
            Ok(Moved::Raced(_)) => {
                return Ok(Some(format!(
                    "someone moved {target} while the run was starting"
                )));
            }
            Err(error) if local.is_some() => {
                return Ok(Some(format!("{target} cannot move: {error}")));
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(None)
}
