//! Runs the worker and Stage A's commands on a *host*: another machine, which runs `fanout worker`.
//!
//! The coordinator pushes an *order* to a git remote and puts a ticket for it on a Temporal task queue. A host
//! takes the ticket, runs the same stages as a local run, and pushes a *delivery*. Temporal decides who holds a
//! ticket, and whose receipt for it counts. `docs/cluster.md` says what is trusted.
//!
//! The coordinator's side is `hosts`, `orders`, `follow` and `intake`, and a host's is `serve` and `attempt`. Both use
//! `queue` for Temporal and `messages` for git.

mod attempt;
mod follow;
mod hosts;
mod intake;
mod messages;
mod orders;
mod queue;
mod serve;

pub use hosts::open_hosts;
pub use serve::serve;

use std::sync::Arc;

use super::Result;
use crate::git::Repo;
use crate::model::PlanName;
use crate::plan::Engine;

pub fn is_built_in() -> Result<()> {
    Ok(())
}

/// Says where the server and the remote are, if both answer. Changes nothing on either.
pub fn probe(repo: &Arc<Repo>, plan: &PlanName, engine: &Engine) -> Result<String> {
    let queue = queue::Queue::connect(engine, plan)?;
    messages::Transport::new(repo.clone(), &engine.remote, plan).list()?;
    Ok(format!(
        "the task queue {} at {}, and the remote {}",
        queue.name, queue.address, engine.remote
    ))
}
