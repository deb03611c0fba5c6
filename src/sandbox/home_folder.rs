//! What stays readable in the user's home folder.
//!
//! The rest of it is hidden, because it holds other projects and their secrets. What stays is the tools on PATH,
//! their installations, and the settings that they need.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use super::host::Host;
use super::layout::real;
use crate::disk::entries;
use crate::sandbox::credentials::locations::{places, setting};

/// Folders that many programs share. A program's own folder is one level below them.
#[rustfmt::skip]
const SHARED_FOLDERS: &[&str] = &[
    "", ".cache", ".config", ".local", ".local/opt", ".local/share", ".local/state",
    "Library", "Library/Application Support", "Library/Caches", "Library/Preferences",
];

/// Installations and downloads that a tool on PATH uses, although nothing on PATH leads to them.
#[rustfmt::skip]
const INSTALLATIONS: &[&str] = &[
    ".asdf", ".cache/Cypress", ".cache/ms-playwright", ".cache/puppeteer", ".conda/envs", ".dotnet", ".gem",
    ".gradle/jdks", ".jdks", ".local/include", ".local/lib", ".local/libexec", ".local/share/fnm",
    ".local/share/gem", ".local/share/mise", ".local/share/pipx", ".local/share/uv", ".local/state/mise",
    ".local/state/nix", ".m2/repository", ".nvm", ".pyenv", ".rbenv", ".rustup", ".sdkman", ".volta",
    "go/pkg/mod", "Library/Caches/Cypress", "Library/Caches/ms-playwright", "Library/Developer/Toolchains",
    "Library/Java", "Library/Python",
];

/// Settings of tools and shells. One that holds a credential is replaced or hidden afterwards.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    ".bash_aliases", ".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshenv", ".zshrc",
    ".config/git", ".gitattributes", ".gitconfig", ".gitignore",
    ".asdfrc", ".config/mise", ".node-version", ".nvmrc", ".python-version", ".ruby-version", ".tool-versions",
    ".cargo/config", ".cargo/config.toml", ".cargo/env", ".config/go/env", ".config/rustfmt",
    ".bunfig.toml", ".config/pnpm", ".npmrc", ".yarnrc", ".yarnrc.yml", "Library/Preferences/pnpm",
    ".condarc", ".config/pip", ".config/pypoetry", ".config/ruff", ".config/uv", ".pip",
    ".gradle/gradle.properties", ".gradle/init.d", ".gradle/init.gradle", ".m2/settings.xml",
    ".m2/toolchains.xml", ".bundle/config", ".gemrc", ".bazelrc", ".aider.conf.yml", ".config/ccache", ".config/sccache",
    "Library/Application Support/go/env", "Library/Application Support/pip",
    // Tools look for these in every folder above a worktree, and fail on one that they cannot read.
    ".browserslistrc", ".editorconfig", ".ignore", ".prettierrc", ".rustfmt.toml", "package.json",
];

/// Settings files that can name other files which the tool needs, and the keys under which they do.
const NAMING_SETTINGS: &[&str] = &[
    ".config/git/config",
    ".config/pip/pip.conf",
    ".gitconfig",
    ".npmrc",
    ".pip/pip.conf",
];
const NAMING_KEYS: &[&str] = &[
    "attributesfile",
    "cafile",
    "cert",
    "excludesfile",
    "path",
    "sslcainfo",
];

/// Variables whose paths a tool must read. Others count only if they name an installation.
#[rustfmt::skip]
const PATH_VARIABLES: &[&str] = &[
    "ANDROID_HOME", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "CLASSPATH", "CPATH", "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GOMODCACHE", "LD_LIBRARY_PATH", "LIBRARY_PATH", "NODE_EXTRA_CA_CERTS",
    "NODE_PATH", "NPM_CONFIG_USERCONFIG", "PERL5LIB", "PIP_CERT", "PIP_CONFIG_FILE", "PKG_CONFIG_PATH",
    "PYTHONPATH", "REQUESTS_CA_BUNDLE", "RIPGREP_CONFIG_PATH", "RUSTUP_HOME", "SSL_CERT_DIR", "SSL_CERT_FILE",
];

