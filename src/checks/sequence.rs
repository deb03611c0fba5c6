//! Runs one sequence, leaving out each command whose result is already known.
//!
//! A command's result depends on the files that it reads and on the earlier commands that wrote something. So a
//! command that follows only ones that wrote nothing has the same result in every sequence.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::flaky::{self, At, Run, Standing, Verdict};
use super::results::Outcome;
use super::runner::Shared;
use super::{Check, Stop};
use crate::model::text::{digest, excerpt, one_line, printable, some_of};
use crate::model::{CommandFailure, CommitId, RepoPath, Shell};
use crate::sandbox::Trace;
use crate::workspace::{
    CommandShell, Error, Executed, OutsideReads, Pass, Reads, Result, TreeReads, Workspace,
};

const MADE_UNRELIABLE: &str =
    "This command fails only some of the time, and did not do that without the change.";

/// The result of one command in one state.
pub struct Step {
    pub elapsed: Duration,
    pub failure: Option<CommandFailure>,
    /// What it read in the worktree, if it failed and that is known.
    pub reads: Option<TreeReads>,
    /// Names the state that it leaves, if that is not the one that it found.
    leaves: Option<String>,
}

/// Runs sequences one after another, in one slot.
pub(super) struct Lane<'a, 's> {
    shared: &'a Shared<'s>,
    workspace: &'a mut Workspace,
    /// The current sequence's earlier commands that wrote something.
    writers: Vec<Shell>,
    timeout: Duration,
    open: Option<OpenShell<'s>>,
}

/// A sandbox that is still running.
struct OpenShell<'s> {
    shell: CommandShell<'s>,
    /// The commands that have written something in it.
    writers: Vec<Shell>,
}

/// All runs of one command in one state.
struct Runs {
    verdict: Verdict,
    first: Executed,
    /// The last failure at the commit that is being judged.
    failure: Option<CommandFailure>,
    wrote: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tracing {
    On,
    Off,
}

/// The outcome of `check` as far as earlier passes tell it.
pub(super) fn recall(shared: &Shared<'_>, check: &Check) -> Result<Outcome> {
    walk(shared, check, |_, _, _| Ok(None))
}

/// Goes through the commands of `check`. For one whose result is not known, `run` is given the earlier commands that
/// wrote something, the command and its key. If it returns no result, the outcome ends there.
fn walk(
    shared: &Shared<'_>,
    check: &Check,
    mut run: impl FnMut(&[Shell], &Shell, &str) -> Result<Option<Step>>,
) -> Result<Outcome> {
    let mut outcome = Outcome::new(check);
    let mut state = String::new();
    let mut writers = Vec::new();
    for (command, result) in check.chain.commands.iter().zip(&mut outcome.steps) {
        let key = key(shared, check, &state, command);
        let cell = shared.steps.lock().entry(key.clone()).or_default().clone();
        let mut known = cell.lock();
        if known.is_none() {
            *known = find_pass(shared, check, command, &key);
        }
        if known.is_none() {
            *known = run(&writers, command, &key)?.map(Arc::new);
        }
        let Some(step) = known.clone() else {
            break;
        };
        *result = Some(step.clone());
        if step.failure.is_some() && shared.options.stop != Stop::Nothing {
            break;
        }
        if let Some(leaves) = &step.leaves {
            state.clone_from(leaves);
            writers.push(command.clone());
        }
    }
    Ok(outcome)
}

/// A failure, if the contents of one of the tracked `files` are no longer the commit's.
pub(super) fn rewrite_failure(
    workspace: &mut Workspace,
    command: &Shell,
    files: &[RepoPath],
) -> Result<Option<CommandFailure>> {
    let checkout = workspace.slot()?.worktree.checkout();
    let diff = checkout.diff(files)?;
    let diff = workspace.context.sandbox.mask_bytes(&diff);
    Ok(rewrite(command, files, &diff))
}

/// The failure of a command that has made `diff` in some of `files`. None if `diff` is empty.
pub fn rewrite(command: &Shell, files: &[RepoPath], diff: &[u8]) -> Option<CommandFailure> {
    if diff.is_empty() {
        return None;
    }
    let is_in_diff = |file: &&RepoPath| memchr::memmem::find(diff, file.as_bytes()).is_some();
    Some(CommandFailure {
        command: command.clone(),
        code: None,
        ending: format!("rewrote {}", some_of(files.iter().filter(is_in_diff), 3)),
        output: printable(&excerpt(&String::from_utf8_lossy(diff), 8000)),
        hint: Some(
            "The command passed on other contents than those that would land. \
             Make the edits in this diff, so that it has nothing to rewrite."
                .to_owned(),
        ),
        log: None,
    })
}

impl<'a, 's> Lane<'a, 's> {
    pub fn new(shared: &'a Shared<'s>, workspace: &'a mut Workspace) -> Self {
        Self {
            shared,
            workspace,
            writers: Vec::new(),
            timeout: Duration::ZERO,
            open: None,
        }
    }

