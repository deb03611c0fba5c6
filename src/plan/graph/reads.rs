//! A unit that reads another's Outputs comes after it.

use super::infer::{Link, Wishes};
use super::overlap::{Paths, Use};
use super::{Builder, Reason};
use crate::plan::problem::Problems;

impl Builder<'_> {
    pub(super) fn add_reads(&mut self, paths: &Paths<'_>, problems: &mut Problems) {
        let mut sources: Vec<_> = (0..paths.uses.len()).map(|own| vec![own]).collect();
        for &(a, b) in &paths.pairs {
            sources[a].push(b);
            sources[b].push(a);
        }
        let mut wishes = Wishes::default();
        let mut writers = vec![None; paths.uses.len()];
        let (mut of_new, mut of_existing) = (Vec::new(), Vec::new());
        for (input, sources) in paths
            .uses
            .iter()
            .zip(&mut sources)
            .filter(|(input, _)| !input.readers.is_empty())
        {
            sources.retain(|&output| !paths.uses[output].writers.is_empty());
            if sources.is_empty() {
                self.check_exists(input, problems);
            }
            // Most units of a `for_each` read only what they write.
            let is_own = |&output: &usize| matches!((&paths.uses[output].writers[..], &input.readers[..]), ([a], [(b, _)]) if a == b);
            sources.retain(|output| {
                !input.is_shared && !paths.uses[*output].is_shared && !is_own(output)
            });
            if sources.is_empty() {
                continue;
            }
            let links = if self.is_at_base(input) {
                &mut of_existing
            } else {
                &mut of_new
            };
            for (their_for_each, readers) in
                self.parties(input.readers.iter().map(|(unit, _)| *unit), &mut wishes)
            {
                for &output in sources.iter() {
                    let writers = writers[output].get_or_insert_with(|| {
                        self.parties(paths.uses[output].writers.iter().copied(), &mut wishes)
                    });
                    let others = writers
                        .iter()
                        .filter(|(for_each, _)| for_each.is_none() || *for_each != their_for_each);
                    links.extend(others.map(|&(_, firsts)| Link {
                        firsts,
                        thens: readers,
                        reason: Reason::Reads(input.pattern.clone()),
                    }));
                }
            }
        }
        for link in self.infer(&mut wishes, of_new) {
            self.warn_unordered(&link, &wishes, problems);
        }
        self.infer(&mut wishes, of_existing);
    }

    pub(super) fn add_order_by(&mut self) {
        let (mut wishes, mut links) = (Wishes::default(), Vec::new());
        for family in self
            .facts
            .families
            .iter()
            .filter(|family| !family.order.is_empty())
        {
            let parties: Vec<_> = family
                .units
                .clone()
                .map(|unit| wishes.party(vec![unit]))
                .collect();
            let pairs = family.order.iter().filter(|(first, then)| first != then);
            links.extend(pairs.map(|&(first, then)| Link {
                firsts: parties[first],
                thens: parties[then],
                reason: Reason::OrderBy,
            }));
        }
        self.infer(&mut wishes, links);
    }

    /// Splits `units` by `for_each`, whose units are never ordered among themselves by what they read.
    fn parties(
        &self,
        units: impl Iterator<Item = usize>,
        wishes: &mut Wishes,
    ) -> Vec<(Option<usize>, usize)> {
        let mut units: Vec<_> = units.map(|unit| (self.for_each_of(unit), unit)).collect();
        units.sort_unstable();
        let party = |run: &[(_, usize)]| {
            (
                run[0].0,
                wishes.party(run.iter().map(|(_, unit)| *unit).collect()),
            )
        };
        units.chunk_by(|a, b| a.0 == b.0).map(party).collect()
    }

    /// A glob made from an item is taken to match, since searching for thousands would be slow.
    fn is_at_base(&self, input: &Use<'_>) -> bool {
        is_made_glob(input) || self.facts.bases.has_match(input.pattern)
    }

    fn check_exists(&self, input: &Use<'_>, problems: &mut Problems) {
        let (pattern, listing) = (input.pattern, self.facts.anywhere);
        if is_made_glob(input) || listing.has_match(pattern) {
            return;
        }
        for run in input
            .readers
            .chunk_by(|(_, a), (_, b)| std::ptr::eq(*a, *b))
        {
            let term = run[0].1;
            let searches =
                term.path.holes.is_empty() && pattern.literal().is_some() && !problems.is_full();
            let hint = searches.then(|| listing.likely_meant(pattern)).flatten();
            let hint = hint.unwrap_or_else(|| "workers see committed files only, so commit it; prose starts with words, not with the name".to_owned());
            if pattern.literal().is_none() {
                problems.warn(
                    &term.place,
                    format!("the Input `{pattern}` matches nothing"),
                    "globs start at the repository's root",
                );
            } else if self.facts.bases_lost {
                // It may have been at the lost base, and deleted since.
                problems.warn(
                    &term.place,
                    format!("the Input `{pattern}` is not in this clone"),
                    hint,
                );
            } else {
                problems.add(
                    &term.place,
                    format!("the Input `{pattern}` does not exist, and is no unit's Output"),
                    hint,
                );
            }
        }
    }

    fn warn_unordered(&self, link: &Link, wishes: &Wishes, problems: &mut Problems) {
        let Reason::Reads(input) = &link.reason else {
            return;
        };
        let Some(&reader) = wishes.members(link.thens).first() else {
            return;
        };
        let scope = &self.facts.scopes[reader];
        let makes_it_too = scope
            .outputs
            .iter()
            .any(|output| output.pattern.overlaps(input));
        if let Some(claim) = scope
            .inputs
            .iter()
            .find(|claim| claim.pattern == *input && !makes_it_too)
        {
            let message = format!(
                "`{input}` may not exist yet when `{}` starts",
                self.facts.units[reader].id
            );
            problems.warn(
                &claim.term.place,
                message,
                "the unit that makes it cannot go first, as that would close a cycle",
            );
        }
    }
}

fn is_made_glob(input: &Use<'_>) -> bool {
    input.pattern.literal().is_none() && !input.term.path.holes.is_empty()
}
