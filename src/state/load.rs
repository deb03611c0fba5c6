//! From a plan's path to where each of its units stands. Writes nothing to the repository.

use std::cell::{LazyCell, OnceCell};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::dirs::{self, Dirs};
use super::error::{Error, Result};
use super::reconcile::{Saved, reconcile};
use super::{ask, standalone};
use crate::git::{self, Deadline, Repo, TreeId};
use crate::journal::{Header, Journal};
use crate::model::{Cancel, CommitId, ContractId, Progress, RepoPath, UnitId};
use crate::plan::{self, Ask, Draft, Plan, Project, Tree, Unit};
use crate::target::Target;
use crate::target::base::{self, Base};
use crate::target::trailers::{self, History};

/// A plan's file, and the repository that it is for.
pub struct Located {
    pub repo: Arc<Repo>,
    pub draft: Draft,
    pub dirs: Dirs,
    /// Whether the base is about to be merged, so that a new `for_each` may match what only the base has.
    pub(crate) syncs: bool,
}

pub struct Loaded {
    pub repo: Arc<Repo>,
    pub plan: Arc<Plan>,
    pub dirs: Dirs,
    /// One for each unit: the journal's record, corrected by the commits.
    pub progress: Vec<Progress>,
    /// The journal's, brought up to `tip`.
    pub header: Header,
    pub target: Target,
    /// Of the plan's files as they were read.
    pub(crate) fingerprint: String,
    /// Whether the matches of each `for_each` are fixed already.
    pub(crate) began: bool,
    /// Whether this clone lacks the commit at which they were.
    pub(crate) bases_lost: bool,
    /// How the journal's rows differ from `progress`.
    pub(crate) saved: Saved,
}

impl Loaded {
    pub(crate) fn has_items(&self) -> bool {
        self.plan.units.iter().any(|unit| !unit.items.is_empty())
    }

    /// Whether the history says nothing of the plan.
    pub(crate) fn is_blank(&self) -> bool {
        !self.began && !self.progress.iter().any(Progress::was_done)
    }

    /// A signer, if there is one, gets as long as the plan gives a command.
    pub(crate) fn commit_to_land(
        &self,
        tree: TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> git::Result<CommitId> {
        let deadline = Deadline::new(self.plan.settings.timeout, &Cancel::default());
        self.repo.commit_to_land(tree, parents, message, &deadline)
    }

    /// What the commits that `tip` has and `seen` lacks say of the plan.
    pub(crate) fn history(&self, tip: &CommitId, seen: Option<&CommitId>) -> Result<History> {
        let contracts = self.plan.units.iter().map(|unit| &unit.contract).collect();
        Ok(History::read(
            &self.repo,
            &self.plan.settings.name,
            &contracts,
            tip,
            seen,
        )?)
    }

    /// Reads the plan's files again.
    pub(crate) fn locate(&self) -> Result<Located> {
        Located::at(self.repo.clone(), &self.plan.settings.entry)
    }
}

impl Located {
    pub fn at(repo: Arc<Repo>, plan: &Path) -> Result<Self> {
        let draft = read_draft(&repo, plan)?;
        Self::of(repo, draft)
    }

    pub(super) fn of(repo: Arc<Repo>, draft: Draft) -> Result<Self> {
        let dirs = Dirs::new(&repo, &draft.settings().name)?;
        Ok(Self {
            repo,
            draft,
            dirs,
            syncs: false,
        })
    }

    pub fn load(self) -> Result<Loaded> {
        self.load_ahead(None)
    }

