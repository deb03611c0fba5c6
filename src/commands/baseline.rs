//! Runs the acceptance commands before the work is done, to see whether they can tell.

use std::cmp::Reverse;
use std::time::Instant;

use crate::checks::{self, Options};
use crate::model::{Baseline, CommandFailure, State};
use crate::stages;
use crate::state::TempContext;
use crate::state::in_force::{self, InForce};
use crate::state::signals::Signals;
use crate::state::{Loaded, Result};

pub fn baseline(
    Loaded {
        repo,
        plan,
        dirs,
        progress,
        target,
        ..
    }: &Loaded,
) -> Result<Baseline> {
    let tip = &target.tip;
    let to_do: Vec<_> = (0..plan.units.len())
        .filter(|&unit| !progress[unit].state.is_done() && progress[unit].state != State::Reverted)
        .collect();
    let checks = InForce::among(plan, to_do.clone(), &[]).all();
    let lanes = in_force::lanes(plan, plan.settings.jobs);
    let context = TempContext::open(repo, &plan.settings, dirs, tip)?;
    let commit = tip.clone();
    let run = move |cancel: &_| {
        Ok(checks::run_checks(
            &mut context.workspace(cancel),
            &commit,
            &checks,
            Options {
                lanes,
                ..Options::default()
            },
        ))
    };
    let mut baseline = Baseline {
        units: to_do.len(),
        lanes,
        ..Baseline::default()
    };
    let started = Instant::now();
    let results = match Signals::catch()?.guard(run)? {
        Err(stages::Error::Setup(failed)) => {
            return Ok(Baseline {
                project: vec![*failed],
                ..baseline
            });
        }
        results => results?,
    };

    baseline.elapsed = started.elapsed();

    // A script that some unit is yet to write cannot be started either, and that is as it should be.
    let tree = repo.tree_of(tip)?;
    let awaits_an_output = |failure: &CommandFailure| {
        let mut outputs = to_do
            .iter()
            .flat_map(|&unit| plan.units[unit].named_outputs());
        outputs.any(|output| {
            failure.output.contains(&format!("{output}: "))
                && matches!(repo.entry(tree, output), Ok(None))
        })
    };
    for outcome in &results.0 {
        let Some(unit) = &outcome.check.chain.owner else {
            baseline.project.extend(outcome.failures().cloned());
            continue;
        };
        baseline
            .vacuous
            .extend(outcome.failure().is_none().then(|| unit.clone()));
        let cannot_run = |failure: &&CommandFailure| {
            matches!(failure.code, None | Some(126 | 127)) && !awaits_an_output(failure)
        };
        baseline
            .unrunnable
            .extend(outcome.failures().filter(cannot_run).cloned());
    }
    baseline
        .unrunnable
        .sort_by(|a, b| a.command.cmp(&b.command));
    baseline.unrunnable.dedup_by(|a, b| a.command == b.command);
    baseline.times = results
        .times()
        .into_iter()
        .map(|(command, time)| (command.clone(), time))
        .collect();
    baseline
        .times
        .sort_by_key(|(command, time)| (Reverse(*time), command.clone()));
    Ok(baseline)
}
