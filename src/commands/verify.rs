//! Checks a commit against the contracts, from git and the plan alone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use crate::checks::{self, Check, Options, Outcome, Stop};
use crate::git::{Branch, Repo};
use crate::journal::{Header, Journal};
use crate::model::text::some_of;
use crate::model::{CommandFailure, CommitId, Culprit, SliceState, Subject, Verification};
use crate::plan::{Plan, Unit};
use crate::stages;
use crate::state::TempContext;
use crate::state::in_force::{self, InForce};
use crate::state::signals::Signals;
use crate::state::{self, Error, Located, Result};
use crate::target::base::{self, Base};
use crate::target::resolve;
use crate::target::slices;
use crate::target::squashed::{self, Suspects};
use crate::target::trailers::Landed;
use crate::workspace::{Reuse, Workspace};

/// Each search for a breaking commit runs commands several times over.
const MOST_SEARCHES: usize = 10;

pub fn verify(
    mut located: Located,
    revision: Option<&str>,
    merged_only: bool,
) -> Result<Verification> {
    let (repo, dirs, settings) = (
        located.repo.clone(),
        located.dirs.clone(),
        located.draft.settings(),
    );
    let (revision, commit) = choose(&located, revision, merged_only)?;
    let mut found = Verification {
        plan: settings.name.clone(),
        revision,
        commit,
        subjects: Vec::new(),
        commands: 0,
        flaky: Vec::new(),
        unlocked: Vec::new(),
        unmigrated: Vec::new(),
        reverted: Vec::new(),
        missing_held_out: (settings.held_out.as_ref().filter(|it| !it.is_present))
            .map(|held_out| held_out.folder.display().to_string()),
        shallow: repo.is_shallow(),
        error: None,
    };
    let mut history = located.history(&found.commit, None)?;
    let mut squashed = squashed::in_slices(&located, &found.commit, &mut history)?;
    let mut header = Header::default();
    let has_bases =
        !history.bases.is_empty() && history.bases.iter().all(|base| repo.has_commit(base));
    if has_bases {
        let base = base::base(&repo, settings, &header)?;
        (located, _) = located.fix_bases(&mut header, &history, &found.commit, base.as_ref())?;
    }
    let landed: HashMap<_, _> = history
        .landed
        .iter()
        .map(|landed| (&landed.unit, landed))
        .collect();
    let no_commit = format!("no commit of this plan is in {}", found.revision);
    let nothing_merged = Some(format!("{no_commit}, so there is nothing merged to verify"));
    let plan = match located.expand(&header.bases, &found.commit, &|unit| {
        landed.contains_key(unit)
            || history.reverted.contains_key(unit)
            || history.reopened.contains_key(unit)
            || squashed.contains(unit)
    }) {
        Err(Error::Plan(problems)) if problems.only_lack_the_lock() => {
            let error = match landed.is_empty() && !repo.is_shallow() {
                true if merged_only => nothing_merged,
                true => Some(format!(
                    "{no_commit}. Either nothing is merged yet, or it was squashed: then commit the lock that `fanout check --lock` writes"
                )),
                false => Some(problems.to_string()),
            };
            return Ok(Verification { error, ..found });
        }
        plan => Arc::new(plan?),
    };

    let ids = plan.units.iter().map(|unit| &unit.id);
    found.reverted = ids
        .filter(|id| history.reverted.contains_key(*id))
        .cloned()
        .collect();
    let open_context = |commit: &CommitId| {
        TempContext::open_with(&repo, &plan.settings, &dirs, commit, Reuse::Never)
    };
    if merged_only {
        let is_unknown = |unit: &usize| {
            let id = &plan.units[*unit].id;
            !(landed.contains_key(id) || squashed.contains(id) || history.reverted.contains_key(id))
        };
        let unknown: Vec<_> = (0..plan.units.len()).filter(is_unknown).collect();
        let suspects =
            Suspects::among(&repo, &plan, &unknown, header.bases.first(), &found.commit)?;
        if !suspects.is_empty() {
            let (context, theirs) = (open_context(&found.commit)?, plan.clone());
            let confirm =
                move |cancel: &_| suspects.confirm(&theirs, &mut context.workspace(cancel));
            let merged = Signals::catch()?.guard(confirm)?;
            squashed.extend(merged.into_iter().map(|unit| plan.units[unit].id.clone()));
        }
    }
    let is_asked = |unit: &usize| {
        let id = &plan.units[*unit].id;
        let is_wanted = !merged_only || squashed.contains(id);
        landed.contains_key(id) || (is_wanted && !history.reverted.contains_key(id))
    };
    let asked: Vec<_> = (0..plan.units.len()).filter(is_asked).collect();
    if asked.is_empty() && found.reverted.is_empty() {
        return Ok(Verification {
            error: nothing_merged,
            ..found
        });
    }
    found.unlocked = plan.unlocked().collect();
    let forgotten: Vec<_> = found
        .unlocked
        .iter()
        .filter(|unit| has_bases && landed.contains_key(unit))
        .collect();
    found.error = (!forgotten.is_empty()).then(|| {
        format!(
            "the lock lacks {}, which a squashed or shallow clone would not verify. Commit the lock that `fanout check --lock` writes",
            some_of(forgotten, 3)
        )
    });
    let in_force = InForce::among(&plan, asked.clone(), &asked);
    let standing: HashSet<_> = in_force.units().iter().collect();
    let audits = asked.par_iter().map(|unit| {
        let subject = audit(
            &repo,
            &plan,
            *unit,
            landed.get(&plan.units[*unit].id).copied(),
        )?;
        Ok(Subject {
            superseded: !standing.contains(unit),
            ..subject
        })
    });
    let project = !(plan.settings.checks.is_empty() && plan.settings.setup.is_empty());
    found.subjects = project
        .then(Subject::default)
        .into_iter()
        .chain(audits.collect::<Result<Vec<_>>>()?)
        .collect();

    let (checks, lanes) = (in_force.all(), in_force::lanes(&plan, plan.settings.jobs));
    let context = open_context(&found.commit)?;
    let first_base = header.bases.first().cloned();
    let mut found = Signals::catch()?.guard(move |cancel| {
        run_commands(
            &mut context.workspace(cancel),
            found,
            &checks,
            lanes,
            first_base,
        )
    })?;
    let holding = found.subjects.iter().filter(|subject| subject.holds());
    let holding: HashSet<_> = holding.filter_map(|it| it.unit.clone()).collect();
    let is_done = |unit: &Unit| landed.contains_key(&unit.id) || holding.contains(&unit.id);
    found.unmigrated = state::unmigrated(&repo, &plan, &found.commit, is_done)?;
    Ok(found)
}

