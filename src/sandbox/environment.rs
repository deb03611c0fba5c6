//! Which of fanout's variables a child inherits, and with what values.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::cli::Needs;
use super::host::{Host, Vars};
use super::layout::{Access, moved, real};
use crate::sandbox::credentials::settings_files::holds_credential;
use crate::secrets::recognize::is_secret;

/// Dropped, by the start of their names.
#[rustfmt::skip]
const DROPPED: &[&str] = &[
    "FANOUT_", "GIT_",
    // Ways to programs that run outside the sandbox, and to the terminal
    "DBUS_", "DISPLAY", "GPG_AGENT_INFO", "GPG_TTY", "KITTY_LISTEN_ON", "NVIM", "SSH_", "SUDO_ASKPASS",
    "TMUX", "VSCODE_", "WAYLAND_DISPLAY", "WEZTERM_UNIX_SOCKET", "WSL_INTEROP", "XAUTHORITY", "ZELLIJ",
    // Files through which a CI step changes the steps after it
    "GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY",
    // These would change what a command means
    "BASH_ENV", "BASHOPTS", "BASH_FUNC_", "CDPATH", "MAKEFLAGS", "OLDPWD", "POSIXLY_CORRECT", "SHELLOPTS",
    // Build folders that all worktrees would share
    "CARGO_BUILD_BUILD_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_TARGET_DIR", "GOBIN", "GOTMPDIR",
    "MIX_BUILD_", "MYPY_CACHE_DIR", "NPM_CONFIG_CACHE", "PYTHONPYCACHEPREFIX", "RUFF_CACHE_DIR",
    "TOX_WORK_DIR", "UV_PROJECT_ENVIRONMENT",
];
/// Kept in spite of that: without them, git cannot fetch from behind a company's proxy.
const KEPT: &[&str] = &["GIT_SSL_CAINFO", "GIT_SSL_CAPATH"];

/// Settings of the user's cargo that name a shared build folder, and the variables that overrule them.
const SHARED_BY_CARGO: &[(&str, &str)] = &[
    ("target-dir", "CARGO_TARGET_DIR"),
    ("build-dir", "CARGO_BUILD_BUILD_DIR"),
];

/// Ends cargo's search for settings. It is undocumented, and the only way.
const CARGO_CEILING: &str = "__CARGO_TEST_ROOT";

const FIXED: &[(&str, &str)] = &[("GIT_TERMINAL_PROMPT", "0")];
/// These differ from one terminal or log-in to the next, and say nothing that a check could depend on.
#[rustfmt::skip]
const PASSING: &[&str] = &[
    "_", "COLUMNS", "GNOME_TERMINAL_SCREEN", "GNOME_TERMINAL_SERVICE", "INVOCATION_ID", "ITERM_SESSION_ID",
    "JOURNAL_STREAM", "KITTY_PID", "KITTY_WINDOW_ID", "LINES", "PWD", "SECURITYSESSIONID", "SHLVL", "STY",
    "TERM_SESSION_ID", "WEZTERM_PANE", "WINDOW", "WINDOWID", "WT_SESSION", "XDG_SESSION_ID",
];
const GIT_FOR_ALL: &str = "'safe.directory=*' 'core.fsmonitor=false' 'maintenance.auto=false'";
/// An agent's commits are thrown away, so they need no real name, and the signing key is out of reach.
const GIT_FOR_AGENTS: &str =
    " 'user.name=fanout' 'user.email=fanout@localhost' 'commit.gpgSign=false' 'tag.gpgSign=false'";

/// The user's variables, sorted once for all sessions.
pub struct Inherited {
    /// The names in `sandbox.env`.
    pub passed: Vec<String>,
    plain: Vars,
    /// The secret-looking ones that the plan does not pass on.
    withheld: Vars,
    /// The variables that point into a checkout, each as a list of paths.
    into_checkout: Vec<(OsString, Vec<Entry>)>,
}

enum Entry {
    Outside(PathBuf),
    /// Relative to the checkout.
    Inside(PathBuf),
}

