//! A path as a plan writes it: a file, a directory or a glob.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::glob::Glob;
use super::problem::{Fault, Problems};
use super::source::At;
use super::template::Template;
use crate::model::RepoPath;

const LONGEST: usize = 4096;

#[derive(Clone, Debug)]
pub struct Pattern {
    /// Without `./`, `..` or a directory's ending. The root is empty.
    path: RepoPath,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    /// A name given exactly. Should it turn out to be a directory, it takes all that is in it.
    Name,
    /// With the ending that it was written with.
    Directory(&'static str),
    Glob(Arc<Glob>),
}

impl Pattern {
    pub(super) fn new(text: &str) -> Result<Self, Fault> {
        Self::filled(&Template::literal(text), None)
    }

    /// The values of `item` stay literal, whatever they hold.
    pub(super) fn filled(template: &Template, item: Option<&RepoPath>) -> Result<Self, Fault> {
        let written = template.as_str();
        if written.len() > LONGEST || written.trim().is_empty() {
            return Err(Fault::new("this is not a path", format!("a path has 1 to {LONGEST} bytes")));
        }
        let drive = written.get(1..3).is_some_and(|rest| [":/", r":\"].contains(&rest));
        if written.starts_with('/') || written.starts_with("~/") || drive {
            return Err(Fault::new(
                format!("`{written}` is an absolute path"),
                "write it from the repository's root",
            ));
        }
        let ending = ["/**/*", "/**/", "/**", "/"].into_iter().find(|ending| written.ends_with(ending));
        let stem = &written[..written.len() - ending.map_or(0, str::len)];
        let wild = Glob::is_wild(stem.as_bytes());
        let text = template.fill_path(item, |value| if wild { Glob::escape(value) } else { value.to_vec() });
        let path = clean(&text[..text.len() - ending.map_or(0, str::len)]).ok_or_else(|| {
            Fault::new(
                format!("`{}` leaves the repository", text.as_bstr()),
                "write it from the repository's root",
            )
        })?;
        match ending {
            Some(_) if wild => Self::glob(&[&path, &b"/**"[..]].concat()),
            None if wild => Self::glob(&path),
            None if !path.is_empty() => Ok(Self { path: RepoPath::new(path), shape: Shape::Name }),
            _ => Ok(Self { path: RepoPath::new(path), shape: Shape::Directory(ending.unwrap_or("/")) }),
        }
    }

    fn glob(text: &[u8]) -> Result<Self, Fault> {
        let glob =
            Glob::new(text).ok_or_else(|| Fault::new("these braces give too many choices", "use `*`"))?;
        Ok(Self { path: RepoPath::new(text), shape: Shape::Glob(Arc::new(glob)) })
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        match &self.shape {
            Shape::Glob(glob) => glob.matches(path.as_bytes()) || *path == self.path,
            _ => is_within(path.as_bytes(), self.path.as_bytes()),
        }
    }

    /// Whether it matches `path` or a directory that holds it.
    pub(super) fn reaches(&self, path: &RepoPath) -> bool {
        let Shape::Glob(glob) = &self.shape else { return self.matches(path) };
        let bytes = path.as_bytes();
        self.matches(path) || bytes.find_iter("/").any(|slash| glob.matches(&bytes[..slash]))
    }

    /// The file, if this names one exactly.
    pub fn file(&self) -> Option<&RepoPath> {
        matches!(self.shape, Shape::Name).then_some(&self.path)
    }

    /// The file or directory, unless this is a glob.
    pub fn literal(&self) -> Option<&RepoPath> {
        (!matches!(self.shape, Shape::Glob(_))).then_some(&self.path)
    }

    pub(super) fn into_directory(self) -> Self {
        if self.file().is_some() { Self { shape: Shape::Directory("/"), ..self } } else { self }
    }

    /// The same name or glob in any directory.
    pub(super) fn at_any_depth(self) -> Self {
        self.as_glob_after(b"**/")
    }

    /// The same file as a glob, which allows a change and demands none.
    pub(super) fn into_optional(self) -> Self {
        if self.file().is_some() { self.as_glob_after(b"") } else { self }
    }

    fn as_glob_after(&self, start: &[u8]) -> Self {
        let text = self
            .literal()
            .map_or_else(|| self.path.as_bytes().to_vec(), |name| Glob::escape(name.as_bytes()));
        let end = if matches!(self.shape, Shape::Directory(_)) { "/**" } else { "" };
        let glob = Glob::new(&[start, &text, end.as_bytes()].concat());
        glob.map_or(self.clone(), |glob| Self { shape: Shape::Glob(Arc::new(glob)), ..self.clone() })
    }

    /// What every match starts with.
    pub(super) fn head(&self) -> Vec<u8> {
        match &self.shape {
            Shape::Glob(glob) => glob.head(),
            _ => self.path.as_bytes().to_vec(),
        }
    }

    pub(super) fn ends_a_name_at(&self, at: usize) -> bool {
        self.path.as_bytes().get(at).is_none_or(|&byte| byte == b'/')
    }

    /// What every match's file name starts with or, `backwards`, ends with.
    pub(super) fn name_edge(&self, backwards: bool) -> Vec<u8> {
        match &self.shape {
            Shape::Name if self.may_hold_files() => Vec::new(),
            Shape::Name if backwards => self.path.file_name().iter().rev().copied().collect(),
            Shape::Name => self.path.file_name().to_vec(),
            Shape::Directory(_) => Vec::new(),
            Shape::Glob(glob) => glob.name_edge(backwards),
        }
    }

    /// A name without an extension may be a directory yet to be made.
    pub(super) fn may_hold_files(&self) -> bool {
        self.file().is_none_or(|file| !file.file_name().contains(&b'.'))
    }

    pub(super) fn is_spelt_like(&self, other: &Self) -> bool {
        self.path == other.path
    }

    /// Whether some file could match both.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        match (&self.shape, &other.shape) {
            (Shape::Name, Shape::Glob(_)) => {
                other.matches(&self.path) || self.may_hold_files() && self.matches(&other.path)
            }
            (Shape::Glob(_), Shape::Name) => other.overlaps(self),
            (Shape::Glob(a), Shape::Glob(b)) => a.meets(b),
            (Shape::Glob(glob), _) => glob.meets(&Glob::inside(other.path.as_bytes())),
            (_, Shape::Glob(_)) => other.overlaps(self),
            _ => self.matches(&other.path) || other.matches(&self.path),
        }
    }

