//! Runs single commands in a worktree's sandbox.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::commands::Thoroughness;
use crate::model::{Cancel, CommandFailure, CommitId, Shell};
use crate::process::{Ending, Job, Program};
use crate::sandbox::{Access, Place, Session};
use crate::stages::{Error, Result, StageContext};
use crate::workspace::{Side, Workspace};

#[derive(Clone, Debug)]
pub struct Ran {
    pub elapsed: Duration,
    pub failure: Option<CommandFailure>,
    /// Masked, and only kept where a caller asked for a single command's.
    pub stdout: String,
}

/// One sandbox in which commands run one after another.
pub(crate) struct Lane<'a> {
    context: &'a StageContext,
    session: Session,
    cancel: Cancel,
}

impl<'a> Lane<'a> {
    pub fn enter(
        context: &'a StageContext,
        place: &Place,
        side: Side,
        cancel: &Cancel,
    ) -> Result<Self> {
        let session = context.sandbox.enter(
            place,
            &Access {
                write_tree: true,
                caches: side.caches(),
                agent: None,
            },
        )?;
        Ok(Self {
            context,
            session,
            cancel: cancel.clone(),
        })
    }

    pub fn run(&mut self, command: &Shell, timeout: Duration, log: &Path) -> Result<Ran> {
        let (program, cancel) = (Program::Shell(command.clone()), &self.cancel);
        let job = Job {
            program,
            env: Vec::new(),
            stdin: None,
            log,
            timeout,
            silence: None,
            cancel,
            on_line: None,
        };
        let finished = self.session.run(job)?;
        if finished.ending == Ending::Cancelled {
            return Err(Error::Cancelled);
        }
        let failure = (!finished.passed()).then(|| finished.failure(command, log));
        Ok(Ran {
            elapsed: finished.elapsed,
            failure,
            stdout: finished.stdout,
        })
    }

    pub fn temp_folders(&self) -> Vec<PathBuf> {
        self.session.temp_folders()
    }

    pub fn run_logged(
        &mut self,
        commit: &CommitId,
        command: &Shell,
        timeout: Duration,
        how: Thoroughness,
    ) -> Result<Ran> {
        let own_log = self.context.logs.command(commit, command);
        let ran = self.run(command, timeout, how.log.unwrap_or(&own_log))?;
        if ran.failure.is_none() && how.log.is_none() {
            let _ = std::fs::remove_file(own_log);
        }
        Ok(Ran {
            stdout: String::new(),
            ..ran
        })
    }
}

impl Workspace {
    /// Runs one command on `commit`, for what it prints.
    pub fn ask(&mut self, commit: &CommitId, command: &Shell) -> Result<Ran> {
        self.open(commit)?;
        let (place, context) = (self.admit(true)?, self.context.clone());
        let mut lane = Lane::enter(&context, &place, self.side, &self.cancel)?;
        lane.run(
            command,
            context.settings.timeout,
            &context.logs.command(commit, command),
        )
    }
}
