//! Who waits for which stage. Each stage has its own concurrency.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};

use super::order::Urgency;
use super::{Spec, UnitIx};
use crate::model::{AgentName, Stage};

pub(super) struct Lanes {
    lanes: [Lane; 3],
    listed: BTreeMap<UnitIx, (Stage, Option<AgentName>, Urgency)>,
    pub awaiting_turn: BTreeSet<UnitIx>,
    pub awaiting_person: BTreeSet<UnitIx>,
    /// Units that get no worker while their reviewer gives no verdicts.
    pub awaiting_reviewer: BTreeSet<UnitIx>,
}

#[derive(Default)]
pub(super) struct Lane {
    /// By the agent that they need, so that a paused agent holds up nobody else.
    waiting: BTreeMap<Option<AgentName>, BTreeSet<Urgency>>,
    pub running: usize,
    limit: usize,
}

impl Lanes {
    pub fn new(spec: &Spec) -> Self {
        Self {
            lanes: [spec.jobs, spec.check_jobs, spec.review_jobs].map(|limit| Lane {
                limit,
                ..Lane::default()
            }),
            listed: BTreeMap::new(),
            awaiting_turn: BTreeSet::new(),
            awaiting_person: BTreeSet::new(),
            awaiting_reviewer: BTreeSet::new(),
        }
    }

    /// Empties every line, and keeps what is running.
    pub fn clear(&mut self, spec: &Spec) {
        let old = std::mem::replace(self, Self::new(spec));
        for (lane, old) in self.lanes.iter_mut().zip(old.lanes) {
            lane.running = old.running;
        }
    }

    pub fn list(&mut self, urgency: Urgency, stage: Stage, agent: Option<AgentName>) {
        self[stage]
            .waiting
            .entry(agent.clone())
            .or_default()
            .insert(urgency);
        self.listed.insert(urgency.unit, (stage, agent, urgency));
    }

    pub fn unlist(&mut self, unit: UnitIx) {
        self.awaiting_turn.remove(&unit);
        self.awaiting_person.remove(&unit);
        self.awaiting_reviewer.remove(&unit);
        if let Some((stage, agent, urgency)) = self.listed.remove(&unit) {
            self[stage]
                .waiting
                .entry(agent)
                .or_default()
                .remove(&urgency);
        }
    }

    pub fn running(&self) -> usize {
        self.lanes.iter().map(|lane| lane.running).sum()
    }

    /// The agents that some listed unit waits for, with the stage.
    pub fn awaited_agents(&self) -> impl Iterator<Item = (Stage, &AgentName)> {
        [Stage::Work, Stage::Review].into_iter().flat_map(|stage| {
            let awaited = self[stage]
                .waiting
                .iter()
                .filter(|(_, units)| !units.is_empty());
            awaited.filter_map(move |(agent, _)| Some((stage, agent.as_ref()?)))
        })
    }
}

impl Lane {
    /// The most urgent unit whose agent can start, if the lane has room. `pick` may name another place in line.
    pub fn next(
        &self,
        can_start: impl Fn(&AgentName) -> bool,
        pick: impl Fn(&AgentName) -> Option<usize>,
    ) -> Option<(UnitIx, Option<AgentName>)> {
        let open = self
            .waiting
            .iter()
            .filter(|(agent, _)| !self.is_full() && agent.as_ref().is_none_or(&can_start));
        let heads = open.filter_map(|(agent, units)| {
            let place = agent
                .as_ref()
                .and_then(&pick)
                .unwrap_or(0)
                .checked_rem(units.len())?;
            Some((*units.iter().nth(place)?, agent))
        });
        heads
            .min()
            .map(|(urgency, agent)| (urgency.unit, agent.clone()))
    }

    pub fn has_backlog(&self) -> bool {
        self.is_full() && self.waiting.values().any(|units| !units.is_empty())
    }

    fn is_full(&self) -> bool {
        self.running >= self.limit
    }
}

impl Index<Stage> for Lanes {
    type Output = Lane;

    fn index(&self, stage: Stage) -> &Lane {
        &self.lanes[stage as usize]
    }
}

impl IndexMut<Stage> for Lanes {
    fn index_mut(&mut self, stage: Stage) -> &mut Lane {
        &mut self.lanes[stage as usize]
    }
}
