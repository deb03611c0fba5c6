//! Gives each step of the backlog a slice: the one that its unit has, or one for its owners, folder or contract.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use petgraph::graph::NodeIndex;

use super::Say;
use super::backlog::{Backlog, StepIx};
use super::cut::{self, Cut, Needs, Piece};
use super::owners::CodeOwners;
use super::stack::Part;
use crate::git::Merged;
use crate::model::text::one_line;
use crate::model::{Dependence, Owner, RepoPath, Slice, SliceName, SliceState};
use crate::plan::{PrSettings, SliceBy};
use crate::schedule::UnitIx;
use crate::state::{Error, Result};

pub struct Grouping<'a> {
    pub backlog: &'a Backlog<'a>,
    by: SliceBy,
    owners: Option<&'a CodeOwners>,
    max_files: usize,
}

/// What a piece is made of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Unit(UnitIx),
    Person(StepIx),
}

type Origins = IndexMap<Origin, Vec<StepIx>>;

impl<'a> Grouping<'a> {
    pub fn new(
        backlog: &'a Backlog,
        settings: &PrSettings,
        owners: Option<&'a CodeOwners>,
        say: Say,
    ) -> Result<Self> {
        let by = match (settings.by, owners) {
            (Some(SliceBy::Owner), None) => {
                return Err(Error::refused(
                    format!(
                        "{} has no CODEOWNERS file where its forge looks for one",
                        backlog.base.name
                    ),
                    "commit one, or slice with `--by dir`, `contract`, `unit` or `all`",
                ));
            }
            (Some(by), _) => by,
            (None, Some(_)) => SliceBy::Owner,
            (None, None) => SliceBy::All,
        };
        if let Some(CodeOwners { path, skipped, .. }) = owners {
            for (line, why) in skipped.iter().take(5) {
                say(&format!("{path}:{line} is skipped: {}", one_line(why, 200)));
            }
        }
        Ok(Self {
            backlog,
            by,
            owners,
            max_files: settings.max_files,
        })
    }

    /// Changes whenever the same units would be cut differently.
    pub fn settings(&self) -> String {
        let forge = self.owners.map(|owners| owners.forge);
        format!("{:?} {} {forge:?}", self.by, self.max_files)
    }

    /// `existing` keep their units. A new slice gets a name that is not `taken`.
    pub fn parts(&self, existing: &[&Slice], mut taken: HashSet<SliceName>) -> Result<Vec<Part>> {
        let origins = self.origins();
        let (pieces, groups) = self.pieces(&origins, existing);
        let cuts = cut::cut(&pieces, &self.needs(&origins)?, self.max_files);

        let mut parts = Vec::<Part>::new();
        for Cut {
            pieces: own,
            needs,
            joined,
        } in cuts
        {
            let group = &groups[pieces[own[0]].group];
            let mut slice = match own.iter().filter_map(|&piece| pieces[piece].slice).min() {
                Some(position) => existing[position].clone(),
                None => Slice::new(new_name(group, &mut taken)),
            };
            slice.joined = joined.or(slice.joined);
            // What the gate or a trial merge has shown would be costly to find out again.
            let is_learned = |(_, why): &(_, Dependence)| {
                matches!(why, Dependence::Fails { .. } | Dependence::Conflict { .. })
            };
            let mut all_needs: BTreeMap<_, _> = slice.needs.drain(..).filter(is_learned).collect();
            all_needs.extend(
                needs
                    .into_iter()
                    .map(|(at, why)| (parts[at].slice.name.clone(), why)),
            );
            let mut steps: Vec<_> = own
                .iter()
                .flat_map(|&piece| &origins[piece])
                .copied()
                .collect();
            steps.sort_unstable();
            parts.push(Part::new(slice, steps, all_needs));
        }
        Ok(parts)
    }

