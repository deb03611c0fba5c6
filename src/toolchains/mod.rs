//! What fanout knows about build tools and package managers. Each has one file, and one line in [`ALL`].
//!
//! Every stage gets an empty, private home folder, and variables point each tool's caches into it. What a stage
//! writes there is thrown away, apart from what a toolchain lists here as safe to keep.

mod cargo;
mod go;
mod gradle;
mod maven;
mod node;
mod others;
mod python;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::sandbox::{Host, Vars};

pub const ALL: &[&dyn Toolchain] = &[
    &cargo::Cargo,
    &go::Go,
    &gradle::Gradle,
    &maven::Maven,
    &node::Node,
    &others::Others,
    &python::Python,
];

pub trait Toolchain: Sync {
    /// Variables, each with the folder in the private home that it points to.
    fn folders(&self) -> &'static [(&'static str, &'static str)];

    /// Any other variables, for a child whose private home is at `home`.
    fn variables(&self, _user: &User<'_>, _home: &Path) -> Vars {
        Vars::new()
    }

    /// Patterns for the entries of the private home that later stages may use. An entry must be a download, or be
    /// named after its contents. It is kept whole, and never replaced.
    fn downloads(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether an entry that matches one of `downloads` really is one.
    fn is_download(&self, _entry: &Path) -> bool {
        true
    }

    /// What a finished sequence has compiled from third-party code, and later ones need not compile again.
    fn compiled(&self, _built: &Built<'_>) -> Vec<Product> {
        Vec::new()
    }

    /// Whether the project's commands spend long on third-party code, which later ones then find compiled.
    fn compiles_dependencies(&self, _project: &Project<'_>) -> bool {
        false
    }

    /// Folders in the private home whose contents cannot change what a later command does.
    fn harmless(&self) -> &'static [&'static str] {
        &[]
    }

    /// The user's own settings and installs, each with the path in the private home where the tool looks for it.
    fn links(&self, _host: &Host) -> Vec<(PathBuf, PathBuf)> {
        Vec::new()
    }

    /// Settings files of fanout's own, each with its path in the private home.
    fn files(&self, _user: &User<'_>) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// The user's own downloads that the project needs, each with its path in the private home.
    fn users_downloads(&self, _user: &User<'_>) -> Vec<(PathBuf, PathBuf)> {
        Vec::new()
    }

    /// The settings that may hold the address of a package registry.
    fn registry_settings(&self, _user: &User<'_>) -> Vec<String> {
        Vec::new()
    }

    /// What `fanout init` proposes, if the project uses this toolchain.
    fn propose(&self, _project: &Project<'_>) -> Option<Proposal> {
        None
    }
}

/// The user's variables, folders and checkout.
pub struct User<'a> {
    pub host: &'a Host,
    pub project: Project<'a>,
}

/// The root of a checkout.
pub struct Project<'a>(pub &'a Path);

/// The folders of a sequence that has just ended.
pub struct Built<'a> {
    pub tree: &'a Path,
    pub home: &'a Path,
    /// Whether a file, by its path inside the sandbox, is the same for every sequence that has this `setup`.
    pub is_installed: &'a dyn Fn(&Path) -> bool,
}

/// A file or folder that is worth keeping, by its path from the worktree or from the private home.
pub enum Product {
    InTree(PathBuf),
    InHome(PathBuf),
}

#[derive(Clone, Copy, Default)]
pub struct Proposal {
    pub setup: Option<&'static str>,
    pub test: Option<&'static str>,
}

/// Every toolchain's variables, for a child whose private home is at `home`.
pub fn variables(user: &User<'_>, home: &Path) -> Vars {
    let mut vars = Vars::new();
    for toolchain in ALL {
        for (name, folder) in toolchain.folders() {
            vars.insert(name.into(), home.join(folder).into());
        }
        vars.extend(toolchain.variables(user, home));
    }
    vars
}

