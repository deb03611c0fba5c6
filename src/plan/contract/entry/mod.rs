//! Finds the paths in one entry of Inputs, Outputs or Forbidden Zones, and how plainly each is meant.

mod clause;
mod leeway;
mod nesting;
mod outputs;
mod shape;
mod subject;
mod token;
mod words;

pub use shape::may_be_code;
pub use token::{code_span, undecorated};
pub use words::is_unwritten;

use super::terms::Field;
use crate::plan::paths::pattern::with_slashes;
use shape::without_lines;
use token::Token;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub mentions: Vec<Mention>,
    /// Whether it says more than its paths.
    pub has_words: bool,
    /// The role that bullets under this one start with.
    pub passes_on: PathRole,
    /// "Except …" or `!…` on a line of its own speaks of the entry before it.
    pub continues: bool,
    /// Whether its words, such as "all", keep a directory whole although files in it are listed.
    pub says_all: bool,
    /// Whether its note is only a list: "`api/` (only `a.ts`)".
    pub is_only_paths: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    pub path: String,
    pub role: PathRole,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PathRole {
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
    /// Among Forbidden Zones: "`a.ts` may change".
    Allowed,
    /// A directory among Outputs that only tells where the files listed under it are.
    Heading,
    /// Its words could mean either. That is an error, unless both come to the same.
    Unclear,
}

/// Where an entry stands.
#[derive(Clone, Copy)]
pub struct Setting {
    /// What the entry above passes on.
    pub start: PathRole,
    pub is_under_a_path: bool,
    pub is_beside_a_list: bool,
}

pub struct Context<'a> {
    pub field: Field,
    /// A TOML string is a path as it stands, unless it plainly is not.
    pub is_value: bool,
    pub exists: &'a dyn Fn(&str) -> bool,
}

impl Context<'_> {
    pub fn read(&self, text: &str, setting: Setting) -> Reading {
        let text = text.trim();
        if let Some(path) = self.whole_path(text) {
            let mentions = vec![mention(path, setting.start)];
            return Reading {
                mentions,
                continues: path.starts_with('!'),
                ..Reading::default()
            };
        }
        let text = undecorated(text);
        let tokens: Vec<_> = token::tokens(&text)
            .into_iter()
            .flat_map(|token| self.spaced(token))
            .collect();
        let start = if self.field == Field::Forbidden {
            PathRole::Firm
        } else {
            setting.start
        };
        let (mut reading, places) = self.sentences(&tokens, start);
        if self.field == Field::Forbidden {
            reading.continues = reading
                .mentions
                .first()
                .is_some_and(|first| first.role == PathRole::Exception);
            leeway::apply(&mut reading, &tokens, &places, setting);
            // In TOML, only `!` reaches into another string.
            reading.continues &= !self.is_value || text.starts_with('!');
        } else if self.field == Field::Outputs {
            self.weigh_outputs(&mut reading, &tokens, &places, &text, setting);
        }
        reading
    }

    /// Each word changes the role of the paths after it, up to the end of its brackets or its sentence.
    /// Also gives the token of each mention.
    fn sentences(&self, tokens: &[Token<'_>], start: PathRole) -> (Reading, Vec<usize>) {
        let (mut reading, mut places) = (Reading::default(), Vec::new());
        let (mut role, mut outer_roles) = (start, Vec::new());
        // A note speaks of the path directly before it. In "`a` or any lockfile (`*.lock`)" there is none.
        let mut after_path = false;
        for (at, &token) in tokens.iter().enumerate() {
            let previous = tokens[..at].last();
            let may_be_filler =
                !after_path || self.field == Field::Forbidden || previous == Some(&Token::Joiner);
            match token {
                _ if let Some(path) = self.path(tokens, at, role) => {
                    let is_partial = role == PathRole::Firm && self.is_partial(tokens, at);
                    reading.mentions.push(mention(
                        &path,
                        if is_partial { PathRole::Loose } else { role },
                    ));
                    after_path = true;
                }
                Token::Word(word)
                    if self.field != Field::Forbidden
                        && (words::excepts(word) || word == "but")
                        || self.turns_to_denial(tokens, at) =>
                {
                    (role, reading.has_words) = (PathRole::Exception, true);
                }
                Token::Word("to" | "into" | "as") if role == PathRole::Firm && renames(tokens) => {}
                Token::Word(word) if may_be_filler && words::is_filler(self.field, word) => {}
                Token::Word(word) | Token::Code(word) => {
                    reading.has_words = true;
                    after_path &= self.field != Field::Forbidden;
                    role = if role == PathRole::Firm {
                        PathRole::Loose
                    } else {
                        role
                    };
                    if self.field == Field::Forbidden {
                        reading
                            .mentions
                            .extend(shape::embedded_paths(word).map(|path| mention(path, role)));
                    }
                }
                Token::Open | Token::Pause => {
                    outer_roles.extend((token == Token::Open).then_some(role));
                    role = if after_path && role != PathRole::Exception {
                        PathRole::Aside
                    } else {
                        role
                    };
                }
                Token::Close => role = outer_roles.pop().unwrap_or(role),
                // Among Outputs, a sentence that follows a note goes on with the note.
                Token::Stop
                    if outer_roles.is_empty()
                        && at + 1 < tokens.len()
                        && (self.field == Field::Forbidden
                            || !reading.has_words
                            || outputs::is_an_entry(&tokens[at + 1..])) =>
                {
                    (role, after_path) = (start, false);
                }
                Token::Joiner | Token::Stop => {}
            }
            places.resize(reading.mentions.len(), at);
        }
        let introduces = tokens.last() == Some(&Token::Pause) || reading.mentions.is_empty();
        reading.passes_on = if role == PathRole::Exception && introduces {
            role
        } else {
            start
        };
        (reading, places)
    }

    /// Among Forbidden Zones: "`a.ts:10-20`", "`a.ts`'s exports". Among Outputs: "Tests in `tests/` still pass".
    fn is_partial(&self, tokens: &[Token<'_>], at: usize) -> bool {
        let is_part = tokens[at]
            .text()
            .is_some_and(|text| without_lines(text) != text || text.ends_with("'s"));
        let next = tokens.get(at + 1).and_then(Token::word);
        let goes_on = next.is_some_and(|next| {
            !words::is_filler(self.field, next)
                && !words::excepts(next)
                && !words::turns(next)
                && !next.contains(['/', '.'])
        });
        let is_place = matches!(
            tokens[..at].last(),
            Some(Token::Word("in" | "under" | "of"))
        );
        match self.field {
            Field::Forbidden => is_part || goes_on,
            Field::Outputs => {
                goes_on
                    && is_place
                    && !matches!(tokens[0], Token::Word("New" | "new" | "Add" | "add"))
            }
            _ => false,
        }
    }
}

fn mention(path: &str, role: PathRole) -> Mention {
    match path.strip_prefix('!') {
        Some(path) => Mention {
            path: with_slashes(path),
            role: PathRole::Exception,
        },
        None => Mention {
            path: with_slashes(path),
            role,
        },
    }
}

fn renames(tokens: &[Token<'_>]) -> bool {
    let verb = tokens
        .first()
        .and_then(Token::word)
        .unwrap_or_default()
        .to_lowercase();
    verb.starts_with("rename") || verb.starts_with("move")
}
