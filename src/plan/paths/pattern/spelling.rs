//! The ways in which people spell one path.

use bstr::ByteSlice;

use super::Pattern;
use crate::model::RepoPath;
use crate::plan::problem::Fault;

/// A file or directory, for keys that take no glob.
pub fn exact(text: &str) -> Result<RepoPath, Fault> {
    let path = Pattern::new(&with_slashes(text))?
        .literal()
        .filter(|path| !path.as_bytes().is_empty())
        .cloned();
    path.ok_or_else(|| {
        Fault::new(
            format!("`{text}` is not one file or directory"),
            "list each by its name",
        )
    })
}

/// Like `*.snap`, which people mean at any depth when they rule it out.
pub fn is_bare_glob(text: &str) -> bool {
    text.contains('*') && !text.contains('/')
}

/// `text` with `/` for Windows' separators, and without Markdown's escapes.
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
    dir.is_empty()
        || path
            .strip_prefix(dir)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/"))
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
