//! The repository, as far as a plan needs to know it.

use std::path::Path;
use std::sync::OnceLock;

use bstr::ByteSlice;
use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::paths::pattern::Pattern;
use crate::model::{CommitId, ContractId, RepoPath, Shell, UnitId};

/// The files of one commit.
pub trait Tree {
    fn commit(&self) -> &CommitId;
    /// Sorted by bytes.
    fn files(&self) -> &[RepoPath];
    fn read(&self, path: &RepoPath) -> Option<Vec<u8>>;
}

pub struct Project<'a> {
    /// The user's checkout, canonical. It tells whether the plan and its contracts lie inside.
    pub root: &'a Path,
    /// Where the plan was expanded, oldest first. A `for_each` takes its matches in all of them.
    pub bases: Vec<&'a dyn Tree>,
    /// The target as it is now.
    pub tip: &'a dyn Tree,
    /// The first base is unknown or absent from this clone, and `bases` holds the tip in its place.
    pub bases_lost: bool,
    /// Whether a unit has a commit on the target.
    pub has_landed: &'a dyn Fn(&UnitId) -> bool,
    /// The name of the group that an item has landed in, if it has.
    pub landed_group: &'a dyn Fn(&ContractId, &RepoPath) -> Option<String>,
    pub ask: &'a Ask<'a>,
}

/// Runs a command on a commit, and gives its standard output or the reason why it failed.
pub type Ask<'a> = dyn Fn(&CommitId, &Shell) -> Result<String, String> + 'a;

impl Project<'_> {
    /// Alone or in a group.
    pub(super) fn has_item_landed(&self, contract: &ContractId, item: &RepoPath) -> bool {
        (self.has_landed)(&UnitId::of_item(contract, item))
            || (self.landed_group)(contract, item).is_some()
    }

    /// Drops the items that the base has deleted since they were matched, unless their work has landed, and
    /// returns them.
    pub(super) fn drop_deleted(
        &self,
        contract: &ContractId,
        items: &mut Vec<RepoPath>,
    ) -> Vec<RepoPath> {
        let [_, .., latest] = self.bases[..] else {
            return Vec::new();
        };
        let latest = Listing::new([latest]);
        let is_gone = |item: &mut RepoPath| {
            !latest.has(item.as_bytes()) && !self.has_item_landed(contract, item)
        };
        items.extract_if(.., is_gone).collect()
    }
}

/// Answers what exists in some trees.
pub struct Listing<'a> {
    trees: Vec<&'a [RepoPath]>,
    /// Every path, and whether it is a directory.
    paths: HashMap<&'a [u8], bool>,
    /// The paths that are not all in lower case.
    by_lower_case: OnceLock<HashMap<Vec<u8>, RepoPath>>,
}

impl<'a> Listing<'a> {
    pub fn new(trees: impl IntoIterator<Item = &'a dyn Tree>) -> Self {
        let trees: Vec<_> = trees.into_iter().map(Tree::files).collect();
        let mut paths = HashMap::default();
        paths.extend(
            trees
                .iter()
                .flat_map(|files| files.iter().map(|file| (file.as_bytes(), false))),
        );
        paths.extend(
            trees
                .iter()
                .flat_map(|files| directories(files))
                .chain([&b""[..]])
                .map(|dir| (dir, true)),
        );
        Self {
            trees,
            paths,
            by_lower_case: OnceLock::new(),
        }
    }

    pub fn has(&self, path: &[u8]) -> bool {
        self.paths.contains_key(path)
    }

    pub fn has_directory(&self, path: &[u8]) -> bool {
        self.paths.get(path) == Some(&true)
    }

    pub fn has_match(&self, pattern: &Pattern) -> bool {
        if let Some(path) = pattern.literal() {
            return self.has(path.as_bytes());
        }
        let head = pattern.head();
        self.trees
            .iter()
            .any(|files| starting_with(files, &head).any(|file| pattern.matches(file)))
    }

