//! When each agent may start: its own concurrency, staggered first starts, and its provider's limits.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::health::Crashes;
use super::{AgentRule, Halt, REVIEW_TRIES, Scheduler, Spec, StageEnding, UnitIx, after};
use crate::model::{AgentName, Cause, Event, ProviderFault, Stage};

pub(super) struct Agents(BTreeMap<AgentName, Agent>);

#[derive(Default)]
struct Agent {
    rule: AgentRule,
    running: usize,
    not_before: Option<Timestamp>,
    /// The end of the pause that its provider caused, and why.
    paused: Option<(Timestamp, String)>,
    /// Whether a run has got through since the start or the last pause. Until then, starts are staggered.
    warm: bool,
    pauses_in_a_row: u32,
    dead: bool,
    crashes: Crashes,
    /// Why it starts no worker until one that is running has finished well.
    held: Option<String>,
    /// Reviews with no verdict since its last one.
    mute_reviews: u32,
    starts: usize,
}

const FIRST_BACK_OFF: Duration = Duration::from_secs(15);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30 * 60);
/// With the back-off above, about six hours: longer than a subscription's usual window.
const MOST_PAUSES_IN_A_ROW: u32 = 18;
/// After so many units with no verdict, no more workers are started for a reviewer. A script's reviews cost nothing.
const MUTE_UNITS: u32 = 3;
const MUTE_UNITS_OF_A_COMMAND: u32 = 10;
const FEW_UNITS: usize = 9;

impl Agents {
    pub fn new(spec: &Spec) -> Self {
        Self(
            spec.agents
                .iter()
                .map(|(name, &rule)| {
                    (
                        name.clone(),
                        Agent {
                            rule,
                            ..Agent::default()
                        },
                    )
                })
                .collect(),
        )
    }

    pub fn add_new(&mut self, spec: &Spec) {
        for (name, agent) in Self::new(spec).0 {
            self.0.entry(name).or_insert(agent);
        }
    }

    pub fn started(&mut self, name: &AgentName, now: Timestamp) {
        let agent = self.get(name);
        (agent.running, agent.starts) = (agent.running + 1, agent.starts + 1);
        agent.not_before = (!agent.warm).then(|| after(now, agent.rule.stagger));
    }

    pub fn ended(&mut self, name: &AgentName, stage: Stage, ending: &StageEnding, now: Timestamp) {
        let agent = self.get(name);
        agent.running -= 1;
        match (stage, ending) {
            (Stage::Work, StageEnding::Passed) => (agent.crashes, agent.held) = Default::default(),
            (Stage::Review, StageEnding::Passed | StageEnding::Failed(_)) => agent.mute_reviews = 0,
            (_, StageEnding::NoVerdict(_)) => agent.mute_reviews += 1,
            _ => {}
        }
        let got_through = !matches!(ending, StageEnding::Provider(_) | StageEnding::Stopped);
        // A run that began before the pause says nothing about the provider now.
        if got_through && agent.paused.as_ref().is_none_or(|(until, _)| *until <= now) {
            (
                agent.warm,
                agent.pauses_in_a_row,
                agent.paused,
                agent.not_before,
            ) = (true, 0, None, None);
        }
    }

    pub fn pause_reason(&self, name: &AgentName) -> Option<String> {
        let agent = self.0.get(name)?;
        let paused = agent
            .paused
            .as_ref()
            .map(|(until, reason)| format!("{name} is paused until {until:.0}: {reason}"));
        agent
            .held
            .as_ref()
            .map(|reason| format!("with {name}, {reason}"))
            .or(paused)
    }

    /// While its crashes are suspicious: a number by which to pick its next unit from anywhere in line.
    pub fn witness(&self, name: &AgentName) -> Option<usize> {
        const FAR_APART: usize = 2_654_435_761;
        self.0
            .get(name)
            .filter(|agent| agent.crashes.is_suspicious())
            .map(|agent| agent.starts.wrapping_mul(FAR_APART))
    }

