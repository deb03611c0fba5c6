//! A folder of files that follows commits, through an index that no agent can reach.
//!
//! It is not registered as a linked worktree. So there is nothing of fanout's in `git worktree list`, nothing to
//! repair after a crash or a move, and no sparse pattern to inherit.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::files::{self, at};
use super::plain;
use crate::git::batch::BatchProcess;
use crate::git::command::Git;
use crate::git::{EntryKind, Error, PathChange, Repo, Result, TreeId};
use crate::model::{CommitId, RepoPath};

pub struct Checkout {
    pub(super) repo: Arc<Repo>,
    /// Holds the index and whatever else belongs to this checkout.
    records: PathBuf,
    files: PathBuf,
    lock: File,
    /// The tree in the index. None until it has been looked at.
    holds: Option<TreeId>,
    /// Tells the attributes of a path. It reads them from the index once, so it is restarted when they may change.
    pub(super) attributes: BatchProcess,
    /// Those that the user's own checkout has.
    pub(super) submodules: BTreeMap<RepoPath, Submodule>,
}

pub(super) struct Submodule {
    pub checkout: Checkout,
    pub commit: CommitId,
}

/// Overrides the settings of the user's that would hide files or edits, or put index parts in their git directory.
const PLAIN_INDEX: &[&str] = &[
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.ignoreCase=false",
    "core.fileMode=true",
    "core.symlinks=true",
    "core.trustCtime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "submodule.recurse=false",
    // Commands get a copy of the index, and not every library that reads one knows the newer forms.
    "index.skipHash=false",
    "index.version=2",
];

impl Checkout {
    /// Opens or begins a checkout, after any git that a dead run left working there.
    pub(super) fn open(repo: Arc<Repo>, records: PathBuf, files: PathBuf) -> Result<Self> {
        files::create_dir(&records)?;
        files::create_dir(&files)?;
        let lock = File::create(records.join("lock"))
            .and_then(|lock| lock.lock().map(|()| lock))
            .map_err(at(&records))?;
        files::remove(&records.join("index.lock"))?;
        Ok(Self {
            repo,
            records,
            files,
            lock,
            holds: None,
            attributes: BatchProcess::default(),
            submodules: BTreeMap::new(),
        })
    }

    pub fn files(&self) -> &Path {
        &self.files
    }

    pub fn records(&self) -> &Path {
        &self.records
    }

    /// The tree that was last checked out by this process.
    pub fn holds(&self) -> Option<TreeId> {
        self.holds
    }

    /// A file of ignore rules that apply on top of the repository's. It need not exist.
    pub fn extra_ignores(&self) -> PathBuf {
        self.records.join("ignore")
    }

    /// The files that are neither tracked nor ignored. A folder of only such files is listed whole.
    pub fn untracked(&self) -> Result<Vec<RepoPath>> {
        let listing = self.list(&["--others", "--directory"], &[])?;
        Ok(Vec::from_iter(files::paths(&listing)))
    }

    /// How the contents of these tracked files differ from what was checked out. Empty if they do not.
    pub fn diff(&self, paths: &[RepoPath]) -> Result<Vec<u8>> {
        let mut diff = Vec::new();
        for some in paths.chunks(500) {
            let git = self
                .git()
                .config("core.fileMode=false")
                .config("core.quotePath=false");
            let git = git.env("GIT_LITERAL_PATHSPECS", "1");
            let git = git.args(["diff-files", "--patch", "--diff-filter=M", "--"]);
            diff.extend(git.args(some.iter().map(RepoPath::as_path)).run()?);
        }
        Ok(diff)
    }

    pub(super) fn held_tree(&mut self) -> Option<TreeId> {
        if self.holds.is_none() && self.index().exists() {
            self.holds = self.write_tree(&self.index()).ok();
        }
        self.holds
    }

    pub(super) fn require_tree(&mut self) -> Result<TreeId> {
        self.held_tree().ok_or_else(|| self.no_index())
    }

    pub(super) fn no_index(&self) -> Error {
        Error::Unsupported(format!("{} has no usable index", self.files.display()))
    }

    /// Puts `tree` in the index, and leaves the files alone.
    pub(super) fn assume(&mut self, tree: TreeId) -> Result<()> {
        self.attributes = BatchProcess::default();
        self.git()
            .args(["read-tree", "--reset", &tree.to_string()])
            .run()?;
        self.holds = Some(tree);
        Ok(())
    }

