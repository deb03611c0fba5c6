//! What a worker is given before it starts: its prompt, and the files that the prompt names.

use super::{Result, WorkRequest};
use crate::agent::prompt::{self, LastAttempt};
use crate::model::Failure;
use crate::model::text::excerpt;
use crate::workspace::Workspace;

/// Writes the last attempt's patch and evidence where the worker can read them, and returns its prompt.
/// `is_applied` tells whether that patch is in the worker's tree.
pub(super) fn brief(
    workspace: &mut Workspace,
    request: &WorkRequest,
    is_applied: bool,
    env: &mut Vec<(std::ffi::OsString, std::ffi::OsString)>,
) -> Result<String> {
    const MOST_EVIDENCE: usize = 4 << 20;
    let context = workspace.context.clone();
    workspace.empty_inbox()?;
    let previous = request
        .previous
        .as_ref()
        .filter(|change| context.repo.has_commit(&change.commit));
    let patch = previous
        .map(|change| context.patch_without_leaks(change))
        .transpose()?;
    let landed = request
        .landed
        .as_ref()
        .map(|change| context.patch_without_leaks(change));
    let landed = landed.transpose()?;
    let landed_file = landed
        .as_ref()
        .map(|patch| workspace.deliver("landed.patch", patch));
    let landed_file = landed_file.transpose()?;
    let patch = patch
        .or(landed)
        .or(request.failure.as_ref().map(|_| Vec::new()));
    let patch_file = patch
        .as_ref()
        .map(|patch| workspace.deliver("previous.patch", patch))
        .transpose()?;
    env.extend(
        patch_file
            .clone()
            .map(|file| ("FANOUT_PREVIOUS".into(), file.into())),
    );

    let evidence = request.failure.as_ref().map(|failure| {
        let log = match failure {
            Failure::Acceptance { failed } | Failure::Gate { failed, .. } => failed.log.as_ref(),
            _ => None,
        };
        let whole = log.and_then(|log| std::fs::read(log).ok()).map(|log| {
            format!(
                "\n\nThe whole output:\n\n{}",
                excerpt(&String::from_utf8_lossy(&log), MOST_EVIDENCE)
            )
        });
        prompt::evidence(failure) + &whole.unwrap_or_default()
    });
    let evidence_file = evidence
        .map(|evidence| workspace.deliver("evidence.txt", evidence))
        .transpose()?;
    let last_try = request.task.r#try.saturating_sub(1);
    let denials = std::fs::read_to_string(context.logs.denials(&request.task.unit, last_try));
    let last = LastAttempt {
        is_applied,
        denials: denials.as_deref().ok(),
        failure: request.failure.as_ref(),
        evidence_file: evidence_file.as_deref(),
        previous_patch: patch_file.as_deref().filter(|_| previous.is_some()),
        landed_patch: landed_file.as_deref(),
    };
    let prompt = prompt::worker(
        request
            .context
            .as_ref()
            .unwrap_or(&context.settings.context),
        request.task.for_prompt(),
        &request.briefing,
        &last,
    );
    Ok(prompt::for_agent(prompt, &request.agent))
}