/// Whether writing `path` in the private home cannot change what a later command does.
pub fn is_harmless(path: &Path) -> bool {
    let mut folders = ALL.iter().flat_map(|toolchain| toolchain.harmless());
    folders.any(|folder| path.starts_with(folder) || Path::new(folder).starts_with(path))
}

/// The ports of the user's proxies and package registries. Downloads need them, should they be on this machine.
pub fn download_ports(user: &User<'_>) -> Vec<u16> {
    static ADDRESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r#"(?:(https?|socks\w*)://|^)(?:[^\s/@]*@)?(?:\[[0-9a-fA-F:]+\]|[\w.-]+)(?::(\d+))?"#,
        )
        .ok()
    });
    let proxies = user.host.vars.iter().filter(|(name, _)| {
        let name = name.to_ascii_lowercase();
        name.as_encoded_bytes().ends_with(b"_proxy")
            && !name.as_encoded_bytes().ends_with(b"no_proxy")
    });
    let mut settings: Vec<_> = proxies
        .map(|(_, value)| value.to_string_lossy().into_owned())
        .collect();
    settings.push(read(&user.host.home().join(".gitconfig")));
    settings.extend(
        ALL.iter()
            .flat_map(|toolchain| toolchain.registry_settings(user)),
    );

    let mut ports = Vec::new();
    for text in &settings {
        for found in ADDRESS
            .iter()
            .flat_map(|address| address.captures_iter(text))
        {
            let is_local = found[0].contains("localhost") || found[0].contains("127.0.0.1");
            ports.extend(
                match (found.get(2), found.get(1).map(|scheme| scheme.as_str())) {
                    (Some(port), _) => port.as_str().parse().ok(),
                    (None, Some("http")) if is_local => Some(80),
                    (None, Some("https")) if is_local => Some(443),
                    (None, _) => None,
                },
            );
        }
    }
    ports.sort_unstable();
    ports.dedup();
    ports
}

impl Proposal {
    /// A `test` target speaks for the whole project. Without one, two languages leave the choice to the user.
    pub fn for_project(root: &Path) -> Self {
        let project = Project(root);
        let found: Vec<_> = ALL
            .iter()
            .filter_map(|toolchain| toolchain.propose(&project))
            .collect();
        let mut proposal = match found[..] {
            [only] => only,
            _ => Self::default(),
        };
        let is_target = |line: &str| {
            line.split_once(':')
                .is_some_and(|(name, rest)| name.trim_end() == "test" && !rest.starts_with('='))
        };
        if project.read("Makefile").lines().any(is_target) {
            proposal.test = Some("make test");
        }
        proposal
    }
}

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    /// Empty if there is no such file.
    fn read(&self, name: &str) -> String {
        read(&self.0.join(name))
    }

    /// The `setup` and the test command of the first of `choices` whose file the project has.
    fn first(&self, choices: &[(&str, Option<&'static str>, &'static str)]) -> Option<Proposal> {
        let &(_, setup, test) = choices.iter().find(|(file, ..)| self.has(file))?;
        let test = Some(test);
        Some(Proposal { setup, test })
    }
}

impl User<'_> {
    /// The values of the variables whose names start with one of `starts`, in any case.
    fn values(&self, starts: &[&str]) -> Vec<String> {
        let is_wanted = |name: &str| {
            starts
                .iter()
                .any(|start| name.to_uppercase().starts_with(start))
        };
        let wanted = self
            .host
            .vars
            .iter()
            .filter(|(name, _)| is_wanted(&name.to_string_lossy()));
        wanted
            .map(|(_, value)| value.to_string_lossy().into_owned())
            .collect()
    }
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default()
}

fn fixed(pairs: &[(&str, &str)]) -> Vars {
    pairs
        .iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// Links for the entries of the user's `folder` that match `pattern`, at the same paths below `into`.
fn links_to(folder: &Path, pattern: &str, into: &str) -> Vec<(PathBuf, PathBuf)> {
    let entries = crate::disk::matching(folder, pattern).into_iter();
    entries
        .map(|entry| (folder.join(&entry), Path::new(into).join(entry)))
        .collect()
}
