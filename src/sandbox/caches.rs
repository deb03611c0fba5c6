//! Package caches of fanout's own, so that the user's are never written.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::base_policy::BasePolicy;
use super::host::{Host, Vars};
use super::layout::{Caches, Layout, real};
use super::policy::Grant;
use crate::disk::entries;
use crate::process::error::{Doing, Error};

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
    ("YARN_GLOBAL_FOLDER", "yarn"),
];

/// Settings, and downloads that no install step fetches again, linked from the user's folders: the
/// variable, its default in the home folder, and the entries.
const LINKED: &[(&str, &str, &[&str])] = &[
    ("CARGO_HOME", ".cargo", &["config", "config.toml"]),
    (
        "GRADLE_USER_HOME",
        ".gradle",
        &["gradle.properties", "init.d", "init.gradle"],
    ),
    (
        "XDG_CACHE_HOME",
        ".cache",
        &["Cypress", "ms-playwright", "puppeteer"],
    ),
];

/// One set of caches.
pub struct CacheSet {
    pub root: PathBuf,
    pub vars: Vars,
}

impl CacheSet {
    pub fn create(
        which: Caches,
        layout: &Layout,
        host: &Host,
        rules: &BasePolicy,
    ) -> Result<Self, Error> {
        let root = layout.cache_dir.join(if which == Caches::Gate {
            "gate"
        } else {
            "workers"
        });
        fs::create_dir_all(&root).on("create", &root)?;
        let vars = FOLDERS
            .iter()
            .map(|(name, folder)| (name.into(), root.join(folder).into()))
            .collect();
        let mut set = Self { root, vars };
        for (variable, default, names) in LINKED {
            for name in *names {
                let (source, target) = (
                    host.folder(variable, default).join(name),
                    set.folder(variable).join(name),
                );
                let is_readable = rules.policy.grant(&real(&source)) != Grant::Hidden;
                set.link(
                    rules
                        .copies
                        .get(&real(&source))
                        .or(is_readable.then_some(&source)),
                    &target,
                );
            }
        }
        set.start_cargo(layout, host);
        set.start_go(layout, host);
        set.start_maven(host);
        Ok(set)
    }

    /// Copies what the checkout's lockfile needs, so that builds work offline and with private sources.
    fn start_cargo(&self, layout: &Layout, host: &Host) {
        let Ok(lockfile) = fs::read_to_string(layout.checkout.join("Cargo.lock")) else {
            return;
        };
        let (users, own) = (
            host.folder("CARGO_HOME", ".cargo"),
            self.folder("CARGO_HOME"),
        );
        let names = |folder| {
            entries(&users.join(folder))
                .map(|entry| entry.file_name())
                .collect::<Vec<_>>()
        };
        let (registries, repositories) = (names("registry/index"), names("git/db"));
        let mut wanted = Vec::new();
        for package in lockfile.split("[[package]]") {
            let field = |key| {
                package
                    .lines()
                    .find_map(|line| line.strip_prefix(key)?.split('"').nth(1))
            };
            let (Some(name), Some(version), Some(source)) =
                (field("name ="), field("version ="), field("source ="))
            else {
                continue;
            };
            if source.starts_with("git+") {
                let is_source = |db: &&std::ffi::OsString| {
                    db.to_string_lossy()
                        .rsplit_once('-')
                        .is_some_and(|(name, _)| source.contains(name))
                };
                wanted.extend(
                    repositories
                        .iter()
                        .filter(is_source)
                        .map(|db| Path::new("git/db").join(db)),
                );
            }
            for registry in registries
                .iter()
                .filter(|_| !name.contains('/') && !version.contains('/'))
            {
                let index = Path::new("registry/index").join(registry);
                wanted.push(
                    Path::new("registry/cache")
                        .join(registry)
                        .join(format!("{name}-{version}.crate")),
                );
                wanted.extend([
                    index.join("config.json"),
                    index.join(".cache").join(index_path(name)),
                ]);
            }
        }
        for path in wanted {
            self.add(&users.join(&path), &own.join(&path), copy_whole);
        }
    }

