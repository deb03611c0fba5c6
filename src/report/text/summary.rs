//! The last words of a run.

use super::color::Tone;
use super::figures::{cost, duration, spending, tokens};
use super::page::{counts, fact, needs, page, reservations, section};
use crate::model::text::{count, one_line, printable};
use crate::model::{AgentName, LessonKind, Outcome, State, Usage};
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
        rungs(board, tally),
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
        let command = advice.with_plan("lessons");
        Tone::Quiet.paint(format_args!(
            "  `{command}` lists all of the plan's, and adds those that you choose to `context`"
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

/// Shown where there is something to compare, or where the rest of the plan is still to be paid for.
fn rungs(board: &Board, tally: &Totals) -> Vec<String> {
    let rungs = tally.rungs.by_worker.iter();
    let mut rungs: Vec<_> = rungs.filter(|(_, rung)| rung.tries() > 0).collect();
    rungs.sort_by_key(|(name, _)| **name != AgentName::codemod());
    if rungs.len() < 2 && estimate(board, tally).is_none() {
        return Vec::new();
    }
    let names = rungs.iter().map(|(name, _)| name.as_str().chars().count());
    let width = names.max().unwrap_or(0);
    let rows = rungs.into_iter().map(|(name, rung)| {
        let spent = match rung.usage_per_landed() {
            Some(each) => price(&each).map(|price| format!(", {price} per landed unit")),
            None => price(&rung.usage).map(|price| format!(", {price} in all")),
        };
        format!(
            "  {name:<width$}  {} of {} landed ({}){}",
            rung.landed,
            rung.tries(),
            percent(rung.landed, rung.tries()),
            spent.unwrap_or_default()
        )
    });
    section("Tries by worker, with the cost of their reviews", rows)
}

fn codemod_share(board: &Board, tally: &Totals) -> Option<String> {
    let units = board.units.iter();
    let alone = units.filter(|(_, it)| it.is_done_by_codemod()).count();
    let done = board.count(State::is_done);
    let has_run = alone > 0 || tally.rungs.by_worker.contains_key(&AgentName::codemod());
    (has_run && done > 0).then(|| {
        let (share, done) = (percent(alone, done), count(done, "landed unit"));
        format!("finished {alone} of {done} alone ({share})")
    })
}

/// Rounded down, so that only all of them are 100%.
fn percent(part: usize, whole: usize) -> String {
    format!("{}%", part * 100 / whole.max(1))
}

/// In dollars if any are known, or else in tokens.
fn price(usage: &Usage) -> Option<String> {
    match cost(usage) {
        Some(cost) if usage.cost_usd > 0.0 => Some(cost),
        _ => (usage.tokens() > 0).then(|| tokens(usage.tokens())),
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
        codemod_share(board, tally).map(|text| fact("Codemod", &text)),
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
    let price = price(&estimate.usage).map_or_else(String::new, |price| format!(" and {price}"));
    let (units, time) = (count(waiting, "unit"), duration(estimate.millis));
    Some(format!(
        "{units} should take about {time}{price}, going by the {} of this run",
        tally.judged
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{PlanName, Record};

    #[test]
    fn each_worker_pays_for_its_failures_and_its_reviews() {
        let ended = |unit, stage, agent, cost: f64| {
            json!({"event": "stage_ended", "unit": unit, "stage": stage, "try": 1, "agent": agent, "result": "passed",
                   "millis": 1, "child_millis": 1, "usage": {"cost_usd": cost}})
        };
        let failed = |unit| {
            json!({"event": "attempt_failed", "unit": unit, "try": 1, "attempt": 1, "counted": true,
                   "failure": crate::model::Failure::Cancelled})
        };
        let merged = |unit| json!({"event": "unit", "unit": unit, "state": "merged", "attempt": 1});
        let events = [
            ended("a", "work", "cheap", 0.25),
            ended("b", "work", "cheap", 0.25),
            ended("a", "review", "strong", 0.5),
            failed("b"),
            merged("a"),
            ended("b", "work", "strong", 3.0),
            failed("b"),
        ];
        let mut tally = Totals::default();
        for event in events {
            tally.record(&Record {
                at: jiff::Timestamp::UNIX_EPOCH,
                event: serde_json::from_value(event).unwrap(),
            });
        }
        let board = Board::new(
            PlanName::new("p"),
            String::new(),
            Usage::default(),
            Vec::new(),
        );
        assert_eq!(
            rungs(&board, &tally)[1..],
            [
                "  cheap   1 of 2 landed (50%), $1.00 per landed unit",
                "  strong  0 of 1 landed (0%), $3.00 in all",
            ]
        );
    }
}
