//! What each coding CLI needs from its surroundings.

use std::path::PathBuf;

use crate::model::Cli;
use crate::sandbox::host::Host;
use crate::sandbox::layout::real;

pub struct Needs {
    /// The starts of the names of its secret variables, which only it is given.
    pub keys: &'static [&'static str],
    /// When one of these variables is set, it logs in through that cloud and needs its credentials.
    pub clouds: &'static [(&'static str, Cloud)],
    pub folders: &'static [Folder],
    /// Among its settings, the weakest first.
    pub main_settings: &'static [&'static str],
    pub variables: Variables,
    /// Whether it loses output that a pipe cannot take at once.
    pub spool: bool,
}

/// Where among its settings the user can set variables for it.
pub enum Variables {
    None,
    /// Under `env` in `settings.json`.
    InSettings,
    /// In `.env`, which it skips where it distrusts the tree. So fanout passes them on.
    InEnvFile,
}

/// A folder of the CLI's, at `$variable/inner`, by default `~/default/inner`.
pub struct Folder {
    pub variable: &'static str,
    pub default: &'static str,
    pub inner: &'static str,
    /// JSON files that the CLI rewrites when it refreshes a token.
    pub logins: &'static [&'static str],
    /// Files that the CLI has to write, and whose changes the user must not get. Each lies in the folder
    /// if the variable is set, and otherwise at this path from it.
    pub seeds: &'static [&'static str],
    /// Settings, instructions and programs: read, and never written. A first `*` stands for any start.
    pub settings: &'static [&'static str],
    pub around: Around,
    /// The paths, step by step, of what one run must not leave to the next. `*` is any folder.
    pub discarded: &'static [&'static [&'static str]],
}

/// What else lies in `$variable`, and has to be found in a home of fanout's too.
pub enum Around {
    Nothing,
    /// The CLI takes the variable for `~`.
    Home,
    /// The CLI's commands inherit the variable, and keep their own settings and data there.
    OtherTools,
}

#[derive(Clone, Copy)]
pub struct Cloud {
    pub keys: &'static [&'static str],
    /// Relative to the home folder.
    pub folder: &'static str,
}

const AWS: Cloud = Cloud {
    keys: &["AWS_"],
    folder: ".aws",
};
const AZURE: Cloud = Cloud {
    keys: &["AZURE_"],
    folder: ".azure",
};
const GOOGLE: Cloud = Cloud {
    keys: &["GOOGLE_", "CLOUDSDK_"],
    folder: ".config/gcloud",
};

const PLAIN: Folder = Folder {
    variable: "",
    default: "",
    inner: "",
    logins: &[],
    seeds: &[],
    settings: &[],
    around: Around::Nothing,
    discarded: &[],
};

#[rustfmt::skip]
const CLAUDE: Needs = Needs {
    keys: &["ANTHROPIC_", "CLAUDE_"],
    clouds: &[
        ("CLAUDE_CODE_USE_BEDROCK", AWS),
        ("CLAUDE_CODE_USE_FOUNDRY", AZURE),
        ("CLAUDE_CODE_USE_VERTEX", GOOGLE),
    ],
    folders: &[Folder {
        variable: "CLAUDE_CONFIG_DIR",
        default: ".claude",
        logins: &[".credentials.json"],
        seeds: &["../.claude.json"],
        settings: &[
            "CLAUDE.md", "agents", "commands", "hooks", "local", "output-styles", "plugins", "rules",
            "settings.json", "settings.local.json", "skills",
        ],
        ..PLAIN
    }],
    main_settings: &["settings.json"],
    variables: Variables::InSettings,
    spool: false,
};

#[rustfmt::skip]
const CODEX: Needs = Needs {
    keys: &["AZURE_OPENAI_", "CODEX_", "OPENAI_"],
    clouds: &[],
    folders: &[Folder {
        variable: "CODEX_HOME",
        default: ".codex",
        logins: &["auth.json"],
        settings: &[
            "*.config.toml", ".env", "AGENTS.md", "AGENTS.override.md", "agents", "config.toml", "hooks",
            "hooks.json", "packages", "plugins", "prompts", "rules", "skills",
        ],
        ..PLAIN
    }],
    main_settings: &["config.toml", "*.config.toml"],
    variables: Variables::None,
    spool: false,
};

