//! A directory of files that follows commits, through an index that no agent can reach.
//!
//! It is not registered as a linked worktree. So there is nothing of fanout's in `git worktree list`, nothing to
//! repair after a crash or a move, and no sparse pattern to inherit.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{self, at};
use super::freshness;
use crate::git::command::Git;
use crate::git::{EntryKind, Error, PathChange, Repo, Result, TreeId};
use crate::model::{CommitId, RepoPath};

pub struct Checkout {
    pub(crate) repo: Arc<Repo>,
    /// Holds the index and whatever else belongs to this checkout.
    pub(crate) home: PathBuf,
    pub(crate) files: PathBuf,
    pub(crate) lock: File,
    /// The tree in the index. None until it has been looked at.
    pub(crate) holds: Option<TreeId>,
    /// Whether something may have written to the files since they last matched the index.
    pub(crate) touched: bool,
    /// The commit that an untouched scratch git directory is at.
    pub(crate) scratch_at: Option<CommitId>,
    pub(crate) submodules: BTreeMap<RepoPath, Checkout>,
}

/// Settings of the user's that would hide files or edits, or put index parts in their git directory.
const PLAIN_INDEX: &[&str] = &[
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustCtime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "submodule.recurse=false",
    "index.skipHash=true",
];

impl Checkout {
    /// Opens or begins the checkout in `home`, after any git that a dead run left working there.
    pub(crate) fn open(repo: Arc<Repo>, home: PathBuf, files: PathBuf) -> Result<Self> {
        files::create_dir(&home)?;
        files::create_dir(&files)?;
        let lock = File::create(home.join("lock"))
            .and_then(|lock| lock.lock().map(|()| lock))
            .map_err(at(&home))?;
        files::remove(&home.join("index.lock"))?;
        let submodules = BTreeMap::new();
        Ok(Self {
            repo,
            home,
            files,
            lock,
            holds: None,
            touched: true,
            scratch_at: None,
            submodules,
        })
    }

    pub fn files(&self) -> &Path {
        &self.files
    }

    /// A directory for the caller's own records, which lives as long as the checkout.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// To be called before anything else gets to write here.
    pub fn mark_touched(&mut self) {
        self.touched = true;
        self.scratch_at = None;
        self.submodules.values_mut().for_each(Self::mark_touched);
    }

    /// Makes the files those of `commit`. Ignored files stay, and unchanged files keep their times.
    pub fn move_to(&mut self, commit: &CommitId) -> Result<()> {
        let wanted = self.repo.tree_of(commit)?;
        let from = self.holds;
        match self.held_tree().map(|held| self.update(held, wanted)) {
            Some(Ok(())) => {}
            stuck => {
                tracing::debug!(dir = ?self.files, ?stuck, "checking out afresh");
                self.start_over(wanted)?;
            }
        }
        if from != Some(wanted) || self.submodules.values().any(|submodule| submodule.touched) {
            self.move_submodules(wanted)?;
        }
        Ok(())
    }

    pub(crate) fn held_tree(&mut self) -> Option<TreeId> {
        if self.holds.is_none() && self.index().exists() {
            self.holds = self.write_tree().ok();
        }
        self.holds
    }

    fn update(&mut self, held: TreeId, wanted: TreeId) -> Result<()> {
        self.restore()?;
        if held == wanted {
            return Ok(());
        }
        let changes = self.repo.tree_changes(Some(held), wanted)?;
        let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        self.holds = None;
        // With two trees, git looks only at the files that differ between them.
        let read_tree = self.git().args([
            "read-tree",
            "--reset",
            "-u",
            &held.to_string(),
            &wanted.to_string(),
        ]);
        freshness::rewriting(&self.files, &paths, || read_tree.run())?;
        self.holds = Some(wanted);
        self.remove_deleted_directories(&changes, wanted)?;
        // What the old rules ignored may be a stray file under the new ones.
        self.touched = paths.iter().any(|path| path.file_name() == b".gitignore");
        self.restore()
    }

