//! Contracts that run with no plan of their own, as in `fanout run fix.md`.
//!
//! The first file stands for the plan wherever one is named. The others are remembered beside the journal.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::dirs::{self, Dirs};
use super::{Error, Located, Result, open_repository, starter_plan};
use crate::git::Repo;
use crate::git::worktree::files;
use crate::plan::{self, Draft};

pub fn is_contract_file(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("md") || extension == "markdown")
}

/// Reads `given` as the contracts of one plan, and remembers them for later commands.
pub fn locate_contracts(dir: &Path, given: &[PathBuf]) -> Result<Located> {
    let repo = open_repository(dir)?;
    let paths = given.iter().map(|path| existing(&dir.join(path)));
    let paths = paths.collect::<Result<Vec<_>>>()?;
    let located = Located::of(repo.clone(), read_all(&repo, &paths)?)?;
    let names: Vec<_> = paths
        .iter()
        .map(|path| dirs::portable(&repo, path).as_os_str().as_bytes())
        .collect();
    files::create_dir(&located.dirs.journal)?;
    files::write(&list_file(&located.dirs), names.join(&0))?;
    Ok(located)
}

/// The plan that `first` stands for.
pub(super) fn read(repo: &Repo, first: &Path) -> Result<Draft> {
    let first = existing(first)?;
    let alone = read_all(repo, std::slice::from_ref(&first))?;
    let dirs = Dirs::new(repo, &alone.settings().name)?;
    let remembered: Vec<_> = std::fs::read(list_file(&dirs))
        .unwrap_or_default()
        .split_str("\0")
        .map(|name| repo.root().join(OsStr::from_bytes(name)))
        .collect();
    if remembered.len() > 1 && remembered[0] == first {
        read_all(repo, &remembered)
    } else {
        Ok(alone)
    }
}

fn read_all(repo: &Repo, contracts: &[PathBuf]) -> Result<Draft> {
    let starter = || starter_plan(repo.root(), "contracts");
    let plan = repo.root().join("plan.toml");
    Ok(plan::read_contracts(
        &plan,
        starter,
        contracts,
        &crate::agent::cli_names(),
    )?)
}

fn existing(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| {
        Error::refused(
            format!("cannot read the contract {}: {error}", path.display()),
            "name a Markdown file that holds a contract",
        )
    })
}

fn list_file(dirs: &Dirs) -> PathBuf {
    dirs.journal.join("contract-files")
}
