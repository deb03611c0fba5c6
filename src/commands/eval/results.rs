//! Reads the finished trials from the journal, and sums them up.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::design::Design;
use super::statistics::{self, excludes_zero, mean};
use crate::agent::Cli;
use crate::journal::Journal;
use crate::model::evaluation::{
    Comparison, Evaluation, Rate, SkillResult, SkillUse, TrialResult, VariantResult,
};
use crate::model::{
    Cause, Event, PlanName, Stage, StageEnded, StageResult, UnitId, Usage, VariantName,
};
use crate::state::{Loaded, Result};

/// Some trials of one variant.
struct Trials<'a> {
    variant: &'a VariantName,
    by_unit: BTreeMap<&'a UnitId, Vec<&'a TrialResult>>,
}

/// `loaded` has one unit for each of the design's trials.
pub fn evaluate(plan: PlanName, design: &Design, loaded: &Loaded) -> Result<Evaluation> {
    let trials = finished_trials(design, loaded)?;
    let names = design.variants.iter().map(|variant| &variant.keys.name);
    let by_variant: Vec<_> = names.map(|name| Trials::of(name, &trials)).collect();
    let mut comparisons = Vec::new();
    for (index, a) in by_variant.iter().enumerate() {
        comparisons.extend(by_variant[index + 1..].iter().map(|b| a.compare(b)));
    }
    let mut unrelated = BTreeSet::new();
    for (trial, unit) in design.trials.iter().zip(&loaded.plan.units) {
        let is_unrelated = design.subjects[trial.subject].is_unrelated;
        unrelated.extend(unit.trial_of.as_ref().filter(|_| is_unrelated));
    }
    Ok(Evaluation {
        plan,
        variants: by_variant.iter().map(Trials::result).collect(),
        comparisons,
        skills: skills(design, &by_variant, &unrelated),
        unfinished: design.trials.len() - trials.len(),
        spent: loaded.header.usage,
        trials,
    })
}

