//! The last words of a run.

use super::color::Tone;
use super::figures::{cost, duration, spending, tokens};
use super::page::{counts, fact, needs, page, reservations, section};
use crate::model::text::{count, one_line, printable};
use crate::model::{LessonKind, Outcome, State};
use crate::report::data::advice::{self, Advice};
use crate::report::data::board::Board;
use crate::report::data::totals::Totals;

const MOST_LISTED: usize = 5;
pub const OUT_OF_SCOPE: &str = "Reviewers ask for changes outside the Outputs";

/// What landed, what did not and why, what it took, and what to type next.
/// `plan_argument` is the plan's path as the user would type it; empty for `plan.toml`.
pub fn summary(board: &Board, tally: &Totals, outcome: &Outcome, plan_argument: &str) -> String {
    let (tone, ending) = match (outcome, board.count(State::is_failed) + board.open()) {
        (Outcome::Done, left @ 1..) => {
            let others = count(left, "other unit");
            (
                Tone::Warning,
                format!("Done with what was asked for. The plan has {others} to finish."),
            )
        }
        _ => ending(outcome),
    };
    let ending = tone.paint(ending);
    if let Outcome::Refused { .. } = outcome {
        return ending + "\n";
    }
    let advice = Advice {
        plan: plan_argument,
        live: false,
    };
    let standing = format!(
        "{} for {}: {}.",
        count(board.units.len(), "unit"),
        board.target,
        counts(board)
    );
    let groups = board.groups();
    // With every unit landed, a pause is about the base or the push, and the target is not ready to be taken.
    let is_held_up =
        matches!(outcome, Outcome::Paused { .. }) && board.open() == 0 && groups.is_empty();
    let next = advice::section(&if is_held_up && !board.needs_sync {
        Vec::new()
    } else {
        advice.for_plan(board, &groups)
    });
    let rest = [
        redone(board, tally),
        section(
            OUT_OF_SCOPE,
            tally
                .out_of_scope
                .iter()
                .map(|finding| format!("  {finding}")),
        ),
        flaky(tally),
        lessons(tally, advice),
        facts(board, tally),
        next,
    ];
    page(
        [vec![ending, standing]]
            .into_iter()
            .chain(needs(&groups))
            .chain(reservations(board, advice))
            .chain(rest),
    )
}

/// How a run ended, in a sentence.
pub fn ending(outcome: &Outcome) -> (Tone, String) {
    match outcome {
        Outcome::Done => (Tone::Good, "Done.".to_owned()),
        Outcome::Failed => (Tone::Bad, "Some units did not land.".to_owned()),
        Outcome::Refused { reason } => (
            Tone::Bad,
            format!("No agent was started: {}", printable(reason.trim_end())),
        ),
        Outcome::Paused { reason } => (
            Tone::Warning,
            format!("Paused: {}", printable(reason.trim_end())),
        ),
        Outcome::Interrupted => (
            Tone::Warning,
            "Interrupted. Finished work is kept.".to_owned(),
        ),
    }
}

fn redone(board: &Board, tally: &Totals) -> Vec<String> {
    let landed = || {
        board
            .units
            .iter()
            .filter(|(_, progress)| progress.state.is_done() && progress.reason.is_none())
    };
    let known =
        landed().filter_map(|(unit, _)| Some(format!("  {unit}  {}", tally.setbacks.get(unit)?)));
    let rows: Vec<_> = known.take(MOST_LISTED).collect();
    let all = landed()
        .filter(|(unit, progress)| progress.spent > 0 || tally.setbacks.contains_key(unit))
        .count();
    let more =
        (all > rows.len() && !rows.is_empty()).then(|| format!("  and {} more", all - rows.len()));
    section("Caught, redone and landed", rows.into_iter().chain(more))
}

fn flaky(tally: &Totals) -> Vec<String> {
    let shown = tally.flaky.iter().take(MOST_LISTED);
    let rows =
        shown.map(|(command, times)| format!("  {times} × {}", one_line(command.as_str(), 160)));
    let more = (tally.flaky.len() > MOST_LISTED)
        .then(|| format!("  and {} more", tally.flaky.len() - MOST_LISTED));
    section(
        "Flaky: failed, then passed on the same files",
        rows.chain(more),
    )
}

fn lessons(tally: &Totals, advice: Advice) -> Vec<String> {
    let lessons = tally.lessons();
    let shown = lessons.iter().take(MOST_LISTED);
    let rows = shown.map(|lesson| {
        format!(
            "  {}: {}",
            lesson_kind(lesson.kind),
            one_line(&lesson.text, 400)
        )
    });
    let all = (!lessons.is_empty()).then(|| {
        let command = advice.with_plan("report --lessons");
        Tone::Quiet.paint(format_args!(
            "  `{command}` prints all of the plan's as a file for `context`"
        ))
    });
    section("Lessons", rows.chain(all))
}

pub fn lesson_kind(kind: LessonKind) -> &'static str {
    match kind {
        LessonKind::Pattern => "Pattern",
        LessonKind::Trap => "Trap",
        LessonKind::MissingRule => "Missing rule",
        LessonKind::OutdatedRule => "Outdated rule",
    }
}

fn facts(board: &Board, tally: &Totals) -> Vec<String> {
    let this_run = cost(&tally.usage).filter(|now| Some(now) != cost(&board.usage).as_ref());
    let this_run = this_run
        .map(|now| format!("; this run: {now}"))
        .unwrap_or_default();
    let cost = spending(&board.usage).map(|total| fact("Cost", &(total + &this_run)));
    let time = (!tally.shares().is_empty()).then(|| {
        fact(
            "Time",
            &format!(
                "{}; over all jobs: {}",
                duration(tally.elapsed),
                tally.shares_in_words()
            ),
        )
    });
    [
        cost,
        time,
        estimate(board, tally).map(|text| fact("The rest", &text)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn estimate(board: &Board, tally: &Totals) -> Option<String> {
    let waiting = board.count(|state| state == State::Pending);
    let estimate = tally.estimate(waiting)?;
    let price = match cost(&estimate.usage) {
        Some(cost) if estimate.usage.cost_usd > 0.0 => format!(" and {cost}"),
        _ if estimate.usage.tokens() > 0 => format!(" and {}", tokens(estimate.usage.tokens())),
        _ => String::new(),
    };
    let (units, time) = (count(waiting, "unit"), duration(estimate.millis));
    Some(format!(
        "{units} should take about {time}{price}, going by the {} of this run",
        tally.judged
    ))
}
