//! What has happened to a checkout's files: recording it as a tree, or undoing it.

use super::scan::Scan;
use super::{files, freshness};
use crate::git::{Checkout, Error, Result, TreeId};
use crate::model::{RepoPath, ScopeFault, Violation};

pub struct Snapshot {
    pub tree: TreeId,
    /// Changes that no tree can hold.
    pub violations: Vec<Violation>,
}

impl Checkout {
    /// Records the files as they are. `even_if_ignored` are taken whatever the ignore rules say.
    pub fn snapshot(&mut self, even_if_ignored: &[RepoPath]) -> Result<Snapshot> {
        self.unlock_if_in_the_way([]);
        let held = self.require_tree()?;
        let mut scan = self.scan()?;
        if self.unlock_if_in_the_way(scan.modified.iter().chain(&scan.untracked)) {
            scan = self.scan()?;
        }
        let Scan {
            modified,
            mut untracked,
            repositories,
        } = scan;
        let (mut present, gone): (Vec<_>, Vec<_>) = modified
            .into_iter()
            .partition(|path| self.is_entry(path, held));
        untracked.extend(
            even_if_ignored
                .iter()
                .filter(|path| self.is_entry(path, held))
                .cloned(),
        );
        present.extend(untracked);
        present.sort();
        present.dedup();

        self.holds = None;
        let mut refused = self.record(&["--force-remove"], &gone)?;
        refused.extend(self.record(&["--add", "--replace"], &present)?);
        let tree = if gone.is_empty() && present.is_empty() {
            held
        } else {
            self.write_tree()?
        };
        gone.iter()
            .for_each(|path| files::prune_above(&self.files, path));

        let faults = |fault| move |path| Violation { path, fault };
        let mut violations: Vec<_> = refused
            .into_iter()
            .map(faults(ScopeFault::Unrecordable))
            .collect();
        // Once the files beside it are in the index, no later scan would find it.
        repositories
            .iter()
            .try_for_each(|dir| files::remove(&self.files.join(dir.as_path()).join(".git")))?;
        violations.extend(
            repositories
                .into_iter()
                .map(faults(ScopeFault::NestedRepository)),
        );
        for (dir, submodule) in &mut self.submodules {
            let Scan {
                modified,
                untracked,
                ..
            } = submodule.scan()?;
            if !present.contains(dir) && !gone.contains(dir) {
                let inside = modified
                    .iter()
                    .chain(&untracked)
                    .map(|path| dir.join(path.as_bytes()));
                violations.extend(inside.map(faults(ScopeFault::InsideSubmodule)));
            }
        }
        (self.holds, self.touched) = (Some(tree), !violations.is_empty());
        Ok(Snapshot { tree, violations })
    }

    /// Updates the index at `paths`. Returns those that git refuses, which must not cost the others.
    fn record(&self, options: &[&str], paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        freshness::drop_bytecode(&self.files, paths);
        match self
            .git()
            .args(["update-index"])
            .args(options)
            .args(["-z", "--stdin"])
            .input(files::listed(paths))
            .run()
        {
            Ok(_) => Ok(Vec::new()),
            Err(Error::Failed { message, .. })
                if !message.contains("No space left") && !message.contains(".lock") =>
            {
                match paths.split_at(paths.len() / 2) {
                    ([], refused) => {
                        refused
                            .iter()
                            .for_each(|path| drop(self.record_unfiltered(path)));
                        Ok(refused.to_vec())
                    }
                    (first, second) => {
                        Ok([self.record(options, first)?, self.record(options, second)?].concat())
                    }
                }
            }
            Err(error) => Err(error),
        }
    }

    /// The attempt fails over such a file, and its bytes are still the worker's work.
    fn record_unfiltered(&self, path: &RepoPath) -> Result<()> {
        let blob = self
            .git()
            .args(["hash-object", "-w", "--no-filters", "--"])
            .args([path.as_path()])
            .text()?;
        self.git()
            .args(["update-index", "--add", "--cacheinfo", "100644", &blob])
            .args([path.as_path()])
            .run()
            .map(drop)
    }

    /// Undoes every change to files that are not ignored.
    pub(crate) fn restore(&mut self) -> Result<()> {
        self.undo().map(drop)
    }

    /// Like a move to the commit that is checked out. Returns the tracked files that had been rewritten.
    pub fn undo(&mut self) -> Result<Vec<RepoPath>> {
        let mut rewritten = Vec::new();
        self.unlock_if_in_the_way([]);
        if self.undo_noting(&mut rewritten).is_err() {
            // A child may have left a directory read-only.
            self.unlock();
            self.touched = true;
            self.undo_noting(&mut rewritten)?;
        }
        Ok(rewritten)
    }

    fn undo_noting(&mut self, rewritten: &mut Vec<RepoPath>) -> Result<()> {
        // Each round can bring back an ignore rule, or take one away, and so show the next files.
        for _ in 0..8 {
            if !self.touched {
                return Ok(());
            }
            let Scan {
                modified,
                mut untracked,
                repositories,
            } = self.scan()?;
            let is_rule = |path: &RepoPath| path.file_name() == b".gitignore";
            self.touched =
                modified.iter().chain(&untracked).any(is_rule) || !repositories.is_empty();
            if modified.iter().any(is_rule) {
                // These may be ignored again once the rules are back.
                untracked.retain(is_rule);
            }
            let git_dirs = repositories.iter().map(|dir| dir.join(".git"));
            for path in git_dirs.chain(untracked) {
                files::remove(&self.files.join(path.as_path()))?;
                files::prune_above(&self.files, &path);
            }
            self.put_back(&modified)?;
            rewritten.extend(modified);
        }
        Err(Error::Unsupported(format!(
            "{} does not come clean",
            self.files.display()
        )))
    }

    /// Gives these tracked files the contents that the index has for them.
    pub fn put_back(&self, paths: &[RepoPath]) -> Result<()> {
        if !paths.is_empty() {
            let git = self
                .git()
                .args(["checkout-index", "--force", "--index", "-z", "--stdin"])
                .input(files::listed(paths));
            freshness::rewriting(&self.files, paths, || git.run())?;
        }
        Ok(())
    }
}
