//! The gate: replays a batch onto the target, and runs every command that must hold on the result.

use super::{Error, Result};
use crate::checks::{Check, Thoroughness, run_checks};
use crate::git::{Deadline, EntryKind};
use crate::model::{BrokenChain, Chain, Change, CommitId, GateEnding, RepoPath};
use crate::workspace::Workspace;

pub struct GateRequest {
    pub onto: CommitId,
    pub batch: Vec<GateEntry>,
    pub checks: Vec<Check>,
    pub lanes: usize,
    pub tries: usize,
}

pub struct GateEntry {
    pub change: Change,
    /// For the commit that lands.
    pub message: String,
}

/// A bisection that follows this many commands finds one culprit as surely as one that follows thousands.
const MOST_FAILURES: usize = 20;

/// Each failure's `outside_outputs` holds every file that its output names, for the caller to sift.
pub fn gate(workspace: &mut Workspace, request: &GateRequest) -> Result<GateEnding> {
    let (mut tip, mut commits) = (request.onto.clone(), Vec::new());
    let patience = Deadline::new(workspace.context.settings.timeout, &workspace.cancel);
    for (position, GateEntry { change, message }) in request.batch.iter().enumerate() {
        if !change.is_empty() {
            let put = workspace
                .context
                .put_on(&tip, change, Some((message, &patience)));
            if workspace.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            match put? {
                Ok(commit) => tip = commit,
                Err(paths) => return Ok(GateEnding::Conflict { position, paths }),
            }
        }
        commits.push((!change.is_empty()).then(|| tip.clone()));
    }
    if request.checks.is_empty() && workspace.context.settings.setup.is_empty() {
        return Ok(GateEnding::Passed { tip, commits });
    }

    let how = Thoroughness {
        lanes: request.lanes,
        tries: request.tries,
        keep_going: false,
        log: None,
    };
    let mut broken = match run_checks(workspace, &tip, &request.checks, how) {
        Ok(results) => results.broken(),
        // Every probe runs `setup` when it has to, so the chain to follow is an empty one.
        Err(Error::Setup(failed)) => {
            let chain = Chain {
                owner: None,
                commands: Vec::new(),
            };
            vec![BrokenChain {
                chain,
                failed: *failed,
                outside_outputs: Vec::new(),
            }]
        }
        Err(error) => return Err(error),
    };
    broken.truncate(MOST_FAILURES);
    for broken in &mut broken {
        broken.outside_outputs = files_named_in(workspace, &tip, &broken.failed.output)?;
    }
    Ok(if broken.is_empty() {
        GateEnding::Passed { tip, commits }
    } else {
        GateEnding::Failed(broken)
    })
}

fn files_named_in(
    workspace: &mut Workspace,
    commit: &CommitId,
    output: &str,
) -> Result<Vec<RepoPath>> {
    let (place, repo) = (workspace.admit(false)?, &workspace.context.repo);
    let (root, tree) = (
        format!("{}/", workspace.context.sandbox.workdir(&place).display()),
        repo.tree_of(commit)?,
    );
    let output = output.replace(&root, "");
    let mut named = Vec::new();
    for word in output.split(|c: char| c.is_whitespace() || "\"'`:,()".contains(c)) {
        let path = RepoPath::new(word.trim_start_matches("./").trim_end_matches('.'));
        if !named.contains(&path)
            && repo
                .entry(tree, &path)?
                .is_some_and(|entry| entry.kind() == EntryKind::File)
        {
            named.push(path);
        }
    }
    Ok(named)
}
