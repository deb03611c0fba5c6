//! A plain description of what an agent CLI needs from its surroundings. `agent::clis` has one for each CLI.

use std::path::PathBuf;
use std::time::Duration;

use crate::sandbox::host::Host;
use crate::sandbox::layout::real;

#[derive(Debug)]
pub struct Needs {
    /// The name of the CLI's executable.
    pub name: &'static str,
    /// Prefixes of its secret variables. No other child gets these.
    pub keys: &'static [&'static str],
    /// If one of these variables is set, the CLI logs in through that cloud and needs its credentials.
    pub clouds: &'static [(&'static str, Cloud)],
    pub folders: &'static [Folder],
    /// Other places in the home folder where it keeps credentials. Only it can read them.
    pub credentials: &'static [&'static str],
    /// Its main settings files, from the lowest precedence to the highest.
    pub main_settings: &'static [&'static str],
    /// Tables in those files that can name the variable which holds a model provider's key.
    pub provider_tables: &'static [&'static str],
    /// JSON pointers to the settings that can name files and folders which the CLI must read.
    pub path_settings: &'static [&'static str],
    /// Other places in the home folder that it reads, such as skills that several CLIs share.
    pub also_reads: &'static [&'static str],
    pub variables: Variables,
    /// Its instruction files. Users link these between CLIs, so every CLI may read them.
    pub instructions: &'static [&'static str],
    /// Prefixes of the variables that it sets for its own commands. If fanout was started from the CLI,
    /// they would connect a child to that session, so they are dropped.
    pub session_variables: &'static [&'static str],
    /// Variables that it reads in place of `TMPDIR`.
    pub temp_variables: &'static [&'static str],
    /// Prefixes of the folders that it creates in `/tmp`, whatever `TMPDIR` says.
    pub temp_folders: &'static [&'static str],
    /// Whether its output must go to a file, because it loses what a pipe cannot take at once.
    pub spool: bool,
}

/// Where in its settings folder the user can set variables for the CLI.
#[derive(Debug)]
pub enum Variables {
    None,
    /// Under `env` in this file.
    InSettings(&'static str),
    /// In `.env`. The CLI skips that file in a tree that it does not trust, so fanout passes them on.
    InEnvFile,
}

/// One of the CLI's folders. It is at `$variable/inner`, or by default at `~/default/inner`.
#[derive(Debug)]
pub struct Folder {
    pub variable: &'static str,
    pub default: &'static str,
    pub inner: &'static str,
    pub logins: &'static [Login],
    /// Files that the CLI must be able to write, but whose changes must not reach the user. A name that
    /// starts with `../` is beside the folder, unless `variable` is set.
    pub seeds: &'static [&'static str],
    /// Settings, instructions and programs, which are read-only. A leading `*` matches any prefix.
    pub settings: &'static [&'static str],
    /// Other files whose keys are masked in logs. Each is a list of path components, as in `discarded`.
    pub other_secrets: &'static [&'static [&'static str]],
    pub around: Around,
    /// What one run must not leave for the next. Each is a list of path components, where `*` matches any name.
    pub discarded: &'static [&'static [&'static str]],
}

/// A JSON file that the CLI rewrites when it refreshes a token.
#[derive(Debug)]
pub struct Login {
    pub file: &'static str,
    /// Whether each top-level key holds a log-in of its own. If not, the whole file is one.
    pub is_by_key: bool,
    /// A JSON pointer, within one log-in, to a number or timestamp that grows with each refresh.
    pub freshness: &'static str,
    pub renewal: Option<Renewal>,
}

/// For a CLI that can be asked to refresh its log-in. It then does so in the user's own folder, under its
/// own lock, and the copy in the sandbox needs no refresh token.
#[derive(Debug)]
pub struct Renewal {
    /// A JSON pointer into the file.
    pub refresh_token: &'static str,
    /// A JSON pointer to when the access token expires, in milliseconds since 1970.
    pub expiry: &'static str,
    /// How long before that the CLI is willing to refresh.
    pub margin: Duration,
}

/// What else is in `$variable`, and so must also be in the home that fanout makes for the CLI.
#[derive(Debug)]
pub enum Around {
    Nothing,
    /// The CLI uses the variable as `~`.
    Home,
    /// The CLI's commands inherit the variable, and keep their own settings and data there.
    OtherTools,
}

#[derive(Clone, Copy, Debug)]
pub struct Cloud {
    /// Prefixes of its secret variables.
    pub keys: &'static [&'static str],
    /// Relative to the home folder.
    pub folder: &'static str,
}

