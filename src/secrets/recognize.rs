//! Tells secrets from other settings, by their names and by the shapes of their values.

use std::sync::LazyLock;

use regex::Regex;

/// A name with one of these as a word is a secret's.
const WORDS: &[&str] = &[
    "AUTH", "COOKIE", "CREDS", "DSN", "JWT", "KEY", "KEYS", "PASS", "PAT", "PSK", "PWD", "WEBHOOK",
];
/// So is a name with a word that ends in one of these, as PGPASSWORD has.
#[rustfmt::skip]
const ENDINGS: &[&str] = &[
    "ACCESSKEY", "ACCESSSIGNATURE", "ACCOUNTKEY", "APIKEY", "AUTHIDENT", "AUTHORIZATION", "CREDENTIAL",
    "CREDENTIALS", "PASSPHRASE", "PASSWD", "PASSWORD", "PRIVATEKEY", "SECRET", "SECRETKEY", "SECRETS", "TOKEN",
];
/// Names that the words get wrong, and whether they are secrets'.
const EXCEPTIONS: &[(&str, bool)] = &[
    ("BW_SESSION", true),
    ("COREPACK_INTEGRITY_KEYS", false),
    ("OP_SESSION_", true),
];

/// Keys that their issuers mark.
const MARKED: &str = concat!(
    r#"(?:^|[ =,;"'>])((?:[sr]k_(?:live|test)_|sk-(?:ant|or|proj|svcacct)-|whsec_|gh[oprsu]_|github_pat_|glpat-"#,
    r"|xox[abprs]-|pypi-Ag|AIza)[0-9A-Za-z_-]{12,}|(?:sk-|npm_|hf_)[0-9A-Za-z]{30,}",
    r"|eyJ[0-9A-Za-z_-]+\.eyJ[0-9A-Za-z_.-]+)"
);
/// What stands before a value in a connection string, a query, a header, JSON or XML. A bare colon is PATH's.
const LABEL: &str =
    r#"([A-Za-z][0-9A-Za-z_.-]*)(?: ?= ?|": ?|: |>)["']?(?:(?:[Bb]earer|[Bb]asic)(?: |%20))?"#;
static SHAPES: LazyLock<Option<(Regex, Regex)>> =
    LazyLock::new(|| Regex::new(MARKED).ok().zip(Regex::new(LABEL).ok()));

/// Whether a variable or a setting looks as if it held a secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    is_secret_whole(name, value) || !secrets_within(value).is_empty()
}

/// What is secret in a setting. Line by line, because that is how output is masked.
pub fn secret_parts<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let lines = value
        .lines()
        .filter(|_| is_secret_whole(name, value))
        .map(str::trim);
    let lines = lines.map(|line| {
        line.trim_start_matches("Bearer ")
            .trim_start_matches("Basic ")
    });
    lines
        .filter(|line| !line.is_empty())
        .chain(secrets_within(value))
        .collect()
}

fn is_secret_whole(name: &str, value: &str) -> bool {
    has_secret_name(name)
        || value.contains("PRIVATE KEY-----")
        || value.contains("PRIVATE KEY BLOCK-----")
}

fn secrets_within(text: &str) -> Vec<&str> {
    let mut found = Vec::from_iter(url_password(text));
    let Some((marked, label)) = &*SHAPES else {
        return found;
    };
    found.extend(
        marked
            .captures_iter(text)
            .filter_map(|key| Some(key.get(1)?.as_str())),
    );
    found.extend(label.captures_iter(text).filter_map(|label| {
        let rest = &text[label.get(0)?.end()..];
        let value = rest
            .split(|c: char| c.is_whitespace() || ";,&\"'<".contains(c))
            .next()?;
        let is_password = matches!(&label[1], "Password" | "password" | "Pwd" | "pwd");
        let is_secret = is_password || (has_secret_name(&label[1]) && is_worth_masking(value));
        (is_secret && !value.is_empty() && !value.starts_with(['$', '[', '{'])).then_some(value)
    }));
    found
}

pub fn has_marked_key(text: &str) -> bool {
    SHAPES
        .as_ref()
        .is_some_and(|(marked, _)| marked.is_match(text))
}

pub fn has_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    if let Some((_, secret)) = EXCEPTIONS.iter().find(|(start, _)| name.starts_with(start)) {
        return *secret;
    }
    let tells =
        |word: &str| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending));
    // cargo's `credential-provider` names a program.
    name != "PWD"
        && !name.ends_with("PROVIDER")
        && name.split(|c: char| !c.is_ascii_alphabetic()).any(tells)
}

