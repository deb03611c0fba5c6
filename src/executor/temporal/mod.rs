//! The coordinator's side is `hosts`, `orders`, `follow` and `intake`; a host's is `serve` and `attempt`. They share
//! `queue`, the road through Temporal, and `parcels`, the road through git.

mod attempt;
mod follow;
mod hosts;
mod intake;
mod messages;
mod orders;
mod queue;
mod serve;

pub use hosts::Hosts;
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
