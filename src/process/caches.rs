//! Package caches of fanout's own, so that the user's are never written.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::error::{Doing, Error};
use super::host::{Host, Vars};
use super::layout::{Caches, Layout};

/// Each tool's variable, and its folder in a set of caches.
const FOLDERS: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", "xdg"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("CARGO_HOME", "cargo"),
    ("CCACHE_DIR", "ccache"),
    ("COMPOSER_CACHE_DIR", "composer"),
    ("DENO_DIR", "deno"),
    ("DOTNET_CLI_HOME", "dotnet"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go-mod"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("NUGET_PACKAGES", "nuget"),
    ("npm_config_cache", "npm"),
    ("PIP_CACHE_DIR", "pip"),
    ("PNPM_HOME", "pnpm"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("PRE_COMMIT_HOME", "pre-commit"),
    ("SCCACHE_DIR", "sccache"),
    ("UV_CACHE_DIR", "uv"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("YARN_GLOBAL_FOLDER", "yarn-global"),
];

/// Settings, and downloads that no install step fetches again, linked from the user's folders: the
/// variable, its default in the home folder, and the entries.
const LINKED: &[(&str, &str, &[&str])] = &[
    ("CARGO_HOME", ".cargo", &["config", "config.toml", "credentials.toml"]),
    ("GRADLE_USER_HOME", ".gradle", &["init.d", "init.gradle"]),
    ("XDG_CACHE_HOME", ".cache", &["Cypress", "ms-playwright", "puppeteer"]),
];

/// One set of caches.
pub struct CacheSet {
    pub root: PathBuf,
    pub vars: Vars,
}

impl CacheSet {
    pub fn create(which: Caches, layout: &Layout, host: &Host) -> Result<Self, Error> {
        let root = layout.cache_dir.join(if which == Caches::Gate { "gate" } else { "workers" });
        fs::create_dir_all(&root).on("create", &root)?;
        let mut vars: Vars =
            FOLDERS.iter().map(|(name, folder)| (name.into(), root.join(folder).into())).collect();
        // Yarn keeps a project's cache in the project, unless it is told otherwise.
        if host.var("YARN_CACHE_FOLDER").is_none() {
            vars.remove(std::ffi::OsStr::new("YARN_CACHE_FOLDER"));
        }
        for (variable, default, names) in LINKED {
            let Some(own) = vars.get(std::ffi::OsStr::new(variable)) else { continue };
            let users = host.folder(variable, default);
            for name in *names {
                link(&root, &users.join(name), &Path::new(own).join(name));
            }
        }
        Ok(Self { root, vars })
    }
}

/// Best effort: a tool fetches what it does not find.
fn link(root: &Path, source: &Path, target: &Path) {
    if source.exists() && make_room(root, target) {
        let _ = symlink(source, target);
    }
}

/// Creates the folder of a new `target`, unless a link that a child left would lead out of `root`.
fn make_room(root: &Path, target: &Path) -> bool {
    let is_made =
        |folder: &Path| super::layout::real(folder).starts_with(root) && fs::create_dir_all(folder).is_ok();
    target.symlink_metadata().is_err() && target.parent().is_some_and(is_made)
}
