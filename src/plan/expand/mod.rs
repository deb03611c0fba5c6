//! Expands a draft against a repository, which gives the plan.

mod answer;
pub(crate) mod for_each;
mod groups;
pub(crate) mod lock;
mod related;
mod units;

use std::path::Path;

use foldhash::{HashMap, HashMapExt};

use super::contract::Contract;
use super::contract::terms::Terms;
use super::files::OwnFiles;
use super::graph::{self, Family};
use super::lint::search::PlanFiles;
use super::lint::{scripts, supersedes};
use super::paths::pattern::Pattern;
use super::paths::scope::Resolver;
use super::problem::Problems;
use super::project::{Listing, Project};
use super::source::At;
use super::unit::ContextFiles;
use super::{Draft, Plan, Unit};
use crate::model::RepoPath;
use lock::Lock;
use related::Renames;
use units::{Units, misspelled};

const MAX_UNITS: usize = 100_000;

impl Draft {
    pub fn expand(mut self, project: &Project<'_>) -> Result<Plan, Problems> {
        let bases = Listing::new(project.bases.iter().copied());
        let tip_is_a_base = project
            .bases
            .iter()
            .any(|base| base.commit() == project.tip.commit());
        let with_tip = (!tip_is_a_base)
            .then(|| Listing::new(project.bases.iter().copied().chain([project.tip])));
        let anywhere = with_tip.as_ref().unwrap_or(&bases);
        let own_files = OwnFiles::new(
            project.root,
            &self.settings.path,
            &self.searches,
            &self.non_contracts,
        );
        self.check_settings(project, anywhere);
        self.drop_duplicates();
        let lock = self.match_items(project, &own_files)?;
        let Self {
            settings,
            contracts,
            mut problems,
            matching,
            ..
        } = self;

        let resolver = Resolver {
            bases: &bases,
            own_files: &own_files,
            shared: &settings.shared,
            near_misses: Default::default(),
        };
        let sources = contracts.iter().map(|contract| &contract.id.place.source);
        let plan_files = PlanFiles::new(sources, project.root, anywhere);
        let terms: Vec<_> = contracts
            .iter()
            .map(|contract| Terms::read(contract, &bases, &plan_files, &mut problems))
            .collect();
        let has_related_paths = contracts
            .iter()
            .filter_map(|contract| contract.options.for_each.as_ref())
            .any(|each| each.has_related_paths());
        let mut units = Units::new(has_related_paths.then(|| Renames::new(project)));
        let mut families = Vec::with_capacity(contracts.len());
        for (contract, terms) in contracts.iter().zip(&terms) {
            let id = &contract.id.value;
            let locked = lock.contracts.get(id);
            let first = units.list.len();
            let context = read_context(contract, project, &settings.path);
            units.add(contract, terms, locked, context, &resolver, &mut problems);
            if let Some(locked) = locked {
                units.add_deleted(terms, &locked.deleted, &resolver);
            }
            let mut order = Vec::new();
            if let Some((each, locked)) = contract.options.for_each.as_ref().zip(locked) {
                let first_base = each.first_base(id, project, &matching);
                let pairs = each.order(project, first_base, &locked.items, &mut problems);
                order = positions_of(&pairs, &units.list[first..]);
            }
            families.push(Family {
                contract,
                units: first..units.list.len(),
                order,
            });
        }
        units.relate(&lock);
        units.check_spelling(anywhere, &mut problems);

        let Units {
            list: units,
            scopes,
            ..
        } = units;
        let positions: HashMap<_, _> = units
            .iter()
            .enumerate()
            .map(|(at, unit)| (unit.id.clone(), at))
            .collect();
        let facts = graph::Facts {
            units: &units,
            positions: &positions,
            scopes: &scopes,
            families: &families,
            shared: &settings.shared,
            bases: &bases,
            anywhere,
            bases_lost: project.bases_lost,
        };
        let graph = graph::build(&facts, &mut problems);
        if settings.setup.is_empty() && settings.copy.is_empty() {
            scripts::check(&facts, &terms, &mut problems);
        }
        supersedes::check(&facts, &terms, &graph, &mut problems);
        Ok(Plan {
            warnings: problems.into_warnings()?,
            settings,
            units,
            graph,
            positions,
            own_files: own_files.into(),
            lock,
            for_each: contracts
                .iter()
                .filter_map(|it| Some((it.id.value.clone(), it.options.for_each.clone()?)))
                .collect(),
        })
    }

