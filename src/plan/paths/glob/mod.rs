//! Globs over the bytes of a path.
//!
//! The graph must tell whether two globs can match the same path, and a `for_each` makes thousands of
//! globs out of names that need not be UTF-8. Glob libraries support neither, and compile each glob.

mod syntax;

use bstr::ByteSlice;

use serde::{Deserialize, Serialize};
use syntax::{choices, segments, tokens};

const MAX_ALTERNATIVES: usize = 256;

/// One list of segments for each way to choose among braces.
#[derive(Debug, Serialize, Deserialize)]
pub struct Glob(Vec<Vec<Segment>>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Segment {
    /// `**`: any number of names.
    Deep,
    Name(Vec<Token>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Token {
    Byte(u8),
    Star,
    /// `?` or `[a-z]`: one bit for each byte that it takes.
    Class(Box<[u128; 2]>),
}

impl Glob {
    /// A backslash makes the next byte literal. Nothing if the braces give too many alternatives.
    pub fn new(text: &[u8]) -> Option<Self> {
        let mut open = vec![text.to_vec()];
        let mut done = Vec::new();
        while let Some(text) = open.pop() {
            match choices(&text) {
                Some(choices) => open.extend(choices),
                None => done.push(segments(&text)),
            }
            if open.len() + done.len() > MAX_ALTERNATIVES {
                return None;
            }
        }
        Some(Self(done))
    }

    /// Matches all that is in the directory `path`.
    pub fn inside(path: &[u8]) -> Self {
        let name = |name: &[u8]| Segment::Name(name.iter().copied().map(Token::Byte).collect());
        let names = path
            .split_str("/")
            .filter(|name| !name.is_empty())
            .map(name);
        Self(vec![
            names
                .chain([Segment::Deep, Segment::Name(vec![Token::Star])])
                .collect(),
        ])
    }

    pub fn is_wild(text: &[u8]) -> bool {
        let wild = |name: &[u8]| tokens(name).iter().any(|token| token.byte().is_none());
        text.find_byteset("*?[{").is_some()
            && (choices(text).is_some() || text.split_str("/").any(wild))
    }

    pub fn escape(text: &[u8]) -> Vec<u8> {
        let escaped = |&byte: &u8| {
            br"\*?[]{},"
                .contains(&byte)
                .then_some(b'\\')
                .into_iter()
                .chain([byte])
        };
        text.iter().flat_map(escaped).collect()
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        let name_fits = |segment: &Segment, name: &[u8]| match segment {
            Segment::Deep => true,
            Segment::Name(tokens) => fits(tokens, name.iter().copied(), &Token::Star, Token::takes),
        };
        self.0.iter().any(|segments| {
            fits(
                segments,
                path.split(|&byte| byte == b'/'),
                &Segment::Deep,
                name_fits,
            )
        })
    }

    /// Whether some path matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let bytes_meet = |a: &Token, b: &Token| match (a, b) {
            (Token::Byte(byte), other) | (other, Token::Byte(byte)) => other.takes(*byte),
            _ => (0..=u8::MAX).any(|byte| a.takes(byte) && b.takes(byte)),
        };
        let names_meet = |a: &Segment, b: &Segment| match (a, b) {
            (Segment::Name(a), Segment::Name(b)) => meet(a, b, &Token::Star, bytes_meet),
            _ => true,
        };
        self.0.iter().any(|a| {
            other
                .0
                .iter()
                .any(|b| meet(a, b, &Segment::Deep, names_meet))
        })
    }

    /// What every match starts with.
    pub fn head(&self) -> Vec<u8> {
        self.common(|segments| {
            let mut head = Vec::new();
            for (index, segment) in segments.iter().enumerate() {
                let Segment::Name(tokens) = segment else {
                    break;
                };
                head.extend((index > 0).then_some(b'/'));
                head.extend(tokens.iter().map_while(Token::byte));
                if tokens.iter().any(|token| token.byte().is_none()) {
                    break;
                }
            }
            head
        })
    }

    /// What every match's file name starts with or, `backwards`, ends with.
    pub fn name_edge(&self, backwards: bool) -> Vec<u8> {
        self.common(|segments| match segments.last() {
            Some(Segment::Name(tokens)) if backwards => {
                tokens.iter().rev().map_while(Token::byte).collect()
            }
            Some(Segment::Name(tokens)) => tokens.iter().map_while(Token::byte).collect(),
            _ => Vec::new(),
        })
    }

    fn common(&self, part: impl Fn(&[Segment]) -> Vec<u8>) -> Vec<u8> {
        let shared = |a: Vec<u8>, b: Vec<u8>| {
            a.into_iter()
                .zip(b)
                .map_while(|(a, b)| (a == b).then_some(a))
                .collect()
        };
        self.0
            .iter()
            .map(|segments| part(segments))
            .reduce(shared)
            .unwrap_or_default()
    }
}

impl Token {
    fn byte(&self) -> Option<u8> {
        if let Self::Byte(byte) = self {
            Some(*byte)
        } else {
            None
        }
    }

    fn takes(&self, byte: u8) -> bool {
        match self {
            Self::Byte(own) => *own == byte,
            Self::Star => true,
            Self::Class(bits) => bits[usize::from(byte / 128)] >> (byte % 128) & 1 == 1,
        }
    }

    fn class(takes: impl Fn(u8) -> bool) -> Self {
        let half = |from: u8| {
            (0..128)
                .filter(|bit| takes(from + bit))
                .fold(0, |bits, bit| bits | 1 << bit)
        };
        Self::Class(Box::new([half(0), half(128)]))
    }
}

/// Whether `pattern` takes all of `items`. Only the last star is ever tried again, so time stays quadratic.
fn fits<P: PartialEq, T>(
    pattern: &[P],
    mut items: impl Iterator<Item = T> + Clone,
    star: &P,
    takes: impl Fn(&P, T) -> bool,
) -> bool {
    let mut at = 0;
    let mut retry = None;
    loop {
        if pattern.get(at) == Some(star) {
            at += 1;
            retry = Some((at, items.clone()));
            continue;
        }
        let Some(item) = items.next() else {
            return at == pattern.len();
        };
        if pattern.get(at).is_some_and(|part| takes(part, item)) {
            at += 1;
        } else if let Some((after_star, rest)) = &mut retry {
            rest.next();
            at = *after_star;
            items = rest.clone();
        } else {
            return false;
        }
    }
}

/// Whether some sequence fits both patterns.
fn meet<P: PartialEq>(a: &[P], b: &[P], star: &P, agree: impl Fn(&P, &P) -> bool) -> bool {
    match (a.contains(star), b.contains(star)) {
        (_, false) => fits(a, b.iter(), star, agree),
        (false, _) => fits(b, a.iter(), star, agree),
        // A star in each pattern can match the middle of the other, so only the ends can differ.
        (true, true) => {
            let fixed = |(a, b): &(&P, &P)| *a != star && *b != star;
            let ends = a
                .iter()
                .zip(b)
                .take_while(fixed)
                .chain(a.iter().rev().zip(b.iter().rev()).take_while(fixed));
            ends.into_iter().all(|(a, b)| agree(a, b))
        }
    }
}
