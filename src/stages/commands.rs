//! Runs acceptance commands and `checks` on a commit, for Stage A, the gate and `verify` alike.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::waves::{Stretch, waves};
use super::{Assignment, Desk, Error, Result, Side, Workshop};
use crate::model::{BrokenChain, Cancel, Chain, CommandFailure, CommitId, Failure, RepoPath, Shell, Stage};
use crate::process::{Access, Ending, Job, Place, Program, Session};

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

#[derive(Clone, Debug)]
pub struct Ran {
    pub elapsed: Duration,
    pub failure: Option<CommandFailure>,
    /// Masked, and only kept where a caller asked for a single command's.
    pub stdout: String,
}

/// What each distinct command did. One that never ran, because an earlier one failed, is absent.
#[derive(Default)]
pub struct Results(pub HashMap<Shell, Ran>);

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
    let mut results = pass(desk, commit, checks, how)?;
    let mut rewritten = desk.checkout()?.undo()?;

    for tried in 1.. {
        let deserves_another = |failure: &CommandFailure| {
            let is_flaky = how.tries > 1 && desk.shop.flaky.lock().contains(&failure.command);
            // A time-out is too dear to repeat.
            failure.code.is_some() && tried < how.tries + if is_flaky { MORE_TRIES_IF_FLAKY } else { 0 }
        };
        let doubted = checks.iter().filter(|check| {
            results.first_failure(check).is_some_and(|(_, failure)| deserves_another(failure))
        });
        let doubted: Vec<_> = doubted.cloned().collect();
        if doubted.is_empty() {
            break;
        }
        desk.open(commit)?;
        if let Some(mut log) = how.log.and_then(|log| File::options().append(true).open(log).ok()) {
            let _ = writeln!(log, "--- again, in case it is flaky ---");
        }
        let disturbed = !rewritten.is_empty();
        for (command, ran) in pass(desk, commit, &doubted, Thoroughness { lanes: 1, ..how })?.0 {
            let passed = ran.failure.is_none();
            let had_failed =
                results.0.insert(command.clone(), ran).is_some_and(|before| before.failure.is_some());
            if passed && had_failed && !disturbed && desk.shop.note_flaky(&command) {
                desk.flaky.push(command);
            }
        }
        rewritten.extend(desk.checkout()?.undo()?);
    }

    if !rewritten.is_empty() && results.0.len() > 1 && results.0.values().all(|ran| ran.failure.is_none()) {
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
            others.into_iter().try_for_each(|lane| lane.join().unwrap_or(Err(Error::Cancelled))).and(own)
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
        if results.0.contains_key(command) || results.first_failure_in(chain).is_some() {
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

impl Results {
    /// The chains that failed, one for each failing command.
    pub fn broken(&self, checks: &[Check]) -> Vec<BrokenChain> {
        let mut seen = HashSet::new();
        let failures = checks.iter().filter_map(|check| Some((check, self.first_failure(check)?)));
        let distinct = failures.filter(|(_, (_, failed))| seen.insert(&failed.command));
        let cut = |(check, (position, failed)): (&Check, (usize, &CommandFailure))| BrokenChain {
            chain: Chain {
                owner: check.chain.owner.clone(),
                commands: check.chain.commands[..=position].to_vec(),
            },
            failed: failed.clone(),
            outside_outputs: Vec::new(),
        };
        distinct.map(cut).collect()
    }

    fn first_failure(&self, check: &Check) -> Option<(usize, &CommandFailure)> {
        self.first_failure_in(&check.chain)
    }

    fn first_failure_in(&self, chain: &Chain) -> Option<(usize, &CommandFailure)> {
        let failure = |(position, command)| Some((position, self.0.get::<Shell>(command)?.failure.as_ref()?));
        chain.commands.iter().enumerate().find_map(failure)
    }

    fn all_passed(&self, commands: &[Shell]) -> bool {
        commands.iter().all(|command| self.0.get(command).is_some_and(|ran| ran.failure.is_none()))
    }
}

/// One sandbox in which commands run one after another.
pub(super) struct Lane<'a> {
    shop: &'a Workshop,
    session: Session,
    cancel: Cancel,
}

impl<'a> Lane<'a> {
    pub fn enter(shop: &'a Workshop, place: &Place, side: Side, cancel: &Cancel) -> Result<Self> {
        let session =
            shop.sandbox.enter(place, &Access { write_tree: true, caches: side.caches(), agent: None })?;
        Ok(Self { shop, session, cancel: cancel.clone() })
    }

    pub fn run(&mut self, command: &Shell, timeout: Duration, log: &Path) -> Result<Ran> {
        let (program, cancel) = (Program::Shell(command.clone()), &self.cancel);
        let job =
            Job { program, env: Vec::new(), stdin: None, log, timeout, silence: None, cancel, on_line: None };
        let finished = self.session.run(job)?;
        if finished.ending == Ending::Cancelled {
            return Err(Error::Cancelled);
        }
        let failure = (!finished.passed()).then(|| finished.failure(command, log));
        Ok(Ran { elapsed: finished.elapsed, failure, stdout: finished.stdout })
    }

    fn run_logged(
        &mut self,
        commit: &CommitId,
        command: &Shell,
        timeout: Duration,
        how: Thoroughness,
    ) -> Result<Ran> {
        let own_log = self.shop.logs.command(commit, command);
        let ran = self.run(command, timeout, how.log.unwrap_or(&own_log))?;
        if ran.failure.is_none() && how.log.is_none() {
            let _ = std::fs::remove_file(own_log);
        }
        Ok(Ran { stdout: String::new(), ..ran })
    }
}

impl Desk {
    /// Runs one command on `commit`, for what it prints.
    pub fn ask(&mut self, commit: &CommitId, command: &Shell) -> Result<Ran> {
        self.open(commit)?;
        let (place, shop) = (self.admit(true)?, self.shop.clone());
        let mut lane = Lane::enter(&shop, &place, self.side, &self.cancel)?;
        lane.run(command, shop.recipe.timeout, &shop.logs.command(commit, command))
    }
}
