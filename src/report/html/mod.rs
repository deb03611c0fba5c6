//! One self-contained page for the morning after.
//!
//! The page carries the run as JSON and builds itself from that, through text nodes only, so that nothing an
//! agent printed can become markup. Its content security policy lets it load and send nothing.

mod order;
mod timeline;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::data::advice::Advice;
use super::data::board::{Group, reason};
use super::data::history::{History, Try};
use super::data::plan_history::PlanHistory;
use super::text::figures::{cost, duration, spending};
use super::text::summary::lesson_kind;
use crate::agent::prompt::evidence;
use crate::model::text::printable;
use crate::model::{Progress, Stage, StageResult, State, UnitId};

const STYLE: &str = include_str!("page.css");
const BODY: &str = include_str!("page.html");
const SCRIPTS: [&str; 6] = [
    include_str!("dom.js"),
    include_str!("unit.js"),
    include_str!("graph.js"),
    include_str!("timeline.js"),
    include_str!("table.js"),
    include_str!("page.js"),
];

impl PlanHistory {
    /// `diffs` has the newest change of each of the board's units.
    pub fn html(&self, diffs: &[String], plan_argument: &str) -> String {
        // No `<` is left to close the script element or open a comment in it.
        let data = self
            .page_data(
                diffs,
                Advice {
                    plan: plan_argument,
                    live: self.board.live,
                },
            )
            .to_string()
            .replace('<', "\\u003c");
        let script = SCRIPTS.concat();
        format!(
            "{BODY}<style>\n{STYLE}</style>\n<script type=\"application/json\" id=\"data\">{data}</script>\n\
             <script>\n'use strict';\n{script}</script>\n"
        )
    }

    fn page_data(&self, diffs: &[String], advice: Advice) -> Value {
        let board = &self.board;
        let (groups, (tone, headline)) = (board.groups(), self.headline());
        let order = order::Order::new(board.units.len(), &self.outline.edges);
        let units = board.units.iter().zip(&self.histories).enumerate().map(
            |(place, ((id, progress), history))| {
                self.unit_data(
                    id,
                    progress,
                    history,
                    diffs.get(place).map(String::as_str),
                    advice,
                )
            },
        );
        let lessons = self
            .tally
            .lessons()
            .into_iter()
            .map(|lesson| (lesson_kind(lesson.kind), printable(&lesson.text)));
        let shares = self
            .tally
            .shares()
            .into_iter()
            .map(|(name, millis)| (name, millis, duration(millis)));
        let flaky = self
            .tally
            .flaky
            .iter()
            .map(|(command, times)| (printable(command.as_str()), times));
        json!({
            "plan": board.plan,
            "target": board.target,
            "written": Timestamp::now(),
            "headline": headline,
            "tone": tone,
            "counts": board.counts(),
            "cost": cost(&board.usage),
            "spending": spending(&board.usage),
            "elapsed": self.tally.elapsed,
            "shares": shares.collect::<Vec<_>>(),
            "next": advice.to_go_on(board, &groups),
            "groups": groups.iter().map(|group| group_data(group, advice)).collect::<Vec<_>>(),
            "units": units.collect::<Vec<_>>(),
            "before": order.before,
            "depths": order.depths,
            "critical": order.critical_path(&self.histories),
            "timeline": timeline::Timeline::of(self),
            "lessons": lessons.collect::<Vec<_>>(),
            "lessonsCommand": advice.with_plan("report --lessons"),
            "flaky": flaky.collect::<Vec<_>>(),
        })
    }

    fn unit_data(
        &self,
        id: &UnitId,
        progress: &Progress,
        history: &History,
        diff: Option<&str>,
        advice: Advice,
    ) -> Value {
        let (terms, usage) = (self.outline.terms.get(id), history.usage());
        let is_withheld =
            diff.is_some_and(|diff| !diff.is_empty()) && !adds_no_secret(progress, history);
        let try_data = |one: &Try| {
            let (tone, verdict) = history.verdict(one, progress);
            json!({
                "number": one.number,
                "started": one.started,
                "tone": tone,
                "verdict": verdict,
                "course": one.course(),
                "mishaps": one.mishaps().collect::<Vec<_>>(),
                "evidence": one.failure.as_ref().map(evidence),
            })
        };
        json!({
            "id": id,
            "contract": self.contract_of(id),
            "state": progress.state,
            "attempts": progress.attempts(),
            "commit": progress.landed().map(|commit| commit.short()),
            "reason": reason(progress),
            "goal": terms.map(|terms| printable(&terms.goal)),
            "text": terms.map(|terms| printable(&terms.text)),
            "millis": history.millis(),
            "dollars": usage.cost_usd,
            "cost": cost(&usage),
            "spending": spending(&usage),
            "tries": history.tries.iter().map(try_data).collect::<Vec<_>>(),
            "diff": diff.filter(|_| !is_withheld).map(printable),
            "withheld": is_withheld,
            "next": advice.for_unit(id, progress),
        })
    }
}

/// Whether the run searched the unit's newest change and found no secret. This process may not know the values.
fn adds_no_secret(progress: &Progress, history: &History) -> bool {
    let is_cleared = |one: &Try| match &one.failure {
        Some(failure) => !failure.may_hide_secret(),
        None => one
            .stages
            .iter()
            .any(|run| run.stage == Stage::Work && run.result == Some(StageResult::Passed)),
    };
    matches!(
        progress.state,
        State::Reviewing | State::Queued | State::Merged
    ) || history
        .tries
        .iter()
        .rfind(|one| one.change.as_ref() == progress.latest_change())
        .is_some_and(is_cleared)
}

fn group_data(group: &Group, advice: Advice) -> Value {
    let example = group
        .units
        .first()
        .and_then(|(_, progress)| progress.failure.as_ref());
    json!({
        "heading": group.need.heading(),
        "title": group.need.title(),
        "units": group.units.iter().map(|(id, _)| id).collect::<Vec<_>>(),
        "evidence": example.filter(|_| group.need.key().is_some()).map(evidence),
        "next": advice.for_group(group),
    })
}
