//! One sandbox in which commands run one after another.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use super::{Error, Result, StageContext};
use crate::model::{Cancel, CommandFailure, Shell};
use crate::process::{Ending, Job, OnLine, Program};
use crate::sandbox::{Access, Place, Session, Trace};

const MAX_OUTPUT_MIB: usize = 64;

/// How one run of a command went.
#[derive(Clone, Debug)]
pub struct Ran {
    pub elapsed: Duration,
    pub failure: Option<CommandFailure>,
    /// Masked.
    pub stdout: String,
}

pub struct CommandShell<'a> {
    context: &'a StageContext,
    session: Session,
    cancel: Cancel,
}

impl<'a> CommandShell<'a> {
    pub(super) fn start(
        context: &'a StageContext,
        place: &Place,
        is_held_out: bool,
        cancel: &Cancel,
    ) -> Result<Self> {
        let access = Access {
            write_tree: true,
            agent: None,
            is_held_out,
        };
        Ok(Self {
            session: context.sandbox.enter(place, &access)?,
            cancel: cancel.clone(),
            context,
        })
    }

    /// With `trace`, also returns what the command read and wrote, where the sandbox can tell.
    pub(super) fn run(
        &mut self,
        command: &Shell,
        timeout: Duration,
        log: &Path,
        trace: bool,
    ) -> Result<(Ran, Option<Trace>)> {
        self.run_job(command, timeout, log, trace, None)
    }

    /// Like [`Self::run`], but keeps all of standard output, and not only its start and end.
    pub(super) fn read_output(
        &mut self,
        command: &Shell,
        timeout: Duration,
        log: &Path,
    ) -> Result<Ran> {
        let mut output = Vec::new();
        let mut keep = |line: &[u8]| {
            output.extend_from_slice(line);
            output.push(b'\n');
            if output.len() > MAX_OUTPUT_MIB << 20 {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        let (mut ran, _) = self.run_job(command, timeout, log, false, Some(&mut keep))?;
        if let Some(failure) = ran
            .failure
            .as_mut()
            .filter(|_| output.len() > MAX_OUTPUT_MIB << 20)
        {
            failure.ending = format!("printed more than {MAX_OUTPUT_MIB} MiB");
        }
        ran.stdout = String::from_utf8_lossy(&output).into_owned();
        Ok(ran)
    }

    fn run_job(
        &mut self,
        command: &Shell,
        timeout: Duration,
        log: &Path,
        trace: bool,
        on_line: Option<OnLine<'_>>,
    ) -> Result<(Ran, Option<Trace>)> {
        let job = Job {
            program: Program::Shell(command.clone()),
            env: Vec::new(),
            stdin: None,
            log,
            timeout,
            silence: None,
            cancel: &self.cancel,
            on_line: on_line.map(|it| it as OnLine<'_>),
        };
        let running = self.context.notes.start(command, timeout);
        let (finished, trace) = self.session.run_traced(job, trace)?;
        drop(running);
        if finished.ending == Ending::Cancelled {
            return Err(Error::Cancelled);
        }
        let ran = Ran {
            elapsed: finished.elapsed,
            failure: (!finished.passed()).then(|| finished.failure(command, log)),
            stdout: finished.stdout,
        };
        Ok((ran, trace))
    }

    /// Ends the sandbox, where dropping the shell would keep it for the next.
    pub(super) fn close(self) {
        self.session.close();
    }

    pub(super) fn has_temp_files(&self) -> bool {
        self.session.has_temp_files()
    }
}
