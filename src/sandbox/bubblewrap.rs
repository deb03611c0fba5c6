//! The policy as bubblewrap's command line. Uses no option newer than bubblewrap 0.4.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::home_folder::Links;
use super::layout::{Layout, Place, moved};
use super::policy::{Grant, Policy};
use super::temp::SHARED;

/// The supervisor is process 1, so its end is the end of everything inside. `--die-with-parent` is no
/// use here: it acts when the *thread* that started bubblewrap ends.
pub const ISOLATION: [&str; 10] = [
    "--unshare-pid",
    "--as-pid-1",
    "--unshare-ipc",
    "--ro-bind",
    "/",
    "/",
    "--dev",
    "/dev",
    "--proc",
    "/proc",
];

/// Leaves a sandbox nothing but a loopback interface of its own.
pub const PRIVATE_NETWORK: &str = "--unshare-net";

/// Where the things that the worktree and the private /tmp cover can still be seen.
pub struct Views {
    checkout: PathBuf,
    /// None if the worktree stays at its own path, since the checkout holds the home folder or the pool.
    displaced: Option<PathBuf>,
    pub shared_temp: PathBuf,
    /// Where every child sees its private home folder, since tools write that path into what they build.
    pub home: PathBuf,
}

impl Views {
    pub fn new(layout: &Layout, home: &Path) -> Self {
        let views = layout.cache_dir.join("view");
        let needed = [home, &layout.state_dir, &SHARED];
        let covers_too_much = needed.iter().any(|path| path.starts_with(&layout.checkout));
        Self {
            checkout: layout.checkout.clone(),
            displaced: (!covers_too_much).then(|| views.join("checkout")),
            shared_temp: views.join("tmp"),
            home: views.join("home"),
        }
    }

    /// Have to exist before bubblewrap starts.
    pub fn mount_points(&self) -> impl Iterator<Item = &PathBuf> {
        self.displaced.iter().chain([&self.shared_temp, &self.home])
    }

    /// Where a child sees the worktree `tree`.
    pub fn tree<'a>(&'a self, tree: &'a Path) -> &'a Path {
        if self.displaced.is_some() {
            &self.checkout
        } else {
            tree
        }
    }

    /// The path on this machine of what a child sees at `path`, outside its private folders.
    pub fn host_path(&self, path: &Path) -> PathBuf {
        let displaced = self.displaced.as_ref();
        displaced
            .and_then(|view| moved(path, view, &self.checkout))
            .or_else(|| moved(path, &self.shared_temp, &SHARED))
            .unwrap_or_else(|| path.to_owned())
    }

    pub fn of(&self, path: &Path) -> PathBuf {
        let displaced = self
            .displaced
            .as_ref()
            .and_then(|view| moved(path, &self.checkout, view));
        displaced.unwrap_or_else(|| path.to_owned())
    }
}

/// For each path inside, what is mounted there and how.
pub struct Mounts(BTreeMap<PathBuf, (PathBuf, Grant)>);

impl Mounts {
    pub fn new(policy: &Policy, views: &Views, place: &Place) -> Self {
        let tree = place.tree.as_path();
        let mut mounts = Self(BTreeMap::new());
        if let Some(view) = &views.displaced {
            mounts.add(view, &views.checkout, policy.grant(&views.checkout));
        }
        for (path, grant) in policy
            .rules()
            .filter(|(path, _)| *path != tree && *path != place.home && path.exists())
        {
            mounts.add(&views.of(path), path, grant);
            // A writable folder inside the checkout is also wanted at the path that the user gave.
            let in_tree = views
                .displaced
                .as_ref()
                .and_then(|_| moved(path, &views.checkout, tree));
            if grant == Grant::Write
                && in_tree.is_some_and(|in_tree| make_mount_point(tree, &in_tree, path))
            {
                mounts.add(path, path, grant);
            }
        }
        mounts.add(views.tree(tree), tree, policy.grant(tree));
        mounts.add(&views.home, &place.home, Grant::Write);
        mounts
    }

