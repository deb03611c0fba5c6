//! Finds the paths in one entry of Inputs, Outputs or Forbidden Zones.
//!
//! Every path counts, except those in a note. A note is what follows a path in parentheses, or after
//! a colon, a dash or the end of a table cell.

use super::Field;
use super::text::{Phrase, code_span, is_one_of, says_none};
use crate::plan::paths::pattern::{Pattern, clean, with_slashes};
use crate::plan::project::Listing;

/// In a sentence, a name that does not exist yet is a path only with one of these extensions.
const EXTENSIONS: &str = "md mdx rst txt json jsonc yaml yml toml ini cfg conf xml csv sql lock mod \
    sum gradle properties proto graphql html css scss js mjs cjs jsx ts mts tsx vue svelte py pyi rb \
    php go rs java kt scala swift dart c h cc cpp hpp cs sh tf";
const NOTE_MARKS: [&str; 9] = [":", "：", "-", "--", "–", "—", "|", "#", "//"];
const WIDE_PUNCTUATION: &str = "，、。；：（）→—";

#[derive(Debug, Default)]
pub struct PathEntry {
    pub paths: Vec<Mention>,
    /// The paths in its notes, which have no role.
    pub noted: Vec<Mention>,
}

#[derive(Debug, Default)]
pub struct Mention {
    pub path: String,
    /// As it is written, with any backticks.
    pub written: String,
    /// Written as `!path`.
    pub is_exception: bool,
    /// The words between the previous path, or the start of the entry, and this one.
    pub before: String,
    /// Its note, and the words after it if it is the last path.
    pub after: String,
}

/// A fixed note that says whether an Output has to change.
#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    MustChange,
    Optional,
}

impl PathEntry {
    /// The marker of the path at `index`. A list of paths shares the note that follows it.
    pub fn marker(&self, index: usize) -> Option<Marker> {
        let note = self.note(index).trim_start().strip_prefix('(')?;
        let marker = note.split([')', ';', ',']).next()?.to_lowercase();
        match marker.as_str() {
            "must change" => Some(Marker::MustChange),
            "optional" | "if needed" => Some(Marker::Optional),
            _ => None,
        }
    }

    /// Adds `text`, which is read as `nested`, to the note of the last path.
    pub fn add_note(&mut self, text: &str, nested: Self) {
        if let Some(last) = self.paths.last_mut() {
            last.after.extend(["; ", text]);
        }
        self.noted
            .extend(nested.paths.into_iter().chain(nested.noted));
    }

    pub fn note(&self, index: usize) -> &str {
        let mut notes = self.paths[index..].iter().map(|path| path.after.as_str());
        notes.find(|note| !note.is_empty()).unwrap_or_default()
    }
}

pub struct PathReader<'a> {
    pub listing: &'a Listing<'a>,
    pub field: Field,
    /// A TOML string that is one word is always a path.
    pub is_toml: bool,
}

