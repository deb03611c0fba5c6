//! The half of Stage A that needs only git: is this the change that the contract allows?

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::StageContext;
use crate::git::{self, Entry, EntryKind, PathChange, Repo, TreeId};
use crate::model::{Change, CommitId, ContractHash, Failure, RepoPath, ScopeFault, Violation};
use crate::plan::{Plan, ScopeRules, Unit};

/// The evidence names this many paths at most, of a worker that committed its dependencies, say.
const MOST_VIOLATIONS: usize = 200;

/// What a unit's change is held to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScopeCheck {
    rules: ScopeRules,
    /// Named Outputs that have changed since this commit need not change again.
    excused_since: Option<CommitId>,
    if_unchanged: IfUnchanged,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum IfUnchanged {
    Pass,
    Fail,
    /// The unit is done under an earlier text of its contract, which may have asked for as much.
    JudgeAsUsual,
}

impl ScopeCheck {
    /// A unit that is done already, under the contract `done_as`, need not change anything.
    pub fn new(
        plan: &Plan,
        unit: &Unit,
        excused_since: Option<&CommitId>,
        done_as: Option<&ContractHash>,
    ) -> Self {
        Self {
            rules: plan.scope_rules(unit),
            excused_since: excused_since.cloned(),
            if_unchanged: match done_as {
                _ if unit.allow_no_change => IfUnchanged::Pass,
                Some(hash) if *hash == unit.hash => IfUnchanged::Pass,
                Some(_) => IfUnchanged::JudgeAsUsual,
                None => IfUnchanged::Fail,
            },
        }
    }

    /// The base may have done the work of a unit that `is_reopened`.
    pub fn reopened(mut self, is_reopened: bool) -> Self {
        if is_reopened && matches!(self.if_unchanged, IfUnchanged::Fail) {
            self.if_unchanged = IfUnchanged::JudgeAsUsual;
        }
        self
    }

    pub fn rules(&self) -> &ScopeRules {
        &self.rules
    }

    /// Judges the change from `base` to `tree`. `found` are the violations that the caller knows of.
    pub(super) fn judge(
        &self,
        repo: &Repo,
        base: &CommitId,
        tree: TreeId,
        found: Vec<Violation>,
    ) -> git::Result<Option<Failure>> {
        let changes = repo.tree_changes(Some(repo.tree_of(base)?), tree)?;
        if changes.is_empty() && found.is_empty() {
            match self.if_unchanged {
                IfUnchanged::Pass => return Ok(None),
                IfUnchanged::Fail => {
                    return Ok(Some(Failure::NoChange {
                        said: String::new(),
                    }));
                }
                IfUnchanged::JudgeAsUsual => {}
            }
        }
        let mut paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        let mut violations = self.rules.strays(&paths);
        if let Some(since) = &self.excused_since {
            paths.extend(
                repo.changes(since, base)?
                    .into_iter()
                    .map(|change| change.path),
            );
        }
        violations.extend(self.rules.unproduced(&paths).map(|path| Violation {
            path: path.clone(),
            fault: ScopeFault::NotProduced,
        }));
        for change in &changes {
            let fault = content_fault(repo, tree, change)?;
            violations.extend(fault.map(|fault| Violation {
                path: change.path.clone(),
                fault,
            }));
        }
        violations.extend(found);
        Ok(refusal(violations))
    }
}

/// Also looks for secrets in the change.
pub fn judge_scope(
    context: &StageContext,
    check: &ScopeCheck,
    change: &Change,
) -> git::Result<Option<Failure>> {
    let repo = &context.repo;
    let leaks = context.leaks(&change.base, &repo.changes(&change.base, &change.commit)?)?;
    Ok(
        match check.judge(repo, &change.base, repo.tree_of(&change.commit)?, leaks)? {
            Some(Failure::Scope { violations }) => context.refusal(violations),
            other => other,
        },
    )
}

/// The gravest first. None if there are no violations.
fn refusal(mut violations: Vec<Violation>) -> Option<Failure> {
    violations.sort_by_key(|violation| violation.fault);
    violations.truncate(MOST_VIOLATIONS);
    (!violations.is_empty()).then_some(Failure::Scope { violations })
}

impl StageContext {
    /// With no secret in a name. None if there are no violations.
    pub(super) fn refusal(&self, violations: Vec<Violation>) -> Option<Failure> {
        let mut failure = refusal(violations)?;
        if let Failure::Scope { violations } = &mut failure {
            for Violation { path, .. } in violations {
                *path = RepoPath::new(self.sandbox.mask_bytes(path.as_bytes()));
            }
        }
        Some(failure)
    }
}

/// The changes that lie in a Forbidden Zone or outside Outputs.
pub fn strays(plan: &Plan, unit: &Unit, changes: &[PathChange]) -> Vec<Violation> {
    plan.strays(
        unit,
        &changes
            .iter()
            .map(|change| change.path.clone())
            .collect::<Vec<_>>(),
    )
}

fn content_fault(
    repo: &Repo,
    tree: TreeId,
    PathChange { path, old, new }: &PathChange,
) -> git::Result<Option<ScopeFault>> {
    let Some(new) = *new else { return Ok(None) };
    let old = old.filter(|old| old.kind() == new.kind());
    Ok(match new.kind() {
        EntryKind::Submodule if old.is_none() => Some(ScopeFault::NestedRepository),
        EntryKind::Symlink if leaves_tree(repo, tree, path)? => Some(ScopeFault::EscapingSymlink),
        EntryKind::File => {
            // A file about merging may have held markers all along.
            let markers = conflicts_in(repo, Some(new))?;
            (markers > 0 && markers > conflicts_in(repo, old)?)
                .then_some(ScopeFault::ConflictMarkers)
        }
        _ => None,
    })
}

fn conflicts_in(repo: &Repo, file: Option<Entry>) -> git::Result<usize> {
    let text = file
        .map(|file| repo.read(file))
        .transpose()?
        .unwrap_or_default();
    let starting = |marker: &[u8]| {
        let is_marker = |line: &&[u8]| {
            line.strip_prefix(marker)
                .is_some_and(|rest| matches!(rest, [] | [b' ', ..]))
        };
        text.lines().filter(is_marker).count()
    };
    Ok(if text.contains(&0) {
        0
    } else {
        starting(b"<<<<<<<") + starting(b">>>>>>>")
    })
}

/// Follows `link` through the tree, as the kernel would through a checkout.
fn leaves_tree(repo: &Repo, tree: TreeId, link: &RepoPath) -> git::Result<bool> {
    const MOST_LINKS: usize = 40;
    let parts = |path: &[u8]| path.rsplit_str("/").map(<[u8]>::to_vec).collect::<Vec<_>>();
    let mut reached = Vec::<Vec<u8>>::new();
    let mut ahead = parts(link.as_bytes());
    let mut links = 0;
    while let Some(part) = ahead.pop() {
        match &part[..] {
            b"" | b"." => {}
            b".." if reached.pop().is_none() => return Ok(true),
            b".." => {}
            name if name.eq_ignore_ascii_case(b".git") => return Ok(true),
            _ => {
                reached.push(part);
                let entry = repo.entry(tree, &RepoPath::new(reached.join(&b'/')))?;
                if let Some(entry) = entry.filter(|entry| entry.kind() == EntryKind::Symlink) {
                    let destination = repo.read(entry)?;
                    links += 1;
                    if destination.starts_with(b"/") || links > MOST_LINKS {
                        return Ok(links <= MOST_LINKS);
                    }
                    reached.pop();
                    ahead.extend(parts(&destination));
                }
            }
        }
    }
    Ok(false)
}