/// `revision`, or else HEAD. Only from the plan's base, where the work is not yet, does the user mean the target.
fn choose(
    located: &Located,
    revision: Option<&str>,
    merged_only: bool,
) -> Result<(String, CommitId)> {
    let (repo, settings) = (&located.repo, located.draft.settings());
    if let Some(name) = revision {
        return Ok((name.to_owned(), resolve(repo, name)?));
    }
    let tip = Branch::new(&settings.target).map(|target| repo.tip(&target));
    let Some(tip) = tip.transpose()?.flatten() else {
        return Ok(("HEAD".to_owned(), resolve(repo, "HEAD")?));
    };
    let journal = Journal::open(&located.dirs.journal)?;
    let header = journal
        .map(|journal| journal.header())
        .transpose()?
        .flatten();
    let header = header.unwrap_or_default();
    let base = base::base(repo, settings, &header)?.filter(Base::is_trusted);
    // A run that began on a detached HEAD has no base but the commit that it began at.
    let is_base = |head: &CommitId| match &base {
        Some(base) => base.commit == *head,
        None => header.bases.contains(head),
    };
    let has_the_slices = |head: &CommitId| {
        let slices = slices::known(repo, &settings.name, &located.dirs, head)?.slices;
        let slices = slices::with_merges(repo, &settings.name, slices, &header, head)?;
        let merged = slices
            .iter()
            .filter(|it| it.state == SliceState::Merged)
            .count();
        Result::Ok(merged > 0 && (merged_only || merged == slices.len()))
    };
    match repo.resolve("HEAD")? {
        Some(head) if repo.contains(&head, &tip)? || !is_base(&head) || has_the_slices(&head)? => {
            Ok(("HEAD".to_owned(), head))
        }
        _ => Ok((settings.target.clone(), tip)),
    }
}

