//! Runs workers on this machine.

use super::{Executor, Result, Returned};
use crate::checks::Check;
use crate::stages::{self, WorkRequest};
use crate::workspace::Workspace;

pub struct Local;

impl Executor for Local {
    fn is_local(&self) -> bool {
        true
    }

    fn work(
        &self,
        workspace: &mut Workspace,
        request: &WorkRequest,
        _stage_a: &[Check],
        on_activity: &(dyn Fn(&str) + Sync),
    ) -> Result<Returned> {
        let worked = stages::work(workspace, request, on_activity)?;
        Ok(Returned { worked, host: None })
    }
}