/// The password in `scheme://user:password@host`, or a token in the user's place.
fn url_password(text: &str) -> Option<&str> {
    text.split("://").skip(1).find_map(|rest| {
        let (user, _) = rest.split(['/', ' ', '\n']).next()?.rsplit_once('@')?;
        let password = user.split_once(':').map(|(_, password)| password);
        password
            .filter(|password| !password.is_empty())
            .or((user.len() >= 20).then_some(user))
    })
}

/// Masking a short value, a path, a host, a number or a word such as "postgres" would garble evidence and protect nothing.
pub fn is_worth_masking(value: &str) -> bool {
    let is_plain = |kind: fn(&u8) -> bool| value.len() < 12 && value.as_bytes().iter().all(kind);
    let is_path = value.starts_with('/') && std::path::Path::new(value).exists();
    let is_origin = value
        .split_once("://")
        .is_some_and(|(_, rest)| !rest.trim_end_matches('/').contains(['/', '@', '?']));
    value.len() >= 8
        && !is_origin
        && !is_plain(u8::is_ascii_lowercase)
        && !is_plain(u8::is_ascii_digit)
        && !is_path
}

/// Whether a value is unlike any word, name or number that a worker might think of by itself.
pub fn is_unmistakable(value: &str) -> bool {
    let is_joint = |c: char| " -_./:".contains(c);
    let is_odd = |word: &str| {
        let digits = word.matches(char::is_numeric).count();
        word.len() >= 20 || (word.len() >= 16 && digits > 0) || (word.len() >= 8 && digits >= 5)
    };
    let kind = |byte: u8| {
        (
            byte.is_ascii_lowercase(),
            byte.is_ascii_uppercase(),
            byte.is_ascii_digit(),
        )
    };
    let is_switch = |pair: &&[u8]| {
        kind(pair[0]) != kind(pair[1])
            && !(pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase())
    };
    let switches = value
        .split(is_joint)
        .flat_map(|word| word.as_bytes().windows(2))
        .filter(is_switch)
        .count();
    value.len() >= 10
        && value.contains(char::is_alphabetic)
        && (switches >= 4 || value.split(is_joint).any(is_odd))
}

/// Whether a secret-looking name is of something that code may well hold, as AUTH_CLIENT_ID is.
pub fn is_public(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["PUBLIC", "PUBLISHABLE"]
        .iter()
        .any(|word| name.contains(word))
        || ["_AUDIENCE", "_DOMAIN", "_HOST", "_ID", "_ISSUER"]
            .iter()
            .any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_other_settings() {
        for name in [
            "AWS_SECRET_ACCESS_KEY",
            "PGPASSWORD",
            "MYSQL_PWD",
            "npm_config__authToken",
            "GH_PAT",
        ] {
            assert!(is_secret(name, "x"), "{name}");
        }
        for name in [
            "PWD",
            "PATH",
            "KEYBOARD",
            "AUTHOR",
            "MAX_THINKING_TOKENS",
            "TOKENIZERS_PARALLELISM",
        ] {
            assert!(!is_secret(name, "x"), "{name}");
        }
        assert!(is_secret("REDIS_URL", "redis://:pw@host"));
        assert!(!is_secret("REMOTE", "ssh://git@host:22/a:b@c"));
    }

    #[test]
    fn a_secret_under_a_plain_name_is_told_by_its_shape() {
        for value in [
            "sk_live_0123456789ab",
            "AccountName=a;AccountKey=c2VjcmV0IGtleQ==",
            "Server=db;Pwd=hunter2;",
            "team=a,authorization=Bearer%20abcd1234efgh",
            "Authorization: Bearer abcd1234efgh",
            "https://host/feed?page=1&access_token=abcd1234efgh",
            r#"{"db": {"password": "hunter2"}}"#,
            "<server><password>hunter2</password></server>",
        ] {
            assert!(is_secret("SETTING", value), "{value}");
        }
        for value in [
            "/opt/auth:/missing/folder/bin:/home/sk-ant-0123456789abcdef/bin",
            "-Djavax.net.ssl.trustStorePassword=changeit -Dapi.token=${API_TOKEN}",
            "*.key=00;31:*.pem=00;31",
            "npm_lifecycle_event",
        ] {
            assert!(!is_secret("SETTING", value), "{value}");
        }
    }
}
