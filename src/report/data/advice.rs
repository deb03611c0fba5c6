//! What to type next.

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::board::{Board, Group, Need};
use crate::model::text::{count, shell_word};
use crate::model::{CommitId, Progress, State, UnitId};
use crate::report::text::color::Tone;

/// Stands in a command where the user is to type an answer.
pub const ANSWER: &str = "'your answer'";

/// Writes command lines for one plan, as a shell will take them.
#[derive(Clone, Copy, Debug)]
pub struct Advice<'a> {
    /// The plan's path as the user would type it; empty for `plan.toml`.
    pub plan: &'a str,
    /// Whether a run is under way.
    pub live: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub command: String,
    pub purpose: String,
}

impl Advice<'_> {
    pub fn for_plan(self, board: &Board, groups: &[Group]) -> Vec<Step> {
        const MOST_QUESTIONS: usize = 5;
        let questions = groups
            .iter()
            .filter(|group| matches!(group.need, Need::Question(_)));
        let rejection = groups
            .iter()
            .find(|group| matches!(group.need, Need::Rejected(_)));
        let mut steps: Vec<_> = questions
            .take(MOST_QUESTIONS)
            .chain(rejection)
            .flat_map(|group| self.for_group(group))
            .collect();
        steps.extend(rejection.and_then(|group| self.for_all_rejected(board, group.units.len())));
        let waiting = groups.iter().filter(|group| group.need == Need::Person);
        steps.extend(waiting.flat_map(|group| self.for_group(group)));
        [steps, self.to_go_on(board, groups)].concat()
    }

    /// None unless more units are rejected than those that wait for an answer and the `covered` ones.
    pub fn for_all_rejected(self, board: &Board, covered: usize) -> Option<Step> {
        let rejected = board.count(|state| state == State::Rejected);
        let command = self.with_option("rerun --rejected");
        let asking = board
            .units
            .iter()
            .filter(|(_, unit)| unit.state == State::Rejected && unit.question().is_some());
        (rejected > covered + asking.count()).then(|| step(command, format!("redo all {rejected}")))
    }

    /// What to do apart from seeing to the groups.
    pub fn to_go_on(self, board: &Board, groups: &[Group]) -> Vec<Step> {
        let (mut steps, target) = (Vec::new(), shell_word(&board.target));
        if board.is_lock_stale {
            steps.push(step(
                self.with_plan("check --lock"),
                "the lock lacks units: write it again, and commit it",
            ));
        }
        if self.live {
            steps.push(step(self.with_plan("status --watch"), "follow the run"));
        } else if board.needs_sync {
            steps.push(step(
                self.with_plan("run --sync"),
                "take in the base, and go on",
            ));
        } else if board.open()
            > groups
                .iter()
                .filter(|group| group.need == Need::Person)
                .map(|group| group.units.len())
                .sum()
        {
            steps.push(step(
                self.with_plan("run"),
                format!("go on with {}", count(board.open(), "unit")),
            ));
        } else if board.held.is_some() {
            steps.extend(
                groups
                    .is_empty()
                    .then(|| step(self.with_plan("run"), "move the target")),
            );
        } else if groups.is_empty() && board.count(|state| state == State::Merged) > 0 {
            let since = board.in_place_since.as_ref().map(CommitId::short);
            steps.push(step(
                format!("git log -p {}..{target}", since.unwrap_or_default()),
                "read what landed; `fanout revert UNIT` takes one out",
            ));
            if !board.slices.is_empty() {
                steps.push(step(
                    self.with_plan("pr"),
                    "bring the pull requests up to date",
                ));
            } else if since.is_none() {
                steps.push(step(
                    format!("git merge {target}"),
                    "take it into your branch",
                ));
            }
        }
        steps
    }

    pub fn for_group(self, group: &Group) -> Vec<Step> {
        let why = |unit| step(self.with_unit("show", unit), "see why");
        match (&group.need, group.units.as_slice(), group.need.key()) {
            (Need::Question(_), [(unit, _)], _) => vec![self.answer(unit)],
            (Need::Question(_), units, Some(key)) => {
                let command = self.with_option(&format!("rerun --cause {key} -m {ANSWER}"));
                vec![step(command, format!("answer all {}", units.len()))]
            }
            (Need::Rejected(_), [(unit, _), _, ..], Some(key)) => {
                let purpose = format!("redo the {} with that cause", group.units.len());
                vec![
                    why(unit),
                    step(self.with_option(&format!("rerun --cause {key}")), purpose),
                ]
            }
            (Need::Rejected(_), [(unit, _), ..], _) => vec![why(unit), self.rerun(unit)],
            (Need::Person, units, _) => {
                vec![step(
                    self.with_option("review"),
                    format!("judge {}", count(units.len(), "unit")),
                )]
            }

            _ => Vec::new(),
        }
    }

    pub fn for_unit(self, unit: &UnitId, progress: &Progress) -> Vec<Step> {
        let on_unit = |command, purpose| step(self.with_unit(command, unit), purpose);
        let diff = (progress
            .latest_change()
            .is_some_and(|change| !change.is_empty())
            || progress.landed().is_some())
        .then(|| on_unit("show --diff", "read the change"));
        let log = (progress.tries > 0).then(|| on_unit("show --log", "read all that was printed"));
        let by_hand = on_unit("open", "finish it by hand");
        let steps = match (Need::of(unit, progress), progress.state) {
            (Some(Need::Question(_)), _) => vec![self.answer(unit), by_hand],
            (Some(Need::Rejected(_)), _) => vec![self.rerun(unit), by_hand],
            (Some(Need::Person), _) => {
                vec![
                    on_unit("approve", "let it merge"),
                    on_unit("reject -m 'what is wrong'", "send it back"),
                ]
            }
            (Some(Need::Blocked), _) => {
                vec![step(self.with_plan("status"), "see what is rejected")]
            }
            (_, State::Reverted) => vec![on_unit("rerun", "do it afresh")],
            (_, State::Merged | State::Unchanged) if progress.revert.is_none() => {
                let rerun = progress.reason.as_ref().map(|_| self.rerun(unit));
                rerun
                    .into_iter()
                    .chain([on_unit("revert", "take it off the target")])
                    .collect()
            }
            (_, State::Merged | State::Unchanged) if self.live => Vec::new(),
            _ if self.live => vec![on_unit("cancel", "stop it")],
            _ => vec![step(self.with_plan("run"), "go on")],
        };
        diff.into_iter().chain(log).chain(steps).collect()
    }

    /// What to do about a unit that was done under another text, in a sentence.
    pub fn for_outdated(self, unit: &UnitId) -> String {
        let rerun = self.with_unit("rerun", unit);
        format!(
            "`{rerun}` does it as it now reads. If this is a new plan, give it a `name` of its own."
        )
    }

    fn answer(self, unit: &UnitId) -> Step {
        let command = format!("rerun {} -m {ANSWER}", shell_word(unit.as_str()));
        step(self.with_option(&command), "answer it")
    }

    fn rerun(self, unit: &UnitId) -> Step {
        step(
            self.with_unit("rerun", unit),
            "redo it, as its contract then reads",
        )
    }

    /// For a command that takes the plan as its argument.
    pub fn with_plan(self, command: &str) -> String {
        match self.plan {
            "" => format!("fanout {command}"),
            plan => format!("fanout {command} {}", shell_word(plan)),
        }
    }

    fn with_unit(self, command: &str, unit: &UnitId) -> String {
        self.with_option(&format!("{command} {}", shell_word(unit.as_str())))
    }

    fn with_option(self, command: &str) -> String {
        match self.plan {
            "" => format!("fanout {command}"),
            _ => self.with_plan(&format!("{command} --plan")),
        }
    }
}

/// The steps under a heading, with their purposes as shell comments, so that a whole line can be pasted.
pub fn section(steps: &[Step]) -> Vec<String> {
    let width = steps
        .iter()
        .map(|step| step.command.width())
        .filter(|width| *width <= 50)
        .max()
        .unwrap_or(0);
    let row = |step: &Step| {
        let gap = " ".repeat(width.saturating_sub(step.command.width()));
        format!(
            "  {}{gap}  {}",
            step.command,
            Tone::Quiet.paint(format_args!("# {}", step.purpose))
        )
    };
    crate::report::text::page::section("Next", steps.iter().map(row))
}

fn step(command: String, purpose: impl Into<String>) -> Step {
    Step {
        command,
        purpose: purpose.into(),
    }
}
