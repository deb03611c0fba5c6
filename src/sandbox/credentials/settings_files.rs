//! Settings files that tools need, and that may hold a credential.

use std::fs;
use std::path::PathBuf;

use super::locations::{places, setting};
use crate::sandbox::host::Host;
use crate::sandbox::layout::real;
use crate::secrets::recognize::{
    is_public, is_secret, is_unmistakable, is_worth_masking, secret_parts,
};

/// How a tool finds the copy, without credentials, of a file that is hidden.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StandIn {
    Variable(&'static str),
    /// At the file's own path, which only bubblewrap can do.
    Mounted,
    /// There is none: taking lines out could leave a secret, or break the file.
    None,
}

/// Relative to the home folder.
const FILES: &[(&str, StandIn)] = &[
    (".npmrc", StandIn::Variable("NPM_CONFIG_USERCONFIG")),
    (".gitconfig", StandIn::Variable("GIT_CONFIG_GLOBAL")),
    (".pip/pip.conf", StandIn::Variable("PIP_CONFIG_FILE")),
    (".config/pip/pip.conf", StandIn::Variable("PIP_CONFIG_FILE")),
    (".bundle/config", StandIn::Variable("BUNDLE_USER_CONFIG")),
    (".cargo/config", StandIn::Mounted),
    (".cargo/config.toml", StandIn::Mounted),
    (".config/pnpm/rc", StandIn::Mounted),
    ("Library/Preferences/pnpm/rc", StandIn::Mounted),
    (".yarnrc.yml", StandIn::Mounted),
    (".aider.conf.yml", StandIn::None),
    (".bunfig.toml", StandIn::None),
    (".config/uv/uv.toml", StandIn::None),
    (".gradle/gradle.properties", StandIn::None),
    (".m2/settings.xml", StandIn::None),
];

/// The CLIs' shells read these, and would get back the variables that fanout withholds.
const SCRIPTS: &[&str] = &[
    ".bash_profile",
    ".bashrc",
    ".profile",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

/// One that does hold a credential.
pub struct Mixed<'a> {
    pub path: PathBuf,
    text: String,
    pub stand_in: StandIn,
    syntax: Syntax<'a>,
}

#[derive(Clone, Copy)]
enum Syntax<'a> {
    Lines,
    Yaml,
    /// Only a value that is unmistakably a key counts, and not under a name that the plan has `passed` on.
    Script {
        passed: &'a [String],
    },
}

pub fn files<'a>(host: &Host, passed: &'a [String]) -> impl Iterator<Item = Mixed<'a>> {
    let settings = FILES.iter().map(|&(default, stand_in)| {
        (
            default,
            stand_in,
            if default.ends_with(".yml") {
                Syntax::Yaml
            } else {
                Syntax::Lines
            },
        )
    });
    let scripts = SCRIPTS
        .iter()
        .map(move |&default| (default, StandIn::Mounted, Syntax::Script { passed }));
    settings
        .chain(scripts)
        .flat_map(move |(default, stand_in, syntax)| {
            let paths = match stand_in {
                StandIn::Variable(name) if host.path(name).is_some() => {
                    Vec::from_iter(host.path(name))
                }
                _ => places(host, default).collect(),
            };
            paths
                .into_iter()
                .filter(|path| path.is_file())
                .filter_map(move |path| {
                    let text = fs::read_to_string(&path)
                        .ok()
                        .filter(|text| text.lines().any(|line| syntax.is_credential(line)))?;
                    Some(Mixed {
                        path: real(&path),
                        text,
                        stand_in,
                        syntax,
                    })
                })
        })
}

impl Mixed<'_> {
    /// The names and values that may be secrets.
    pub fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.lines().flat_map(|line| match self.syntax {
            Syntax::Script { passed } => keys_in_script(line, passed)
                .into_iter()
                .map(|key| ("KEY", key))
                .collect(),
            Syntax::Lines | Syntax::Yaml => Vec::from_iter(setting(line)),
        })
    }

    pub fn without_credentials(&self) -> String {
        let keep = |line: &str| match (self.syntax, line.split_once(": ")) {
            // The rest of the line may be needed for the syntax.
            (Syntax::Script { passed }, _) => keys_in_script(line, passed)
                .iter()
                .fold(line.to_owned(), |line, key| line.replace(key, "")),
            _ if !holds_credential(line) => line.to_owned(),
            // The key above it must not be left with no value.
            (Syntax::Yaml, Some((key, _))) if !holds_credential(key) => format!("{key}: \"\"\n"),
            // A section's header cannot go, or its keys would join the section before it.
            _ if line.trim_start().starts_with('[') => "[removed]\n".to_owned(),
            _ => String::new(),
        };
        self.text.split_inclusive('\n').map(keep).collect()
    }
}

impl Syntax<'_> {
    fn is_credential(self, line: &str) -> bool {
        match self {
            Self::Script { passed } => !keys_in_script(line, passed).is_empty(),
            Self::Lines | Self::Yaml => holds_credential(line),
        }
    }
}

fn keys_in_script<'a>(line: &'a str, passed: &[String]) -> Vec<&'a str> {
    let is_passed = |name: &str| {
        passed
            .iter()
            .any(|passed| name.rsplit(' ').next() == Some(passed))
    };
    let settings = line
        .split(';')
        .filter_map(setting)
        .filter(|(name, _)| !is_public(name) && !name.contains("GPG") && !is_passed(name));
    let is_literal =
        |part: &str| !part.starts_with(['/', '.']) && !part.contains(['$', '`', '~', ' ']);
    let parts = settings.flat_map(|(name, value)| secret_parts(name, value));
    parts
        .filter(|part| is_literal(part) && is_worth_masking(part) && is_unmistakable(part))
        .collect()
}

/// `${NPM_TOKEN}` only names a secret, and `always-auth=true`, `signingKey` or `cache-keys = [` is none.
pub fn holds_credential(line: &str) -> bool {
    let (name, value) = setting(line).unwrap_or_default();
    let is_literal =
        !value.is_empty() && !value.contains("${") && !matches!(value, "true" | "false");
    let opens_list = name == "cache-keys" || value == "[";
    // aider lists its keys on the lines below.
    let heads_keys = line.trim_end() == "api-key:";
    (is_literal && !opens_list && is_secret(name, value))
        || heads_keys
        || (!line.contains("${") && is_secret("", line))
}
