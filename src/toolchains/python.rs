//! Python, with pip, uv and Poetry.

use std::path::{Path, PathBuf};

use super::{Built, Product, Project, Proposal, Toolchain, User, fixed, links_to, read};
use crate::sandbox::{Host, Vars};

pub struct Python;

const BYTECODE: &str = "pycache";

impl Toolchain for Python {
    fn folders(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("MYPY_CACHE_DIR", "mypy"),
            ("PIP_CACHE_DIR", "pip"),
            ("POETRY_CACHE_DIR", "poetry"),
            ("PYTHONPYCACHEPREFIX", BYTECODE),
            ("RUFF_CACHE_DIR", "ruff"),
            ("UV_CACHE_DIR", "uv"),
            ("UV_PYTHON_INSTALL_DIR", "uv-python"),
            ("UV_PYTHON_BIN_DIR", "bin"),
            ("UV_TOOL_DIR", "uv-tools"),
        ]
    }

    fn variables(&self, _: &User<'_>, _: &Path) -> Vars {
        // With hard links, a command that edits an installed file would edit the cache as well.
        fixed(&[
            ("UV_LINK_MODE", "copy"),
            ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
        ])
    }

    /// Wheels that were built here are left out: uv does not notice that a local package's source has changed.
    fn downloads(&self) -> &'static [&'static str] {
        &[
            "pip/http*/*/*/*/*/*/*",
            "poetry/artifacts/*/*/*/*",
            "uv/archive-v*/*",
            "uv/simple-v*/pypi/*",
            "uv/simple-v*/index/*/*",
            "uv/wheels-v*/pypi/*/*",
            "uv/wheels-v*/index/*/*/*",
            "uv-python/cpython-*",
        ]
    }

    /// Python trusts bytecode whose source has the same size and time. That is safe only for a file that never changes.
    fn compiled(&self, built: &Built<'_>) -> Vec<Product> {
        let cache = built.home.join(BYTECODE);
        let mut products = Vec::new();
        for entry in walkdir::WalkDir::new(&cache).into_iter().flatten() {
            let (Ok(path), Some(module)) = (
                entry.path().strip_prefix(&cache),
                entry.path().file_prefix(),
            ) else {
                continue;
            };
            let source = Path::new("/")
                .join(path)
                .with_file_name(module)
                .with_extension("py");
            if entry.file_type().is_file() && (built.is_installed)(&source) {
                products.push(Product::InHome(Path::new(BYTECODE).join(path)));
            }
        }
        products
    }

    fn harmless(&self) -> &'static [&'static str] {
        &[BYTECODE, "mypy", "ruff"]
    }

    fn links(&self, host: &Host) -> Vec<(PathBuf, PathBuf)> {
        let default = || {
            host.folder("XDG_DATA_HOME", ".local/share")
                .join("uv/python")
        };
        let pythons = host.path("UV_PYTHON_INSTALL_DIR").unwrap_or_else(default);
        ["cpython-*", "pypy-*"]
            .map(|pattern| links_to(&pythons, pattern, "uv-python"))
            .concat()
    }

    fn registry_settings(&self, user: &User<'_>) -> Vec<String> {
        let mut settings = user.values(&["PIP_", "UV_", "POETRY_"]);
        let config = user.host.folder("XDG_CONFIG_HOME", ".config");
        let files = [
            config.join("pip/pip.conf"),
            config.join("uv/uv.toml"),
            user.host.home().join(".pip/pip.conf"),
            user.project.0.join("uv.toml"),
            "/etc/pip.conf".into(),
        ];
        settings.extend(
            files
                .iter()
                .chain(&user.host.path("PIP_CONFIG_FILE"))
                .map(|file| read(file)),
        );
        settings
    }

    fn propose(&self, project: &Project<'_>) -> Option<Proposal> {
        let manifests = [
            "pyproject.toml",
            "setup.cfg",
            "tox.ini",
            "requirements.txt",
            "requirements-dev.txt",
        ];
        let uses_pytest = project.has("pytest.ini")
            || project.has("conftest.py")
            || manifests
                .iter()
                .any(|name| project.read(name).contains("pytest"));
        let choices = [
            (
                "uv.lock",
                Some("uv sync --frozen"),
                "uv run --frozen pytest",
            ),
            ("poetry.lock", Some("poetry install"), "poetry run pytest"),
            (".", None, "python3 -m pytest"),
        ];
        project.first(&choices).filter(|_| uses_pytest)
    }
}
