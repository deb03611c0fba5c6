//! Checks out and records edits to *plain* files without starting git, which would cost more than the work itself.
//!
//! A file is plain if it is a regular file that the index already has, and git says that it converts nothing in it.
//! Every function here declines anything else, and the caller then uses git.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use bstr::ByteSlice;
use foldhash::HashMap;
use git2::FileMode;
use git2::build::TreeUpdateBuilder;

use super::Checkout;
use super::files::{self, at};
use super::index_file::{self, Written};
use crate::git::{Entry, EntryKind, Result, TreeId};
use crate::model::RepoPath;

/// All attributes with which git converts a file that has no carriage return.
const CONVERSIONS: [&str; 4] = ["filter", "ident", "working-tree-encoding", "eol"];
/// Asked for last, as both a path and an attribute, to mark the end of git's answer.
const END: &str = "fanout-end";
/// A longer request could fill the pipes in both directions, and neither side would read.
const LONGEST_REQUEST: usize = 2000;
/// git can store a file without holding all of it in memory.
const LARGEST_FILE: u64 = 16 << 20;

/// Writes `files` and their index entries. Returns false, having changed nothing, unless all are plain.
pub(super) fn check_out(
    checkout: &Checkout,
    held: TreeId,
    files: &[(RepoPath, Entry)],
) -> Result<bool> {
    let paths: Vec<_> = files.iter().map(|(path, _)| path).collect();
    let are_regular = files
        .iter()
        .all(|(_, entry)| entry.kind() == EntryKind::File);
    if !are_regular || !are_plain(checkout, held, &paths)? {
        return Ok(false);
    }
    let index_path = checkout.index();
    let index = fs::read(&index_path).map_err(at(&index_path))?;
    if !index_file::is_supported(&index) {
        return Ok(false);
    }
    let mut written = HashMap::default();
    for (path, entry) in files {
        let metadata = write_file(checkout, path, *entry)?;
        let entry = *entry;
        written.insert(path.as_bytes(), Written { entry, metadata });
    }
    let index = index_file::update(index, &written).ok_or_else(|| checkout.no_index())?;
    // A snapshot's index may be a hard link to the old file.
    files::remove(&index_path)?;
    files::write(&index_path, index)?;
    Ok(true)
}

/// `held` with the files at `paths` as they are on disk. None unless all are plain.
pub(super) fn record(
    checkout: &Checkout,
    held: TreeId,
    paths: &[RepoPath],
) -> Result<Option<TreeId>> {
    if !are_plain(checkout, held, &Vec::from_iter(paths))? {
        return Ok(None);
    }
    let mut update = TreeUpdateBuilder::new();
    for path in paths {
        let file = checkout.on_disk(path);
        let found = fs::symlink_metadata(&file).map_err(at(&file))?;
        if !found.is_file() || found.len() > LARGEST_FILE {
            return Ok(None);
        }
        let contents = fs::read(&file).map_err(at(&file))?;
        if contents.contains(&b'\r') {
            return Ok(None);
        }
        let mode = match found.mode() & 0o100 {
            0 => FileMode::Blob,
            _ => FileMode::BlobExecutable,
        };
        let blob = checkout.repo.objects(|repo| Ok(repo.blob(&contents)?))?;
        if update.upsert(path.as_path(), blob, mode).is_err() {
            return Ok(None);
        }
    }
    checkout.repo.objects(|repo| {
        // git2 refuses some names that git allows.
        let tree = update.create_updated(repo, &repo.find_tree(held.0)?);
        Ok(tree.ok().map(TreeId))
    })
}

fn write_file(checkout: &Checkout, path: &RepoPath, entry: Entry) -> Result<fs::Metadata> {
    let contents = checkout.repo.read(entry)?;
    let on_disk = files::make_way(checkout.files(), path)?;
    let mode = match entry.file_mode() {
        FileMode::BlobExecutable => 0o777,
        _ => 0o666,
    };
    let write = || {
        let mut options = File::options();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(&on_disk)?;
        file.write_all(&contents)?;
        file.metadata()
    };
    write().map_err(at(&on_disk))
}

fn are_plain(checkout: &Checkout, held: TreeId, paths: &[&RepoPath]) -> Result<bool> {
    if checkout.repo.writes_crlf() {
        return Ok(false);
    }
    let mut request = String::new();
    for path in paths {
        let entry = checkout.repo.entry(held, path)?;
        let is_regular = entry.is_some_and(|entry| entry.kind() == EntryKind::File);
        // git reads one path on each line, and unquotes it.
        let line = path.as_bytes().to_str().ok();
        let line = line.filter(|line| !line.contains(['\n', '\r', '"']));
        let Some(line) = line.filter(|_| is_regular) else {
            return Ok(false);
        };
        request += &format!("./{line}\n");
        if request.len() > LONGEST_REQUEST {
            if !have_no_conversion(checkout, &request)? {
                return Ok(false);
            }
            request.clear();
        }
    }
    have_no_conversion(checkout, &request)
}

fn have_no_conversion(checkout: &Checkout, paths: &str) -> Result<bool> {
    let start = || {
        let git = checkout.git().args(["check-attr", "--cached", "--stdin"]);
        git.args(CONVERSIONS).args([END]).env("GIT_FLUSH", "1")
    };
    let answer = checkout.attributes.ask(
        start,
        &format!("{paths}{END}\n"),
        &format!("{END}: {END}: unspecified"),
    )?;
    let is_harmless =
        |line: &[u8]| line.ends_with(b": unspecified") || line.ends_with(b": eol: lf");
    Ok(answer.lines().all(is_harmless))
}
