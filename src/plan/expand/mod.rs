//! Expands a draft against a repository, which gives the plan.

pub(crate) mod for_each;
pub(crate) mod lock;
mod units;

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
use super::{Draft, Plan};
use lock::Lock;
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
        let mut units = Units::default();
        let mut families = Vec::with_capacity(contracts.len());
        for (contract, terms) in contracts.iter().zip(&terms) {
            let items = lock
                .contracts
                .get(&contract.id.value)
                .map(|locked| &locked.items[..]);
            let first = units.list.len();
            units.add(contract, terms, items, &resolver, &mut problems);
            let order = contract
                .options
                .for_each
                .iter()
                .zip(items)
                .flat_map(|(each, items)| each.order(project, items, &mut problems));
            families.push(Family {
                contract,
                units: first..units.list.len(),
                order: order.collect(),
            });
        }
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
        })
    }

    fn check_settings(&mut self, project: &Project<'_>, anywhere: &Listing<'_>) {
        for (name, file) in &self.mentioned.definitions {
            if let Some(agent) = self.settings.agents.get_mut(name) {
                file.load_into(agent, project, &mut self.problems);
            }
        }
        let folders = [Some(project.root), self.settings.path.parent()];
        for At { value: path, place } in &self.mentioned.context {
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
        for At { value: path, place } in &self.mentioned.shared {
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
                project.drop_deleted(id, &mut found.items);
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
