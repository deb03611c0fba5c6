//! When each agent may start: its own concurrency, staggered first starts, and its provider's limits.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::{AgentRule, Halt, Scheduler, Spec, after};
use crate::model::{AgentName, Event, ProviderFault, Stage};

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
}

const FIRST_BACK_OFF: Duration = Duration::from_secs(15);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30 * 60);
/// With the back-off above, about six hours: longer than a subscription's usual window.
const MOST_PAUSES_IN_A_ROW: u32 = 18;

impl Agents {
    pub fn new(spec: &Spec) -> Self {
        Self(
            spec.agents
                .iter()
                .map(|(name, &rule)| (name.clone(), Agent { rule, ..Agent::default() }))
                .collect(),
        )
    }

    pub fn started(&mut self, name: &AgentName, now: Timestamp) {
        let agent = self.get(name);
        agent.running += 1;
        agent.not_before = (!agent.warm).then(|| after(now, agent.rule.stagger));
    }

    pub fn ended(&mut self, name: &AgentName, got_through: bool, now: Timestamp) {
        let agent = self.get(name);
        agent.running -= 1;
        // A run that began before the pause says nothing about the provider now.
        if got_through && agent.paused.as_ref().is_none_or(|(until, _)| *until <= now) {
            (agent.warm, agent.pauses_in_a_row, agent.paused, agent.not_before) = (true, 0, None, None);
        }
    }

    pub fn pause_reason(&self, name: &AgentName) -> Option<String> {
        let (until, reason) = self.0.get(name)?.paused.as_ref()?;
        Some(format!("{name} is paused until {until:.0}: {reason}"))
    }

    fn get(&mut self, name: &AgentName) -> &mut Agent {
        self.0.entry(name.clone()).or_default()
    }
}

impl Scheduler {
    /// When the agent may next start in this stage; none if no wait alone will allow it.
    pub(super) fn agent_free_at(&self, name: &AgentName, stage: Stage) -> Option<Timestamp> {
        let agent = self.agents.0.get(name)?;
        let barred = agent.dead
            || agent.rule.jobs.is_some_and(|jobs| agent.running >= jobs)
            || (stage == Stage::Work && self.is_halted(Halt::NoWorkers))
            || (agent.rule.metered && self.limit_reached().is_some());
        let pause = agent.paused.as_ref().map(|(until, _)| *until).filter(|until| *until > self.now);
        let too_late = pause
            .is_some_and(|pause| self.halt.is_some() || self.spec.until.is_some_and(|until| pause > until));
        (!barred && !too_late)
            .then(|| pause.max(agent.not_before).map_or(self.now, |free| free.max(self.now)))
    }

    pub(super) fn limit_reached(&self) -> Option<String> {
        let (cost, tokens) = (self.spent.cost_usd, self.spent.tokens());
        if let Some(limit) = self.spec.cost_limit.filter(|&limit| cost >= limit) {
            return Some(format!("${cost:.2} is spent, and limits.cost_usd is {limit}"));
        }
        let limit = self.spec.token_limit.filter(|&limit| tokens >= limit)?;
        Some(format!("{tokens} tokens are spent, and limits.tokens is {limit}"))
    }

    pub(super) fn budget_usd(&self) -> Option<f64> {
        self.spec.cost_limit.map(|limit| limit - self.spent.cost_usd)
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
            ProviderFault::Limited { message, .. } if agent.pauses_in_a_row >= MOST_PAUSES_IN_A_ROW => {
                format!("{name} has failed {MOST_PAUSES_IN_A_ROW} times in a row: {message}")
            }
            ProviderFault::Limited { message, until } => {
                let back_off =
                    FIRST_BACK_OFF.saturating_mul(1 << agent.pauses_in_a_row).min(LONGEST_BACK_OFF);
                let until = until.filter(|until| *until > now).unwrap_or_else(|| after(now, back_off));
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
