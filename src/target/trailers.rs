//! Reads the trailers of the commits that have landed. They are the truth about what is merged, and a stored format.

use std::collections::{BTreeMap, HashSet};

use crate::git::{self, Logged, Repo};
use crate::model::{CommitId, ContractHash, ContractId, PlanName, UnitId};

/// What the commits of one plan say.
#[derive(Default)]
pub(crate) struct History {
    /// Oldest first. A unit that was rerun appears again.
    pub landed: Vec<Landed>,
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
    contract: &'a str,
    each: &'a str,
    base: Option<&'a str>,
}

impl History {
    /// Reads the commits that `tip` has and `seen` lacks. Only units of `contracts` count: a name such as "plan"
    /// may have been used before, for other work.
    pub fn read(
        repo: &Repo,
        plan: &PlanName,
        contracts: &HashSet<&ContractId>,
        tip: &CommitId,
        seen: Option<&CommitId>,
    ) -> git::Result<Self> {
        let mut history = Self::default();
        if seen != Some(tip) {
            for commit in repo
                .log_containing(&[&format!("Fanout-Plan: {plan}")], tip, seen)?
                .iter()
                .rev()
            {
                history.take(commit, plan, contracts, seen.is_some());
            }
        }
        Ok(history)
    }

    fn take(
        &mut self,
        commit: &Logged,
        plan: &PlanName,
        contracts: &HashSet<&ContractId>,
        under_way: bool,
    ) {
        let blocks = blocks(&commit.message);
        // A squash merge quotes the messages of what it squashed, and holds other changes too.
        let is_own = blocks.len() == 1 && commit.message.contains("\nFanout-Plan: ");
        for block in blocks.iter().filter(|block| block.plan == plan.as_str()) {
            match block.unit {
                Some(unit) if is_of(contracts, unit) => self.landed.push(Landed {
                    unit: UnitId::new(unit),
                    contract: ContractHash::new(block.contract),
                    commit: commit.id.clone(),
                    parent: commit
                        .parents
                        .first()
                        .filter(|_| is_own && commit.parents.len() == 1)
                        .cloned(),
                }),
                None if under_way || !self.landed.is_empty() => {}
                _ => continue,
            }
            let base = block.base.filter(|base| {
                base.len() >= 40 && base.bytes().all(|byte| byte.is_ascii_hexdigit())
            });
            let Some(base) = base.map(CommitId::new) else {
                continue;
            };
            for key in block.each.split_whitespace() {
                self.matched_since
                    .entry(key.to_owned())
                    .or_insert_with(|| base.clone());
            }
            self.bases
                .extend((!self.bases.contains(&base)).then_some(base));
        }
    }
}

/// Whether the unit belongs to one of `contracts`.
pub(crate) fn is_of(contracts: &HashSet<&ContractId>, unit: &str) -> bool {
    let mut ends = unit
        .match_indices(':')
        .map(|(end, _)| end)
        .chain([unit.len()]);
    ends.any(|end| contracts.contains(&ContractId::new(&unit[..end])))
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
            ("Fanout-Contract", Some(block)) => block.contract = value,
            ("Fanout-Each", Some(block)) => block.each = value,
            ("Fanout-Base", Some(block)) => block.base = Some(value),
            _ => {}
        }
    }
    blocks
}
