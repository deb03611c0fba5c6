//! Runs many sequences at one commit, several at a time and each in a slot of its own.

use std::collections::{HashMap, HashSet};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::results::{Outcome, Results};
use super::sequence::{self, Lane, Step};
use super::{Check, Options, Stop};
use crate::model::{Cancel, CommitId, RepoPath, SandboxMode, Shell};
use crate::workspace::{
    CommitFiles, Error, Occupier, OutsideMemo, Result, SetUp, StageContext, Workspace,
};

/// Another slot has to be moved to the commit first, which is not worth it for what is over this soon.
const HEAD_START: Duration = Duration::from_millis(40);

/// Locked while the command runs.
type StepCell = Arc<Mutex<Option<Arc<Step>>>>;

/// What all sequences of one call share.
pub(super) struct Shared<'a> {
    pub context: &'a StageContext,
    pub commit: &'a CommitId,
    pub options: Options<'a>,
    pub setup: SetUp,
    pub files: CommitFiles<'a>,
    pub outside: OutsideMemo,
    /// The files that the judged changes add or modify, sorted.
    pub changed: Vec<RepoPath>,
    /// The commands that many of the sequences have.
    pub common: HashSet<&'a Shell>,
    /// By key. A command that several sequences reach in the same state runs once, while the others wait for it.
    pub steps: Mutex<HashMap<String, StepCell>>,
}

/// Whether each of `checks` holds at `commit`.
pub fn run_checks(
    workspace: &mut Workspace,
    commit: &CommitId,
    checks: &[Check],
    mut options: Options<'_>,
) -> Result<Results> {
    let context = workspace.context.clone();
    options.base = options.base.filter(|base| *base != commit);
    let changes = options
        .base
        .map(|base| context.repo.changes(base, commit))
        .transpose()?;
    let changed = changes
        .into_iter()
        .flatten()
        .filter(|change| change.new.is_some());
    let mut changed: Vec<_> = changed.map(|change| change.path).collect();
    changed.sort();
    let shared = Shared {
        context: &context,
        setup: workspace.set_up(commit)?,
        files: CommitFiles::new(&context.repo, commit)?,
        outside: OutsideMemo::default(),
        steps: Mutex::default(),
        common: common_commands(checks),
        commit,
        options,
        changed,
    };
    refuse_rewriting_setup(&shared, workspace)?;

    let recalled = checks.iter().map(|check| sequence::recall(&shared, check));
    let mut outcomes = recalled.collect::<Result<Vec<_>>>()?;
    let mut to_run: Vec<_> = (0..checks.len())
        .filter(|&index| !outcomes[index].is_complete())
        .collect();
    // What has failed before is likeliest to fail. The plan's `checks` come next, since no unit has passed them yet.
    to_run.sort_by_key(|&index| {
        let chain = &checks[index].chain;
        (
            !chain
                .commands
                .iter()
                .any(|command| context.history.has_failed(command)),
            chain.owner.is_some(),
        )
    });
    if !to_run.is_empty() {
        let started = Instant::now();
        let time_before = workspace.child_time;
        let queue = Queue {
            checks: to_run.iter().map(|&index| &checks[index]).collect(),
            next: AtomicUsize::new(0),
            done: Mutex::default(),
            stop: workspace.cancel.child(),
        };
        let ran = queue.run(&shared, workspace);
        workspace.child_time = time_before + started.elapsed();
        ran?;
        for (position, outcome) in queue.done.into_inner() {
            outcomes[to_run[position]] = outcome;
        }
    }
    let results = Results(outcomes);
    if !results.has_failure() && !results.0.iter().all(Outcome::is_complete) {
        return Err(Error::Cancelled);
    }
    Ok(results)
}

fn common_commands(checks: &[Check]) -> HashSet<&Shell> {
    const MANY: usize = 5;
    let mut counts = HashMap::<_, usize>::new();
    for command in checks.iter().flat_map(|check| &check.chain.commands) {
        *counts.entry(command).or_default() += 1;
    }
    counts.retain(|_, count| *count >= MANY);
    counts.into_keys().collect()
}

/// Checks would run on other contents than those that would land.
fn refuse_rewriting_setup(shared: &Shared<'_>, workspace: &mut Workspace) -> Result<()> {
    let mut rewritten = shared.setup.rewritten.clone();
    rewritten.retain(|path| shared.changed.binary_search(path).is_ok());
    let Some(command) = shared
        .context
        .settings
        .setup
        .last()
        .filter(|_| !rewritten.is_empty())
    else {
        return Ok(());
    };
    workspace.open_for(shared.commit, Occupier::Commands)?;
    match sequence::rewrite_failure(workspace, command, &rewritten)? {
        Some(failure) => Err(Error::Setup(Box::new(failure))),
        None => Ok(()),
    }
}

/// The sequences that have to run.
struct Queue<'a> {
    checks: Vec<&'a Check>,
    next: AtomicUsize,
    done: Mutex<Vec<(usize, Outcome)>>,
    stop: Cancel,
}

impl Queue<'_> {
    fn run(&self, shared: &Shared<'_>, workspace: &mut Workspace) -> Result<()> {
        // Without a way to keep stages off each other's ports, their commands take turns.
        static TURN: Mutex<()> = Mutex::new(());
        let must_take_turns = shared.context.sandbox.mode() == SandboxMode::Seatbelt;
        let _turn = must_take_turns.then(|| TURN.lock());
        let lanes = if must_take_turns {
            1
        } else {
            shared.options.lanes.min(self.checks.len())
        };

        let own_cancel = std::mem::replace(&mut workspace.cancel, self.stop.clone());
        let (is_over, over) = std::sync::mpsc::channel::<()>();
        let over = Mutex::new(over);
        let context = workspace.context.clone();
        let another_lane = || {
            let mut workspace = Workspace::new(context.clone(), self.stop.clone());
            let _ = over.lock().recv_timeout(HEAD_START);
            let is_needless = || self.next.load(Ordering::Relaxed) >= self.checks.len();
            if !is_needless() && workspace.reserve(shared.commit, &is_needless)? {
                self.work_through(shared, &mut workspace)?;
            }
            Ok(workspace.flaky)
        };
        let result = std::thread::scope(|scope| {
            let others: Vec<_> = (1..lanes).map(|_| scope.spawn(another_lane)).collect();
            let own = self.work_through(shared, workspace);
            drop(is_over);
            for lane in others {
                let flaky: Result<_> = lane.join().unwrap_or_else(|panic| resume_unwind(panic));
                workspace.flaky.extend(flaky?);
            }
            own
        });
        workspace.cancel = own_cancel;
        result
    }

    fn work_through(&self, shared: &Shared<'_>, workspace: &mut Workspace) -> Result<()> {
        let mut lane = Lane::new(shared, workspace);
        while !self.stop.is_cancelled() {
            let position = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(check) = self.checks.get(position) else {
                break;
            };
            match lane.run(check) {
                Ok(outcome) => {
                    if shared.options.stop == Stop::Everything && outcome.failure().is_some() {
                        self.stop.cancel();
                    }
                    self.done.lock().push((position, outcome));
                }
                Err(Error::Cancelled) => break,
                Err(error) => {
                    self.stop.cancel();
                    return Err(error);
                }
            }
        }
        lane.end_shell()
    }
}
