//! Why the target cannot move. Each of these pauses the run.

use crate::git::{self, Branch};
use crate::model::text::{shell_word, some_of};
use crate::model::{CommandFailure, RepoPath, UnitId};

#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("someone moved {0} while the run was starting")]
    Raced(Branch),
    #[error("{0} cannot move: {1}")]
    InUse(Branch, git::Error),
    #[error("{target} has gained commits; merge it into {side} by hand, and run again")]
    Diverged { target: Branch, side: Branch },
    #[error(
        "{base} conflicts with {target} in {}, where no unit can redo the work\n\n{}",
        some_of(paths, 20),
        by_hand(target, Some(to_merge), "resolve the conflicts")
    )]
    BaseConflicts {
        base: String,
        target: Branch,
        paths: Vec<RepoPath>,
        /// The base, or a commit with only those of its changes.
        to_merge: String,
    },
    #[error("{base} fails by itself: {failed}; fix it there, then run --sync again")]
    BaseFails {
        base: String,
        failed: CommandFailure,
    },
    #[error(
        "once {base} is merged into {target}, {failed}{}, and no unit can redo the work\n\n{}",
        owner.as_ref().map(|owner| format!(" (a command of {owner})")).unwrap_or_default(),
        by_hand(target, to_merge.as_ref(), "make that command pass")
    )]
    SyncBreaks {
        base: String,
        target: Branch,
        failed: Box<CommandFailure>,
        owner: Option<UnitId>,
        /// None if `target` has the base already.
        to_merge: Option<String>,
    },
}

fn by_hand(branch: &Branch, to_merge: Option<&String>, task: &str) -> String {
    let merge =
        to_merge.map(|name| format!("  git merge --no-ff --no-commit {}\n", shell_word(name)));
    format!(
        "Finish it by hand, and then run --sync again:\n  git switch {}\n{}  # {task}, and `git add` the files\n  git commit\n  git switch -",
        shell_word(&branch.to_string()),
        merge.unwrap_or_default()
    )
}
