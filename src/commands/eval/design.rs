//! Works out an eval's trials, and makes a plan with one unit for each.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::Options;
use super::files::{Places, VariantFiles, is_within};
use super::subjects::{self, Subject};
use crate::agent::prompt::Context;
use crate::model::evaluation::VariantAgenda;
use crate::model::text::{digest, some_of};
use crate::model::{AgentName, AgentSpec, Reviewer, SandboxMode, UnitId, VariantName};
use crate::plan::{Plan, Unit, Variant};
use crate::run::spec;
use crate::state::context;
use crate::state::{Error, Loaded, Result};

pub struct Design {
    pub subjects: Vec<Subject>,
    pub variants: Vec<PreparedVariant>,
    /// In the order in which they start.
    pub trials: Vec<Trial>,
    /// The user's checkouts, which a worker can read if the plan lies there.
    pub checkouts: Vec<PathBuf>,
    pub notes: Vec<String>,
}

pub struct PreparedVariant {
    pub keys: Variant,
    pub context: Context,
    pub files: VariantFiles,
}

/// One attempt at one unit under one variant.
pub struct Trial {
    /// Positions in the design.
    pub subject: usize,
    pub variant: usize,
    /// From 1.
    pub number: u32,
}

const MOST_TRIALS: usize = 100_000;

impl Design {
    pub fn new(loaded: &Loaded, options: &Options) -> Result<Self> {
        let Loaded { repo, plan, .. } = loaded;
        let (subjects, notes) = subjects::choose(loaded, &options.only, options.sample)?;
        let trees = subjects.iter().map(|subject| repo.tree_of(&subject.start));
        let trees = Vec::from_iter(trees.collect::<crate::git::Result<HashSet<_>>>()?);
        let places = Places::new(&plan.settings);
        let mut variants = Vec::new();
        for keys in chosen_variants(plan, &options.variants)? {
            let files = keys.context.as_ref().unwrap_or(&plan.settings.context);
            let mut context =
                context::read_context(repo, &plan.settings, files, &loaded.target.tip)?;
            let files = VariantFiles::new(repo, &keys, &places, &trees)?;
            files.apply_to_context(repo, &mut context)?;
            let variant = PreparedVariant {
                keys,
                context,
                files,
            };
            variant.refuse_what_cannot_work(plan, &subjects)?;
            variants.push(variant);
        }
        let checkouts = repo.user_worktrees()?.into_iter().map(|it| it.path);
        Ok(Self {
            trials: interleaved(subjects.len(), variants.len(), options.trials)?,
            checkouts: checkouts.collect(),
            subjects,
            variants,
            notes,
        })
    }

    /// A plan with one unit for each trial, in their order.
    ///
    /// A trial's id stands for all that could change its result, so the journal has the trials that an earlier eval
    /// has paid for and no others. It does not show the variant's name, since a reviewer can see it in git.
    pub fn plan(&self, loaded: &Loaded, jobs: Option<usize>) -> Result<Plan> {
        let Loaded {
            repo,
            plan,
            progress,
            ..
        } = loaded;
        let settings = &plan.settings;
        let roles = spec::spec(repo, plan, progress, &vec![true; progress.len()], 1).units;
        let reviewers_context =
            context::read_context(repo, settings, &settings.context, &loaded.target.tip)?;
        let held_out = settings.held_out.as_ref().map(|it| &it.version);
        let common = json!([
            settings.setup,
            settings.copy,
            settings.shared,
            held_out,
            reviewers_context
        ]);
        let versions: Vec<_> = self.variants.iter().map(|it| it.version(&common)).collect();
        let agent = |name: &AgentName| settings.agents.get(name).map(behaviour);

        let mut units = Vec::new();
        for trial in &self.trials {
            let (subject, variant) = (&self.subjects[trial.subject], &self.variants[trial.variant]);
            let (unit, roles) = (&plan.units[subject.unit], &roles[subject.unit]);
            let worker = variant.keys.worker.as_ref().or(roles.workers.first());
            let reviewers = roles.reviewers.iter().map(|reviewer| match reviewer {
                Reviewer::Agent(name) => agent(name),
                Reviewer::Human => None,
            });
            let facts = json!([
                versions[trial.variant],
                trial.number,
                unit.hash,
                &*unit.context,
                unit.timeout,
                repo.tree_of(&subject.start)?.to_string(),
                worker.and_then(agent),
                reviewers.collect::<Vec<_>>(),
            ]);
            let mut unit = unit.clone();
            let id = UnitId::new(format!("{}#{}", unit.id, digest(facts.to_string(), 12)));
            unit.trial_of = Some(std::mem::replace(&mut unit.id, id));
            unit.worker = Vec::from_iter(worker.cloned());
            unit.reviewer.clone_from(&roles.reviewers);
            unit.attempts = 1;
            unit.codemod = None;
            units.push(unit);
        }
        let mut trials = plan.with_independent_units(units);
        trials.settings.name = settings.name.of_eval();
        trials.settings.jobs = jobs.unwrap_or(settings.jobs);
        trials.settings.engine = None;
        Ok(trials)
    }

