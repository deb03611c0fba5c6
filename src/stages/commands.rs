//! Runs acceptance commands and `checks` on a commit, for Stage A, the gate and `verify` alike.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::panic::resume_unwind;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::lane::Lane;
use super::results::Results;
use super::waves::{Stretch, waves};
use super::{Assignment, Desk, Error, Result, Side};
use crate::model::{Chain, CommandFailure, CommitId, Failure, RepoPath, Shell, Stage};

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
    desk: &mut Desk,
    task: &Assignment,
    commit: &CommitId,
    checks: &[Check],
) -> Result<Option<Failure>> {
    let log = desk.shop.logs.stage(&task.unit, task.r#try, Stage::Check);
    let how = Thoroughness { lanes: 1, tries: 2, keep_going: false, log: Some(&log) };
    let failed = match run_checks(desk, commit, checks, how) {
        Ok(results) => results.broken(checks).into_iter().next().map(|broken| broken.failed),
        Err(Error::Setup(failed)) => Some(*failed),
        Err(error) => return Err(error),
    };
    Ok(failed.map(|failed| Failure::Acceptance { failed }))
}

pub fn run_checks(
    desk: &mut Desk,
    commit: &CommitId,
    checks: &[Check],
    how: Thoroughness,
) -> Result<Results> {
    desk.open(commit)?;
    let (mut results, mut rewritten) = (Results::default(), Vec::new());
    let mut failures = HashMap::<Shell, usize>::new();
    let (mut to_run, mut lanes, mut disturbed) = (checks.to_vec(), how.lanes, false);
    loop {
        for (command, ran) in pass(desk, commit, &to_run, Thoroughness { lanes, ..how })?.0 {
            if ran.failure.is_some() {
                *failures.entry(command.clone()).or_default() += 1;
            } else if failures.contains_key(&command) && !disturbed && desk.shop.note_flaky(&command) {
                desk.flaky.push(command.clone());
            }
            results.0.insert(command, ran);
        }
        rewritten.extend(desk.checkout()?.undo()?);
        let deserves_another = |failure: &CommandFailure| {
            let is_flaky = how.tries > 1 && desk.shop.flaky.lock().contains(&failure.command);
            let tries = how.tries + if is_flaky { MORE_TRIES_IF_FLAKY } else { 0 };
            // A time-out is too dear to repeat.
            failure.code.is_some() && failures.get(&failure.command).is_some_and(|failed| *failed < tries)
        };
        to_run = results.unsettled(checks, deserves_another);
        // A failure may come from what other code built here, and what failing code built must not cause the next.
        let was_littered = results.has_failure() && desk.checkout()?.remove_leftovers()?;
        if to_run.is_empty() {
            break;
        }
        (lanes, disturbed) = (1, (was_littered && desk.side == Side::Workers) || !rewritten.is_empty());
        desk.open(commit)?;
        if let Some(mut log) = how.log.and_then(|log| File::options().append(true).open(log).ok()) {
            let _ = writeln!(log, "--- again, in case it is flaky ---");
        }
    }

    if !rewritten.is_empty() && results.0.len() > 1 && !results.has_failure() {
        results.0.extend(pass_on_true_files(desk, commit, checks, &rewritten, how)?.0);
    }
    Ok(results)
}

/// Runs each distinct command once.
fn pass(desk: &mut Desk, commit: &CommitId, checks: &[Check], how: Thoroughness) -> Result<Results> {
    let (place, started) = (desk.admit(true)?, Instant::now());
    let results = Mutex::new(Results::default());
    let (shop, side, cancel) = (&*desk.shop, desk.side, &desk.cancel);
    for wave in waves(checks) {
        let to_do = Mutex::new(wave.iter());
        let next = || to_do.lock().next();
        let work_through = || -> Result<()> {
            let mut lane = Lane::enter(shop, &place, side, cancel)?;
            while let Some(Stretch { check, commands }) = next() {
                let Check { chain, timeout } = &checks[*check];
                for position in commands.clone() {
                    if !how.keep_going && !results.lock().all_passed(&chain.commands[..position]) {
                        break;
                    }
                    let ran = lane.run_logged(commit, &chain.commands[position], *timeout, how)?;
                    results.lock().0.insert(chain.commands[position].clone(), ran);
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..how.lanes.min(wave.len())).map(|_| scope.spawn(work_through)).collect();
            let own = work_through();
            others
                .into_iter()
                .try_for_each(|lane| lane.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .and(own)
        })?;
    }
    desk.child_time += started.elapsed();
    Ok(results.into_inner())
}

/// Some command rewrites tracked files, so the others may have passed on files that will not land. Runs them all
/// again, one at a time, and puts those files back in between.
fn pass_on_true_files(
    desk: &mut Desk,
    commit: &CommitId,
    checks: &[Check],
    rewritten: &[RepoPath],
    how: Thoroughness,
) -> Result<Results> {
    desk.open(commit)?;
    let (shop, place, cancel) = (desk.shop.clone(), desk.admit(true)?, desk.cancel.clone());
    let stamps = || -> Vec<_> {
        let stamp = |path: &RepoPath| std::fs::symlink_metadata(place.tree.join(path.as_path())).ok();
        rewritten
            .iter()
            .map(|path| {
                stamp(path).map(|found| (found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
            })
            .collect()
    };
    let (mut lane, mut results) = (Lane::enter(&shop, &place, desk.side, &cancel)?, Results::default());
    let mut untouched = stamps();
    for (Check { chain, timeout }, command) in
        checks.iter().flat_map(|check| check.chain.commands.iter().map(move |command| (check, command)))
    {
        if results.0.contains_key(command) || results.first_failure(chain).is_some() {
            continue;
        }
        let ran = lane.run_logged(commit, command, *timeout, how)?;
        desk.child_time += ran.elapsed;
        results.0.insert(command.clone(), ran);
        if stamps() != untouched {
            desk.checkout()?.put_back(rewritten)?;
            untouched = stamps();
        }
    }
    Ok(results)
}