    /// `differences` are those from `held` to `wanted`, and include no change to attributes.
    pub(super) fn switch(
        &mut self,
        held: TreeId,
        wanted: TreeId,
        differences: Vec<PathChange>,
    ) -> Result<()> {
        self.holds = None;
        let edits = differences
            .into_iter()
            .map(|change| Some((change.path, change.new?)));
        if let Some(edits) = edits.collect::<Option<Vec<_>>>()
            && plain::check_out(self, held, &edits)?
        {
            return self.finish_move(wanted);
        }
        // With two trees, git looks only at the files that differ between them.
        self.read_tree(&[held, wanted])?;
        self.finish_move(wanted)
    }

    pub(super) fn start_over(&mut self, wanted: TreeId) -> Result<()> {
        self.submodules.clear();
        self.attributes = BatchProcess::default();
        for name in ["index", "index.lock", "submodules"] {
            files::remove(&self.records.join(name))?;
        }
        files::remove(&self.files)?;
        files::create_dir(&self.files)?;
        self.holds = None;
        self.read_tree(&[wanted])?;
        self.finish_move(wanted)
    }

    /// Writes these tracked files as the index has them.
    pub(super) fn put_back(&self, paths: &[RepoPath]) -> Result<()> {
        let mut own = paths.to_vec();
        for (dir, submodule) in &self.submodules {
            let inside: Vec<_> = paths.iter().filter_map(|path| below(path, dir)).collect();
            submodule.checkout.put_back(&inside)?;
            own.retain(|path| below(path, dir).is_none());
        }
        if own.is_empty() {
            return Ok(());
        }
        if let Some(held) = self.holds {
            let entry = |path: &RepoPath| Some((path.clone(), self.repo.entry(held, path).ok()??));
            if let Some(files) = own.iter().map(entry).collect::<Option<Vec<_>>>()
                && plain::check_out(self, held, &files)?
            {
                return Ok(());
            }
        }
        let git = self
            .git()
            .args(["checkout-index", "--force", "--index", "-z", "--stdin"]);
        git.input(files::listed(&own)).run().map(drop)
    }

    /// git reads again every file that is as new as the index, to the second. This makes the index newer than all.
    pub(super) fn settle_index(&self) -> Result<()> {
        let index = self.index();
        let open =
            |repo: &git2::Repository| Ok(git2::Index::open_ext(&index, repo.object_format())?);
        let newest = self
            .repo
            .objects(open)?
            .iter()
            .map(|entry| entry.mtime.seconds())
            .max();
        let written = fs::metadata(&index).map_err(at(&index))?.mtime();
        if newest.is_some_and(|newest| i64::from(newest) >= written) {
            std::thread::sleep(Duration::from_secs(1));
            self.git()
                .args(["update-index", "-q", "--refresh", "--force-write-index"])
                .run()?;
        }
        Ok(())
    }

    /// The scratch git directories, its own and those of its submodules.
    pub(super) fn git_dirs(&self) -> Vec<RepoPath> {
        let mut dirs = vec![RepoPath::new(".git")];
        for (dir, submodule) in &self.submodules {
            let inner = submodule.checkout.git_dirs();
            dirs.extend(inner.iter().map(|inner| dir.join(inner.as_bytes())));
        }
        dirs
    }

    /// The submodule that holds `path`, and the path from there.
    pub(super) fn submodule_of(&self, path: &RepoPath) -> Option<(&Self, RepoPath)> {
        let mut submodules = self.submodules.iter();
        let (direct, inside) = submodules
            .find_map(|(dir, submodule)| Some((&submodule.checkout, below(path, dir)?)))?;
        direct.submodule_of(&inside).or(Some((direct, inside)))
    }

    /// `git ls-files`, for the paths `within` or else for all.
    pub(super) fn list(&self, options: &[&str], within: &[RepoPath]) -> Result<Vec<u8>> {
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        let mut git = git
            .args(["ls-files", "-z", "--exclude-standard"])
            .args(options);
        if self.extra_ignores().exists() {
            git = git.args(["--exclude-from"]).args([self.extra_ignores()]);
        }
        git.args(["--"])
            .args(within.iter().map(RepoPath::as_path))
            .run()
    }

    /// The ignored files and folders among the `new` paths, of which `untracked` are known not to be ignored.
    pub(super) fn list_ignored(&self, new: &[RepoPath], untracked: &[RepoPath]) -> Result<Vec<u8>> {
        let rest = new.iter().filter(|path| !untracked.contains(path));
        let rest: Vec<_> = rest.take(200).cloned().collect();
        if rest.is_empty() {
            return Ok(Vec::new());
        }
        self.list(&["--others", "--ignored", "--directory"], &rest)
    }

