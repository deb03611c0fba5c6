//! What a child may do with each path: one value, which each sandbox renders in its own way.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::layout::real;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grant {
    Hidden,
    Read,
    Write,
}

/// A rule covers all that lies under its path, except what a deeper rule covers. The rest is readable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(OsString, Grant)>", into = "Vec<(OsString, Grant)>")]
pub struct Policy(BTreeMap<PathBuf, Grant>);

impl Policy {
    /// Replaces an earlier rule for the same place.
    pub fn set(&mut self, path: &Path, grant: Grant) {
        self.0.insert(real(path), grant);
    }

    /// Hides all of `path`, whatever deeper rules there are.
    pub fn hide_all(&mut self, path: &Path) {
        let path = real(path);
        self.0.retain(|other, _| !other.starts_with(&path));
        self.0.insert(path, Grant::Hidden);
    }

    pub fn grant(&self, path: &Path) -> Grant {
        self.deciding_rule(path)
            .map_or(Grant::Read, |(_, grant)| grant)
    }

    /// The deepest rule that covers `path`.
    pub fn deciding_rule(&self, path: &Path) -> Option<(&Path, Grant)> {
        let mut folders = path.ancestors();
        let (folder, grant) = folders.find_map(|folder| self.0.get_key_value(folder))?;
        Some((folder, *grant))
    }

    /// Whether anything under `folder` can be read.
    pub fn opens_something_in(&self, folder: &Path) -> bool {
        let mut rules = self.0.iter();
        rules.any(|(path, grant)| *grant != Grant::Hidden && path.starts_with(folder))
    }

    /// The rules that change something, each before those under it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Grant)> {
        let inherited = |path: &Path| {
            path.parent()
                .map_or(Grant::Read, |parent| self.grant(parent))
        };
        let all = self.0.iter().map(|(path, grant)| (path.as_path(), *grant));
        all.filter(move |(path, grant)| *grant != inherited(path))
    }

    pub fn paths(&self, wanted: Grant) -> impl Iterator<Item = &Path> {
        self.rules()
            .filter_map(move |(path, grant)| (grant == wanted).then_some(path))
    }
}

/// Takes the paths as they are, without looking at the disk.
impl<P: Into<PathBuf>> From<Vec<(P, Grant)>> for Policy {
    fn from(rules: Vec<(P, Grant)>) -> Self {
        Self(
            rules
                .into_iter()
                .map(|(path, grant)| (path.into(), grant))
                .collect(),
        )
    }
}

/// A path need not be UTF-8, and serde takes only an `OsString` that is not.
impl From<Policy> for Vec<(OsString, Grant)> {
    fn from(policy: Policy) -> Self {
        policy
            .0
            .into_iter()
            .map(|(path, grant)| (path.into(), grant))
            .collect()
    }
}
