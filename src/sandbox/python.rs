//! Keeps Python from importing the user's checkout in place of the worktree.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::host::Host;
use super::layout::real;
use crate::disk::entries;

/// The folders that editable installs put on Python's path, for each Python that PATH can lead to.
///
/// In PYTHONPATH they are redirected as any variable is, and come before the installs themselves.
pub fn editable_roots(host: &Host) -> Vec<PathBuf> {
    let mut prefixes = vec![host.home().join(".local")];
    for prefix in host
        .search_path()
        .filter_map(|folder| Some(folder.parent()?.to_owned()))
    {
        // pyenv has its Pythons beside its shims.
        prefixes.extend(entries(&prefix.join("versions")).map(|version| version.path()));
        prefixes.push(prefix);
    }
    prefixes.dedup();
    let named = |folder: PathBuf, is_wanted: fn(&str) -> bool| {
        entries(&folder)
            .filter(move |entry| is_wanted(&entry.file_name().to_string_lossy()))
            .map(|entry| entry.path())
    };
    let records = prefixes
        .into_iter()
        .flat_map(|prefix| named(prefix.join("lib"), |name| name.starts_with("python")))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)))
        .flat_map(|site| {
            named(site, |name| {
                name.ends_with(".pth") || name.starts_with("__editable__")
            })
        });
    let mut roots = Vec::new();
    for text in records.filter_map(|record| fs::read_to_string(record).ok()) {
        roots.extend(text.lines().flat_map(roots_in).map(real));
    }
    roots.sort();
    roots.dedup();
    roots
}

/// A line of a `.pth` file is a folder, and setuptools' finder has `MAPPING = {'name': '/folder/name'}`.
fn roots_in(line: &str) -> Vec<&Path> {
    if line.starts_with("MAPPING") {
        line.split('\'')
            .filter(|text| text.starts_with('/'))
            .filter_map(|text| Path::new(text).parent())
            .collect()
    } else {
        Vec::from_iter(line.starts_with('/').then(|| Path::new(line.trim_end())))
    }
}

/// The virtualenv that the user has activated inside a checkout. A worktree has none until `setup`
/// makes one, so the user's stands in, read-only.
pub fn active_virtualenv(host: &Host, checkouts: &[PathBuf]) -> Option<PathBuf> {
    let prefixes = host
        .search_path()
        .filter_map(|folder| Some(real(folder.parent()?)));
    prefixes
        .filter(|prefix| checkouts.iter().any(|root| prefix.starts_with(root)))
        .find(|prefix| prefix.join("pyvenv.cfg").exists())
}

/// Fills `folder` with launchers for the programs of a virtualenv that the child sees at `view`. Its own
/// scripts name their Python by a path that the worktree now covers.
pub fn write_launchers(virtualenv: &Path, view: &Path, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let quoted = |name: &OsStr| {
        let path = view.join("bin").join(name);
        shlex::try_quote(&path.to_string_lossy())
            .unwrap_or_default()
            .into_owned()
    };
    for program in entries(&virtualenv.join("bin")) {
        let mut start = Vec::new();
        let _ =
            fs::File::open(program.path()).and_then(|file| file.take(512).read_to_end(&mut start));
        let is_script =
            start.starts_with(b"#!") && String::from_utf8_lossy(&start).contains("/bin/python");
        let python = if is_script {
            quoted("python".as_ref())
        } else {
            String::new()
        };
        let text = format!(
            "#!/bin/sh\nexec {python} {} \"$@\"\n",
            quoted(&program.file_name())
        );
        let launcher = folder.join(program.file_name());
        if fs::read_to_string(&launcher).ok().as_ref() != Some(&text) {
            fs::write(&launcher, text)?;
            fs::set_permissions(&launcher, fs::Permissions::from_mode(0o755))?;
        }
    }
    Ok(())
}
