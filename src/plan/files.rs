//! The files that a plan consists of.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::expand::lock;
use super::paths::glob::Glob;
use super::paths::pattern::with_slashes;
use super::problem::Fault;
use crate::model::RepoPath;
use serde::{Deserialize, Serialize};

/// One entry of `contracts`.
#[derive(Debug)]
pub struct Search {
    /// Canonical.
    dir: PathBuf,
    /// For the path from `dir`. None if the entry names one file.
    glob: Option<String>,
    /// In canonical directories, and sorted as a person would: `2-x.md` before `10-y.md`.
    pub found: Vec<PathBuf>,
}

impl Search {
    pub fn run(plan_dir: &Path, written: &str) -> Result<Self, Fault> {
        let written = with_slashes(written);
        let nothing = |why: String| {
            Fault::new(
                format!("found no contract at `{written}`{why}"),
                "the path starts at the plan's folder",
            )
        };
        let unreadable = |error: io::Error| nothing(format!(": {error}"));
        let whole = plan_dir.join(&written);
        if let (true, Some(dir), Some(name)) = (whole.is_file(), whole.parent(), whole.file_name())
        {
            let dir = dir.canonicalize().map_err(unreadable)?;
            return Ok(Self {
                found: vec![dir.join(name)],
                dir,
                glob: None,
            });
        }
        let names: Vec<_> = written.split('/').collect();
        let fixed = names
            .iter()
            .take_while(|name| !Glob::is_wild(name.as_bytes()) && !name.contains('{'))
            .count();
        let glob = if fixed == names.len() {
            "*.md".to_owned()
        } else {
            names[fixed..].join("/")
        };
        let dir = plan_dir
            .join(names[..fixed].join("/"))
            .canonicalize()
            .map_err(unreadable)?;
        let depth = if glob.contains("**") {
            32
        } else {
            glob.matches('/').count()
        };
        let mut found = Vec::new();
        walk(&dir, depth, &mut found).map_err(unreadable)?;
        let matcher = Glob::new(glob.as_bytes());
        found.retain(|path| {
            matcher
                .as_ref()
                .zip(path.strip_prefix(&dir).ok())
                .is_some_and(|(glob, rest)| glob.matches(bytes(rest)))
        });
        found.sort_by_cached_key(|path| natural(bytes(path)));
        if found.is_empty() {
            return Err(nothing(String::new()));
        }
        Ok(Self {
            dir,
            glob: Some(glob),
            found,
        })
    }

    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }
}

/// Where a file in a canonical directory leads, if it is a symbolic link.
pub fn link_target(path: &Path) -> Option<PathBuf> {
    path.is_symlink()
        .then(|| path.canonicalize().ok())
        .flatten()
}

/// Skips hidden files, which editors leave behind, and linked directories, which may loop.
fn walk(dir: &Path, depth: usize, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        match (
            entry.file_name().as_bytes().starts_with(b"."),
            entry.file_type()?.is_dir(),
        ) {
            (false, false) => found.push(entry.path()),
            (false, true) if depth > 0 => walk(&entry.path(), depth - 1, found)?,
            _ => {}
        }
    }
    Ok(())
}

/// A key that sorts runs of digits by their value.
fn natural(name: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let padded = |run: &[u8]| match run[0].is_ascii_digit() {
        true => [&b"0".repeat(20usize.saturating_sub(run.len())), run].concat(),
        false => run.to_vec(),
    };
    (
        name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
            .flat_map(padded)
            .collect(),
        name.to_vec(),
    )
}

fn bytes(path: &Path) -> &[u8] {
    OsStr::as_bytes(path.as_os_str())
}

/// The plan, its lock and its contracts, present or yet to be written, as far as they lie in the repository.
#[derive(Debug, Serialize, Deserialize)]
pub struct OwnFiles {
    exact: HashSet<RepoPath>,
    globs: Vec<Glob>,
    /// Files that a glob finds and that are no contracts, such as a README.
    non_contracts: HashSet<RepoPath>,
}

impl OwnFiles {
    pub fn new(root: &Path, plan: &Path, searches: &[Search], non_contracts: &[PathBuf]) -> Self {
        let inside = |path: PathBuf| {
            path.strip_prefix(root)
                .ok()
                .map(|path| RepoPath::new(bytes(path)))
        };
        let both_ends = |path: &PathBuf| {
            link_target(path)
                .into_iter()
                .chain([path.clone()])
                .filter_map(inside)
        };
        let named = [plan.to_owned(), lock::path(plan)];
        let globs = searches.iter().filter_map(|search| {
            let dir = Glob::escape(inside(search.dir.clone())?.as_bytes());
            Glob::new(&[&dir, &b"/"[..], search.glob.as_ref()?.as_bytes()].concat())
        });
        Self {
            exact: named
                .iter()
                .chain(searches.iter().flat_map(|search| &search.found))
                .flat_map(both_ends)
                .collect(),
            globs: globs.collect(),
            non_contracts: non_contracts.iter().flat_map(both_ends).collect(),
        }
    }

    pub fn contains(&self, path: &RepoPath) -> bool {
        (self.exact.contains(path) || self.globs.iter().any(|glob| glob.matches(path.as_bytes())))
            && !self.non_contracts.contains(path)
    }
}
