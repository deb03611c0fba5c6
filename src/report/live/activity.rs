//! What is going on in the newest run, kept up to date from its events.

use std::collections::{BTreeMap, HashMap, VecDeque};

use jiff::Timestamp;

use super::Update;
use crate::model::{
    AgentName, Event, GatePurpose, Outcome, PlanName, Progress, Record, Stage, State, UnitId, Usage,
};
use crate::report::data::board::Board;
use crate::report::data::totals::Totals;
use crate::report::text::color::Tone;
use crate::report::text::line::News;

const MOST_TROUBLES: usize = 20;

pub struct Activity {
    pub board: Board,
    pub activity: BTreeMap<UnitId, String>,
    pub run: Run,
    places: HashMap<UnitId, usize>,
}

#[derive(Default)]
pub struct Run {
    pub started: Option<Timestamp>,
    pub outcome: Option<Outcome>,
    pub tally: Totals,
    pub running: HashMap<UnitId, Running>,
    /// What the gate is doing, to how many units, and since when.
    pub gate: Option<(GatePurpose, usize, Timestamp)>,
    /// Until when, and why.
    pub pauses: BTreeMap<AgentName, (Timestamp, String)>,
    /// The newest failures and warnings, oldest first.
    pub troubles: VecDeque<(Timestamp, News)>,
    /// The units that it was asked for, less those that were blocked since.
    units: usize,
}

pub struct Running {
    pub stage: Stage,
    pub agent: Option<AgentName>,
    pub since: Timestamp,
}

impl Activity {
    pub fn new() -> Self {
        let board = Board::new(
            PlanName::new(""),
            String::new(),
            Usage::default(),
            Vec::new(),
        );
        Self {
            board,
            activity: BTreeMap::new(),
            run: Run::default(),
            places: HashMap::new(),
        }
    }

    /// Returns whether there is anything new to see.
    pub fn apply(&mut self, update: Update) -> bool {
        let is_news = update.board.is_some()
            || !update.records.is_empty()
            || (update.live, &update.activity) != (self.board.live, &self.activity);
        if let Some(board) = update.board {
            self.places = board
                .units
                .iter()
                .enumerate()
                .map(|(place, (id, _))| (id.clone(), place))
                .collect();
            self.board = board;
        }
        for (id, progress) in update.changed {
            if let Some(&place) = self.places.get(&id) {
                self.board.units[place].1 = progress;
            }
        }
        update
            .records
            .iter()
            .for_each(|record| self.run.record(record));
        self.board.usage = update.usage;
        self.board.live = update.live;
        self.activity = update.activity;
        is_news
    }

    pub fn progress(&self, unit: &UnitId) -> Option<&Progress> {
        Some(&self.board.units[*self.places.get(unit)?].1)
    }

    /// The stage that is running for a unit. After a crash there is none, whatever the journal last said.
    pub fn running(&self, unit: &UnitId) -> Option<&Running> {
        self.run.running.get(unit).filter(|_| self.board.live)
    }

    pub fn millis_left(&self) -> Option<u64> {
        let unjudged =
            self.board.count(State::is_open) - self.board.count(|state| state == State::Queued);
        self.run
            .tally
            .millis_left(unjudged.min(self.run.units.saturating_sub(self.run.tally.judged)))
    }
}

impl Run {
    fn record(&mut self, record: &Record) {
        let at = record.at;
        match &record.event {
            Event::RunStarted { units, .. } => {
                *self = Self {
                    started: Some(at),
                    units: *units,
                    ..Self::default()
                }
            }
            Event::Unit {
                state: State::Blocked,
                ..
            } => self.units = self.units.saturating_sub(1),
            Event::StageStarted {
                unit, stage, agent, ..
            } => {
                self.running.insert(
                    unit.clone(),
                    Running {
                        stage: *stage,
                        agent: agent.clone(),
                        since: at,
                    },
                );
            }
            Event::PlanChanged { added, .. } => self.units += added.len(),
            Event::StageEnded(ended) => _ = self.running.remove(&ended.unit),
            Event::GateStarted { purpose, units } => self.gate = Some((*purpose, *units, at)),
            Event::GateEnded { .. } => self.gate = None,
            Event::AgentPaused {
                agent,
                until,
                reason,
            } => {
                self.pauses.insert(agent.clone(), (*until, reason.clone()));
            }
            Event::RunEnded { outcome } => self.outcome = Some(outcome.clone()),
            _ => {}
        }
        self.tally.record(record);
        // A unit's state has its row, and would push out the failure that led to it.
        let news = News::of(record).filter(|_| !matches!(record.event, Event::Unit { .. }));
        if let Some(news) = news.filter(|news| matches!(news.tone, Tone::Bad | Tone::Warning)) {
            self.troubles.push_back((at, news));
            self.troubles
                .drain(..self.troubles.len().saturating_sub(MOST_TROUBLES));
        }
    }
}
