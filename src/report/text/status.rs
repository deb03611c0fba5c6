//! Where each unit stands, for people and for scripts.

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::color::Tone;
use super::figures::spending;
use super::page::{counts, fact, needs, page, reservations, section};
use super::slices;
use crate::model::text::{count, one_line};
use crate::model::{CommitId, PlanName, Progress, State, UnitId};
use crate::report::data::advice::{self, Advice};
use crate::report::data::board::{Board, Need, reason};

/// A plan of up to this many units is listed in full.
const MOST_ROWS: usize = 40;

pub fn status(board: &Board, plan_argument: &str) -> String {
    let groups = board.groups();
    let running = match board.live {
        true => Tone::Busy.paint(" (running)"),
        false if board.open() > board.count(|state| state == State::Pending) => {
            Tone::Warning.paint(" (not running)")
        }
        false => String::new(),
    };
    let title = format!(
        "{} → {}{running}",
        Tone::Strong.paint(&board.plan),
        board.target
    );
    let mut head = vec![
        title,
        format!("{}: {}", count(board.units.len(), "unit"), counts(board)),
    ];
    head.extend(
        board
            .paused
            .iter()
            .map(|why| Tone::Warning.paint(format!("The last run paused: {}", one_line(why, 400)))),
    );
    let cost = spending(&board.usage).map(|text| fact("Cost", &text));
    let advice = Advice {
        plan: plan_argument,
        live: board.live,
    };
    let last = [
        Vec::from_iter(cost),
        advice::section(&advice.for_plan(board, &groups)),
    ];
    page(
        [head]
            .into_iter()
            .chain(needs(&groups))
            .chain([
                rows(board),
                slices::rows(&board.plan, &board.slices, MOST_ROWS),
            ])
            .chain(reservations(board, advice))
            .chain(last),
    )
}

/// The units that need nobody: all of a small plan's, and those under way in a large one.
fn rows(board: &Board) -> Vec<String> {
    let is_listed = |(unit, progress): &&(UnitId, Progress)| {
        let is_under_way = !progress.state.is_done() && progress.state != State::Pending;
        !progress.state.is_failed()
            && Need::of(unit, progress).is_none()
            && (is_under_way || board.units.len() <= MOST_ROWS)
    };
    let listed: Vec<_> = board.units.iter().filter(is_listed).collect();
    let (shown, rest) = listed.split_at(listed.len().min(MOST_ROWS));
    let width = shown
        .iter()
        .map(|(unit, _)| unit.as_str().width())
        .max()
        .unwrap_or(0)
        .min(50);
    let row = |(unit, progress): &&(UnitId, Progress)| {
        let state = Tone::of(progress.state).paint(format_args!("{:<9}", progress.state));
        match detail(progress) {
            detail if detail.is_empty() => format!("  {state}  {unit}"),
            detail => {
                let gap = " ".repeat(width.saturating_sub(unit.as_str().width()));
                format!("  {state}  {unit}{gap}  {}", Tone::Quiet.paint(detail))
            }
        }
    };
    let more = (!rest.is_empty()).then(|| format!("  and {} more under way", rest.len()));
    let heading = if listed.len() < board.units.len() {
        "Others"
    } else {
        "Units"
    };
    section(heading, shown.iter().map(row).chain(more))
}

pub fn detail(progress: &Progress) -> String {
    let commit = progress.landed().map(|commit| commit.short().to_owned());
    let attempt = match (progress.state, &progress.failure) {
        (State::Pending, Some(failure)) => Some(format!("last time, {failure}")),
        _ if progress.state == State::Reverted || progress.revert.is_some() => {
            Some(reason(progress))
        }
        (_, Some(_)) if progress.state.is_done() => None,
        _ => (progress.attempts() > 1).then(|| format!("attempt {}", progress.attempts())),
    };
    commit
        .into_iter()
        .chain(attempt)
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn status_json(board: &Board) -> String {
    #[derive(Serialize)]
    struct Status<'a> {
        version: u32,
        plan: &'a PlanName,
        target: &'a str,
        running: bool,
        paused: Option<&'a str>,
        cost_usd: f64,
        cost_complete: bool,
        tokens: u64,
        units: Vec<Unit<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pull_requests: Vec<serde_json::Value>,
    }

    #[derive(Serialize)]
    struct Unit<'a> {
        id: &'a UnitId,
        state: State,
        attempts: u32,
        commit: Option<&'a CommitId>,
        reason: Option<String>,
        cause: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        question: Option<String>,
    }

    let units = board.units.iter().map(|(id, progress)| Unit {
        id,
        state: progress.state,
        attempts: progress.attempts(),
        commit: progress.landed(),
        reason: progress.explanation(),
        cause: Need::of(id, progress).and_then(|need| need.key()),
        question: progress.question(),
    });
    let status = Status {
        version: 1,
        plan: &board.plan,
        target: board.held.as_ref().unwrap_or(&board.target),
        running: board.live,
        paused: board.paused.as_deref(),
        cost_usd: board.usage.cost_usd,
        cost_complete: board.usage.cost_complete(),
        tokens: board.usage.tokens(),
        units: units.collect(),
        pull_requests: slices::as_json(&board.plan, &board.slices),
    };
    // Only a map with odd keys can fail to serialise.
    serde_json::to_string(&status).unwrap_or_default() + "\n"
}
