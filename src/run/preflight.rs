//! What is wrong with the repository or the machine, found out before any agent is paid.

use std::collections::BTreeSet;
use std::path::Path;

use bytesize::ByteSize;

use crate::git::Repo;
use crate::model::RepoPath;
use crate::model::text::{count, shell_word, some_of};
use crate::schedule::UnitIx;
use crate::state::{Dirs, Error, Loaded, Result};
use crate::target::base::Base;
use crate::target::trailers::History;

const FEWEST_INODES: u64 = 2000;

/// Fails if the units in `open` could not land. Returns what else the user should know.
pub(crate) fn inspect(loaded: &Loaded, open: &[UnitIx]) -> Result<Vec<String>> {
    let Loaded { repo, plan, .. } = loaded;
    let target = &loaded.target.branch;
    let tip = &loaded.target.tip;
    if let Some(other) = loaded
        .target
        .local
        .is_none()
        .then(|| repo.branch_in_the_way(target))
        .transpose()?
        .flatten()
    {
        return Err(Error::refused(
            format!("git cannot create the branch {target} while there is a branch named {other}"),
            format!(
                "set another `target` in the plan, or rename the branch: git branch -m {other} NEW-NAME"
            ),
        ));
    }
    super::held_out::preflight(repo, plan)?;
    let mut notes = Vec::new();
    if let Some(Base { name, commit, .. }) = loaded
        .target
        .base
        .as_ref()
        .filter(|base| !base.is_a_guess && !loaded.header.bases.contains(&base.commit))
    {
        let has_items = loaded.has_items();
        if has_items || !repo.contains(tip, commit)? {
            let news = if has_items {
                "its commits and new matches"
            } else {
                "its commits"
            };
            notes.push(format!(
                "{name} has moved since the plan began: `fanout run --sync` takes in {news}"
            ));
        }
    }
    if open.is_empty() {
        return Ok(notes);
    }
    notes.extend(behind_upstream(loaded));
    if loaded.bases_lost && repo.is_shallow() {
        return Err(Error::refused(
            "this clone is too shallow to tell which units have landed",
            "fetch the rest of the history: git fetch --unshallow",
        ));
    }
    let tree = repo.tree_of(tip)?;
    if repo.is_shallow()
        && loaded.is_blank()
        && repo
            .entry(tree, &RepoPath::new(&loaded.header.plan_file))?
            .is_some()
    {
        notes.push(
            "this clone is shallow. If units have landed before, stop now and `git fetch --unshallow`"
                .to_owned(),
        );
    }
    if let Some((filter, program)) = repo.missing_filter(tip)? {
        return Err(Error::refused(
            format!(
                "the repository needs the git filter `{filter}`, whose program {program} is not installed"
            ),
            format!("install it, or correct filter.{filter} in git's config"),
        ));
    }
    loaded
        .commit_to_land(tree, &[tip], "A test of the signer\n")
        .map_err(|error| {
            Error::refused(
                format!("commit.gpgSign is set, and signing fails: {error}"),
                "unlock or fix the signing key, or turn commit.gpgSign off for this repository",
            )
        })?;

    notes.extend(plan.warnings.iter().cloned());
    if !repo.has_identity() {
        notes.push("git has no user.name and user.email, so commits are by \"fanout\"".to_owned());
    }
    let missing = |path: &&RepoPath| !repo.root().join(path.as_path()).exists();
    notes.extend(
        plan.settings
            .copy
            .iter()
            .filter(missing)
            .map(|path| format!("`copy` names {path}, which is not in the checkout")),
    );
    for (path, _) in repo.submodules(tree)? {
        if !repo.root().join(path.as_path()).join(".git").exists() {
            notes.push(format!("the submodule {path} is empty here, and so in every worktree: `git submodule update --init` fills it"));
        }
    }
    let uncommitted = repo.uncommitted()?;
    let instruction_files = crate::agent::instruction_files();
    let is_read = |path: &&RepoPath| {
        let reads = |&unit: &UnitIx| {
            plan.units[unit]
                .inputs
                .iter()
                .any(|input| input.matches(path))
        };
        let is_instructions = instruction_files
            .iter()
            .any(|file| path.as_path().ends_with(file))
            && !plan.settings.context.contains(path);
        !plan.is_own_file(path) && (is_instructions || open.iter().any(reads))
    };
    // Thousands of untracked files against thousands of units would take long, for a courtesy.
    let unseen: BTreeSet<_> = uncommitted.iter().take(2000).filter(is_read).collect();
    if !unseen.is_empty() {
        notes.push(format!(
            "workers will not see your uncommitted changes to {}",
            some_of(unseen, 5)
        ));
    }
    Ok(notes)
}