fn audit(repo: &Repo, plan: &Plan, unit: usize, landed: Option<&Landed>) -> Result<Subject> {
    let unit = &plan.units[unit];
    let mut subject = Subject {
        unit: Some(unit.id.clone()),
        ..Subject::default()
    };
    if let Some(Landed {
        contract,
        commit,
        parent,
        ..
    }) = landed
    {
        (subject.commit, subject.contract_changed) = (Some(commit.clone()), *contract != unit.hash);
        if let Some(parent) = parent {
            (subject.audited, subject.violations) = (
                true,
                stages::strays(plan, unit, &repo.changes(parent, commit)?),
            );
        }
    }
    Ok(subject)
}

fn run_commands(
    workspace: &mut Workspace,
    mut found: Verification,
    checks: &[Check],
    lanes: usize,
    base: Option<CommitId>,
) -> Result<Verification> {
    let how = Options {
        lanes,
        runs_to_fail: 2,
        stop: Stop::Nothing,
        ..Options::default()
    };
    let results = match checks::run_checks(workspace, &found.commit, checks, how) {
        Err(stages::Error::Setup(failed)) => {
            found.subjects = vec![Subject {
                failures: vec![*failed],
                ..Subject::default()
            }];
            return Ok(found);
        }
        results => results?,
    };
    (found.commands, found.flaky) = (results.times().len(), std::mem::take(&mut workspace.flaky));
    let by_owner: HashMap<_, _> = results
        .0
        .iter()
        .map(|outcome| (&outcome.check.chain.owner, outcome))
        .collect();
    let mut searched = HashMap::new();
    for subject in &mut found.subjects {
        let Some(outcome) = by_owner.get(&subject.unit) else {
            continue;
        };
        subject.seconds = outcome
            .commands()
            .map(|(_, ran)| ran.elapsed.as_secs_f64())
            .sum();
        // The logs go with the temporary worktree.
        subject.failures = outcome
            .failures()
            .map(|failure| CommandFailure {
                log: None,
                ..failure.clone()
            })
            .collect();

        let since = if subject.unit.is_some() {
            &subject.commit
        } else {
            &base
        };
        if let (Some(since), Some(failed)) = (since, subject.failures.first()) {
            if searched.len() < MOST_SEARCHES && !searched.contains_key(&failed.command) {
                searched.insert(
                    failed.command.clone(),
                    first_bad(workspace, outcome, since, &found.commit)?,
                );
            }
            subject.broken_by = searched.get(&failed.command).cloned().flatten();
        }
    }
    Ok(found)
}

/// The first commit after `since` at which the chain of `outcome` fails, if it passed at `since`.
fn first_bad(
    workspace: &mut Workspace,
    outcome: &Outcome,
    since: &CommitId,
    until: &CommitId,
) -> Result<Option<Culprit>> {
    let timeout = outcome.check.timeout;
    let probe: Vec<_> = outcome
        .broken()
        .into_iter()
        .map(|broken| Check {
            chain: broken.chain,
            timeout,
        })
        .collect();
    let repo = workspace.context.repo.clone();
    let mut passes =
        |commit: &CommitId| match checks::run_checks(workspace, commit, &probe, Options::default())
        {
            Err(stages::Error::Setup(_)) => Ok(false),
            results => results.map(|results| !results.has_failure()),
        };
    let mut suspects = repo.path_between(since, until)?;
    if suspects.is_empty() || !passes(since)? {
        return Ok(None);
    }
    // The last suspect always fails. Where branches join, a commit that passes clears only its own ancestors.
    while let [.., _, _] = suspects[..] {
        let middle = suspects[(suspects.len() - 1) / 2].clone();
        let reached: HashSet<_> = repo.path_between(since, &middle)?.into_iter().collect();
        let is_good = passes(&middle)?;
        suspects.retain(|suspect| reached.contains(suspect) != is_good);
    }
    suspects
        .pop()
        .map(|commit| {
            Ok(Culprit {
                subject: repo.subject(&commit)?,
                commit,
            })
        })
        .transpose()
}
