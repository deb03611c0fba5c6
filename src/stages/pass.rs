//! One pass over many chains of commands, in one worktree.
//!
//! A command that several chains share runs once. That is wrong where it reads a file which each chain writes for
//! it, so such chains run whole and in turn.

use std::collections::{HashMap, HashSet};
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::lane::{Lane, Ran};
use super::named::{self, Named, fingerprint};
use super::results::Outcome;
use super::waves::{Stretch, Uses, waves};
use super::{Check, Desk, Error, Result, Thoroughness};
use crate::git::{Checkout, TreeId};
use crate::model::{CommitId, RepoPath, Shell};
use crate::process::Place;

/// What each command of `checks` does. The tracked files in `guarded` are put back after any command that
/// rewrites them, for which `how` must have one lane.
pub(super) fn pass(
    desk: &mut Desk,
    commit: &CommitId,
    checks: &[&Check],
    how: Thoroughness,
    guarded: &[RepoPath],
) -> Result<Vec<Outcome>> {
    let (place, started) = (desk.admit(true)?, Instant::now());
    let (checkout, _) = desk.seat.as_ref().ok_or(Error::Cancelled)?;
    let tree = desk.shop.repo.tree_of(commit)?;
    let pass = Pass { desk, checkout, place, commit, tree, checks, how, guarded, ran: Mutex::default() };

    let mut chains: Vec<_> = checks.iter().map(|check| check.chain.commands.as_slice()).collect();
    let uses = Uses::count(&chains);
    // An empty chain takes no part in the waves.
    chains.iter_mut().filter(|chain| uses.must_stay_whole(chain)).for_each(|chain| *chain = &[]);
    // Lanes outlast the waves, and so does what a command leaves in its temp folder.
    let (mut lanes, mut memory) = (vec![pass.lane()?], Memory::new());
    let contested = pass.in_waves(&chains, &mut lanes)?;
    let mut outcomes = Vec::new();
    for (&check, chain) in checks.iter().zip(chains) {
        let ran = if chain.is_empty() || chain.iter().any(|command| contested.contains(command)) {
            pass.in_turn(check, &uses, &mut lanes[0], &mut memory)?
        } else {
            chain.iter().map(|command| pass.ran.lock().get(command).cloned()).collect()
        };
        outcomes.push(Outcome { check: check.clone(), ran });
    }
    drop((lanes, pass));
    desk.child_time += started.elapsed();
    Ok(outcomes)
}

struct Pass<'a> {
    desk: &'a Desk,
    checkout: &'a Checkout,
    place: Place,
    commit: &'a CommitId,
    tree: TreeId,
    checks: &'a [&'a Check],
    how: Thoroughness<'a>,
    guarded: &'a [RepoPath],
    /// What each command did in its wave.
    ran: Mutex<HashMap<&'a Shell, Arc<Ran>>>,
}

/// What each shared command last did, and how it left the files that it reads.
type Memory<'a> = HashMap<&'a Shell, (Arc<Ran>, u64)>;

impl<'a> Pass<'a> {
    /// Returns the shared commands whose files were written by steps that only some of their chains have.
    fn in_waves(&self, chains: &[&'a [Shell]], lanes: &mut Vec<Lane<'a>>) -> Result<HashSet<&'a Shell>> {
        let mut contested = HashSet::new();
        for wave in waves(chains) {
            while lanes.len() < self.how.lanes.min(wave.stretches.len()) {
                lanes.push(self.lane()?);
            }
            let before: Vec<_> = wave.prepares_for.iter().map(|shared| self.made_for(shared, None)).collect();
            self.side_by_side(&wave.stretches, lanes)?;
            for (shared, before) in wave.prepares_for.into_iter().zip(before) {
                contested.extend((self.made_for(shared, None) != before).then_some(shared));
            }
        }
        Ok(contested)
    }

    fn side_by_side(&self, stretches: &[Stretch], lanes: &mut [Lane<'a>]) -> Result<()> {
        let to_do = Mutex::new(stretches.iter());
        let work_through = |lane: &mut Lane<'a>| {
            std::iter::from_fn(|| to_do.lock().next()).try_for_each(|stretch| self.run_stretch(lane, stretch))
        };
        let mut lanes = lanes.iter_mut().take(stretches.len());
        std::thread::scope(|scope| {
            let own = lanes.next();
            let others: Vec<_> = lanes.map(|lane| scope.spawn(|| work_through(lane))).collect();
            let own = own.map_or(Ok(()), work_through);
            let mut others =
                others.into_iter().map(|lane| lane.join().unwrap_or_else(|it| resume_unwind(it)));
            others.try_for_each(|ended| ended).and(own)
        })
    }

    fn run_stretch(&self, lane: &mut Lane<'a>, stretch: &Stretch) -> Result<()> {
        let check = self.checks[stretch.chain];
        let passed = |command: &Shell| self.ran.lock().get(command).is_some_and(|ran| ran.failure.is_none());
        for position in stretch.commands.clone() {
            let (before, command) = (&check.chain.commands[..position], &check.chain.commands[position]);
            if self.how.keep_going || before.iter().all(passed) {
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
    ) -> Result<Vec<Option<Arc<Ran>>>> {
        let (commands, mut all) = (&check.chain.commands, Vec::new());
        for (position, command) in commands.iter().enumerate() {
            let remembered = memory.get(command).filter(|(_, files)| {
                !commands[..position].contains(command) && *files == self.made_for(command, Some(lane))
            });
            let ran = match remembered {
                Some((ran, _)) => ran.clone(),
                None => {
                    let ran = self.run(lane, check, command)?;
                    if uses.is_shared(command) {
                        memory.insert(command, (ran.clone(), self.made_for(command, Some(lane))));
                    }
                    ran
                }
            };
            let stops = ran.failure.is_some() && !self.how.keep_going;
            all.push(Some(ran));
            if stops {
                break;
            }
        }
        all.resize(commands.len(), None);
        Ok(all)
    }

    fn lane(&self) -> Result<Lane<'a>> {
        Lane::enter(&self.desk.shop, &self.place, self.desk.side, &self.desk.cancel)
    }

    fn run(&self, lane: &mut Lane<'_>, check: &Check, command: &Shell) -> Result<Arc<Ran>> {
        let guarded: Vec<_> = self.guarded.iter().map(|path| self.place.tree.join(path.as_path())).collect();
        let untouched = fingerprint(&guarded);
        let ran = lane.run_logged(self.commit, command, check.timeout, self.how)?;
        if fingerprint(&guarded) != untouched {
            self.checkout.put_back(self.guarded)?;
        }
        Ok(Arc::new(ran))
    }

    /// The state of the files that `command` reads and that no commit has.
    fn made_for(&self, command: &Shell, lane: Option<&Lane<'_>>) -> u64 {
        let is_tracked = |path: &RepoPath| matches!(self.desk.shop.repo.entry(self.tree, path), Ok(Some(_)));
        let on_disk = |named| -> Vec<PathBuf> {
            match named {
                Named::InTree(path) if is_tracked(&path) => Vec::new(),
                Named::InTree(path) => vec![self.place.tree.join(path.as_path())],
                Named::InTemp(path) => {
                    lane.into_iter().flat_map(Lane::temp_folders).map(|temp| temp.join(&path)).collect()
                }
            }
        };
        fingerprint(&named::read_by(command).flat_map(on_disk).collect::<Vec<_>>())
    }
}