    /// `units` are those of [`Self::plan`].
    pub fn describe_variants(&self, units: &[Unit]) -> Vec<VariantAgenda> {
        let describe = |(index, variant): (usize, &PreparedVariant)| {
            let own = self.trials.iter().zip(units);
            let own = own.filter(|(trial, _)| trial.variant == index);
            let workers: BTreeSet<_> = own.flat_map(|(_, unit)| &unit.worker).collect();
            VariantAgenda {
                name: variant.keys.name.clone(),
                workers: workers.into_iter().cloned().collect(),
                context: variant.keys.context.clone(),
                removed: variant.files.removed.clone(),
                replaced: variant.files.replaced.clone(),
                hidden: variant.files.hidden.clone(),
            }
        };
        self.variants.iter().enumerate().map(describe).collect()
    }
}

impl PreparedVariant {
    fn version(&self, common: &Value) -> String {
        let files = &self.files;
        let added = files.added.iter();
        let added = added.map(|file| (&file.path, file.new.map(|it| it.to_string())));
        let hidden = files.hidden.iter().map(|path| path.to_string_lossy());
        let facts = json!([
            common,
            self.keys.name,
            self.context,
            files.removed,
            added.collect::<Vec<_>>(),
            hidden.collect::<BTreeSet<_>>(),
        ]);
        digest(facts.to_string(), 32)
    }

    fn refuse_what_cannot_work(&self, plan: &Plan, subjects: &[Subject]) -> Result<()> {
        let (name, files) = (&self.keys.name, &self.files);
        if let Some(path) = files.hidden.first()
            && plan.settings.sandbox.mode == SandboxMode::Off
        {
            return Err(Error::refused(
                format!(
                    "with sandbox `off`, the variant {name} cannot hide {}",
                    path.display()
                ),
                "use another `sandbox.mode`",
            ));
        }
        for copied in &plan.settings.copy {
            if files.covers(copied) || files.paths().any(|path| is_within(path, copied)) {
                return Err(Error::refused(
                    format!("the variant {name} changes files that `copy` brings in with {copied}"),
                    "take it out of `copy`, and add it with `replace` to the variants that should have it",
                ));
            }
        }
        for unit in subjects.iter().map(|subject| &plan.units[subject.unit]) {
            if let Some(output) = unit.named_outputs().find(|output| files.covers(output)) {
                return Err(Error::refused(
                    format!(
                        "{} must change {output}, which the variant {name} removes or replaces",
                        unit.id
                    ),
                    "leave that unit out, with --only",
                ));
            }
        }
        Ok(())
    }
}

/// What decides how an agent works and what it costs.
fn behaviour(agent: &AgentSpec) -> Value {
    let AgentSpec {
        kind,
        model,
        effort,
        args,
        env,
        prices,
        definition,
        ..
    } = agent;
    json!([kind, model, effort, args, env, prices, definition])
}

fn chosen_variants(plan: &Plan, names: &[String]) -> Result<Vec<Variant>> {
    let mut variants = plan.settings.variants.clone();
    if variants.is_empty() {
        variants.push(Variant::unchanged(VariantName::new("plan")));
    }
    for name in names {
        require_variant(variants.iter().map(|it| &it.name), name)?;
    }
    variants.retain(|it| names.is_empty() || names.iter().any(|name| name == it.name.as_str()));
    Ok(variants)
}

pub fn require_variant<'a>(known: impl Iterator<Item = &'a VariantName>, name: &str) -> Result<()> {
    let known: Vec<_> = known.map(VariantName::as_str).collect();
    if known.contains(&name) {
        return Ok(());
    }
    Err(Error::refused(
        format!("there is no variant `{name}` to run"),
        format!("use one of {}", some_of(known, 20)),
    ))
}

/// Round by round and unit by unit, so that a slow hour or an early stop hits all variants alike. The variants take
/// turns to go first, since the first fills the provider's cache for the rest.
fn interleaved(subjects: usize, variants: usize, rounds: u32) -> Result<Vec<Trial>> {
    let total = (subjects * variants).saturating_mul(rounds as usize);
    if total > MOST_TRIALS {
        return Err(Error::refused(
            format!("that would be {total} trials, and the ceiling is {MOST_TRIALS}"),
            "try fewer units, with --sample",
        ));
    }
    let mut trials = Vec::with_capacity(total);
    for number in 1..=rounds {
        for subject in 0..subjects {
            let first = subject + number as usize - 1;
            trials.extend((first..first + variants).map(|turn| Trial {
                subject,
                variant: turn % variants,
                number,
            }));
        }
    }
    Ok(trials)
}
