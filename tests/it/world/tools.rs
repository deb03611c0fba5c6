//! The programs that tests may find: the system's, and never a coding agent.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fanout::agent::CLIS;

/// A folder of links. Its git is `FANOUT_TEST_GIT`, or else the one on the real PATH.
/// `FANOUT_TEST_BASH` names another bash, such as the 3.2 that macOS has.
pub(super) fn sealed_path() -> &'static PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let git = std::env::var_os("FANOUT_TEST_GIT")
            .map_or_else(|| which::which("git").unwrap(), PathBuf::from);
        let system = ["/usr/bin", "/bin"]
            .into_iter()
            .flat_map(|dir| std::fs::read_dir(dir).unwrap());
        let mut programs: Vec<_> = system.map(|entry| entry.unwrap().path()).collect();
        programs.retain(|program| !CLIS.iter().any(|cli| program.ends_with(cli.name())));
        programs.sort();
        programs.insert(0, git);
        programs.splice(
            0..0,
            std::env::var_os("FANOUT_TEST_BASH").map(PathBuf::from),
        );

        let temp = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let folder = temp.join(format!(
            "path-{}",
            fanout::model::text::digest(format!("{programs:?}"), 12)
        ));
        if !folder.exists() {
            let draft = tempfile::tempdir_in(temp).unwrap();
            std::fs::set_permissions(draft.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
            for program in programs {
                // The first of each name wins.
                let _ = symlink(&program, draft.path().join(program.file_name().unwrap()));
            }
            // So does the first of several test processes.
            let _ = std::fs::rename(draft.path(), &folder);
        }
        folder
    });
    &FOLDER
}

/// Whether a test that needs `program` can run. If not, it says so, and in CI it fails.
#[track_caller]
pub fn have(program: &str) -> bool {
    let found = sealed_path().join(program).exists();
    if !found {
        skip(&format!("{program} is not installed"));
    }
    found
}

/// Says why the test cannot run, and in CI fails it.
#[track_caller]
pub fn skip(why: &str) {
    assert!(std::env::var_os("CI").is_none(), "{why}");
    // Written past the test runner's capture, or nobody would see it.
    let note = format!(
        "SKIPPED {}: {why}\n",
        std::thread::current().name().unwrap_or_default()
    );
    std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
}