    /// Shows `copy` in place of the hidden `file`.
    pub fn stand_in(&mut self, file: &Path, copy: &Path) {
        let is_hidden = match self.0.get(file) {
            Some((source, _)) => source == file,
            None => self.is_in_hidden_folder(file),
        };
        if is_hidden {
            self.add(file, copy, Grant::Read);
        }
    }

    /// Puts `private` at /tmp. The entries of the real /tmp that hold a mount or one of `needed` stay
    /// at their paths; their names are returned. The others are seen in `views.shared_temp`.
    pub fn replace_temp(
        &mut self,
        private: &Path,
        views: &Views,
        needed: &[PathBuf],
    ) -> Vec<OsString> {
        let top = |path: &Path| Some(path.strip_prefix(&*SHARED).ok()?.iter().next()?.to_owned());
        let sources = self.0.values().map(|(source, _)| source);
        let mut names: Vec<_> = self
            .0
            .keys()
            .chain(sources)
            .chain(needed)
            .filter_map(|path| top(path))
            .collect();
        names.sort();
        names.dedup();
        names.retain(|name| SHARED.join(name).exists());
        self.add(&SHARED, private, Grant::Write);
        self.add(&views.shared_temp, &SHARED, Grant::Read);
        for name in &names {
            let path = SHARED.join(name);
            // The second view must not show what the first one hides.
            self.add(&views.shared_temp.join(name), &path, Grant::Hidden);
            self.0.entry(path.clone()).or_insert((path, Grant::Read));
        }
        names
    }

    /// The policy, with the paths as they are inside.
    pub fn inside(&self) -> Policy {
        self.0
            .iter()
            .map(|(target, (_, grant))| (target, *grant))
            .collect::<Vec<_>>()
            .into()
    }

    /// Those of `links` that are in a hidden folder are made again there.
    pub fn command_line(&self, bwrap: &Path, links: &Links) -> Vec<OsString> {
        let mut line: Vec<OsString> = vec![bwrap.into()];
        line.extend(ISOLATION.map(OsString::from));
        let mut last = Vec::new();
        for (target, (source, grant)) in &self.0 {
            match grant {
                Grant::Write if source.starts_with("/dev") => {
                    line.extend(["--dev-bind-try".into(), source.into()])
                }
                Grant::Write => line.extend(["--bind".into(), source.into()]),
                Grant::Read => line.extend(["--ro-bind".into(), source.into()]),
                Grant::Hidden if source.is_dir() => {
                    line.push("--tmpfs".into());
                    // Not yet, because deeper mounts need their mount points made in it.
                    last.extend(["--remount-ro".into(), target.into()]);
                }
                Grant::Hidden => line.extend(["--ro-bind".into(), "/dev/null".into()]),
            }
            line.push(target.into());
        }
        for (link, target) in links {
            if self.is_in_hidden_folder(link) {
                line.extend(["--symlink".into(), target.into(), link.into()]);
            }
        }
        line.extend(last);
        line
    }

    fn is_in_hidden_folder(&self, path: &Path) -> bool {
        let mount = path.ancestors().find_map(|folder| self.0.get(folder));
        mount.is_some_and(|(_, grant)| *grant == Grant::Hidden)
    }

    fn add(&mut self, target: &Path, source: &Path, grant: Grant) {
        self.0.insert(target.to_owned(), (source.to_owned(), grant));
    }
}

/// Whether `source` can be mounted at `point` in the worktree. An empty folder is no change to git.
fn make_mount_point(tree: &Path, point: &Path, source: &Path) -> bool {
    let stays_inside = super::layout::real(point) == point && point != tree;
    stays_inside
        && if source.is_dir() {
            std::fs::create_dir_all(point).is_ok()
        } else {
            point.is_file()
        }
}
