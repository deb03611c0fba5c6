//! Reads the text of a glob.

use bstr::ByteSlice;

use super::{Segment, Token};

/// The bytes of `text` that no backslash makes literal, with their offsets.
fn unescaped(text: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let mut escaped = false;
    text.iter().copied().enumerate().filter(move |&(_, byte)| {
        let literal = escaped;
        escaped = !literal && byte == b'\\';
        !literal && !escaped
    })
}

/// `text` with one pair of braces replaced by each of its choices. Braces without a comma are text.
pub(super) fn choices(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, byte) in unescaped(text) {
        match (byte, open.last_mut()) {
            (b'{', _) => open.push(vec![at]),
            (b',', Some(marks)) => marks.push(at),
            (b'}', Some(marks)) if marks.len() > 1 => {
                marks.push(at);
                let choice = |pair: &[usize]| text[pair[0] + 1..pair[1]].trim_ascii();
                let whole =
                    |pair: &[usize]| [&text[..marks[0]], choice(pair), &text[at + 1..]].concat();
                return Some(marks.windows(2).map(whole).collect());
            }
            (b'}', _) => drop(open.pop()),
            _ => {}
        }
    }
    None
}

pub(super) fn segments(text: &[u8]) -> Vec<Segment> {
    let mut segments = Vec::new();
    for name in text.split_str("/").filter(|name| !name.is_empty()) {
        // `**.js` is a common mistake for `**/*.js`.
        if name.starts_with(b"**") {
            segments.push(Segment::Deep);
        }
        if name != b"**" {
            segments.push(Segment::Name(tokens(name)));
        }
    }
    // `a*/**` takes what is in a directory, and no file of that name.
    if segments.last() == Some(&Segment::Deep) {
        segments.push(Segment::Name(vec![Token::Star]));
    }
    segments
}

pub(super) fn tokens(name: &[u8]) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(name.len());
    let mut at = 0;
    while let Some(&byte) = name.get(at) {
        at += 1;
        tokens.push(match byte {
            b'\\' if at < name.len() => {
                at += 1;
                Token::Byte(name[at - 1])
            }
            b'*' => Token::Star,
            b'?' => Token::class(|_| true),
            b'[' if let Some(set) = class_at(name, at) => {
                at += set.len() + 1;
                let negated = set.starts_with(b"!") || set.starts_with(b"^");
                let set = &set[usize::from(negated)..];
                let in_range = |byte| {
                    set.windows(3)
                        .any(|three| three[1] == b'-' && (three[0]..=three[2]).contains(&byte))
                };
                Token::class(|byte| {
                    negated != (in_range(byte) || (byte != b'-' && set.contains(&byte)))
                })
            }
            _ => Token::Byte(byte),
        });
    }
    tokens
}

/// The inside of brackets that open before `start`, if they are a class, as in `[a-m]*` or `*.[ch]`,
/// and not part of a name, as in `[id].tsx` or `[...slug]`.
fn class_at(name: &[u8], start: usize) -> Option<&[u8]> {
    let set = &name[start..start + name[start..].find_byte(b']')?];
    let ranges = set
        .chunks(3)
        .all(|range| range.len() == 3 && range[1] == b'-');
    let in_extension = name[..start].ends_with(b".[") && !name[start..].contains(&b'.');
    let beside_a_star =
        name[..start].ends_with(b"*[") || name[start + set.len()..].starts_with(b"]*");
    let negated = set.starts_with(b"!") || set.starts_with(b"^");
    // `[Tt]est`
    let either_case = matches!(set, [a, b] if a != b && a.eq_ignore_ascii_case(b));
    (!set.is_empty() && (ranges || in_extension || beside_a_star || negated || either_case))
        .then_some(set)
}