fn finished_trials(design: &Design, loaded: &Loaded) -> Result<Vec<TrialResult>> {
    let Loaded { plan, progress, .. } = loaded;
    // A stage that a provider or an interrupt cut short says nothing about the variant.
    let mut stages = vec![Vec::new(); progress.len()];
    if let Some(journal) = Journal::open(&loaded.dirs.journal)? {
        journal.each_event_named("stage_ended", |record| {
            if let Event::StageEnded(ended) = record.event
                && let Some(trial) = plan.find(ended.unit.as_str())
                && ended.result != StageResult::Void
            {
                stages[trial].push(ended);
            }
        })?;
    }

    let mut finished = Vec::new();
    for (index, trial) in design.trials.iter().enumerate() {
        let (unit, progress) = (&plan.units[index], &progress[index]);
        let stages = stages[index].iter().filter(|it| it.r#try == progress.tries);
        let stages: Vec<&StageEnded> = stages.collect();
        let work = stages.iter().find(|it| it.stage == Stage::Work);
        let Some(work) = work.filter(|_| !progress.state.is_open()) else {
            continue;
        };
        let mut usage = Usage::default();
        let mut millis = 0;
        for stage in &stages {
            usage += stage.usage.unwrap_or_default();
            millis += stage
                .child_millis
                .saturating_sub(stage.setup_millis.unwrap_or(0));
        }
        let worker = work
            .agent
            .as_ref()
            .and_then(|it| plan.settings.agents.get(it));
        let is_check =
            |it: &&StageEnded| it.stage == Stage::Check && it.result == StageResult::Passed;
        let log = loaded
            .dirs
            .logs
            .stage(&unit.id, progress.tries, Stage::Work);
        finished.push(TrialResult {
            unit: unit.trial_of.clone().unwrap_or(unit.id.clone()),
            variant: design.variants[trial.variant].keys.name.clone(),
            number: trial.number,
            passed_stage_a: stages.iter().any(is_check),
            passed: progress.state.is_done(),
            failure: progress.failure.clone(),
            usage,
            worker_tokens: work.usage.unwrap_or_default().tokens(),
            seconds: millis as f64 / 1000.0,
            skills: worker.and_then(Cli::of).map(|_| work.skills.clone()),
            change: work.change.clone(),
            log: log.display().to_string(),
        });
    }
    Ok(finished)
}

/// For each skill that some variant removes or replaces, each variant that has it.
fn skills(design: &Design, trials: &[Trials], unrelated: &BTreeSet<&UnitId>) -> Vec<SkillResult> {
    let variants = &design.variants;
    let changed = variants.iter().flat_map(|it| &it.files.changed_skills);
    let mut results = Vec::new();
    for skill in changed.collect::<BTreeSet<_>>() {
        let (with, without): (Vec<_>, Vec<_>) =
            (0..variants.len()).partition(|&index| variants[index].files.skills.contains(skill));
        for index in with {
            // Only beside the same worker and context is a difference the skill's.
            let own = &variants[index].keys;
            let is_alike = |other: &&usize| {
                let other = &variants[**other].keys;
                other.worker == own.worker && other.context == own.context
            };
            let without = without.iter().find(is_alike).map(|&other| &trials[other]);
            let use_on = |are_unrelated: bool| {
                let is_wanted = |unit: &UnitId| unrelated.contains(unit) == are_unrelated;
                trials[index].only(is_wanted).use_of(skill, without)
            };
            results.push(SkillResult {
                name: skill.clone(),
                variant: own.name.clone(),
                without: without.map(|trials| trials.variant.clone()),
                related: use_on(false),
                unrelated: Some(use_on(true)).filter(|it| it.trials > 0),
            });
        }
    }
    results
}

impl<'a> Trials<'a> {
    fn of(variant: &'a VariantName, all: &'a [TrialResult]) -> Self {
        let mut by_unit = BTreeMap::<_, Vec<_>>::new();
        for trial in all.iter().filter(|trial| trial.variant == *variant) {
            by_unit.entry(&trial.unit).or_default().push(trial);
        }
        Self { variant, by_unit }
    }

    fn only(&self, is_wanted: impl Fn(&UnitId) -> bool) -> Self {
        let mut by_unit = self.by_unit.clone();
        by_unit.retain(|unit, _| is_wanted(unit));
        Self { by_unit, ..*self }
    }

    fn all(&self) -> impl Iterator<Item = &'a TrialResult> {
        self.by_unit.values().flatten().copied()
    }

    fn result(&self) -> VariantResult {
        let mut usage = Usage::default();
        let mut skills = BTreeMap::new();
        let mut causes = IndexMap::<_, usize>::new();
        for trial in self.all() {
            usage += trial.usage;
            for skill in trial.skills.iter().flatten() {
                *skills.entry(skill.clone()).or_default() += 1;
            }
            if let Some(failure) = &trial.failure {
                *causes.entry(Cause::of(failure)).or_default() += 1;
            }
        }
        let overall = self.rate(|trial| Some(trial.passed));
        let cost_usd = usage.cost_complete().then_some(usage.cost_usd);
        let always_passed = |trials: &&Vec<&TrialResult>| trials.iter().all(|it| it.passed);
        let commonest = causes.into_iter().max_by_key(|(_, count)| *count);
        VariantResult {
            name: self.variant.clone(),
            overall,
            stage_a: self.rate(|trial| Some(trial.passed_stage_a)),
            review: self.rate(|trial| trial.passed_stage_a.then_some(trial.passed)),
            units: self.by_unit.len(),
            units_always_passed: self.by_unit.values().filter(always_passed).count(),
            cost_usd,
            tokens: usage.tokens(),
            seconds: self.all().fold(0.0, |sum, trial| sum + trial.seconds),
            cost_per_pass: (cost_usd.filter(|_| overall.passed > 0))
                .map(|cost| cost / overall.passed as f64),
            skills,
            commonest_failure: commonest.map(|(cause, count)| (cause.to_string(), count)),
        }
    }

    /// `verdict` is none for a trial that does not count.
    fn rate(&self, verdict: impl Fn(&TrialResult) -> Option<bool>) -> Rate {
        let (mut trials, mut passed, mut shares) = (0, 0, Vec::new());
        for of_unit in self.by_unit.values() {
            let verdicts: Vec<_> = of_unit.iter().filter_map(|it| verdict(it)).collect();
            let passes = verdicts.iter().filter(|has_passed| **has_passed).count();
            trials += verdicts.len();
            passed += passes;
            shares.extend((!verdicts.is_empty()).then(|| passes as f64 / verdicts.len() as f64));
        }
        let pass_rate = (trials > 0).then(|| passed as f64 / trials as f64);
        let [low, high] = statistics::rate(&shares);
        // The interval weighs all units alike, and the rate all trials.
        let rate = pass_rate.unwrap_or(low);
        Rate {
            trials,
            passed,
            pass_rate,
            interval: [low.min(rate), high.max(rate)],
        }
    }

    /// For each unit that both have tried: its mean `value` here, less that in `other`.
    fn differences(&self, other: &Self, value: impl Fn(&TrialResult) -> f64) -> Vec<f64> {
        let mean_of =
            |trials: &[&TrialResult]| mean(&Vec::from_iter(trials.iter().map(|it| value(it))));
        let pairs = self.by_unit.iter();
        let pairs = pairs.filter_map(|(unit, own)| Some((own, other.by_unit.get(unit)?)));
        pairs
            .map(|(own, others)| mean_of(own) - mean_of(others))
            .collect()
    }

    fn compare(&self, other: &Self) -> Comparison {
        let differences = self.differences(other, |trial| f64::from(trial.passed));
        let (difference, interval) = (mean(&differences), statistics::difference(&differences));
        let ahead = if difference > 0.0 { self } else { other };
        let is_clear = excludes_zero(interval);
        Comparison {
            a: self.variant.clone(),
            b: other.variant.clone(),
            units: differences.len(),
            difference,
            interval,
            better: is_clear.then(|| ahead.variant.clone()),
            units_needed: statistics::units_needed(&differences).filter(|_| !is_clear),
        }
    }

    fn use_of(&self, skill: &String, without: Option<&Self>) -> SkillUse {
        let has_loaded =
            |trial: &TrialResult| Some(usize::from(trial.skills.as_ref()?.contains(skill)));
        let loaded: Option<usize> = self.all().map(has_loaded).sum();
        let tokens = without.map(|other| self.differences(other, |it| it.worker_tokens as f64));
        let tokens = tokens.filter(|tokens| loaded.is_some() && !tokens.is_empty());
        SkillUse {
            trials: self.all().count(),
            loaded,
            token_overhead: tokens.map(|tokens| mean(&tokens)),
            comparison: without.map(|other| self.compare(other)),
        }
    }
}
