//! Runs a trial's worker among its variant's files, and hands back a change that holds none of them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::design::{Design, Trial};
use super::files::VariantFiles;
use crate::checks::Check;
use crate::executor::{self, Executor, Returned};
use crate::model::{Change, CommitId, Failure, ScopeFault, Violation};
use crate::plan::Plan;
use crate::stages::{self, Assignment, StageContext, WorkEnding, WorkRequest, Worked};
use crate::workspace::Workspace;

pub struct TrialExecutor {
    design: Arc<Design>,
    /// Has one unit for each trial.
    plan: Arc<Plan>,
    /// For each start and variant, the commit that a worker is given.
    commits: Mutex<HashMap<(CommitId, usize), CommitId>>,
}

impl TrialExecutor {
    pub fn new(design: Arc<Design>, plan: Arc<Plan>) -> Self {
        Self {
            design,
            plan,
            commits: Mutex::default(),
        }
    }

    /// If so, no worker gets the history, which holds what a variant removes. That keeps the variants alike.
    fn changes_files(&self) -> bool {
        let mut variants = self.design.variants.iter();
        variants.any(|variant| variant.files.paths().next().is_some())
    }

    fn workers_commit(&self, context: &StageContext, trial: &Trial) -> stages::Result<CommitId> {
        let start = &self.design.subjects[trial.subject].start;
        if !self.changes_files() {
            return Ok(start.clone());
        }
        let mut commits = self.commits.lock();
        let key = (start.clone(), trial.variant);
        if let Some(commit) = commits.get(&key) {
            return Ok(commit.clone());
        }
        let (repo, files) = (&context.repo, &self.design.variants[trial.variant].files);
        let tree = files.applied_to(repo, repo.tree_of(start)?)?;
        let commit = repo.commit(tree, &[], "The project\n")?;
        stages::pin(repo, &context.settings.plan, &commit)?;
        commits.insert(key, commit.clone());
        Ok(commit)
    }

    fn request_for(&self, trial: &Trial, request: &WorkRequest, target: CommitId) -> WorkRequest {
        let subject = &self.design.subjects[trial.subject];
        let variant = &self.design.variants[trial.variant];
        let mut request = WorkRequest {
            target,
            context: Some(variant.context.clone()),
            // The target has a landed unit's solution.
            hides_refs: subject.has_landed || self.changes_files(),
            // A trial that was cut short starts afresh.
            previous: None,
            ..request.clone()
        };
        request.briefing.dependencies = subject.dependencies.clone();
        request.briefing.has_more_dependencies = subject.has_more_dependencies;

        let agent = &mut request.agent;
        let number = trial.number.to_string();
        agent.env.insert("FANOUT_TRIAL".to_owned(), number);
        agent.hidden = variant.files.hidden.clone();
        for checkout in &self.design.checkouts {
            let originals = variant.files.paths().map(|it| checkout.join(it.as_path()));
            agent.hidden.extend(originals.filter(|it| !it.is_symlink()));
        }
        request
    }
}

impl Executor for TrialExecutor {
    fn is_local(&self) -> bool {
        true
    }

    fn work(
        &self,
        workspace: &mut Workspace,
        request: &WorkRequest,
        _stage_a: &[Check],
        on_activity: &(dyn Fn(&str) + Sync),
    ) -> executor::Result<Returned> {
        let context = workspace.context.clone();
        let index = self.plan.find(request.task.unit.as_str());
        let trial = &self.design.trials[index.ok_or(stages::Error::Cancelled)?];
        let request = self.request_for(trial, request, self.workers_commit(&context, trial)?);
        let mut worked = stages::work(workspace, &request, on_activity)?;

        let start = &self.design.subjects[trial.subject].start;
        let files = &self.design.variants[trial.variant].files;
        move_to_start(&context, &request.task, &mut worked, start, files)?;
        Ok(Returned { worked, host: None })
    }
}

/// Makes the worker's change to the real commit, so that Stage A and the reviewer see nothing of the variant.
fn move_to_start(
    context: &StageContext,
    task: &Assignment,
    worked: &mut Worked,
    start: &CommitId,
    files: &VariantFiles,
) -> stages::Result<()> {
    let Some(Change { base, commit }) = worked.change.as_ref().filter(|it| it.base != *start)
    else {
        return Ok(());
    };
    let StageContext { repo, settings, .. } = context;
    let mut changes = repo.changes(base, commit)?;
    let to_variant = changes.extract_if(.., |change| files.covers(&change.path));
    let violations = Vec::from_iter(to_variant.map(|change| Violation {
        path: change.path,
        fault: ScopeFault::Forbidden,
    }));
    if !violations.is_empty() && matches!(worked.ending, WorkEnding::Finished) {
        worked.ending = WorkEnding::Failed(Failure::Scope { violations });
    }
    let tree = repo.apply(repo.tree_of(start)?, &changes)?;
    let moved = stages::keep(repo, &settings.plan, &task.unit, task.r#try, start, tree)?;
    worked.change = Some(moved);
    Ok(())
}
