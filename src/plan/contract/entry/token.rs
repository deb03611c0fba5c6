//! Splits one bullet, paragraph or table row into words, code spans and the marks between them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    Code(&'a str),
    /// A comma, "and", "or" or an arrow: what may stand between two paths.
    Joiner,
    /// A colon or a dash: what ends a label or starts a note.
    Pause,
    /// The end of a sentence.
    Stop,
    Open,
    Close,
}

impl<'a> Token<'a> {
    pub fn word(&self) -> Option<&'a str> {
        if let Self::Word(word) = self {
            Some(word)
        } else {
            None
        }
    }

    /// Of a word or a code span.
    pub fn text(&self) -> Option<&'a str> {
        if let Self::Code(code) = self {
            Some(code)
        } else {
            self.word()
        }
    }
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest, mut open) = (Vec::new(), text.trim_start(), 0);
    while let Some(next) = rest.chars().next() {
        let (token, length) = match next {
            '`' if let Some((code, length)) = code_span(rest) => (Token::Code(code), length),
            '"' | '“' | '「'
                if let Some((quoted, _)) = rest[next.len_utf8()..].split_once(['"', '”', '」']) =>
            {
                let close = rest[next.len_utf8() + quoted.len()..]
                    .chars()
                    .next()
                    .map_or(0, char::len_utf8);
                (Token::Code(quoted), next.len_utf8() + quoted.len() + close)
            }
            // `(auth)/page.tsx` is a path.
            '(' if rest
                .split_once(')')
                .is_some_and(|(name, after)| after.starts_with('/') && !name.contains(' ')) =>
            {
                word(rest, false)
            }
            '(' | '（' | '【' => (Token::Open, next.len_utf8()),
            ')' | '）' | '】' => (Token::Close, next.len_utf8()),
            ',' | '，' | '、' | '→' => (Token::Joiner, next.len_utf8()),
            ';' | '；' | '。' => (Token::Stop, next.len_utf8()),
            ':' | '：' | '—' | '–' | '|' => (Token::Pause, next.len_utf8()),
            _ => word(rest, open > 0),
        };
        open += i32::from(token == Token::Open) - i32::from(token == Token::Close && open > 0);
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    tokens
}

fn word(text: &str, in_note: bool) -> (Token<'_>, usize) {
    let (mut braces, mut parens) = (0, 0);
    let ends = |&(at, c): &(usize, char)| {
        let after = &text[at + c.len_utf8()..];
        let last = after
            .chars()
            .next()
            .is_none_or(|next| next.is_whitespace() || ")）`".contains(next));
        braces += i32::from(c == '{' && after.bytes().take(200).any(|byte| byte == b'}'))
            - i32::from(c == '}');
        parens += i32::from(c == '(') - i32::from(c == ')');
        let note_starts = c == '('
            && text[..at]
                .rsplit('/')
                .next()
                .is_some_and(|name| name.contains('.'))
            && !after.starts_with(')');
        at > 0
            && braces <= 0
            && (c.is_whitespace()
                || ",`，、；。：（）【】—→|".contains(c)
                || note_starts
                || (c == ')' && parens < 0 && in_note)
                || (last && ":;".contains(c))
                || (last && ".!".contains(c) && !text[..at].ends_with(['.', '/']))
                || (last && c == '.' && at > 2 && text[..at].ends_with('/')))
    };
    let length = text
        .char_indices()
        .find(ends)
        .map_or(text.len(), |(at, _)| at);
    let token = match &text[..length] {
        "and" | "or" | "nor" | "and/or" | "&" | "+" | "/" | "->" | "=>" | "和" | "及" | "与"
        | "或" | "以及" => Token::Joiner,
        "-" | "--" | "#" | "//" => Token::Pause,
        "." | "!" => Token::Stop,
        word => Token::Word(
            word.strip_prefix('\'')
                .and_then(|word| word.strip_suffix('\''))
                .unwrap_or(word),
        ),
    };
    (token, length)
}

/// The inside of the code span that `text` starts with, and the span's whole length.
pub fn code_span(text: &str) -> Option<(&str, usize)> {
    let ticks = |text: &str| text.len() - text.trim_start_matches('`').len();
    let fence = Some(ticks(text)).filter(|&fence| fence > 0)?;
    let mut at = fence;
    loop {
        at += text[at..].find('`')?;
        let run = ticks(&text[at..]);
        if run == fence {
            return Some((text[fence..at].trim(), at + run));
        }
        at += run;
    }
}

/// `text` without links, emphasis and what is struck out. A Markdown parser would also take `**/a/**` and `__init__.py` for emphasis.
pub fn undecorated(text: &str) -> Cow<'_, str> {
    static DECORATION: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        let kept = r"(?<code>``.+?``|`[^`]+`)";
        let link = r"\[(?<link>[^\]]+)\]\([^)\s]+\)";
        let bold = r"(?<a>^|[\s(])\*\*(?<bold>[^*/\s.](?:.*?[^/\s])??)\*\*(?<b>$|[\s:,.;)：，（])";
        let italic = r"(?<c>^|\s)(?:\*(?<star>[^*/\s.][^*]*[/ ][^*]*[^*/\s.]|`[^`]+`|\(\w+\))\*|_(?<line>[^_\s][^_]*[^_\s])_)(?<d>$|[\s:,;])";
        let struck = r"~~[^~]+~~";
        Regex::new(&[kept, struck, link, bold, italic].join("|"))
    });
    let decorated = text.contains("](")
        || text.contains("~~")
        || text
            .split(' ')
            .any(|word| word.starts_with(['*', '_']) && !word.starts_with("**/"));
    match decorated.then(|| DECORATION.as_ref().ok()).flatten() {
        Some(regex) => {
            regex.replace_all(text, "${code}${link}${a}${bold}${b}${c}${star}${line}${d}")
        }
        None => Cow::Borrowed(text),
    }
}
