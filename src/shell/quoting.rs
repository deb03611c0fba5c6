//! Writes a value into a command so that the shell reads exactly that value.

use bstr::ByteSlice;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Within {
    Bare,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quoting {
    Word {
        within: Within,
        /// A value here that starts with `-` would be taken for an option.
        leads: bool,
        /// Even a plain value would run into its neighbour, as in `$x{{stem}}` or `{{stem}}>log`.
        glued: bool,
    },
    /// Only a plain value can stand here. Holds the name of the place.
    Impossible(&'static str),
}

const KEYWORDS: &str =
    "case coproc do done elif else esac fi for function if in select then time until while";

/// `value` as one word.
pub fn quote(value: &[u8]) -> String {
    Quoting::new(Within::Bare, "", "").quote(value, false)
}

impl Quoting {
    pub(super) fn new(within: Within, word_so_far: &str, after: &str) -> Self {
        let before_name =
            word_so_far.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let glued = before_name.ends_with(['$', '~'])
            || (within == Within::Bare && after.starts_with(['<', '>', '=']));
        Self::Word {
            within,
            leads: word_so_far.trim_matches(['"', '\'']).is_empty(),
            glued,
        }
    }

    /// The place's name, if `value` cannot stand there.
    pub fn refuses(self, value: &[u8]) -> Option<&'static str> {
        match self {
            Self::Impossible(place) if !is_plain(value) || value.starts_with(b"-") => Some(place),
            _ => None,
        }
    }

    pub fn quote(self, value: &[u8], is_path: bool) -> String {
        let Self::Word {
            within,
            leads,
            glued,
        } = self
        else {
            return value.to_str_lossy().into_owned();
        };
        let dot = if is_path && leads && value.starts_with(b"-") {
            "./"
        } else {
            ""
        };
        let is_keyword = leads
            && within == Within::Bare
            && KEYWORDS.split(' ').any(|word| word.as_bytes() == value);
        match value
            .to_str()
            .ok()
            .filter(|text| !text.contains(char::is_control))
        {
            Some(text) if is_plain(value) && !glued && !is_keyword => format!("{dot}{text}"),
            Some(text) if within == Within::Single => {
                format!("{dot}{}", text.replace('\'', r"'\''"))
            }
            Some(text)
                if within == Within::Double && !glued && !text.contains(['"', '$', '`', '\\']) =>
            {
                format!("{dot}{text}")
            }
            text => {
                // Step out of the quotes, write a quoted word, and step back in.
                let mark = match within {
                    Within::Bare => "",
                    Within::Single => "'",
                    Within::Double => "\"",
                };
                match text {
                    Some(text) => format!("{dot}{mark}'{}'{mark}", text.replace('\'', r"'\''")),
                    None => format!("{dot}{mark}$'{}'{mark}", value.escape_ascii()),
                }
            }
        }
    }
}

/// Whether the shell gives none of its characters a meaning, wherever it stands.
fn is_plain(value: &[u8]) -> bool {
    value.to_str().is_ok_and(|text| {
        text.chars()
            .all(|c| c.is_alphanumeric() || "_./-+@".contains(c))
    })
}
