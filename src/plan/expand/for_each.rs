//! The items of a `for_each`, and how they are ordered, grouped and related to other files.

use std::collections::{BTreeSet, HashMap};

use regex::bytes::{Regex, RegexBuilder};

use super::answer::Query;
use super::groups::Grouper;
use super::lock::{self, Locked, Related};
use crate::model::text::{count, digest};
use crate::model::{ContractId, RepoPath};
use crate::plan::files::OwnFiles;
use crate::plan::paths::pattern::{self, Pattern, Patterns};
use crate::plan::problem::{Fault, HISTORY_LOST, Problems};
use crate::plan::project::{Listing, Project, Tree, directories, starting_with};
use crate::plan::source::{At, Place};

#[derive(Clone, Debug)]
pub struct ForEach {
    pub place: Place,
    written: Vec<String>,
    files: Vec<Pattern>,
    /// Matched against a directory's own path.
    directories: Vec<Pattern>,
    excluded: Patterns,
    containing: Option<At<Regex>>,
    order_by: Option<Query>,
    related_by: Option<Query>,
    group_by: Option<Query>,
    /// An error in it has been reported, so it is not matched.
    is_invalid: bool,
}

/// The keys that only a `for_each` can have.
pub struct ForEachKeys {
    pub containing: Option<At<String>>,
    pub order_by: Option<At<String>>,
    pub related_by: Option<At<String>>,
    pub group_by: Option<At<String>>,
}

/// Where each `for_each` is matched.
#[derive(Debug, Default)]
pub struct Matching {
    /// For each [`ForEach::key`], the index of the first base that it is matched at. The default is 0.
    pub since: HashMap<String, usize>,
    /// Says how the bases are behind the user's branch, if they are, to explain an empty match.
    pub behind: Option<String>,
}

impl ForEach {
    pub fn read(
        globs: Option<At<Vec<At<String>>>>,
        keys: ForEachKeys,
        problems: &mut Problems,
    ) -> Option<Self> {
        let ForEachKeys {
            containing,
            order_by,
            related_by,
            group_by,
        } = keys;
        let Some(At {
            value: globs,
            place,
        }) = globs
        else {
            for key in [containing, order_by, related_by, group_by]
                .into_iter()
                .flatten()
            {
                problems.add(
                    &key.place,
                    "this does nothing without `for_each`",
                    "add one, or take this out",
                );
            }
            return None;
        };
        let written = globs.iter().map(|glob| glob.value.clone()).collect();
        let (excluded, included): (Vec<_>, Vec<_>) = globs
            .into_iter()
            .partition(|glob| glob.value.starts_with('!'));
        let mut files = Vec::new();
        let mut directories = Vec::new();
        for glob in &included {
            let text = pattern::with_slashes(&glob.value);
            let list = if text.ends_with('/') {
                &mut directories
            } else {
                &mut files
            };
            list.extend(problems.take(
                &glob.place,
                Pattern::new(text.strip_suffix('/').unwrap_or(&text)),
            ));
        }
        let regex = containing.as_ref().and_then(|text| {
            Some(
                text.place
                    .holding(problems.take(&text.place, regex(&text.value))?),
            )
        });
        let is_invalid = files.len() + directories.len() < included.len()
            || regex.is_some() != containing.is_some();
        let excluded = Patterns::read(&excluded, problems);
        Some(Self {
            place,
            written,
            files,
            directories,
            excluded,
            containing: regex,
            order_by: Query::read("order_by", "first<TAB>then", order_by, problems),
            related_by: Query::read("related_by", "item<TAB>path", related_by, problems),
            group_by: Query::read("group_by", "item<TAB>name", group_by, problems),
            is_invalid,
        })
    }

    /// Identifies this `for_each` among all that the plan has had. Commits store it, so it must never change.
    pub fn key(&self, contract: &ContractId) -> String {
        let containing = self
            .containing
            .as_ref()
            .map_or("", |regex| regex.value.as_str());
        digest(
            format!("{contract}\0{containing}\0{}", self.written.join("\0")),
            8,
        )
    }

    pub fn has_groups(&self) -> bool {
        self.group_by.is_some()
    }

    pub fn has_related_paths(&self) -> bool {
        self.related_by.is_some()
    }