impl Cloud {
    pub const AWS: Self = Self {
        keys: &["AWS_"],
        folder: ".aws",
    };
    pub const AZURE: Self = Self {
        keys: &["AZURE_"],
        folder: ".azure",
    };
    pub const GOOGLE: Self = Self {
        keys: &["GOOGLE_", "CLOUDSDK_"],
        folder: ".config/gcloud",
    };
}

impl Needs {
    /// For the fields that a CLI does not use.
    pub const NONE: Self = Self {
        name: "",
        keys: &[],
        clouds: &[],
        folders: &[],
        credentials: &[],
        main_settings: &[],
        provider_tables: &[],
        path_settings: &[],
        also_reads: &[],
        variables: Variables::None,
        instructions: &[],
        session_variables: &[],
        temp_variables: &[],
        temp_folders: &[],
        spool: false,
    };

    pub fn settings_folder(&self) -> Option<&Folder> {
        self.folders
            .iter()
            .find(|folder| !folder.settings.is_empty())
    }

    pub fn clouds_in_use(&self, host: &Host) -> impl Iterator<Item = (&'static str, Cloud)> {
        let is_on = |name| {
            host.var(name)
                .is_some_and(|value| value != "0" && value != "false")
        };
        self.clouds
            .iter()
            .copied()
            .filter(move |&(name, _)| is_on(name))
    }

    pub fn owns(&self, variable: &str, host: &Host) -> bool {
        let starts = |keys: &[&str]| keys.iter().any(|start| variable.starts_with(start));
        starts(self.keys)
            || self
                .clouds_in_use(host)
                .any(|(_, cloud)| starts(cloud.keys))
    }
}

impl Folder {
    /// For the fields that a folder does not use.
    pub const EMPTY: Self = Self {
        variable: "",
        default: "",
        inner: "",
        logins: &[],
        seeds: &[],
        settings: &[],
        other_secrets: &[],
        around: Around::Nothing,
        discarded: &[],
    };

    /// What `variable` points at in a home of fanout's.
    pub fn name_in_home(&self) -> String {
        self.variable.to_ascii_lowercase()
    }

    /// Where the user's own is.
    pub fn path(&self, host: &Host) -> PathBuf {
        real(&self.written_path(host))
    }

    /// The same, before symlinks are followed.
    pub fn written_path(&self, host: &Host) -> PathBuf {
        let moved = host
            .var(self.variable)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        moved
            .unwrap_or_else(|| host.home().join(self.default))
            .join(self.inner)
    }

    /// Whether it may hold a key.
    pub fn is_private(&self) -> bool {
        !self.logins.is_empty() || !self.settings.is_empty()
    }

    /// The user's own copy of each seed.
    pub fn seed_paths(&self, host: &Host) -> impl Iterator<Item = PathBuf> {
        let folder = host
            .path(self.variable)
            .unwrap_or_else(|| host.home().join(self.default))
            .join(self.inner);
        let moved = host.path(self.variable).is_some();
        self.seeds
            .iter()
            .map(move |seed| match seed.strip_prefix("../") {
                Some(name) if moved => folder.join(name),
                Some(name) => folder.with_file_name(name),
                None => folder.join(seed),
            })
    }
}
