//! One self-contained page for the morning after.
//!
//! The page carries the run as JSON and builds itself from that, through text nodes only, so that nothing an
//! agent printed can become markup. Its content security policy lets it load and send nothing.

mod order;
mod timeline;

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::data::advice::{ANSWER, Advice};
use super::data::board::{Group, Need, how_to_allow, reason};
use super::data::history::{History, StageRun, Try};
use super::data::plan_history::PlanHistory;
use super::text::figures::{cost, duration, spending};
use super::text::summary::{OUT_OF_SCOPE, lesson_kind};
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

/// One unit's changes.
#[derive(Default)]
pub struct Diffs {
    /// What landed, else the newest change.
    pub newest: String,
    /// The other changes, by the number of their try.
    pub earlier: HashMap<u32, String>,
}

impl PlanHistory {
    /// `diffs` has an entry for each of the board's units.
    pub fn html(&self, diffs: &[Diffs], plan_argument: &str) -> String {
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

    fn page_data(&self, diffs: &[Diffs], advice: Advice) -> Value {
        let board = &self.board;
        let (groups, (tone, headline)) = (board.groups(), self.headline());
        let order = order::Order::new(board.units.len(), &self.outline.edges);
        let units = board.units.iter().zip(&self.histories).enumerate().map(
            |(place, ((id, progress), history))| {
                self.unit_data(
                    id,
                    progress,
                    history,
                    diffs.get(place).unwrap_or(&Diffs::default()),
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
        let mut next = Vec::from_iter(advice.for_all_rejected(board, 0));
        next.extend(advice.to_go_on(board, &groups));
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
            "next": next,
            "answerPlaceholder": ANSWER,
            "outOfScope": (OUT_OF_SCOPE, self.tally.out_of_scope.iter().collect::<Vec<_>>()),
            "groups": groups.iter().map(|group| group_data(group, advice)).collect::<Vec<_>>(),
            "units": units.collect::<Vec<_>>(),
            "before": order.before,
            "depths": order.depths,
            "critical": order.critical_path(&self.histories),
            "timeline": timeline::Timeline::of(self),
            "lessons": lessons.collect::<Vec<_>>(),
            "lessonsCommand": advice.with_plan("report --lessons"),
            "pullRequests": super::text::slices::as_json(&board.plan, &board.slices),
            "flaky": flaky.collect::<Vec<_>>(),
        })
    }

    fn unit_data(
        &self,
        id: &UnitId,
        progress: &Progress,
        history: &History,
        diffs: &Diffs,
        advice: Advice,
    ) -> Value {
        let (terms, usage) = (self.outline.terms.get(id), history.usage());
        let is_withheld = !diffs.newest.is_empty() && !adds_no_secret(progress, history);
        let try_data = |one: &Try| {
            let (tone, verdict) = history.verdict(one, progress);
            let diff = diffs
                .earlier
                .get(&one.number)
                .filter(|diff| !diff.is_empty());
            json!({
                "number": one.number,
                "started": one.started,
                "tone": tone,
                "verdict": verdict,
                "course": one.course(),
                "remarks": one.mishaps().chain(one.reviews()).collect::<Vec<_>>(),
                "diff": diff.filter(|_| is_cleared(one)).map(|diff| printable(diff)),
                "withheld": diff.is_some() && !is_cleared(one),
                "evidence": one.failure.as_ref().map(|failure| match failure.question() {
                    Some(question) => printable(&question),
                    None => evidence(failure),
                }),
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
            "diff": (!is_withheld).then(|| printable(&diffs.newest)),
            "notes": progress.notes.iter().map(|note| printable(&note.to_string())).collect::<Vec<_>>(),
            "toAllow": how_to_allow(id, progress).filter(|_| progress.state == State::Rejected).map(|lines| lines.join("\n")),
            "withheld": is_withheld,
            "next": advice.for_unit(id, progress),
        })
    }
}

/// Whether the run searched the unit's newest change and found no secret. This process may not know the values.
fn adds_no_secret(progress: &Progress, history: &History) -> bool {
    matches!(
        progress.state,
        State::Reviewing | State::Queued | State::Merged
    ) || history
        .tries
        .iter()
        .rfind(|one| one.change.as_ref() == progress.latest_change())
        .is_some_and(is_cleared)
}

fn is_cleared(one: &Try) -> bool {
    let has_finished =
        |run: &StageRun| run.stage == Stage::Work && run.result == Some(StageResult::Passed);
    match &one.failure {
        Some(failure) => !failure.may_hide_secret(),
        None => one.stages.iter().any(has_finished),
    }
}

fn group_data(group: &Group, advice: Advice) -> Value {
    let kind = match group.need {
        Need::Question(_) => "question",
        Need::Rejected(_) => "rejected",
        Need::Person | Need::Verdict => "waiting",
        Need::Blocked => "blocked",
    };
    json!({
        "kind": kind,
        "key": group.need.key(),
        "title": group.need.title(),
        "finding": group.shared_finding(),
        "units": group.units.iter().map(|(id, _)| id).collect::<Vec<_>>(),
        "next": advice.for_group(group),
    })
}