    /// The position of the first base at which it is matched.
    pub fn first_base(
        &self,
        contract: &ContractId,
        project: &Project<'_>,
        matching: &Matching,
    ) -> usize {
        let since = matching.since.get(&self.key(contract)).copied();
        since.filter(|_| !project.bases_lost).unwrap_or(0)
    }

    /// All that it matches in `tree`, whether or not those are items.
    pub fn matches_in(&self, tree: &dyn Tree, own_files: &OwnFiles) -> BTreeSet<RepoPath> {
        let matches = self.matches(tree, own_files);
        matches.filter(|item| self.holds_text(tree, item)).collect()
    }

    /// The sorted items: those in `locked`, and the matches at each base since this `for_each` was written.
    /// At earlier bases it had other globs, so only items that have landed count there.
    pub fn items(
        &self,
        contract: &ContractId,
        project: &Project<'_>,
        matching: &Matching,
        locked: Option<&Locked>,
        own_files: &OwnFiles,
        problems: &mut Problems,
    ) -> Locked {
        let mut found = self.empty_lock();
        let since = self.first_base(contract, project, matching);
        match locked {
            _ if self.is_invalid => {}
            Some(locked) if !locked.is_for_the_same(&found) => {
                problems.add(&self.place, "this `for_each` has changed since the lock was written", lock::HOW_TO_FIX);
            }
            None if project.bases_lost => problems.add(
                &self.place,
                HISTORY_LOST,
                "fetch the whole history, or run `fanout check --lock` in a clone that has it and commit the lock",
            ),
            _ => {
                let mut matched = BTreeSet::new();
                for (position, tree) in project.bases.iter().enumerate() {
                    let counts =
                        |item: &RepoPath| position >= since || project.has_item_landed(contract, item);
                    let wanted = self.matches(*tree, own_files).filter(counts);
                    matched.extend(wanted.filter(|item| self.holds_text(*tree, item)));
                }
                found.join(matched, locked, project.bases_lost);
                if found.items.is_empty() {
                    self.report_no_match(project, matching, own_files, problems);
                }
            }
        }
        found
    }

    /// The items of the `old` lock that have landed. A rewritten lock keeps them.
    pub fn landed_items(
        &self,
        contract: &ContractId,
        old: &Locked,
        project: &Project<'_>,
    ) -> Locked {
        let mut kept = self.empty_lock();
        if old.is_for_the_same(&kept) {
            let has_landed = |item: &RepoPath| project.has_item_landed(contract, item);
            kept.items.clone_from(&old.items);
            kept.items.retain(has_landed);
            kept.related.clone_from(&old.related);
            if let Some(related) = &mut kept.related {
                related.retain(|item, _| has_landed(item));
            }
        }
        kept
    }

    fn empty_lock(&self) -> Locked {
        let containing = self
            .containing
            .as_ref()
            .map(|regex| regex.value.as_str().to_owned());
        Locked {
            for_each: self.written.clone(),
            containing,
            ..Locked::default()
        }
    }

    fn matches(&self, tree: &dyn Tree, own_files: &OwnFiles) -> impl Iterator<Item = RepoPath> {
        let files = self.files.iter().flat_map(|glob| {
            starting_with(tree.files(), glob.head()).filter(|file| glob.matches(file))
        });
        let is_wanted = |dir: &RepoPath| {
            let matched = self.directories.iter().any(|glob| {
                glob.literal()
                    .map_or_else(|| glob.matches(dir), |named| named == dir)
            });
            // `!**/vendor/**` excludes the directory too.
            matched
                && !self
                    .excluded
                    .excludes(&RepoPath::new([dir.as_bytes(), b"/\0"].concat()))
        };
        let searched = if self.directories.is_empty() {
            &[]
        } else {
            tree.files()
        };
        let files = files
            .filter(|file| !self.excluded.excludes(file) && !own_files.contains(file))
            .cloned();
        files.chain(directories(searched).map(RepoPath::new).filter(is_wanted))
    }

    /// For a directory, whether any file in it does.
    fn holds_text(&self, tree: &dyn Tree, item: &RepoPath) -> bool {
        let Some(regex) = &self.containing else {
            return true;
        };
        let mut inside = starting_with(tree.files(), [item.as_bytes(), b"/"].concat()).peekable();
        let holds = |file: &RepoPath| {
            tree.read(file)
                .is_some_and(|text| regex.value.is_match(&text))
        };
        if inside.peek().is_some() {
            inside.any(holds)
        } else {
            holds(item)
        }
    }

