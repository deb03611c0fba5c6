//! Reads CODEOWNERS. Each forge looks for it in other places, and gives its lines another meaning.

mod gitea;
mod github;
mod gitlab;

use std::collections::BTreeSet;

use globset::{Glob, GlobBuilder, GlobSet};

use crate::git::Repo;
use crate::model::{CommitId, Owner, RepoPath};
use crate::plan::ForgeKind;
use crate::state::{Error, Result};

/// GitHub ignores a larger file.
const LARGEST: usize = 3 << 20;

pub struct CodeOwners {
    pub path: &'static str,
    pub forge: ForgeKind,
    /// The number of each line that the forge skips, and why.
    pub skipped: Skipped,
    rules: Box<dyn Rules>,
}

type Skipped = Vec<(usize, String)>;

trait Rules {
    fn owners(&self, path: &RepoPath) -> BTreeSet<Owner>;
}

impl CodeOwners {
    /// The file that `forge` would use at `commit`. If the forge is unknown, the file's place says which it is for.
    pub fn read(repo: &Repo, commit: &CommitId, forge: Option<ForgeKind>) -> Result<Option<Self>> {
        let all = [ForgeKind::GitHub, ForgeKind::GitLab, ForgeKind::Gitea];
        for forge in all
            .into_iter()
            .filter(|it| forge.is_none_or(|forge| forge == *it))
        {
            for &path in places(forge) {
                let Some(bytes) = repo.read_file(commit, &RepoPath::new(path))? else {
                    continue;
                };
                let refuse = |why, hint| Err(Error::refused(format!("{path} {why}"), hint));
                if bytes.len() > LARGEST {
                    return refuse(
                        "is larger than 3 MB",
                        "shorten it, or slice with `--by dir`",
                    );
                } else if bytes.contains(&0) {
                    return refuse("is not UTF-8 text", "save it as UTF-8");
                }
                return Self::parse(path, forge, &String::from_utf8_lossy(&bytes)).map(Some);
            }
        }
        Ok(None)
    }

    fn parse(path: &'static str, forge: ForgeKind, text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
        let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let mut skipped = Vec::new();
        let rules = match forge {
            ForgeKind::GitHub => github::parse(lines, &mut skipped),
            ForgeKind::GitLab => gitlab::parse(lines, &mut skipped),
            ForgeKind::Gitea => Ok(gitea::parse(lines, &mut skipped)),
        };
        let rules = rules.map_err(|error| {
            Error::refused(
                format!("cannot read {path}: {error}"),
                "slice with `--by dir`",
            )
        })?;
        Ok(Self {
            path,
            forge,
            skipped,
            rules,
        })
    }

    pub fn of(&self, path: &RepoPath) -> BTreeSet<Owner> {
        self.rules.owners(path)
    }
}

/// In the order in which the forge looks.
fn places(forge: ForgeKind) -> &'static [&'static str] {
    match forge {
        ForgeKind::GitHub => &[".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"],
        ForgeKind::GitLab => &["CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"],
        ForgeKind::Gitea => &[
            "CODEOWNERS",
            "docs/CODEOWNERS",
            ".gitea/CODEOWNERS",
            ".forgejo/CODEOWNERS",
        ],
    }
}

/// Rules, each of which applies to the paths that a glob matches.
struct Globs<T> {
    set: GlobSet,
    rules: Vec<T>,
}

impl<T> Globs<T> {
    fn new(rules: Vec<(Glob, T)>) -> std::result::Result<Self, globset::Error> {
        let (globs, rules): (Vec<_>, _) = rules.into_iter().unzip();
        let set = GlobSet::new(globs)?;
        Ok(Self { set, rules })
    }

    /// In the order of the file.
    fn matching(&self, path: &RepoPath) -> impl Iterator<Item = &T> {
        let found = self.set.matches(path.as_path());
        found.into_iter().map(|rule| &self.rules[rule])
    }
}

/// A glob in which `*` stops at `/`, and braces are plain characters.
fn glob(pattern: &str) -> std::result::Result<Glob, String> {
    let pattern = pattern.replace('{', "[{]").replace('}', "[}]");
    let built = GlobBuilder::new(&pattern).literal_separator(true).build();
    built.map_err(|error| error.kind().to_string())
}

/// A line's pattern, in which `\` escapes a space, and the words after it.
fn split_pattern(line: &str) -> (&str, std::str::SplitWhitespace<'_>) {
    let is_the_end = |&(at, c): &(usize, char)| c.is_whitespace() && !line[..at].ends_with('\\');
    let end = line.char_indices().find(is_the_end);
    let (pattern, rest) = line.split_at(end.map_or(line.len(), |(at, _)| at));
    (pattern, rest.split_whitespace())
}

/// `@name`, `@group/name`, `@@role` or an email address.
fn is_an_owner(word: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "@/._+-".contains(c);
    word.contains('@') && !word.ends_with('@') && word.chars().all(is_plain)
}

/// No forge tells names apart by their case.
fn owner(word: &str) -> Owner {
    Owner::new(word.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asserts the owners of each path, and the numbers of the lines that are skipped.
    #[track_caller]
    pub fn check(forge: ForgeKind, text: &str, cases: &[(&str, &str)], skipped: &[usize]) {
        let saved_on_windows = format!("\u{feff}{}", text.replace('\n', " \r\n"));
        for text in [text, &saved_on_windows] {
            let file = CodeOwners::parse("CODEOWNERS", forge, text).unwrap();
            for (path, expected) in cases {
                let owners = file.of(&RepoPath::new(path));
                let owners: Vec<_> = owners.iter().map(Owner::as_str).collect();
                assert_eq!(owners.join(" "), *expected, "{path}");
            }
            let lines: Vec<_> = file.skipped.iter().map(|(line, _)| *line).collect();
            assert_eq!(lines, skipped);
        }
    }
}
