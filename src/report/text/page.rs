//! The parts that `status`, `show` and the summary are made of. A page is blocks of lines with gaps between.

use super::color::Tone;
use crate::model::output::error_line;
use crate::model::text::{count, one_line, some_of};
use crate::model::{Failure, Reason, State};
use crate::report::data::advice::Advice;
use crate::report::data::board::{Board, Group, reason};

/// More causes than this are a long tail, for `status --json` or the HTML report.
const MOST_GROUPS: usize = 12;
const ROOM_FOR_NAMES: usize = 62;

pub fn page(blocks: impl IntoIterator<Item = Vec<String>>) -> String {
    let blocks = blocks.into_iter().filter(|block| !block.is_empty());
    blocks
        .map(|block| block.join("\n") + "\n")
        .collect::<Vec<_>>()
        .join("\n")
}

/// Lines under a heading; nothing if there are none.
pub fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines = lines.into_iter().peekable();
    lines
        .peek()
        .map(|_| Tone::Strong.paint(heading))
        .into_iter()
        .chain(lines)
        .collect()
}

pub fn fact(label: &str, text: &str) -> String {
    format!("{} {text}", Tone::Strong.paint(format_args!("{label:<9}")))
}

/// "5 merged, 1 rejected, 2 blocked".
pub fn counts(board: &Board) -> String {
    let parts = board
        .counts()
        .into_iter()
        .map(|(state, units)| Tone::of(state).paint(format_args!("{units} {state}")));
    parts.collect::<Vec<_>>().join(", ")
}

/// A block for each heading that the groups fall under.
pub fn needs(groups: &[Group]) -> Vec<Vec<String>> {
    let block = |groups: &[Group]| {
        let (shown, rest) = groups.split_at(groups.len().min(MOST_GROUPS));
        let more = (!rest.is_empty()).then(|| {
            let units = rest.iter().map(|group| group.units.len()).sum();
            format!(
                "  and {} with {}",
                count(units, "unit"),
                count(rest.len(), "other cause")
            )
        });
        section(
            groups.first().map_or("", |group| group.need.heading()),
            shown.iter().flat_map(group_with_details).chain(more),
        )
    };
    groups
        .chunk_by(|one, next| one.need.heading() == next.need.heading())
        .map(block)
        .collect()
}

/// What is done, but not as it was last asked for.
pub fn reservations(board: &Board, advice: Advice) -> [Vec<String>; 3] {
    let done = board
        .units
        .iter()
        .filter(|(_, progress)| progress.state.is_done());
    let failed = done.clone().filter_map(|(unit, progress)| {
        let request = progress.reason.as_ref()?.failed_request()?;
        let why = one_line(&request.describe(progress.failure.as_ref()), 600);
        progress
            .question()
            .is_none()
            .then(|| format!("  {unit}  {}", Tone::Bad.paint(why)))
    });
    let outdated: Vec<_> = done
        .filter(|(_, progress)| matches!(progress.reason, Some(Reason::Outdated { .. })))
        .map(|(unit, _)| unit)
        .collect();
    let fixes = outdated.first().into_iter().flat_map(|first| {
        [
            format!("  {}", Tone::Warning.paint(some_of(&outdated, 8))),
            format!("  {}", advice.for_outdated(first)),
        ]
    });
    let held = board.held.iter().map(|held| {
        format!(
            "Units land on {} for now. {held} moves there once every merged contract is seen to hold.",
            board.target
        )
    });
    [
        held.collect(),
        section(
            "Done as before, since the rerun or revert did not land",
            failed.take(MOST_GROUPS),
        ),
        section("Done under a contract that has changed since", fixes),
    ]
}

fn group_with_details(one: &Group) -> Vec<String> {
    let details = one
        .details()
        .into_iter()
        .map(|line| format!("      {line}"));
    group(one).into_iter().chain(details).collect()
}

fn group(group: &Group) -> Vec<String> {
    if let [(unit, progress)] = group.units.as_slice() {
        let row = format!(
            "  {unit}  {}",
            Tone::of(progress.state).paint(reason(progress))
        );
        // Its reason names the command, and not what that printed.
        let printed = match &progress.failure {
            Some(Failure::Acceptance { failed } | Failure::Gate { failed, .. }) => {
                error_line(&failed.output)
            }
            _ => None,
        };
        let cause = printed
            .filter(|_| progress.state == State::Rejected)
            .map(|line| format!("      {}", one_line(line, 200)));
        return std::iter::once(row).chain(cause).collect();
    }
    let tone = group
        .units
        .first()
        .map_or(Tone::Quiet, |(_, progress)| Tone::of(progress.state));
    let key = group
        .need
        .key()
        .map(|key| Tone::Quiet.paint(format_args!("  (cause {key})")))
        .unwrap_or_default();
    let mut room = ROOM_FOR_NAMES;
    let names = group.units.iter().map(|(unit, _)| unit);
    let fitting = names
        .clone()
        .map_while(|unit| {
            room.checked_sub(unit.as_str().len() + 2)
                .map(|left| room = left)
        })
        .count();
    vec![
        format!(
            "  {} × {}{key}",
            group.units.len(),
            tone.paint(group.need.title())
        ),
        format!("      {}", some_of(names, fitting.max(1))),
    ]
}
