//! Decides what the user's log-in file and a sandboxed CLI's copy of it should hold.
//!
//! A refresh token works once, so a refreshed log-in must reach the other side. A CLI that loses a race
//! to refresh may blank its tokens, so a changed log-in is not always a better one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::Login;
use crate::model::text::digest;

/// A digest of each log-in as the user had it when both sides last agreed, by its JSON pointer.
pub type Record = BTreeMap<String, String>;

#[derive(Debug, PartialEq)]
pub struct Merged {
    pub users: Value,
    pub copy: Value,
    pub record: Record,
}

/// Only a log-in that the user has can be replaced, so an agent can neither add one nor remove one.
pub fn merge(login: &Login, users: &Value, copy: &Value, record: &Record) -> Merged {
    let mut merged = Merged {
        users: users.clone(),
        copy: users.clone(),
        record: Record::new(),
    };
    for pointer in pointers(login, users) {
        let theirs = users.pointer(&pointer).unwrap_or(&Value::Null);
        let ours = copy.pointer(&pointer).unwrap_or(&Value::Null);
        let agreed = record.get(&pointer);
        let has_changed = |entry: &Value| agreed != Some(&fingerprint(entry));

        let is_refreshed = has_changed(ours) && can_replace(login, ours, theirs);
        if is_refreshed && (!has_changed(theirs) || is_blank(theirs)) {
            set(&mut merged.users, &pointer, ours);
            set(&mut merged.copy, &pointer, ours);
            merged.record.insert(pointer, fingerprint(ours));
        } else if is_blank(theirs) && can_replace(login, ours, theirs) {
            // The sandboxed CLI may have won the race, and be about to save its new tokens.
            set(&mut merged.copy, &pointer, ours);
            merged.record.insert(pointer, fingerprint(ours));
        } else {
            merged.record.insert(pointer, fingerprint(theirs));
        }
    }
    if let Some(renewal) = &login.renewal {
        set(&mut merged.copy, renewal.refresh_token, &Value::Null);
    }
    merged
}

/// Where the log-ins in a file are.
fn pointers(login: &Login, file: &Value) -> Vec<String> {
    if !login.is_by_key {
        return vec![String::new()];
    }
    let keys = file.as_object().into_iter().flat_map(|table| table.keys());
    keys.map(|key| child(key)).collect()
}

fn child(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn set(file: &mut Value, pointer: &str, value: &Value) {
    if let Some(place) = file.pointer_mut(pointer) {
        place.clone_from(value);
    }
}

fn fingerprint(entry: &Value) -> String {
    digest(entry.to_string(), 32)
}

/// Whether `new` has every token that `old` has or had, and is no older.
fn can_replace(login: &Login, new: &Value, old: &Value) -> bool {
    let wanted = tokens(old);
    let new_tokens = tokens(new);
    let is_filled = |pointer| {
        new_tokens
            .get(pointer)
            .is_some_and(|token| !token.is_empty())
    };
    !wanted.is_empty()
        && wanted.keys().all(is_filled)
        && freshness(login, new) >= freshness(login, old)
}

fn is_blank(entry: &Value) -> bool {
    let tokens = tokens(entry);
    !tokens.is_empty() && tokens.values().all(|token| token.is_empty())
}

/// The tokens in a log-in, by their JSON pointers.
fn tokens(entry: &Value) -> BTreeMap<String, &str> {
    let mut found = BTreeMap::new();
    for (key, value) in entry.as_object().into_iter().flatten() {
        let name = key.to_ascii_lowercase();
        let is_token = name.ends_with("token") || name == "access" || name == "refresh";
        if let Some(token) = value.as_str().filter(|_| is_token) {
            found.insert(child(key), token);
        }
        for (pointer, token) in tokens(value) {
            found.insert(child(key) + &pointer, token);
        }
    }
    found
}

fn freshness(login: &Login, entry: &Value) -> Option<f64> {
    match entry.pointer(login.freshness)? {
        Value::String(time) => Some(time.parse::<Timestamp>().ok()?.as_millisecond() as f64),
        number => number.as_f64(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const LOGIN: Login = Login {
        file: "auth.json",
        is_by_key: true,
        freshness: "/expires",
        renewal: None,
    };

    fn entry(token: &str, expires: u64) -> Value {
        json!({"type": "oauth", "access": token, "refresh": token, "expires": expires})
    }

    fn after_agreeing_on(agreed: &Value, users: &Value, copy: &Value) -> Merged {
        let record = merge(&LOGIN, agreed, &Value::Null, &Record::new()).record;
        merge(&LOGIN, users, copy, &record)
    }

    #[test]
    fn no_side_gets_a_worse_log_in() {
        let first = json!({"a": entry("first", 10)});
        let fresh = json!({"a": entry("fresh", 20)});
        let older = json!({"a": entry("older", 5)});
        let blank = json!({"a": entry("", 0)});
        let partial = json!({"a": {"access": "fresh", "refresh": "", "expires": 20}});
        let logged_out = json!({});
        for (case, users, copy, expected_users, expected_copy) in [
            ("the agent refreshed", &first, &fresh, &fresh, &fresh),
            ("the user refreshed", &fresh, &first, &fresh, &fresh),
            ("the agent lost the race", &first, &blank, &first, &first),
            ("the user lost the race", &blank, &fresh, &fresh, &fresh),
            ("the race is not over", &blank, &first, &blank, &first),
            ("the agent saved old tokens", &first, &older, &first, &first),
            ("the agent lost one token", &first, &partial, &first, &first),
            ("the user switched accounts", &older, &fresh, &older, &older),
            (
                "the user logged out",
                &logged_out,
                &fresh,
                &logged_out,
                &logged_out,
            ),
            ("the agent logged out", &first, &logged_out, &first, &first),
        ] {
            let merged = after_agreeing_on(&first, users, copy);
            assert_eq!(&merged.users, expected_users, "{case}");
            assert_eq!(&merged.copy, expected_copy, "{case}");
        }
    }

    #[test]
    fn each_side_can_refresh_another_log_in_in_the_same_file() {
        let file = |a, b| json!({"a": entry("a", a), "https://b/": entry("b", b)});
        let merged = after_agreeing_on(&file(1, 1), &file(2, 1), &file(1, 2));
        assert_eq!(merged.users, file(2, 2));
        assert_eq!(merged.copy, file(2, 2));
    }
}