    /// The repository's spelling of `pattern`'s fixed part, or of a directory on the way to it, where
    /// that differs only in letter case or the encoding of accents.
    pub fn other_spelling(&self, pattern: &Pattern) -> Option<RepoPath> {
        if pattern
            .literal()
            .is_some_and(|path| self.has(path.as_bytes()))
        {
            return None;
        }
        let head = pattern.head();
        let mut ends = head
            .find_iter("/")
            .chain(pattern.ends_a_name_at(head.len()).then_some(head.len()));
        let lower = folded(&head[..ends.find(|&end| !self.has(&head[..end]))?]);
        let spellings = self.by_lower_case.get_or_init(|| {
            let mixed = self.all().filter(|path| {
                path.iter()
                    .any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii())
            });
            mixed
                .map(|path| (folded(path), RepoPath::new(path)))
                .collect()
        });
        spellings
            .get(&lower)
            .cloned()
            .or_else(|| self.has(&lower).then(|| RepoPath::new(&lower)))
    }

    /// A hint for a path that does not exist, if one that does is much like it.
    pub fn likely_meant(&self, pattern: &Pattern) -> Option<String> {
        if let Some(spelling) = self.other_spelling(pattern) {
            return Some(format!("the repository spells it `{spelling}`"));
        }
        Some(format!("did you mean `{}`?", self.near_miss(pattern)?))
    }

    /// A path that ends like `pattern`, or that differs from it by a typo.
    pub fn near_miss(&self, pattern: &Pattern) -> Option<RepoPath> {
        let wrong = pattern.literal()?;
        let ending = [b"/", wrong.as_bytes()].concat();
        let is_typo = |path: &[u8]| {
            path.len().abs_diff(ending.len() - 1) <= 2
                && strsim::osa_distance(&path.to_str_lossy(), &wrong.to_string()) <= 2
        };
        let dir = wrong
            .parent()
            .map(|dir| [dir.as_bytes(), b"/"].concat())
            .unwrap_or_default();
        self.all()
            .find(|path| path.ends_with(&ending) || path.starts_with(&dir) && is_typo(path))
            .map(RepoPath::new)
    }

    /// `pattern` with a folder in front, if there is one in which it matches something.
    pub fn in_subfolder(&self, pattern: &Pattern) -> Option<String> {
        let head = [b"/", &pattern.head()[..]].concat();
        let mut files = self.trees.iter().copied().flatten();
        files.find_map(|file| {
            let (folder, rest) = file.as_bytes().split_at(file.as_bytes().find(&head)?);
            let matches = pattern.matches(&RepoPath::new(&rest[1..]));
            matches.then(|| format!("{}/{pattern}", RepoPath::new(folder)))
        })
    }

    /// The file that has this name, if just one has.
    pub fn only_file_named(&self, name: &str) -> Option<&'a RepoPath> {
        let ending = format!("/{name}");
        let files = self.trees.iter().copied().flatten();
        let mut named = files.filter(|file| file.as_bytes().ends_with(ending.as_bytes()));
        named
            .next()
            .filter(|&first| named.all(|other| other == first))
    }

    /// Every file and directory.
    fn all(&self) -> impl Iterator<Item = &'a [u8]> {
        self.trees.iter().flat_map(|files| {
            files
                .iter()
                .map(RepoPath::as_bytes)
                .chain(directories(files))
        })
    }
}

/// As a file system that ignores letter case compares names. macOS also ignores how an accent is encoded.
fn folded(path: &[u8]) -> Vec<u8> {
    if path.is_ascii() {
        path.to_ascii_lowercase()
    } else {
        path.to_str_lossy()
            .to_lowercase()
            .nfc()
            .collect::<String>()
            .into()
    }
}

/// Whether `tree` has this file or directory.
pub fn has_path(tree: &dyn Tree, path: &RepoPath) -> bool {
    let mut inside = starting_with(tree.files(), [path.as_bytes(), b"/"].concat());
    tree.files().binary_search(path).is_ok() || inside.next().is_some()
}

pub fn starting_with(
    files: &[RepoPath],
    head: impl AsRef<[u8]>,
) -> impl Iterator<Item = &RepoPath> {
    let first = files.partition_point(|file| file.as_bytes() < head.as_ref());
    files[first..]
        .iter()
        .take_while(move |file| file.as_bytes().starts_with(head.as_ref()))
}

/// Each directory of the sorted `files`, once.
pub fn directories(files: &[RepoPath]) -> impl Iterator<Item = &[u8]> {
    files.iter().enumerate().flat_map(|(index, file)| {
        let path = file.as_bytes();
        let before = files[..index].last().map_or(&[][..], RepoPath::as_bytes);
        let shared = path.iter().zip(before).take_while(|(a, b)| a == b).count();
        (shared..path.len())
            .filter(move |&at| path[at] == b'/')
            .map(move |at| &path[..at])
    })
}
