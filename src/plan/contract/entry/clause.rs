//! Chinese sets no spaces round a path, so one word may be a whole clause: `不得改动a.ts和b.ts`.

use super::token::{self, Token};
use super::{Context, words};

impl Context<'_> {
    /// `token`, cut where a file's name plainly starts or ends.
    pub(super) fn spaced<'t>(&self, token: Token<'t>) -> Vec<Token<'t>> {
        let Some(word) = token
            .word()
            .filter(|word| word.contains(is_ideograph) && !(self.exists)(word))
        else {
            return vec![token];
        };
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (at, next) in word.char_indices().skip(1) {
            let (before, after) = (&word[start..at], &word[at..]);
            let cuts = if is_ideograph(next) {
                ends_a_file(before)
            } else {
                before.ends_with(is_ideograph) && self.starts_a_file(before, after)
            };
            if cuts {
                pieces.push(before);
                start = at;
            }
        }
        if pieces.is_empty() {
            return vec![token];
        }
        pieces
            .into_iter()
            .chain([&word[start..]])
            .flat_map(token::tokens)
            .collect()
    }

    /// Not in `文档/说明v2.md` or `说明v2.md`.
    fn starts_a_file(&self, before: &str, after: &str) -> bool {
        let run = after.split(is_ideograph).next().unwrap_or(after);
        let is_joined = before.ends_with(['和', '及', '与', '或']);
        let is_rooted = run.starts_with('*') || (self.exists)(run.split('/').next().unwrap_or(run));
        !run.starts_with('/')
            && if is_joined {
                ends_a_file(run) && !run.starts_with('.') || is_rooted
            } else {
                is_rooted && run.contains(['.', '/']) && !before.contains('/')
            }
    }
}

fn ends_a_file(text: &str) -> bool {
    text.rsplit_once('.')
        .is_some_and(|(_, extension)| words::is_extension(extension))
}

fn is_ideograph(c: char) -> bool {
    ('\u{3040}'..='\u{9fff}').contains(&c)
}
