//! Tells a path from a word: by what the repository holds, and otherwise by its shape and its place.

use super::token::{self, Token};
use super::{Context, PathRole, words};
use crate::plan::contract::terms::Field;
use crate::plan::paths::pattern::with_slashes;

/// A word or code span, and what is round it.
struct Candidate<'a> {
    text: &'a str,
    is_code: bool,
    role: PathRole,
    /// No further words say something about it.
    stands_alone: bool,
    /// "the `docs` directory".
    is_called_a_path: bool,
    is_whole_entry: bool,
}

impl Context<'_> {
    /// An entry that is one path, spaces and all, perhaps with a note in brackets.
    pub(super) fn whole_path<'t>(&self, text: &'t str) -> Option<&'t str> {
        let is_one_word = !text.contains(|c: char| c.is_whitespace() || "`，、：（".contains(c))
            && self.spaced(Token::Word(text)).len() == 1;
        if self.is_value && is_one_word {
            let is_prose = !text.is_ascii() && !text.contains(['/', '.'])
                || words::is_nothing(text.trim_end_matches('.'))
                || text.contains("://");
            return (!is_prose).then(|| self.bare(text));
        }
        let before_note = text
            .split_once(" (")
            .filter(|(_, note)| !note.contains(['/', '`', '*']))
            .map(|(path, _)| path);
        let is_path =
            |path: &&str| path.contains(' ') && !path.contains('`') && self.is_spaced_path(path);
        [text]
            .into_iter()
            .chain(before_note.filter(|_| !words::says_optional(text)))
            .find(is_path)
    }

    /// The token at `at`, if it is a path there.
    pub(super) fn path(&self, tokens: &[Token<'_>], at: usize, role: PathRole) -> Option<String> {
        let text = with_slashes(match tokens[at] {
            Token::Word(word) if !(self.exists)(word) => {
                words::without_verb(self.field, word.trim_end_matches("'s"))
            }
            token => token.text()?,
        });
        let (text, is_code, next) = (
            self.bare(&text),
            matches!(tokens[at], Token::Code(_)),
            tokens.get(at + 1),
        );
        let is_filler = !is_code && words::is_filler(self.field, text);
        // "Tests: `a.test.js`", "New tests".
        let is_label = is_filler
            && (next == Some(&Token::Pause) && at + 2 < tokens.len()
                || tokens[..at].last().and_then(Token::word).is_some());
        // "Add no files to src/gen, tests or docs".
        let is_listed_zone = self.field == Field::Forbidden
            && tokens[..at].last() == Some(&Token::Joiner)
            && (self.exists)(text);
        let candidate = Candidate {
            text,
            is_code,
            role,
            stands_alone: (role == PathRole::Firm || is_listed_zone && role == PathRole::Loose)
                && next.and_then(Token::text).is_none()
                && !is_label,
            is_called_a_path: !is_filler
                && matches!(
                    next,
                    Some(Token::Word("directory" | "folder" | "dir" | "目录"))
                ),
            is_whole_entry: tokens.len() == 1,
        };
        let is_path = if (self.exists)(text) {
            self.is_meant(&candidate)
        } else {
            self.is_new_path(&candidate)
        };
        is_path.then(|| text.to_owned())
    }

    /// A repository may have a `tests`, and a sentence may speak of tests.
    fn is_meant(&self, it: &Candidate<'_>) -> bool {
        it.is_code
            || it.stands_alone
            || it.is_called_a_path
            || is_marked(it.text)
            || is_conventional(it.text)
    }

    fn is_new_path(&self, it: &Candidate<'_>) -> bool {
        let text = it.text;
        let is_plain = text.ends_with('/')
            || text.contains('*')
            || text.contains("{{")
            || text.contains('/') && extension(text).is_some();
        let is_code = text.contains(['<', '>', '"', ';'])
            || text.ends_with(')')
            || text.starts_with(['-', '$'])
            || !is_plain && text.contains(['=', '@']);
        let is_in_a_sentence = it.role != PathRole::Firm;
        // Chinese sets no spaces round a path, so a word may be a whole clause.
        let may_be_a_clause = !it.is_code
            && !text.is_ascii()
            && (is_in_a_sentence || self.field == Field::Forbidden && mixes_scripts(text));
        if is_code
            || may_be_a_clause
            || text.is_empty()
            || text.contains("://")
            || words::is_no_path(text)
            || is_in_a_sentence && text.starts_with('/')
        {
            false
        } else if text.contains(' ') && !text.contains('{') {
            self.is_spaced_path(text)
                || self.field == Field::Outputs && it.stands_alone && extension(text).is_some()
        } else if is_plain {
            true
        } else if let Some((dir, _)) = text.rsplit_once('/') {
            let is_acronym = text.chars().all(|c| c.is_ascii_uppercase() || c == '/');
            it.is_code || !is_acronym && (it.stands_alone || (self.exists)(dir))
        } else if let Some(extension) = extension(text) {
            // `client.send` is a method until the entry shows otherwise.
            let is_usual = text.starts_with('.') || words::is_extension(extension);
            it.stands_alone || is_usual && (it.is_code || self.field != Field::Inputs)
        } else {
            let is_zone = self.field == Field::Forbidden && it.is_code && it.is_called_a_path;
            let is_listed = self.field != Field::Inputs && it.is_code && it.is_whole_entry;
            is_zone
                || it.stands_alone
                    && (is_listed || self.field == Field::Outputs && is_conventional(text))
        }
    }

    /// `docs/user guide.md`, but not `src/a.rs and b.rs`.
    fn is_spaced_path(&self, text: &str) -> bool {
        if (self.exists)(text) || !text.contains(['/', '.']) {
            return (self.exists)(text);
        }
        let words: Vec<_> = text.split(' ').collect();
        let ([first, ..], [leading @ .., last]) = (&words[..], &words[..]) else {
            return false;
        };
        let is_name = |word: &&str| {
            token::tokens(word).iter().all(|token| {
                token
                    .word()
                    .is_some_and(|word| !words::excepts(word) && !words::turns(word))
            })
        };
        if !words.iter().all(is_name) || extension(last).is_none() && !last.ends_with(['/', '*']) {
            return false;
        }
        let dir_of = |path: &str| {
            path.split(['*', '{'])
                .next()?
                .rsplit_once('/')
                .map(|(dir, _)| dir.to_owned())
        };
        let is_in_a_spaced_dir =
            dir_of(text).is_some_and(|dir| dir.contains(' ') && (self.exists)(&dir));
        let breaks_off = first.contains('/')
            && !first.ends_with(['/', '*'])
            && extension(first).is_none()
            && !(self.exists)(first);
        let ends_in_a_path =
            (self.exists)(last) || dir_of(last).is_some_and(|dir| (self.exists)(&dir));
        let has_no_prose = leading
            .iter()
            .all(|word| extension(word).is_none() && !words::is_filler(self.field, word));
        let is_new_output =
            self.is_value && self.field == Field::Outputs && has_no_prose && !ends_in_a_path;
        is_in_a_spaced_dir || words.len() <= 4 && (breaks_off || is_new_output)
    }

    fn bare<'t>(&self, path: &'t str) -> &'t str {
        // `@src/a.js` is how a coding CLI's user points at a file.
        let is_rooted = |path: &str| (self.exists)(path.split('/').next().unwrap_or(path));
        let is_pointed_at = |rest: &&str| is_marked(rest) && is_rooted(rest) && !is_rooted(path);
        let path = path.strip_prefix('@').filter(is_pointed_at).unwrap_or(path);
        if path.contains([':', '#']) && !(self.exists)(path) {
            without_lines(path)
        } else {
            path
        }
    }
}

