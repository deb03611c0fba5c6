//! The keys in a coding CLI's settings and log-ins.

use serde_json::Value;

use super::Needs;
use super::open_folder::matching;
use super::settings::parse;
use crate::sandbox::host::Host;
use crate::secrets::recognize::{has_marked_key, has_secret_name};

/// Tables whose entries go to a program or a server, and may be secret under any name.
const PASSED_ON: &[&str] = &["args", "env", "environment", "headers", "http_headers"];

/// The names and values in the CLI's files that may be keys.
pub fn of(needs: &Needs, host: &Host) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for folder in needs.folders.iter().filter(|folder| folder.is_private()) {
        let path = folder.path(host);
        files.extend(folder.logins.iter().map(|login| path.join(login.file)));
        for name in folder.settings {
            files.extend(matching(&path, &[name]));
        }
        for components in folder.other_secrets {
            files.extend(matching(&path, components));
        }
        files.extend(folder.seed_paths(host));
    }
    files
        .iter()
        .flat_map(|file| within(&parse(file).unwrap_or_default()))
        .collect()
}

/// Only where a key belongs, or if its issuer has marked it: elsewhere these files hold past prompts and commands,
/// which may look like anything.
pub fn within(document: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut open = vec![("", document, false)];
    while let Some((name, value, is_passed_on)) = open.pop() {
        // Short for `access_token` and `refresh_token`.
        let name = if matches!(name, "access" | "refresh") {
            "token"
        } else {
            name
        };
        let holds_passed_on = PASSED_ON.contains(&name);
        let may_be_key =
            || is_passed_on || has_secret_name(name) || name.to_ascii_lowercase().ends_with("url");
        match value {
            Value::String(text)
                if (may_be_key() || has_marked_key(text)) && !is_reference(text) =>
            {
                found.push((name.to_owned(), text.clone()))
            }
            Value::Object(table) if !name.starts_with("cached") => {
                open.extend(
                    table
                        .iter()
                        .map(|(name, value)| (name.as_str(), value, holds_passed_on)),
                );
            }
            Value::Array(items) => {
                // An argument is named by the option before it.
                let names = [None]
                    .into_iter()
                    .chain(items.iter().map(option))
                    .map(Option::unwrap_or_default);
                let named = names
                    .zip(items)
                    .map(|(name, item)| (if option(item).is_some() { "" } else { name }, item));
                open.extend(named.map(|(name, item)| (name, item, holds_passed_on)));
            }
            _ => {}
        }
    }
    found
}

fn option(argument: &Value) -> Option<&str> {
    argument
        .as_str()
        .filter(|text| text.starts_with('-') && !text.contains('='))
}

/// Whether a value only says where a key is, as `$KEY`, `{env:KEY}` and `OPENAI_API_KEY` do.
fn is_reference(value: &str) -> bool {
    let is_name = value.contains('_')
        && value
            .bytes()
            .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    let value = value.trim_start_matches("Bearer ");
    is_name
        || value.starts_with('$')
        || ["${", "{env:", "{file:"]
            .iter()
            .any(|mark| value.contains(mark))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::secrets::known::Secrets;

    #[test]
    fn keys_are_found_where_they_belong_and_nowhere_else() {
        let key = |n: u32| format!("k7Qx2Vb9Lm4Tz8R{n}");
        let ordinary = [
            "someone1985@example.com",
            "https://mcp.example.com/mcp",
            "testsecretforlocaldevelopment",
            "getAccessTokenFromRequest(req)",
            "CONTEXT7_API_KEY",
            "Bearer ${GITHUB_TOKEN}",
            "{env:OPENAI_API_KEY}",
            "enabled_for_everyone",
            "--no-browser",
        ];
        let document = json!({
            "active": ordinary[0],
            "mcpOAuth": {"x": {"serverUrl": ordinary[1], "accessToken": key(0)}},
            "permissions": {"allow": [format!("Bash(JWT_SECRET={} npm test)", ordinary[2])]},
            "history": [{"display": format!("const token = {}", ordinary[3])}],
            "env_key": ordinary[4],
            "headers": {"Authorization": ordinary[5], "Proxy-Authorization": format!("Bearer {}", key(1))},
            "options": {"apiKey": ordinary[6], "baseURL": format!("https://host/v1?api_key={}", key(2))},
            "cachedFeatures": {"new_auth": ordinary[7]},
            "args": ["--auth", ordinary[8], "--api-key", key(3), format!("--token={}", key(4))],
            "env": {"HEADERS": format!(r#"{{"Authorization": "Bearer {}"}}"#, key(5))},
            "identity": format!("eyJhbGciOi.eyJzdWIiOi.{}", key(7)),
            "anthropic": {"refresh": key(6)},
        });

        let secrets = Secrets::default().with(within(&document)).unwrap();

        for text in ordinary {
            assert_eq!(secrets.mask(text.as_bytes()), text.as_bytes(), "{text}");
        }
        for key in (0..7)
            .map(key)
            .chain([format!("eyJhbGciOi.eyJzdWIiOi.{}", key(7))])
        {
            assert_eq!(
                Vec::from_iter(secrets.unmistakable_in(key.as_bytes())),
                [key]
            );
        }
    }
}
