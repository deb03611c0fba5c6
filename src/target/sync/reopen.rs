//! Decides which merged units a sync reopens, and what becomes of their files.
//!
//! A file in question is built anew: the base's version, and then each edit that the target made to it. The base's
//! changes are therefore never lost. A unit whose edit no longer applies is reopened, which puts its own files in
//! question too.

use std::collections::{BTreeMap, BTreeSet};

use crate::git::{Adjacent, MergedFile};
use crate::model::RepoPath;
use crate::schedule::UnitIx;

/// What one commit of the target did to one file. `V` is a version of a file.
pub(super) struct Edit<V> {
    pub author: Author,
    pub old: Option<V>,
    pub new: Option<V>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Author {
    Person,
    /// The file is among the unit's Outputs, or the unit created or deleted it.
    Owner(UnitIx),
    /// The unit changed a `shared` file.
    Sharer(UnitIx),
    /// The unit made the file follow its own work, as when it changes an import. That stays if the unit is reopened.
    Visitor(UnitIx),
    /// A visitor that has been reopened since, and has then made the edit again if it had to.
    PastVisitor,
}

/// For each file, oldest first.
pub(super) type Edits<V> = BTreeMap<RepoPath, Vec<Edit<V>>>;

pub(super) trait Files {
    type Version: Copy + PartialEq;
    type Error;

    fn on_base(&self, path: &RepoPath) -> Result<Option<Self::Version>, Self::Error>;

