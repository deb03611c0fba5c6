//! Stands in for `temporal/` in a build without that feature.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Error, Executor, HostConfig, Result};
use crate::git::Repo;
use crate::model::{Cancel, PlanName, UnitId};
use crate::plan::Engine;

pub fn open_hosts(
    _: Arc<Repo>,
    _: &PlanName,
    _: &Engine,
    _: &HashMap<UnitId, u32>,
) -> Result<Arc<dyn Executor>> {
    Err(absent())
}

pub fn serve(_: HostConfig, _: &Cancel) -> Result<()> {
    Err(absent())
}

pub fn is_built_in() -> Result<()> {
    Err(absent())
}

pub fn probe(_: &Arc<Repo>, _: &PlanName, _: &Engine) -> Result<String> {
    Err(absent())
}

fn absent() -> Error {
    Error::refused(
        "the plan has an [engine] table, and this fanout was built without Temporal",
        "in fanout's source folder, run `cargo install --locked --path . --features temporal`; or remove the table",
    )
}
