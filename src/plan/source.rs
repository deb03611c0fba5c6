//! The user's files, and places in them.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;

/// A file's text, without a BOM and with `\n` for each line ending.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// The canonical path, if it was read from a file.
    pub path: Option<PathBuf>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            text: Self::normalize(text),
            path: None,
        })
    }

    pub fn normalize(text: &str) -> String {
        let text = text.trim_start_matches('\u{feff}');
        text.replace("\r\n", "\n").replace('\r', "\n")
    }

    pub fn read(path: &Path, limit: ByteSize) -> io::Result<Arc<Self>> {
        // Opening a named pipe would wait for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?
            .take(limit.as_u64() + 1)
            .read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit.as_u64() {
            return Err(io::Error::other(format!(
                "it is larger than the ceiling of {limit}"
            )));
        }
        let text = String::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'));
        let text =
            text.ok_or_else(|| io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
        let here = std::env::current_dir().unwrap_or_default();
        let name = path.strip_prefix(here).unwrap_or(path);
        Ok(Arc::new(Self {
            name: name.to_string_lossy().into_owned(),
            text: Self::normalize(&text),
            path: path.canonicalize().ok(),
        }))
    }

    pub fn at(self: &Arc<Self>, span: Range<usize>) -> Place {
        Place {
            source: Arc::clone(self),
            span,
        }
    }
}

/// A text file of at most `limit`, in the form of [`Source::text`].
pub fn read_text(path: &Path, limit: ByteSize) -> io::Result<String> {
    Ok(Source::read(path, limit)?.text.clone())
}

#[derive(Clone)]
pub struct Place {
    pub source: Arc<Source>,
    pub span: Range<usize>,
}

impl Place {
    pub fn holding<T>(&self, value: T) -> At<T> {
        At {
            value,
            place: self.clone(),
        }
    }

    pub fn line(&self) -> usize {
        1 + self
            .source
            .text
            .bytes()
            .take(self.span.start)
            .filter(|&byte| byte == b'\n')
            .count()
    }

    /// The place of `part`, if it stands here as written; else all of this place.
    pub fn narrowed_to(&self, part: &str) -> Self {
        match self
            .source
            .text
            .get(self.span.clone())
            .and_then(|text| text.find(part))
        {
            Some(at) => self
                .source
                .at(self.span.start + at..self.span.start + at + part.len()),
            None => self.clone(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.name, self.line())
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A value and where the user wrote it.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub value: T,
    pub place: Place,
}