    pub fn run(&mut self, check: &Check) -> Result<Outcome> {
        self.timeout = check.timeout;
        let outcome = walk(self.shared, check, |writers, command, key| {
            self.writers = writers.to_vec();
            self.warn_of_repeat(command);
            let started = SystemTime::now();
            let runs = self.run_until_decided(command)?;
            Ok(Some(self.record(command, key, runs, started)))
        })?;
        // The next sequence may start with the same build, and can then go on from here.
        let has_built = self
            .open
            .as_ref()
            .is_some_and(|open| !open.writers.is_empty());
        if !has_built || outcome.failure().is_some() {
            self.end_shell()?;
        }
        Ok(outcome)
    }

    /// Runs `command` as often as it takes to tell whether it passes.
    fn run_until_decided(&mut self, command: &Shell) -> Result<Runs> {
        let Shared {
            context, options, ..
        } = self.shared;
        let standing = Standing {
            runs_to_fail: options.runs_to_fail,
            is_suspected: options.suspected.contains(command),
            is_known_flaky: context.history.is_flaky(command),
            has_base: options.base.is_some(),
        };
        let mut first: Option<Executed> = None;
        let mut failure = None;
        let mut wrote = false;
        let verdict = flaky::decide(standing, |at| {
            // Tracing could itself be why a command fails, so only the first run is traced.
            let mut tracing = Tracing::On;
            if first.is_some() {
                tracing = Tracing::Off;
                self.end_shell()?;
                self.log_line("--- again, in case it is flaky ---");
            }
            let executed = match (at, options.base) {
                (At::Base, Some(base)) => match self.execute(base, command, Tracing::Off) {
                    Err(Error::Setup(_)) => return Ok(Run::FailedForGood),
                    executed => executed?,
                },
                _ => self.execute(self.shared.commit, command, tracing)?,
            };
            let run = match &executed.ran.failure {
                None => Run::Passed,
                Some(failure) if failure.code.is_some() => Run::Failed,
                Some(_) => Run::FailedForGood,
            };
            if at == At::Commit {
                failure = executed.ran.failure.clone().or(failure.take());
                wrote |= executed.wrote;
            }
            first.get_or_insert(executed);
            Ok::<_, Error>(run)
        })?;
        if verdict != Verdict::Passed && verdict != Verdict::Failed {
            // The sandbox may be at the base, or hold what a failing run wrote.
            self.end_shell()?;
        }
        Ok(Runs {
            verdict,
            first: first.ok_or(Error::Cancelled)?,
            failure,
            wrote,
        })
    }

