//! One pass over many chains of commands, in one worktree.
//!
//! Chains run side by side, and a command that several share runs once. That is wrong for chains that each write
//! one file and then read it, so those run whole and in turn.

use std::collections::{HashMap, HashSet};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::commands::{Check, Thoroughness};
use super::contest::Contest;
use super::lane::{Lane, Ran};
use super::named::{self, Named, fingerprint};
use super::results::Outcome;
use super::waves::{Stretch, Uses, waves};
use crate::git::Checkout;
use crate::model::{CommitId, RepoPath, Shell};
use crate::sandbox::Place;
use crate::stages::{Error, Result};
use crate::workspace::Workspace;

/// What each command of `checks` does. The tracked files in `guarded` are put back after any command that
/// rewrites them, for which `how` must have one lane.
pub(crate) fn pass(
    workspace: &mut Workspace,
    commit: &CommitId,
    checks: &[&Check],
    how: Thoroughness,
    guarded: &[RepoPath],
) -> Result<Vec<Outcome>> {
    let (place, started) = (workspace.admit(true)?, Instant::now());
    let (checkout, _) = workspace.seat.as_ref().ok_or(Error::Cancelled)?;
    let outcomes = Pass {
        workspace,
        checkout,
        place,
        commit,
        checks,
        how,
        guarded,
        ran: Mutex::default(),
    }
    .run_all();
    workspace.child_time += started.elapsed();
    outcomes
}

struct Pass<'a> {
    workspace: &'a Workspace,
    checkout: &'a Checkout,
    place: Place,
    commit: &'a CommitId,
    checks: &'a [&'a Check],
    how: Thoroughness<'a>,
    guarded: &'a [RepoPath],
    /// What each command did in its wave.
    ran: Mutex<HashMap<&'a Shell, Arc<Ran>>>,
}

/// For chains that run in turn: what each shared command last did, and how it left the files that it reads.
type Memory<'a> = HashMap<&'a Shell, (Arc<Ran>, u64)>;

impl<'a> Pass<'a> {
    fn run_all(&self) -> Result<Vec<Outcome>> {
        let mut chains: Vec<_> = self
            .checks
            .iter()
            .map(|check| check.chain.commands.as_slice())
            .collect();
        let (uses, mut contest) = (
            Uses::count(&chains),
            Contest::new(&self.place.tree, &chains),
        );
        contest
            .rivals
            .extend((0..chains.len()).filter(|&chain| uses.must_stay_whole(chains[chain])));
        contest.rivals.iter().for_each(|&chain| chains[chain] = &[]);

        // Lanes outlast the waves, and so does what a command leaves in its temp folder.
        let mut lanes = vec![self.lane()?];
        for wave in waves(&chains) {
            while lanes.len() < self.how.lanes.min(wave.len()) {
                lanes.push(self.lane()?);
            }
            self.side_by_side(&wave, &mut lanes)?;
            let commands = wave
                .into_iter()
                .flat_map(|stretch| &chains[stretch.chain][stretch.commands]);
            contest.look_after(&commands.collect::<HashSet<_>>());
        }

        let (mut memory, mut has_failed) = (Memory::new(), false);
        let outcome = |(chain, &check): (usize, &&'a Check)| {
            if !contest.rivals.contains(&chain) {
                let ran = check
                    .chain
                    .commands
                    .iter()
                    .map(|command| self.ran.lock().get(command).cloned());
                return Ok(Outcome {
                    check: check.clone(),
                    ran: ran.collect(),
                });
            }
            let leans_on_others = check
                .chain
                .commands
                .iter()
                .any(|command| memory.contains_key(command));
            let mut outcome = self.in_turn(check, &uses, &mut lanes[0], &mut memory)?;
            // The chain before may have undone a step that they share. One true failure is enough to stop asking.
            if outcome.failure().is_some() && leans_on_others && !has_failed {
                memory.clear();
                outcome = self.in_turn(check, &uses, &mut lanes[0], &mut memory)?;
            }
            has_failed |= outcome.failure().is_some();
            Ok(outcome)
        };
        self.checks.iter().enumerate().map(outcome).collect()
    }

