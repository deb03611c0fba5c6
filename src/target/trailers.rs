//! Reads the trailers of the commits that have landed. They are the truth about what is merged, and a stored format.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::reverts::{self, GIT_REVERT};
use super::slices::{SOURCE, is_sealed, sources};
use crate::git::{self, Logged, Repo};
use crate::model::{CommitId, ContractHash, ContractId, OnTarget, PlanName, UnitId};

/// What the commits of one plan say.
#[derive(Default)]
pub(crate) struct History {
    /// The commits that have not been reverted, oldest first. A unit that was rerun appears again.
    pub landed: Vec<Landed>,
    /// The units that have been taken off the target, each with the commit that did it.
    pub reverted: HashMap<UnitId, CommitId>,
    /// The units that a sync has reopened and that have not landed again, each with the commit that did it.
    pub reopened: HashMap<UnitId, CommitId>,
    /// The same for units of which the base has deleted an item. They count as never done.
    pub dropped: HashSet<UnitId>,
    /// The commits that had landed when a sync reopened or dropped their units.
    pub past: Vec<Landed>,
    pub times_reopened: HashMap<UnitId, u32>,
    /// Where the plan was expanded, oldest first.
    pub bases: Vec<CommitId>,
    /// For the key of each `for_each`, the first of them at which it was matched.
    pub matched_since: BTreeMap<String, CommitId>,
}

pub(crate) struct Landed {
    pub unit: UnitId,
    pub contract: ContractHash,
    pub commit: CommitId,
    /// The commit before it, if `commit` holds this unit's change and nothing else.
    pub parent: Option<CommitId>,
}

/// One block of trailers.
#[derive(Default)]
struct Block<'a> {
    plan: &'a str,
    unit: Option<&'a str>,
    reverted: Option<&'a str>,
    reopened: Vec<&'a str>,
    dropped: Vec<&'a str>,
    contract: &'a str,
    each: &'a str,
    base: Option<&'a str>,
    /// Those of a group.
    items: Vec<&'a str>,
    /// In a slice's commit: the commit of the target that it is a copy of.
    source: Option<&'a str>,
}

impl History {
    /// Reads the commits that `tip` has and `seen` lacks; all of them if one is a revert or a slice's copy, since those refer to older ones.
    /// Only units of `contracts` count: the plan's name may have been used before, for other work.
    pub fn read(
        repo: &Repo,
        plan: &PlanName,
        contracts: &HashSet<&ContractId>,
        tip: &CommitId,
        seen: Option<&CommitId>,
    ) -> git::Result<Self> {
        let mut history = Self::default();
        if seen == Some(tip) {
            return Ok(history);
        }
        let log = repo.log_containing(&[&format!("Fanout-Plan: {plan}"), GIT_REVERT], tip, seen)?;
        let refers_back =
            |commit: &Logged| reverts::is_a_revert(commit) || commit.message.contains(SOURCE);
        if seen.is_some() && log.iter().any(refers_back) {
            return Self::read(repo, plan, contracts, tip, None);
        }
        let mut undone = reverts::undone(repo, plan, &log)?;
        // To revert a slice is to revert the commits that it had copies of.
        for commit in &log {
            if let Some(by) = undone.get(&commit.id).cloned() {
                undone.extend(sources(&commit.message).map(|source| (source, by.clone())));
            }
        }
        let originals: HashSet<_> = log.iter().map(|commit| commit.id.as_str()).collect();
        for commit in log.iter().rev() {
            let mut blocks = blocks(&commit.message);
            // A squash merge quotes the messages of what it squashed, and holds other changes too.
            let is_own = blocks.len() == 1 && commit.message.contains("\nFanout-Plan: ");
            let is_own = is_own && (blocks[0].source.is_none() || is_sealed(repo, commit)?);
            blocks.retain(|block| {
                let is_a_repeat = block.source.is_some_and(|id| originals.contains(id));
                block.plan == plan.as_str() && !is_a_repeat
            });
            for block in &blocks {
                history.take(block, commit, is_own, contracts, seen.is_some());
            }
            if undone.contains_key(&commit.id) {
                continue;
            }
            history.take_reverts(commit, &blocks, contracts);
            history.take_reopened(commit, &blocks, contracts);
            if reverts::is_a_revert(commit) {
                history.undo(&commit.id, |landed| undone.get(landed) == Some(&commit.id));
            }
        }
        Ok(history)
    }

