//! A plan's whole past, as the written reports tell it.

use std::collections::HashMap;

use jiff::Timestamp;

use super::board::{Board, reason};
use super::history::History;
use super::totals::Totals;
use crate::agent::prompt::evidence;
use crate::model::{ContractId, Event, Outcome, Record, Shell, State, UnitId};
use crate::report::ci::junit::{Case, CaseResult, junit};
use crate::report::text::color::Tone;
use crate::report::text::summary::ending;

pub struct PlanHistory {
    pub board: Board,
    /// One for each of the board's units.
    pub(crate) histories: Vec<History>,
    pub(crate) tally: Totals,
    /// The events about no one unit, each with the running time that had passed by then.
    pub(crate) general: Vec<(u64, Record)>,
    pub(crate) outline: Outline,
}

/// What the plan says. Empty if it no longer loads.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub terms: HashMap<UnitId, Terms>,
    /// First, then. Nodes count the board's units; any further one stands for a group of them.
    pub edges: Vec<(usize, usize)>,
    pub checks: Vec<Shell>,
}

#[derive(Clone, Debug)]
pub struct Terms {
    pub contract: ContractId,
    pub goal: String,
    /// The contract word for word.
    pub text: String,
}

impl PlanHistory {
    pub fn new(board: Board, outline: Outline, records: impl IntoIterator<Item = Record>) -> Self {
        let places: HashMap<_, _> = board
            .units
            .iter()
            .enumerate()
            .map(|(place, (id, _))| (id.clone(), place))
            .collect();
        let mut histories = vec![History::default(); board.units.len()];
        let mut tally = Totals::default();
        let mut general = Vec::new();
        for record in records {
            tally.record(&record);
            match record.event.unit().map(|unit| places.get(unit)) {
                Some(Some(&place)) => histories[place].record(&record),
                Some(None) => {}
                None => general.push((tally.elapsed, record)),
            }
        }
        Self {
            board,
            histories,
            tally,
            general,
            outline,
        }
    }

    /// Where the plan stands, in a sentence.
    pub(crate) fn headline(&self) -> (Tone, String) {
        let last_run = self
            .general
            .iter()
            .rev()
            .find_map(|(_, record)| match &record.event {
                Event::RunEnded { outcome } => Some(Some(outcome)),
                Event::RunStarted { .. } => Some(None),
                _ => None,
            });
        match last_run {
            _ if self.board.live => (Tone::Busy, "A run is under way.".to_owned()),
            _ if self.board.open() + self.board.count(State::is_failed) == 0 => {
                ending(&Outcome::Done)
            }
            _ if self.board.open() == 0 => ending(&Outcome::Failed),
            Some(None) => (
                Tone::Warning,
                "The last run was cut short. Finished work is kept.".to_owned(),
            ),
            Some(Some(Outcome::Done | Outcome::Failed)) | None => {
                (Tone::Warning, "Work is left.".to_owned())
            }
            Some(Some(outcome)) => ending(outcome),
        }
    }

    /// The contract that a unit comes from. Without the plan, its id tells.
    pub(crate) fn contract_of<'a>(&'a self, unit: &'a UnitId) -> &'a str {
        let from_id = || unit.as_str().split(':').next().unwrap_or_default();
        self.outline
            .terms
            .get(unit)
            .map_or_else(from_id, |terms| terms.contract.as_str())
    }

    /// When each run began, and the running time that had passed by then.
    pub(crate) fn run_starts(&self) -> Vec<(Timestamp, u64)> {
        let starts = self
            .general
            .iter()
            .filter(|(_, record)| matches!(record.event, Event::RunStarted { .. }));
        starts
            .map(|(elapsed, record)| (record.at, *elapsed))
            .collect()
    }

    /// A test case for each unit. Rejected and blocked ones fail, as they fail a run; unfinished ones are skipped.
    pub fn junit(&self) -> String {
        let cases =
            self.board
                .units
                .iter()
                .zip(&self.histories)
                .map(|((id, progress), history)| Case {
                    name: id.to_string(),
                    class: format!("{}.{}", self.board.plan, self.contract_of(id)),
                    seconds: history.millis() as f64 / 1000.0,
                    result: match progress.state {
                        state if state.is_done() => CaseResult::Passed,
                        state if state.is_failed() => CaseResult::Failed {
                            message: format!("{state}: {}", reason(progress)),
                            details: progress
                                .failure
                                .as_ref()
                                .filter(|_| state == State::Rejected)
                                .map(evidence)
                                .unwrap_or_default(),
                        },
                        state => CaseResult::Skipped(state.to_string()),
                    },
                });
        junit(self.board.plan.as_str(), cases)
    }
}
