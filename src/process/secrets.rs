//! Tells secrets from other settings, and masks the values that it knows.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};

const MASK: &[u8] = b"[masked]";
/// A shorter value would match ordinary text.
const SHORTEST: usize = 8;

/// A name with one of these as a word is a secret's.
const WORDS: &[&str] =
    &["AUTH", "COOKIE", "CREDS", "DSN", "JWT", "KEY", "KEYS", "PASS", "PAT", "PSK", "PWD", "WEBHOOK"];
/// So is a name with a word that ends in one of these, as PGPASSWORD has.
#[rustfmt::skip]
const ENDINGS: &[&str] = &[
    "ACCESSKEY", "APIKEY", "AUTHORIZATION", "CREDENTIAL", "CREDENTIALS", "PASSPHRASE", "PASSWD",
    "PASSWORD", "PRIVATEKEY", "SECRET", "SECRETKEY", "SECRETS", "TOKEN",
];
/// Names that the words get wrong, and whether they are secrets'.
const EXCEPTIONS: &[(&str, bool)] =
    &[("BW_SESSION", true), ("COREPACK_INTEGRITY_KEYS", false), ("OP_SESSION_", true)];

/// Whether a variable or a setting looks as if it held a secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    has_secret_name(name) || url_password(value).is_some() || value.contains("PRIVATE KEY-----")
}

fn has_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    if let Some((_, secret)) = EXCEPTIONS.iter().find(|(start, _)| name.starts_with(start)) {
        return *secret;
    }
    let tells = |word: &str| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending));
    name != "PWD" && name.split(|c: char| !c.is_ascii_alphabetic()).any(tells)
}

/// The password in `scheme://user:password@host`, or a token in the user's place.
fn url_password(text: &str) -> Option<&str> {
    text.split("://").skip(1).find_map(|rest| {
        let (user, _) = rest.split(['/', ' ', '\n']).next()?.rsplit_once('@')?;
        let password = user.split_once(':').map(|(_, password)| password);
        password.filter(|password| !password.is_empty()).or((user.len() >= 20).then_some(user))
    })
}

#[derive(Clone, Default)]
pub struct Secrets {
    values: BTreeSet<String>,
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// These secrets and the ones among `settings`; none if that adds nothing.
    pub fn with<N: AsRef<str>, V: AsRef<str>>(
        &self,
        settings: impl IntoIterator<Item = (N, V)>,
    ) -> Option<Self> {
        let mut values = self.values.clone();
        for (name, value) in settings {
            let (name, value) = (name.as_ref(), value.as_ref());
            if is_secret(name, value) {
                // Line by line, because that is how output is masked.
                let whole = has_secret_name(name) || url_password(value).is_none();
                let parts = value.lines().filter(|_| whole).chain(url_password(value)).map(str::trim);
                for part in parts.filter(|part| is_worth_masking(part)) {
                    // Agents print JSON, in which quotes and backslashes look different.
                    values.extend([part.to_owned(), part.replace('\\', "\\\\").replace('"', "\\\"")]);
                }
            }
        }
        (values.len() > self.values.len()).then(|| {
            let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&values).ok();
            Self { values, finder }
        })
    }

    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        let Some(finder) = &self.finder else { return text.to_vec() };
        let mut masked = Vec::with_capacity(text.len());
        finder.replace_all_with_bytes(text, &mut masked, |_, _, masked| {
            masked.extend_from_slice(MASK);
            true
        });
        masked
    }

    /// How much of an unfinished text can be masked now without cutting a secret in two.
    pub fn safe_cut(&self, text: &[u8]) -> usize {
        let Some(finder) = &self.finder else { return text.len() };
        let cut = text.len().saturating_sub(finder.max_pattern_len());
        finder.find_iter(text).find(|found| found.range().contains(&cut)).map_or(cut, |found| found.start())
    }
}

/// Masking a path, a host, a number or a plain word such as "postgres" would garble evidence and protect nothing.
fn is_worth_masking(value: &str) -> bool {
    let is_plain = |kind: fn(&u8) -> bool| value.len() < 12 && value.as_bytes().iter().all(kind);
    let is_path = value.starts_with('/') && std::path::Path::new(value).exists();
    let is_origin = value
        .split_once("://")
        .is_some_and(|(_, rest)| !rest.trim_end_matches('/').contains(['/', '@', '?']));
    value.len() >= SHORTEST
        && !is_origin
        && !is_plain(u8::is_ascii_lowercase)
        && !is_plain(u8::is_ascii_digit)
        && !is_path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_other_settings() {
        for name in ["AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "MYSQL_PWD", "npm_config__authToken", "GH_PAT"] {
            assert!(is_secret(name, "x"), "{name}");
        }
        for name in ["PWD", "PATH", "KEYBOARD", "AUTHOR", "MAX_THINKING_TOKENS", "TOKENIZERS_PARALLELISM"] {
            assert!(!is_secret(name, "x"), "{name}");
        }
        assert!(is_secret("REDIS_URL", "redis://:pw@host"));
        assert!(!is_secret("REMOTE", "ssh://git@host:22/a:b@c"));
    }

    #[test]
    fn a_value_is_masked_in_json_and_line_by_line_but_a_plain_word_is_not() {
        let settings =
            [("A_TOKEN", "quo\"ted-123"), ("B_KEY", "Line-One-1\nLine-Two-2"), ("PASSWORD", "postgres")];
        let secrets = Secrets::default().with(settings).unwrap();
        assert_eq!(
            secrets.mask(br#""quo\"ted-123" Line-Two-2 postgres"#),
            br#""[masked]" [masked] postgres"#
        );
    }
}
