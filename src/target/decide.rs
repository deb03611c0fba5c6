//! The decisions about the target, apart from git: which base, which commit to start from, and which branch to land on.

use super::base::Base;
use crate::journal::Header;
use crate::model::CommitId;

pub(super) const TRUNKS: [&str; 4] = ["main", "master", "trunk", "develop"];

/// A name that the plan's base may have.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum BaseName<'a> {
    Known(&'a str),
    /// Whatever is checked out, which is only a guess.
    CheckedOut,
}

/// The names to try, best first. `began_on` is the branch that was checked out when the plan first ran.
pub(super) fn base_names<'a>(
    stated: Option<&'a str>,
    began_on: Option<&'a str>,
    target: &'a str,
) -> Vec<BaseName<'a>> {
    if let Some(stated) = stated {
        return vec![BaseName::Known(stated)];
    }
    // If the target is a trunk, it is its own base. Otherwise a run from a feature branch would put that branch
    // on the trunk, unreviewed.
    let trunk = TRUNKS.contains(&target).then_some(target);
    let known = began_on.into_iter().chain(trunk).map(BaseName::Known);
    known.chain([BaseName::CheckedOut]).collect()
}

/// What [`moves_up`] may need to know. Each answer can cost a walk through the history, so it is asked only if needed.
pub(super) trait Commits {
    type Error;

    fn contains(&self, tip: &CommitId, commit: &CommitId) -> Result<bool, Self::Error>;
    /// Whether `tip` has an attempt, which no gate has passed, that `since` lacks.
    fn has_attempts(&self, tip: &CommitId, since: &CommitId) -> Result<bool, Self::Error>;
    fn has_units(&self, tip: &CommitId) -> Result<bool, Self::Error>;
}

/// Whether the target moves up to the base, as it does once the user has merged it.
pub(super) fn moves_up<C: Commits>(
    target: &CommitId,
    base: &Base,
    header: &Header,
    commits: &C,
) -> Result<bool, C::Error> {
    let grew_from_base = header.tip.as_ref() == Some(target) && header.bases.contains(&base.commit);
    if *target == base.commit || grew_from_base || !commits.contains(&base.commit, target)? {
        return Ok(false);
    }
    // A feature branch that was cut after the target was merged is not what a plan under way builds on.
    Ok(!commits.has_attempts(&base.commit, target)?
        && (base.is_trusted() || !commits.has_units(target)?))
}

/// Where units land next.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    SideBranch,
    AsBefore,
    /// The plan's own target, which first catches up with the side branch if there is one.
    Target,
}

/// `awaits_new_units`: a unit is reopened, or something fails until new units land. `is_being_redone`: one fails and is being rerun.
pub(crate) fn placement(awaits_new_units: bool, is_being_redone: bool) -> Placement {
    match (awaits_new_units, is_being_redone) {
        (true, _) => Placement::SideBranch,
        (false, true) => Placement::AsBefore,
        (false, false) => Placement::Target,
    }
}

/// What a side branch that exists means for a run.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum SideBranch {
    /// The target has all of it.
    Spent,
    InUse,
    /// It builds on this commit, which the target had and has lost.
    Orphaned(CommitId),
}

/// `began_at` is where the target was when the side branch began.
pub(super) fn side_branch<E>(
    tip: &CommitId,
    began_at: Option<CommitId>,
    target_has: impl Fn(&CommitId) -> Result<bool, E>,
) -> Result<SideBranch, E> {
    Ok(match began_at {
        _ if target_has(tip)? => SideBranch::Spent,
        Some(commit) if !target_has(&commit)? => SideBranch::Orphaned(commit),
        _ => SideBranch::InUse,
    })
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::BaseName::{CheckedOut, Known};
    use super::*;

    /// A commit is the letters of its history: `u` is a unit, `t` an attempt, and any other a person's commit.
    struct Letters;

    impl Commits for Letters {
        type Error = Infallible;

        fn contains(&self, tip: &CommitId, commit: &CommitId) -> Result<bool, Infallible> {
            Ok(tip.as_str().starts_with(commit.as_str()))
        }

        fn has_attempts(&self, tip: &CommitId, since: &CommitId) -> Result<bool, Infallible> {
            Ok(tip.as_str()[since.as_str().len()..].contains('t'))
        }

        fn has_units(&self, tip: &CommitId) -> Result<bool, Infallible> {
            Ok(tip.as_str().contains('u'))
        }
    }

    #[test]
    fn a_stated_base_is_the_only_one_and_the_checkout_comes_last() {
        assert_eq!(base_names(Some("v2"), Some("old"), "main"), [Known("v2")]);
        assert_eq!(
            base_names(None, Some("old"), "fanout/p"),
            [Known("old"), CheckedOut]
        );
        assert_eq!(base_names(None, None, "main"), [Known("main"), CheckedOut]);
    }

    #[test]
    fn the_target_moves_up_only_to_a_base_that_has_merged_it_and_is_fit_to_build_on() {
        let cases = [
            ("au", "main", "aub", true),
            ("au", "main", "ab", false),
            ("au", "main", "au", false),
            ("au", "main", "autb", false),
            ("au", "feature", "aub", false),
            ("a", "feature", "ab", true),
        ];
        for (target, name, commit, expected) in cases {
            let base = Base {
                name: name.to_owned(),
                commit: CommitId::new(commit),
                is_a_guess: true,
            };
            let found = moves_up(&CommitId::new(target), &base, &Header::default(), &Letters);
            assert_eq!(found, Ok(expected), "{target} under {name} at {commit}");
        }
    }

    #[test]
    fn a_side_branch_counts_while_the_target_has_its_start_and_not_its_end() {
        let began_at = CommitId::new("au");
        let cases = [
            ("au", SideBranch::InUse),
            ("aubu", SideBranch::Spent),
            ("a", SideBranch::Orphaned(began_at.clone())),
        ];
        for (target, expected) in cases {
            let has = |commit: &CommitId| Letters.contains(&CommitId::new(target), commit);
            assert_eq!(
                side_branch(&CommitId::new("aubu"), Some(began_at.clone()), has),
                Ok(expected)
            );
        }
    }

    #[test]
    fn the_target_catches_up_only_when_every_merged_contract_holds() {
        assert_eq!(placement(false, false), Placement::Target);
        assert_eq!(placement(false, true), Placement::AsBefore);
        assert_eq!(placement(true, true), Placement::SideBranch);
    }
}
