//! What travels through the git remote: everything but ids and a line of progress.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::checks::Check;
use crate::executor::{Error, Result};
use crate::git::worktree::files;
use crate::git::{self, Repo};
use crate::model::text::{digest, excerpt};
use crate::model::{
    AgentSpec, Change, CommandFailure, CommitId, Failure, PlanName, RepoPath, Shell, Stage,
};
use crate::stages::{Assignment, StageSettings, WorkRequest, Worked};
use crate::workspace::Logs;

/// One attempt, as the coordinator asks for it. Its commit is its id.
#[derive(Serialize, Deserialize)]
pub struct Order {
    /// Its agent is only a name, since a definition can hold secrets. Its stack is already made into one change.
    pub request: WorkRequest,
    /// The agent's [`fingerprint`].
    pub agent: String,
    /// The stack as the scheduler gave it.
    pub built_on: Vec<Change>,
    pub checks: Vec<Check>,
    pub settings: StageSettings,
    pub flaky: Vec<Shell>,
}

/// A host's answer to an order.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    pub worked: Worked,
    pub checked: Checked,
    pub flaky: Vec<Shell>,
    pub child_time: Duration,
}

/// What Stage A's commands did on the worker's commit.
#[derive(Serialize, Deserialize)]
pub enum Checked {
    NotRun,
    Passed,
    Failed(CommandFailure),
}

/// One plan's refs on the remote.
pub struct Transport {
    pub repo: Arc<Repo>,
    remote: String,
    prefix: String,
}

/// The whole output of the command that failed the last attempt.
pub const EVIDENCE: &str = "evidence.log";
const LETTER: &str = "letter.json";
const MOST_OF_A_LOG: usize = 4 << 20;

impl Transport {
    pub fn new(repo: Arc<Repo>, remote: &str, plan: &PlanName) -> Self {
        Self {
            repo,
            remote: remote.to_owned(),
            prefix: format!("refs/fanout/{plan}/"),
        }
    }

    /// A commit of `letter` and of those of the `logs` that exist.
    pub fn pack(
        &self,
        letter: &impl Serialize,
        logs: &[(&str, PathBuf)],
        enclosed: &[&CommitId],
        subject: &str,
    ) -> Result<CommitId> {
        let letter = serde_json::to_vec(letter)
            .map_err(|error| git::Error::Unsupported(error.to_string()))?;
        let read = |path| {
            std::fs::read(path)
                .ok()
                .map(|log| excerpt(&String::from_utf8_lossy(&log), MOST_OF_A_LOG))
        };
        let logs = logs
            .iter()
            .filter_map(|(name, path)| Some((*name, read(path)?.into_bytes())));
        let files: Vec<_> = logs.chain([(LETTER, letter)]).collect();
        Ok(self
            .repo
            .parcel(&files, enclosed, &format!("{subject}\n"))?)
    }

    pub fn letter<T: DeserializeOwned>(&self, parcel: &CommitId) -> Result<T> {
        let json = self
            .repo
            .read_file(parcel, &RepoPath::new(LETTER))?
            .unwrap_or_default();
        serde_json::from_slice(&json).map_err(|error| {
            Error::refused(
                format!("cannot read {}: {error}", parcel.short()),
                "run one version of fanout everywhere",
            )
        })
    }

    /// Writes one of a parcel's logs to `path`, and says whether it had that one.
    pub fn unpack(&self, parcel: &CommitId, name: &str, path: &Path) -> Result<bool> {
        let log = self.repo.read_file(parcel, &RepoPath::new(name))?;
        Ok(log
            .map(|log| files::write(path, log))
            .transpose()?
            .is_some())
    }

    pub fn send(&self, commit: &CommitId, reference: &str) -> Result<()> {
        self.repo
            .send(&self.remote, commit, &format!("{}{reference}", self.prefix))
            .map_err(unreachable)
    }

