//! The throw-away git directory that agents and commands see.
//!
//! It borrows the user's objects and copies their refs, so git works as usual and reaches nothing of theirs.

use std::fmt::Write;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::files::{self, at};
use crate::disk;
use crate::git::{Checkout, Repo, Result};
use crate::model::CommitId;

/// The files that every scratch git directory of a run starts with.
#[derive(Clone)]
pub struct ScratchGit {
    files: Vec<(&'static str, Vec<u8>)>,
}

/// The settings that decide whether a checked-out file counts as unchanged. Others, such as a remote's URL, can
/// hold secrets.
const COPIED_SETTINGS: &str =
    r"^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode)|filter\.lfs\..*)$";

impl ScratchGit {
    /// `view` tells where a path outside the worktree appears to those who will use the directory.
    pub fn new(repo: &Repo, view: impl Fn(&Path) -> PathBuf) -> Result<Self> {
        let stores = repo
            .object_dirs()
            .into_iter()
            .map(|dir| [view(&dir).as_os_str().as_bytes(), b"\n"].concat());
        let mut files = vec![
            ("config", config(repo)?.into_bytes()),
            ("objects/info/alternates", stores.flatten().collect()),
            (
                "packed-refs",
                repo.ref_listing(&["refs/heads", "refs/tags", "refs/remotes"])?,
            ),
        ];
        for name in ["shallow", "info/exclude", "info/attributes"] {
            files.extend(
                fs::read(repo.common_dir.join(name))
                    .ok()
                    .map(|contents| (name, contents)),
            );
        }
        Ok(Self { files })
    }
}

fn config(repo: &Repo) -> Result<String> {
    let format = repo.objects(|repo| Ok(repo.object_format().str()))?;
    let author = &repo.identity().author;
    let mut settings = vec![
        ("user.name", author.name.as_str()),
        ("user.email", author.email.as_str()),
        ("core.bare", "false"),
        ("core.fsmonitor", "false"),
        ("commit.gpgsign", "false"),
        ("tag.gpgsign", "false"),
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
    ];
    settings.extend(match format {
        "sha1" => vec![("core.repositoryformatversion", "0")],
        _ => vec![
            ("core.repositoryformatversion", "1"),
            ("extensions.objectformat", format),
        ],
    });
    let (_, copied) = repo
        .git()
        .args(["config", "-z", "--get-regexp", COPIED_SETTINGS])
        .run_allowing(&[1])?;
    let copied = String::from_utf8_lossy(&copied);
    settings.extend(
        copied
            .split('\0')
            .filter_map(|setting| setting.split_once('\n')),
    );

    let mut text = String::new();
    for (key, value) in settings {
        let (section, name) = key.rsplit_once('.').unwrap_or_default();
        let value = value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n");
        let _ = writeln!(text, "[{section}]\n\t{name} = \"{value}\"");
    }
    Ok(text)
}

impl Checkout {
    /// Gives the files a new `.git`, with HEAD detached at `head`, which must be the commit that they are at.
    pub fn renew_scratch_git(&mut self, template: &ScratchGit, head: &CommitId) -> Result<()> {
        if self.scratch_at.as_ref() == Some(head) {
            return Ok(());
        }
        self.unlock_if_in_the_way([]);
        let dir = self.files.join(".git");
        disk::clear(&dir, &["objects", "objects/info", "refs", "info"]).map_err(at(&dir))?;
        files::write(&dir.join("HEAD"), format!("{head}\n"))?;
        for (name, contents) in &template.files {
            files::write(&dir.join(name), contents)?;
        }
        if let Ok(adopted) = fs::read(self.adopted()) {
            let exclude = dir.join("info/exclude");
            files::write(
                &exclude,
                [fs::read(&exclude).unwrap_or_default(), adopted].join(&b'\n'),
            )?;
        }
        copy_index(&self.index(), &dir.join("index"))?;
        self.scratch_at = Some(head.clone());
        Ok(())
    }

    /// Lets a child's git take the files as unchanged without reading them, although they were only just written.
    pub fn vouch_for_files(&self) -> Result<()> {
        let (index, soon) = (
            self.files.join(".git/index"),
            SystemTime::now() + Duration::from_secs(2),
        );
        File::open(&index)
            .and_then(|index| index.set_modified(soon))
            .map_err(at(&index))
    }
}

/// git tells which entries it must not trust from the time of the index, so the copy keeps that.
pub(crate) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to)
        .and_then(|_| File::open(to)?.set_modified(fs::metadata(from)?.modified()?))
        .map_err(at(to))
}
