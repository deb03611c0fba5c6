//! npm, pnpm, Yarn, Bun and Deno, and the browsers that test runners download.

use std::path::{Path, PathBuf};

use super::{Project, Proposal, Toolchain, User, fixed, links_to, read};
use crate::sandbox::{Host, Vars};

pub struct Node;

impl Toolchain for Node {
    fn folders(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("BUN_INSTALL_CACHE_DIR", "bun"),
            ("DENO_DIR", "deno"),
            ("npm_config_cache", "npm"),
            ("PNPM_HOME", "pnpm"),
            ("YARN_GLOBAL_FOLDER", "yarn"),
        ]
    }

    fn variables(&self, user: &User<'_>, home: &Path) -> Vars {
        // Each new home would ask the registry for npm's latest version, and start a compile cache in the temp folder.
        let mut vars = fixed(&[
            ("npm_config_update_notifier", "false"),
            ("NODE_DISABLE_COMPILE_CACHE", "1"),
        ]);
        // npm warns of these, so only pnpm's projects get them.
        if user.project.has("pnpm-lock.yaml") {
            for prefix in ["npm", "pnpm"] {
                // Left alone, pnpm puts its store in the worktree whenever that is another mount.
                vars.insert(
                    format!("{prefix}_config_store_dir").into(),
                    home.join("pnpm/store").into(),
                );
                vars.insert(
                    format!("{prefix}_config_confirm_modules_purge").into(),
                    "false".into(),
                );
            }
        }
        vars
    }

    fn downloads(&self) -> &'static [&'static str] {
        &[
            "npm/_cacache/content-v2/*/*/*/*",
            "npm/_cacache/index-v5/*/*/*",
            "pnpm/store/v*/files/*/*",
            "pnpm/store/v*/index/*/*",
            "xdg/yarn/v*/npm-*-integrity",
            "yarn/cache/*.zip",
            "bun/*@@@1",
            "bun/@*/*@@@1",
            "deno/npm/*/*/*",
            "xdg/node/corepack/v1/*/*",
            "xdg/node-gyp/*",
            "xdg/Cypress/*",
            "xdg/ms-playwright/*",
            "xdg/puppeteer/*/*",
        ]
    }

    fn harmless(&self) -> &'static [&'static str] {
        &["npm/_logs"]
    }

    /// No install step fetches these again. Each is linked by itself, so that an installer can still take its lock.
    fn links(&self, host: &Host) -> Vec<(PathBuf, PathBuf)> {
        let users = host.folder("XDG_CACHE_HOME", ".cache");
        let browsers = ["Cypress/*", "ms-playwright/*", "puppeteer/*/*"];
        let mut links = browsers
            .map(|pattern| links_to(&users, pattern, "xdg"))
            .concat();
        links.retain(|(_, link)| !link.ends_with(".links") && !link.ends_with("__dirlock"));
        links
    }

    fn registry_settings(&self, user: &User<'_>) -> Vec<String> {
        let mut settings = user.values(&["NPM_CONFIG_", "YARN_", "COREPACK_", "BUN_CONFIG_"]);
        for name in [".npmrc", ".yarnrc", ".yarnrc.yml"] {
            settings.extend([read(&user.host.home().join(name)), user.project.read(name)]);
        }
        settings
    }

    fn propose(&self, project: &Project<'_>) -> Option<Proposal> {
        let text = project.read("package.json");
        let package: serde_json::Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        if package["scripts"]["test"]
            .as_str()?
            .contains("no test specified")
        {
            return None;
        }
        project.first(&[
            (
                "pnpm-lock.yaml",
                Some("pnpm install --frozen-lockfile"),
                "pnpm test",
            ),
            (".yarnrc.yml", Some("yarn install --immutable"), "yarn test"),
            (
                "yarn.lock",
                Some("yarn install --frozen-lockfile"),
                "yarn test",
            ),
            (
                "bun.lock",
                Some("bun install --frozen-lockfile"),
                "bun run test",
            ),
            ("package-lock.json", Some("npm ci"), "npm test"),
            (
                "package.json",
                Some("npm install --no-package-lock"),
                "npm test",
            ),
        ])
    }
}