    pub fn receive(&self, parcel: &CommitId, reference: &str, vet: bool) -> Result<()> {
        self.repo
            .receive(&self.remote, &format!("{}{reference}", self.prefix), vet)
            .map_err(unreachable)?;
        Ok(self.repo.tree_of(parcel).map(drop)?)
    }

    pub fn list(&self) -> Result<Vec<String>> {
        let names = self
            .repo
            .sent(&self.remote, &self.prefix)
            .map_err(unreachable)?;
        Ok(names
            .iter()
            .filter_map(|name| name.strip_prefix(&self.prefix))
            .map(str::to_owned)
            .collect())
    }

    /// Deletes the `closed` orders, and each delivery whose order is gone, which takes in those that came late.
    pub fn sweep(&self, closed: &[CommitId]) -> Result<()> {
        let all = self.list()?;
        let closed = closed.iter().map(order_ref).collect::<Vec<_>>();
        let is_waste = |name: &&String| match name.split('/').collect::<Vec<_>>()[..] {
            ["orders" | "deliveries", order, ..] => {
                let order = order_ref(&CommitId::new(order));
                closed.contains(&order) || !all.contains(&order)
            }
            _ => false,
        };
        let waste: Vec<_> = all
            .iter()
            .filter(is_waste)
            .map(|name| format!("{}{name}", self.prefix))
            .collect();
        self.repo.unsend(&self.remote, &waste).map_err(unreachable)
    }
}

/// Holds a recent target on the remote, so that an order need not bring the history again.
pub const BASE_REF: &str = "base";

pub fn order_ref(order: &CommitId) -> String {
    format!("orders/{order}")
}

/// Each has a ref of its own, so that a late one cannot replace the one that counts.
pub fn delivery_ref(order: &CommitId, delivery: &CommitId) -> String {
    format!("deliveries/{order}/{delivery}")
}

/// The logs that come with a delivery, and where each lies on either side.
pub fn logs_of(logs: &Logs, task: &Assignment) -> [(&'static str, PathBuf); 4] {
    let stage = |stage| logs.stage(&task.unit, task.r#try, stage);
    [
        ("prompt.md", logs.prompt(&task.unit, task.r#try)),
        ("work.log", stage(Stage::Work)),
        ("denied.log", logs.denials(&task.unit, task.r#try)),
        ("check.log", stage(Stage::Check)),
    ]
}

/// The path of the log that a failure refers to, if it is of a kind that has one.
pub fn log_in(failure: &mut Option<Failure>) -> Option<&mut Option<PathBuf>> {
    match failure {
        Some(Failure::Acceptance { failed } | Failure::Gate { failed, .. }) => {
            Some(&mut failed.log)
        }
        _ => None,
    }
}

/// Differs if two definitions of an agent would work or count differently. `env` and `program` may vary by host,
/// and what the agent takes from its `file` comes with the order.
pub fn fingerprint(agent: &AgentSpec) -> String {
    let AgentSpec {
        name,
        kind,
        model,
        effort,
        args,
        prices,
        silence,
        env: _,
        program: _,
        jobs: _,
        definition: _,
        hidden: _,
    } = agent;
    digest(
        serde_json::json!([name, kind, model, effort, args, prices, silence]).to_string(),
        8,
    )
}

impl Order {
    /// Whether it has the request's contract and agent.
    pub fn asks_for(&self, request: &WorkRequest) -> bool {
        self.request.task.contract == request.task.contract
            && self.request.task.notes == request.task.notes
            && self.agent == fingerprint(&request.agent)
    }

    pub fn base(&self) -> &CommitId {
        self.request
            .stack
            .last()
            .map_or(&self.request.target, |change| &change.commit)
    }
}

fn unreachable(error: git::Error) -> Error {
    Error::refused(
        format!("cannot use the engine's git remote: {error}"),
        "check `engine.remote`, and that git can push to refs/fanout/ there without asking for a password",
    )
}