    /// Ignored files would keep a deleted directory alive, where a fresh clone has none.
    fn remove_deleted_directories(&self, changes: &[PathChange], tree: TreeId) -> Result<()> {
        let deleted = changes.iter().filter(|change| change.new.is_none());
        let mut suspects = std::collections::BTreeSet::new();
        for change in deleted {
            suspects.extend(change.path.ancestors().chain([change.path.clone()]));
        }
        for dir in suspects {
            let on_disk = self.files.join(dir.as_path());
            let lingers = files::is_real_dir(&on_disk) && files::is_reachable(&self.files, &dir);
            if lingers && self.repo.entry(tree, &dir)?.is_none() {
                files::remove(&on_disk)?;
            }
        }
        Ok(())
    }

    fn start_over(&mut self, wanted: TreeId) -> Result<()> {
        (self.holds, self.scratch_at) = (None, None);
        self.submodules.clear();
        for stale in [
            self.index(),
            self.home.join("index.lock"),
            self.notes(),
            self.files.clone(),
        ] {
            files::remove(&stale)?;
        }
        files::create_dir(&self.files)?;
        self.git()
            .args(["read-tree", "--reset", "-u", &wanted.to_string()])
            .run()?;
        (self.holds, self.touched) = (Some(wanted), false);
        Ok(())
    }

    /// Fills each submodule that the user's own checkout has, from the user's copy of it.
    fn move_submodules(&mut self, tree: TreeId) -> Result<()> {
        let mut known = std::mem::take(&mut self.submodules);
        for (path, commit) in self.repo.submodules(tree)? {
            let source = self.repo.root.join(path.as_path());
            let mut checkout = match known.remove(&path) {
                Some(checkout) => checkout,
                None if source.join(".git").exists() => {
                    let home = self.notes().join("submodules").join(path.as_path());
                    Self::open(
                        Arc::new(Repo::discover(&source)?),
                        home,
                        self.files.join(path.as_path()),
                    )?
                }
                None => continue,
            };
            if !checkout.repo.has_commit(&commit) {
                return Err(Error::Unsupported(format!(
                    "the submodule {path} lacks commit {}: run `git submodule update --init --recursive`",
                    commit.short()
                )));
            }
            files::remove(&checkout.files.join(".git"))?;
            checkout.move_to(&commit)?;
            self.submodules.insert(path, checkout);
        }
        Ok(())
    }

    /// A directory for records about the files, which is emptied whenever they are.
    pub fn notes(&self) -> PathBuf {
        self.home.join("notes")
    }

    /// This only reads the index, where `git write-tree` would write all of it again.
    pub(crate) fn write_tree(&self) -> Result<TreeId> {
        self.repo.objects(|repo| {
            Ok(TreeId(
                git2::Index::open_ext(&self.index(), repo.object_format())?.write_tree_to(repo)?,
            ))
        })
    }

    pub(crate) fn index(&self) -> PathBuf {
        self.home.join("index")
    }

    pub(super) fn git(&self) -> Git {
        let git = Git::new(&self.files)
            .env("GIT_DIR", &self.repo.git_dir)
            .env("GIT_INDEX_FILE", self.index());
        PLAIN_INDEX
            .iter()
            .fold(git, |git, setting| git.config(setting))
            .work_tree(Some(&self.files))
            .holding(&self.lock)
    }
}

impl Repo {
    /// The submodules in a tree, each with its commit.
    pub fn submodules(&self, tree: TreeId) -> Result<Vec<(RepoPath, CommitId)>> {
        if self.entry(tree, &RepoPath::new(".gitmodules"))?.is_none() {
            return Ok(Vec::new());
        }
        let links = self.tree_changes(None, tree)?.into_iter().filter_map(
            |PathChange { path, new, .. }| {
                new.filter(|entry| entry.kind() == EntryKind::Submodule)
                    .map(|entry| (path, CommitId::new(entry.to_string())))
            },
        );
        Ok(links.collect())
    }
}