#[rustfmt::skip]
const GEMINI: Needs = Needs {
    keys: &["GEMINI_", "GOOGLE_API_KEY"],
    clouds: &[("GOOGLE_GENAI_USE_VERTEXAI", GOOGLE)],
    folders: &[Folder {
        variable: "GEMINI_CLI_HOME",
        inner: ".gemini",
        logins: &["google_accounts.json", "oauth_creds.json"],
        settings: &[
            "*.md", ".env", "agents", "commands", "extensions", "gemini-credentials.json",
            "mcp-server-enablement.json", "policies", "settings.json", "skills",
        ],
        around: Around::Home,
        // Its notes to itself, and a lock that it leaves at times, which would hold up the next for ten seconds.
        discarded: &[&["tmp", "*", "memory"], &["projects.json.lock"]],
        ..PLAIN
    }],
    main_settings: &["settings.json"],
    variables: Variables::InEnvFile,
    spool: true,
};

const OPENCODE_FOLDER: Folder = Folder {
    inner: "opencode",
    ..PLAIN
};
#[rustfmt::skip]
const OPENCODE: Needs = Needs {
    keys: &[
        "ANTHROPIC_", "AZURE_API_KEY", "CEREBRAS_", "DEEPSEEK_", "FIREWORKS_", "GEMINI_", "GOOGLE_API_KEY",
        "GOOGLE_GENERATIVE_AI_", "GROQ_", "MISTRAL_", "MOONSHOT_", "OPENAI_", "OPENCODE_", "OPENROUTER_",
        "TOGETHER_", "XAI_", "ZHIPU_",
    ],
    clouds: &[("AWS_BEARER_TOKEN_BEDROCK", AWS)],
    folders: &[
        Folder {
            variable: "XDG_DATA_HOME",
            default: ".local/share",
            logins: &["auth.json"],
            around: Around::OtherTools,
            ..OPENCODE_FOLDER
        },
        Folder { variable: "XDG_STATE_HOME", default: ".local/state", seeds: &["model.json"], ..OPENCODE_FOLDER },
        Folder { variable: "XDG_CACHE_HOME", default: ".cache", seeds: &["models.json"], ..OPENCODE_FOLDER },
        Folder {
            variable: "XDG_CONFIG_HOME",
            default: ".config",
            settings: &[
                "AGENTS.md", "agent", "agents", "command", "commands", "config.json", "opencode.json",
                "opencode.jsonc", "plugin", "plugins", "prompts", "skill", "skills", "tool", "tools",
            ],
            around: Around::OtherTools,
            ..OPENCODE_FOLDER
        },
    ],
    main_settings: &["config.json", "opencode.json", "opencode.jsonc"],
    variables: Variables::None,
    spool: true,
};

/// What the CLIs may read in each other's folders, since users share it through links, and opencode reads Claude's.
pub const INSTRUCTIONS: &[&str] = &["AGENTS.md", "CLAUDE.md", "GEMINI.md", "skills"];

pub fn needs(cli: Cli) -> &'static Needs {
    match cli {
        Cli::Claude => &CLAUDE,
        Cli::Codex => &CODEX,
        Cli::Gemini => &GEMINI,
        Cli::Opencode => &OPENCODE,
    }
}

impl Needs {
    pub fn settings_folder(&self) -> Option<&Folder> {
        self.folders
            .iter()
            .find(|folder| !folder.settings.is_empty())
    }

    pub fn clouds_in_use(&self, host: &Host) -> impl Iterator<Item = Cloud> {
        let is_on = |name| {
            host.var(name)
                .is_some_and(|value| value != "0" && value != "false")
        };
        self.clouds
            .iter()
            .filter_map(move |&(name, cloud)| is_on(name).then_some(cloud))
    }

    pub fn owns(&self, variable: &str, host: &Host) -> bool {
        let starts = |keys: &[&str]| keys.iter().any(|start| variable.starts_with(start));
        starts(self.keys) || self.clouds_in_use(host).any(|cloud| starts(cloud.keys))
    }
}

impl Folder {
    /// What `variable` points at in a home of fanout's.
    pub fn name_in_home(&self) -> String {
        self.variable.to_ascii_lowercase()
    }

    /// Where the user's own is.
    pub fn path(&self, host: &Host) -> PathBuf {
        real(&host.folder(self.variable, self.default).join(self.inner))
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
