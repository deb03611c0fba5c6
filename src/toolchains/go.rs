//! Go.

use std::path::Path;

use super::{Project, Proposal, Toolchain, User, read};
use crate::sandbox::Vars;

pub struct Go;

impl Toolchain for Go {
    fn folders(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("GOCACHE", "go-build"),
            ("GOMODCACHE", "go-mod"),
            ("GOPATH", "go"),
        ]
    }

    fn variables(&self, user: &User<'_>, _: &Path) -> Vars {
        // The build cache also holds test results, which miss whatever a test's child processes read.
        let flags = format!(
            "-count=1 -modcacherw {}",
            setting(user, "GOFLAGS").unwrap_or_default()
        );
        let mut vars = Vars::from([("GOFLAGS".into(), flags.trim_end().into())]);

        // The user's download cache has the layout of a proxy, so it can be asked first.
        let modules = user.host.path("GOMODCACHE");
        let modules = modules.unwrap_or_else(|| user.host.folder("GOPATH", "go").join("pkg/mod"));
        let downloads = modules.join("cache/download");
        if user.project.has("go.mod") && downloads.exists() {
            let next = setting(user, "GOPROXY");
            let next = next.as_deref().unwrap_or("https://proxy.golang.org,direct");
            vars.insert(
                "GOPROXY".into(),
                format!("file://{}|{next}", downloads.display()).into(),
            );
        }
        vars
    }

    /// A module's path has up to five parts here. Deeper ones are downloaded by each `setup`.
    fn downloads(&self) -> &'static [&'static str] {
        &[
            "go-build/*/*-a",
            "go-build/*/*-d",
            "go-mod/*",
            "go-mod/*/*",
            "go-mod/*/*/*",
            "go-mod/*/*/*/*",
            "go-mod/*/*/*/*/*",
            "go-mod/cache/download/*/@v/v*",
            "go-mod/cache/download/*/*/@v/v*",
            "go-mod/cache/download/*/*/*/@v/v*",
            "go-mod/cache/download/*/*/*/*/@v/v*",
            "go-mod/cache/download/*/*/*/*/*/@v/v*",
        ]
    }

    fn is_download(&self, entry: &Path) -> bool {
        let has_version = |path: &Path| path.as_os_str().as_encoded_bytes().contains(&b'@');
        let parent = entry.parent().unwrap_or(entry);
        let is_module =
            has_version(entry) && !has_version(parent) && !entry.starts_with("go-mod/cache");
        entry.starts_with("go-build") || parent.ends_with("@v") || is_module
    }

    fn harmless(&self) -> &'static [&'static str] {
        &["go-build"]
    }

    fn registry_settings(&self, user: &User<'_>) -> Vec<String> {
        Vec::from_iter(setting(user, "GOPROXY"))
    }

    fn compiles_dependencies(&self, project: &Project<'_>) -> bool {
        project.has("go.mod")
    }

    fn propose(&self, project: &Project<'_>) -> Option<Proposal> {
        project.first(&[("go.mod", None, "go test ./...")])
    }
}

/// The variable, or else what `go env -w` has saved for it.
fn setting(user: &User<'_>, name: &str) -> Option<String> {
    if let Some(value) = user.host.var(name) {
        return Some(value.to_string_lossy().into_owned());
    }
    let saved = read(
        &user
            .host
            .folder("XDG_CONFIG_HOME", ".config")
            .join("go/env"),
    );
    let value = saved
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    value.map(str::to_owned)
}
