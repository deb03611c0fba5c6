//! The `[variants]` tables: the ways of working that `fanout eval` compares.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::agents::{self, Agents};
use super::keys::VariantKeys;
use super::settings::{host_path, is_slug, paths};
use super::table::Reader;
use super::values::Spanned;
use crate::model::{AgentName, RepoPath, VariantName};
use crate::plan::paths::pattern;
use crate::plan::source::At;

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: VariantName,
    /// In place of the plan's and each contract's.
    pub worker: Option<AgentName>,
    /// In place of the plan's, for the worker.
    pub context: Option<Vec<RepoPath>>,
    pub remove: Vec<RepoPath>,
    /// The entries of `remove` that start with `~`.
    pub remove_from_home: Vec<PathBuf>,
    /// Each path in the repository, and the file or folder that takes its place.
    pub replace: Vec<(RepoPath, PathBuf)>,
}

impl Variant {
    /// The plan as it stands.
    pub fn unchanged(name: VariantName) -> Self {
        Self {
            name,
            worker: None,
            context: None,
            remove: Vec::new(),
            remove_from_home: Vec::new(),
            replace: Vec::new(),
        }
    }
}

/// In the order in which they are written. Their `context` files are added to `context`, to be looked for later.
pub fn read(
    tables: BTreeMap<String, Spanned<VariantKeys>>,
    agents: &Agents,
    dir: &Path,
    context: &mut Vec<At<RepoPath>>,
    reader: &mut Reader<'_>,
) -> Vec<Variant> {
    let mut tables: Vec<_> = tables.into_iter().collect();
    tables.sort_by_key(|(_, keys)| keys.0.span().start);
    let mut variants = Vec::new();
    for (name, keys) in tables {
        let At { value: keys, place } = reader.at(keys);
        if !is_slug(&name) {
            let message = "a variant's name takes letters, digits, `-`, `_` and `.`";
            reader.problems.add(&place, message, "rename it");
        }
        let mut variant = Variant::unchanged(VariantName::new(name));
        let workers = agents::workers(reader.placed_list(keys.worker), agents, reader.problems);
        variant.worker = workers.into_iter().next();
        if keys.context.is_some() {
            let files = paths(keys.context, reader);
            variant.context = Some(files.iter().map(|file| file.value.clone()).collect());
            context.extend(files);
        }
        for path in reader.list(keys.remove) {
            if path.value.starts_with("~/") {
                let in_home = host_path(&path, dir, reader);
                variant.remove_from_home.extend(in_home);
            } else {
                let exact = pattern::exact(&path.value);
                variant
                    .remove
                    .extend(reader.problems.take(&path.place, exact));
            }
        }
        for (path, source) in keys.replace.unwrap_or_default() {
            let source = reader.at(source);
            let path = reader.problems.take(&source.place, pattern::exact(&path));
            variant
                .replace
                .extend(path.zip(host_path(&source, dir, reader)));
        }
        variants.push(variant);
    }
    variants
}