    /// Go's download cache has the layout of a proxy, so the user's can be asked first.
    fn start_go(&mut self, layout: &Layout, host: &Host) {
        let modules = host
            .path("GOMODCACHE")
            .unwrap_or_else(|| host.folder("GOPATH", "go").join("pkg/mod"));
        let downloads = modules.join("cache/download");
        if layout.checkout.join("go.mod").exists() && downloads.exists() {
            let settings =
                fs::read_to_string(host.folder("XDG_CONFIG_HOME", ".config").join("go/env"))
                    .unwrap_or_default();
            let saved = settings
                .lines()
                .find_map(|line| line.strip_prefix("GOPROXY="));
            let next = host
                .var("GOPROXY")
                .and_then(OsStr::to_str)
                .or(saved)
                .unwrap_or("https://proxy.golang.org,direct");
            self.vars.insert(
                "GOPROXY".into(),
                format!("file://{}|{next}", downloads.display()).into(),
            );
        }
    }

    /// Maven reads on into the user's repository, from version 3.9.
    fn start_maven(&mut self, host: &Host) {
        let (own, users) = (self.root.join("maven"), host.home().join(".m2/repository"));
        let mut options = host.var("MAVEN_OPTS").unwrap_or_default().to_owned();
        options.push(format!(
            " -Dmaven.repo.local={} -Dmaven.repo.local.tail={}",
            own.display(),
            users.display()
        ));
        self.vars.insert("MAVEN_OPTS".into(), options);
        self.vars.insert(
            "MAVEN_USER_HOME".into(),
            self.root.join("maven-wrapper").into(),
        );
    }

    fn folder(&self, variable: &str) -> PathBuf {
        self.vars
            .get(OsStr::new(variable))
            .map_or_else(|| self.root.clone(), PathBuf::from)
    }

    /// A link from an earlier run goes if the file has since gained or lost a credential.
    fn link(&self, source: Option<&PathBuf>, target: &Path) {
        let is_inside = target
            .parent()
            .is_some_and(|folder| real(folder).starts_with(&self.root));
        if is_inside && fs::read_link(target).is_ok_and(|old| Some(&old) != source) {
            let _ = fs::remove_file(target);
        }
        if let Some(source) = source {
            self.add(source, target, |source, target| symlink(source, target));
        }
    }

    /// Makes a missing `target` from `source`, unless a link that a child left would lead out of the
    /// set. A failure costs only a download.
    fn add(&self, source: &Path, target: &Path, make: impl Fn(&Path, &Path) -> io::Result<()>) {
        let Some(folder) = target.parent() else {
            return;
        };
        if target.symlink_metadata().is_err()
            && source.exists()
            && real(folder).starts_with(&self.root)
            && let Err(error) = fs::create_dir_all(folder).and_then(|()| make(source, target))
        {
            tracing::debug!(
                "cannot make {} from {}: {error}",
                target.display(),
                source.display()
            );
        }
    }
}

/// Where a registry's index has a crate.
fn index_path(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let part = |range| name.get(range).unwrap_or_default();
    match name.len() {
        length @ ..3 => format!("{length}/{name}"),
        3 => format!("3/{}/{name}", part(0..1)),
        _ => format!("{}/{}/{name}", part(0..2), part(2..4)),
    }
}

/// `target` appears whole or not at all.
fn copy_whole(source: &Path, target: &Path) -> io::Result<()> {
    fn copy(source: &Path, target: &Path) -> io::Result<()> {
        if !source.is_dir() {
            return reflink_copy::reflink_or_copy(source, target).map(drop);
        }
        fs::create_dir(target)?;
        entries(source).try_for_each(|entry| copy(&entry.path(), &target.join(entry.file_name())))
    }
    let staging = tempfile::tempdir_in(target.parent().unwrap_or(target))?;
    let staged = staging.path().join("copy");
    copy(source, &staged).and_then(|()| fs::rename(staged, target))
}
