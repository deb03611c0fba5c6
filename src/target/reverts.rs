//! Finds the commits that a plain `git revert` has undone.

use std::collections::HashMap;

use crate::git::{self, Logged, Repo};
use crate::model::{CommitId, PlanName};

/// How `git revert` begins the line that names the commit.
pub(super) const GIT_REVERT: &str = "This reverts commit ";

pub(super) fn is_a_revert(commit: &Logged) -> bool {
    named_commits(commit).next().is_some()
}

/// For each commit of `log` that is undone, the one that undid it. `log` is newest first. A revert that is itself
/// undone counts for nothing.
pub(super) fn undone(
    repo: &Repo,
    plan: &PlanName,
    log: &[Logged],
) -> git::Result<HashMap<CommitId, CommitId>> {
    let plan_trailer = format!("Fanout-Plan: {plan}");
    let mut undone = HashMap::new();
    // A revert can only undo what is older, so those before the plan's first commit do not matter.
    let oldest = log
        .iter()
        .rposition(|commit| commit.message.contains(&plan_trailer));
    let log = &log[..oldest.map_or(0, |oldest| oldest + 1)];
    for (position, commit) in log.iter().enumerate() {
        // fanout's own reverts say in a trailer which unit they take off.
        let is_fanouts = commit.message.contains("Fanout-Reverted: ");
        if is_fanouts || undone.contains_key(&commit.id) {
            continue;
        }
        for named in named_commits(commit) {
            let older = &log[position + 1..];
            let mut gone: Vec<_> = older
                .iter()
                .filter(|older| older.id.as_str().starts_with(named))
                .map(|older| older.id.clone())
                .collect();
            if let Some(mainline) = mainline(commit).filter(|id| repo.has_commit(id))
                && repo.has_commit(&CommitId::new(named))
            {
                let merge = CommitId::new(named);
                let brought_in = repo.log_containing(&[&plan_trailer], &merge, Some(&mainline))?;
                gone.extend(brought_in.into_iter().map(|commit| commit.id));
            }
            undone.extend(gone.into_iter().map(|gone| (gone, commit.id.clone())));
        }
    }
    Ok(undone)
}

/// Full ids, or short ones after `git revert --reference`.
fn named_commits(commit: &Logged) -> impl Iterator<Item = &str> {
    let lines = commit.message.lines().skip(1);
    lines.filter_map(|line| leading_id(line.trim_start().strip_prefix(GIT_REVERT)?))
}

/// For the revert of a merge: the parent whose side is kept.
fn mainline(commit: &Logged) -> Option<CommitId> {
    let (_, rest) = commit.message.split_once("changes made to ")?;
    leading_id(rest).map(CommitId::new)
}

fn leading_id(text: &str) -> Option<&str> {
    let id = text.split(|c: char| !c.is_ascii_hexdigit()).next()?;
    (id.len() >= 7).then_some(id)
}
