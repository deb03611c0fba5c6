//! The project's instructions, from where the coding CLIs look for them.

use std::collections::{BTreeSet, VecDeque};

use bstr::ByteSlice;
use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};

use crate::agent::instruction_files;
use crate::agent::prompt::{Context, Instructions};
use crate::git::{self, EntryKind, Repo, TreeId};
use crate::model::{CommitId, RepoPath};

const FOLDER: &str = ".claude/rules";
/// Imports and links are followed this far.
const MOST_HOPS: usize = 5;

/// The rules at `commit` that bear on the `changed` files.
pub fn rules_for(
    repo: &Repo,
    commit: &CommitId,
    changed: &[RepoPath],
) -> git::Result<Instructions> {
    let mut reader = Reader {
        repo,
        tree: repo.tree_of(commit)?,
        seen: BTreeSet::new(),
    };
    let names = || instruction_files().into_iter().chain([FOLDER]);
    let directories: BTreeSet<_> = changed.iter().flat_map(RepoPath::ancestors).collect();
    Ok(Instructions {
        root: reader.read(names().map(RepoPath::new))?,
        nested: reader.read(
            directories
                .iter()
                .flat_map(|dir| names().map(|name| dir.join(name))),
        )?,
    })
}

struct Reader<'a> {
    repo: &'a Repo,
    tree: TreeId,
    seen: BTreeSet<RepoPath>,
}

impl Reader<'_> {
    /// The files at `paths`, the Markdown in the folders there, and all that those import or link to.
    fn read(&mut self, paths: impl Iterator<Item = RepoPath>) -> git::Result<Context> {
        let mut ahead: VecDeque<_> = paths.map(|path| (path, 0)).collect();
        let mut files = Context::default();
        while let Some((path, hops)) = ahead.pop_front() {
            let entry = self.repo.entry(self.tree, &path)?;
            let Some(entry) = entry.filter(|_| hops <= MOST_HOPS && self.seen.insert(path.clone()))
            else {
                continue;
            };
            let next = match entry.kind() {
                EntryKind::Submodule => continue,
                EntryKind::Directory => {
                    let mut inside = self.repo.files_in(self.tree, &path)?;
                    inside.retain(|file| file.as_bytes().ends_with(b".md"));
                    inside
                }
                EntryKind::Symlink => Vec::from_iter(beside(&path, &self.repo.read(entry)?)),
                EntryKind::File => {
                    let text = String::from_utf8_lossy(&self.repo.read(entry)?).into_owned();
                    if text.contains('\0') {
                        continue;
                    }
                    let imported = self.imports(&path, &text)?;
                    files.0.push((path, text));
                    imported
                }
            };
            ahead.extend(next.into_iter().map(|path| (path, hops + 1)));
        }
        Ok(files)
    }

    /// The files that `text` names as `@path`, outside code.
    fn imports(&self, path: &RepoPath, text: &str) -> git::Result<Vec<RepoPath>> {
        let mut named = Vec::new();
        let mut in_code = false;
        for event in TextMergeStream::new(Parser::new(text)) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_code = true,
                Event::End(TagEnd::CodeBlock) => in_code = false,
                Event::Text(text) if !in_code => {
                    let words = text
                        .split_whitespace()
                        .filter_map(|word| word.strip_prefix('@'));
                    let names = words.map(|word| word.trim_end_matches(['.', ',', ';', ':', ')']));
                    named.extend(names.filter_map(|name| beside(path, name.as_bytes())));
                }
                _ => {}
            }
        }
        let mut files = Vec::new();
        for path in named {
            let entry = self.repo.entry(self.tree, &path)?;
            files.extend(
                entry
                    .filter(|entry| entry.kind() != EntryKind::Directory)
                    .map(|_| path),
            );
        }
        Ok(files)
    }
}

/// Where `relative` leads from the folder of `file`, unless that is outside the repository.
fn beside(file: &RepoPath, relative: &[u8]) -> Option<RepoPath> {
    let mut parts: Vec<_> = file.as_bytes().split_str("/").collect();
    parts.pop();
    for part in relative.split_str("/") {
        match part {
            b"" | b"." => {}
            b".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    (!relative.starts_with(b"/") && !parts.is_empty()).then(|| RepoPath::new(parts.join(&b'/')))
}
