//! One unit's paths: its contract's terms, filled in and checked against each other and the repository.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};

use super::pattern::{Pattern, Patterns, Zone, is_bare_glob, is_within};
use crate::model::RepoPath;
use crate::plan::contract::Field;
use crate::plan::contract::path_terms::{PathTerm, Role};
use crate::plan::files::OwnFiles;
use crate::plan::problem::Problems;
use crate::plan::project::Listing;

/// Each search reads the name of every file in the repository.
const MAX_NEAR_MISS_SEARCHES: usize = 200;

/// A term with its placeholders filled in.
#[derive(Clone)]
pub struct UnitPath<'a> {
    pub pattern: Pattern,
    pub term: &'a PathTerm,
}

pub struct Scope<'a> {
    pub inputs: Vec<UnitPath<'a>>,
    pub outputs: Vec<UnitPath<'a>>,
    pub forbidden: Vec<Zone>,
}

pub struct Resolver<'a> {
    /// The bases alone decide what a path means, so that it means the same as units land.
    pub bases: &'a Listing<'a>,
    pub own_files: &'a OwnFiles,
    pub shared: &'a Patterns,
    /// What each zone that matches nothing may have meant.
    pub near_misses: RefCell<HashMap<Pattern, Option<String>>>,
}

impl Resolver<'_> {
    pub fn path<'a>(
        &self,
        term: &'a PathTerm,
        item: Option<&RepoPath>,
        problems: &mut Problems,
    ) -> Option<UnitPath<'a>> {
        let pattern = Pattern::filled(&term.path, item);
        // A sentence may well mention a path outside the repository.
        let mut pattern = if term.is_in_sentence && !term.is_output() {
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
        if term.is_optional {
            pattern = pattern.into_optional();
        }
        if term.field == Field::Forbidden || matches!(term.role, Role::Exception) {
            // `*.snap`, or a `node_modules/` that the root does not have, is meant wherever it is.
            let written = term.path.as_str();
            let is_bare_name = term.path.holes.is_empty()
                && !written.trim_end_matches('/').contains('/')
                && written != ".";
            let is_at_root =
                || self.bases.has_match(&pattern) || self.bases.other_spelling(&pattern).is_some();
            if is_bare_glob(written) || is_bare_name && !is_at_root() {
                pattern = pattern.at_any_depth();
            }
        }
        Some(UnitPath { pattern, term })
    }

    /// `shared` is the contract's own.
    pub fn scope<'a>(
        &self,
        paths: &[UnitPath<'a>],
        shared: &Patterns,
        problems: &mut Problems,
    ) -> Scope<'a> {
        let listed = |field: Field| {
            let mut seen = HashSet::default();
            let listed = paths.iter().filter(|path| path.term.is_listed_in(field));
            listed
                .filter(|path| seen.insert(&path.pattern))
                .cloned()
                .collect()
        };
        let mut scope = Scope {
            inputs: listed(Field::Inputs),
            outputs: listed(Field::Outputs),
            forbidden: Vec::new(),
        };
        for output in &scope.outputs {
            self.check_output(output, problems);
        }
        for (path, zone) in zones(paths, problems) {
            scope.add_zone(path.term, zone, problems);
        }
        for path in paths {
            self.check_unenforced(path, &scope, shared, problems);
        }
        scope
    }

    fn check_output(&self, UnitPath { pattern, term }: &UnitPath<'_>, problems: &mut Problems) {
        if pattern
            .literal()
            .is_some_and(|path| is_within(path.as_bytes(), b".git"))
        {
            let hint = "list the files that the work changes";
            problems.add(&term.place, "nothing in .git can be an Output", hint);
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

    /// Reports a path that has no role, if giving it one would make a difference.
    fn check_unenforced(
        &self,
        path: &UnitPath<'_>,
        scope: &Scope<'_>,
        shared: &Patterns,
        problems: &mut Problems,
    ) {
        let UnitPath { pattern, term } = path;
        let is_forbidden = || {
            scope
                .forbidden
                .iter()
                .any(|zone| zone.pattern.covers(pattern))
        };
        let is_output = || {
            scope
                .outputs
                .iter()
                .any(|it| it.pattern.is_spelled_like(pattern))
        };
        let may_change = || {
            !is_forbidden()
                && (scope.wide_output_with(pattern)
                    || self.shared.covers(pattern)
                    || shared.covers(pattern))
                && (!is_output() || !term.is_in_sentence)
        };
        let message = || {
            format!("`{pattern}` may change, because no entry of Forbidden Zones starts with it")
        };
        let hint = || format!("to forbid it, add the entry \"`{pattern}`\" to Forbidden Zones");
        match (term.field, &term.role) {
            (Field::Outputs, Role::Noted) => {
                let mut listed = scope.outputs.iter().chain(&scope.inputs);
                if !is_forbidden() && !listed.any(|it| it.pattern.overlaps(pattern)) {
                    problems.warn(
                        &term.place,
                        format!("`{pattern}` is only mentioned, so it is not an Output"),
                        format!("if it may change, add the entry \"`{pattern}`\" to Outputs; if not, to Inputs"),
                    );
                }
            }
            (Field::Forbidden, Role::Noted) if may_change() => {
                problems.add(
                    &term.place,
                    message(),
                    hint() + "; if not, take it out of the note",
                );
            }
            (_, Role::BannedByHeading(fix))
                if !term.is_in_sentence && (may_change() || is_output()) =>
            {
                problems.add_fixable(&term.place, message(), hint(), fix.clone());
            }
            (_, Role::BannedInWords | Role::BannedByHeading(_)) if may_change() => {
                problems.warn(&term.place, message(), hint());
            }
            _ => {}
        }
    }

    fn near_miss(&self, zone: &Pattern) -> Option<String> {
        let mut known = self.near_misses.borrow_mut();
        if known.len() < MAX_NEAR_MISS_SEARCHES && !known.contains_key(zone) {
            let typo = || self.bases.near_miss(zone).map(|path| path.to_string());
            known.insert(zone.clone(), self.bases.in_subfolder(zone).or_else(typo));
        }
        known.get(zone)?.clone()
    }

    /// Reports a zone that matches no file, if it was likely meant to.
    pub fn check_zone_matches(
        &self,
        path: &UnitPath<'_>,
        scope: &Scope<'_>,
        problems: &mut Problems,
    ) {
        let UnitPath { pattern, term } = path;
        if pattern.is_at_any_depth()
            || problems.is_full()
            || self.bases.has_match(pattern)
            || self.bases.other_spelling(pattern).is_some()
        {
            return;
        }
        let message = format!("the zone `{pattern}` matches nothing");
        match self.near_miss(pattern) {
            Some(meant) if Pattern::new(&meant).is_ok_and(|it| scope.wide_output_with(&it)) => {
                let hint = format!("did you mean `{meant}`? Paths start at the repository's root");
                if term.is_in_sentence
                    || scope.wide_output_with(pattern) && !meant.ends_with(&pattern.to_string())
                {
                    problems.warn(&term.place, message, hint);
                } else {
                    problems.add(&term.place, message, hint);
                }
            }
            _ if term.is_in_sentence => {}
            Some(meant) => problems.warn(&term.place, message, format!("did you mean `{meant}`?")),
            None if scope.wide_output_with(pattern) => {
                problems.warn(&term.place, message, "it only keeps new files out");
            }
            None => {}
        }
    }
}

/// In Outputs, `!path` is a zone. In Forbidden Zones, it is an exception to the zones before it.
fn zones<'p, 'a>(
    paths: &'p [UnitPath<'a>],
    problems: &mut Problems,
) -> Vec<(&'p UnitPath<'a>, Zone)> {
    let mut zones: Vec<(&UnitPath<'_>, Zone)> = Vec::new();
    for path in paths {
        let UnitPath { pattern, term } = path;
        match (term.field, &term.role) {
            (Field::Outputs, Role::Exception) | (Field::Forbidden, Role::Listed) => {
                let zone = Zone {
                    pattern: pattern.clone(),
                    except: Vec::new(),
                };
                zones.push((path, zone));
            }
            (Field::Forbidden, Role::Exception) => {
                let holds_it =
                    |zone: &Zone| zone.pattern.overlaps(pattern) && !pattern.covers(&zone.pattern);
                match zones.iter_mut().rfind(|(_, zone)| holds_it(zone)) {
                    Some((_, zone)) => zone.except.push(pattern.clone()),
                    None => problems.add(
                        &term.place,
                        format!("`!{pattern}` is an exception to no zone"),
                        "put it after the zone that holds it",
                    ),
                }
            }
            _ => {}
        }
    }
    zones
}

impl Scope<'_> {
    /// Whether a directory or glob in Outputs could hold a match of `pattern`.
    fn wide_output_with(&self, pattern: &Pattern) -> bool {
        let mut outputs = self.outputs.iter().map(|output| &output.pattern);
        outputs.any(|output| output.file().is_none() && output.overlaps(pattern))
    }

    fn add_zone(&mut self, term: &PathTerm, zone: Zone, problems: &mut Problems) {
        let pattern = &zone.pattern;
        // A file named exactly beats any zone but its own name.
        let is_cancelled = |output: &&Pattern| match output.file() {
            Some(_) => pattern.is_spelled_like(output),
            None => pattern.covers(output) && !zone.except.iter().any(|it| it.overlaps(output)),
        };
        let mut outputs = self.outputs.iter().map(|output| &output.pattern);
        match outputs.find(is_cancelled) {
            Some(_) if term.is_in_sentence => {
                let message = format!("`{pattern}` may change, and only the reviewer holds the worker to these words");
                return problems.warn(&term.place, message, "it is among the Outputs");
            }
            Some(output) if output.is_spelled_like(pattern) => problems.add(
                &term.place,
                format!("`{pattern}` is in both Outputs and Forbidden Zones"),
                "take it out of one; a rule about a part of it goes in Acceptance Criteria, in words",
            ),
            Some(output) => problems.add(
                &term.place,
                format!("`{pattern}` forbids all of the Output `{output}`"),
                format!("add the entry \"`!{output}`\" after this one, or name the files exactly in Outputs"),
            ),
            None if term.is_in_sentence && self.wide_output_with(pattern) => problems.warn(
                &term.place,
                format!("all of `{pattern}` is forbidden"),
                "if a part of it may change, name the file in Outputs",
            ),
            None => {}
        }
        let is_same = |known: &Zone| known.pattern == *pattern && known.except.is_empty();
        if !self.forbidden.iter().any(is_same) {
            self.forbidden.push(zone);
        }
    }
}