    /// The last that the commits say of each unit.
    pub fn on_target(&self) -> HashMap<&UnitId, OnTarget> {
        let merged = self.landed.iter().map(|landed| {
            let commit = landed.commit.clone();
            let contract = landed.contract.clone();
            (&landed.unit, OnTarget::Merged { commit, contract })
        });
        let reverted = self.reverted.iter();
        let reopened = self.reopened.iter();
        merged
            .chain(reopened.map(|(unit, by)| (unit, OnTarget::Reopened { by: by.clone() })))
            .chain(self.dropped.iter().map(|unit| (unit, OnTarget::Dropped)))
            .chain(reverted.map(|(unit, by)| (unit, OnTarget::Reverted { by: by.clone() })))
            .collect()
    }

    fn take(
        &mut self,
        block: &Block,
        commit: &Logged,
        is_own: bool,
        contracts: &HashSet<&ContractId>,
        under_way: bool,
    ) {
        match block.unit {
            Some(unit) if is_of(contracts, unit) => {
                self.reverted.remove(unit);
                self.reopened.remove(unit);
                self.dropped.remove(unit);
                self.landed.push(Landed {
                    unit: UnitId::new(unit),
                    contract: ContractHash::new(block.contract),
                    commit: commit.id.clone(),
                    parent: match &commit.parents[..] {
                        [parent] if is_own => Some(parent.clone()),
                        _ => None,
                    },
                });
            }
            None if under_way || !self.bases.is_empty() || !self.landed.is_empty() => {}
            _ => return,
        }
        let is_an_id =
            |base: &&str| base.len() >= 40 && base.bytes().all(|byte| byte.is_ascii_hexdigit());
        let Some(base) = block.base.filter(is_an_id).map(CommitId::new) else {
            return;
        };
        for key in block.each.split_whitespace() {
            self.matched_since
                .entry(key.to_owned())
                .or_insert_with(|| base.clone());
        }
        if !self.bases.contains(&base) {
            self.bases.push(base);
        }
    }

    /// Drops the commits that the `git revert` in `by` has undone. A unit is reverted if its first commit is one of
    /// them; if only a rerun's is, the unit is merged as before.
    fn undo(&mut self, by: &CommitId, is_undone: impl Fn(&CommitId) -> bool) {
        let mut seen = HashSet::new();
        for landed in &self.landed {
            if seen.insert(&landed.unit) && is_undone(&landed.commit) {
                self.reverted.insert(landed.unit.clone(), by.clone());
            }
        }
        self.landed.retain(|landed| {
            !is_undone(&landed.commit) && !self.reverted.contains_key(&landed.unit)
        });
    }

    /// Takes the trailers of a sync. A squash merge that quotes them may quote the unit's next landing too.
    fn take_reopened(
        &mut self,
        commit: &Logged,
        blocks: &[Block],
        contracts: &HashSet<&ContractId>,
    ) {
        let landings = |unit: &str| {
            blocks
                .iter()
                .filter(|block| block.unit == Some(unit))
                .count()
        };
        let mut gone = HashSet::new();
        for block in blocks {
            let reopened = block.reopened.iter().filter(|unit| landings(unit) == 0);
            for &unit in reopened.filter(|unit| is_of(contracts, unit)) {
                self.reopened.insert(UnitId::new(unit), commit.id.clone());
                *self.times_reopened.entry(UnitId::new(unit)).or_default() += 1;
                gone.insert(unit);
            }
            for &unit in block.dropped.iter().filter(|unit| is_of(contracts, unit)) {
                let earlier = blocks.iter().filter(|block| block.reopened.contains(&unit));
                if landings(unit) <= earlier.count() + 1 {
                    self.reopened.remove(unit);
                    self.dropped.insert(UnitId::new(unit));
                    gone.insert(unit);
                }
            }
        }
        if !gone.is_empty() {
            let past = self
                .landed
                .extract_if(.., |landed| gone.contains(landed.unit.as_str()));
            self.past.extend(past);
        }
    }

