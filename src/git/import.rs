//! Puts files from outside the repository into the object store.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use git2::FileMode;
use walkdir::WalkDir;

use super::worktree::files::at;
use super::{Entry, PathChange, Repo, Result};
use crate::model::RepoPath;

impl Repo {
    /// The changes that add the file or folder `source` to a tree, at `path`. Links are followed.
    pub fn import(&self, source: &Path, path: &RepoPath) -> Result<Vec<PathChange>> {
        let mut added = Vec::new();
        let walk = WalkDir::new(source).follow_links(true).sort_by_file_name();
        for found in walk.into_iter().filter_entry(|it| it.file_name() != ".git") {
            let file = found.map_err(|error| at(source)(error.into()))?.into_path();
            let metadata = fs::metadata(&file).map_err(at(&file))?;
            if !metadata.is_file() {
                continue;
            }
            let contents = fs::read(&file).map_err(at(&file))?;
            let mode = match metadata.permissions().mode() & 0o100 {
                0 => FileMode::Blob,
                _ => FileMode::BlobExecutable,
            };
            let inside = file.strip_prefix(source).unwrap_or(&file).as_os_str();
            added.push(PathChange {
                path: match inside.as_encoded_bytes() {
                    [] => path.clone(),
                    inside => path.join(inside),
                },
                old: None,
                new: Some(Entry {
                    id: self.objects(|repo| Ok(repo.blob(&contents)?))?,
                    mode: mode.into(),
                }),
            });
        }
        Ok(added)
    }
}
