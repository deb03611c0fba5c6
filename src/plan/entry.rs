//! Finds the paths in one entry of Inputs, Outputs or Forbidden Zones, and how plainly each is meant.

mod token;
mod words;

pub use token::{code_span, undecorated};
pub use words::is_unwritten;

use super::pattern::with_slashes;
use super::terms::Field;
use token::Token;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub mentions: Vec<Mention>,
    /// Whether it says more than its paths.
    pub has_words: bool,
    /// The role that bullets under this one start with.
    pub passes_on: Role,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    pub path: String,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// The entry is about this path: "`a.ts`", "Do not touch `a.ts`".
    #[default]
    Firm,
    /// An Output "(if needed)".
    Optional,
    /// The entry may be about a part of it only: "the public API of `a.ts`".
    Loose,
    /// In a note on another path: "`gen/` (made from `a.ts`)".
    Aside,
    /// After "except" or `!`.
    Exception,
}

pub struct Context<'a> {
    pub field: Field,
    /// A TOML string is a path as it stands, unless it plainly is not.
    pub is_value: bool,
    pub exists: &'a dyn Fn(&str) -> bool,
}

impl Context<'_> {
    pub fn read(&self, text: &str, start: Role) -> Reading {
        let text = text.trim();
        if let Some(path) = self.whole_path(text) {
            return Reading { mentions: vec![mention(&path, start)], ..Reading::default() };
        }
        let text = undecorated(text);
        let mut reading = self.sentences(&token::tokens(&text), start);
        if self.field == Field::Outputs && words::says_optional(&text) {
            let firm = reading.mentions.iter_mut().filter(|mention| mention.role == Role::Firm);
            firm.for_each(|mention| mention.role = Role::Optional);
        }
        reading
    }

    /// An entry that is one path, spaces and all, perhaps with a note in brackets.
    fn whole_path(&self, text: &str) -> Option<String> {
        let one_word = !text.contains(|c: char| c.is_whitespace() || "`，、：（".contains(c));
        let named = text.is_ascii() || text.contains(['/', '.']);
        if self.is_value
            && one_word
            && named
            && !words::is_nothing(text.trim_end_matches('.'))
            && !text.contains("://")
        {
            return Some(
                if text.contains([':', '#']) && !(self.exists)(text) { without_lines(text) } else { text }
                    .to_owned(),
            );
        }
        let before_note = text
            .split_once(" (")
            .filter(|(_, note)| !note.contains(['/', '`', '*']))
            .map_or(text, |(path, _)| path);
        let spaced = |path: &&str| path.contains(' ') && !path.contains('`') && self.is_spaced_path(path);
        [text, before_note].into_iter().find(spaced).map(str::to_owned)
    }

    /// `docs/user guide.md`, but not `src/a.rs and b.rs`.
    fn is_spaced_path(&self, text: &str) -> bool {
        if !text.contains(['/', '.']) {
            return (self.exists)(text);
        }
        let words: Vec<_> = text.split(' ').collect();
        let fixed =
            text.split(['*', '{']).next().and_then(|fixed| fixed.rsplit_once('/')).map(|(dir, _)| dir);
        let joins = |word: &&str| {
            token::tokens(word)
                .iter()
                .any(|token| !matches!(token, Token::Word(word) if !words::excepts(word)))
        };
        let [first, .., last] = words[..] else { return false };
        let is_new_output = self.is_value
            && self.field == Field::Outputs
            && !(last.contains('/') && self.parent_exists(last))
            && !(self.exists)(last)
            && words[..words.len() - 1]
                .iter()
                .all(|word| !has_extension(word) && !words::is_filler(self.field, word));
        (self.exists)(text)
            || !words.iter().any(joins)
                && (has_extension(last) || last.ends_with(['/', '*']))
                && (fixed.is_some_and(|dir| dir.contains(' ') && (self.exists)(dir))
                    || words.len() <= 4 && is_new_output
                    || words.len() <= 4
                        && first.contains('/')
                        && !first.ends_with(['/', '*'])
                        && !has_extension(first)
                        && !(self.exists)(first))
    }

    fn sentences(&self, tokens: &[Token<'_>], start: Role) -> Reading {
        let mut reading = Reading::default();
        // The role of the next path, and those to return to when brackets close.
        let (mut role, mut outer) = (start, Vec::new());
        let mut sentence = 0;
        for (at, &token) in tokens.iter().enumerate() {
            let after_path = reading.mentions.len() > sentence;
            let previous = tokens[..at].last();
            match token {
                Token::Word(_) | Token::Code(_)
                    if let Some(path) = self.path(tokens, at, role, after_path) =>
                {
                    let partial = role == Role::Firm && self.is_partial(tokens, at);
                    reading.mentions.push(mention(&path, if partial { Role::Loose } else { role }));
                }
                Token::Word(word) if words::excepts(word) || self.opens_permission(word, previous) => {
                    reading.has_words = true;
                    role = Role::Exception;
                }
                Token::Word("to" | "into" | "as") if role == Role::Firm && renames(tokens) => {}
                Token::Word(word)
                    if words::is_filler(self.field, word)
                        && (!after_path
                            || self.field == Field::Forbidden
                            || previous == Some(&Token::Joiner)) => {}
                Token::Word(word) | Token::Code(word) => {
                    reading.has_words = true;
                    if role == Role::Firm {
                        role = Role::Loose;
                    }
                    if self.field == Field::Forbidden && !word.is_ascii() {
                        // Chinese sets no spaces round a path.
                        let runs = word
                            .split(|c: char| !c.is_ascii())
                            .filter(|run| run.len() > 2 && run.contains(['/', '.']) && !run.starts_with('/'));
                        reading.mentions.extend(runs.map(|run| mention(run, role)));
                    }
                }
                Token::Open => {
                    outer.push(role);
                    role = if after_path && role != Role::Exception { Role::Aside } else { role };
                }
                Token::Close => role = outer.pop().unwrap_or(role),
                Token::Pause if after_path && role != Role::Exception => role = Role::Aside,
                Token::Stop
                    if outer.is_empty()
                        && at + 1 < tokens.len()
                        && (self.field == Field::Forbidden || !reading.has_words) =>
                {
                    (role, sentence) = (start, reading.mentions.len());
                }
                Token::Joiner | Token::Pause | Token::Stop => {}
            }
        }
        let denied = self.field == Field::Outputs && self.denies_change(tokens);
        if denied {
            // "`tests/` still passes" neither allows nor forbids.
            let passes = tokens.iter().any(|token| matches!(token, Token::Word("pass" | "passes")));
            reading
                .mentions
                .iter_mut()
                .for_each(|mention| mention.role = if passes { Role::Aside } else { Role::Exception });
        }
        reading.passes_on = match role {
            _ if denied => Role::Exception,
            Role::Exception if matches!(tokens.last(), Some(Token::Pause)) || reading.mentions.is_empty() => {
                role
            }
            _ => start,
        };
        reading
    }

    /// The token at `at`, if it is a path there.
    fn path(&self, tokens: &[Token<'_>], at: usize, role: Role, after_path: bool) -> Option<String> {
        let (text, is_code) = match tokens[at] {
            Token::Code(code) => (code, true),
            Token::Word(word) if (self.exists)(word) => (word, false),
            Token::Word(word) => (words::without_verb(self.field, word.trim_end_matches("'s")), false),
            _ => return None,
        };
        let text = with_slashes(text);
        let exists = (self.exists)(&text);
        let text = if exists { &text } else { without_lines(&text) };
        let exists = exists || (self.exists)(text);
        let next = tokens.get(at + 1);
        let is_label = !is_code
            && next == Some(&Token::Pause)
            && at + 2 < tokens.len()
            && words::is_filler(self.field, text);
        let stands_alone =
            role == Role::Firm && !matches!(next, Some(Token::Word(_) | Token::Code(_))) && !is_label;
        let marked = text.contains(['/', '*']) || text.contains("{{") || has_extension(text);
        let plainly = text.ends_with('/')
            || text.contains('*')
            || text.contains("{{")
            || text.contains('/') && has_extension(text);
        let is_code_or_prose = text.contains("://")
            || text.contains(['=', '<', '>', '"', ';'])
            || text.ends_with(')')
            || text.starts_with(['@', '-', '$']);
        let mixes_scripts = !is_code && !text.is_ascii() && role != Role::Firm;
        let is_path = if exists {
            is_code
                || marked
                || stands_alone && (at == 0 || after_path || !words::is_filler(self.field, text))
        } else if is_code_or_prose
            || mixes_scripts
            || words::is_nothing(text)
            || text.is_empty()
            || ["e.g", "i.e"].contains(&text)
        {
            false
        } else if text.contains(' ') && !text.contains('{') {
            self.is_spaced_path(text) || self.field == Field::Outputs && stands_alone && has_extension(text)
        } else if !is_code && !text.is_ascii() && self.field == Field::Forbidden && !has_extension(text) {
            text.ends_with(['/', '*'])
                && !text
                    .split('/')
                    .any(|name| !name.is_ascii() && name.contains(|c: char| c.is_ascii_alphabetic()))
        } else if marked {
            (plainly
                || is_code
                || !is_brand(text)
                    && (stands_alone
                        || role != Role::Firm && has_extension(text)
                        || self.parent_exists(text)))
                && (role == Role::Firm || !text.starts_with('/'))
        } else {
            // A new `Dockerfile`, or a zone that does not exist yet.
            let conventional = text.len() > 4 && text.ends_with("file")
                || text.len() > 5 && text.chars().all(|c| c.is_ascii_uppercase());
            let whole_entry = tokens.len() == 1 && is_code && self.field != Field::Inputs;
            stands_alone
                && !words::is_filler(self.field, text)
                && (whole_entry || self.field == Field::Outputs && conventional)
        };
        is_path.then(|| text.to_owned())
    }

    fn parent_exists(&self, path: &str) -> bool {
        path.rsplit_once('/')
            .map_or(self.field != Field::Inputs, |(dir, _)| !dir.is_empty() && (self.exists)(dir))
    }

    /// Among Forbidden Zones: "`a.ts:10-20`", "`a.ts`'s exports". Among Outputs: "Tests in `tests/` still pass".
    fn is_partial(&self, tokens: &[Token<'_>], at: usize) -> bool {
        let ranged = matches!(tokens[at], Token::Word(text) | Token::Code(text) if without_lines(text) != text || text.ends_with("'s"));
        let goes_on = matches!(tokens.get(at + 1), Some(Token::Word(next)) if !words::is_filler(self.field, next) && !words::excepts(next) && !next.contains(['/', '.']));
        match self.field {
            Field::Forbidden => ranged || goes_on,
            Field::Outputs => {
                goes_on
                    && matches!(tokens[..at].last(), Some(Token::Word("in" | "under" | "of")))
                    && !matches!(tokens[0], Token::Word("New" | "new" | "Add" | "add"))
            }
            _ => false,
        }
    }

    /// Among Forbidden Zones: "Only `src/` may change", "Allowed: `src/`".
    fn opens_permission(&self, word: &str, previous: Option<&Token<'_>>) -> bool {
        let after_you =
            matches!(previous, Some(Token::Word("You" | "you"))) && ["may", "can"].contains(&word);
        self.field == Field::Forbidden
            && (after_you || words::permits(word) && matches!(previous, None | Some(Token::Stop)))
    }

    /// Among Outputs: "`a.ts` must not change", but not "`a.ts` (behaviour unchanged)".
    fn denies_change(&self, tokens: &[Token<'_>]) -> bool {
        let words = || {
            tokens.iter().filter_map(|token| if let Token::Word(word) = token { Some(*word) } else { None })
        };
        let introduces = tokens.last() == Some(&Token::Pause)
            && !words().any(|word| word.contains(['/', '.']))
            && !tokens.iter().any(|token| matches!(token, Token::Code(_)));
        words().any(words::denies)
            && (introduces
                || words().all(|word| {
                    words::is_filler(Field::Forbidden, word)
                        || words::denies(word)
                        || word == "still"
                        || word.contains(['/', '.'])
                }))
    }
}

fn mention(path: &str, role: Role) -> Mention {
    match path.strip_prefix('!') {
        Some(path) => Mention { path: with_slashes(path), role: Role::Exception },
        None => Mention { path: with_slashes(path), role },
    }
}

fn renames(tokens: &[Token<'_>]) -> bool {
    matches!(tokens.first(), Some(Token::Word(verb)) if ["rename", "move"].iter().any(|stem| verb.to_lowercase().starts_with(stem)))
}

/// `a.ts`, `.env` or `a.{c,h}`, but not `v1.2`.
fn has_extension(path: &str) -> bool {
    let extension =
        path.rsplit('/').next().and_then(|name| name.rsplit_once('.')).map(|(_, extension)| extension);
    extension.is_some_and(|text| {
        text.is_ascii() && text.contains(char::is_alphabetic) && !text.contains([' ', '('])
    })
}

/// Like `Node.js` or `CI/CD`.
fn is_brand(word: &str) -> bool {
    word.contains('/') && word.chars().all(|c| c.is_ascii_uppercase() || c == '/')
        || ["Node.js", "Next.js", "Vue.js", "React.js", "Express.js", "ASP.NET", ".NET"].contains(&word)
}

/// Without `:12-40`, `#L12` or `::name`.
fn without_lines(path: &str) -> &str {
    let points_in = |&(at, _): &(usize, char)| {
        let rest = &path[at..];
        let numbers = rest.contains(|c: char| c.is_ascii_digit())
            && rest.chars().all(|c| c.is_ascii_digit() || ":#L-–,~+ ".contains(c));
        numbers || has_extension(&path[..at]) && !rest.contains('/')
    };
    path.char_indices()
        .filter(|(at, c)| *at > 0 && ":#".contains(*c))
        .take(4)
        .find(points_in)
        .map_or(path, |(at, _)| &path[..at])
}
