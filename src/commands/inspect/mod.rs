//! Gathers what `status`, `show`, `report` and the live view tell. Takes no lock and changes nothing.

mod diffs;
mod follow;
mod logs;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use follow::Follower;
pub use logs::LogReader;

use crate::disk;
use crate::git::Repo;
use crate::journal::{Journal, RunLock};
use crate::model::text::some_of;
use crate::model::{PlanName, Progress, Reason, State, UnitId};
use crate::plan::Plan;
use crate::report::{Board, History, Outline, PlanHistory, Terms, UnitDetails};
use crate::state::links::Links;
use crate::state::{
    Dirs, Error, Loaded, Located, Result, dirs, find_units, open_repository, opened_plan,
};
use crate::target::slices;

/// Where one plan's past is kept.
#[derive(Clone)]
pub struct Archive {
    pub repo: Arc<Repo>,
    pub name: PlanName,
    pub dirs: Dirs,
}

pub struct Inspection {
    pub archive: Archive,
    pub board: Board,
    /// None if the journal alone was read.
    pub plan: Option<Arc<Plan>>,
    pub plan_file: PathBuf,
    pub is_plan_broken: bool,
}

/// Reads the plan, the journal and the target's commits. The journal alone answers if the plan no longer
/// loads, and during a run, which goes by the plan as it read at its start.
///
/// `located` is what came of looking for `plan` from `dir`.
pub fn inspect(located: Result<Located>, dir: &Path, plan: Option<&Path>) -> Result<Inspection> {
    let ((archive, plan_file), located) = match located {
        Ok(located) => (
            (
                Archive::of(&located),
                located.draft.settings().entry.clone(),
            ),
            Ok(located),
        ),
        Err(error @ Error::Plan(_)) => match Archive::of_plan_file(dir, plan)? {
            Some(found) => (found, Err(error)),
            None => return Err(error),
        },
        Err(error) => return Err(error),
    };
    let (board, plan, is_plan_broken) = match archive
        .is_live()
        .then(|| archive.journaled())
        .transpose()?
        .flatten()
    {
        Some(board) => (board, None, false),
        None => match located.and_then(Located::load) {
            Ok(loaded) => (
                Board {
                    live: archive.is_live(),
                    slices: slices::as_they_stand(&loaded)?,
                    ..loaded.board()
                },
                Some(loaded.plan),
                false,
            ),
            Err(error @ Error::Plan(_)) => (archive.journaled()?.ok_or(error)?, None, true),
            Err(error) => return Err(error),
        },
    };
    Ok(Inspection {
        archive,
        board,
        plan,
        plan_file,
        is_plan_broken,
    })
}

impl Loaded {
    pub fn board(&self) -> Board {
        let mut units = Vec::with_capacity(self.progress.len());
        for (unit, progress) in self.plan.units.iter().zip(&self.progress) {
            let mut progress = progress.clone();
            if progress.is_outdated(&unit.hash) {
                let also = progress.reason.take().map(Box::new);
                progress.reason = Some(Reason::Outdated { also });
            }
            units.push((unit.id.clone(), progress));
        }
        if self
            .progress
            .iter()
            .any(|unit| unit.state == State::Blocked)
        {
            for (unit, reason) in Links::of(&self.plan).all_blockers(&self.plan, &self.progress) {
                units[unit].1.reason = Some(reason);
            }
        }
        let (name, target) = (
            self.plan.settings.name.clone(),
            self.target.branch.to_string(),
        );
        let is_own_base = self
            .target
            .base
            .as_ref()
            .is_some_and(|base| base.name == target);
        let is_in_place =
            is_own_base || self.repo.current_branch().as_ref() == Some(&self.target.branch);
        Board {
            held: self.target.held.as_ref().map(ToString::to_string),
            in_place_since: self.header.bases.first().filter(|_| is_in_place).cloned(),
            is_lock_stale: !self.bases_lost && self.plan.unlocked().next().is_some(),
            paused: self.header.paused.clone(),
            ..Board::new(name, target, self.header.usage, units)
        }
    }
}

impl Archive {
    pub fn of(located: &Located) -> Self {
        Self {
            repo: located.repo.clone(),
            name: located.draft.settings().name.clone(),
            dirs: located.dirs.clone(),
        }
    }

    /// Finds a plan whose file cannot say its name.
    fn of_plan_file(dir: &Path, plan: Option<&Path>) -> Result<Option<(Self, PathBuf)>> {
        let repo = open_repository(dir)?;
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let given = plan
            .map(PathBuf::from)
            .or_else(|| dirs::last_used(&repo, opened_plan(&repo).as_ref()).map(|(_, plan)| plan))
            .unwrap_or_else(|| "plan.toml".into());
        let meant = [dir, repo.root()].map(|from| real(from.join(&given)));
        for entry in disk::entries(&Dirs::journals(&repo)) {
            let header = Journal::open(&entry.path())?
                .map(|journal| journal.header())
                .transpose()?
                .flatten();
            let file = header.map(|header| real(repo.root().join(header.plan_file)));
            if let Some(file) = file.filter(|file| meant.contains(file)) {
                let name = PlanName::new(entry.file_name().to_string_lossy());
                return Ok(Some((
                    Self {
                        dirs: Dirs::new(&repo, &name)?,
                        repo,
                        name,
                    },
                    file,
                )));
            }
        }
        Ok(None)
    }

