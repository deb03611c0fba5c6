//! Which commands must hold on a commit.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::checks::Check;
use crate::model::text::digest;
use crate::model::{Chain, CommitId, ContractHash, ContractId, Progress, Shell};
use crate::plan::Plan;
use crate::schedule::UnitIx;

/// The units whose contracts hold on some commit.
pub(crate) struct InForce<'a> {
    plan: &'a Plan,
    /// Those on the target, then those to be merged, in that order.
    units: Vec<UnitIx>,
    has_checks: bool,
}

/// What fails on the side branch until more units have landed. The gate leaves it out.
#[derive(Clone, Default)]
pub(crate) struct Excused {
    pub units: Vec<UnitIx>,
    /// The plan's `checks`.
    pub checks: bool,
}

impl Excused {
    pub fn is_empty(&self) -> bool {
        self.units.is_empty() && !self.checks
    }
}

impl<'a> InForce<'a> {
    /// On the target, plus the units `added` to it.
    pub fn new<'p>(
        plan: &'a Plan,
        progress: impl IntoIterator<Item = &'p Progress>,
        added: &[UnitIx],
    ) -> Self {
        let mut units = Vec::new();
        let mut on_target = Vec::new();
        for (unit, progress) in progress.into_iter().enumerate() {
            units.extend(
                (progress.state.is_done() || (progress.is_in_force() && !added.contains(&unit)))
                    .then_some(unit),
            );
            // A merged unit that is being rerun has still removed what it superseded.
            on_target.extend(progress.was_done().then_some(unit));
        }
        units.extend(added);
        on_target.extend(added);
        Self::among(plan, units, &on_target)
    }

    /// On the target, once the units `reverted` are off it. What they had superseded is in force again.
    pub fn after_reverting<'p>(
        plan: &'a Plan,
        progress: impl IntoIterator<Item = &'p Progress>,
        reverted: &[UnitIx],
    ) -> Self {
        let gone = Progress::new(ContractHash::new(""));
        let mut progress: Vec<&Progress> = progress.into_iter().collect();
        for &unit in reverted {
            progress[unit] = &gone;
        }
        Self::new(plan, progress, &[])
    }

    /// Those of `units` that none of `present` has superseded.
    pub fn among(plan: &'a Plan, mut units: Vec<UnitIx>, present: &[UnitIx]) -> Self {
        let retired: HashSet<&ContractId> = present
            .iter()
            .flat_map(|&unit| &plan.units[unit].supersedes)
            .collect();
        units.retain(|&unit| !retired.contains(&plan.units[unit].contract));
        Self {
            plan,
            units,
            has_checks: true,
        }
    }

    pub fn without(mut self, excused: &Excused) -> Self {
        self.units.retain(|unit| !excused.units.contains(unit));
        self.has_checks = !excused.checks;
        self
    }

    pub fn units(&self) -> &[UnitIx] {
        &self.units
    }

    /// `checks`, then every contract's acceptance commands.
    pub fn all(&self) -> Vec<Check> {
        let settings = &self.plan.settings;
        let project = self.has_checks.then(|| plans_checks(self.plan));
        let contracts = self.units.iter().map(|&unit| acceptance(self.plan, unit));
        let mut checks: Vec<_> = project
            .into_iter()
            .chain(contracts)
            .filter(|check| !check.chain.commands.is_empty())
            .collect();
        // A command that several contracts share runs once, so it gets the longest of their times.
        if checks.iter().any(|check| check.timeout != settings.timeout) {
            let mut longest = HashMap::<Shell, Duration>::new();
            for (check, command) in checks.iter().flat_map(|check| {
                check
                    .chain
                    .commands
                    .iter()
                    .map(move |command| (check, command))
            }) {
                let time = longest.entry(command.clone()).or_default();
                *time = check.timeout.max(*time);
            }
            for check in &mut checks {
                check.timeout = check
                    .chain
                    .commands
                    .iter()
                    .map(|command| longest[command])
                    .max()
                    .unwrap_or(check.timeout);
            }
        }
        checks
    }

    /// Those of `chains` that are in force, as the plan now reads.
    pub fn only(&self, chains: &[Chain]) -> Vec<Check> {
        let all = self.all();
        let in_force = |chain: &Chain| {
            let Check {
                chain: now,
                timeout,
            } = all.iter().find(|check| check.chain.owner == chain.owner)?;
            let still_asked = !chain.commands.is_empty()
                && chain
                    .commands
                    .iter()
                    .all(|command| now.commands.contains(command));
            still_asked.then(|| Check {
                chain: chain.clone(),
                timeout: *timeout,
            })
        };
        chains.iter().filter_map(in_force).collect()
    }

    /// Names the fact that all of these commands pass on `commit`.
    pub fn proof(&self, commit: &CommitId) -> String {
        let settings = &self.plan.settings;
        let contracts = self
            .units
            .iter()
            .flat_map(|&unit| &self.plan.units[unit].acceptance);
        let commands = settings
            .setup
            .iter()
            .chain(settings.checks.iter().filter(|_| self.has_checks))
            .chain(contracts)
            .map(|command| command.as_str());
        digest(
            [commit.as_str()]
                .into_iter()
                .chain(commands)
                .chain(settings.held_out.iter().map(|it| it.version.as_str()))
                .collect::<Vec<_>>()
                .join("\0"),
            32,
        )
    }
}

/// The unit's acceptance commands, and then its held-out check.
pub(crate) fn acceptance(plan: &Plan, unit: UnitIx) -> Check {
    let unit = &plan.units[unit];
    let mut commands = unit.acceptance.clone();
    if let Some(held_out) = &plan.settings.held_out {
        commands.extend(held_out.command(&unit.contract, &unit.items));
    }
    Check {
        chain: Chain {
            owner: Some(unit.id.clone()),
            commands,
        },
        timeout: plan.settings.check_timeout.unwrap_or(unit.timeout),
    }
}

/// How many commands may run at once.
pub(crate) fn lanes(plan: &Plan, jobs: usize) -> usize {
    plan.settings.check_jobs.unwrap_or(jobs)
}

/// The plan's `checks`.
pub(crate) fn plans_checks(plan: &Plan) -> Check {
    let settings = &plan.settings;
    Check {
        chain: Chain {
            owner: None,
            commands: settings.checks.clone(),
        },
        timeout: settings.check_timeout.unwrap_or(settings.timeout),
    }
}
