//! What to type next.

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::board::{Board, Group, Need};
use crate::model::text::{count, shell_word};
use crate::model::{CommitId, Progress, State, UnitId};
use crate::report::text::color::Tone;

/// Writes command lines for one plan, as a shell will take them.
#[derive(Clone, Copy, Debug)]
pub struct Advice<'a> {
    /// The plan's path as the user would type it; empty for `plan.toml`.
    pub plan: &'a str,
    /// During a run, a second one would be refused.
    pub live: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub command: String,
    pub purpose: String,
}

impl Advice<'_> {
    pub fn for_plan(self, board: &Board, groups: &[Group]) -> Vec<Step> {
        let mut steps = Vec::new();
        let rejected = board.count(|state| state == State::Rejected);
        if let Some(group) = groups
            .first()
            .filter(|group| matches!(group.need, Need::Rejected(_)))
        {
            steps.extend(self.for_group(group));
            if rejected > group.units.len() && !self.live {
                steps.push(step(
                    self.with_option("rerun --rejected"),
                    format!("redo all {rejected}"),
                ));
            }
        }
        steps.extend(
            groups
                .iter()
                .filter(|group| group.need == Need::Person)
                .flat_map(|group| self.for_group(group)),
        );
        [steps, self.to_go_on(board, groups)].concat()
    }

    /// What to do apart from mending the groups.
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
                "read what landed",
            ));
            steps.extend(
                since
                    .is_none()
                    .then(|| step(format!("git merge {target}"), "take it into your branch")),
            );
        }
        steps
    }

    pub fn for_group(self, group: &Group) -> Vec<Step> {
        let why = |unit| step(self.with_unit("show", unit), "see why");
        match (&group.need, group.units.as_slice(), group.need.key()) {
            (Need::Rejected(_), [(unit, _), ..], _) if self.live => vec![why(unit)],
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
        let steps = match (Need::of(progress), progress.state) {
            (Some(Need::Rejected(_)), _) => {
                let rerun = (!self.live).then(|| self.rerun(unit));
                rerun
                    .into_iter()
                    .chain([on_unit("open", "finish it by hand")])
                    .collect()
            }
            (Some(Need::Person), _) => {
                vec![
                    on_unit("approve", "let it merge"),
                    on_unit("reject -m 'what is wrong'", "send it back"),
                ]
            }
            (Some(Need::Blocked), _) => {
                vec![step(self.with_plan("status"), "see what is rejected")]
            }
            (_, State::Merged | State::Unchanged) => {
                Vec::from_iter((progress.reason.is_some() && !self.live).then(|| self.rerun(unit)))
            }
            _ if self.live => vec![on_unit("cancel", "stop it")],
            _ => vec![step(self.with_plan("run"), "go on")],
        };
        diff.into_iter().chain(log).chain(steps).collect()
    }

    /// The mends for a unit that was done under another text, in a sentence.
    pub fn for_outdated(self, unit: &UnitId) -> String {
        let rerun = self.with_unit("rerun", unit);
        format!(
            "`{rerun}` does it as it now reads. If this is a new plan, give it a `name` of its own."
        )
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