impl Inherited {
    /// `passed` are the names in `sandbox.env`. `checkouts` has a nested one before its parent.
    pub fn new(host: &Host, passed: &[String], checkouts: &[PathBuf], clis: &[&Needs]) -> Self {
        let mut plain = Vars::new();
        let mut withheld = Vars::new();
        let mut into_checkout = Vec::new();
        for (name, value) in &host.vars {
            let text = name.to_string_lossy();
            let is_passed = passed.iter().any(|passed| *passed == text) || KEPT.contains(&&*text);
            let mut dropped = clis
                .iter()
                .flat_map(|cli| cli.session_variables)
                .chain(DROPPED);
            if !is_passed && dropped.any(|start| text.starts_with(start)) {
                continue;
            }
            // Nothing reaches the network without the proxy's password. It is still masked.
            let is_proxy = text.to_ascii_lowercase().ends_with("_proxy");
            if !is_passed && !is_proxy && is_secret(&text, &value.to_string_lossy()) {
                withheld.insert(name.clone(), value.clone());
                continue;
            }
            let entries: Vec<_> = std::env::split_paths(value)
                .map(|path| Entry::new(path, checkouts))
                .collect();
            if entries
                .iter()
                .any(|entry| matches!(entry, Entry::Inside(_)))
            {
                into_checkout.push((name.clone(), entries));
            }
            plain.insert(name.clone(), value.clone());
        }
        plain.extend(
            FIXED
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        let settings = |folder: PathBuf| {
            ["config", "config.toml"]
                .map(|name| std::fs::read_to_string(folder.join(name)).unwrap_or_default())
                .join("\n")
        };
        // cargo looks for settings in each folder above the worktree, and fails on any that it cannot read.
        if settings(host.home().join(".cargo"))
            .lines()
            .any(holds_credential)
        {
            into_checkout.push((CARGO_CEILING.into(), vec![Entry::Inside(PathBuf::new())]));
        }
        let cargo = settings(host.folder("CARGO_HOME", ".cargo"));
        for (_, name) in SHARED_BY_CARGO
            .iter()
            .filter(|(setting, _)| cargo.contains(setting))
        {
            into_checkout.push((name.into(), vec![Entry::Inside("target".into())]));
        }
        Self {
            passed: passed.to_vec(),
            plain,
            withheld,
            into_checkout,
        }
    }

    /// Adds `path`, which is not redirected, to PATH after the first entry that is.
    pub fn add_fallback(&mut self, path: PathBuf) {
        if let Some((_, entries)) = self
            .into_checkout
            .iter_mut()
            .find(|(name, _)| name == "PATH")
        {
            let first = entries
                .iter()
                .position(|entry| matches!(entry, Entry::Inside(_)));
            entries.insert(first.map_or(0, |first| first + 1), Entry::Outside(path));
        }
    }

    /// For a child that sees its worktree at `dir`.
    pub fn vars(&self, dir: &Path, access: &Access) -> Vars {
        let mut vars = self.plain.clone();
        for (name, entries) in &self.into_checkout {
            let paths = entries.iter().map(|entry| match entry {
                Entry::Outside(path) => path.clone(),
                Entry::Inside(path) => dir.components().chain(path.components()).collect(),
            });
            let paths: Vec<_> = paths.map(PathBuf::into_os_string).collect();
            vars.insert(name.clone(), paths.join(OsStr::new(":")));
        }
        let git = [
            GIT_FOR_ALL,
            if access.agent.is_some() {
                GIT_FOR_AGENTS
            } else {
                ""
            },
        ]
        .concat();
        vars.insert("GIT_CONFIG_PARAMETERS".into(), git.into());
        // With its `.git` deleted, git must not find a repository around the worktree.
        vars.extend(
            dir.parent()
                .map(|parent| ("GIT_CEILING_DIRECTORIES".into(), parent.into())),
        );
        vars.insert("PWD".into(), dir.into());
        vars
    }

    /// The variables that children get, without those that change with every terminal.
    pub fn lasting(&self) -> Vec<(&OsString, &OsString)> {
        let is_lasting =
            |(name, _): &(&OsString, _)| !PASSING.iter().any(|passing| name == passing);
        self.plain.iter().filter(is_lasting).collect()
    }

    pub fn withheld(&self) -> impl Iterator<Item = &str> {
        self.withheld.keys().filter_map(|name| name.to_str())
    }
}

impl Entry {
    fn new(path: PathBuf, checkouts: &[PathBuf]) -> Self {
        let within = |path: &Path| {
            checkouts
                .iter()
                .find_map(|root| moved(path, root, Path::new("")))
        };
        let inside = path
            .is_absolute()
            .then(|| within(&path).or_else(|| within(&real(&path))))
            .flatten();
        inside.map_or(Self::Outside(path), Self::Inside)
    }
}
