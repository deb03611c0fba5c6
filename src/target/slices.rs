//! The slices that `fanout pr` has made, from the journal and from their branches. Their trailers are a stored format.

use std::collections::BTreeMap;

use super::delivery::Arrivals;
use super::trailers;
use crate::git::{self, Logged, Repo, TreeId};
use crate::journal::{Header, Journal};
use crate::model::text::digest;
use crate::model::{Change, CommitId, PlanName, Publication, Slice, SliceName, SliceState};
use crate::state::{Dirs, Loaded, Result};

/// Names the commit of the target that a slice's commit is a copy of.
pub(crate) const SOURCE: &str = "Fanout-Source: ";
const SLICE: &str = "Fanout-Slice: ";
/// A digest of a commit's parent, tree and message. If it is right, nobody has changed the commit or those before it.
const SEAL: &str = "Fanout-Seal: ";

/// Where each slice's branch is.
pub(crate) type Tips = BTreeMap<SliceName, CommitId>;

/// What the journal has, and a record for each branch that it lacks, as in a fresh clone or after a crash.
pub(crate) fn known(
    repo: &Repo,
    plan: &PlanName,
    dirs: &Dirs,
    base: &CommitId,
) -> Result<Publication> {
    let mut publication = stored(dirs)?;
    for (refs, state) in [
        ("refs/remotes/*", SliceState::Pushed),
        ("refs/heads", SliceState::Local),
    ] {
        for (name, tip) in tips(repo, plan, refs)? {
            match publication.slices.iter_mut().find(|it| it.name == name) {
                Some(slice) if slice.change.is_some() => {}
                Some(slice) => *slice = recover(repo, plan, name, state, &tip, base)?,
                None => {
                    let slice = recover(repo, plan, name, state, &tip, base)?;
                    publication.slices.push(slice);
                }
            }
        }
    }
    Ok(publication)
}

/// The slices as `fanout pr` left them, except for those that the local base has gained since.
pub(crate) fn as_they_stand(loaded: &Loaded) -> Result<Vec<Slice>> {
    let Loaded {
        repo, plan, header, ..
    } = loaded;
    let slices = stored(&loaded.dirs)?.slices;
    match &loaded.target.base {
        Some(base) => with_merges(repo, &plan.settings.name, slices, header, &base.commit),
        None => Ok(slices),
    }
}

/// `slices`, with those that `base` has marked as merged.
pub(crate) fn with_merges(
    repo: &Repo,
    plan: &PlanName,
    mut slices: Vec<Slice>,
    header: &Header,
    base: &CommitId,
) -> Result<Vec<Slice>> {
    let is_unmerged = |slice: &Slice| slice.state != SliceState::Merged;
    if slices.iter().any(is_unmerged) {
        let since = header.bases.first().filter(|it| repo.has_commit(it));
        let mut arrivals = Arrivals::new(repo, plan, base, since)?;
        for slice in slices.iter_mut().filter(|slice| is_unmerged(slice)) {
            if arrivals.merged_as(slice)?.is_some() {
                slice.state = SliceState::Merged;
                slice.problem = None;
            }
        }
    }
    Ok(slices)
}

fn stored(dirs: &Dirs) -> Result<Publication> {
    let journal = Journal::open(&dirs.journal)?;
    let publication = journal.map(|journal| journal.publication()).transpose()?;
    Ok(publication.unwrap_or_default())
}

/// The plan's slice branches under `refs`, such as `refs/heads`.
pub(crate) fn tips(repo: &Repo, plan: &PlanName, refs: &str) -> git::Result<Tips> {
    let prefix = format!("/{}", SliceName::branch_prefix(plan));
    let found = repo.list_refs(&[&format!("{refs}{prefix}*")])?;
    let named = found.into_iter().filter_map(|(reference, tip)| {
        let (_, name) = reference.rsplit_once(&prefix)?;
        Some((SliceName::new(name), tip))
    });
    Ok(named.collect())
}

fn recover(
    repo: &Repo,
    plan: &PlanName,
    name: SliceName,
    state: SliceState,
    tip: &CommitId,
    base: &CommitId,
) -> git::Result<Slice> {
    let mut own = repo.log_missing(tip, &[base])?;
    let is_merged = own.is_empty();
    own.retain(|commit| belongs_to(commit, &name));
    let start = own.first().and_then(|first| first.parents.first());
    let mut slice = Slice {
        state,
        change: Some(Change {
            base: start.unwrap_or(tip).clone(),
            commit: tip.clone(),
        }),
        merged_as: is_merged.then(|| tip.clone()),
        ..Slice::new(name)
    };
    for commit in &own {
        slice.sources.extend(sources(&commit.message));
        let unit = trailers::unit_of(plan, &commit.message);
        slice
            .units
            .extend(unit.filter(|unit| !slice.units.contains(unit)));
    }
    Ok(slice)
}

/// The commits of the target that a message names. A squash merge may quote many.
pub(crate) fn sources(message: &str) -> impl Iterator<Item = CommitId> {
    values(message, SOURCE).map(CommitId::new)
}

pub(crate) fn belongs_to(commit: &Logged, slice: &SliceName) -> bool {
    values(&commit.message, SLICE).any(|name| name == slice.as_str())
}

/// `message` with the trailers of a slice's commit.
pub(crate) fn message_of_copy(
    message: &str,
    slice: &SliceName,
    source: Option<&CommitId>,
) -> String {
    let message = message.trim_end();
    let last_paragraph = message.rsplit_once("\n\n").map(|(_, last)| last);
    let is_a_trailer = |line: &str| {
        line.split_once(": ")
            .is_some_and(|(key, _)| !key.contains(' '))
    };
    let has_trailers = last_paragraph.is_some_and(|last| last.lines().all(is_a_trailer));
    let gap = if has_trailers { "" } else { "\n" };
    let source = source.map(|source| format!("{SOURCE}{source}\n"));
    format!(
        "{message}\n{gap}{SLICE}{slice}\n{}",
        source.unwrap_or_default()
    )
}

/// `message` with the trailer that marks a commit as fanout's to rewrite.
pub(crate) fn sealed(message: &str, parent: &CommitId, tree: TreeId) -> String {
    let seal = digest(format!("{parent} {tree} {message}"), 16);
    format!("{message}{SEAL}{seal}\n")
}

/// Whether the commit is just as fanout made it.
pub(crate) fn is_sealed(repo: &Repo, commit: &Logged) -> git::Result<bool> {
    let (Some((message, _)), [parent]) = (commit.message.rsplit_once(SEAL), &commit.parents[..])
    else {
        return Ok(false);
    };
    Ok(sealed(message, parent, repo.tree_of(&commit.id)?) == commit.message)
}

fn values<'a>(message: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = message.lines().skip(1);
    lines.filter_map(move |line| line.trim().strip_prefix(key))
}
