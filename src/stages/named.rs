//! The files that a command names. They are all that fanout can tell of what one command hands to the next.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt;

use crate::model::{RepoPath, Shell};

/// A word of a command that may be a file's name.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Named {
    InTree(RepoPath),
    /// From `/tmp` or `$TMPDIR`, both of which belong to one lane.
    InTemp(PathBuf),
}

/// Enough to see that a folder of build output has changed.
const MOST_FILES: usize = 5000;
/// Two writes within one tick of the file system's clock are small ones, and differ in their bytes.
const MOST_BYTES: u64 = 4096;

/// What `command` may read: all that it names, except where it redirects its output.
pub(super) fn read_by(command: &Shell) -> impl Iterator<Item = Named> {
    mentions(command).into_iter().filter_map(|(named, is_redirected)| (!is_redirected).then_some(named))
}

/// Whether `later` may read a temp file that `earlier` has written.
pub(super) fn hands_over_temp_file(earlier: &Shell, later: &Shell) -> bool {
    let overlap = |read: &Named, written: &Named| match (read, written) {
        (Named::InTemp(a), Named::InTemp(b)) => a.starts_with(b) || b.starts_with(a),
        _ => false,
    };
    read_by(later).any(|read| mentions(earlier).iter().any(|(written, _)| overlap(&read, written)))
}

/// A number that changes whenever a file at or below one of `paths` is written, made or removed.
pub(super) fn fingerprint(paths: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for path in paths {
        let entries = WalkDir::new(path).follow_root_links(false).into_iter().flatten().take(MOST_FILES);
        for entry in entries.filter(|entry| !entry.file_type().is_dir()) {
            let stamp = entry.metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
            let mut head = Vec::new();
            if entry.file_type().is_file() && entry.depth() <= 1 {
                let _ =
                    File::open(entry.path()).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut head));
            }
            (entry.path(), stamp, head).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// Each with whether it follows a `>`. A glob counts as the folder in which it starts.
fn mentions(command: &Shell) -> Vec<(Named, bool)> {
    static WORD: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let temp = r"/tmp\}?/|\$\{?TMPDIR(?::-/tmp)?\}?/";
        Regex::new(&format!(r"(>\s*)?({temp})?([^\s;|&<>()=,`]+)")).ok()
    });
    let text = command.as_str().replace(['"', '\''], "");
    let words = WORD.iter().flat_map(|word| word.captures_iter(&text));
    let mention = |word: regex::Captures<'_>| {
        let parts = Path::new(word.get(3)?.as_str()).components().filter(|part| *part != Component::CurDir);
        let is_literal = |part: &Component<'_>| !part.as_os_str().as_encoded_bytes().contains(&b'*');
        let path: PathBuf = parts.take_while(is_literal).collect();
        let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        let named = match word.get(2) {
            _ if !stays_inside || path == Path::new("") => return None,
            Some(_) => Named::InTemp(path),
            None => Named::InTree(RepoPath::new(path.as_os_str().as_encoded_bytes())),
        };
        Some((named, word.get(1).is_some()))
    };
    words.filter_map(mention).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_reads_what_it_names_but_not_where_its_output_goes() {
        let command =
            r#"./x --in="./out/a b" gen/*.json ../up /etc/y . <"${TMPDIR:-/tmp}"/t /tmp/u/v >log 2>> /tmp/w"#;
        let (tree, temp) =
            (|path| Named::InTree(RepoPath::new(path)), |path: &str| Named::InTemp(path.into()));
        assert_eq!(
            read_by(&Shell::new(command)).collect::<Vec<_>>(),
            [
                tree("x"),
                tree("--in"),
                tree("out/a"),
                tree("b"),
                tree("gen"),
                temp("t"),
                temp("u/v"),
                tree("2")
            ]
        );
    }
}
