//! Why the target cannot move. Each of these pauses the run.

use crate::git::{self, Branch};
use crate::model::text::some_of;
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
        "{base} conflicts with {target} in {}; merge {base} into {target} by hand, then run --sync again",
        some_of(paths, 20)
    )]
    BaseConflicts {
        base: String,
        target: Branch,
        paths: Vec<RepoPath>,
    },
    #[error("{base} fails by itself: {failed}; fix it there, then run --sync again")]
    BaseFails {
        base: String,
        failed: CommandFailure,
    },
    #[error(
        "once {base} is merged into {target}, {failed}; merge it by hand and fix that, then run --sync again"
    )]
    SyncBreaksChecks {
        base: String,
        target: Branch,
        failed: CommandFailure,
    },
    #[error(
        "once {base} is merged into {target}, {failed} (a command of {owner}). If new units would fix that, \
         give {owner} a `depends_on` for them; else merge by hand and fix it, then run --sync again"
    )]
    SyncBreaksContract {
        base: String,
        target: Branch,
        failed: CommandFailure,
        owner: UnitId,
    },
}