    /// Merges `[base, ours, theirs]`.
    fn merge(
        &self,
        path: &RepoPath,
        versions: [Option<Self::Version>; 3],
        adjacent: Adjacent,
    ) -> Result<MergedFile<Self::Version>, Self::Error>;
}

pub(super) struct Reopening<V> {
    pub units: BTreeSet<UnitIx>,
    /// The files that were built anew.
    pub files: BTreeMap<RepoPath, Option<V>>,
    /// Those of them in which a person's edit does not apply.
    pub stuck: BTreeSet<RepoPath>,
}

/// `units` are to be reopened in any case.
pub(super) fn decide<F: Files>(
    files: &F,
    edits: &Edits<F::Version>,
    conflicts: &BTreeSet<RepoPath>,
    mut units: BTreeSet<UnitIx>,
) -> Result<Reopening<F::Version>, F::Error> {
    loop {
        let mut next = Reopening {
            units: units.clone(),
            files: BTreeMap::new(),
            stuck: BTreeSet::new(),
        };
        for (path, edits) in edits {
            let is_by = |author: fn(UnitIx) -> Author| {
                let mut units = edits.iter().filter_map(|edit| {
                    let unit = edit.author.unit()?;
                    (edit.author == author(unit)).then_some(unit)
                });
                units.any(|unit| next.units.contains(&unit))
            };
            let is_in_question = conflicts.contains(path) || is_by(Author::Owner);
            if !is_in_question && !is_by(Author::Sharer) {
                continue;
            }
            let (version, failed) = rebuild(files, path, edits, &units)?;
            if is_in_question {
                next.take_failures(path, edits, &failed, version.is_some());
            } else if !failed.is_empty() {
                // To spare a shared file a repeated line is not worth redoing other units.
                continue;
            }
            next.files.insert(path.clone(), version);
        }
        if next.units == units {
            return Ok(next);
        }
        units = next.units;
    }
}

/// The file without the work of the `reopened` units, and the authors of the edits that do not apply.
type Rebuilt<V> = (Option<V>, Vec<Author>);

fn rebuild<F: Files>(
    files: &F,
    path: &RepoPath,
    edits: &[Edit<F::Version>],
    reopened: &BTreeSet<UnitIx>,
) -> Result<Rebuilt<F::Version>, F::Error> {
    let on_base = files.on_base(path)?;
    let mut version = on_base;
    let mut failed = Vec::new();
    for Edit { author, old, new } in edits {
        let adjacent = match author {
            Author::Owner(unit) | Author::Sharer(unit) if reopened.contains(unit) => continue,
            // git may have carried the base's changes into the new file from one that it replaces.
            Author::Owner(_) if old.is_none() && on_base != *new => {
                failed.push(*author);
                continue;
            }
            Author::Owner(_) | Author::Person => Adjacent::Conflict,
            _ => Adjacent::KeepBoth,
        };
        match files.merge(path, [*old, version, *new], adjacent)? {
            MergedFile::Clean(merged) => version = merged,
            MergedFile::Conflict => failed.push(*author),
        }
    }
    Ok((version, failed))
}

impl<V> Reopening<V> {
    fn take_failures(
        &mut self,
        path: &RepoPath,
        edits: &[Edit<V>],
        failed: &[Author],
        exists: bool,
    ) {
        for author in failed {
            if let Author::Owner(unit) = author {
                self.units.insert(*unit);
            }
        }
        // The owner's hint has the visitors' edits, so one worker can make them all again.
        let owner_is_back = edits
            .iter()
            .any(|edit| matches!(edit.author, Author::Owner(unit) if self.units.contains(&unit)));
        for author in failed {
            match author {
                Author::Person => _ = self.stuck.insert(path.clone()),
                Author::Sharer(unit) if exists || !owner_is_back => _ = self.units.insert(*unit),
                Author::Visitor(unit) if exists && !owner_is_back => _ = self.units.insert(*unit),
                _ => {}
            }
        }
    }
}

impl Author {
    pub fn unit(self) -> Option<UnitIx> {
        match self {
            Self::Owner(unit) | Self::Sharer(unit) | Self::Visitor(unit) => Some(unit),
            Self::Person | Self::PastVisitor => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::Author::{Owner, Person, Sharer, Visitor};
    use super::*;

    /// A file has three lines, of one letter each.
    type Text = [u8; 3];

    struct Base(&'static [(&'static str, &'static str)]);

    fn text(letters: &str) -> Option<Text> {
        letters.as_bytes().try_into().ok()
    }

    impl Files for Base {
        type Version = Text;
        type Error = Infallible;

        fn on_base(&self, path: &RepoPath) -> Result<Option<Text>, Infallible> {
            let file = self.0.iter().find(|(name, _)| RepoPath::new(name) == *path);
            Ok(file.and_then(|(_, letters)| text(letters)))
        }

        fn merge(
            &self,
            _: &RepoPath,
            versions: [Option<Text>; 3],
            _: Adjacent,
        ) -> Result<MergedFile<Text>, Infallible> {
            fn pick<T: PartialEq>([base, ours, theirs]: [T; 3]) -> Option<T> {
                if theirs == base {
                    Some(ours)
                } else {
                    (ours == base || ours == theirs).then_some(theirs)
                }
            }
            let line = |at: usize| pick(versions.map(|text| text.map(|text| text[at])))?;
            let merged = pick(versions).or_else(|| Some(Some([line(0)?, line(1)?, line(2)?])));
            Ok(merged.map_or(MergedFile::Conflict, MergedFile::Clean))
        }
    }

    /// The reopened units, the files that are built anew, and those left to a person.
    fn outcome(base: Base, edits: &[(Author, &str, &str, &str)], conflict: &str) -> String {
        let mut by_path = Edits::new();
        for &(author, path, old, new) in edits {
            let old = text(old);
            let new = text(new);
            let edits: &mut Vec<_> = by_path.entry(RepoPath::new(path)).or_default();
            edits.push(Edit { author, old, new });
        }
        let conflicts = [RepoPath::new(conflict)].into();
        let Ok(found) = decide(&base, &by_path, &conflicts, BTreeSet::new());
        let files = found.files.iter().map(|(path, version)| {
            let letters = version.map(|text| String::from_utf8_lossy(&text).into_owned());
            format!(" {path}={}", letters.unwrap_or_default())
        });
        let stuck = found.stuck.iter().map(|path| format!(" {path}!"));
        format!(
            "{:?}{}",
            found.units,
            files.chain(stuck).collect::<String>()
        )
    }

    #[test]
    fn only_the_unit_whose_edit_conflicts_is_reopened() {
        for author in [Owner, Sharer, Visitor] {
            let edits = [
                (author(1), "f", "abc", "Abc"),
                (author(2), "f", "Abc", "AbC"),
                (Owner(2), "g", "", "new"),
            ];
            let found = outcome(Base(&[("f", "abx")]), &edits, "f");
            assert_eq!(found, "{2} f=Abx g=");
        }
    }

    #[test]
    fn a_renamed_file_is_back_with_the_imports_that_others_changed() {
        let edits = [
            (Visitor(1), "old", "abc", "Abc"),
            (Owner(2), "old", "Abc", ""),
            (Owner(2), "new", "", "ABc"),
            (Visitor(2), "importer", "abc", "Abc"),
            (Sharer(2), "log", "...", "2.."),
            (Visitor(3), "new", "ABc", "ABC"),
            (Sharer(3), "log", "2..", "23."),
        ];
        let found = outcome(Base(&[("old", "axc"), ("log", "..m")]), &edits, "new");
        assert_eq!(found, "{2} log=.3m new= old=Axc");
    }

    #[test]
    fn a_unit_that_worked_on_a_reopened_one_s_file_is_reopened_too() {
        let edits = [
            (Owner(1), "old", "abc", ""),
            (Owner(1), "new", "", "Abc"),
            (Owner(2), "new", "Abc", "ABc"),
            (Owner(2), "other", "abc", "Abc"),
        ];
        let found = outcome(Base(&[("old", "xbc"), ("other", "abc")]), &edits, "old");
        assert_eq!(found, "{1, 2} new= old=xbc other=abc");
    }

    #[test]
    fn a_shared_file_keeps_an_edit_that_others_have_built_on() {
        let edits = [
            (Owner(1), "f", "abc", "Abc"),
            (Sharer(1), "count", "0..", "1.."),
            (Sharer(2), "count", "1..", "2.."),
        ];
        let found = outcome(Base(&[("f", "xbc"), ("count", "0..")]), &edits, "f");
        assert_eq!(found, "{1} f=xbc");
    }

    #[test]
    fn a_person_s_edit_is_kept_or_left_to_a_person() {
        for (edited, expected) in [("AbC", "{1} f=xbC"), ("Pbc", "{1} f=xbc f!")] {
            let edits = [(Owner(1), "f", "abc", "Abc"), (Person, "f", "Abc", edited)];
            assert_eq!(outcome(Base(&[("f", "xbc")]), &edits, "f"), expected);
        }
    }
}