impl PathReader<'_> {
    /// `text` is undecorated.
    pub fn read(&self, text: &str) -> PathEntry {
        let mut entry = PathEntry::default();
        if says_none(text) && !self.exists(text) {
            return entry;
        }
        let tokens = self.tokens(text);
        let mut words = String::new();
        let mut open_parentheses = 0_usize;
        let mut note_runs_to_end = false;
        for (index, token) in tokens.iter().enumerate() {
            let bare = token.trim();
            if !entry.paths.is_empty() {
                open_parentheses += usize::from(["(", "（"].contains(&bare));
                note_runs_to_end |= open_parentheses == 0 && NOTE_MARKS.contains(&bare);
            }
            let is_in_note = note_runs_to_end || open_parentheses > 0;
            if [")", "）"].contains(&bare) {
                open_parentheses = open_parentheses.saturating_sub(1);
            }
            let stands_alone = index == 0 && tokens.get(1).is_none_or(|next| ends_a_name(next));
            match (self.mention(bare, stands_alone), entry.paths.last_mut()) {
                (mention, Some(last)) if is_in_note => {
                    last.after.extend([&std::mem::take(&mut words), *token]);
                    entry.noted.extend(mention);
                }
                (Some(mention), _) => entry.paths.push(Mention {
                    before: std::mem::take(&mut words),
                    ..mention
                }),
                (None, _) => words.push_str(token),
            }
        }
        if let Some(last) = entry.paths.last_mut() {
            last.after.push_str(&words);
        }
        entry
    }

    pub fn exists(&self, path: &str) -> bool {
        clean(path.as_bytes()).is_some_and(|path| !path.is_empty() && self.listing.has(&path))
    }

    pub fn is_directory_or_glob(&self, path: &str) -> bool {
        Pattern::new(path).is_ok_and(|pattern| {
            pattern
                .file()
                .is_none_or(|file| self.listing.has_directory(file.as_bytes()))
        })
    }

    /// Code spans, words and punctuation marks, each with the space before it.
    fn tokens<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let mut tokens = Vec::new();
        let mut rest = text.trim();
        // The name of a file that exists may hold spaces.
        let name = rest.split(" (").next().unwrap_or(rest);
        if name.contains(' ') && self.exists(name) {
            tokens.push(name);
            rest = &rest[name.len()..];
        }
        while let Some(first) = rest.trim_start().chars().next() {
            let word = rest.trim_start();
            let length = match code_span(word) {
                Some((_, length)) => length,
                None => self.word_length(word).max(first.len_utf8()),
            };
            let (token, after) = rest.split_at(rest.len() - word.len() + length);
            tokens.push(token);
            rest = after;
        }
        tokens
    }

    /// Zero if `text` starts with a punctuation mark.
    fn word_length(&self, text: &str) -> usize {
        let mut in_braces = false;
        let ends_word = |(at, c): &(usize, char)| {
            in_braces = (in_braces || *c == '{' && text[*at..].contains('}')) && *c != '}';
            let opens_note = *c == '(' && !text[..*at].ends_with('/');
            let is_mark = "`|\"“”".contains(*c) || WIDE_PUNCTUATION.contains(*c);
            !in_braces && (c.is_whitespace() || is_mark || opens_note)
        };
        let end = text.char_indices().find(ends_word);
        let word = &text[..end.map_or(text.len(), |(at, _)| at)];
        let word = word.trim_end_matches(['.', ',', ';', ':', ')']);
        if word.is_ascii() || !self.is_path_in_sentence(word) {
            return word.len();
        }
        let is_ascii = word.starts_with(|c: char| c.is_ascii());
        word.find(|c: char| c.is_ascii() != is_ascii)
            .unwrap_or(word.len())
    }

    /// Whether `word` is a path and Chinese words, which are written with no space between them.
    fn is_path_in_sentence(&self, word: &str) -> bool {
        let mut pieces = word.split(|c: char| !c.is_ascii());
        let first = pieces.clone().next().unwrap_or_default();
        let ends_like_a_path = extension(word).is_some() || word.ends_with(['/', '*']);
        let names_a_file = pieces.clone().skip(1).any(|piece| self.exists(piece));
        let is_one_path =
            !names_a_file && first.contains('/') && extension(first).is_none() && ends_like_a_path;
        let is_path = |piece: &str| {
            piece.starts_with("*.") || piece.contains(['/', '.']) && self.starts_in_repo(piece)
        };
        !is_one_path && !self.is_non_ascii_path(word) && pieces.any(is_path)
    }

    pub fn starts_in_repo(&self, path: &str) -> bool {
        self.exists(path.split('/').next().unwrap_or(path))
    }

    /// Whether `word` exists, or lies in a directory whose name is not ASCII.
    fn is_non_ascii_path(&self, word: &str) -> bool {
        self.exists(word) || !word.starts_with(|c: char| c.is_ascii()) && self.starts_in_repo(word)
    }

    fn mention(&self, token: &str, stands_alone: bool) -> Option<Mention> {
        static LINES_OR_SYMBOL: Phrase = Phrase::new(r"(:L?[0-9][-–:,L0-9]*|#L[-L0-9]+|::\S+)$");
        let code = code_span(token).map(|(code, _)| code);
        let text = code.unwrap_or(token);
        let is_exception = text.starts_with('!');
        let mut path = with_slashes(text.trim_start_matches('!'));
        if path.contains([':', '#']) && !self.exists(&path) {
            path = LINES_OR_SYMBOL.replace_all(&path, "").into_owned();
        }
        if path.strip_prefix('@').is_some_and(|rest| self.exists(rest)) {
            path.remove(0);
        }
        let is_path = if stands_alone || is_exception {
            self.is_path_alone(&path, code.is_some() || is_exception)
        } else {
            self.is_path_among_words(&path, code.is_some())
        };
        is_path.then(|| Mention {
            path,
            written: token.to_owned(),
            is_exception,
            ..Mention::default()
        })
    }

    /// For a word that is a whole entry, apart from its note.
    fn is_path_alone(&self, word: &str, is_code: bool) -> bool {
        if self.is_path_among_words(word, is_code) || self.exists(word) || word == "." {
            return true;
        }
        if word.contains("://") || !word.contains(|c: char| c.is_alphanumeric() || c == '*') {
            return false;
        }
        if word.contains(char::is_whitespace) {
            return extension(word).is_some();
        }
        let has_lower_case = word.contains(char::is_lowercase);
        word.contains('*')
            || self.is_toml && word.is_ascii()
            || word.contains('/') && has_lower_case && !word.starts_with('@')
            || self.field != Field::Inputs
                && (is_code && !word.contains('(') || word.contains('.') || word.ends_with("file"))
    }

    pub fn is_path_among_words(&self, word: &str, is_code: bool) -> bool {
        if word.contains("://") || !word.contains(|c: char| c.is_alphanumeric() || c == '*') {
            return false;
        }
        if self.exists(word) {
            // In a sentence, "tests" is a word and "Makefile" is a path.
            return is_code || !word.chars().all(char::is_lowercase);
        }
        let first = word.split(['{', ' ']).next().unwrap_or(word);
        if word.contains(' ') && !word.contains('{') && !first.contains('/') {
            return false;
        }
        let has_extension = extension(word).is_some_and(|it| is_one_of(it, EXTENSIONS));
        let is_dotfile = word.starts_with('.') && word.contains(char::is_lowercase);
        if !word.contains('/') {
            let is_product =
                !is_code && word.starts_with(char::is_uppercase) && word.ends_with(".js");
            let is_glob = word.contains('*') && (word.contains('.') || word == "**");
            return has_extension && !is_product || is_dotfile || is_glob || word.contains("{{");
        }
        let is_route_or_package = word.starts_with(['/', '@']) && !has_extension;
        !is_route_or_package
            && (is_code
                || is_dotfile
                || extension(word).is_some()
                || word.ends_with('/')
                || word.contains(['*', '{'])
                || self.starts_in_repo(word))
    }
}

/// Whether `token` starts a note or continues a list, and so cannot continue a sentence.
fn ends_a_name(token: &str) -> bool {
    let token = token.trim();
    let is_label = [":", "："].contains(&token);
    !is_label && (NOTE_MARKS.contains(&token) || ["(", "（", ",", "、", "."].contains(&token))
}

pub fn extension(path: &str) -> Option<&str> {
    let (_, extension) = path.rsplit_once('.')?;
    let is_plain = extension.chars().all(|c| c.is_ascii_alphanumeric());
    (is_plain && extension.starts_with(char::is_alphabetic)).then_some(extension)
}
