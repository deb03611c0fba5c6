//! Tries the slices out, and stacks or joins them until each applies and passes the gate where it stands.

use std::collections::{HashMap, HashSet};

use super::backlog::{Backlog, StepIx, sync_first};
use super::prove::Prover;
use super::stack::{self, Part, chain, steps_of};
use crate::agent::prompt;
use crate::git::Merged;
use crate::model::{BrokenChain, Change, CommitId, Dependence, Failure, RepoPath, SliceState};
use crate::state::{Error, Result};
use crate::target::patch::scratch_commit;

pub struct Arrangement {
    pub parts: Vec<Part>,
    /// For each of the first parts, which get a branch now, a commit that has passed the gate. The others wait.
    pub proven: Vec<CommitId>,
}

pub struct Arranger<'a, 'p> {
    backlog: &'a Backlog<'a>,
    prover: &'p mut Prover<'a>,
    /// Whether parts can wait for a later run, as they can with a forge. If not, each gets a branch now.
    can_wait: bool,
    max_open: usize,
    /// What came of making a step to a commit.
    replays: HashMap<(StepIx, CommitId), Built>,
}

/// A commit, or the paths in conflict.
type Built = std::result::Result<CommitId, Vec<RepoPath>>;

/// What a trial has shown.
enum Trial {
    Passed(Vec<CommitId>),
    Needs {
        part: usize,
        other: usize,
        why: Dependence,
    },
}

impl<'a, 'p> Arranger<'a, 'p> {
    pub fn new(
        backlog: &'a Backlog,
        prover: &'p mut Prover<'a>,
        can_wait: bool,
        max_open: usize,
    ) -> Self {
        Self {
            backlog,
            prover,
            can_wait,
            max_open,
            replays: HashMap::new(),
        }
    }

    /// Ends, because each trial that fails adds a need, and parts that need each other become one.
    pub fn arrange(mut self, mut parts: Vec<Part>) -> Result<Arrangement> {
        loop {
            parts = stack::stack(parts, self.can_wait);
            match self.try_out(&parts)? {
                Trial::Passed(proven) => return Ok(Arrangement { parts, proven }),
                Trial::Needs { part, other, why } => {
                    let other = parts[other].slice.name.clone();
                    parts[part].needs.insert(other, why);
                }
            }
        }
    }

    fn try_out(&mut self, parts: &[Part]) -> Result<Trial> {
        let (repo, base) = (self.backlog.repo(), &self.backlog.base.commit);
        // Each part on its parent, and the base once it and all before it have merged.
        let (mut alone, mut together) = (Vec::<CommitId>::new(), Vec::<CommitId>::new());
        for (position, part) in parts.iter().enumerate() {
            let before = together.last().unwrap_or(base);
            let onto = match part.parent() {
                _ if part.is_held => before.clone(),
                Some(parent) => alone[parent].clone(),
                None => base.clone(),
            };
            let commit = match self.build(&part.steps, &onto)? {
                Ok(commit) => commit,
                Err(paths) => return self.separate(parts, position, paths),
            };
            let change = Change { base: onto, commit };
            match repo.replay(&change, before)? {
                Merged::Clean(tree) => together.push(scratch_commit(repo, tree, before)?),
                Merged::Conflict(paths) => return self.separate(parts, position, paths),
            }
            alone.push(change.commit);
        }
        let end = repo.tree_of(together.last().unwrap_or(base))?;
        if let Some(file) = repo.tree_changes(Some(end), self.backlog.goal)?.pop() {
            let paths = vec![file.path];
            let last = parts.iter().rposition(|part| self.touches(part, &paths));
            return self.separate(parts, last.unwrap_or_default(), paths);
        }

        alone.truncate(self.branches(parts));
        for (position, commit) in alone.iter().enumerate() {
            let name = &parts[position].slice.name;
            let own: Vec<_> = chain(parts, position).collect();
            let mut trials = vec![(name.to_string(), commit, own)];
            if position < self.max_open {
                let what = format!("{name} after the slices before it");
                trials.push((what, &together[position], (0..=position).collect()));
            }
            for (what, commit, included) in trials {
                let steps = steps_of(parts, included.iter().copied());
                if let Some(broken) = self.prover.prove(&what, commit, &steps)?.into_iter().next() {
                    return Ok(Trial::Needs {
                        part: position,
                        other: self.find_missing(parts, &included, &broken)?,
                        why: Dependence::Fails {
                            command: broken.failed.command,
                        },
                    });
                }
            }
        }
        Ok(Trial::Passed(alone))
    }