    fn check_settings(&mut self, project: &Project<'_>, anywhere: &Listing<'_>) {
        for (name, file) in &self.mentioned.definitions {
            if let Some(agent) = self.settings.agents.get_mut(name) {
                file.load_into(agent, project, &mut self.problems);
            }
        }
        let folders = [Some(project.root), self.settings.path.parent()];
        let options = || self.contracts.iter().map(|contract| &contract.options);
        let context = || {
            let of_contracts = options().flat_map(|options| &options.context);
            self.mentioned.context.iter().chain(of_contracts)
        };
        if let Some(held_out) = &self.settings.held_out {
            let mut visible = vec![project.root.to_owned(), self.settings.path.clone()];
            for folder in folders.iter().flatten() {
                visible.extend(context().map(|file| folder.join(file.value.as_path())));
            }
            let contracts = self.contracts.iter().map(|contract| &contract.id.value);
            held_out.check(contracts, &visible, &mut self.problems);
        }
        for At { value: path, place } in context() {
            let on_disk = folders
                .iter()
                .flatten()
                .any(|folder| folder.join(path.as_path()).exists());
            if !on_disk && !anywhere.has(path.as_bytes()) {
                let hint = Pattern::new(&path.to_string())
                    .ok()
                    .and_then(|pattern| anywhere.likely_meant(&pattern));
                let hint = hint.unwrap_or_else(|| {
                    "it is looked for in the repository and beside the plan".to_owned()
                });
                self.problems.add(
                    place,
                    format!("the context file `{path}` does not exist"),
                    hint,
                );
            }
        }
        let shared = options().flat_map(|options| &options.written_shared);
        for At { value: path, place } in self.mentioned.shared.iter().chain(shared) {
            if let Some(spelling) = Pattern::new(path)
                .ok()
                .and_then(|pattern| anywhere.other_spelling(&pattern))
            {
                self.problems
                    .add(place, misspelled(path), format!("write `{spelling}`"));
            }
        }
    }

    /// Ids become names of files and refs, which some file systems compare without regard to case.
    fn drop_duplicates(&mut self) {
        let mut seen = HashMap::with_capacity(self.contracts.len());
        self.contracts.retain(|Contract { id, .. }| {
            let Some(first) = seen.insert(id.value.as_str().to_lowercase(), id.place.clone())
            else {
                return true;
            };
            self.problems.add(
                &id.place,
                format!("the id `{}` is taken by the contract at {first}", id.value),
                "give each an `id` of its own",
            );
            false
        });
    }

    fn match_items(
        &mut self,
        project: &Project<'_>,
        own_files: &OwnFiles,
    ) -> Result<Lock, Problems> {
        let renews = self.renews_lock && !project.bases_lost;
        let mut ignored = Problems::default();
        let old = Lock::read(
            &self.settings.entry,
            if renews {
                &mut ignored
            } else {
                &mut self.problems
            },
        );
        let mut lock = Lock::default();
        let mut total = 0;
        for Contract { id, options, .. } in &self.contracts {
            let found = options.for_each.as_ref().map(|each| {
                let id = &id.value;
                let problems = &mut self.problems;
                let locked = old.as_ref().and_then(|old| old.contracts.get(id));
                // After a squash, only the lock still lists the items of the units that have landed.
                let landed = locked
                    .filter(|_| renews)
                    .map(|locked| each.landed_items(id, locked, project));
                let mut found = each.items(
                    id,
                    project,
                    &self.matching,
                    landed.as_ref().or(locked),
                    own_files,
                    problems,
                );
                found.deleted = project.drop_deleted(id, &mut found.items);
                let first_base = each.first_base(id, project, &self.matching);
                let kept = landed.as_ref().or(locked);
                each.couple(id, project, first_base, &mut found, kept, problems);
                if renews {
                    found.unlocked.clear();
                } else if !project.bases_lost && old.is_some() {
                    found.compare(locked, &each.place, problems);
                }
                found
            });
            total += found.as_ref().map_or(1, |found| found.items.len());
            if total > MAX_UNITS {
                let message = format!(
                    "with `{}` the plan has {total} units, and the ceiling is {MAX_UNITS}",
                    id.value
                );
                self.problems.add(
                    &id.place,
                    message,
                    "split the plan, or take directories as items",
                );
                return Err(std::mem::take(&mut self.problems));
            }
            lock.contracts
                .extend(found.map(|found| (id.value.clone(), found)));
        }
        Ok(lock)
    }
}

/// Each pair of items as the positions of their units. Pairs that name other files are left out.
fn positions_of(pairs: &[(RepoPath, RepoPath)], units: &[Unit]) -> Vec<(usize, usize)> {
    if pairs.is_empty() {
        return Vec::new();
    }
    let mut positions = HashMap::new();
    for (position, unit) in units.iter().enumerate() {
        positions.extend(unit.items.iter().map(|item| (item, position)));
    }
    let pairs = pairs.iter();
    pairs
        .filter_map(|(first, then)| Some((*positions.get(first)?, *positions.get(then)?)))
        .collect()
}

/// Like the plan itself, a contract's `context` is read as it lies on disk, committed or not.
fn read_context(contract: &Contract, project: &Project<'_>, plan: &Path) -> ContextFiles {
    let folders = [Some(project.root), plan.parent()];
    let read = |At { value: path, .. }: &At<RepoPath>| {
        let mut on_disk = folders.iter().flatten();
        let bytes = on_disk
            .find_map(|folder| std::fs::read(folder.join(path.as_path())).ok())
            .or_else(|| project.tip.read(path));
        let text = String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned();
        (path.clone(), text)
    };
    contract.options.context.iter().map(read).collect()
}
