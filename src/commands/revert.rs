//! Works out how to take merged units off the target.

use std::collections::HashMap;

use super::requests::{Requests, for_each_name};
use crate::model::text::{count, shell_word, some_of};
use crate::model::{Change, Revert, State, Undo, UnitId};
use crate::schedule::{Request, UnitIx};
use crate::state::links::{Links, marked};
use crate::state::{Error, Loaded, Result};
use crate::target::trailers::Landed;

pub fn revert(
    loaded: &Loaded,
    names: &[String],
    with_dependants: bool,
    note: Option<&str>,
) -> Result<Requests> {
    let named = for_each_name(loaded, names, |unit| refuse_unless_done(loaded, unit))?;
    let named: Vec<_> = named.into_iter().map(|(unit, ())| unit).collect();
    let is_on_target = |unit: UnitIx| loaded.progress[unit].was_done();
    let units = marked(&Links::of(&loaded.plan).with_dependants(named.clone(), is_on_target));
    if units.len() > named.len() && !with_dependants {
        let others = units
            .iter()
            .filter(|unit| named.binary_search(unit).is_err());
        let others: Vec<_> = others.map(|&unit| &loaded.plan.units[unit].id).collect();
        return Err(Error::refused(
            format!(
                "that is needed by {}: {}",
                count(others.len(), "merged unit"),
                some_of(&others, 20)
            ),
            "add --dependants to revert those too",
        ));
    }

    let history = loaded.history(&loaded.target.tip, None)?;
    let mut commits: HashMap<&UnitId, Vec<_>> = HashMap::new();
    for (position, landed) in history.landed.iter().enumerate() {
        commits
            .entry(&landed.unit)
            .or_default()
            .push((position, landed));
    }
    let request = |unit: UnitIx| {
        refuse_unless_done(loaded, unit)?;
        let commits = commits
            .get(&loaded.plan.units[unit].id)
            .map_or(&[][..], Vec::as_slice);
        let revert = Revert {
            undo: undo(loaded, unit, commits)?,
            note: note.map(str::to_owned),
        };
        let commit = loaded.progress[unit].commit.clone();
        Ok((unit, Request::Revert { commit, revert }))
    };
    units.into_iter().map(request).collect()
}

fn refuse_unless_done(loaded: &Loaded, unit: UnitIx) -> Result<()> {
    let id = &loaded.plan.units[unit].id;
    let state = loaded.progress[unit].state;
    let word = shell_word(id.as_str());
    let hint = match state {
        State::Merged | State::Unchanged => return Ok(()),
        State::Reverted => format!("`fanout rerun {word}` does it afresh"),
        State::Rejected | State::Blocked => "only a merged unit can be reverted".to_owned(),
        _ => format!("`fanout cancel {word}` stops it"),
    };
    Err(Error::refused(format!("{id} is {state}"), hint))
}

/// The reverse of each of the unit's `commits` that changed something.
fn undo(loaded: &Loaded, unit: UnitIx, commits: &[(usize, &Landed)]) -> Result<Vec<Undo>> {
    let repo = &loaded.repo;
    if loaded.progress[unit].state == State::Unchanged {
        let change = Change {
            base: loaded.target.tip.clone(),
            commit: loaded.target.tip.clone(),
        };
        return Ok(vec![Undo {
            change,
            position: usize::MAX,
        }]);
    }
    let mut undo = Vec::new();
    for &(position, landed) in commits {
        let base = landed.commit.clone();
        let parent = repo
            .parent_of(&base)?
            .filter(|parent| repo.has_commit(parent));
        match parent {
            Some(parent) if repo.tree_of(&parent)? == repo.tree_of(&base)? => {}
            Some(commit) if landed.parent.is_some() => {
                undo.push(Undo {
                    change: Change { base, commit },
                    position,
                });
            }
            _ => return Err(no_commit_of_its_own(loaded, unit)),
        }
    }
    if undo.is_empty() {
        return Err(no_commit_of_its_own(loaded, unit));
    }
    Ok(undo)
}

fn no_commit_of_its_own(loaded: &Loaded, unit: UnitIx) -> Error {
    let id = &loaded.plan.units[unit].id;
    Error::refused(
        format!(
            "no commit holds the work of {id} alone: it was squashed or done by hand, or this clone is shallow"
        ),
        format!(
            "undo it by hand on {}, and then: git commit --trailer Fanout-Plan:{} --trailer {}",
            loaded.target.branch,
            loaded.plan.settings.name,
            shell_word(&format!("Fanout-Reverted:{id}"))
        ),
    )
}
