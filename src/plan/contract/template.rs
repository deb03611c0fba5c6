//! Text with `{{item}}`, `{{dir}}`, `{{name}}` and `{{stem}}` in it. Other braces are text.

use std::ops::Range;

use bstr::ByteSlice;

use crate::model::RepoPath;
use crate::shell::Quoting;

#[derive(Clone, Debug, Default)]
pub struct Template {
    text: String,
    pub holes: Vec<Hole>,
}

#[derive(Clone, Debug)]
pub struct Hole {
    pub span: Range<usize>,
    pub placeholder: Placeholder,
    /// How the shell reads this position, if it is in a command.
    pub quoting: Option<Quoting>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placeholder {
    Item,
    Dir,
    Name,
    Stem,
}

impl Placeholder {
    pub const NAMED: [(&str, Self); 4] = [
        ("item", Self::Item),
        ("dir", Self::Dir),
        ("name", Self::Name),
        ("stem", Self::Stem),
    ];

    pub fn named(word: &str) -> Option<Self> {
        let found = Self::NAMED.into_iter().find(|(name, _)| *name == word);
        found.map(|(_, placeholder)| placeholder)
    }

    /// Whether `{{word}}` was likely meant as a placeholder, and not as text in some template language.
    pub fn is_likely_typo(word: &str) -> bool {
        let parts = ["item", "dir", "stem", "file", "path", "folder", "basename"];
        let lower = word.to_lowercase();
        Self::NAMED.iter().all(|(name, _)| *name != word)
            && (parts
                .iter()
                .any(|part| lower.starts_with(part) || lower.ends_with(&format!("_{part}")))
                || lower == "ext"
                || Self::NAMED
                    .iter()
                    .any(|(name, _)| strsim::osa_distance(name, &lower) <= 1))
    }

    pub fn of(self, item: &RepoPath) -> &[u8] {
        let name = item.file_name();
        match self {
            Self::Item => item.as_bytes(),
            Self::Dir => item
                .as_bytes()
                .rsplit_once_str("/")
                .map_or(b".", |(dir, _)| dir),
            Self::Name => name,
            Self::Stem => name
                .rfind_byte(b'.')
                .filter(|&dot| dot > 0)
                .map_or(name, |dot| &name[..dot]),
        }
    }
}

impl Template {
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        let hole = |(span, word): (Range<usize>, &str)| {
            let placeholder = Placeholder::named(word)?;
            Some(Hole {
                span,
                placeholder,
                quoting: None,
            })
        };
        let holes = braced_words(&text).filter_map(hole).collect();
        Self { text, holes }
    }

    /// Outside a `for_each` nothing is filled in.
    pub fn literal(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            holes: Vec::new(),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Fills in the placeholders, and quotes those that are in a command.
    pub fn fill(&self, item: Option<&RepoPath>) -> String {
        if self.holes.is_empty() {
            return self.text.clone();
        }
        let filled = self.fill_with(item, |hole, value| match hole.quoting {
            Some(quoting) => quoting
                .quote(
                    value,
                    matches!(hole.placeholder, Placeholder::Item | Placeholder::Dir),
                )
                .into(),
            None => RepoPath::new(value).to_string().into(),
        });
        String::from_utf8_lossy(&filled).into_owned()
    }

    pub fn fill_path(&self, item: Option<&RepoPath>, escape: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
        self.fill_with(item, |_, value| escape(value))
    }

    fn fill_with(
        &self,
        item: Option<&RepoPath>,
        write: impl Fn(&Hole, &[u8]) -> Vec<u8>,
    ) -> Vec<u8> {
        let text = self.text.as_bytes();
        let mut filled = Vec::with_capacity(text.len() + 64);
        let mut from = 0;
        for (hole, item) in self.holes.iter().zip(item.into_iter().cycle()) {
            filled.extend(&text[from..hole.span.start]);
            filled.extend(write(hole, hole.placeholder.of(item)));
            from = hole.span.end;
        }
        filled.extend(&text[from..]);
        filled
    }

    /// Gives the holes within `span` the quoting that they have in `command`, which is written there.
    pub fn quote_like(&mut self, span: Range<usize>, command: &Self) {
        let from = |at: usize| self.holes.partition_point(|hole| hole.span.start < at);
        let within = from(span.start)..from(span.end);
        // The command may have more at its start: the `cd` of an earlier line.
        let models = &command.holes[command.holes.len().saturating_sub(within.len())..];
        self.holes[within]
            .iter_mut()
            .zip(models)
            .for_each(|(hole, model)| hole.quoting = model.quoting);
    }
}

/// Each `{{word}}` or `{{ word }}`.
pub fn braced_words(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices('{').filter_map(|(start, _)| {
        let inside = text[start..].strip_prefix("{{")?;
        let length = inside.find(|c: char| !c.is_ascii_alphabetic() && c != ' ' && c != '_')?;
        inside[length..]
            .starts_with("}}")
            .then(|| (start..start + length + 4, inside[..length].trim()))
    })
}
