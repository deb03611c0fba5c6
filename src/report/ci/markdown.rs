//! A pull request's body, and the lessons as a file for `context`.

use indexmap::IndexMap;

use super::markup::{code_span, markdown_cell, markdown_text};
use crate::model::text::{count, one_line, some_of};
use crate::model::{Lesson, Progress, State, UnitId};
use crate::report::data::advice::Advice;
use crate::report::data::board::{Group, Need, reason};
use crate::report::data::plan_history::PlanHistory;
use crate::report::text::figures::{duration, spending};
use crate::report::text::page::page;
use crate::report::text::summary::{OUT_OF_SCOPE, lesson_kind};

/// GitHub refuses a body of over 65,536 characters, so each list has its share of them.
const MOST_BYTES_LANDED: usize = 30_000;
const MOST_BYTES_ELSE: usize = 5_000;

impl PlanHistory {
    pub fn markdown(&self, plan_argument: &str) -> String {
        let board = &self.board;
        let states = board
            .counts()
            .into_iter()
            .map(|(state, units)| format!("{units} {state}"));
        let (plan, target) = (code_span(board.plan.as_str()), code_span(&board.target));
        let (landed, units) = (
            board.count(State::is_done),
            count(board.units.len(), "unit"),
        );
        let lead = format!(
            "**{landed} of {units}** of the plan {plan} landed on {target}: {}.",
            some_of(states, 9)
        );
        let groups = board.groups();
        let (questions, others): (Vec<_>, Vec<_>) = groups
            .iter()
            .partition(|group| matches!(group.need, Need::Question(_)));
        let advice = Advice {
            plan: plan_argument,
            live: board.live,
        };
        let questions = questions.into_iter().map(|group| question(group, advice));
        let not_landed = others.into_iter().map(not_landed);
        let reverted = board
            .units
            .iter()
            .filter(|(_, progress)| progress.state == State::Reverted);
        let reverted = reverted.map(|(id, progress)| {
            format!(
                "- {}: {}",
                code_span(id.as_str()),
                markdown_text(&reason(progress))
            )
        });
        let out_of_scope = self
            .tally
            .out_of_scope
            .iter()
            .map(|finding| format!("- {}", markdown_text(finding)));
        let flaky = self
            .tally
            .flaky
            .iter()
            .map(|(command, times)| format!("- {times} × {}", code_span(command.as_str())));
        let lessons = self.tally.lessons();
        let lessons = lessons
            .iter()
            .map(|lesson| lesson_item(lesson, markdown_text));
        let pull_requests = board.slices.iter().map(|slice| {
            let url = slice
                .pull
                .as_ref()
                .map(|pull| format!(", {}", code_span(&pull.url)));
            let units = count(slice.units.len(), "unit");
            format!(
                "- {}: {}, {units}{}",
                code_span(slice.name.as_str()),
                slice.state,
                url.unwrap_or_default()
            )
        });
        let sections = [
            section("Questions", within(MOST_BYTES_ELSE, questions)),
            section("Not landed", within(MOST_BYTES_ELSE, not_landed)),
            section("Reverted", within(MOST_BYTES_ELSE, reverted)),
            section(OUT_OF_SCOPE, within(MOST_BYTES_ELSE, out_of_scope)),
            section("Pull requests", within(MOST_BYTES_ELSE, pull_requests)),
            section("Landed", self.landed()),
            section("How it was checked", self.assurance()),
            section("Flaky commands", within(MOST_BYTES_ELSE, flaky)),
            section("Lessons", within(MOST_BYTES_ELSE, lessons)),
        ];
        page([vec![lead]].into_iter().chain(sections))
    }

    /// The lessons as a file that workers can be given.
    pub fn lessons(&self) -> Option<String> {
        let lessons = self.tally.lessons();
        let items = lessons.iter().map(lesson_line);
        (!lessons.is_empty()).then(|| {
            page([
                vec![format!("# Lessons from {}", self.board.plan)],
                items.collect(),
            ])
        })
    }

