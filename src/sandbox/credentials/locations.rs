//! Where the user's secrets lie.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use crate::disk::entries;
use crate::sandbox::host::Host;
use crate::sandbox::temp::SHARED;

/// Relative to the home folder.
#[rustfmt::skip]
const IN_HOME: &[&str] = &[
    // Keys and password stores
    ".gnupg", ".local/share/keyrings", ".password-store", ".pki", ".ssh", ".vault-token", ".1password",
    ".config/op", ".config/sops", ".env",
    // Clouds and databases
    ".aws", ".azure", ".boto", ".config/doctl", ".config/gcloud", ".config/rclone", ".config/.wrangler",
    ".databrickscfg", ".docker", ".fly", ".kube", ".my.cnf", ".oci", ".pgpass", ".pulumi/credentials.json",
    ".s3cfg", ".terraform.d/credentials.tfrc.json", ".terraformrc", ".config/temporalio",
    "Library/Application Support/temporalio",
    // Forges and registries
    ".cache/huggingface/stored_tokens", ".cache/huggingface/token", ".cargo/credentials",
    ".cargo/credentials.toml", ".composer/auth.json", ".config/composer/auth.json",
    ".config/containers/auth.json", ".config/gh", ".config/git/credentials", ".config/glab-cli", ".config/hub",
    ".config/pypoetry/auth.toml", ".gem/credentials", ".git-credential-cache", ".git-credentials", ".netrc",
    ".pypirc", ".config/pnpm/auth.ini", ".local/share/uv/credentials", ".local/share/gem/credentials",
    // Agents' log-ins, beyond those in `clis`
    ".aider", ".claude.json.backup", ".config/github-copilot", ".copilot", ".cursor", ".qwen",
    // Shell histories and browsers
    ".bash_history", ".zsh_history", ".local/share/fish/fish_history", ".config/BraveSoftware",
    ".config/chromium", ".config/google-chrome", ".mozilla", "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome", "Library/Cookies", "Library/Keychains",
];

/// Variables that move one of those.
#[rustfmt::skip]
pub const POINTERS: &[&str] = &[
    "ANTHROPIC_CONFIG_DIR",
    "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG",
    "DOCKER_CONFIG", "GH_CONFIG_DIR", "GNUPGHOME", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "NETRC",
    "PGPASSFILE", "SSH_AUTH_SOCK", "TEMPORAL_CONFIG_FILE", "TEMPORAL_TLS_CLIENT_KEY_PATH",
    "UV_CREDENTIALS_DIR", "XAUTHORITY",
];

/// Sockets through which a child could have something done outside.
#[rustfmt::skip]
const SOCKETS: &[&str] = &[
    "/run/containerd", "/run/dbus", "/run/docker.sock", "/run/libvirt", "/run/podman", "/run/screen",
    "/run/snapd.socket", "/run/systemd/private", "/run/WSL", "/tmp/.X11-unix", "/var/run/docker.sock",
    "/var/snap/lxd/common/lxd/unix.socket",
];

/// Folders in the home folder, and the variables that move them.
const MOVABLE: &[(&str, &str)] = &[
    (".cache", "XDG_CACHE_HOME"),
    (".cargo", "CARGO_HOME"),
    (".config", "XDG_CONFIG_HOME"),
    (".gradle", "GRADLE_USER_HOME"),
    (".local/share", "XDG_DATA_HOME"),
];

/// Folders of other people's code, and of build output, where no `.env` of the user's lies.
const NOT_SEARCHED: &[&str] = &[
    ".git",
    ".venv",
    "__pycache__",
    "node_modules",
    "target",
    "venv",
];
/// The search goes breadth first, so that this bound costs only the deepest folders of a huge tree.
const MOST_FOLDERS: usize = 20_000;

/// The stores and sockets that no child may reach.
pub fn stores(host: &Host) -> Vec<PathBuf> {
    let home = host.home();
    let user = rustix::process::getuid().as_raw();
    let mut paths: Vec<_> = IN_HOME.iter().flat_map(|path| places(host, path)).collect();
    paths.extend(POINTERS.iter().filter_map(|name| host.path(name)));
    paths.extend(SOCKETS.iter().chain(&["/etc/shadow"]).map(PathBuf::from));
    paths.push(SHARED.join(format!("tmux-{user}")));
    // Version managers keep links to their programs beside the session's sockets.
    let runtime = entries(Path::new(&format!("/run/user/{user}"))).map(|entry| entry.path());

    paths.extend(runtime.filter(|path| !host.search_path().any(|folder| folder.starts_with(path))));
    paths.retain(|path| {
        !home.starts_with(path) && !SHARED.starts_with(path) && !path.starts_with("/dev")
    });
    paths
}

/// `path` in the home folder, and where a variable has moved it.
pub fn places(host: &Host, path: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let moved = MOVABLE.iter().find_map(|(folder, variable)| {
        Some(
            host.path(variable)?
                .join(Path::new(path).strip_prefix(folder).ok()?),
        )
    });
    [host.home().join(path)].into_iter().chain(moved)
}

/// The name and value in a line of a `.env`, INI, properties or XML file.
pub fn setting(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let (name, value) = match line.strip_prefix('<') {
        Some(element) => element.split_once("</")?.0.split_once('>')?,
        None => line.split_once('=').or_else(|| line.split_once(": "))?,
    };
    let value = value.trim();
    let quoted = ['"', '\'']
        .iter()
        .find_map(|&quote| Some(value.strip_prefix(quote)?.split_once(quote)?.0));
    Some((name.trim(), quoted.or(value.split(" #").next())?.trim_end()))
}

/// The `.env` files under `root`.
pub fn env_files(root: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut folders = VecDeque::from([root.to_owned()]);
    for _ in 0..MOST_FOLDERS {
        let Some(folder) = folders.pop_front() else {
            break;
        };
        for entry in entries(&folder) {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                found.extend(
                    is_env_file(&name)
                        .then(|| entry.path())
                        .filter(|path| path.is_file()),
                );
            } else if !NOT_SEARCHED.contains(&&*name) {
                folders.push_back(entry.path());
            }
        }
    }
    found
}

fn is_env_file(name: &str) -> bool {
    let is_model = [".example", ".sample", ".template", ".dist"]
        .iter()
        .any(|end| name.ends_with(end));
    !is_model && (matches!(name, ".env" | ".envrc" | ".dev.vars") || name.starts_with(".env."))
}