/// Says so if the base lacks commits of its upstream, as last fetched.
fn behind_upstream(loaded: &Loaded) -> Option<String> {
    let Base { name, commit, .. } = loaded
        .target
        .base
        .as_ref()
        .filter(|base| !base.is_a_guess)?;
    let upstream = loaded
        .repo
        .resolve(&format!("{name}@{{upstream}}"))
        .ok()??;
    let missing = loaded
        .repo
        .count_missing(&upstream, &[commit, &loaded.target.tip])
        .ok()?;
    (missing > 0).then(|| {
        let commits = count(missing, "commit");
        format!("{name} is {commits} behind its upstream. To build on those, pull, and then `fanout run --sync`")
    })
}

/// Fails if a remote's target, as last fetched, is ahead, has one of the `open` units, or is to be pushed to in vain.
pub(crate) fn refuse_to_diverge(
    loaded: &Loaded,
    open: &[UnitIx],
    push: Option<&str>,
) -> Result<()> {
    let Loaded { repo, plan, .. } = loaded;
    let tip = &loaded.target.tip;
    let target = loaded.target.held.as_ref().unwrap_or(&loaded.target.branch);
    for (remote, theirs) in repo.remote_tips(target)? {
        if repo.contains(tip, &theirs)? {
            continue;
        }
        let is_ahead = repo.contains(&theirs, tip)?;
        let contracts = plan.units.iter().map(|unit| &unit.contract).collect();
        let landed =
            History::read(repo, &plan.settings.name, &contracts, &theirs, Some(tip))?.landed;
        let is_open = |unit| open.contains(&unit) && !loaded.progress[unit].was_done();
        let has_open_units = landed
            .iter()
            .filter_map(|landed| plan.find(landed.unit.as_str()))
            .any(is_open);
        if is_ahead || has_open_units || push == Some(&remote) {
            let there = shell_word(&format!("{remote}/{target}"));
            let here = shell_word(&loaded.target.branch.to_string());
            let fix = match is_ahead && repo.checkout_of(&loaded.target.branch)?.is_none() {
                true => format!("take them in: git branch -f {here} {there}"),
                false => format!("take them in: on {here}, git merge {there}"),
            };
            return Err(Error::refused(
                format!(
                    "{remote}/{target} has commits that {} lacks",
                    loaded.target.branch
                ),
                fix,
            ));
        }
    }
    Ok(())
}

/// Says which of the two disks that a run writes to is nearly full, if one is.
pub(crate) fn low_disk(loaded: &Loaded) -> Option<String> {
    low_disk_of(
        &loaded.repo,
        &loaded.dirs,
        loaded.plan.settings.limits.min_free_disk,
    )
}

pub(crate) fn low_disk_of(repo: &Repo, dirs: &Dirs, least: u64) -> Option<String> {
    let complaint = |dir: &Path| {
        let disk = dir
            .ancestors()
            .find_map(|dir| rustix::fs::statvfs(dir).ok())?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        let what = match () {
            () if free < least => format!(
                "{} (limits.min_free_disk is {})",
                ByteSize(free),
                ByteSize(least)
            ),
            // Some file systems have no fixed number of inodes, and report none.
            () if disk.f_files > 0 && disk.f_favail < FEWEST_INODES => {
                format!("{} inodes", disk.f_favail)
            }
            () => return None,
        };
        Some(format!(
            "the disk of {} has only {what} free; `fanout clean` may help",
            dir.display()
        ))
    };
    complaint(&dirs.pools).or_else(|| complaint(repo.common_dir()))
}
