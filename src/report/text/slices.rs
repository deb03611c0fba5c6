//! Where each pull request stands, for people and for scripts.

use serde_json::{Value, json};

use super::color::Tone;
use super::page::{page, section};
use crate::model::text::{count, one_line, some_of};
use crate::model::{PlanName, Slice, SliceState};

/// What `fanout pr` prints.
pub fn pull_requests(plan: &PlanName, slices: &[Slice]) -> String {
    let is = |state| slices.iter().any(|slice| slice.state == state);
    let advice = if slices.is_empty() {
        "The base has all that has landed, so there is nothing to open."
    } else if slices.iter().all(|slice| slice.state == SliceState::Merged) {
        "All of them have merged. `fanout run --sync` takes the base into the target."
    } else if is(SliceState::Closed) {
        "A closed pull request is not opened again. Reopen it, or take its units out with `fanout revert`."
    } else if is(SliceState::Open) {
        "Run `fanout pr` again after a merge, to move what was built on it and to open what waits."
    } else {
        "They can merge in this order. `fanout pr` opens a pull request for each."
    };
    page([rows(plan, slices, usize::MAX), vec![advice.to_owned()]])
}

/// With more than `most` slices, those that have merged are left out first.
pub fn rows(plan: &PlanName, slices: &[Slice], most: usize) -> Vec<String> {
    let is_shown = |slice: &&Slice| slices.len() <= most || slice.state != SliceState::Merged;
    let shown: Vec<_> = slices.iter().filter(is_shown).take(most).collect();
    let width = shown
        .iter()
        .map(|slice| slice.name.as_str().len())
        .max()
        .unwrap_or(0);
    let mut lines = Vec::new();
    for slice in &shown {
        let state = tone(slice.state).paint(format_args!("{:<9}", slice.state));
        let place = match (&slice.pull, slice.state) {
            (Some(pull), _) => one_line(&pull.url, 200),
            (None, SliceState::Waiting) => String::new(),
            (None, _) => slice.name.branch(plan),
        };
        let size = count(slice.units.len(), "unit");
        lines.push(
            format!("  {state}  {:<width$}  {size:<9}  {place}", slice.name)
                .trim_end()
                .to_owned(),
        );
        let indented = |text: String| format!("{:13}{text}", "");
        lines.extend(
            details(slice)
                .into_iter()
                .map(|text| indented(Tone::Quiet.paint(text))),
        );
        lines.extend(problem(slice).map(|text| indented(Tone::Bad.paint(text))));
    }
    let rest = slices.len() - shown.len();
    lines.extend((rest > 0).then(|| format!("  and {rest} more")));
    section("Pull requests", lines)
}

/// Whose it is, and why it stands where it does.
pub fn details(slice: &Slice) -> Vec<String> {
    if slice.state == SliceState::Merged {
        return Vec::new();
    }
    let owners = (!slice.owners.is_empty()).then(|| format!("for {}", some_of(&slice.owners, 8)));
    let after = slice
        .needs
        .first()
        .map(|(name, why)| format!("after {name}: {why}"));
    let joined = slice
        .joined
        .as_ref()
        .map(|why| format!("joins slices that need each other: {why}"));
    [owners, after, joined]
        .iter()
        .flatten()
        .map(|line| one_line(line, 300))
        .collect()
}

pub fn problem(slice: &Slice) -> Option<String> {
    Some(format!(
        "not updated: {}",
        one_line(slice.problem.as_ref()?, 300)
    ))
}

fn tone(state: SliceState) -> Tone {
    match state {
        SliceState::Waiting => Tone::Quiet,
        SliceState::Local | SliceState::Pushed | SliceState::Open => Tone::Busy,
        SliceState::Merged => Tone::Good,
        SliceState::Closed => Tone::Warning,
    }
}

pub fn pull_requests_json(plan: &PlanName, slices: &[Slice]) -> String {
    format!(
        "{}\n",
        json!({"version": 1, "pull_requests": as_json(plan, slices)})
    )
}

pub fn as_json(plan: &PlanName, slices: &[Slice]) -> Vec<Value> {
    let entry = |slice: &Slice| {
        let after = slice
            .needs
            .first()
            .filter(|_| slice.state != SliceState::Merged);
        let reason = after.map(|(_, why)| why).or(slice.joined.as_ref());
        json!({
            "name": slice.name,
            "branch": slice.name.branch(plan),
            "base": slice.base,
            "units": slice.units,
            "owners": slice.owners,
            "url": slice.pull.as_ref().map(|pull| &pull.url),
            "state": slice.state,
            "reason": reason.map(ToString::to_string),
            "problem": slice.problem,
        })
    };
    slices.iter().map(entry).collect()
}
