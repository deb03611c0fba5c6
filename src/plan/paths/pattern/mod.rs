//! A path as a plan writes it: a file, a directory or a glob.

mod lists;
mod spelling;

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

pub use lists::{Patterns, Zone};
pub use spelling::{clean, exact, is_bare_glob, is_within, with_slashes};

use super::glob::Glob;
use crate::model::RepoPath;
use crate::plan::contract::template::Template;
use crate::plan::problem::Fault;

const LONGEST: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pattern {
    /// Without `./`, `..` or a directory's ending. The root is empty.
    path: RepoPath,
    shape: Shape,
    /// A single name that counts in any directory.
    anywhere: bool,
    optional: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Shape {
    /// A name given exactly. If it turns out to be a directory, it matches everything in it.
    Name,
    /// With the ending that it was written with.
    Directory(Cow<'static, str>),
    Glob(Arc<Glob>),
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Self, Fault> {
        Self::filled(&Template::literal(text), None)
    }

    /// Exactly this file or directory, whatever characters its name has.
    pub(crate) fn named(path: &RepoPath) -> Self {
        Self::of(path.as_bytes(), Shape::Name)
    }

    /// The values of `item` stay literal, whatever they hold.
    pub(crate) fn filled(template: &Template, item: Option<&RepoPath>) -> Result<Self, Fault> {
        let written = template.as_str();
        if written.len() > LONGEST || written.trim().is_empty() {
            return Err(Fault::new(
                "this is not a path",
                format!("a path has 1 to {LONGEST} bytes"),
            ));
        }
        let drive = written
            .get(1..3)
            .is_some_and(|rest| [":/", r":\"].contains(&rest));
        if written.starts_with('/') || written.starts_with("~/") || drive {
            return Err(Fault::new(
                format!("`{written}` is an absolute path"),
                "write it from the repository's root",
            ));
        }
        let ending = ["/**/*", "/**/", "/**", "/"]
            .into_iter()
            .find(|ending| written.ends_with(ending));
        let stem = &written[..written.len() - ending.map_or(0, str::len)];
        let wild = Glob::is_wild(stem.as_bytes());
        let text = template.fill_path(item, |value| {
            if wild {
                Glob::escape(value)
            } else {
                value.to_vec()
            }
        });
        let path = clean(&text[..text.len() - ending.map_or(0, str::len)]).ok_or_else(|| {
            Fault::new(
                format!("`{}` leaves the repository", text.as_bstr()),
                "write it from the repository's root",
            )
        })?;
        match ending {
            Some(_) if wild => Self::glob(&[&path, &b"/**"[..]].concat()),
            None if wild => Self::glob(&path),
            None if !path.is_empty() => Ok(Self::of(&path, Shape::Name)),
            _ => Ok(Self::of(
                &path,
                Shape::Directory(ending.unwrap_or("/").into()),
            )),
        }
    }

    fn glob(text: &[u8]) -> Result<Self, Fault> {
        let glob = Glob::new(text)
            .ok_or_else(|| Fault::new("these braces give too many choices", "use `*`"))?;
        Ok(Self::of(text, Shape::Glob(Arc::new(glob))))
    }

    fn of(path: &[u8], shape: Shape) -> Self {
        Self {
            path: RepoPath::new(path),
            shape,
            anywhere: false,
            optional: false,
        }
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        let takes = |path: &[u8]| match &self.shape {
            Shape::Glob(glob) => glob.matches(path) || path == self.path.as_bytes(),
            _ => is_within(path, self.path.as_bytes()),
        };
        takes(path.as_bytes()) || self.anywhere && path.as_bytes().split_str("/").any(takes)
    }

    /// Whether it matches `path` or a directory that holds it.
    pub(crate) fn reaches(&self, path: &RepoPath) -> bool {
        let Shape::Glob(glob) = &self.shape else {
            return self.matches(path);
        };
        let bytes = path.as_bytes();
        self.matches(path)
            || bytes
                .find_iter("/")
                .any(|slash| glob.matches(&bytes[..slash]))
    }

    /// The file, if this names one exactly.
    pub fn file(&self) -> Option<&RepoPath> {
        matches!(self.shape, Shape::Name).then_some(&self.path)
    }

    /// The file or directory, unless this is a glob.
    pub fn literal(&self) -> Option<&RepoPath> {
        (!matches!(self.shape, Shape::Glob(_))).then_some(&self.path)
    }

    pub(crate) fn into_directory(self) -> Self {
        if self.file().is_some() {
            Self {
                shape: Shape::Directory("/".into()),
                ..self
            }
        } else {
            self
        }
    }

    /// The same name or glob in any directory.
    pub(crate) fn at_any_depth(self) -> Self {
        Self {
            anywhere: true,
            ..self
        }
    }

    pub(crate) fn is_at_any_depth(&self) -> bool {
        self.anywhere
    }

    pub(crate) fn into_optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }

    /// The file, if this is an Output that names one exactly and is not marked optional.
    pub fn must_change(&self) -> Option<&RepoPath> {
        self.file().filter(|_| !self.optional)
    }

    fn as_deep_glob(&self) -> Self {
        let text = self.literal().map_or_else(
            || self.path.as_bytes().to_vec(),
            |name| Glob::escape(name.as_bytes()),
        );
        let end = if matches!(self.shape, Shape::Directory(_)) {
            "/**"
        } else {
            ""
        };
        let glob = Glob::new(&[b"**/", &text[..], end.as_bytes()].concat());
        glob.map_or(
            Self {
                anywhere: false,
                ..self.clone()
            },
            |glob| Self {
                shape: Shape::Glob(Arc::new(glob)),
                anywhere: false,
                ..self.clone()
            },
        )
    }

    /// What every match starts with.
    pub(crate) fn head(&self) -> Vec<u8> {
        match &self.shape {
            Shape::Glob(glob) => glob.head(),
            _ => self.path.as_bytes().to_vec(),
        }
    }

    pub(crate) fn ends_a_name_at(&self, at: usize) -> bool {
        self.path
            .as_bytes()
            .get(at)
            .is_none_or(|&byte| byte == b'/')
    }

    /// What every match's file name starts with or, `backwards`, ends with.
    pub(crate) fn name_edge(&self, backwards: bool) -> Vec<u8> {
        match &self.shape {
            Shape::Name if self.may_hold_files() => Vec::new(),
            Shape::Name if backwards => self.path.file_name().iter().rev().copied().collect(),
            Shape::Name => self.path.file_name().to_vec(),
            Shape::Directory(_) => Vec::new(),
            Shape::Glob(glob) => glob.name_edge(backwards),
        }
    }

    /// A name without an extension may be a directory yet to be made.
    pub(crate) fn may_hold_files(&self) -> bool {
        self.file()
            .is_none_or(|file| !file.file_name().contains(&b'.'))
    }

    pub(crate) fn is_spelled_like(&self, other: &Self) -> bool {
        self.path == other.path
    }

    /// Whether some file could match both.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        match (&self.shape, &other.shape) {
            _ if self.anywhere => self.as_deep_glob().overlaps(other),
            _ if other.anywhere => other.overlaps(self),
            (Shape::Name, Shape::Glob(_)) => {
                other.matches(&self.path) || self.may_hold_files() && self.matches(&other.path)
            }
            (Shape::Glob(_), Shape::Name) => other.overlaps(self),
            (Shape::Glob(a), Shape::Glob(b)) => a.overlaps(b),
            (Shape::Glob(glob), _) => glob.overlaps(&Glob::inside(other.path.as_bytes())),
            (_, Shape::Glob(_)) => other.overlaps(self),
            _ => self.matches(&other.path) || other.matches(&self.path),
        }
    }

    /// Whether this matches everything that `other` does. It may miss that for two different globs.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self == other || self.literal().is_some() && self.matches(&other.path)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
            && std::mem::discriminant(&self.shape) == std::mem::discriminant(&other.shape)
    }
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.hash(state);
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Directory(ending) if self.path.as_bytes().is_empty() => write!(f, ".{ending}"),
            Shape::Directory(ending) => write!(f, "{}{ending}", self.path),
            _ => self.path.fmt(f),
        }
    }
}
