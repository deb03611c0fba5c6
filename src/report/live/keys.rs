//! What a terminal sends for the keys that the view knows.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Char(char),
    Up,
    Down,
    PageUp,
    PageDown,
    Home,
    End,
    Enter,
    Escape,
    Backspace,
    Suspend,
}

pub fn keys(typed: &str) -> Vec<Key> {
    let mut rest = typed;
    let mut keys = Vec::new();
    while let Some(first) = rest.chars().next() {
        let sequence = rest.strip_prefix("\x1b[").or(rest.strip_prefix("\x1bO"));
        if let Some(sequence) = sequence {
            let end = sequence
                .find(|c| matches!(c, '@'..='~'))
                .map_or(sequence.len(), |last| last + 1);
            keys.extend(named(&sequence[..end]));
            rest = &sequence[end..];
        } else {
            keys.extend(plain(first));
            rest = &rest[first.len_utf8()..];
        }
    }
    keys
}

fn named(sequence: &str) -> Option<Key> {
    Some(match sequence {
        "A" => Key::Up,
        "B" => Key::Down,
        "5~" => Key::PageUp,
        "6~" => Key::PageDown,
        "H" | "1~" | "7~" => Key::Home,
        "F" | "4~" | "8~" => Key::End,
        _ => return None,
    })
}

fn plain(typed: char) -> Option<Key> {
    Some(match typed {
        '\r' | '\n' => Key::Enter,
        '\x1b' => Key::Escape,
        '\x7f' | '\x08' => Key::Backspace,
        '\x1a' => Key::Suspend,
        _ if typed.is_control() => return None,
        _ => Key::Char(typed),
    })
}

impl Key {
    /// Where this key takes a cursor that is at `from`, among `0..=last`, if it is a key that moves.
    pub fn moves(self, from: usize, last: usize, page: usize) -> Option<usize> {
        let to = match self {
            Self::Up | Self::Char('k') => from.saturating_sub(1),
            Self::Down | Self::Char('j') => from + 1,
            Self::PageUp | Self::Char('b') => from.saturating_sub(page),
            Self::PageDown | Self::Char(' ') => from + page,
            Self::Home | Self::Char('g') => 0,
            Self::End | Self::Char('G') => last,
            _ => return None,
        };
        Some(to.min(last))
    }
}

#[cfg(test)]
mod tests {
    use super::Key::*;

    #[test]
    fn an_unknown_sequence_is_not_taken_for_its_letters() {
        assert_eq!(
            super::keys("\x1b[A\x1b[1;5qé\x1bOB\x1b[6~\x1b"),
            [Up, Char('é'), Down, PageDown, Escape]
        );
    }
}