/// What the programs in a project's `bin` are likely to load. The rest of that project stays hidden.
const BESIDE_BIN: &[&str] = &["lib", "libexec", "node_modules", "package.json", "share"];

/// Symlinks, each with its target.
pub type Links = BTreeMap<PathBuf, PathBuf>;

/// Collects readable paths. All of them are real paths inside the home folder.
#[derive(Clone)]
pub struct Readable {
    home: PathBuf,
    shared_folders: Vec<PathBuf>,
    pub paths: BTreeSet<PathBuf>,
    /// The symlinks on the way to `paths`, with their targets. A sandbox that hides by mounting must recreate them.
    pub links: Links,
    searched: BTreeSet<PathBuf>,
}

impl Readable {
    pub fn new(host: &Host) -> Self {
        let shared = SHARED_FOLDERS
            .iter()
            .flat_map(|folder| places(host, folder));
        Self {
            home: host.home(),
            shared_folders: shared.map(|folder| real(&folder)).collect(),
            paths: BTreeSet::new(),
            links: BTreeMap::new(),
            searched: BTreeSet::new(),
        }
    }

    /// What every child may read.
    pub fn for_tools(host: &Host) -> Self {
        let mut readable = Self::new(host);
        for folder in host.search_path() {
            readable.add_programs(&folder);
        }
        for (name, value) in &host.vars {
            readable.add_variable(&name.to_string_lossy(), value.as_ref());
        }
        for path in INSTALLATIONS.iter().flat_map(|path| places(host, path)) {
            readable.add(&path);
        }
        for path in SETTINGS.iter().flat_map(|path| places(host, path)) {
            readable.add_settings(&path);
        }
        for file in NAMING_SETTINGS.iter().flat_map(|path| places(host, path)) {
            readable.add_named_files(&file);
        }
        readable
    }

    /// Returns whether that opened anything new. A folder that many programs share is never opened whole.
    pub fn add(&mut self, path: &Path) -> bool {
        let path = self.follow(path);
        self.is_own(&path) && path.exists() && self.paths.insert(path)
    }

    /// A file or folder of settings, whose entries may be links into a repository of dotfiles.
    pub fn add_settings(&mut self, path: &Path) {
        self.add(path);
        for link in entries(path).filter(is_symlink) {
            self.add(&link.path());
        }
    }

