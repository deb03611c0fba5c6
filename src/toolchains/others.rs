//! Tools of which fanout knows no more than a line or two.

use std::path::Path;

use super::{Project, Proposal, Toolchain, User};
use crate::sandbox::Vars;

pub struct Others;

impl Toolchain for Others {
    fn folders(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("XDG_CACHE_HOME", "xdg"),
            ("CCACHE_DIR", "ccache"),
            ("COMPOSER_CACHE_DIR", "composer"),
            ("DOTNET_CLI_HOME", "dotnet"),
            ("NUGET_PACKAGES", "nuget"),
            ("PRE_COMMIT_HOME", "pre-commit"),
            ("SCCACHE_DIR", "sccache"),
        ]
    }

    /// mise and direnv trust a project by its path, and the user has trusted only the checkout's. Whatever they run
    /// here is in the sandbox.
    fn variables(&self, user: &User<'_>, home: &Path) -> Vars {
        let worktrees = home.parent().unwrap_or(home);
        let trusted = std::env::join_paths([worktrees, user.project.0]).unwrap_or_default();
        let mut vars = Vars::from([("MISE_TRUSTED_CONFIG_PATHS".into(), trusted)]);
        if user.project.has(".envrc") {
            vars.insert("DIRENV_CONFIG".into(), home.join(DIRENV).into());
        }
        vars
    }

    fn files(&self, user: &User<'_>) -> Vec<(&'static str, &'static str)> {
        let trust_all = ("direnv/direnv.toml", "[whitelist]\nprefix = [\"/\"]\n");
        Vec::from_iter(user.project.has(".envrc").then_some(trust_all))
    }

    fn downloads(&self) -> &'static [&'static str] {
        &["ccache/*/*/*", "composer/files/*/*/*", "sccache/*/*/*"]
    }

    fn propose(&self, project: &Project<'_>) -> Option<Proposal> {
        project.first(&[
            ("mix.exs", Some("mix deps.get"), "mix test"),
            (".rspec", Some("bundle install"), "bundle exec rspec"),
        ])
    }
}

const DIRENV: &str = "direnv";
