//! Runs acceptance commands and `checks` on a commit, for Stage A, the gate and `verify` alike.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pass::pass;
use super::results::{Outcome, Results};
use crate::model::{Chain, CommitId, Failure, Shell, Stage};
use crate::stages::{Assignment, Error, Result};
use crate::workspace::Workspace;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub chain: Chain,
    /// For each command.
    pub timeout: Duration,
}

#[derive(Clone, Copy)]
pub struct Thoroughness<'a> {
    /// How many commands may run at once.
    pub lanes: usize,
    /// How often a command must fail before it has failed. One known to be flaky gets more.
    pub tries: usize,
    /// Whether a chain goes on past a failure.
    pub keep_going: bool,
    /// One log for everything, in place of one for each failure.
    pub log: Option<&'a Path>,
}

const MORE_TRIES_IF_FLAKY: usize = 3;

/// Stage A's commands, on the snapshot.
pub fn accept(
    workspace: &mut Workspace,
    task: &Assignment,
    commit: &CommitId,
    checks: &[Check],
) -> Result<Option<Failure>> {
    let log = workspace
        .context
        .logs
        .stage(&task.unit, task.r#try, Stage::Check);
    let how = Thoroughness {
        lanes: 1,
        tries: 2,
        keep_going: false,
        log: Some(&log),
    };
    let failed = match run_checks(workspace, commit, checks, how) {
        Ok(results) => results.0.iter().find_map(Outcome::failure).cloned(),
        Err(Error::Setup(failed)) => Some(*failed),
        Err(error) => return Err(error),
    };
    Ok(failed.map(|failed| Failure::Acceptance { failed }))
}

pub fn run_checks(
    workspace: &mut Workspace,
    commit: &CommitId,
    checks: &[Check],
    how: Thoroughness,
) -> Result<Results> {
    workspace.open(commit)?;
    let (all, singly) = (
        checks.iter().collect::<Vec<_>>(),
        Thoroughness { lanes: 1, ..how },
    );
    let mut results = Results(pass(workspace, commit, &all, how, &[])?);
    let mut rewritten = workspace.checkout()?.undo()?;
    let mut failures = HashMap::<Shell, usize>::new();
    let mut latest: Vec<_> = (0..checks.len()).collect();
    loop {
        let failed: HashSet<_> = latest
            .iter()
            .flat_map(|&check| results.0[check].failures())
            .map(|it| &it.command)
            .collect();
        failed
            .into_iter()
            .for_each(|command| *failures.entry(command.clone()).or_default() += 1);
        latest = results.unsettled(|failure| {
            let is_flaky =
                how.tries > 1 && workspace.context.flaky.lock().contains(&failure.command);
            let tries = how.tries + if is_flaky { MORE_TRIES_IF_FLAKY } else { 0 };
            // A time-out is too dear to repeat.
            failure.code.is_some()
                && failures
                    .get(&failure.command)
                    .is_some_and(|failed| *failed < tries)
        });
        let was_spoilt = results.has_failure() && workspace.clear_after_failure()?;
        if latest.is_empty() {
            break;
        }
        workspace.open(commit)?;
        if let Some(mut log) = how
            .log
            .and_then(|log| File::options().append(true).open(log).ok())
        {
            let _ = writeln!(log, "--- again, in case it is flaky ---");
        }
        let again: Vec<_> = latest.iter().map(|&check| &checks[check]).collect();
        let outcomes = pass(workspace, commit, &again, singly, &[])?;
        if !was_spoilt && rewritten.is_empty() {
            workspace.note_flaky(&outcomes, |command| failures.contains_key(command));
        }
        latest
            .iter()
            .zip(outcomes)
            .for_each(|(&check, outcome)| results.0[check] = outcome);
        rewritten.extend(workspace.checkout()?.undo()?);
    }

    // Where one command rewrites tracked files, the others may have passed on files that will not land.
    if !rewritten.is_empty() && !results.has_failure() && results.times().len() > 1 {
        workspace.open(commit)?;
        results = Results(pass(workspace, commit, &all, singly, &rewritten)?);
    }
    Ok(results)
}

impl Workspace {
    /// Notes the commands that `had_failed`, and that fail in none of `outcomes`.
    fn note_flaky(&mut self, outcomes: &[Outcome], had_failed: impl Fn(&Shell) -> bool) {
        let failing: HashSet<_> = outcomes
            .iter()
            .flat_map(Outcome::failures)
            .map(|it| &it.command)
            .collect();
        for (command, _) in outcomes.iter().flat_map(Outcome::commands) {
            if had_failed(command) && !failing.contains(command) && self.context.note_flaky(command)
            {
                self.flaky.push(command.clone());
            }
        }
    }
}
