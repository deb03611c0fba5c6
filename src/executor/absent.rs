//! Stands in for `temporal/` in a build without that feature.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Error, HostConfig, Result, Returned};
use crate::checks::Check;
use crate::git::Repo;
use crate::model::{Cancel, CommitId, Failure, PlanName, UnitId};
use crate::plan::Engine;
use crate::stages::WorkRequest;
use crate::workspace::Workspace;

pub enum Hosts {}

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

impl Hosts {
    pub fn open(_: Arc<Repo>, _: &PlanName, _: &Engine, _: &HashMap<UnitId, u32>) -> Result<Self> {
        Err(absent())
    }

    pub fn has_order(&self, _: &UnitId) -> bool {
        match *self {}
    }

    pub fn connect(&self, _: &CommitId) -> Result<()> {
        match *self {}
    }

    pub fn work(
        &self,
        _: &mut Workspace,
        _: &WorkRequest,
        _: &[Check],
        _: &dyn Fn(&str),
    ) -> Result<Returned> {
        match *self {}
    }

    pub fn checked(
        &self,
        _: &UnitId,
        _: &CommitId,
        _: &[Check],
    ) -> Option<(String, Option<Failure>)> {
        match *self {}
    }

    pub fn take_notes(&self) -> Vec<String> {
        match *self {}
    }

    pub fn tidy(&self, _: &HashMap<UnitId, u32>) -> Result<()> {
        match *self {}
    }
}
