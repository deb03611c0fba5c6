//! What a command's result depends on, and whether that is still the same at another commit.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::disk::entries;
use crate::git::{self, Entry, EntryKind, Repo, TreeId};
use crate::model::{CommitId, RepoPath};
use crate::sandbox::Use;

/// Where a worktree's `.git` has what differs from one commit to the next. HEAD only names a branch.
const GIT_STATE: [&str; 4] = ["index", "refs", "packed-refs", "shallow"];

/// Which fact about a path was learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Fact {
    /// Whether it exists, its mode, and whether it is empty.
    Kind,
    /// The names in a folder.
    Names,
    /// All of a file, or all that is below a folder.
    Contents,
}

type Fingerprint = [u8; 16];

/// Whose reads are being recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reads {
    OfCheck,
    /// Installers ask about files that they do not use, so the size of a file that was not opened does not count.
    OfSetup,
}

/// Facts about a commit's files.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TreeReads {
    facts: Vec<(Vec<u8>, Fact, Fingerprint)>,
    /// git was asked about the commit, the index or the history.
    pub used_git: bool,
}

/// Facts about files outside the worktree, such as programs and their settings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OutsideReads(Vec<(OsString, Fact, Fingerprint)>);

/// Answers questions about one commit's files, and remembers the answers.
pub struct CommitFiles<'a> {
    repo: &'a Repo,
    pub tree: TreeId,
    answers: Mutex<HashMap<(Vec<u8>, Fact), Fingerprint>>,
}

impl<'a> CommitFiles<'a> {
    pub fn new(repo: &'a Repo, commit: &CommitId) -> git::Result<Self> {
        Ok(Self {
            tree: repo.tree_of(commit)?,
            answers: Mutex::default(),
            repo,
        })
    }

    /// The facts that a command which used `paths` in this way has learned.
    pub fn record(&self, paths: &[(RepoPath, Use)], whose: Reads) -> git::Result<TreeReads> {
        // Of several uses of one path, the strongest then comes last, and counts.
        let mut sorted: Vec<_> = paths.iter().collect();
        sorted.sort_by(|a, b| (a.0.as_path(), a.1).cmp(&(b.0.as_path(), b.1)));
        let mut reads = TreeReads::default();
        let mut facts = BTreeMap::new();
        // Nothing below this path is in the commit's own tree, as with `node_modules`.
        let mut outermost: Option<&Path> = None;
        for (path, used) in sorted {
            if let Some(inside) = within_git_dir(path) {
                let is_state = inside == Path::new("")
                    || GIT_STATE.iter().any(|name| inside.starts_with(name));
                reads.used_git |= *used > Use::Stat && is_state;
                continue;
            }
            if outermost.is_some_and(|outermost| path.as_path().starts_with(outermost)) {
                continue;
            }
            let fact = match (self.repo.entry(self.tree, path)?.map(Entry::kind), used) {
                (Some(EntryKind::Directory), Use::Move) => Fact::Contents,
                (Some(EntryKind::Directory), Use::List) => Fact::Names,
                (Some(EntryKind::Directory), _) => Fact::Kind,
                (Some(EntryKind::File), Use::Stat) if whose == Reads::OfSetup => Fact::Kind,
                (Some(EntryKind::File), _) => Fact::Contents,
                (None | Some(EntryKind::Submodule | EntryKind::Symlink), _) => {
                    outermost = Some(path.as_path());
                    Fact::Contents
                }
            };
            facts.insert(path.clone(), fact);
            // Attributes decide which bytes a file has once it is checked out.
            if fact == Fact::Contents {
                let above = path.ancestors().map(|dir| dir.join(".gitattributes"));
                let all = above.chain([RepoPath::new(".gitattributes")]);
                facts.extend(all.map(|attributes| (attributes, Fact::Contents)));
            }
        }
        for (path, fact) in facts {
            let fingerprint = self.fingerprint(path.as_bytes(), fact)?;
            reads
                .facts
                .push((path.as_bytes().to_vec(), fact, fingerprint));
        }
        Ok(reads)
    }