    /// Whether a folder at `path` would be ignored.
    pub(super) fn ignores_folder(&self, path: &RepoPath) -> Result<bool> {
        // git looks at what is there, so a folder has to stand in for a moment.
        let (link, aside) = (self.on_disk(path), self.records.join("link"));
        fs::rename(&link, &aside)
            .and_then(|()| fs::create_dir(&link))
            .map_err(at(&link))?;
        let git = self
            .git()
            .args(["check-ignore", "--quiet", "--no-index", "--stdin", "-z"]);
        let answer = git
            .input([b"./", path.as_bytes(), b"\0"].concat())
            .run_allowing(&[1]);
        fs::remove_dir(&link)
            .and_then(|()| fs::rename(&aside, &link))
            .map_err(at(&link))?;
        Ok(answer?.0)
    }

    /// Whether `path` is something that the index can hold under that name.
    pub(super) fn is_entry(&self, path: &RepoPath, held: TreeId) -> bool {
        let entry = || self.repo.entry(held, path).ok().flatten();
        let is_submodule = || entry().is_some_and(|entry| entry.kind() == EntryKind::Submodule);
        let is_storable = fs::symlink_metadata(self.on_disk(path)).is_ok_and(|found| {
            found.is_file() || found.is_symlink() || (found.is_dir() && is_submodule())
        });
        is_storable && files::is_reachable(&self.files, path)
    }

    /// This only reads `index`, where `git write-tree` would write all of it again.
    pub(super) fn write_tree(&self, index: &Path) -> Result<TreeId> {
        self.repo.objects(|repo| {
            let mut index = git2::Index::open_ext(index, repo.object_format())?;
            Ok(TreeId(index.write_tree_to(repo)?))
        })
    }

    pub fn on_disk(&self, path: &RepoPath) -> PathBuf {
        self.files.join(path.as_path())
    }

    pub(super) fn index(&self) -> PathBuf {
        self.records.join("index")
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

    /// Checks out the last of `trees`.
    fn read_tree(&self, trees: &[TreeId]) -> Result<()> {
        let git = self.git().args(["read-tree", "--reset", "-u"]);
        git.args(trees.iter().map(TreeId::to_string))
            .run()
            .map(drop)
    }

    fn finish_move(&mut self, tree: TreeId) -> Result<()> {
        self.move_submodules(tree)?;
        self.holds = Some(tree);
        Ok(())
    }

    /// Fills each submodule that the user's own checkout has, from the user's copy of it.
    fn move_submodules(&mut self, tree: TreeId) -> Result<()> {
        let mut known = std::mem::take(&mut self.submodules);
        let wanted = self.repo.submodules(tree)?;
        // git leaves such a folder behind, so the caller has to start over.
        if let Some(gone) = known
            .keys()
            .find(|dir| wanted.iter().all(|(path, _)| path != *dir))
        {
            return Err(Error::Unsupported(format!(
                "the submodule {gone} has been removed"
            )));
        }
        for (path, commit) in wanted {
            let source = self.repo.root.join(path.as_path());
            let mut checkout = match known.remove(&path) {
                Some(submodule) if submodule.commit == commit => {
                    self.submodules.insert(path, submodule);
                    continue;
                }
                Some(submodule) => submodule.checkout,
                None if source.join(".git").exists() => {
                    let records = self.records.join("submodules").join(path.as_path());
                    Self::open(
                        Arc::new(Repo::discover(&source)?),
                        records,
                        self.on_disk(&path),
                    )?
                }
                None => continue,
            };
            let Ok(tree) = checkout.repo.tree_of(&commit) else {
                return Err(Error::Unsupported(format!(
                    "the submodule {path} lacks commit {}: run `git submodule update --init --recursive`",
                    commit.short()
                )));
            };
            checkout.start_over(tree)?;
            self.submodules.insert(path, Submodule { checkout, commit });
        }
        Ok(())
    }
}

/// `path` from `dir`, if it lies strictly below it.
fn below(path: &RepoPath, dir: &RepoPath) -> Option<RepoPath> {
    let rest = path.as_bytes().strip_prefix(dir.as_bytes())?;
    rest.strip_prefix(b"/").map(RepoPath::new)
}