    /// As it will be once the target has moved to the commit `ahead`.
    pub(crate) fn load_ahead(self, ahead: Option<&CommitId>) -> Result<Loaded> {
        let repo = self.repo.clone();
        let settings = self.draft.settings();
        let (mut header, rows) = match Journal::open(&self.dirs.journal)? {
            Some(journal) => journal
                .consistently(|journal| Ok::<_, Error>((journal.header()?, journal.units()?)))?,
            None => (None, Vec::new()),
        };
        let mut header = header.take().unwrap_or_default();
        self.refuse_a_namesake(&header)?;
        let roster = self.roster();
        let fingerprint = self.draft.fingerprint();
        let is_same_plan = header.contracts == roster;
        if !is_same_plan {
            let contracts = self.draft.contract_ids().collect();
            // Of an earlier plan with this name, nothing carries over.
            if !rows
                .iter()
                .any(|(id, ..)| trailers::is_of(&contracts, id.as_str()))
            {
                header = Header::default();
            }
        }
        let Some(mut target) = base::start(&self, &header)? else {
            return Err(self.without_a_base());
        };
        if let Some(ahead) = ahead {
            target.tip = ahead.clone();
        }
        let tip = target.tip.clone();

        // The journal spares reading the history again, but only for as long as the target goes on from it.
        let seen = header.tip.as_ref().map(|seen| {
            repo.contains(&tip, seen)
                .map(|goes_on| goes_on.then_some(seen))
        });
        let seen = seen.transpose()?.flatten();
        let history = self.history(&tip, seen.filter(|_| is_same_plan))?;
        let goes_on = seen.is_some();
        let old_tip = header.tip.clone();
        if !goes_on {
            header.forget_bases();
        }
        if let Some(base) = target
            .base
            .as_mut()
            .filter(|_| header.bases.is_empty() && history.bases.is_empty())
        {
            // The plan begins here.
            base.is_a_guess = false;
        }
        let is_worth_noting =
            |base: &&Base| settings.base.is_none() && !base.is_a_guess && base.name != "HEAD";
        header.base_branch = target
            .base
            .as_ref()
            .filter(is_worth_noting)
            .map(|base| base.name.clone());
        header.plan_file = dirs::portable(&repo, &settings.entry)
            .to_string_lossy()
            .into_owned();
        header.target = target.branch.to_string();
        header.tip = Some(tip.clone());
        header.contracts = roster;
        let (located, began) = self.fix_bases(&mut header, &history, &tip, target.base.as_ref())?;

        let dirs = located.dirs.clone();
        let bases_lost = !header.bases.iter().all(|base| repo.has_commit(base));
        let recorded = rows
            .iter()
            .filter(|(.., progress)| {
                goes_on
                    && progress
                        .commit
                        .as_ref()
                        .or(progress.reverted_by.as_ref())
                        .or(progress.reopened_by.as_ref())
                        .is_some()
            })
            .map(|(id, ..)| id);
        let landed = LazyCell::new(|| {
            history
                .landed
                .iter()
                .map(|landed| &landed.unit)
                .chain(history.reverted.keys())
                .chain(history.reopened.keys())
                .chain(recorded)
                .filter(|unit| !history.dropped.contains(*unit))
                .collect::<HashSet<_>>()
        });
        let plan = located.expand(
            if bases_lost { &[] } else { &header.bases },
            &tip,
            &|unit| landed.contains(unit),
        )?;
        drop(landed);
        let (progress, saved) = reconcile(&repo, &plan, rows, &history, goes_on, old_tip.as_ref());
        Ok(Loaded {
            repo,
            plan: Arc::new(plan),
            dirs,
            progress,
            header,
            target,
            fingerprint,
            began,
            bases_lost,
            saved,
        })
    }

    pub(crate) fn history(&self, tip: &CommitId, seen: Option<&CommitId>) -> Result<History> {
        Ok(History::read(
            &self.repo,
            &self.draft.settings().name,
            &self.draft.contract_ids().collect(),
            tip,
            seen,
        )?)
    }

    /// With no `bases`, the commits at which the plan was expanded are unknown.
    pub(crate) fn expand(
        self,
        bases: &[CommitId],
        tip: &CommitId,
        has_landed: &dyn Fn(&UnitId) -> bool,
    ) -> Result<Plan> {
        let repo = self.repo.clone();
        let settings = self.draft.settings().clone();
        let dirs = self.dirs.clone();
        self.expand_with(bases, tip, has_landed, &|base, command| {
            ask::ask(&repo, &settings, &dirs, base, command)
        })
    }

