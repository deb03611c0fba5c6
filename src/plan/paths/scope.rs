//! One unit's paths: its contract's terms, filled in and checked against each other and the repository.

use foldhash::HashSet;

use super::pattern::{Pattern, Patterns, Zone, is_bare_glob, is_within};
use crate::model::RepoPath;
use crate::plan::contract::entry::PathRole;
use crate::plan::contract::terms::{Field, PathTerm};
use crate::plan::files::OwnFiles;
use crate::plan::problem::Problems;
use crate::plan::project::Listing;

/// A pattern, and the term that it came from.
#[derive(Clone)]
pub struct Claim<'a> {
    pub pattern: Pattern,
    pub term: &'a PathTerm,
}

pub struct Scope<'a> {
    pub inputs: Vec<Claim<'a>>,
    pub outputs: Vec<Claim<'a>>,
    pub forbidden: Vec<Zone>,
}

pub struct Surroundings<'a> {
    /// The bases alone decide what a path means, so that it means the same as units land.
    pub bases: &'a Listing<'a>,
    pub own_files: &'a OwnFiles,
    pub shared: &'a Patterns,
}

impl Surroundings<'_> {
    pub fn claim<'a>(
        &self,
        term: &'a PathTerm,
        item: Option<&RepoPath>,
        problems: &mut Problems,
    ) -> Option<Claim<'a>> {
        let pattern = Pattern::filled(&term.path, item);
        // What only looks like a path, in the middle of a sentence, is no fault.
        let mut pattern = if matches!(
            term.role,
            PathRole::Loose | PathRole::Aside | PathRole::Unclear
        ) {
            pattern.ok()?
        } else {
            problems.take(&term.place, pattern)?
        };
        if pattern
            .file()
            .is_some_and(|name| self.bases.has_directory(name.as_bytes()))
        {
            pattern = pattern.into_directory();
        }
        if term.role == PathRole::Optional {
            pattern = pattern.into_optional();
        }
        if term.field == Field::Forbidden || term.role == PathRole::Exception {
            // `*.snap`, or a `node_modules/` that the root does not have, is meant wherever it is.
            let written = term.path.as_str();
            let is_bare = term.path.holes.is_empty()
                && !written.trim_end_matches('/').contains('/')
                && written != ".";
            if is_bare_glob(written)
                || is_bare
                    && !self.bases.has_match(&pattern)
                    && self.bases.other_spelling(&pattern).is_none()
            {
                pattern = pattern.at_any_depth();
            }
        }
        Some(Claim { pattern, term })
    }

    pub fn scope<'a>(&self, claims: &[Claim<'a>], problems: &mut Problems) -> Scope<'a> {
        let firm = |field: Field| {
            let mut firm: Vec<_> = claims
                .iter()
                .filter(|claim| {
                    claim.term.field == field
                        && matches!(claim.term.role, PathRole::Firm | PathRole::Optional)
                })
                .cloned()
                .collect();
            let mut seen = HashSet::default();
            if firm.len() > 1 {
                firm.retain(|claim| seen.insert(claim.pattern.clone()));
            }
            firm
        };
        let mut scope = Scope {
            inputs: firm(Field::Inputs),
            outputs: firm(Field::Outputs),
            forbidden: Vec::new(),
        };
        scope
            .outputs
            .iter()
            .for_each(|output| self.check_output(output, problems));
        for claim in claims {
            match (claim.term.field, claim.term.role) {
                (Field::Outputs, PathRole::Exception) => scope.forbid(claim, Vec::new(), problems),
                (Field::Outputs, PathRole::Loose)
                    if !scope
                        .outputs
                        .iter()
                        .any(|output| output.pattern.overlaps(&claim.pattern)) =>
                {
                    problems.warn(
                        &claim.term.place,
                        format!(
                            "`{}` stands in prose, so it is not an Output",
                            claim.pattern
                        ),
                        "if it may change, start an entry with it",
                    );
                }
                (Field::Forbidden, PathRole::Exception | PathRole::Allowed | PathRole::Unclear) => {
                }
                // A note does not forbid, unless that is all that keeps the path from changing.
                (Field::Forbidden, PathRole::Aside) if self.shared.covers(&claim.pattern) => {
                    scope.forbidden.push(Zone {
                        pattern: claim.pattern.clone(),
                        except: Vec::new(),
                    })
                }
                (Field::Forbidden, _) => {
                    let excepts = |other: &&Claim<'_>| other.is_hole_in(claim);
                    scope.forbid(
                        claim,
                        claims
                            .iter()
                            .filter(excepts)
                            .map(|hole| hole.pattern.clone())
                            .collect(),
                        problems,
                    );
                }
                _ => {}
            }
        }
        claims
            .iter()
            .for_each(|claim| self.check_meaning(claim, claims, &scope, problems));
        scope
    }

    /// Refuses a path whose words leave open whether it may change, unless the other entries settle that.
    fn check_meaning(
        &self,
        claim: &Claim<'_>,
        claims: &[Claim<'_>],
        scope: &Scope<'_>,
        problems: &mut Problems,
    ) {
        let Claim { pattern, term } = claim;
        let outputs = || scope.outputs.iter().map(|output| &output.pattern);
        let is_in_doubt = match (term.field, term.role) {
            (Field::Outputs, PathRole::Unclear)
                if !outputs().any(|output| output.covers(pattern)) =>
            {
                return problems.add(
                    &term.place,
                    format!("cannot tell whether `{pattern}` is an Output"),
                    "if it is, put a colon after it; if not, start the sentence with other words",
                );
            }
            (Field::Forbidden, PathRole::Unclear) => !scope
                .forbidden
                .iter()
                .any(|zone| zone.except.is_empty() && zone.pattern.covers(pattern)),
            // In "tests/ except tests/new/, docs/" the last path may be meant as a zone.
            (Field::Forbidden, PathRole::Exception) => {
                !claims.iter().any(|zone| claim.is_hole_in(zone))
            }
            _ => false,
        };
        if !is_in_doubt {
            return;
        }
        let is_wider = |output: &Pattern| {
            output.file().is_none() && output.overlaps(pattern) && !pattern.covers(output)
        };
        let is_an_output =
            outputs().any(|output| output.is_spelt_like(pattern) || pattern.covers(output));
        if !is_an_output && (outputs().any(is_wider) || self.shared.covers(pattern)) {
            problems.add(
                &term.place,
                format!("cannot tell whether `{pattern}` is forbidden"),
                "if it is, give it an entry of its own; if not, take it out, or narrow Outputs to it",
            );
        }
    }

    fn check_output(&self, Claim { pattern, term }: &Claim<'_>, problems: &mut Problems) {
        if pattern
            .literal()
            .is_some_and(|path| is_within(path.as_bytes(), b".git"))
        {
            problems.add(
                &term.place,
                "nothing in .git can be an Output",
                "list the files that the work changes",
            );
        } else if pattern
            .file()
            .is_some_and(|file| self.own_files.contains(file))
        {
            problems.add(
                &term.place,
                format!("`{pattern}` belongs to the plan, which no unit may change"),
                "take it out of Outputs, or keep the contracts in a folder of their own",
            );
        }
    }
}