    pub fn is_metered(&self, name: &AgentName) -> bool {
        self.0.get(name).is_some_and(|agent| agent.rule.metered)
    }

    pub fn is_mute(&self, name: &AgentName) -> bool {
        let units = |agent: &Agent| {
            if agent.rule.metered {
                MUTE_UNITS
            } else {
                MUTE_UNITS_OF_A_COMMAND
            }
        };
        self.0
            .get(name)
            .is_some_and(|agent| agent.mute_reviews >= units(agent) * REVIEW_TRIES)
    }

    fn get(&mut self, name: &AgentName) -> &mut Agent {
        self.0.entry(name.clone()).or_default()
    }
}

impl Scheduler {
    /// When the agent may next start in this stage; none if no wait alone will allow it.
    pub(super) fn agent_free_at(&self, name: &AgentName, stage: Stage) -> Option<Timestamp> {
        let agent = self.agents.0.get(name)?;
        let no_workers = self.is_halted(Halt::NoWorkers) || agent.held.is_some();
        // The last of the money goes to reviewing what is paid for.
        let unreviewed = match stage {
            Stage::Work => self.lanes[Stage::Work].running + self.lanes[Stage::Check].running,
            _ => 0,
        };
        let barred = agent.dead
            || agent.rule.jobs.is_some_and(|jobs| agent.running >= jobs)
            || (stage == Stage::Work && no_workers)
            || (agent.rule.metered
                && !self.budget.has_room_for(&(name.clone(), stage), unreviewed));
        let pause = agent
            .paused
            .as_ref()
            .map(|(until, _)| *until)
            .filter(|until| *until > self.now);
        let too_late = pause.is_some_and(|pause| {
            self.halt.is_some() || self.spec.until.is_some_and(|until| pause > until)
        });
        (!barred && !too_late).then(|| {
            pause
                .max(agent.not_before)
                .map_or(self.now, |free| free.max(self.now))
        })
    }

    pub(super) fn worker_crashed(
        &mut self,
        name: &AgentName,
        unit: UnitIx,
        cause: Cause,
        is_witness: bool,
    ) {
        if self.spec.is_eval {
            return;
        }
        self.agents.get(name).crashes.add(unit, cause, is_witness);
        // The last units of a plan may well all be hopeless, and nothing is saved by stopping.
        let conviction = self
            .agents
            .get(name)
            .crashes
            .conviction()
            .filter(|_| self.untried_units().nth(FEW_UNITS).is_some());
        self.agents.get(name).held = conviction;
    }

    pub(super) fn provider_failed(&mut self, name: &AgentName, fault: ProviderFault) {
        let now = self.now;
        let agent = self.agents.get(name);
        let fatal = match fault {
            ProviderFault::Dead { message } => format!("{name} cannot work: {message}"),
            ProviderFault::Budget => format!("{name} stopped at what is left of limits.cost_usd"),
            // Runs that were in flight together report one limit many times.
            ProviderFault::Limited { until, .. }
                if agent.paused.as_ref().is_some_and(|(paused, _)| {
                    *paused > now && until.is_none_or(|until| until <= *paused)
                }) =>
            {
                return;
            }
            ProviderFault::Limited { message, .. }
                if agent.pauses_in_a_row >= MOST_PAUSES_IN_A_ROW =>
            {
                format!("{name} has failed {MOST_PAUSES_IN_A_ROW} times in a row: {message}")
            }
            ProviderFault::Limited { message, until } => {
                let back_off = FIRST_BACK_OFF
                    .saturating_mul(1 << agent.pauses_in_a_row)
                    .min(LONGEST_BACK_OFF);
                let until = until
                    .filter(|until| *until > now)
                    .unwrap_or_else(|| after(now, back_off));
                (agent.paused, agent.warm) = (Some((until, message.clone())), false);
                agent.pauses_in_a_row += 1;
                return self.step.events.push(Event::AgentPaused {
                    agent: name.clone(),
                    until,
                    reason: message,
                });
            }
        };
        agent.dead = true;
        self.halt(Halt::NoWorkers, fatal);
    }
}