    fn side_by_side(&self, stretches: &[Stretch], lanes: &mut [Lane<'a>]) -> Result<()> {
        let to_do = Mutex::new(stretches.iter());
        let work_through = |lane: &mut Lane<'a>| {
            std::iter::from_fn(|| to_do.lock().next())
                .try_for_each(|stretch| self.run_stretch(lane, stretch))
        };
        let mut lanes = lanes.iter_mut().take(stretches.len());
        std::thread::scope(|scope| {
            let own = lanes.next();
            let others: Vec<_> = lanes
                .map(|lane| scope.spawn(|| work_through(lane)))
                .collect();
            let own = own.map_or(Ok(()), work_through);
            others
                .into_iter()
                .try_for_each(|lane| lane.join().unwrap_or_else(|it| resume_unwind(it)))
                .and(own)
        })
    }

    fn run_stretch(&self, lane: &mut Lane<'a>, stretch: &Stretch) -> Result<()> {
        let check = self.checks[stretch.chain];
        for position in stretch.commands.clone() {
            let (before, command) = (
                &check.chain.commands[..position],
                &check.chain.commands[position],
            );
            if self.may_follow(
                before
                    .iter()
                    .map(|command| self.ran.lock().get(command).cloned()),
            ) {
                let ran = self.run(lane, check, command)?;
                self.ran.lock().insert(command, ran);
            }
        }
        Ok(())
    }

    /// A shared command runs again only if a file that it reads has changed, or if this chain repeats it.
    fn in_turn(
        &self,
        check: &'a Check,
        uses: &Uses<'_>,
        lane: &mut Lane<'a>,
        memory: &mut Memory<'a>,
    ) -> Result<Outcome> {
        let (commands, mut all) = (&check.chain.commands, Vec::new());
        for (position, command) in commands.iter().enumerate() {
            let remembered = memory.get(command).filter(|(_, files)| {
                !commands[..position].contains(command) && *files == self.files_of(command, lane)
            });
            all.push(match remembered {
                _ if !self.may_follow(all.iter().cloned()) => None,
                Some((ran, _)) => Some(ran.clone()),
                None => {
                    let ran = self.run(lane, check, command)?;
                    if uses.is_shared(command) {
                        memory.insert(command, (ran.clone(), self.files_of(command, lane)));
                    }
                    Some(ran)
                }
            });
        }
        Ok(Outcome {
            check: check.clone(),
            ran: all,
        })
    }

    fn may_follow(&self, mut before: impl Iterator<Item = Option<Arc<Ran>>>) -> bool {
        self.how.keep_going || before.all(|ran| ran.is_some_and(|ran| ran.failure.is_none()))
    }

    fn lane(&self) -> Result<Lane<'a>> {
        Lane::enter(
            &self.workspace.context,
            &self.place,
            self.workspace.side,
            &self.workspace.cancel,
        )
    }

    fn run(&self, lane: &mut Lane<'_>, check: &Check, command: &Shell) -> Result<Arc<Ran>> {
        let guarded = || {
            fingerprint(
                self.guarded
                    .iter()
                    .map(|path| self.place.tree.join(path.as_path())),
            )
        };
        let untouched = guarded();
        let ran = lane.run_logged(self.commit, command, check.timeout, self.how)?;
        if guarded() != untouched {
            self.checkout.put_back(self.guarded)?;
        }
        Ok(Arc::new(ran))
    }

    /// The state of the files that `command` reads.
    fn files_of(&self, command: &Shell, lane: &Lane<'_>) -> u64 {
        fingerprint(named::read_by(command).flat_map(|named| {
            match named {
                Named::InTree(path) => vec![self.place.tree.join(path.as_path())],
                Named::InTemp(path) => lane
                    .temp_folders()
                    .iter()
                    .map(|temp| temp.join(&path))
                    .collect(),
            }
        }))
    }
}
