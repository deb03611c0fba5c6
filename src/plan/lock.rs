//! The file beside a plan that fixes the items of each `for_each`, for clones that lack the first base.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::problem::Problems;
use super::source::Source;
use crate::model::{ContractId, RepoPath};

const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Lock {
    version: u32,
    pub contracts: BTreeMap<ContractId, Locked>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Locked {
    pub for_each: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub containing: Option<String>,
    pub items: Vec<RepoPath>,
}

impl Default for Lock {
    fn default() -> Self {
        Self { version: VERSION, contracts: BTreeMap::new() }
    }
}

/// `plan.toml.lock` for `plan.toml`. The whole name is kept, or `yarn.toml` would claim `yarn.lock`.
pub fn path(plan: &Path) -> PathBuf {
    plan.with_added_extension("lock")
}

impl Lock {
    pub fn read(plan: &Path, problems: &mut Problems) -> Option<Self> {
        let path = path(plan);
        let why = match Source::read(&path, ByteSize::mib(64))
            .map(|source| serde_json::from_str::<Self>(&source.text))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Ok(Ok(lock)) if lock.version == VERSION => return Some(lock),
            Ok(Ok(lock)) => format!("its version is {}, and this fanout reads {VERSION}", lock.version),
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.to_string(),
        };
        problems.add_unplaced(
            format!("cannot read {}: {why}", path.display()),
            "write it again with `fanout check --lock`",
        );
        None
    }

    pub fn write(&self, plan: &Path) -> io::Result<PathBuf> {
        let path = path(plan);
        let mut file = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path))?;
        file.write_all(format!("{}\n", serde_json::to_string_pretty(self)?).as_bytes())?;
        file.persist(&path)?;
        Ok(path)
    }
}