impl Scope<'_> {
    fn forbid(
        &mut self,
        Claim { pattern, term }: &Claim<'_>,
        except: Vec<Pattern>,
        problems: &mut Problems,
    ) {
        // A file named exactly beats any zone but its own name.
        let undoes = |output: &&Claim<'_>| match output.pattern.file() {
            Some(_) => pattern.is_spelt_like(&output.pattern),
            None => {
                pattern.covers(&output.pattern)
                    && !except.iter().any(|hole| hole.overlaps(&output.pattern))
            }
        };
        let undone = self
            .outputs
            .iter()
            .find(undoes)
            .map(|output| &output.pattern);
        let cuts = || {
            self.outputs
                .iter()
                .any(|output| output.pattern.file().is_none() && output.pattern.overlaps(pattern))
        };
        let left_to_review = format!(
            "`{pattern}` may change, and only the reviewer holds the worker to these words"
        );
        let (place, to_forbid) = (
            &term.place,
            "to forbid all of it, give it an entry of its own",
        );
        match (term.role, undone) {
            (PathRole::Aside, None) if cuts() => {
                return problems.warn(place, left_to_review, to_forbid);
            }
            (PathRole::Aside, _) => return,
            (PathRole::Loose, Some(_)) => {
                return problems.warn(place, left_to_review, "it is among the Outputs");
            }
            (PathRole::Loose, None) if cuts() => {
                problems.warn(
                    place,
                    format!("all of `{pattern}` is taken as forbidden"),
                    "if a part of it may change, name the file in Outputs",
                );
            }
            (_, Some(output)) if output.is_spelt_like(pattern) => {
                let hint = "take it out of one; to guard a part of it, say so in words first: \"the public API of …\"";
                problems.add(
                    place,
                    format!("`{pattern}` is in both Outputs and Forbidden Zones"),
                    hint,
                );
            }
            (_, Some(output)) => {
                let hint =
                    "name its files exactly in Outputs, or make the zone \"… except THAT/PATH\"";
                problems.add(
                    place,
                    format!("`{pattern}` forbids all of the Output `{output}`"),
                    hint,
                );
            }
            (_, None) => {}
        }
        if !self
            .forbidden
            .iter()
            .any(|zone| zone.pattern == *pattern && zone.except.is_empty())
        {
            self.forbidden.push(Zone {
                pattern: pattern.clone(),
                except,
            });
        }
    }
}

impl Claim<'_> {
    /// A hole never swallows its zone.
    fn is_hole_in(&self, zone: &Self) -> bool {
        let cuts = || match self.term.role {
            PathRole::Exception => self.pattern.overlaps(&zone.pattern),
            PathRole::Allowed => zone.pattern.covers(&self.pattern),
            _ => false,
        };
        (self.term.field, self.term.group) == (zone.term.field, zone.term.group)
            && matches!(zone.term.role, PathRole::Firm | PathRole::Loose)
            && cuts()
            && !self.pattern.covers(&zone.pattern)
    }
}
