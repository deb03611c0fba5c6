//! What outlives the stage that wrote it: downloads and compiled third-party code, as the toolchains list them.
//!
//! An entry is only ever added. Nothing is taken from an agent's stage.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use parking_lot::Mutex;
use walkdir::WalkDir;

use crate::disk;
use crate::sandbox::Sandbox;
use crate::toolchains::{self, Built, Product, Project, User};

pub struct Caches {
    pub downloads: PathBuf,
    compiled: PathBuf,
    /// The user's settings and installs, each with its path in a private home.
    pub links: Vec<(PathBuf, PathBuf)>,
    additions: AtomicU64,
    adding: Mutex<()>,
}

impl Caches {
    /// Downloads go under `shared`, and compiled code under `results`.
    pub fn new(shared: &Path, results: &Path, sandbox: &Sandbox, checkout: &Path) -> Self {
        let mut caches = Self {
            downloads: shared.join("downloads"),
            compiled: results.join("compiled"),
            links: Vec::new(),
            additions: AtomicU64::new(0),
            adding: Mutex::new(()),
        };
        let user = User {
            host: sandbox.host(),
            project: Project(checkout),
        };
        for toolchain in toolchains::ALL {
            for (file, link) in toolchain.links(user.host) {
                caches
                    .links
                    .extend(sandbox.readable(&file).map(|file| (file, link)));
            }
            for (link, text) in toolchain.files(&user) {
                let file = shared.join(link);
                let written = fs::create_dir_all(file.parent().unwrap_or(shared))
                    .and_then(|()| fs::write(&file, text));
                caches
                    .links
                    .extend(written.ok().map(|()| (file, link.into())));
            }
            for (source, entry) in toolchain.users_downloads(&user) {
                // A failure costs only a download.
                let _ = copy_whole(&source, &caches.downloads.join(entry));
            }
        }
        caches
    }

    /// Changes whenever this process adds an entry.
    pub fn version(&self) -> u64 {
        self.additions.load(Ordering::Relaxed)
    }

    /// The folder for code that was compiled with the layer and the paths that `key` names.
    pub fn compiled(&self, key: &str) -> PathBuf {
        self.compiled.join(key)
    }

    /// Moves new downloads out of a private `home`.
    pub fn take_downloads(&self, home: &Path) {
        let _adding = self.adding.lock();
        for toolchain in toolchains::ALL {
            let entries = toolchain
                .downloads()
                .iter()
                .flat_map(|pattern| disk::matching(home, pattern));
            for entry in entries.filter(|entry| toolchain.is_download(entry)) {
                if self.links.iter().all(|(_, link)| *link != entry) {
                    self.add(&home.join(&entry), &self.downloads.join(&entry));
                }
            }
        }
    }

    /// Moves newly compiled third-party code into `store`. `is_new` tells whether the sequence made a product itself.
    pub fn take_compiled(
        &self,
        built: &Built<'_>,
        store: &Path,
        is_new: &dyn Fn(&Product) -> bool,
    ) {
        let _adding = self.adding.lock();
        let now = SystemTime::now();
        for toolchain in toolchains::ALL {
            let mut products = toolchain.compiled(built);
            products.retain(is_new);
            let place = |product: &Product| match product {
                Product::InTree(path) => (built.tree.join(path), store.join("tree").join(path)),
                Product::InHome(path) => (built.home.join(path), store.join("home").join(path)),
            };
            // Libraries from two builds may not link, so of two builds that overlap only the first is kept.
            let is_stored = |product: &Product| {
                matches!(product, Product::InTree(_)) && place(product).1.exists()
            };
            if products.iter().any(is_stored) {
                continue;
            }
            for (from, to) in products.iter().map(place) {
                // Build tools compile again whatever is older than something that it depends on.
                for entry in WalkDir::new(&from)
                    .into_iter()
                    .flatten()
                    .filter(|entry| !entry.path_is_symlink())
                {
                    let _ = File::open(entry.path()).and_then(|file| file.set_modified(now));
                }
                self.add(&from, &to);
            }
        }
    }

    fn add(&self, from: &Path, to: &Path) {
        // This is how an overlay marks an entry as removed.
        let is_removal =
            fs::symlink_metadata(from).is_ok_and(|found| found.file_type().is_char_device());
        // A link that an earlier stage left must not lead the entry out of the cache.
        let is_linked = || {
            to.ancestors()
                .skip(1)
                .take_while(|dir| *dir != self.downloads && *dir != self.compiled)
                .any(Path::is_symlink)
        };
        if !is_removal
            && to.symlink_metadata().is_err()
            && !is_linked()
            && disk::move_to(from, to).is_ok()
        {
            self.additions.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// `target` appears whole or not at all.
fn copy_whole(source: &Path, target: &Path) -> io::Result<()> {
    let Some(folder) = target
        .parent()
        .filter(|_| source.exists() && !target.exists())
    else {
        return Ok(());
    };
    fs::create_dir_all(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    let staged = staging.path().join("copy");
    disk::copy(source, &staged)?;
    fs::rename(staged, target)
}
