//! Hands a unit to a person, as an ordinary worktree on a branch.

use std::path::{Path, PathBuf};

use crate::git::worktree::files;
use crate::git::{Branch, Merged, TreeId};
use crate::model::text::{excerpt, shell_word};
use crate::model::{Change, CommitId, RepoPath, Shell};
use crate::sandbox;
use crate::schedule::UnitIx;
use crate::stages::ATTEMPT_TRAILER;
use crate::state::{Error, Loaded, OPEN_BRANCHES, Result, dirs};

pub struct Opened {
    pub path: PathBuf,
    pub branch: Branch,
    pub contents: Contents,
    pub setup_failure: Option<Error>,
}

pub enum Contents {
    /// The target, with the unit's latest attempt if it has one.
    Fresh,
    /// The same, with conflict markers in these files.
    Conflicts(Vec<RepoPath>),
    /// The user's edits from last time, on the current target.
    Kept,
    /// The user's edits from last time, which the target cannot be merged into without them.
    Behind,
}

/// Checks the unit's latest attempt out on top of the target. Edits from an earlier `open` are never discarded.
pub fn open(
    loaded: &Loaded,
    unit: UnitIx,
    dir: Option<PathBuf>,
    on_setup: impl Fn(&Shell),
) -> Result<Opened> {
    let Loaded { repo, plan, .. } = loaded;
    let tip = &loaded.target.tip;
    let branch = branch(loaded, unit)?;
    dirs::note_use(repo, Some(&plan.settings.name), &plan.settings.entry)?;
    let head = repo.tip(&branch)?;
    let path = match repo.checkout_of(&branch)? {
        Some(path) => path,
        None => {
            let usual = loaded
                .dirs
                .repository
                .join("open")
                .join(plan.settings.name.as_str());
            let path =
                std::path::absolute(dir.unwrap_or_else(|| usual.join(plan.units[unit].id.slug())))?;
            repo.add_user_worktree(&path, &branch, head.is_none().then_some(tip))?;
            path
        }
    };

    let mut setup_failure = None;
    let contents = match head {
        Some(head) if has_edits(loaded, unit, &head, &path)? => {
            if repo.contains(&head, tip)? || repo.merge_into_worktree(&path, &head, tip)? {
                Contents::Kept
            } else {
                Contents::Behind
            }
        }
        _ => {
            // `setup` has no sandbox here, so it runs before the attempt, which nobody has approved, is applied.
            repo.reset_worktree(&path, tip)?;
            setup_failure = set_up(loaded, &path, on_setup).err();
            apply_attempt(loaded, unit, &path)?
        }
    };
    Ok(Opened {
        path,
        branch,
        contents,
        setup_failure,
    })
}

fn has_edits(loaded: &Loaded, unit: UnitIx, head: &CommitId, dir: &Path) -> Result<bool> {
    let repo = &loaded.repo;
    let Some(fork) = repo.merge_base(head, &loaded.target.tip)? else {
        return Ok(true);
    };
    let committed = repo.tree_of(head)?;
    let files = repo.snapshot_user_worktree(dir)?;
    Ok(committed != files || !is_untouched(loaded, unit, &fork, files)?)
}

/// Whether `files` are those of `fork`, with or without the unit's latest attempt.
pub(super) fn is_untouched(
    loaded: &Loaded,
    unit: UnitIx,
    fork: &CommitId,
    files: TreeId,
) -> Result<bool> {
    let repo = &loaded.repo;
    let replayed = latest_change(loaded, unit).map(|change| repo.replay(change, fork));
    Ok(files == repo.tree_of(fork)?
        || matches!(replayed.transpose()?, Some(Merged::Clean(same)) if same == files))
}

fn latest_change(loaded: &Loaded, unit: UnitIx) -> Option<&Change> {
    let change = loaded.progress[unit].latest_change()?;
    loaded.repo.has_commit(&change.commit).then_some(change)
}

/// Applies `copy` and `setup`.
fn set_up(loaded: &Loaded, dir: &Path, on_setup: impl Fn(&Shell)) -> Result<()> {
    let repo = &loaded.repo;
    let settings = &loaded.plan.settings;
    for listed in &settings.copy {
        for path in repo.untracked_at(listed)? {
            let source = repo.root().join(path.as_path());
            if source.exists() && !dir.join(path.as_path()).exists() {
                files::copy_in(&source, dir, &path)?;
            }
        }
    }
    let plan_dir = shell_word(&settings.path.with_file_name("").to_string_lossy());
    for command in &settings.setup {
        on_setup(command);
        let script = Shell::new(format!("export FANOUT_PLAN_DIR={plan_dir}\n{command}"));
        let finished = sandbox::run_trusted(&script, dir, "", settings.timeout)?;
        if !finished.passed() {
            let output = excerpt(&finished.output, 2000);
            return Err(Error::refused(
                format!(
                    "`setup` fails: `{command}` {}\n{}",
                    finished.ending,
                    output.trim_end()
                ),
                "the worktree is there all the same; finish setting it up by hand",
            ));
        }
    }
    Ok(())
}

/// Also takes back what `setup` did to tracked files, which is not the unit's change.
fn apply_attempt(loaded: &Loaded, unit: UnitIx, dir: &Path) -> Result<Contents> {
    let Loaded { repo, plan, .. } = loaded;
    let tip = &loaded.target.tip;
    repo.reset_worktree(dir, tip)?;
    let is_done = loaded.progress[unit].state.is_done();
    let Some(attempt) = latest_change(loaded, unit).filter(|change| !is_done && !change.is_empty())
    else {
        return Ok(Contents::Fresh);
    };
    match repo.replay(attempt, tip)? {
        Merged::Clean(tree) => {
            let message = format!(
                "{}\n\n{ATTEMPT_TRAILER}{}\n",
                plan.units[unit].id, attempt.commit
            );
            repo.reset_worktree(dir, &repo.commit(tree, &[tip], &message)?)?;
            Ok(Contents::Fresh)
        }
        Merged::Conflict(paths) => {
            repo.pick_into_worktree(dir, &attempt.commit)?;
            Ok(Contents::Conflicts(paths))
        }
    }
}

pub(super) fn branch(loaded: &Loaded, unit: UnitIx) -> Result<Branch> {
    let plan = &loaded.plan;
    let name = format!(
        "{OPEN_BRANCHES}{}/{}",
        plan.settings.name,
        plan.units[unit].id.slug()
    );
    Branch::new(&name).ok_or_else(|| {
        Error::refused(
            format!("`{name}` cannot be a branch's name"),
            "rename the plan",
        )
    })
}
