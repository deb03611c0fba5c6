//! The throw-away git directory that agents and commands see.
//!
//! It borrows the user's objects and copies their refs, so git works as usual and reaches nothing of theirs.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::Regex;

use super::Checkout;
use super::files::{self, at};
use crate::disk;
use crate::git::{Repo, Result};
use crate::model::CommitId;

/// HEAD names a branch, because every git command reads HEAD, and only some go on to read the commit.
const BRANCH: &str = "refs/heads/fanout-worktree";

/// The settings that decide whether a checked-out file counts as unchanged, and where absent objects come from.
const COPIED_SETTINGS: &str = concat!(
    r"^(core\.(autocrlf|eol|precomposeunicode)|filter\..*\.(clean|smudge|process|required)",
    r"|remote\..*\.(url|fetch|promisor|partialclonefilter))$"
);

/// Makes the git directories of one run.
#[derive(Clone)]
pub struct ScratchGit {
    view: Arc<dyn Fn(&Path) -> PathBuf + Send + Sync>,
    /// For the repository and each of its submodules, by its own git directory.
    templates: Arc<Mutex<HashMap<PathBuf, Arc<Template>>>>,
}

/// What every scratch git directory of one repository starts with.
struct Template {
    files: Vec<(&'static str, Vec<u8>)>,
    /// The repository has a filter such as git-crypt's, which children cannot run without the user's key.
    lacks_a_filter: bool,
}

impl ScratchGit {
    /// `view` tells where a path outside the worktree appears to those who will use the directory.
    pub fn new(
        repo: &Repo,
        view: impl Fn(&Path) -> PathBuf + Send + Sync + 'static,
    ) -> Result<Self> {
        let scratch = Self {
            view: Arc::new(view),
            templates: Arc::default(),
        };
        scratch.template(repo)?;
        Ok(scratch)
    }

    /// Gives `checkout` and each of its submodules a new `.git`, at `head`.
    pub(super) fn write_into(&self, checkout: &Checkout, head: &CommitId) -> Result<()> {
        let template = self.template(&checkout.repo)?;
        let dir = checkout.files().join(".git");
        let folders = ["objects", "objects/info", "refs", "refs/heads", "info"];
        disk::clear(&dir, &folders).map_err(at(&dir))?;
        files::write(&dir.join("HEAD"), format!("ref: {BRANCH}\n"))?;
        for (name, contents) in &template.files {
            files::write(&dir.join(name), contents)?;
        }
        if let Ok(rules) = fs::read(checkout.extra_ignores()) {
            let exclude = dir.join("info/exclude");
            let users = fs::read(&exclude).unwrap_or_default();
            files::write(&exclude, [users, rules].join(&b'\n'))?;
        }
        self.update(checkout, head)
    }

    /// Moves a `.git` that no child has changed to `head`.
    pub(super) fn update(&self, checkout: &Checkout, head: &CommitId) -> Result<()> {
        let dir = checkout.files().join(".git");
        if self.template(&checkout.repo)?.lacks_a_filter {
            checkout.settle_index()?;
        }
        // ext4 flushes a file that is overwritten to disk at once, which a new file avoids.
        for name in [BRANCH, "index"] {
            files::remove(&dir.join(name))?;
        }
        files::write(&dir.join(BRANCH), format!("{head}\n"))?;
        copy_index(&checkout.index(), &dir.join("index"))?;
        for submodule in checkout.submodules.values() {
            self.write_into(&submodule.checkout, &submodule.commit)?;
        }
        Ok(())
    }

    fn template(&self, repo: &Repo) -> Result<Arc<Template>> {
        let mut templates = self.templates.lock();
        if let Some(template) = templates.get(&repo.git_dir) {
            return Ok(template.clone());
        }
        let mut alternates = Vec::new();
        for dir in repo.object_dirs() {
            alternates.extend((self.view)(&dir).as_os_str().as_bytes());
            alternates.push(b'\n');
        }
        let (config, lacks_a_filter) = config(repo)?;
        let mut files = vec![
            ("config", config.into_bytes()),
            ("objects/info/alternates", alternates),
            (
                "packed-refs",
                repo.ref_listing(&["refs/heads", "refs/tags", "refs/remotes"])?,
            ),
        ];
        for name in ["shallow", "info/exclude", "info/attributes"] {
            let contents = fs::read(repo.common_dir.join(name)).ok();
            files.extend(contents.map(|contents| (name, contents)));
        }
        let template = Arc::new(Template {
            files,
            lacks_a_filter,
        });
        templates.insert(repo.git_dir.clone(), template.clone());
        Ok(template)
    }
}

/// The text of the config file, and whether it leaves a filter out.
fn config(repo: &Repo) -> Result<(String, bool)> {
    static CREDENTIALS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^(https?://)[^/]*@").ok());

    let format = repo.objects(|repo| Ok(repo.object_format().str()))?;
    let author = &repo.identity().author;
    let mut text = String::new();
    let mut set = |key: &str, value: &str| {
        let quoted = |text: &str| {
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n")
        };
        let (section, name) = key.rsplit_once('.').unwrap_or_default();
        let header = match section.split_once('.') {
            Some((section, subsection)) => format!("{section} \"{}\"", quoted(subsection)),
            None => section.to_owned(),
        };
        let _ = writeln!(text, "[{header}]\n\t{name} = \"{}\"", quoted(value));
    };
    set("user.name", &author.name);
    set("user.email", &author.email);
    for key in [
        "core.bare",
        "core.fsmonitor",
        "commit.gpgsign",
        "tag.gpgsign",
        "maintenance.auto",
    ] {
        set(key, "false");
    }
    set("gc.auto", "0");
    set("core.filemode", "true");
    set("submodule.active", ".");
    if format == "sha1" {
        set("core.repositoryformatversion", "0");
    } else {
        set("core.repositoryformatversion", "1");
        set("extensions.objectformat", format);
    }

    let git = repo
        .git()
        .args(["config", "-z", "--get-regexp", COPIED_SETTINGS]);
    let (_, copied) = git.run_allowing(&[1])?;
    let mut lacks_a_filter = false;
    for (key, value) in String::from_utf8_lossy(&copied)
        .split('\0')
        .filter_map(|line| line.split_once('\n'))
    {
        if key.starts_with("filter.") && !key.starts_with("filter.lfs.") {
            lacks_a_filter = true;
        } else if let Some(remote) = key.strip_suffix(".url") {
            if let Some(credentials) = &*CREDENTIALS {
                set(key, &credentials.replace(value, "$1"));
            }
            set(
                &format!("{remote}.pushurl"),
                "fanout-does-not-allow-pushing",
            );
        } else {
            set(key, value);
        }
    }
    Ok((text, lacks_a_filter))
}

/// git tells which entries it must not trust from the time of the index, so the copy keeps that.
pub(in crate::git) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to)
        .and_then(|_| File::open(to)?.set_modified(fs::metadata(from)?.modified()?))
        .map_err(at(to))
}