    /// The plan's folder, for the scripts in it. If that is the home folder itself, only its plain files.
    pub fn add_plan_folder(&mut self, folder: &Path) {
        if self.is_own(folder) {
            self.add(folder);
            return;
        }
        for entry in entries(folder).filter(|entry| entry.path().is_file()) {
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                self.add(&entry.path());
            }
        }
    }

    /// A program and its installation.
    pub fn add_program(&mut self, program: &Path) {
        let program = self.follow(program);
        if !self.is_own(&program) {
            return;
        }
        self.add(&program);
        match program.parent() {
            Some(folder) if folder.ends_with("bin") => self.add_programs(folder),
            Some(folder) => self.add_installation(folder),
            None => {}
        }
        if let Some(interpreter) = interpreter(&program)
            && let Some(folder) = interpreter.parent()
        {
            self.add_programs(folder);
        }
    }

    pub fn add_variable(&mut self, name: &str, value: &Path) {
        let names_an_installation = ["_DIR", "_HOME", "ROOT", "_PREFIX"]
            .iter()
            .any(|ending| name.ends_with(ending));
        for path in std::env::split_paths(value).filter(|path| path.is_absolute()) {
            if name == "PATH" {
                self.add_programs(&path);
            } else if PATH_VARIABLES.contains(&name) || (names_an_installation && is_prefix(&path))
            {
                self.add(&path);
            }
        }
    }

    /// Notes the symlinks on the way to `path`, and returns its real path.
    pub fn follow(&mut self, path: &Path) -> PathBuf {
        const MOST_LINKS: usize = 40;
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let Some(link) = path.ancestors().filter(|part| part.is_symlink()).last() else {
                break;
            };
            let (Some(folder), Some(name), Ok(target)) =
                (link.parent(), link.file_name(), fs::read_link(link))
            else {
                break;
            };
            let folder = real(folder);
            if folder.starts_with(&self.home) {
                self.links.insert(folder.join(name), target.clone());
            }
            let rest = path
                .strip_prefix(link)
                .unwrap_or(Path::new(""))
                .components();
            path = folder.join(target).components().chain(rest).collect();
        }
        real(&path)
    }

    /// A folder of programs, as on PATH. One outside the home folder may hold links into it.
    fn add_programs(&mut self, folder: &Path) {
        let folder = self.follow(folder);
        if !self.searched.insert(folder.clone()) {
            return;
        }
        let is_in_home = folder.starts_with(&self.home);
        if is_in_home {
            self.add(&folder);
            self.add_installation(&folder);
        }
        for entry in entries(&folder) {
            let path = entry.path();
            // Following each of the system's thousands of links in full would be slow.
            let leads_home =
                || fs::read_link(&path).is_ok_and(|target| target.starts_with(&self.home));
            if is_in_home || (is_symlink(&entry) && leads_home()) {
                self.add_program(&path);
            }
        }
    }

    /// What was installed together with the programs in `folder`.
    fn add_installation(&mut self, folder: &Path) {
        if let Some(own) = self.programs_own_folder(folder) {
            self.add(&own);
            return;
        }
        let Some(prefix) = folder
            .ancestors()
            .find(|folder| folder.ends_with("bin"))
            .and_then(Path::parent)
        else {
            return;
        };
        if is_prefix(prefix) {
            self.add(prefix);
        } else if self.is_own(prefix) {
            for name in BESIDE_BIN {
                self.add(&prefix.join(name));
            }
        }
    }

    /// The folder such as `~/.nvm` or `~/.local/share/pnpm` that holds `path`.
    fn programs_own_folder(&self, path: &Path) -> Option<PathBuf> {
        let is_shared = |folder: &Path| self.shared_folders.iter().any(|shared| shared == folder);
        let own = path
            .ancestors()
            .find(|folder| folder.parent().is_some_and(is_shared))?;
        let is_visible = own.parent() == Some(&self.home)
            && !own.file_name()?.as_encoded_bytes().starts_with(b".");
        // A repository of dotfiles often holds both a `bin` and secrets.
        let is_dotfiles = own.file_name()?.as_encoded_bytes().contains_str("dotfiles");
        (!is_visible && !is_dotfiles).then(|| own.to_owned())
    }

    fn add_named_files(&mut self, settings: &Path) {
        let text = fs::read_to_string(settings).unwrap_or_default();
        for (key, value) in text.lines().filter_map(setting) {
            let file = self.expand(value, settings.parent().unwrap_or(settings));
            if NAMING_KEYS.contains(&&*key.to_ascii_lowercase())
                && file.is_file()
                && self.add(&file)
            {
                self.add_named_files(&file);
            }
        }
    }

    /// A path as a settings file in `folder` writes it.
    pub fn expand(&self, written: &str, folder: &Path) -> PathBuf {
        let in_home = ["~/", "$HOME/", "${HOME}/"]
            .iter()
            .find_map(|start| written.strip_prefix(start));
        let path = in_home.map_or_else(|| folder.join(written), |rest| self.home.join(rest));
        path.components()
            .filter(|part| *part != Component::CurDir)
            .collect()
    }

    fn is_own(&self, path: &Path) -> bool {
        path.starts_with(&self.home) && !self.shared_folders.iter().any(|shared| shared == path)
    }
}

/// Whether `folder` is laid out as an installation, such as a JDK or a virtualenv, and is not someone's project.
fn is_prefix(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    has("bin") && has("lib") && !has(".git")
}

fn is_symlink(entry: &fs::DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink())
}

/// The program in a script's `#!` line.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    let file = File::open(Some(script).filter(|script| script.is_file())?).ok()?;
    file.take(256).read_to_end(&mut start).ok()?;
    let program = start.strip_prefix(b"#!")?.fields().next()?;
    Some(program.to_path().ok()?.to_owned())
}