    fn report_no_match(
        &self,
        project: &Project<'_>,
        matching: &Matching,
        own_files: &OwnFiles,
        problems: &mut Problems,
    ) {
        if let Some(behind) = &matching.behind {
            let hint = "take those in with `fanout run --sync`; if this is a new plan, give it a `name` of its own";
            return problems.add(
                &self.place,
                format!("`for_each` matches nothing, but {behind}"),
                hint,
            );
        }
        let is_a_base = project
            .bases
            .iter()
            .any(|base| base.commit() == project.tip.commit());
        if !is_a_base
            && self.matches(project.tip, own_files).next().is_some()
            && self.containing.is_none()
        {
            let hint = "to work on what this plan has made, write a second plan with this one's target as its `base`";
            return problems.add(
                &self.place,
                "`for_each` matches nothing on the base, only on the target",
                hint,
            );
        }
        let matched = project
            .bases
            .last()
            .map_or(0, |tree| self.matches(*tree, own_files).count());
        if let Some(regex) = self.containing.as_ref().filter(|_| matched > 0) {
            let message = format!(
                "`for_each` matches {}, and none holds this text",
                count(matched, "path")
            );
            return problems.add(
                &regex.place,
                message,
                "this is a regular expression, matched against the committed files",
            );
        }
        let listing = Listing::new(project.bases.iter().copied());
        let hint = match self.files.iter().chain(&self.directories).find_map(|glob| listing.other_spelling(glob)) {
            Some(spelling) => format!("the repository spells it `{spelling}`"),
            None => "it sees committed files, from the repository's root; `*` stays in one directory and `**` goes deeper".to_owned(),
        };
        problems.add(&self.place, "`for_each` matches nothing", hint);
    }

    /// Adds the groups and related paths to `found`. A clone that lacks the bases takes them from the lock.
    pub fn couple(
        &self,
        contract: &ContractId,
        project: &Project<'_>,
        first_base: usize,
        found: &mut Locked,
        locked: Option<&Locked>,
        problems: &mut Problems,
    ) {
        let items = &found.items;
        if items.is_empty() {
            return;
        }
        let ask = |query: &Query, is_locked: bool, problems: &mut Problems| {
            if !project.bases_lost {
                return query.ask(project, first_base, items, problems);
            }
            if !is_locked {
                let message = format!("the lock was written before there was a `{}`", query.key);
                problems.add(&query.place, message, lock::HOW_TO_FIX);
            }
            Vec::new()
        };
        if let Some(query) = &self.group_by {
            let locked = locked.and_then(|locked| locked.groups.as_ref());
            let answers = ask(query, locked.is_some(), problems);
            let grouper = Grouper {
                contract,
                query,
                project,
                items,
            };
            found.groups = Some(grouper.assign(&answers, locked, problems));
        }
        if let Some(query) = &self.related_by {
            let locked = locked.and_then(|locked| locked.related.as_ref());
            let answers = ask(query, locked.is_some(), problems);
            let mut related = locked.cloned().unwrap_or_else(Related::new);
            for (item, path) in answers.iter().flat_map(|answer| answer.pairs()) {
                related.entry(item).or_default().insert(path);
            }
            related.retain(|item, _| items.binary_search(item).is_ok());
            found.related = Some(related);
        }
    }

    /// The pairs that `order_by` gives, the earlier item first. Some may name other files than `items`.
    pub fn order(
        &self,
        project: &Project<'_>,
        first_base: usize,
        items: &[RepoPath],
        problems: &mut Problems,
    ) -> Vec<(RepoPath, RepoPath)> {
        let Some(query) = self.order_by.as_ref().filter(|_| !items.is_empty()) else {
            return Vec::new();
        };
        let answers = query.ask(project, first_base, items, problems);
        answers.iter().flat_map(|answer| answer.pairs()).collect()
    }
}

fn regex(text: &str) -> Result<Regex, Fault> {
    RegexBuilder::new(text)
        .multi_line(true)
        .crlf(true)
        .build()
        .map_err(|error| {
            let why = error.to_string();
            let why = why.rsplit("error: ").next().unwrap_or_default();
            Fault::new(
                format!("`containing` is not a regular expression: {why}"),
                format!(
                    "to match this text as it is, write '{}'",
                    regex::escape(text)
                ),
            )
        })
}
