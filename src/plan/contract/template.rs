//! Text with `{{item}}`, `{{dir}}`, `{{name}}`, `{{stem}}` and `{{items}}` in it. Other braces are text.

use std::ops::Range;
use std::slice;

use bstr::ByteSlice;
use indexmap::IndexSet;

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
    /// All the items of a group.
    Items,
}

impl Placeholder {
    pub const NAMED: [(&str, Self); 5] = [
        ("item", Self::Item),
        ("dir", Self::Dir),
        ("name", Self::Name),
        ("stem", Self::Stem),
        ("items", Self::Items),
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
            Self::Item | Self::Items => item.as_bytes(),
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

impl Hole {
    /// Several values are words in a command, and a list in text.
    fn fill(&self, items: &[RepoPath]) -> String {
        let is_path = !matches!(self.placeholder, Placeholder::Name | Placeholder::Stem);
        let values: IndexSet<_> = items.iter().map(|item| self.placeholder.of(item)).collect();
        let written = values.into_iter().map(|value| match self.quoting {
            Some(quoting) => quoting.quote(value, is_path),
            None => RepoPath::new(value).to_string(),
        });
        let separator = if self.quoting.is_some() { " " } else { ", " };
        written.collect::<Vec<_>>().join(separator)
    }

    /// The items that it stands for: `one`, or `all` for `{{items}}`.
    pub fn items<'a>(&self, one: &'a [RepoPath], all: &'a [RepoPath]) -> &'a [RepoPath] {
        if self.placeholder == Placeholder::Items {
            all
        } else {
            one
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

    /// Whether it has a placeholder for one item, and so is repeated for each item of a group.
    pub fn is_for_one_item(&self) -> bool {
        self.holes
            .iter()
            .any(|hole| hole.placeholder != Placeholder::Items)
    }

    /// Whether it differs for two items of one directory.
    pub fn has_the_items_name(&self) -> bool {
        self.holes
            .iter()
            .any(|hole| hole.placeholder != Placeholder::Dir)
    }

    /// Fills in the placeholders with all of `items`, and quotes those that are in a command.
    pub fn fill(&self, items: &[RepoPath]) -> String {
        self.fill_for(items, items)
    }

    /// Fills in `{{items}}` with `all`, and the other placeholders with `one`.
    pub fn fill_for(&self, one: &[RepoPath], all: &[RepoPath]) -> String {
        self.fill_part(0..self.text.len(), one, all)
    }

    /// Like [`Self::fill`], but repeats the lines of each of `entries` for every item that changes them.
    pub fn fill_entries(&self, entries: &[Range<usize>], items: &[RepoPath]) -> String {
        if items.len() <= 1 {
            return self.fill(items);
        }
        let mut filled = String::new();
        let mut from = 0;
        for lines in entries.iter().filter_map(|entry| self.lines_of(entry)) {
            if lines.start < from {
                continue;
            }
            filled += &self.fill_part(from..lines.start, items, items);
            let copy = |item| self.fill_part(lines.clone(), slice::from_ref(item), items);
            let copies: IndexSet<_> = items.iter().map(copy).collect();
            filled += &Vec::from_iter(copies).join("\n");
            from = lines.end;
        }
        filled + &self.fill_part(from..self.text.len(), items, items)
    }

    /// The whole lines that `span` touches, without the last line break.
    fn lines_of(&self, span: &Range<usize>) -> Option<Range<usize>> {
        let text = self.text.get(..span.end.min(self.text.len()))?.trim_end();
        let start = text.get(..span.start)?.rfind('\n').map_or(0, |at| at + 1);
        let rest = self.text[text.len()..].split('\n').next()?;
        Some(start..text.len() + rest.len())
    }

    fn fill_part(&self, part: Range<usize>, one: &[RepoPath], all: &[RepoPath]) -> String {
        let mut filled = String::with_capacity(part.len());
        let mut from = part.start;
        let holes = self.holes.iter().filter(|_| !all.is_empty());
        for hole in holes.filter(|hole| part.contains(&hole.span.start)) {
            filled += &self.text[from..hole.span.start];
            filled += &hole.fill(hole.items(one, all));
            from = hole.span.end;
        }
        filled + &self.text[from..part.end]
    }

    pub fn fill_path(&self, item: Option<&RepoPath>, escape: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
        let text = self.text.as_bytes();
        let mut filled = Vec::with_capacity(text.len() + 64);
        let mut from = 0;
        for (hole, item) in self.holes.iter().zip(item.into_iter().cycle()) {
            filled.extend(&text[from..hole.span.start]);
            filled.extend(escape(hole.placeholder.of(item)));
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
