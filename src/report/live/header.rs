//! The top of the screen: progress, time, spend, the queues and the pauses.

use jiff::Timestamp;
use ratatui::text::{Line, Span};

use super::activity::Activity;
use super::draw::span;
use crate::model::text::{count, one_line};
use crate::model::{GatePurpose, Stage, State};
use crate::report::data::board::{Board, Need};
use crate::report::text::color::Tone;
use crate::report::text::figures::{cost, millis_between, moment, stopwatch, tokens};
use crate::report::text::summary::ending;

const MOST_PAUSES: usize = 3;

pub fn lines(activity: &Activity, width: usize, now: Timestamp) -> Vec<Line<'static>> {
    let mut lines = vec![
        title(activity, width, now),
        bar(&activity.board, width),
        counts(&activity.board),
    ];
    if activity.board.live {
        lines.push(queues(activity, now));
        let units = &activity.board.units;
        let asks = units.iter().any(|(_, unit)| unit.question().is_some());
        let waits = units
            .iter()
            .any(|(_, unit)| unit.awaiting_person().is_some());
        let hints = [
            (
                asks,
                " A unit has a question. Choose it, and press m to answer.",
            ),
            (
                waits,
                " A unit waits for your review. Choose it, and press d for its diff.",
            ),
        ];
        let hints = hints.into_iter().filter(|(applies, _)| *applies);
        lines.extend(hints.map(|(_, hint)| span(Tone::Warning, hint).into()));
        lines.extend(pauses(activity, now).take(MOST_PAUSES));
    } else {
        let (tone, text) = activity
            .run
            .outcome
            .as_ref()
            .map_or((Tone::Warning, "No run is going on.".to_owned()), ending);
        lines.push(span(tone, format!(" {}", one_line(&text, width))).into());
    }
    lines
}

fn title(activity: &Activity, width: usize, now: Timestamp) -> Line<'static> {
    let Activity { board, run, .. } = activity;
    let elapsed = run.started.map(|started| {
        if board.live {
            millis_between(started, now)
        } else {
            run.tally.elapsed
        }
    });
    let left = activity
        .millis_left()
        .filter(|_| board.live && run.pauses.values().all(|(until, _)| *until <= now))
        .map(|left| format!("about {} left", stopwatch(left.max(1000))));
    let spend = match cost(&board.usage) {
        _ if board.usage.cost_usd == 0.0 && board.usage.tokens() > 0 => {
            Some(tokens(board.usage.tokens()))
        }
        Some(_) if board.usage.cost_usd == 0.0 => Some("cost unknown".to_owned()),
        cost => cost,
    };
    let figures: Vec<_> = [elapsed.map(stopwatch), left, spend]
        .into_iter()
        .flatten()
        .collect();
    let figures = Span::from(format!(" {} ", figures.join(" · ")));
    let room = width.saturating_sub(figures.width() + 1);
    let name = span(
        Tone::Strong,
        format!(" {}", one_line(board.plan.as_str(), room)),
    );
    let target = Some(span(Tone::Quiet, format!(" → {}", board.target)))
        .filter(|target| name.width() + target.width() <= room);
    let target = target.unwrap_or_default();
    let gap = " ".repeat(width.saturating_sub(name.width() + target.width() + figures.width()));
    Line::from(vec![name, target, gap.into(), figures])
}

/// Each kind has its own pattern, so that the bar can be read without colour.
fn bar(board: &Board, width: usize) -> Line<'static> {
    let done = board.count(State::is_done);
    let failed = board.count(State::is_failed);
    let total = board.units.len();
    let figure = format!(" {done}/{total} ");
    let room = width.saturating_sub(figure.len() + 1);
    let begun = total - board.count(|state| state == State::Pending);
    let [done, failed, begun] =
        [done, done + failed, begun].map(|units| room * units / total.max(1));
    let parts = [
        (Tone::Good, "█", done),
        (Tone::Bad, "▓", failed - done),
        (Tone::Busy, "▒", begun - failed),
        (Tone::Quiet, "░", room - begun),
    ];
    let parts = parts.map(|(tone, pattern, cells)| span(tone, pattern.repeat(cells)));
    [" ".into()]
        .into_iter()
        .chain(parts)
        .chain([figure.into()])
        .collect()
}

/// The states in between are in the line of queues.
fn counts(board: &Board) -> Line<'static> {
    let shown = board
        .counts()
        .into_iter()
        .filter(|(state, _)| !matches!(state, State::Checking | State::Reviewing | State::Queued));
    shown
        .map(|(state, units)| span(Tone::of(state), format!(" {units} {state} ")))
        .collect()
}

/// What each unit needs whose review cannot go on by itself.
fn held_in_review(board: &Board) -> impl Iterator<Item = Need> {
    let in_review = board
        .units
        .iter()
        .filter(|(_, progress)| progress.state == State::Reviewing);
    in_review.filter_map(|(unit, progress)| Need::of(unit, progress))
}

fn queues(activity: &Activity, now: Timestamp) -> Line<'static> {
    let Activity { board, run, .. } = activity;
    let held = held_in_review(board).count();
    let lane = |stage, state, held| {
        let running = run
            .running
            .values()
            .filter(|running| running.stage == stage)
            .count();
        match board
            .count(|other| other == state)
            .saturating_sub(running + held)
        {
            0 => running.to_string(),
            waiting => format!("{running} +{waiting} waiting"),
        }
    };
    let gate = run
        .gate
        .map_or("idle".to_owned(), |(purpose, units, since)| {
            let what = match purpose {
                GatePurpose::Base => "the target".to_owned(),
                GatePurpose::Merge => count(units, "unit"),
                GatePurpose::Revert => "reverting".to_owned(),
                GatePurpose::Bisect => "bisecting".to_owned(),
            };
            format!("{what}, {}", stopwatch(millis_between(since, now)))
        });
    let parts = [
        Some(("check", lane(Stage::Check, State::Checking, 0))),
        Some(("review", lane(Stage::Review, State::Reviewing, held))),
        (held > 0).then(|| ("for you", held.to_string())),
        Some((
            "merge queue",
            board.count(|state| state == State::Queued).to_string(),
        )),
        Some(("gate", gate)),
    ];
    parts
        .into_iter()
        .flatten()
        .flat_map(|(name, text)| {
            [
                span(Tone::Quiet, format!(" {name} ")),
                format!("{text} ").into(),
            ]
        })
        .collect()
}

fn pauses(activity: &Activity, now: Timestamp) -> impl Iterator<Item = Line<'static>> {
    activity
        .run
        .pauses
        .iter()
        .filter(move |(_, (until, _))| *until > now)
        .map(move |(agent, (until, reason))| {
            let end = moment(*until, now);
            let wait = stopwatch(millis_between(now, *until));
            span(
                Tone::Warning,
                format!(
                    " {agent} is paused until {end} ({wait}): {}",
                    one_line(reason, 200)
                ),
            )
            .into()
        })
}
