//! What has happened to a checkout's files: recording it as a tree, or undoing it.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::{Checkout, EntryKind, Error, Result, TreeId, files, freshness};
use crate::model::{RepoPath, ScopeFault, Violation};

pub struct Snapshot {
    pub tree: TreeId,
    /// Changes that no tree can hold.
    pub violations: Vec<Violation>,
}

/// How the files differ from the index.
#[derive(Default)]
struct Scan {
    /// Tracked, and changed or gone.
    modified: Vec<RepoPath>,
    untracked: Vec<RepoPath>,
    repositories: BTreeSet<RepoPath>,
}

impl Checkout {
    /// Records the files as they are. `even_if_ignored` are taken whatever the ignore rules say.
    pub fn snapshot(&mut self, even_if_ignored: &[RepoPath]) -> Result<Snapshot> {
        let held = self.require_tree()?;
        let Scan { modified, mut untracked, repositories } = self.scan()?;
        let (mut present, gone): (Vec<_>, Vec<_>) =
            modified.into_iter().partition(|path| self.is_entry(path, held));
        untracked.extend(even_if_ignored.iter().filter(|path| self.is_entry(path, held)).cloned());
        present.extend(untracked);

        let mut tree = held;
        self.holds = None;
        for (paths, options) in [(&gone, &["--force-remove"][..]), (&present, &["--add", "--replace"])] {
            if !paths.is_empty() {
                self.git()
                    .args(["update-index"])
                    .args(options)
                    .args(["-z", "--stdin"])
                    .input(listed(paths))
                    .run()?;
                freshness::drop_bytecode(&self.files, paths);
            }
        }
        if !(gone.is_empty() && present.is_empty()) {
            tree = self.write_tree()?;
        }
        gone.iter().for_each(|path| files::prune_above(&self.files, path));

        let nested =
            repositories.into_iter().map(|path| Violation { path, fault: ScopeFault::NestedRepository });
        let mut violations: Vec<_> = nested.collect();
        for (dir, submodule) in &mut self.submodules {
            let Scan { modified, untracked, .. } = submodule.scan()?;
            if !present.contains(dir) && !gone.contains(dir) {
                let inside = modified
                    .iter()
                    .chain(&untracked)
                    .map(|path| [dir.as_bytes(), path.as_bytes()].join(&b'/'));
                violations.extend(
                    inside.map(|path| Violation {
                        path: RepoPath::new(path),
                        fault: ScopeFault::InsideSubmodule,
                    }),
                );
            }
        }
        (self.holds, self.touched) = (Some(tree), !violations.is_empty());
        Ok(Snapshot { tree, violations })
    }

    /// Undoes every change to files that are not ignored.
    pub(super) fn restore(&mut self) -> Result<()> {
        self.undo().map(drop)
    }

    /// Like a move to the commit that is checked out. Returns the tracked files that had been rewritten.
    pub fn undo(&mut self) -> Result<Vec<RepoPath>> {
        let mut rewritten = Vec::new();
        // Each round can bring back an ignore rule, or take one away, and so show the next files.
        for _ in 0..8 {
            if !self.touched {
                return Ok(rewritten);
            }
            let Scan { modified, mut untracked, repositories } = self.scan()?;
            let is_rule = |path: &RepoPath| path.file_name() == b".gitignore";
            self.touched = modified.iter().chain(&untracked).any(is_rule) || !repositories.is_empty();
            if modified.iter().any(is_rule) {
                // These may be ignored again once the rules are back.
                untracked.retain(is_rule);
            }
            let git_dirs = repositories.iter().map(|dir| RepoPath::new([dir.as_bytes(), b"/.git"].concat()));
            for path in git_dirs.chain(untracked) {
                files::remove(&self.files.join(path.as_path()))?;
                files::prune_above(&self.files, &path);
            }
            self.put_back(&modified)?;
            rewritten.extend(modified);
        }
        Err(Error::Unsupported(format!("{} does not come clean", self.files.display())))
    }

    /// Gives these tracked files the contents that the index has for them.
    pub fn put_back(&self, paths: &[RepoPath]) -> Result<()> {
        if !paths.is_empty() {
            let git = self
                .git()
                .args(["checkout-index", "--force", "--index", "-z", "--stdin"])
                .input(listed(paths));
            freshness::rewriting(&self.files, paths, || git.run())?;
        }
        Ok(())
    }