    /// How many of the first parts get a branch: all that are open, and more if there is room.
    fn branches(&self, parts: &[Part]) -> usize {
        let open = parts
            .iter()
            .rposition(|part| part.slice.state == SliceState::Open)
            .map_or(0, |last| last + 1);
        let most = if self.can_wait {
            self.max_open.max(open)
        } else {
            usize::MAX
        };
        let can_go = |part: &&Part| !part.is_held && part.slice.state != SliceState::Closed;
        parts.iter().take_while(can_go).count().min(most)
    }

    fn build(&mut self, steps: &[StepIx], onto: &CommitId) -> Result<Built> {
        let mut tip = onto.clone();
        for &step in steps {
            let key = (step, tip.clone());
            if !self.replays.contains_key(&key) {
                let built = match self.backlog.replay(step, &tip)? {
                    Merged::Clean(tree) => Ok(scratch_commit(self.backlog.repo(), tree, &tip)?),
                    Merged::Conflict(paths) => Err(paths),
                };
                self.replays.insert(key.clone(), built);
            }
            match &self.replays[&key] {
                Ok(commit) => tip = commit.clone(),
                conflict => return Ok(conflict.clone()),
            }
        }
        Ok(Ok(tip))
    }

    /// The need that keeps `part` from conflicting with another at `paths`.
    fn separate(&self, parts: &[Part], part: usize, paths: Vec<RepoPath>) -> Result<Trial> {
        let below: HashSet<_> = match parts[part].is_held {
            true => (0..part).collect(),
            false => chain(parts, part).collect(),
        };
        let others = (0..parts.len()).filter(|&other| other != part);
        let other = others.max_by_key(|&other| {
            (
                self.touches(&parts[other], &paths),
                !below.contains(&other),
                other < part,
            )
        });
        let why = Dependence::Conflict { paths };
        match other {
            // It is built on that one already, so only joining them is left.
            Some(other) if below.contains(&other) => Ok(Trial::Needs {
                part: other,
                other: part,
                why,
            }),
            Some(other) => Ok(Trial::Needs { part, other, why }),
            None => Err(Error::refused(
                format!(
                    "the target's commits do not apply to {}",
                    self.backlog.base.name
                ),
                sync_first(&self.backlog.base),
            )),
        }
    }

    fn touches(&self, part: &Part, paths: &[RepoPath]) -> bool {
        let mut own = part
            .steps
            .iter()
            .flat_map(|&step| &self.backlog.steps[step].paths);
        own.any(|path| paths.contains(path))
    }

    /// The part without which `broken` fails on the parts `included`.
    fn find_missing(
        &mut self,
        parts: &[Part],
        included: &[usize],
        broken: &BrokenChain,
    ) -> Result<usize> {
        let base = &self.backlog.base.commit;
        let others: Vec<_> = (0..parts.len())
            .filter(|part| !included.contains(part))
            .collect();
        let mut passes_with = |count: usize| {
            let steps = steps_of(parts, included.iter().chain(&others[..count]).copied());
            match self.build(&steps, base)? {
                Ok(commit) => self.prover.passes(&broken.chain, &commit, &steps),
                Err(_) => Ok(false),
            }
        };
        let (mut too_few, mut enough) = (0, others.len());
        if others.is_empty() || !passes_with(enough)? {
            return Err(self.fails_with_everything(broken)?);
        }
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            if passes_with(middle)? {
                enough = middle;
            } else {
                too_few = middle;
            }
        }
        Ok(others[enough - 1])
    }

    fn fails_with_everything(&mut self, broken: &BrokenChain) -> Result<Error> {
        let Backlog { base, loaded, .. } = self.backlog;
        let evidence = prompt::evidence(&Failure::Acceptance {
            failed: broken.failed.clone(),
        });
        Ok(if self.prover.passes(&broken.chain, &base.commit, &[])? {
            let target = &loaded.target.branch;
            Error::refused(
                format!(
                    "{target} fails once it is merged with {}\n\n{evidence}",
                    base.name
                ),
                sync_first(base),
            )
        } else {
            Error::refused(
                format!(
                    "{} fails before any slice is merged\n\n{evidence}",
                    base.name
                ),
                format!("fix {} first", base.name),
            )
        })
    }
}