    /// Takes the `Fanout-Reverted` trailers. A squash merge may quote them in any order, so there they are counted.
    fn take_reverts(
        &mut self,
        commit: &Logged,
        blocks: &[Block],
        contracts: &HashSet<&ContractId>,
    ) {
        for unit in blocks.iter().filter_map(|block| block.reverted) {
            let landings = blocks
                .iter()
                .filter(|block| block.unit == Some(unit))
                .count();
            let reverts = blocks
                .iter()
                .filter(|block| block.reverted == Some(unit))
                .count();
            if reverts >= landings && is_of(contracts, unit) {
                self.landed.retain(|landed| landed.unit.as_str() != unit);
                self.reverted.insert(UnitId::new(unit), commit.id.clone());
            }
        }
    }
}

/// For each item, as it is displayed, the groups that it has landed in since `base`, newest first.
pub(crate) fn groups(
    repo: &Repo,
    plan: &PlanName,
    tip: &CommitId,
    base: Option<&CommitId>,
) -> git::Result<HashMap<String, Vec<UnitId>>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    let mut seen = HashSet::new();
    for commit in repo.log_containing(&["Fanout-Item: "], tip, base)? {
        let blocks = blocks(&commit.message).into_iter();
        for block in blocks.filter(|block| block.plan == plan.as_str()) {
            // A group that has landed again may have lost an item, so only its newest commit counts.
            let Some(unit) = block
                .unit
                .map(UnitId::new)
                .filter(|it| seen.insert(it.clone()))
            else {
                continue;
            };
            for item in block.items {
                groups
                    .entry(item.to_owned())
                    .or_default()
                    .push(unit.clone());
            }
        }
    }
    Ok(groups)
}

/// Whether the unit belongs to one of `contracts`.
pub(crate) fn is_of(contracts: &HashSet<&ContractId>, unit: &str) -> bool {
    let mut ends = unit
        .match_indices(':')
        .map(|(end, _)| end)
        .chain([unit.len()]);
    ends.any(|end| contracts.contains(&ContractId::new(&unit[..end])))
}

/// The unit that a commit of `plan` merges or reverts, if it is about exactly one.
pub(crate) fn unit_of(plan: &PlanName, message: &str) -> Option<UnitId> {
    match &blocks(message)[..] {
        [block] if block.plan == plan.as_str() => block.unit.or(block.reverted).map(UnitId::new),
        _ => None,
    }
}

fn blocks(message: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::<Block>::new();
    // The subject is the user's text.
    for (key, value) in message
        .lines()
        .skip(1)
        .filter_map(|line| line.trim_start().split_once(": "))
    {
        match (key, blocks.last_mut()) {
            ("Fanout-Plan", _) => blocks.push(Block {
                plan: value,
                ..Block::default()
            }),
            ("Fanout-Unit", Some(block)) => block.unit = Some(value),
            ("Fanout-Reverted", Some(block)) => block.reverted = Some(value),
            ("Fanout-Reopened", Some(block)) => block.reopened.push(value),
            ("Fanout-Dropped", Some(block)) => block.dropped.push(value),
            ("Fanout-Contract", Some(block)) => block.contract = value,
            ("Fanout-Each", Some(block)) => block.each = value,
            ("Fanout-Base", Some(block)) => block.base = Some(value),
            ("Fanout-Item", Some(block)) => block.items.push(value),
            ("Fanout-Source", Some(block)) => {
                block.source.get_or_insert(value);
            }
            _ => {}
        }
    }
    blocks
}
