//! Finds out how a checkout's files differ from its index.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use bstr::ByteSlice;

use super::files;
use crate::git::{Checkout, EntryKind, Error, Result, TreeId};
use crate::model::RepoPath;

#[derive(Default)]
pub(crate) struct Scan {
    /// Tracked, and changed or gone.
    pub modified: Vec<RepoPath>,
    pub untracked: Vec<RepoPath>,
    pub repositories: BTreeSet<RepoPath>,
}

impl Checkout {
    pub(crate) fn scan(&mut self) -> Result<Scan> {
        let held = self.require_tree()?;
        let mut scan = Scan::default();
        let mut rules = Vec::new();
        // The negated rule shows a new .gitignore that ignores itself.
        for line in self
            .list(&["-t", "--modified", "--others", "--exclude=!.gitignore"])?
            .split_str("\0")
        {
            match line {
                [b'?', b' ', dir @ .., b'/'] => scan.repositories.extend([RepoPath::new(dir)]),
                [b'?', b' ', path @ ..] if path.rsplit_str("/").next() == Some(b".gitignore") => {
                    rules.push(RepoPath::new(path))
                }
                [b'?', b' ', path @ ..] => scan.untracked.push(RepoPath::new(path)),
                [_, b' ', path @ ..] => scan.modified.push(RepoPath::new(path)),
                _ => {}
            }
        }
        scan.modified
            .retain(|path| !self.is_as_checked_out(path, held).unwrap_or(false));
        scan.untracked
            .extend(self.without_cache_markers(rules, held)?);
        // git does not mention a repository begun in a directory that it tracks.
        let dirs: BTreeSet<_> = scan
            .modified
            .iter()
            .chain(&scan.untracked)
            .flat_map(RepoPath::ancestors)
            .collect();
        scan.repositories.extend(dirs.into_iter().filter(|dir| {
            let git_dir = dir.join(".git");
            self.files.join(git_dir.as_path()).exists()
                && files::is_reachable(&self.files, &git_dir)
        }));
        Ok(scan)
    }

    /// A file committed before its attributes (`text`, an LFS filter) looks modified to git for ever.
    fn is_as_checked_out(&self, path: &RepoPath, held: TreeId) -> Option<bool> {
        let entry = self.repo.entry(held, path).ok()??;
        let file = self.files.join(path.as_path());
        let found = std::fs::symlink_metadata(&file)
            .ok()
            .filter(|found| found.is_file() && self.is_entry(path, held))?;
        let same_kind = entry.kind() == EntryKind::File
            && (entry.mode & 0o100 != 0) == (found.mode() & 0o100 != 0);
        let stored = same_kind.then(|| self.repo.read(entry).ok())??;
        let is_on_disk = |bytes: &[u8]| {
            found.len() == bytes.len() as u64
                && std::fs::read(&file).is_ok_and(|read| read == bytes)
        };
        let converted = || {
            let git = self
                .git()
                .args(["cat-file", "--filters", "--path"])
                .args([path.as_path()]);
            git.args([entry.to_string()])
                .run()
                .is_ok_and(|bytes| is_on_disk(&bytes))
        };
        Some(is_on_disk(&stored) || (stored.contains(&b'\r') && converted()))
    }

    /// Tools mark their own new directories with a .gitignore that ignores itself. Among tracked files, one
    /// would only hide an edit, so there it counts as a change.
    fn without_cache_markers(
        &self,
        mut rules: Vec<RepoPath>,
        held: TreeId,
    ) -> Result<Vec<RepoPath>> {
        if rules.is_empty() {
            return Ok(rules);
        }
        let shown = self.list(&["--others"])?;
        let shown: BTreeSet<_> = shown.split_str("\0").collect();
        let is_tracked = |dir: RepoPath| {
            self.repo
                .entry(held, &dir)
                .is_ok_and(|entry| entry.is_some())
        };
        rules
            .retain(|rule| shown.contains(rule.as_bytes()) || rule.parent().is_none_or(is_tracked));
        Ok(rules)
    }

    pub(crate) fn list(&self, options: &[&str]) -> Result<Vec<u8>> {
        let adopted = Some(self.adopted()).filter(|rules| rules.exists());
        let ask = || {
            let git = self
                .git()
                .args(["ls-files", "-z", "--exclude-standard"])
                .args(options);
            git.args(
                adopted
                    .iter()
                    .flat_map(|rules| ["--exclude-from".as_ref(), rules.as_os_str()]),
            )
        };
        let listed = ask().finish(&[])?;
        // git only warns of a directory that it cannot enter.
        if listed.stderr.contains_str("Permission denied") {
            self.unlock();
            return ask().run();
        }
        Ok(listed.stdout)
    }

    /// Whether `path` is something that the index can hold under that name.
    pub(crate) fn is_entry(&self, path: &RepoPath, held: TreeId) -> bool {
        let is_submodule = || {
            self.repo
                .entry(held, path)
                .ok()
                .flatten()
                .is_some_and(|entry| entry.kind() == EntryKind::Submodule)
        };
        let found = std::fs::symlink_metadata(self.files.join(path.as_path()));
        found.is_ok_and(|found| {
            found.is_file() || found.is_symlink() || (found.is_dir() && is_submodule())
        }) && files::is_reachable(&self.files, path)
    }

    pub(crate) fn require_tree(&mut self) -> Result<TreeId> {
        self.held_tree().ok_or_else(|| {
            Error::Unsupported(format!("{} has no usable index", self.files.display()))
        })
    }
}