/// The paths in a clause without spaces, such as `不要改动tests/目录`.
pub fn embedded_paths(word: &str) -> impl Iterator<Item = &str> {
    let runs = word
        .split(|c: char| !c.is_ascii())
        .filter(|_| !word.is_ascii());
    runs.filter(|run| run.len() > 2 && run.contains(['/', '.']) && !run.starts_with('/'))
}

/// Without `:12-40`, `#L12` or `::name`.
pub fn without_lines(path: &str) -> &str {
    let points_in = |&(at, _): &(usize, char)| {
        let rest = &path[at..];
        let is_lines = rest.contains(|c: char| c.is_ascii_digit())
            && rest
                .chars()
                .all(|c| c.is_ascii_digit() || ":#L-–,~+ ".contains(c));
        is_lines || extension(&path[..at]).is_some() && !rest.contains('/')
    };
    path.char_indices()
        .filter(|(at, c)| *at > 0 && ":#".contains(*c))
        .take(4)
        .find(points_in)
        .map_or(path, |(at, _)| &path[..at])
}

/// Of `a.ts`, `.env` or `a.{c,h}`, but not of `v1.2` or `env.HOME_DIR`.
fn extension(path: &str) -> Option<&str> {
    let (_, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    let is_constant = extension.len() > 4 && !extension.contains(char::is_lowercase);
    (extension.is_ascii()
        && extension.contains(char::is_alphabetic)
        && !extension.contains([' ', '('])
        && !is_constant)
        .then_some(extension)
}

/// Like `client.send` or `retryLimit`, and unlike `a.ts`, `.env` or `NEWS`.
pub fn may_be_code(name: &str) -> bool {
    let is_odd = match extension(name) {
        Some(extension) => extension.len() > 3 && !words::is_extension(extension),
        None => name.contains(char::is_lowercase) && name.chars().skip(1).any(char::is_uppercase),
    };
    is_odd && !name.starts_with('.') && !is_conventional(name)
}

fn is_marked(text: &str) -> bool {
    text.contains('/') || extension(text).is_some()
}

/// Like `Dockerfile` or `LICENSE`.
fn is_conventional(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
        && name.len() > 5
        && name != "Lockfile"
        && name.ends_with("file")
        || [
            "LICENSE",
            "README",
            "CHANGELOG",
            "NOTICE",
            "CODEOWNERS",
            "VERSION",
            "BUILD",
            "AUTHORS",
        ]
        .contains(&name)
}

/// Unlike `文档/说明.md` and `src/文档/`.
fn mixes_scripts(path: &str) -> bool {
    let is_mixed =
        |name: &str| !name.is_ascii() && name.contains(|c: char| c.is_ascii_alphabetic());
    extension(path).is_none() && (!path.ends_with(['/', '*']) || path.split('/').any(is_mixed))
}
