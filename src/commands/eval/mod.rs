//! `fanout eval`: tries units under each variant, several times, and merges nothing.
//!
//! Each trial becomes a unit of a plan of its own, which has its own journal, worktrees and refs.

mod design;
mod executor;
mod files;
mod results;
mod statistics;
mod subjects;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use design::Design;
use executor::TrialExecutor;

use crate::disk;
use crate::git::worktree::files::remove;
use crate::journal::{Header, Journal, RunLock};
use crate::model::evaluation::{Agenda, Evaluation};
use crate::model::text::excerpt;
use crate::model::{Outcome, PlanName, Progress, Record, Reviewer};
use crate::run::{recover, trials};
use crate::sandbox;
use crate::state::{Dirs, Error, Loaded, Located, Result};

const MOST_BYTES_OF_A_DIFF: usize = 200 << 10;
const MOST_BYTES_OF_ALL_DIFFS: usize = 30 << 20;

pub struct Options {
    /// For each unit under each variant.
    pub trials: u32,
    pub only: Vec<String>,
    pub sample: Option<usize>,
    /// All of the plan's, if empty.
    pub variants: Vec<String>,
    pub jobs: Option<usize>,
    /// Whether to forget the trials of earlier evals, and what they spent.
    pub fresh: bool,
}

/// An eval that is ready to start.
pub struct Eval {
    plan: PlanName,
    design: Arc<Design>,
    /// The plan of the trials, and where each stands.
    trials: Loaded,
    options: Options,
    notes: Vec<String>,
    _lock: RunLock,
}

impl Eval {
    /// Starts no agent, and changes no trial.
    pub fn prepare(located: Located, options: Options) -> Result<Self> {
        if sandbox::nested() {
            return Err(Error::refused(
                "fanout cannot run an eval from inside one of its own agents or checks",
                "do the contract's work directly",
            ));
        }
        let loaded = located.load()?;
        let name = loaded.plan.settings.name.clone();
        let design = Design::new(&loaded, &options)?;
        let mut notes = design.notes.clone();
        notes.extend(differences_from_a_run(&loaded, &design));
        notes.extend(loaded.plan.warnings.iter().cloned());

        let plan = design.plan(&loaded, options.jobs)?;
        let dirs = Dirs::new(&loaded.repo, &plan.settings.name)?;
        let lock = RunLock::take(&dirs.journal)?.ok_or_else(|| {
            Error::refused(
                format!("another eval of the plan {name} is under way"),
                "wait for it, or stop it first",
            )
        })?;
        let (mut header, mut saved) = (Header::default(), HashMap::new());
        if let Some(journal) = Journal::open(&dirs.journal)?.filter(|_| !options.fresh) {
            header = journal.header()?.unwrap_or_default();
            saved.extend(journal.units()?.into_iter().map(|(id, _, it)| (id, it)));
        }
        let progress = plan.units.iter().map(|trial| {
            let new = || Progress::new(trial.hash.clone());
            saved.remove(&trial.id).unwrap_or_else(new)
        });
        let trials = Loaded {
            progress: progress.collect(),
            plan: Arc::new(plan),
            dirs,
            header,
            saved: Default::default(),
            ..loaded
        };
        notes.extend(trials::preflight(&trials)?);
        Ok(Self {
            plan: name,
            design: Arc::new(design),
            trials,
            options,
            notes,
            _lock: lock,
        })
    }

    pub fn require_variant(&self, name: &str) -> Result<()> {
        design::require_variant(self.design.variants.iter().map(|it| &it.keys.name), name)
    }

    pub fn agenda(&self) -> Agenda {
        let Loaded { plan, progress, .. } = &self.trials;
        let first_round = plan.units.iter().zip(&self.design.trials);
        let once_each = first_round.filter(|(_, trial)| trial.number == 1 && trial.variant == 0);
        let reviewers = plan.units.iter().flat_map(|unit| &unit.reviewer);
        let reviewers = reviewers.filter_map(|reviewer| match reviewer {
            Reviewer::Agent(name) => Some(name.clone()),
            Reviewer::Human => None,
        });
        Agenda {
            plan: self.plan.clone(),
            units: once_each
                .filter_map(|(it, _)| it.trial_of.clone())
                .collect(),
            variants: self.design.describe_variants(&plan.units),
            reviewers: Vec::from_iter(reviewers.collect::<BTreeSet<_>>()),
            trials_each: self.options.trials,
            done: progress.iter().filter(|it| !it.state.is_open()).count(),
            notes: self.notes.clone(),
        }
    }

    /// `observe` is given each event, with the name of the trial that it is about.
    pub fn run(&mut self, observe: &mut dyn FnMut(&Record, Option<String>)) -> Result<Outcome> {
        let Loaded {
            repo,
            plan,
            dirs,
            header,
            ..
        } = &mut self.trials;
        let salvaged = recover::keep_edits(repo, &plan.settings.name, dirs, None)?;
        if self.options.fresh {
            let stored = disk::entries(&dirs.journal).map(|entry| entry.path());
            for path in stored.filter(|path| *path != RunLock::file(&dirs.journal)) {
                remove(&path)?;
            }
        } else {
            salvaged.iter().for_each(|it| header.usage += it.usage());
        }

        let (design, plan) = (self.design.clone(), plan.clone());
        let executor = Arc::new(TrialExecutor::new(design.clone(), plan.clone()));
        let name = |record: &Record| {
            let index = plan.find(record.event.unit()?.as_str())?;
            let (unit, trial) = (plan.units[index].trial_of.as_ref()?, &design.trials[index]);
            let variant = &design.variants[trial.variant].keys.name;
            Some(format!("{unit} ({variant}, trial {})", trial.number))
        };
        trials::run(&mut self.trials, executor, &mut |it| observe(it, name(it)))
    }

    pub fn evaluate(&self) -> Result<Evaluation> {
        results::evaluate(self.plan.clone(), &self.design, &self.trials)
    }

    /// One for each of the evaluation's trials. Cuts are marked.
    pub fn diffs(&self, evaluation: &Evaluation) -> Vec<String> {
        let share = MOST_BYTES_OF_ALL_DIFFS / evaluation.trials.len().max(1);
        let diffs = evaluation.trials.iter().map(|trial| {
            let Some(change) = trial.change.as_ref().filter(|change| !change.is_empty()) else {
                return String::new();
            };
            if trial
                .failure
                .as_ref()
                .is_some_and(|it| it.may_hide_secret())
            {
                return "The change is left out, since it may hold a secret.".to_owned();
            }
            match self.trials.repo.diff(&change.base, &change.commit) {
                Ok(diff) => excerpt(
                    &String::from_utf8_lossy(&diff),
                    share.min(MOST_BYTES_OF_A_DIFF),
                ),
                Err(error) => format!("The change cannot be read: {error}"),
            }
        });
        diffs.collect()
    }
}

/// The parts of the plan that trials leave out.
fn differences_from_a_run(loaded: &Loaded, design: &Design) -> Vec<String> {
    let units = || design.subjects.iter().map(|it| &loaded.plan.units[it.unit]);
    let notes = [
        (
            units().any(|unit| unit.reviewer.contains(&Reviewer::Human)),
            "no person reviews a trial",
        ),
        (
            units().any(|unit| unit.codemod.is_some()),
            "a trial runs no codemod",
        ),
        (
            loaded.plan.settings.engine.is_some(),
            "trials run on this machine, and not on the hosts of [engine]",
        ),
    ];
    let notes = notes.into_iter().filter(|(applies, _)| *applies);
    notes.map(|(_, note)| note.to_owned()).collect()
}
