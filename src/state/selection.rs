//! Which units a command is about.

use globset::GlobBuilder;

use super::error::{Error, Result};
use super::links::{Links, marked};
use crate::model::{Progress, State};
use crate::plan::Plan;
use crate::schedule::UnitIx;

/// The part of a plan that a run works on, before what those units need is added.
#[derive(Clone, Debug, Default)]
pub enum Selection {
    #[default]
    All,
    /// `--only` and `--sample`.
    Some {
        only: Vec<String>,
        sample: Option<usize>,
    },
    /// The units that the run has requests for, and what they blocked.
    Requested { and_blocked: bool },
}

/// The units that `names` mean. Each is a unit's id, a contract's id, an item, a folder of items, or a glob over those.
pub fn find_units(plan: &Plan, names: &[String]) -> Result<Vec<UnitIx>> {
    let mut found = Vec::new();
    for name in names {
        let named = plan
            .find(name)
            .map_or_else(|| matching(plan, name), |unit| vec![unit]);
        if named.is_empty() {
            let similarity = |id: &&str| {
                let item = id.split_once(':').map_or(*id, |(_, item)| item);
                (strsim::normalized_damerau_levenshtein(id, name)
                    .max(strsim::normalized_damerau_levenshtein(item, name))
                    * 100.0) as u32
            };
            let nearest = plan
                .units
                .iter()
                .map(|unit| unit.id.as_str())
                .max_by_key(similarity);
            let hint = match nearest.filter(|id| similarity(id) >= 60) {
                Some(id) => format!("did you mean `{id}`?"),
                None => "`fanout check` lists the units".to_owned(),
            };
            return Err(Error::refused(
                format!("the plan {} has no unit `{name}`", plan.settings.name),
                hint,
            ));
        }
        found.extend(named);
    }
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

/// The one unit that `name` means.
pub fn find_unit(plan: &Plan, name: &str) -> Result<UnitIx> {
    match find_units(plan, &[name.to_owned()])?[..] {
        [unit] => Ok(unit),
        ref several => {
            let ids =
                crate::model::text::some_of(several.iter().map(|&unit| &plan.units[unit].id), 3);
            Err(Error::refused(
                format!("`{name}` means several units: {ids}"),
                "name one of them",
            ))
        }
    }
}

fn matching(plan: &Plan, name: &str) -> Vec<UnitIx> {
    let with = |matches: &dyn Fn(&str) -> bool| -> Vec<_> {
        let units = plan.units.iter().enumerate().filter(|(_, unit)| {
            let item = unit
                .id
                .as_str()
                .strip_prefix(unit.contract.as_str())
                .and_then(|rest| rest.strip_prefix(':'));
            [unit.id.as_str(), unit.contract.as_str()]
                .into_iter()
                .chain(item)
                .any(matches)
                || unit.group.is_some() && unit.items.iter().any(|item| matches(&item.to_string()))
        });
        units.map(|(index, _)| index).collect()
    };
    let folder = format!("{}/", name.trim_end_matches('/'));
    let literal = with(&|text| text == name || text.starts_with(&folder));
    match GlobBuilder::new(name)
        .build()
        .ok()
        .filter(|_| literal.is_empty())
    {
        Some(glob) => {
            let glob = glob.compile_matcher();
            with(&|text| glob.is_match(text))
        }
        None => literal,
    }
}

impl Selection {
    /// For each unit, whether the run works on it.
    pub(crate) fn wanted(
        &self,
        plan: &Plan,
        progress: &[Progress],
        requested: &[UnitIx],
    ) -> Result<Vec<bool>> {
        let chosen = match self {
            Self::All => return Ok(vec![true; progress.len()]),
            Self::Requested { and_blocked: false } => requested.to_vec(),
            Self::Requested { and_blocked: true } => {
                let is_blocked = |unit: UnitIx| progress[unit].state == State::Blocked;
                marked(&Links::of(plan).with_dependants(requested.to_vec(), is_blocked))
            }
            Self::Some { only, sample } => {
                let mut chosen = if only.is_empty() {
                    (0..progress.len()).collect()
                } else {
                    find_units(plan, only)?
                };
                if let Some(size) = sample {
                    chosen.retain(|&unit| is_open(&progress[unit], plan, unit));
                    chosen = spread(chosen, *size);
                }
                chosen
            }
        };
        Ok(Links::of(plan).with_dependencies(chosen, |unit| !progress[unit].state.is_done()))
    }
}

/// For each unit, whether it is or depends on one that has never been done.
pub(crate) fn after_new_units(plan: &Plan, progress: &[Progress]) -> Vec<bool> {
    let is_new =
        |&unit: &UnitIx| !progress[unit].was_done() && progress[unit].state != State::Reverted;
    Links::of(plan).with_dependants((0..progress.len()).filter(is_new).collect(), |_| true)
}

/// Whether a plain run would work on the unit.
fn is_open(progress: &Progress, plan: &Plan, unit: UnitIx) -> bool {
    progress.state.is_open()
        || (progress.state.is_failed() && progress.contract != plan.units[unit].hash)
}

/// A sample from all over the plan says more than its first units do.
fn spread(units: Vec<UnitIx>, size: usize) -> Vec<UnitIx> {
    let size = size.min(units.len());
    (0..size)
        .map(|index| units[index * units.len() / size])
        .collect()
}