    /// A path about which `reads` would learn something else here.
    pub fn first_change(&self, reads: &TreeReads) -> git::Result<Option<RepoPath>> {
        for (path, fact, then) in &reads.facts {
            if self.fingerprint(path, *fact)? != *then {
                return Ok(Some(RepoPath::new(if path.is_empty() {
                    b"."
                } else {
                    &path[..]
                })));
            }
        }
        Ok(None)
    }

    fn fingerprint(&self, path: &[u8], fact: Fact) -> git::Result<Fingerprint> {
        let question = (path.to_vec(), fact);
        if let Some(answer) = self.answers.lock().get(&question) {
            return Ok(*answer);
        }
        let answer = match (self.repo.entry(self.tree, &RepoPath::new(path))?, fact) {
            (None, _) => Fingerprint::default(),
            (Some(entry), Fact::Names) if entry.kind() == EntryKind::Directory => {
                fingerprint(self.repo.names_in(entry)?)
            }
            (Some(entry), Fact::Contents) => fingerprint(format!("{} {entry}", entry.mode())),
            (Some(entry), _) => fingerprint(format!("{} {}", entry.mode(), entry.is_empty_file())),
        };
        self.answers.lock().insert(question, answer);
        Ok(answer)
    }
}

impl TreeReads {
    /// Whether a change to the file at `path` could change one of these facts.
    pub fn depends_on(&self, path: &RepoPath, came_or_went: bool) -> bool {
        let fact_about = |path: &[u8]| {
            let found = self
                .facts
                .binary_search_by(|(known, ..)| known[..].cmp(path));
            found.ok().map(|index| self.facts[index].1)
        };
        let mut above = path.ancestors().chain([RepoPath::new("")]);
        self.used_git
            || fact_about(path.as_bytes()).is_some()
            || above.any(|dir| match fact_about(dir.as_bytes()) {
                Some(Fact::Contents) => true,
                Some(Fact::Names) => came_or_went,
                Some(Fact::Kind) | None => false,
            })
    }
}

impl OutsideReads {
    /// None if one of the files has changed since the command `started`, so that it is unknown what was read.
    pub fn record(paths: &[(PathBuf, Use)], whose: Reads, started: SystemTime) -> Option<Self> {
        let mut facts = Vec::new();
        for (path, used) in paths {
            let found = fs::symlink_metadata(path).ok();
            let is_folder = found.as_ref().is_some_and(fs::Metadata::is_dir);
            let fact = match used {
                Use::List | Use::Move if is_folder => Fact::Names,
                _ if is_folder => Fact::Kind,
                Use::Stat if whose == Reads::OfSetup => Fact::Kind,
                _ => Fact::Contents,
            };
            let is_new = |found: fs::Metadata| found.modified().is_ok_and(|time| time >= started);
            if whose == Reads::OfCheck && fact != Fact::Kind && found.is_some_and(is_new) {
                return None;
            }
            facts.push((path.into(), fact, stamp(path, fact)));
        }
        facts.sort();
        Some(Self(facts))
    }

    pub fn first_change(&self) -> Option<&Path> {
        let mut facts = self.0.iter();
        let (path, ..) = facts.find(|(path, fact, then)| stamp(path.as_ref(), *fact) != *then)?;
        Some(path.as_ref())
    }
}

fn stamp(path: &Path, fact: Fact) -> Fingerprint {
    let Ok(found) = fs::symlink_metadata(path) else {
        return Fingerprint::default();
    };
    match fact {
        Fact::Kind => fingerprint(found.mode().to_ne_bytes()),
        Fact::Names => {
            let mut names: Vec<_> = entries(path).map(|entry| entry.file_name()).collect();
            names.sort();
            fingerprint(format!("{names:?}"))
        }
        Fact::Contents => {
            let time = (found.ctime(), found.ctime_nsec());
            fingerprint(format!(
                "{:?}",
                (found.mode(), found.len(), found.ino(), time)
            ))
        }
    }
}

fn fingerprint(bytes: impl AsRef<[u8]>) -> Fingerprint {
    Sha256::digest(bytes)
        .first_chunk()
        .copied()
        .unwrap_or_default()
}

/// The path from a `.git` folder that holds `path` or is it.
fn within_git_dir(path: &RepoPath) -> Option<&Path> {
    let mut parts = path.as_path().iter();
    parts.find(|part| *part == ".git")?;
    Some(parts.as_path())
}