    pub(crate) fn expand_with(
        self,
        bases: &[CommitId],
        tip: &CommitId,
        has_landed: &dyn Fn(&UnitId) -> bool,
        ask: &Ask<'_>,
    ) -> Result<Plan> {
        let Self { repo, draft, .. } = self;
        let snapshot = |commit: &CommitId| Snapshot {
            repo: &repo,
            commit: commit.clone(),
            files: OnceCell::new(),
        };
        let earlier: Vec<_> = bases
            .iter()
            .filter(|base| *base != tip)
            .map(snapshot)
            .collect();
        let now = snapshot(tip);
        let tree = |commit: &CommitId| {
            earlier
                .iter()
                .find(|tree| tree.commit == *commit)
                .unwrap_or(&now) as &dyn Tree
        };
        let groups = if draft.has_groups() {
            trailers::groups(&repo, &draft.settings().name, tip, bases.first())?
        } else {
            HashMap::new()
        };
        let landed_group = |contract: &ContractId, item: &RepoPath| {
            let mut units = groups.get(&item.to_string())?.iter();
            units.find_map(|unit| {
                let name = unit.as_str().strip_prefix(&format!("{contract}:"))?;
                has_landed(unit).then(|| name.to_owned())
            })
        };
        let plan = draft.expand(&Project {
            root: repo.root(),
            bases: if bases.is_empty() {
                vec![&now]
            } else {
                bases.iter().map(tree).collect()
            },
            tip: &now,
            bases_lost: bases.is_empty(),
            has_landed,
            landed_group: &landed_group,
            ask,
        });
        // A tree that could not be read looks empty to the plan, whose complaints would mislead.
        for tree in earlier.into_iter().chain([now]) {
            tree.files.into_inner().transpose()?;
        }
        Ok(plan?)
    }

    /// HEAD stands in for a `base` that is not here, so that the plan's other errors show in the same pass.
    fn without_a_base(self) -> Error {
        let bare = base::no_base(self.draft.settings());
        let Ok(Some(head)) = self.repo.resolve("HEAD") else {
            return bare;
        };
        let located = Self {
            draft: self.draft.lacking_its_base(),
            ..self
        };
        located
            .expand_with(std::slice::from_ref(&head), &head, &|_| false, &|_, _| {
                Ok(String::new())
            })
            .err()
            .unwrap_or(bare)
    }

    fn refuse_a_namesake(&self, header: &Header) -> Result<()> {
        let settings = self.draft.settings();
        let other = self.repo.root().join(&header.plan_file);
        let is_this_one = other
            .canonicalize()
            .is_ok_and(|other| other == settings.entry);
        // A plan that was moved, or renamed inside, has left no namesake behind.
        let is_namesake = || {
            read_draft(&self.repo, &other).is_ok_and(|other| other.settings().name == settings.name)
        };
        if header.plan_file.is_empty() || is_this_one || !is_namesake() {
            return Ok(());
        }
        Err(Error::refused(
            format!(
                "the name `{}` belongs to {}, which has run in this repository",
                settings.name,
                other.display()
            ),
            if settings.entry == settings.path {
                format!("give {} a `name` of its own", settings.path.display())
            } else {
                format!("rename {}", settings.entry.display())
            },
        ))
    }
}

fn read_draft(repo: &Repo, plan: &Path) -> Result<Draft> {
    if standalone::is_contract_file(plan) {
        return standalone::read(repo, plan);
    }
    let here = std::env::current_dir().unwrap_or_default();
    Ok(plan::read(
        plan.strip_prefix(here).unwrap_or(plan),
        &crate::agent::cli_names(),
    )?)
}

/// [`Plan::unmigrated`] at `commit`.
pub(crate) fn unmigrated(
    repo: &Repo,
    plan: &Plan,
    commit: &CommitId,
    done: impl Fn(&Unit) -> bool,
) -> Result<Vec<RepoPath>> {
    let tree = Snapshot {
        repo,
        commit: commit.clone(),
        files: OnceCell::new(),
    };
    let left = plan.unmigrated(&tree, done);
    tree.files.into_inner().transpose()?;
    Ok(left)
}

struct Snapshot<'a> {
    repo: &'a Repo,
    commit: CommitId,
    files: OnceCell<git::Result<Vec<RepoPath>>>,
}

impl Tree for Snapshot<'_> {
    fn commit(&self) -> &CommitId {
        &self.commit
    }

    fn files(&self) -> &[RepoPath] {
        self.files
            .get_or_init(|| self.repo.files(&self.commit))
            .as_deref()
            .unwrap_or_default()
    }

    fn read(&self, path: &RepoPath) -> Option<Vec<u8>> {
        self.repo.read_file(&self.commit, path).ok().flatten()
    }
}
