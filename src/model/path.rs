use std::borrow::Borrow;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

/// A path from the repository's root, as git stores it: bytes, with `/` between the parts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Wire", into = "Wire")]
pub struct RepoPath(Arc<[u8]>);

impl RepoPath {
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn file_name(&self) -> &[u8] {
        self.0
            .rsplit_once_str("/")
            .map_or(&self.0, |(_, name)| name)
    }

    pub fn join(&self, rest: impl AsRef<[u8]>) -> Self {
        Self::new([self.as_bytes(), rest.as_ref()].join(&b'/'))
    }

    /// The directories above this path, nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// The directory that holds this path, unless that is the root.
    pub fn parent(&self) -> Option<Self> {
        self.0.rsplit_once_str("/").map(|(dir, _)| Self::new(dir))
    }
}

/// One printable line: control characters and bytes that are not UTF-8 are escaped.
impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.to_str() {
            Ok(text) if !text.contains(char::is_control) => f.pad(text),
            _ => write!(f, "{:?}", self.0.as_bstr()),
        }
    }
}

impl Borrow<[u8]> for RepoPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

/// JSON has no byte strings, so a name that is not UTF-8 travels as a list of numbers.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Wire {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Wire> for RepoPath {
    fn from(wire: Wire) -> Self {
        match wire {
            Wire::Text(text) => Self::new(text),
            Wire::Bytes(bytes) => Self::new(bytes),
        }
    }
}

impl From<RepoPath> for Wire {
    fn from(path: RepoPath) -> Self {
        String::from_utf8(path.0.to_vec())
            .map_or_else(|bad| Self::Bytes(bad.into_bytes()), Self::Text)
    }
}
