//! The secret values that a run knows: masking them, and finding them.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};
use bstr::ByteSlice;

use super::recognize::{is_public, is_unmistakable, is_worth_masking, secret_parts};

const MASK: &[u8] = b"[masked]";

#[derive(Clone, Default)]
pub struct Secrets {
    values: BTreeSet<String>,
    /// Those that nobody would write without having copied them.
    unmistakable: BTreeSet<String>,
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// These secrets and the ones among `settings`; none if that adds nothing.
    pub fn with<N: AsRef<str>, V: AsRef<str>>(
        &self,
        settings: impl IntoIterator<Item = (N, V)>,
    ) -> Option<Self> {
        let mut values = self.values.clone();
        let mut unmistakable = self.unmistakable.clone();
        for (name, value) in settings {
            let name = name.as_ref();
            let value = value.as_ref();
            let parts = secret_parts(name, value);
            for part in parts.iter().copied().filter(|part| is_worth_masking(part)) {
                values.extend(spellings(part));
                // Of a URL or a connection string, only the password counts.
                let is_wrapper = parts
                    .iter()
                    .any(|inner| inner.len() < part.len() && part.contains(inner));
                let is_open = part == value && is_public(name);
                if !is_wrapper && !is_open && is_unmistakable(part) {
                    unmistakable.insert(part.to_owned());
                }
            }
        }
        (values.len() > self.values.len() || unmistakable.len() > self.unmistakable.len()).then(
            || {
                let finder = AhoCorasick::builder()
                    .match_kind(MatchKind::LeftmostLongest)
                    .build(&values)
                    .ok();
                Self {
                    values,
                    unmistakable,
                    finder,
                }
            },
        )
    }

    pub fn has_unmistakable(&self) -> bool {
        !self.unmistakable.is_empty()
    }

    pub fn unmistakable_in(&self, text: &[u8]) -> BTreeSet<String> {
        if !self
            .finder
            .as_ref()
            .is_some_and(|finder| finder.is_match(text))
        {
            return BTreeSet::new();
        }
        let is_there = |value: &&String| {
            spellings(value)
                .iter()
                .any(|spelling| text.contains_str(spelling))
        };
        self.unmistakable.iter().filter(is_there).cloned().collect()
    }

    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        let Some(finder) = &self.finder else {
            return text.to_vec();
        };
        let mut masked = Vec::with_capacity(text.len());
        finder.replace_all_with_bytes(text, &mut masked, |_, _, masked| {
            masked.extend_from_slice(MASK);
            true
        });
        masked
    }

    /// How much of an unfinished text can be masked now without cutting a secret in two.
    pub fn safe_cut(&self, text: &[u8]) -> usize {
        let Some(finder) = &self.finder else {
            return text.len();
        };
        let cut = text.len().saturating_sub(finder.max_pattern_len());
        finder
            .find_iter(text)
            .find(|found| found.range().contains(&cut))
            .map_or(cut, |found| found.start())
    }
}

/// Agents print JSON, in which quotes and backslashes look different.
fn spellings(value: &str) -> [String; 2] {
    [
        value.to_owned(),
        value.replace('\\', "\\\\").replace('"', "\\\""),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_be_written_by_chance_is_found() {
        let found = |name: &str, value: &str| {
            let secrets = Secrets::default().with([(name, value)]).unwrap_or_default();
            Vec::from_iter(secrets.unmistakable_in(value.as_bytes())).join(" ")
        };
        for value in [
            "sk-ant-api03-x7Kq9ZpL2m",
            "Tr0ub4dor-3",
            "x9$Kq!2m#Lp@",
            "3f2a9c1e-77b0",
            "key-0123456789",
        ] {
            assert_eq!(found("API_KEY", value), value);
        }
        let words = "development mysecretpassword test-password Password123! your_api_key_here localhost:5432 \
                     oauth2_proxy ./certs/dev.pem 123456789012 https://auth.example.com/v2/oauth2/token";
        for value in words.split(' ').chain(["-----BEGIN RSA PRIVATE KEY-----"]) {
            assert_eq!(found("AUTH_SECRET", value), "", "{value}");
        }
        for name in ["AUTH0_CLIENT_ID", "NEXT_PUBLIC_MAPS_KEY", "COMMIT"] {
            assert_eq!(found(name, "x7Kq9ZpL2mX7kQ9z"), "", "{name}");
        }
        assert_eq!(found("DB_DSN", "postgres://app:postgres@db1a2b3c/app"), "");
        assert_eq!(
            found("STORE", "AccountName=a;AccountKey=x7Kq9ZpL2m==;Port=1"),
            "x7Kq9ZpL2m=="
        );
    }

    #[test]
    fn a_value_is_masked_in_json_and_line_by_line_but_a_plain_word_is_not() {
        let settings = [
            ("A_TOKEN", "quo\"ted-123"),
            ("B_KEY", "Line-One-1\nLine-Two-2"),
            ("PASSWORD", "postgres"),
        ];
        let secrets = Secrets::default().with(settings).unwrap();
        assert_eq!(
            secrets.mask(br#""quo\"ted-123" Line-Two-2 postgres"#),
            br#""[masked]" [masked] postgres"#
        );
    }
}
