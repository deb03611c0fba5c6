//! The files that a command names. They are all that fanout can tell of what one command hands to the next.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt;

use crate::model::{RepoPath, Shell};

/// A word of a command that may be a file's name.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Mention {
    pub named: Named,
    pub used: Use,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Named {
    InTree(RepoPath),
    /// From `/tmp` or `$TMPDIR`, both of which belong to one lane.
    InTemp(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    /// It follows a `>`.
    Output,
    Other,
}

const TEMP: [&str; 4] = ["/tmp/", "$TMPDIR/", "${TMPDIR}/", "${TMPDIR:-/tmp}/"];
/// After these, a bare word such as `build` is a task, although a folder may have that name too.
const TASK_RUNNERS: [&str; 10] = [
    "run",
    "make",
    "cargo",
    "go",
    "yarn",
    "pnpm",
    "bun",
    "just",
    "gradle",
    "./gradlew",
];
/// Enough to see that a folder of build output has changed.
const MOST_FILES: usize = 5000;
/// Two writes within one tick of the file system's clock differ only in their bytes. They are few and small.
const SAMPLED_FILES: usize = 20;
const SAMPLED_BYTES: u64 = 4096;

pub(crate) fn mentions(command: &Shell) -> Vec<Mention> {
    let text = command
        .as_str()
        .replace(['"', '\''], "")
        .replace('>', " > ");
    let words = text
        .split(|c: char| c.is_whitespace() || ";|&<()=,`".contains(c))
        .filter(|word| !word.is_empty());
    let mention = |(before, word): (&str, &str)| {
        let is_task = TASK_RUNNERS.contains(&before) && !word.contains(['/', '.']);
        let used = if before == ">" {
            Use::Output
        } else {
            Use::Other
        };
        Some(Mention {
            named: named(word).filter(|_| word != ">" && !is_task)?,
            used,
        })
    };
    [""].into_iter()
        .chain(words.clone())
        .zip(words)
        .filter_map(mention)
        .collect()
}

/// What `command` may read.
pub(crate) fn read_by(command: &Shell) -> impl Iterator<Item = Named> {
    mentions(command)
        .into_iter()
        .filter(|mention| mention.used == Use::Other)
        .map(|mention| mention.named)
}

/// Whether `later` may read a temp file that `earlier` has written.
pub(crate) fn hands_over_temp_file(earlier: &Shell, later: &Shell) -> bool {
    let overlap = |read: &Named, written: &Named| match (read, written) {
        (Named::InTemp(a), Named::InTemp(b)) => a.starts_with(b) || b.starts_with(a),
        _ => false,
    };
    let written = mentions(earlier);
    read_by(later).any(|read| written.iter().any(|written| overlap(&read, &written.named)))
}

/// A number that changes whenever a file at or below one of `paths` is written, made or removed.
pub(crate) fn fingerprint(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for path in paths {
        let walk = WalkDir::new(path).follow_root_links(false).into_iter();
        let entries = walk
            .filter_entry(|entry| entry.file_name() != "__pycache__")
            .flatten()
            .take(MOST_FILES);
        for (count, entry) in entries
            .filter(|entry| !entry.file_type().is_dir())
            .enumerate()
        {
            let stamp = entry
                .metadata()
                .ok()
                .map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
            let mut head = Vec::new();
            if entry.file_type().is_file() && count < SAMPLED_FILES {
                let _ = File::open(entry.path())
                    .and_then(|file| file.take(SAMPLED_BYTES).read_to_end(&mut head));
            }
            (entry.path(), stamp, head).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// A glob counts as the folder in which it starts.
fn named(word: &str) -> Option<Named> {
    let in_temp = TEMP.iter().find_map(|temp| word.strip_prefix(temp));
    let parts = Path::new(in_temp.unwrap_or(word))
        .components()
        .filter(|part| *part != Component::CurDir);
    let path: PathBuf = parts
        .take_while(|part| !part.as_os_str().as_encoded_bytes().contains(&b'*'))
        .collect();
    let stays_inside = path
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    match in_temp {
        _ if !stays_inside || path == Path::new("") => None,
        Some(_) => Some(Named::InTemp(path)),
        None => Some(Named::InTree(RepoPath::new(
            path.as_os_str().as_encoded_bytes(),
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_reads_what_it_names_but_not_its_task_or_where_its_output_goes() {
        let command = r#"make build --in="./out/a" gen/*.json ../up /etc/y . <"${TMPDIR:-/tmp}"/t /tmp/u/v >log >> /tmp/w"#;
        let (tree, temp) = (
            |path| Named::InTree(RepoPath::new(path)),
            |path: &str| Named::InTemp(path.into()),
        );
        assert_eq!(
            read_by(&Shell::new(command)).collect::<Vec<_>>(),
            [
                tree("make"),
                tree("--in"),
                tree("out/a"),
                tree("gen"),
                temp("t"),
                temp("u/v")
            ]
        );
    }
}
