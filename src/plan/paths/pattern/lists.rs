//! Patterns with exceptions.

use serde::{Deserialize, Serialize};

use super::{Pattern, is_bare_glob, with_slashes};
use crate::model::RepoPath;
use crate::plan::problem::{Fault, Problems};
use crate::plan::source::At;

/// A Forbidden Zone.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

    pub(in crate::plan) fn excludes(&self, path: &RepoPath) -> bool {
        self.excluded.iter().any(|pattern| pattern.reaches(path))
    }

    pub(in crate::plan) fn covers(&self, other: &Pattern) -> bool {
        match other.file() {
            Some(file) => self.matches(file),
            None => {
                self.excluded.is_empty()
                    && self.included.iter().any(|pattern| pattern.covers(other))
            }
        }
    }

    pub(in crate::plan) fn read(list: &[At<String>], problems: &mut Problems) -> Self {
        let mut patterns = Self::default();
        for text in list {
            problems.take(&text.place, patterns.push(&text.value));
        }
        patterns
    }

    fn push(&mut self, written: &str) -> Result<(), Fault> {
        let text = with_slashes(written);
        match text.strip_prefix('!') {
            Some(glob) if is_bare_glob(glob) => {
                self.excluded.push(Pattern::new(glob)?.at_any_depth())
            }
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
        list.iter()
            .try_for_each(|text| patterns.push(text))
            .map_err(|fault| fault.message)?;
        Ok(patterns)
    }
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Self {
        patterns.written
    }
}
