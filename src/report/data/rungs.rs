//! How each worker of a ladder, and the codemod before them, has done.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::model::{AgentName, Event, Stage, StageEnded, State, UnitId, Usage};

#[derive(Clone, Debug, Default)]
pub struct Rungs {
    /// In the order in which they first worked.
    pub by_worker: IndexMap<AgentName, Rung>,
    /// The worker of each try that has neither landed nor failed yet.
    undecided: HashMap<UnitId, AgentName>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rung {
    pub landed: usize,
    /// Tries that did not land, for whatever reason.
    pub failed: usize,
    /// Of all its tries, and of their reviews.
    pub usage: Usage,
}

impl Rungs {
    pub fn record(&mut self, event: &Event) {
        match event {
            Event::StageEnded(ended) => self.stage_ended(ended),
            Event::AttemptFailed { unit, .. } => {
                if let Some(rung) = self.decide(unit) {
                    rung.failed += 1;
                }
            }
            Event::Unit {
                unit,
                state: State::Merged | State::Unchanged,
                ..
            } => {
                if let Some(rung) = self.decide(unit) {
                    rung.landed += 1;
                }
            }
            _ => {}
        }
    }

    fn stage_ended(&mut self, ended: &StageEnded) {
        if let (Stage::Work, Some(worker)) = (ended.stage, &ended.agent) {
            self.undecided.insert(ended.unit.clone(), worker.clone());
        }
        if let Some(worker) = self.undecided.get(&ended.unit) {
            let rung = self.by_worker.entry(worker.clone()).or_default();
            rung.usage += ended.usage.unwrap_or_default();
        }
    }

    fn decide(&mut self, unit: &UnitId) -> Option<&mut Rung> {
        self.by_worker.get_mut(&self.undecided.remove(unit)?)
    }
}

impl Rung {
    pub fn tries(&self) -> usize {
        self.landed + self.failed
    }

    /// What all its tries used, for each unit that landed.
    pub fn usage_per_landed(&self) -> Option<Usage> {
        (self.landed > 0).then(|| self.usage.scaled(1.0 / self.landed as f64))
    }
}
