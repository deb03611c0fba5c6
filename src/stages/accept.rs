//! The half of Stage A that runs commands.

use std::time::Instant;

use super::{Assignment, Error, Result, finished};
use crate::checks::{Check, Options, Stop, run_checks};
use crate::model::text::{one_line, some_of};
use crate::model::{Change, Failure, Shell, Stage};
use crate::workspace::Workspace;

/// Runs `checks` on the change. `last_failure` is why the unit's last attempt failed.
pub fn accept(
    workspace: &mut Workspace,
    task: &Assignment,
    change: &Change,
    checks: &[Check],
    last_failure: Option<&Failure>,
    on_activity: &(dyn Fn(&str) + Sync),
) -> Result<Option<Failure>> {
    let context = workspace.context.clone();
    finished::forget(context.pool.folder(), &task.unit);
    let ignored = context
        .ignored
        .lock()
        .remove(&change.commit)
        .unwrap_or_default();
    let suspected = match last_failure {
        Some(Failure::Acceptance { failed } | Failure::Gate { failed, .. }) => {
            vec![failed.command.clone()]
        }
        _ => Vec::new(),
    };
    let options = Options {
        runs_to_fail: 2,
        is_stage_a: true,
        stop: Stop::Everything,
        base: Some(&change.base),
        suspected: &suspected,
        log: Some(&context.logs.stage(&task.unit, task.r#try, Stage::Check)),
        on_start: &|command: &Shell| on_activity(&one_line(command.as_str(), 200)),
        ..Options::default()
    };
    let waiting = Instant::now();
    let _first_build = context.first_build.take_or_wait(&workspace.cancel)?;
    workspace.child_time += waiting.elapsed();
    let mut failed = match run_checks(workspace, &change.commit, checks, options) {
        Ok(results) => match results.0.iter().find_map(|outcome| outcome.failure()) {
            Some(failed) => failed.clone(),
            None => return Ok(None),
        },
        Err(Error::Setup(failed)) => *failed,
        Err(error) => return Err(error),
    };
    if !ignored.is_empty() {
        let note = format!(
            "The worker left {} within its Outputs, but git ignores that, so the command ran without it. \
             A file that is needed must lie where no ignore rule matches, or be named exactly in Outputs.",
            context.sandbox.mask(&some_of(ignored, 10))
        );
        failed.hint = Some(
            failed
                .hint
                .map_or(note.clone(), |hint| format!("{hint} {note}")),
        );
    }
    Ok(Some(Failure::Acceptance { failed }))
}
