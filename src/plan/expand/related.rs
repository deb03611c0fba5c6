//! The paths that `related_by` lets a unit change, under their old names and their new ones.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;

use crate::model::RepoPath;
use crate::plan::paths::pattern::Pattern;
use crate::plan::paths::scope::UnitPath;
use crate::plan::project::{Project, Tree, has_path};

/// The names that the plan's units may give to each file. They come from the contracts and not from the commits, so a
/// unit's scope is the same in whatever order the units land.
pub struct Renames<'a> {
    /// None if this clone lacks it.
    first_base: Option<&'a dyn Tree>,
    new_names: HashMap<RepoPath, Vec<Arc<[Pattern]>>>,
}

impl<'a> Renames<'a> {
    pub fn new(project: &Project<'a>) -> Self {
        Self {
            first_base: project
                .bases
                .first()
                .copied()
                .filter(|_| !project.bases_lost),
            new_names: HashMap::default(),
        }
    }

    /// An item may become any new Output that is named after it.
    pub fn add_item(&mut self, item: &RepoPath, paths: &[UnitPath<'_>]) {
        let outputs = paths
            .iter()
            .filter(|path| path.term.is_output() && path.term.path.has_the_items_name());
        let outputs: Vec<_> = outputs.map(|path| &path.pattern).collect();
        if outputs.iter().any(|output| output.matches(item)) {
            let names = outputs.into_iter().filter(|output| self.is_new(output));
            let names = names.cloned().collect();
            self.new_names.entry(item.clone()).or_default().push(names);
        }
    }

    /// Outside a `for_each`, a file that Outputs names may become any new file that it names.
    pub fn add_contract(&mut self, outputs: &[Pattern]) {
        let named = outputs.iter().filter(|output| output.file().is_some());
        let names: Arc<[_]> = named.filter(|it| self.is_new(it)).cloned().collect();
        for file in outputs.iter().filter_map(Pattern::file) {
            let known = self.new_names.entry(file.clone()).or_default();
            known.push(names.clone());
        }
    }

    /// `paths`, and after them every name that they may get.
    pub fn with_new_names<'p>(&self, paths: impl Iterator<Item = &'p RepoPath>) -> Vec<Pattern> {
        let mut all: IndexSet<_> = paths.map(Pattern::named).collect();
        let mut next = 0;
        while let Some(pattern) = all.get_index(next) {
            let lists = pattern.file().and_then(|file| self.new_names.get(file));
            for names in lists.into_iter().flatten() {
                all.extend(names.iter().cloned());
            }
            next += 1;
        }
        all.into_iter().collect()
    }

    fn is_new(&self, output: &Pattern) -> bool {
        let existing = self.first_base.zip(output.literal());
        !existing.is_some_and(|(base, path)| has_path(base, path))
    }
}
