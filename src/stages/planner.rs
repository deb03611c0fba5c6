//! A planner's look at one commit.

use super::Result;
use crate::agent::{self, Call, Reply, Role};
use crate::model::{AgentSpec, CommitId};
use crate::workspace::Workspace;

impl Workspace {
    /// Puts `prompt` to an agent that can read the files of `commit`.
    pub fn consult(
        &mut self,
        commit: &CommitId,
        spec: &AgentSpec,
        prompt: &str,
        on_activity: &dyn Fn(&str),
    ) -> Result<Reply> {
        self.open(commit)?;
        self.empty_inbox()?;
        let place = self.admit(true)?;
        Ok(agent::run(&Call {
            spec,
            role: Role::Planner,
            prompt,
            env: vec![("FANOUT_BASE".into(), commit.as_str().into())],
            sandbox: &self.context.sandbox,
            place: &place,
            log: &self.context.logs.dir().join("planner.log"),
            timeout: self.context.settings.timeout,
            budget_usd: None,
            cancel: &self.cancel,
            on_activity,
        })?)
    }
}