    /// A row for each contract, since a `for_each` may have thousands of units.
    fn landed(&self) -> Vec<String> {
        let mut contracts: IndexMap<&str, Vec<&(UnitId, Progress)>> = IndexMap::new();
        for unit in self
            .board
            .units
            .iter()
            .filter(|(_, progress)| progress.state.is_done())
        {
            contracts
                .entry(self.contract_of(&unit.0))
                .or_default()
                .push(unit);
        }
        let rows = contracts.iter().filter_map(|(contract, units)| {
            let (id, progress) = units.first()?;
            let goal = self.outline.terms.get(id).map_or(String::new(), |terms| {
                markdown_cell(&one_line(&terms.goal, 200))
            });
            let (name, goal, commit) = match (units.len(), progress.landed()) {
                (1, Some(commit)) => (id.as_str(), goal, commit.short().to_owned()),
                (1, None) => (id.as_str(), goal, "unchanged".to_owned()),
                (units, _) if goal.is_empty() => (*contract, goal, count(units, "unit")),
                (units, _) => (
                    *contract,
                    format!("For example: {goal}"),
                    count(units, "unit"),
                ),
            };
            Some(format!("| {} | {goal} | {commit} |", markdown_text(name)))
        });
        match within(MOST_BYTES_LANDED, rows) {
            rows if rows.is_empty() => rows,
            rows => [
                vec![
                    "| Contract | Goal | Commit |".to_owned(),
                    "|---|---|---|".to_owned(),
                ],
                rows,
            ]
            .concat(),
        }
    }

    fn assurance(&self) -> Vec<String> {
        let stages = (self.board.count(|state| state == State::Merged) > 0).then(|| {
            "- fanout merges a commit only when it keeps to its contract's Outputs, passes its acceptance commands \
             and is approved in review. `fanout verify` runs the commands again."
                .to_owned()
        });
        let checks = self
            .outline
            .checks
            .iter()
            .map(|command| code_span(command.as_str()));
        let checks =
            (checks.len() > 0).then(|| format!("- Checks at the gate: {}", some_of(checks, 5)));
        let cost =
            spending(&self.board.usage).map(|text| format!("- Cost: {}", markdown_text(&text)));
        let time =
            (self.tally.elapsed > 0).then(|| format!("- Time: {}", duration(self.tally.elapsed)));
        [stages, checks, cost, time].into_iter().flatten().collect()
    }
}

fn question(group: &Group, advice: Advice) -> String {
    let names = some_of(group.units.iter().map(|(id, _)| code_span(id.as_str())), 5);
    let commands = advice
        .for_group(group)
        .into_iter()
        .map(|step| code_span(&step.command));
    format!(
        "- {names}: {} Answer with {}",
        markdown_text(&group.need.title()),
        some_of(commands, 1)
    )
}

fn not_landed(group: &Group) -> String {
    let (heading, names) = (
        group.need.heading(),
        group.units.iter().map(|(id, _)| code_span(id.as_str())),
    );
    match group.units.as_slice() {
        [(_, progress)] => {
            format!(
                "- **{heading}** {}: {}",
                some_of(names, 1),
                markdown_text(&reason(progress))
            )
        }
        units => {
            let finding = group
                .shared_finding()
                .map(|(message, _)| format!(" ({message})"));
            let title = markdown_text(&(group.need.title() + &finding.unwrap_or_default()));
            format!(
                "- **{heading}** {} × {title}: {}",
                units.len(),
                some_of(names, 5)
            )
        }
    }
}

/// For a `context` file. Its reader is a model, to which backslashes would be noise and backticks mean code.
pub fn lesson_line(lesson: &Lesson) -> String {
    lesson_item(lesson, |text| one_line(text, usize::MAX))
}

fn lesson_item(lesson: &Lesson, write: impl Fn(&str) -> String) -> String {
    format!(
        "- **{}:** {}",
        lesson_kind(lesson.kind),
        write(&lesson.text)
    )
}

fn section(heading: &str, lines: Vec<String>) -> Vec<String> {
    if lines.is_empty() {
        lines
    } else {
        [vec![format!("### {heading}\n")], lines].concat()
    }
}

/// As many lines as fit, and how many did not.
fn within(most_bytes: usize, lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut bytes = 0;
    let (mut kept, cut): (Vec<_>, Vec<_>) = lines.partition(|line| {
        bytes += line.len() + 1;
        bytes <= most_bytes
    });
    kept.extend((!cut.is_empty()).then(|| format!("\n… and {} more.", cut.len())));
    kept
}