    /// Notes the runs in the command's history, and stores a pass for reuse.
    fn record(&mut self, command: &Shell, key: &str, runs: Runs, started: SystemTime) -> Step {
        let history = &self.shared.context.history;
        let Executed { ran, trace, .. } = runs.first;
        let mut step = Step {
            elapsed: ran.elapsed,
            failure: None,
            reads: None,
            // No other run leaves a state of this name, so nothing that follows is found again by mistake.
            leaves: runs.wrote.then(|| digest(format!("{key}{started:?}"), 32)),
        };
        match runs.verdict {
            Verdict::Passed => {
                history.note_pass(command, ran.elapsed);
                if let Some(trace) = trace
                    && let Some(pass) =
                        self.remember(command, key, &trace, ran.elapsed, runs.wrote, started)
                {
                    step.leaves = state_after(key, &pass);
                }
            }
            Verdict::PassedAfterOneFailure => self.workspace.flaky.push(command.clone()),
            Verdict::Flaky => {
                if history.note_flaky(command) {
                    self.workspace.flaky.push(command.clone());
                }
            }
            Verdict::Failed | Verdict::MadeUnreliable => {
                step.failure = runs.failure;
                if let Some(failure) = &mut step.failure {
                    history.note_failure(failure);
                    if runs.verdict == Verdict::MadeUnreliable {
                        failure.hint = Some(MADE_UNRELIABLE.to_owned());
                    }
                }
                // What the earlier commands read matters too, and was not kept.
                if let Some(trace) = trace.filter(|_| self.writers.is_empty()) {
                    step.reads = self.shared.files.record(&trace.tree, Reads::OfCheck).ok();
                }
            }
        }
        step
    }

    /// Runs `command` at `commit`, after those earlier commands that wrote something.
    fn execute(
        &mut self,
        commit: &CommitId,
        command: &Shell,
        tracing: Tracing,
    ) -> Result<Executed> {
        if let Some(open) = &self.open
            && !self.writers.starts_with(&open.writers)
        {
            self.end_shell()?;
        }
        let mut open = match self.open.take() {
            Some(open) => open,
            None => OpenShell {
                shell: self.workspace.start_sequence(self.shared.context, commit)?,
                writers: Vec::new(),
            },
        };
        while let Some(writer) = self.writers.get(open.writers.len()).cloned() {
            let executed = self.execute_one(&mut open.shell, commit, &writer, tracing)?;
            if executed.ran.failure.is_some() && self.shared.options.stop != Stop::Nothing {
                return Ok(executed);
            }
            open.writers.push(writer);
        }
        if command.is_held_out() {
            return self.execute_held_out(open.shell, commit, command, tracing);
        }
        let executed = self.execute_one(&mut open.shell, commit, command, tracing)?;
        if executed.wrote {
            open.writers.push(command.clone());
        }
        // What a killed command was downloading may be incomplete.
        let failure = executed.ran.failure.as_ref();
        if failure.is_none_or(|failure| failure.code.is_some()) {
            self.open = Some(open);
        }
        Ok(executed)
    }

    fn execute_one(
        &mut self,
        shell: &mut CommandShell<'_>,
        commit: &CommitId,
        command: &Shell,
        tracing: Tracing,
    ) -> Result<Executed> {
        let Shared {
            context,
            options,
            changed,
            ..
        } = self.shared;
        (options.on_start)(command);
        let own_log = context.logs.command(commit, command);
        let log = options.log.unwrap_or(&own_log);
        let timeout = if options.is_search {
            context.history.wait_in_search(command, self.timeout)
        } else {
            self.timeout
        };
        let is_traced = tracing == Tracing::On;
        let mut executed = self
            .workspace
            .execute(shell, (command, timeout), log, is_traced)?;
        executed.ran.stdout = String::new();
        if executed.ran.failure.is_some() {
            return Ok(executed);
        }
        if options.log.is_none() && !context.history.has_failed(command) && is_traced {
            let _ = std::fs::remove_file(&own_log);
        }
        if executed.wrote && commit == self.shared.commit {
            let mut files = changed.clone();
            if let Some(trace) = &executed.trace {
                files.retain(|file| {
                    let mut written = trace.wrote_in_tree.iter();
                    written.any(|path| file.as_path().starts_with(path.as_path()))
                });
            }
            executed.ran.failure = rewrite_failure(self.workspace, command, &files)?;
        }
        Ok(executed)
    }

    /// Its output has a log of its own, since a later worker may be given the log of Stage A.
    fn execute_held_out(
        &mut self,
        shell: CommandShell<'_>,
        commit: &CommitId,
        command: &Shell,
        tracing: Tracing,
    ) -> Result<Executed> {
        let context = self.shared.context;
        (self.shared.options.on_start)(command);
        let log = context.logs.command(commit, command);
        let job = (command, self.timeout);
        let is_traced = tracing == Tracing::On;
        let executed = self
            .workspace
            .execute_held_out(shell, job, &log, is_traced)?;
        if executed.ran.failure.is_none() && !context.history.has_failed(command) && is_traced {
            let _ = std::fs::remove_file(&log);
        }
        Ok(executed)
    }

