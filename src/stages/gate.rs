//! The gate: replays a batch onto the target, and runs every command that must hold on the result.

use super::stack::pin_refs;
use super::{Error, Result, StageContext};
use crate::checks::{Check, Options, Outcome, Stop, run_checks};
use crate::git::{Deadline, EntryKind};
use crate::model::{BrokenChain, Chain, Change, CommitId, GateEnding, RepoPath};
use crate::plan::ScopeRules;
use crate::workspace::Workspace;

pub struct GateRequest {
    pub onto: CommitId,
    pub batch: Vec<GateEntry>,
    pub checks: Vec<Check>,
    pub lanes: usize,
    pub question: Question,
}

/// What the gate is asked, which decides how much care a failure gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    /// Everything that fails on `onto`, before a run starts.
    WhatFails,
    /// Whether the batch may land.
    MayLand,
    /// One step in the search for the unit that broke a batch.
    Narrow,
    /// The step that ends a search, by blaming the batch's last unit or the target.
    Confirm,
}

pub struct GateEntry {
    pub change: Change,
    /// For the commit that lands.
    pub message: String,
    pub scope: ScopeRules,
}

/// A bisection that follows this many commands finds one culprit as surely as one that follows thousands.
const MOST_FAILURES: usize = 20;

/// Each failure's `outside_outputs` holds every file that its output names, for the caller to sift.
pub fn gate(workspace: &mut Workspace, request: &GateRequest) -> Result<GateEnding> {
    let context = workspace.context.clone();
    let pin = pin_refs(&context.settings.plan) + "gate";
    let merged = context.pinned(&pin, &request.onto, || {
        let merged = merge(workspace, request)?;
        let tip = match &merged {
            GateEnding::Passed { tip, .. } => Some(tip.clone()),
            _ => None,
        };
        Ok((tip, merged))
    })?;
    let GateEnding::Passed { tip, commits } = &merged else {
        return Ok(merged);
    };

    let commands = request
        .checks
        .iter()
        .filter_map(|check| check.chain.commands.last());
    let is_blaming = request.question == Question::Confirm && !request.batch.is_empty();
    let suspected: Vec<_> = commands
        .filter(|command| is_blaming && context.history.has_failed(command))
        .cloned()
        .collect();
    let options = Options {
        lanes: request.lanes,
        runs_to_fail: match request.question {
            Question::Narrow => 1,
            Question::MayLand => 2,
            Question::WhatFails | Question::Confirm => 3,
        },
        stop: match request.question {
            Question::WhatFails => Stop::ItsSequence,
            _ => Stop::Everything,
        },
        base: Some(&request.onto),
        suspected: &suspected,
        is_search: matches!(request.question, Question::Narrow | Question::Confirm),
        ..Options::default()
    };
    let mut broken = match run_checks(workspace, tip, &request.checks, options) {
        Ok(results) => {
            let failed = results.failed().into_iter().take(MOST_FAILURES);
            let explained =
                failed.filter_map(|outcome| explain(workspace, request, tip, outcome).transpose());
            explained.collect::<Result<Vec<_>>>()?
        }
        // Every probe runs `setup` when it has to, so the chain to follow is an empty one.
        Err(Error::Setup(failed)) => vec![BrokenChain {
            chain: Chain {
                owner: None,
                commands: Vec::new(),
            },
            outside_outputs: files_named_in(workspace, tip, &failed.output)?,
            failed: *failed,
            suspects: None,
            is_clash: false,
        }],
        Err(error) => return Err(error),
    };
    if is_blaming
        && let Some(first) = broken.first_mut()
        && let Some(GateEntry { change, .. }) = request.batch.last()
    {
        let ahead = commits.iter().rev().skip(1).flatten().next();
        let ahead = ahead.unwrap_or(&request.onto);
        first.is_clash = !context.repo.changes(&change.base, ahead)?.is_empty()
            && !breaks_alone(workspace, request, change, &first.chain)?;
    }
    Ok(if broken.is_empty() {
        merged
    } else {
        GateEnding::Failed(broken)
    })
}

/// Whether `change` breaks `chain` on the commit that it was made on, where its worker could have seen that.
fn breaks_alone(
    workspace: &mut Workspace,
    request: &GateRequest,
    change: &Change,
    chain: &Chain,
) -> Result<bool> {
    let checks = request.checks.iter();
    let checks: Vec<_> = checks
        .filter(|check| check.chain.owner == chain.owner)
        .cloned()
        .collect();
    let mut holds = |commit: &CommitId, suspected| {
        let options = Options {
            base: Some(&change.base),
            suspected,
            is_search: true,
            ..Options::default()
        };
        match run_checks(workspace, commit, &checks, options) {
            Err(Error::Setup(_)) => Ok(false),
            results => results.map(|results| !results.has_failure()),
        }
    };
    let failed = chain.commands.last().map_or(&[][..], std::slice::from_ref);
    // The commands of a unit that has landed since can fail there for lack of its work.
    Ok(!holds(&change.commit, failed)? && holds(&change.base, &[])?)
}

/// Makes the commits that would land.
fn merge(workspace: &Workspace, request: &GateRequest) -> Result<GateEnding> {
    let deadline = Deadline::new(workspace.context.settings.timeout, &workspace.cancel);
    let mut tip = request.onto.clone();
    let mut commits = Vec::new();
    for (position, entry) in request.batch.iter().enumerate() {
        let change = &entry.change;
        if !change.is_empty() {
            let put = workspace
                .context
                .put_on(&tip, change, Some((entry, &deadline)));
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
    Ok(GateEnding::Passed { tip, commits })
}

fn explain(
    workspace: &Workspace,
    request: &GateRequest,
    tip: &CommitId,
    outcome: &Outcome,
) -> Result<Option<BrokenChain>> {
    let Some(mut broken) = outcome.broken() else {
        return Ok(None);
    };
    broken.outside_outputs = files_named_in(workspace, tip, &broken.failed.output)?;
    if let Some(reads) = outcome.reads_of_failure() {
        let mut suspects = Vec::new();
        for (position, GateEntry { change, .. }) in request.batch.iter().enumerate() {
            let changes = workspace
                .context
                .repo
                .changes(&change.base, &change.commit)?;
            let mut changes = changes.iter();
            if changes.any(|it| reads.depends_on(&it.path, it.old.is_none() || it.new.is_none())) {
                suspects.push(position);
            }
        }
        broken.suspects = Some(suspects);
    }
    Ok(Some(broken))
}

fn files_named_in(workspace: &Workspace, commit: &CommitId, output: &str) -> Result<Vec<RepoPath>> {
    let StageContext { repo, sandbox, .. } = &*workspace.context;
    let tree = repo.tree_of(commit)?;
    let output = workspace
        .context
        .pool
        .without_worktree_paths(output, sandbox);
    let mut named = Vec::new();
    for word in output.split(|c: char| c.is_whitespace() || "\"'`:,()".contains(c)) {
        let path = RepoPath::new(word.trim_start_matches("./").trim_end_matches('.'));
        if !path.as_bytes().is_empty()
            && !named.contains(&path)
            && repo
                .entry(tree, &path)?
                .is_some_and(|entry| entry.kind() == EntryKind::File)
        {
            named.push(path);
        }
    }
    Ok(named)
}