    pub fn owners_of<'p>(&self, paths: impl IntoIterator<Item = &'p RepoPath>) -> BTreeSet<Owner> {
        let owners = self
            .owners
            .map(|file| paths.into_iter().flat_map(|path| file.of(path)));
        owners.into_iter().flatten().collect()
    }

    fn origins(&self) -> Origins {
        let mut origins = Origins::new();
        for (position, step) in self.backlog.steps.iter().enumerate() {
            let origin = step.unit.map_or(Origin::Person(position), Origin::Unit);
            origins.entry(origin).or_default().push(position);
        }
        origins
    }

    fn pieces(&self, origins: &Origins, existing: &[&Slice]) -> (Vec<Piece>, IndexSet<String>) {
        let Backlog { steps, loaded, .. } = self.backlog;
        let (mut by_unit, mut by_source) = (HashMap::new(), HashMap::new());
        for (position, slice) in existing.iter().enumerate().rev() {
            by_unit.extend(slice.units.iter().map(|unit| (unit, position)));
            by_source.extend(slice.sources.iter().map(|source| (source, position)));
        }
        let mut groups = IndexSet::new();
        let piece = |(&origin, own): (&Origin, &Vec<StepIx>)| {
            let paths = own
                .iter()
                .flat_map(|&step| &steps[step].paths)
                .cloned()
                .collect();
            let slice = match origin {
                Origin::Unit(unit) => by_unit.get(&loaded.plan.units[unit].id),
                Origin::Person(step) => {
                    steps[step].source.as_ref().and_then(|it| by_source.get(it))
                }
            };
            // A closed slice is a group by itself, so that it holds no new unit back.
            let group = match slice.map(|&slice| existing[slice]) {
                Some(slice) if slice.state == SliceState::Closed => {
                    format!("closed\0{}", slice.name)
                }
                _ => self.group(origin, &paths),
            };
            Piece {
                group: groups.insert_full(group).0,
                slice: slice.copied(),
                paths,
            }
        };
        (origins.iter().map(piece).collect(), groups)
    }

    fn group(&self, origin: Origin, paths: &BTreeSet<RepoPath>) -> String {
        let plan = &self.backlog.loaded.plan;
        let unit = match origin {
            Origin::Unit(unit) => Some(&plan.units[unit]),
            Origin::Person(_) => None,
        };
        match (self.by, unit) {
            (SliceBy::All, _) => "all".to_owned(),
            (SliceBy::Owner, _) => {
                let owners = self.owners_of(paths);
                let names: Vec<_> = owners.iter().map(Owner::as_str).collect();
                if names.is_empty() {
                    "unowned".to_owned()
                } else {
                    names.join(" ")
                }
            }
            (SliceBy::Dir, _) => {
                // A changelog at the top must not put every unit there.
                let own: Vec<_> = paths
                    .iter()
                    .filter(|it| !plan.settings.shared.matches(it))
                    .collect();
                let folder = match unit.and_then(|unit| unit.item()) {
                    Some(item) if paths.contains(item) => item.parent(),
                    _ => common_folder(&own),
                };
                folder.map_or("root".to_owned(), |folder| folder.to_string())
            }
            (SliceBy::Contract, Some(unit)) => unit.contract.to_string(),
            (SliceBy::Unit, Some(unit)) => unit.id.to_string(),
            (SliceBy::Contract | SliceBy::Unit, None) => "other commits".to_owned(),
        }
    }

    /// The plan's edges, and one from each piece to the later ones that do not apply without it.
    fn needs(&self, origins: &Origins) -> Result<Needs> {
        let Backlog {
            steps,
            loaded,
            base,
            is_on_base,
            ..
        } = self.backlog;
        let plan = &loaded.plan;
        let mut needs = Needs::new();
        for _ in 0..origins.len() + plan.graph.node_count() {
            needs.add_node(());
        }
        let node = |of_plan: usize| {
            let piece = origins.get_index_of(&Origin::Unit(of_plan));
            NodeIndex::new(piece.unwrap_or(origins.len() + of_plan))
        };
        let is_on_base = |node: usize| is_on_base.get(node) == Some(&true);
        for edge in plan.graph.edges().filter(|edge| edge.reason.blocks()) {
            if !is_on_base(edge.first) && !is_on_base(edge.then) {
                let unit = plan.units.get(edge.then).map(|unit| unit.id.clone());
                let why = unit.map(|unit| Dependence::Plan { unit });
                needs.add_edge(node(edge.first), node(edge.then), why);
            }
        }

        // For each path, the pieces that have changed it since the last one that needed all before it.
        let mut changed_by = HashMap::<&RepoPath, Vec<NodeIndex>>::new();
        for (position, step) in steps.iter().enumerate() {
            let origin = step.unit.map_or(Origin::Person(position), Origin::Unit);
            let piece = NodeIndex::new(origins.get_index_of(&origin).unwrap_or_default());
            let follows_another = |path| {
                changed_by
                    .get(path)
                    .is_some_and(|it| it.iter().any(|it| *it != piece))
            };
            if step.paths.iter().any(follows_another)
                && let Merged::Conflict(paths) = self.backlog.replay(position, &base.commit)?
            {
                for path in paths {
                    for earlier in changed_by.remove(&path).unwrap_or_default() {
                        let paths = vec![path.clone()];
                        needs.add_edge(earlier, piece, Some(Dependence::Conflict { paths }));
                    }
                }
            }
            for path in &step.paths {
                changed_by.entry(path).or_default().push(piece);
            }
        }
        Ok(needs)
    }
}

/// The deepest folder that holds all of `paths`, unless that is the root.
fn common_folder(paths: &[&RepoPath]) -> Option<RepoPath> {
    let holds_all = |dir: &RepoPath| {
        paths
            .iter()
            .all(|path| path.as_path().starts_with(dir.as_path()))
    };
    paths.first()?.ancestors().find(holds_all)
}

/// The group's words, with a number if that name is taken.
fn new_name(group: &str, taken: &mut HashSet<SliceName>) -> SliceName {
    let lowered = group.to_lowercase();
    let words = lowered.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut stem = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    stem.truncate(60);
    let stem = Some(stem.trim_end_matches('-'))
        .filter(|it| !it.is_empty())
        .unwrap_or("slice");
    let mut name = SliceName::new(stem);
    let mut number = 1;
    while !taken.insert(name.clone()) {
        number += 1;
        name = SliceName::new(format!("{stem}-{number}"));
    }
    name
}
