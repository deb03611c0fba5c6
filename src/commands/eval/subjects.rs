//! Which units an eval can try, and the commit that each starts from.

use std::collections::HashMap;

use crate::agent::prompt::Dependency;
use crate::model::text::{digest, some_of};
use crate::model::{CommitId, UnitId};
use crate::run::briefing;
use crate::schedule::UnitIx;
use crate::state::links::Links;
use crate::state::{Error, Loaded, Result, find_units};

/// A unit that is to be tried.
pub struct Subject {
    pub unit: UnitIx,
    /// Has the unit's dependencies, and lacks its own work.
    pub start: CommitId,
    pub has_landed: bool,
    /// Whether the plan says that no skill under test should matter to it.
    pub is_unrelated: bool,
    pub dependencies: Vec<Dependency>,
    pub has_more_dependencies: bool,
}

/// Also returns notes on the units that are left out.
pub fn choose(
    loaded: &Loaded,
    only: &[String],
    sample: Option<usize>,
) -> Result<(Vec<Subject>, Vec<String>)> {
    let Loaded {
        repo,
        plan,
        progress,
        ..
    } = loaded;
    let tip = &loaded.target.tip;
    let mut units = match only {
        [] => (0..plan.units.len()).collect(),
        names => find_units(plan, names)?,
    };

    // A unit that was rerun has several commits, and only the parent of the first lacks all of its work.
    let history = loaded.history(tip, None)?;
    let landed = history.landed.iter().rev();
    let before: HashMap<_, _> = landed.map(|it| (&it.unit, it.parent.as_ref())).collect();
    let before = |unit: UnitIx| before.get(&plan.units[unit].id).copied();
    let links = Links::of(plan);
    let undone = (0..progress.len()).filter(|&unit| !progress[unit].was_done());
    let lacks_dependencies = links.after(undone.collect());

    let mut notes = Vec::new();
    let mut leave_out = |why: &str, applies: &dyn Fn(UnitIx) -> bool| {
        let left_out = units.extract_if(.., |unit| applies(*unit));
        let ids: Vec<&UnitId> = left_out.map(|unit| &plan.units[unit].id).collect();
        notes.extend((!ids.is_empty()).then(|| format!("left out {}: {why}", some_of(ids, 5))));
    };
    leave_out("no commit is from just before that work", &|unit| {
        before(unit) == Some(None)
    });
    leave_out("dependencies must land first", &|unit| {
        before(unit).is_none() && lacks_dependencies[unit]
    });
    if units.is_empty() {
        return Err(Error::refused(
            format!("no unit can be tried; {}", notes.join("; ")),
            "`fanout run --only UNIT` lands a dependency",
        ));
    }
    if let Some(size) = sample {
        // As good as random, and a larger sample holds a smaller one, whose trials are paid for.
        units.sort_by_cached_key(|&unit| digest(plan.units[unit].id.as_str(), 16));
        units.truncate(size);
        units.sort_unstable();
    }

    let unrelated = find_units(plan, &plan.settings.unrelated)?;
    let subject = |unit: UnitIx| {
        let told = briefing::briefing(repo, plan, &links, unit, |it| &progress[it], Vec::new());
        Subject {
            unit,
            start: before(unit).flatten().unwrap_or(tip).clone(),
            has_landed: before(unit).is_some(),
            is_unrelated: unrelated.binary_search(&unit).is_ok(),
            dependencies: told.dependencies,
            has_more_dependencies: told.has_more_dependencies,
        }
    };
    Ok((units.into_iter().map(subject).collect(), notes))
}