    /// Whether this plainly takes in all that `other` matches.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self == other || self.literal().is_some() && self.matches(&other.path)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && std::mem::discriminant(&self.shape) == std::mem::discriminant(&other.shape)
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
        match self.shape {
            Shape::Directory(ending) if self.path.as_bytes().is_empty() => write!(f, ".{ending}"),
            Shape::Directory(ending) => write!(f, "{}{ending}", self.path),
            _ => self.path.fmt(f),
        }
    }
}

/// A Forbidden Zone.
#[derive(Clone, Debug)]
pub struct Zone {
    pub pattern: Pattern,
    pub except: Vec<Pattern>,
}

impl Zone {
    pub fn matches(&self, path: &RepoPath) -> bool {
        self.pattern.reaches(path) && !self.except.iter().any(|hole| hole.matches(path))
    }
}

/// A list of paths and globs, in which a leading `!` excludes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Patterns {
    written: Vec<String>,
    included: Vec<Pattern>,
    excluded: Vec<Pattern>,
}

impl Patterns {
    pub fn matches(&self, path: &RepoPath) -> bool {
        self.included.iter().any(|pattern| pattern.matches(path)) && !self.excludes(path)
    }

    pub(super) fn excludes(&self, path: &RepoPath) -> bool {
        self.excluded.iter().any(|pattern| pattern.reaches(path))
    }

    pub(super) fn covers(&self, other: &Pattern) -> bool {
        match other.file() {
            Some(file) => self.matches(file),
            None => self.excluded.is_empty() && self.included.iter().any(|pattern| pattern.covers(other)),
        }
    }

    pub(super) fn read(list: &[At<String>], problems: &mut Problems) -> Self {
        let mut patterns = Self::default();
        for text in list {
            problems.take(&text.place, patterns.push(&text.value));
        }
        patterns
    }

    fn push(&mut self, written: &str) -> Result<(), Fault> {
        let text = with_slashes(written);
        match text.strip_prefix('!') {
            Some(glob) if is_bare_glob(glob) => self.excluded.push(Pattern::new(glob)?.at_any_depth()),
            Some(path) => self.excluded.push(Pattern::new(path)?),
            None => self.included.push(Pattern::new(&text)?),
        }
        self.written.push(written.to_owned());
        Ok(())
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = String;

    fn try_from(list: Vec<String>) -> Result<Self, String> {
        let mut patterns = Self::default();
        list.iter().try_for_each(|text| patterns.push(text)).map_err(|fault| fault.message)?;
        Ok(patterns)
    }
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Self {
        patterns.written
    }
}

/// A file or directory, where no glob will do.
pub fn exact(text: &str) -> Result<RepoPath, Fault> {
    let path =
        Pattern::new(&with_slashes(text))?.literal().filter(|path| !path.as_bytes().is_empty()).cloned();
    path.ok_or_else(|| Fault::new(format!("`{text}` is not one file or directory"), "list each by its name"))
}

/// Like `*.snap`, which people mean at any depth when they rule it out.
pub fn is_bare_glob(text: &str) -> bool {
    text.contains('*') && !text.contains('/')
}

/// `text` with Windows' separators turned round, and without Markdown's escapes.
pub fn with_slashes(text: &str) -> String {
    let text = text.trim();
    if !text.contains('\\') {
        return text.to_owned();
    }
    let escapes = |next: char| {
        next == '_' || (text.contains('/') || text.starts_with('\\')) && next.is_ascii_punctuation()
    };
    let turned = |(at, c): (usize, char)| match c {
        '\\' => (!text[at + 1..].starts_with(escapes)).then_some('/'),
        c => Some(c),
    };
    text.char_indices().filter_map(turned).collect()
}

pub fn is_within(path: &[u8], dir: &[u8]) -> bool {
    dir.is_empty() || path.strip_prefix(dir).is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/"))
}

/// Without `.`, `..` and doubled slashes. Nothing if it climbs out of the root.
pub fn clean(path: &[u8]) -> Option<Vec<u8>> {
    let mut clean = Vec::with_capacity(path.len());
    for name in path.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if clean.is_empty() => return None,
            b".." => clean.truncate(clean.rfind_byte(b'/').unwrap_or(0)),
            name => {
                clean.extend((!clean.is_empty()).then_some(b'/'));
                clean.extend(name);
            }
        }
    }
    Some(clean)
}
