//! Rust's cargo.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Built, Product, Project, Proposal, Toolchain, User, links_to, read};
use crate::disk::matching;
use crate::sandbox::Host;

pub struct Cargo;

#[derive(Default, Deserialize)]
struct Lockfile {
    #[serde(default)]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    /// None for a package of the project's own.
    source: Option<String>,
}

impl Toolchain for Cargo {
    fn folders(&self) -> &'static [(&'static str, &'static str)] {
        &[("CARGO_HOME", "cargo")]
    }

    fn downloads(&self) -> &'static [&'static str] {
        &[
            "cargo/registry/cache/*/*.crate",
            "cargo/registry/src/*/*",
            "cargo/registry/index/*/config.json",
            "cargo/registry/index/*/.cache/1/*",
            "cargo/registry/index/*/.cache/2/*",
            "cargo/registry/index/*/.cache/*/*/*",
            "cargo/git/db/*",
            "cargo/git/checkouts/*/*",
        ]
    }

    /// cargo names all that it builds for a package after one hash, and knows a registry's package by its version.
    fn compiled(&self, built: &Built<'_>) -> Vec<Product> {
        let mut products = Vec::new();
        let lockfiles = ["Cargo.lock", "*/Cargo.lock"].map(|pattern| matching(built.tree, pattern));
        for lockfile in lockfiles.concat() {
            let packages = packages(&built.tree.join(&lockfile));
            let is_third_party = |name: &str| {
                let mut named = packages
                    .iter()
                    .filter(|package| package.name == name)
                    .peekable();
                named.peek().is_some() && named.all(|package| package.source.is_some())
            };
            let target = lockfile.with_file_name("target");
            let within = |patterns: &[&str]| -> Vec<PathBuf> {
                let found = patterns
                    .iter()
                    .flat_map(|pattern| matching(&built.tree.join(&target), pattern));
                found.map(|path| target.join(path)).collect()
            };
            let fingerprints = within(&["*/.fingerprint/*", "*/*/.fingerprint/*"]);
            let hashes: HashSet<_> = fingerprints
                .iter()
                .filter_map(|path| name_and_hash(path))
                .filter(|(name, _)| is_third_party(name))
                .map(|(_, hash)| hash)
                .collect();
            let outputs = within(&["*/deps/*", "*/build/*", "*/*/deps/*", "*/*/build/*"]);
            let all = fingerprints.iter().chain(&outputs);
            let kept = all
                .filter(|path| name_and_hash(path).is_some_and(|(_, hash)| hashes.contains(hash)));
            products.extend(kept.cloned().map(Product::InTree));
        }
        products
    }

    fn harmless(&self) -> &'static [&'static str] {
        &[
            "cargo/.global-cache",
            "cargo/.package-cache",
            "cargo/.package-cache-mutate",
        ]
    }

    fn links(&self, host: &Host) -> Vec<(PathBuf, PathBuf)> {
        let users = host.folder("CARGO_HOME", ".cargo");
        ["config", "config.toml"]
            .map(|name| links_to(&users, name, "cargo"))
            .concat()
    }

    /// With these, builds work offline and with private sources.
    fn users_downloads(&self, user: &User<'_>) -> Vec<(PathBuf, PathBuf)> {
        let users = user.host.folder("CARGO_HOME", ".cargo");
        let registries = matching(&users.join("registry/index"), "*");
        let repositories = matching(&users, "git/db/*");
        let mut wanted = Vec::new();
        for Package {
            name,
            version,
            source,
        } in packages(&user.project.0.join("Cargo.lock"))
        {
            let Some(source) = source.filter(|_| !name.contains('/') && !version.contains('/'))
            else {
                continue;
            };
            let is_source =
                |db: &&PathBuf| name_and_hash(db).is_some_and(|(name, _)| source.contains(name));
            if source.starts_with("git+") {
                wanted.extend(repositories.iter().filter(is_source).cloned());
            }
            for registry in &registries {
                let index = Path::new("registry/index").join(registry);
                wanted.extend([
                    Path::new("registry/cache")
                        .join(registry)
                        .join(format!("{name}-{version}.crate")),
                    index.join("config.json"),
                    index.join(".cache").join(index_path(&name)),
                ]);
            }
        }
        let pair = |path: PathBuf| (users.join(&path), Path::new("cargo").join(path));
        wanted.into_iter().map(pair).collect()
    }

    fn registry_settings(&self, user: &User<'_>) -> Vec<String> {
        let mut settings = user.values(&["CARGO_REGISTRIES_", "CARGO_HTTP_PROXY"]);
        settings.extend(self.links(user.host).iter().map(|(file, _)| read(file)));
        settings.push(user.project.read(".cargo/config.toml"));
        settings
    }

    fn compiles_dependencies(&self, project: &Project<'_>) -> bool {
        project.has("Cargo.toml")
    }

    fn propose(&self, project: &Project<'_>) -> Option<Proposal> {
        project.first(&[("Cargo.toml", None, "cargo test --workspace")])
    }
}

fn packages(lockfile: &Path) -> Vec<Package> {
    toml::from_str::<Lockfile>(&read(lockfile))
        .unwrap_or_default()
        .package
}

/// Splits a file name such as `libserde-1a2b.rlib`.
fn name_and_hash(path: &Path) -> Option<(&str, &str)> {
    path.file_prefix()?.to_str()?.rsplit_once('-')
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
