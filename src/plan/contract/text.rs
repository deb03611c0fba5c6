//! Inline Markdown, and matching words in it.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::Regex;

/// A regular expression that ignores letter case, compiled when it is first needed.
pub struct Phrase {
    pattern: &'static str,
    regex: OnceLock<Option<Regex>>,
}

impl Phrase {
    pub const fn new(pattern: &'static str) -> Self {
        Self {
            pattern,
            regex: OnceLock::new(),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text))
    }

    pub fn find<'t>(&self, text: &'t str) -> Option<regex::Match<'t>> {
        self.regex()?.find(text)
    }

    pub fn replace_all<'t>(&self, text: &'t str, replacement: &str) -> Cow<'t, str> {
        match self.regex() {
            Some(regex) => regex.replace_all(text, replacement),
            None => text.into(),
        }
    }

    fn regex(&self) -> Option<&Regex> {
        let compile = || {
            // ASCII classes compile far faster than Unicode ones. An ASCII boundary also falls
            // between a Chinese word and an English one.
            let pattern = self
                .pattern
                .replace(r"\b", r"(?-u:\b)")
                .replace(r"\w", "[[:word:]]")
                .replace(r"\W", r"[^[:word:]\x{C0}-\x{1FFF}\x{3040}-\x{D7FF}]");
            Regex::new(&format!("(?i){pattern}"))
                .inspect_err(|error| debug_assert!(false, "{error}"))
                .ok()
        };
        self.regex.get_or_init(compile).as_ref()
    }
}

/// The code in the span that `text` starts with, and the length of that span.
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

/// The code spans of `text`, and the words around them.
pub fn split_code(text: &str) -> (Vec<&str>, String) {
    let mut spans = Vec::new();
    let mut words = String::new();
    let mut rest = text;
    while let Some(start) = rest.find('`')
        && let Some((code, length)) = code_span(&rest[start..])
    {
        spans.push(code);
        words.extend([&rest[..start], " "]);
        rest = &rest[start + length..];
    }
    (spans, words + rest)
}

/// `text` without links, emphasis and what is struck out.
///
/// A Markdown parser would also take `**/a/**` and `__init__.py` for emphasis.
pub fn undecorated(text: &str) -> Cow<'_, str> {
    static DECORATION: Phrase = Phrase::new(concat!(
        r"(?<code>``.+?``|`[^`]+`)|~~[^~]+~~|\[(?<link>[^\]]+)\]\([^)\s]+\)",
        r"|(?<a>^|[\s(])\*\*(?<bold>[^*/\s.](?:.*?[^/\s])??)\*\*(?<b>$|[\s:,.;)：，（])",
        r"|(?<c>^|\s)(?:\*(?<star>[^*/\s.][^*]*[/ ][^*]*[^*/\s.]|`[^`]+`|\(\w+\))\*",
        r"|_(?<line>[^_\s][^_]*[^_\s])_)(?<d>$|[\s:,;])",
    ));
    let has_emphasis = text
        .split(' ')
        .any(|word| word.starts_with(['*', '_']) && !word.starts_with("**/"));
    if has_emphasis || text.contains("](") || text.contains("~~") {
        DECORATION.replace_all(text, "${code}${link}${a}${bold}${b}${c}${star}${line}${d}")
    } else {
        text.into()
    }
}

/// Whether `text` is empty, or only stands in for what is yet to be written: `TBD`, `<a file>`.
pub fn is_unwritten(text: &str) -> bool {
    let text = text.trim_matches(|c: char| c.is_whitespace() || "`_".contains(c));
    let word = text.trim_matches(|c: char| "*()[].".contains(c));
    let is_enclosed = |open: char, close: char| {
        let inside = text
            .strip_prefix(open)
            .and_then(|it| it.strip_suffix(close));
        inside.is_some_and(|it| it.starts_with(char::is_alphabetic) && !it.contains(close))
    };
    let is_prompt = is_enclosed('[', ']') || is_enclosed('{', '}');
    text != "." && text.chars().all(|c| "….?-—".contains(c))
        || is_one_of(word, "tbd tba tbc todo fixme xxx placeholder 待定 待补充")
        || text.starts_with("<!--") && text.ends_with("-->")
        || is_enclosed('<', '>')
        || is_prompt && text.contains(' ') && !text.contains(',')
}

pub fn says_none(text: &str) -> bool {
    let word = text.trim_matches(|c: char| !c.is_alphanumeric());
    is_one_of(word, "none nothing n/a na nil 无 没有")
}

/// Whether `word` is in a list with spaces between its words, in any letter case.
pub fn is_one_of(word: &str, list: &str) -> bool {
    list.split(' ')
        .any(|known| known.eq_ignore_ascii_case(word))
}
