//! Why one unit stands where it does, on one screen.

use jiff::Timestamp;

use super::color::Tone;
use super::figures::{moment, spending};
use super::page::{fact, page, section};
use crate::agent::prompt::evidence;
use crate::model::text::{count, one_line, printable};
use crate::model::{Failure, Progress, Reason, State, UnitId};
use crate::report::data::advice::{self, Advice};
use crate::report::data::board::{how_to_allow, reason};
use crate::report::data::history::{History, Try};

const MOST_TRIES: usize = 6;
const MOST_EVIDENCE_LINES: usize = 24;

/// All that is known about one unit.
#[derive(Clone, Debug)]
pub struct UnitDetails {
    pub id: UnitId,
    pub progress: Progress,
    pub history: History,
    /// None if the plan was not read.
    pub goal: Option<String>,
    /// Whether a run holds the plan at this moment.
    pub live: bool,
    /// What its agent last did, if one is running.
    pub activity: Option<String>,
    /// The tool calls that the worker was denied in the last attempt that failed.
    pub denials: Option<String>,
}

impl UnitDetails {
    /// Whether its newest try may print more.
    pub fn is_running(&self) -> bool {
        let is_in_a_stage = matches!(
            self.progress.state,
            State::Working | State::Checking | State::Reviewing
        );
        self.live && is_in_a_stage && self.progress.reason.is_none()
    }
}

pub fn show(unit: &UnitDetails, plan_argument: &str) -> String {
    let UnitDetails {
        id,
        progress,
        history,
        ..
    } = unit;
    let state = Tone::of(progress.state).paint(progress.state);
    let commit = progress
        .landed()
        .map(|commit| format!(" as {}", commit.short()))
        .unwrap_or_default();
    let attempts = match progress.attempts() {
        0 => String::new(),
        attempts => format!(", {}", count(attempts as usize, "attempt")),
    };
    let head = [
        Some(format!(
            "{}  {state}{commit}{attempts}",
            Tone::Strong.paint(id)
        )),
        unit.goal
            .as_ref()
            .map(|goal| fact("Goal", &one_line(goal, 300))),
        match progress.question() {
            Some(_) => Some(fact("Question", &reason(progress))),
            None if progress.state == State::Rejected => None,
            None => progress
                .reason
                .as_ref()
                .map(|_| fact("Why", &reason(progress))),
        },
        unit.activity
            .as_ref()
            .map(|activity| fact("Now", &one_line(activity, 200))),
        spending(&history.usage()).map(|text| fact("Cost", &text)),
    ];
    let failure = match progress.reason.as_ref().and_then(Reason::failed_request) {
        Some(Reason::RevertFailed { failure }) => Some(&**failure),
        _ => progress.failure.as_ref(),
    };
    // A question stands at the top, and in the worker's own words under its attempt.
    let failure = failure.filter(|failure| failure.question().is_none());
    let notes = progress.notes.iter().flat_map(|note| {
        let text = printable(&note.to_string());
        text.lines()
            .map(|line| format!("  {line}"))
            .collect::<Vec<_>>()
    });
    let to_allow = how_to_allow(id, progress).filter(|_| progress.state == State::Rejected);
    page([
        head.into_iter().flatten().collect(),
        tries(unit, failure),
        section("Notes", notes),
        failure.map(last_failure).unwrap_or_default(),
        failure
            .and(unit.denials.as_deref())
            .into_iter()
            .flat_map(str::lines)
            .map(printable)
            .collect(),
        to_allow.unwrap_or_default(),
        advice::section(
            &Advice {
                plan: plan_argument,
                live: unit.live,
            }
            .for_unit(id, progress),
        ),
    ])
}

/// `explained` is the failure that gets a section of its own.
fn tries(unit: &UnitDetails, explained: Option<&Failure>) -> Vec<String> {
    let all = &unit.history.tries;
    let (earlier, shown) = all.split_at(all.len().saturating_sub(MOST_TRIES));
    let newest_failure = all
        .iter()
        .rfind(|one| one.failure.is_some())
        .map(|one| one.number);
    let now = Timestamp::now();
    let rows = shown.iter().flat_map(|one: &Try| {
        let (tone, verdict) = unit.history.verdict(one, &unit.progress);
        let started = Tone::Quiet.paint(moment(one.started, now));
        let row = format!(
            "  {:>2}  {started}  {}: {}",
            one.number,
            tone.paint(verdict),
            one.course()
        );
        let is_explained = Some(one.number) == newest_failure && one.failure.as_ref() == explained;
        let failure = one
            .failure
            .as_ref()
            .filter(|_| !is_explained)
            .map(Failure::to_string);
        let notes = one
            .mishaps()
            .chain(one.reviews().filter(|_| one.failure.is_none()))
            .chain(failure)
            .map(|note| format!("      {note}"));
        std::iter::once(row).chain(notes)
    });
    let earlier = (!earlier.is_empty())
        .then(|| Tone::Quiet.paint(format_args!("      {} earlier", earlier.len())));
    section("Attempts", earlier.into_iter().chain(rows))
}

fn last_failure(failure: &Failure) -> Vec<String> {
    let text = evidence(failure);
    let is_output = !matches!(failure, Failure::Review { .. });
    let mut lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(str::to_owned)
        .collect();
    // Findings are all kept: no log has a person's, and each may be the one that matters.
    if is_output && lines.len() > MOST_EVIDENCE_LINES + 1 {
        let cut = MOST_EVIDENCE_LINES / 2..lines.len() - MOST_EVIDENCE_LINES / 2;
        let mark = Tone::Quiet.paint(format_args!("[… {} lines left out …]", cut.len()));
        lines.splice(cut, [mark]);
    }
    section(
        "Last failure",
        lines.into_iter().map(|line| format!("  {line}")),
    )
}

/// A diff for the terminal: printable, and coloured as git does.
pub fn coloured_diff(diff: &str) -> String {
    let paint = |line: &str| {
        diff_tone(line).map_or_else(|| line.to_owned(), |tone| tone.paint(line)) + "\n"
    };
    printable(diff).lines().map(paint).collect()
}

pub fn diff_tone(line: &str) -> Option<Tone> {
    match line.as_bytes() {
        _ if ["diff --git ", "--- a/", "+++ b/"]
            .iter()
            .any(|head| line.starts_with(head)) =>
        {
            Some(Tone::Strong)
        }
        [b'+', ..] => Some(Tone::Good),
        [b'-', ..] => Some(Tone::Bad),
        [b'@', ..] => Some(Tone::Busy),
        _ => None,
    }
}