    /// Stores the pass, unless something that it depends on cannot be looked at again.
    fn remember(
        &self,
        command: &Shell,
        key: &str,
        trace: &Trace,
        elapsed: Duration,
        wrote: bool,
        started: SystemTime,
    ) -> Option<Pass> {
        let Shared { context, files, .. } = self.shared;
        let is_kept = |path: &RepoPath| {
            let mut keep = context.settings.keep.iter();
            keep.any(|kept| path.as_path().starts_with(kept.as_path()))
        };
        if trace.read_shared_state
            || trace.changed_shared_state
            || trace.tree.iter().any(|(path, _)| is_kept(path))
        {
            return None;
        }
        let tree = files
            .record(&trace.tree, Reads::OfCheck)
            .ok()
            .filter(|tree| !tree.used_git)?;
        let outside = OutsideReads::record(&trace.outside, Reads::OfCheck, started)?;
        let is_tracked =
            |path: &&RepoPath| matches!(context.repo.entry(files.tree, path), Ok(Some(_)));
        let tracked = trace.wrote_in_tree.iter().filter(is_tracked);
        let pass = Pass {
            outside: context.passes(command).add_outside(&outside)?,
            wrote_tracked: tracked.map(|path| path.as_bytes().to_vec()).collect(),
            tree,
            elapsed,
            wrote,
        };
        context.passes(command).add(key, &pass).map(|()| pass)
    }

    /// Tells the user if a command that many contracts share has to run for this one alone.
    fn warn_of_repeat(&self, command: &Shell) {
        let Shared {
            context, common, ..
        } = self.shared;
        if common.contains(command) && !self.writers.iter().all(|writer| common.contains(writer)) {
            context.notes.add(format!(
                "`{}` runs once for each contract, because a command before it writes files. \
                 In `checks` it would run once",
                one_line(command.as_str(), 80)
            ));
        }
    }

    pub fn end_shell(&mut self) -> Result<()> {
        match self.open.take() {
            Some(open) => self.workspace.end_sequence(open.shell),
            None => Ok(()),
        }
    }

    fn log_line(&self, line: &str) {
        use std::io::Write;

        let log = self.shared.options.log;
        if let Some(mut log) =
            log.and_then(|log| std::fs::File::options().append(true).open(log).ok())
        {
            let _ = writeln!(log, "{line}");
        }
    }
}

/// Names `command` in `state`, which is empty at the start of a sequence.
fn key(shared: &Shared<'_>, check: &Check, state: &str, command: &Shell) -> String {
    let is_plans = check.chain.owner.is_none() && !shared.options.is_stage_a;
    digest(
        format!("{} {is_plans} {state} {command}", shared.setup.id),
        32,
    )
}

fn find_pass(shared: &Shared<'_>, check: &Check, command: &Shell, key: &str) -> Option<Arc<Step>> {
    if shared.options.suspected.contains(command) {
        return None;
    }
    let pass = shared
        .context
        .passes(command)
        .find(key, &shared.files, &shared.outside)?;
    let rewrites_a_change = |written: &Vec<u8>| {
        let written = RepoPath::new(written);
        shared
            .changed
            .iter()
            .any(|file| file.as_path().starts_with(written.as_path()))
    };
    if pass.elapsed >= check.timeout || pass.wrote_tracked.iter().any(rewrites_a_change) {
        return None;
    }
    shared.context.notes.count_reuse(pass.elapsed);
    shared.context.history.note_pass(command, pass.elapsed);
    Some(Arc::new(Step {
        elapsed: pass.elapsed,
        failure: None,
        reads: None,
        leaves: state_after(key, &pass),
    }))
}

/// A command that reads the same things in the same state writes the same things.
fn state_after(key: &str, pass: &Pass) -> Option<String> {
    let reads = || postcard::to_stdvec(&(key, &pass.tree, &pass.outside)).unwrap_or_default();
    pass.wrote.then(|| digest(reads(), 32))
}
