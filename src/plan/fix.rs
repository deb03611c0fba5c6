//! The rewrites that `fanout check --fix` makes.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::source::{Place, Source};

/// The one right rewrite for an error.
#[derive(Clone, Debug)]
pub struct Fix {
    pub place: Place,
    pub replacement: String,
}

impl Fix {
    /// Nothing unless `old` is written exactly once at `place`.
    pub fn replace(place: &Place, old: &str, new: &str) -> Option<Self> {
        let text = place.source.text.get(place.span.clone())?;
        (text.matches(old).count() == 1 && old != new).then(|| Self {
            place: place.narrowed_to(old),
            replacement: new.to_owned(),
        })
    }
}

/// Rewrites the files, and returns the fixes that were made. Of two that overlap, the second is left out.
pub(super) fn apply<'a>(fixes: impl Iterator<Item = &'a Fix>) -> io::Result<Vec<Fix>> {
    let mut by_file: BTreeMap<&PathBuf, Vec<Fix>> = BTreeMap::new();
    for fix in fixes {
        if let Some(path) = &fix.place.source.path {
            by_file.entry(path).or_default().push(fix.clone());
        }
    }
    let mut made = Vec::new();
    for (path, mut fixes) in by_file {
        fixes.sort_by_key(|fix| fix.place.span.start);
        fixes.dedup_by(|second, first| second.place.span.start < first.place.span.end);
        rewrite(path, &fixes).map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", path.display()))
        })?;
        made.extend(fixes);
    }
    Ok(made)
}

/// Keeps the file's byte order mark, line endings and permissions.
fn rewrite(path: &Path, fixes: &[Fix]) -> io::Result<()> {
    let original = fs::read_to_string(path)?;
    let mut text = Source::normalize(&original);
    for fix in fixes.iter().rev() {
        if fix.place.source.text != Source::normalize(&original) {
            return Err(io::Error::other("it has changed since it was read"));
        }
        text.replace_range(fix.place.span.clone(), &fix.replacement);
    }
    if let Some(ending) = ["\r\n", "\r"].iter().find(|it| original.contains(**it)) {
        text = text.replace('\n', ending);
    }
    if original.starts_with('\u{feff}') {
        text.insert(0, '\u{feff}');
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    file.as_file()
        .set_permissions(fs::metadata(path)?.permissions())?;
    file.persist(path)?;
    Ok(())
}
