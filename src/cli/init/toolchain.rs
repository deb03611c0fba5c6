//! A project's own commands, where its files make them plain.

use std::fs;
use std::path::Path;

#[derive(Clone, Copy, Default)]
pub struct Toolchain {
    pub setup: Option<&'static str>,
    pub test: Option<&'static str>,
}

impl Toolchain {
    /// A `test` target speaks for the whole project. Without one, two languages leave the choice to the user.
    pub fn of(root: &Path) -> Self {
        let has = |name: &str| root.join(name).exists();
        let text = |name: &str| fs::read_to_string(root.join(name)).unwrap_or_default();
        let first = |choices: &[(&str, Option<&'static str>, &'static str)]| {
            choices
                .iter()
                .find(|(file, ..)| has(file))
                .map(|&(_, setup, test)| Self {
                    setup,
                    test: Some(test),
                })
        };

        let package = serde_json::from_str::<serde_json::Value>(
            text("package.json").trim_start_matches('\u{feff}'),
        );
        let script = package
            .as_ref()
            .ok()
            .and_then(|package| package["scripts"]["test"].as_str());
        let node = first(&[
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
        ]);
        let python = first(&[
            (
                "uv.lock",
                Some("uv sync --frozen"),
                "uv run --frozen pytest",
            ),
            ("poetry.lock", Some("poetry install"), "poetry run pytest"),
            (".", None, "python3 -m pytest"),
        ]);
        let pytest_files = [
            "pyproject.toml",
            "setup.cfg",
            "tox.ini",
            "requirements.txt",
            "requirements-dev.txt",
        ];
        let uses_pytest = has("pytest.ini")
            || has("conftest.py")
            || pytest_files
                .iter()
                .any(|name| text(name).contains("pytest"));
        let languages = [
            node.filter(|_| script.is_some_and(|script| !script.contains("no test specified"))),
            python.filter(|_| uses_pytest),
            first(&[("Cargo.toml", None, "cargo test --workspace")]),
            first(&[("go.mod", None, "go test ./...")]),
            first(&[("gradlew", None, "./gradlew test")]),
            first(&[
                ("mvnw", None, "./mvnw -q test"),
                ("pom.xml", None, "mvn -q test"),
            ]),
            first(&[("mix.exs", Some("mix deps.get"), "mix test")]),
            first(&[(".rspec", Some("bundle install"), "bundle exec rspec")]),
        ];
        let mut found = languages.into_iter().flatten();
        let only = found
            .next()
            .filter(|_| found.next().is_none())
            .unwrap_or_default();
        let is_target = |line: &str| {
            line.split_once(':')
                .is_some_and(|(name, rest)| name.trim_end() == "test" && !rest.starts_with('='))
        };
        if text("Makefile").lines().any(is_target) {
            Self {
                test: Some("make test"),
                ..only
            }
        } else {
            only
        }
    }
}