    pub fn is_live(&self) -> bool {
        RunLock::is_held(&self.dirs.journal)
    }

    fn journal(&self) -> Result<Option<Journal>> {
        Ok(Journal::open(&self.dirs.journal)?)
    }

    fn journaled(&self) -> Result<Option<Board>> {
        self.journal()?.map_or(Ok(None), |journal| {
            journal.consistently(|journal| self.board_in(journal))
        })
    }

    fn board_in(&self, journal: &Journal) -> Result<Option<Board>> {
        let Some(header) = journal.header()? else {
            return Ok(None);
        };
        let units = journal
            .units()?
            .into_iter()
            .filter_map(|(id, place, progress)| place.map(|_| (id, progress)));
        let board = Board::new(
            self.name.clone(),
            header.target,
            header.usage,
            units.collect(),
        );
        Ok(Some(Board {
            live: self.is_live(),
            paused: header.paused,
            slices: journal.publication()?.slices,
            ..board
        }))
    }

    /// `progress` stands in where the journal has no record of the unit, or is known to be behind.
    pub fn details(&self, id: &UnitId, progress: &Progress) -> Result<UnitDetails> {
        let (mut history, mut progress, mut activity) =
            (History::default(), progress.clone(), None);
        let live = self.is_live();
        if let Some(journal) = self.journal()? {
            journal
                .events_of(Some(id))?
                .iter()
                .for_each(|record| history.record(record));
            if live {
                progress = journal.unit(id)?.unwrap_or(progress);
                activity = journal.activity()?.remove(id);
            }
        }
        let last_failed = history.tries.iter().rfind(|one| one.failure.is_some());
        let denials = last_failed
            .and_then(|one| std::fs::read_to_string(self.dirs.logs.denials(id, one.number)).ok());
        Ok(UnitDetails {
            denials,
            id: id.clone(),
            progress,
            history,
            goal: None,
            live,
            activity,
        })
    }
}

impl Inspection {
    /// The one unit that `name` means.
    pub fn details(&self, name: &str) -> Result<UnitDetails> {
        let units = &self.board.units;
        let named = |matches: &dyn Fn(&str) -> bool| {
            (0..units.len())
                .filter(|&unit| matches(units[unit].0.as_str()))
                .collect::<Vec<_>>()
        };
        let found = match (&self.plan, named(&|id| id == name)) {
            (_, exact) if !exact.is_empty() => exact,
            (Some(plan), _) => find_units(plan, &[name.to_owned()])?,
            (None, _) => named(&|id| {
                id.split_once(':')
                    .is_some_and(|(contract, item)| [contract, item].contains(&name))
            }),
        };
        match found[..] {
            [unit] => {
                let goal = self.plan.as_ref().map(|plan| plan.units[unit].goal.clone());
                Ok(UnitDetails {
                    goal,
                    ..self.archive.details(&units[unit].0, &units[unit].1)?
                })
            }
            [] => Err(Error::refused(
                format!("the plan {} has no unit `{name}`", self.board.plan),
                "`fanout status --json` lists the units",
            )),
            _ => {
                let names = some_of(found.iter().map(|&unit| &units[unit].0), 3);
                Err(Error::refused(
                    format!("`{name}` means {} units", found.len()),
                    format!("name one of {names}"),
                ))
            }
        }
    }

    pub fn plan_history(&self) -> Result<PlanHistory> {
        let outline = self
            .plan
            .as_ref()
            .map(|plan| self.outline(plan))
            .unwrap_or_default();
        let records = self
            .archive
            .journal()?
            .map(|journal| journal.events_after(0))
            .transpose()?
            .unwrap_or_default();
        Ok(PlanHistory::new(
            self.board.clone(),
            outline,
            records.into_iter().map(|(_, record)| record),
        ))
    }

    /// During a run, the plan may have been edited since the board was made.
    fn outline(&self, plan: &Plan) -> Outline {
        let terms = plan.units.iter().map(|unit| {
            (
                unit.id.clone(),
                Terms {
                    contract: unit.contract.clone(),
                    goal: unit.goal.clone(),
                    text: unit.text(),
                },
            )
        });
        let is_same_plan = plan.units.iter().map(|unit| &unit.id).eq(self
            .board
            .units
            .iter()
            .map(|(id, _)| id));
        let edges = plan
            .graph
            .edges()
            .filter(|_| is_same_plan)
            .map(|edge| (edge.first, edge.then));
        Outline {
            terms: terms.collect(),
            edges: edges.collect(),
            checks: plan.settings.checks.clone(),
        }
    }
}