    /// Treats the untracked files that are there now as ignored. They are what `copy` and `setup` brought.
    pub fn adopt_untracked(&mut self) -> Result<()> {
        let listing = self.list(&["--others", "--directory", "--no-empty-directory"])?;
        let mut rules = std::fs::read(self.adopted()).unwrap_or_default();
        for path in listing.split_str("\0").filter(|path| !path.is_empty() && !path.contains(&b'\n')) {
            let escaped = path
                .iter()
                .flat_map(|&byte| br"\*?[ ".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
            rules.extend([b'/'].into_iter().chain(escaped).chain([b'\n']));
        }
        self.scratch_at = None;
        files::create_dir(&self.notes())?;
        files::write(&self.adopted(), rules)
    }

    /// Whether a snapshot can be taken.
    pub fn is_intact(&mut self) -> bool {
        self.held_tree().is_some()
            && std::fs::read_dir(&self.files).is_ok_and(|mut files| files.next().is_some())
    }

    pub(super) fn adopted(&self) -> std::path::PathBuf {
        self.notes().join("adopted")
    }

    fn scan(&mut self) -> Result<Scan> {
        let held = self.require_tree()?;
        let mut scan = Scan::default();
        let mut rules = Vec::new();
        // The negated rule shows a new .gitignore that ignores itself.
        for line in self.list(&["-t", "--modified", "--others", "--exclude=!.gitignore"])?.split_str("\0") {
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
        scan.untracked.extend(self.without_cache_markers(rules, held)?);
        // git does not mention a repository begun in a directory that it tracks.
        let dirs: BTreeSet<_> =
            scan.modified.iter().chain(&scan.untracked).flat_map(files::ancestors).collect();
        scan.repositories.extend(dirs.into_iter().filter(|dir| {
            let git_dir = RepoPath::new([dir.as_bytes(), b"/.git"].concat());
            self.files.join(git_dir.as_path()).exists() && files::is_reachable(&self.files, &git_dir)
        }));
        Ok(scan)
    }

    /// Tools mark their own new directories with a .gitignore that ignores itself. Among tracked files, one
    /// would only hide an edit, so there it counts as a change.
    fn without_cache_markers(&self, mut rules: Vec<RepoPath>, held: TreeId) -> Result<Vec<RepoPath>> {
        if rules.is_empty() {
            return Ok(rules);
        }
        let shown = self.list(&["--others"])?;
        let shown: BTreeSet<_> = shown.split_str("\0").collect();
        let is_tracked = |dir: RepoPath| self.repo.entry(held, &dir).is_ok_and(|entry| entry.is_some());
        rules.retain(|rule| shown.contains(rule.as_bytes()) || rule.parent().is_none_or(is_tracked));
        Ok(rules)
    }

    fn list(&self, options: &[&str]) -> Result<Vec<u8>> {
        let adopted = Some(self.adopted()).filter(|rules| rules.exists());
        let git = self.git().args(["ls-files", "-z", "--exclude-standard"]).args(options);
        git.args(adopted.iter().flat_map(|rules| ["--exclude-from".as_ref(), rules.as_os_str()])).run()
    }

    /// Whether `path` is something that the index can hold under that name.
    fn is_entry(&self, path: &RepoPath, held: TreeId) -> bool {
        let is_submodule = || {
            self.repo
                .entry(held, path)
                .ok()
                .flatten()
                .is_some_and(|entry| entry.kind() == EntryKind::Submodule)
        };
        let found = std::fs::symlink_metadata(self.files.join(path.as_path()));
        found.is_ok_and(|found| found.is_file() || found.is_symlink() || (found.is_dir() && is_submodule()))
            && files::is_reachable(&self.files, path)
    }

    fn require_tree(&mut self) -> Result<TreeId> {
        self.held_tree()
            .ok_or_else(|| Error::Unsupported(format!("{} has no usable index", self.files.display())))
    }
}

fn listed(paths: &[RepoPath]) -> Vec<u8> {
    paths.iter().flat_map(|path| path.as_bytes().iter().copied().chain([0])).collect()
}
