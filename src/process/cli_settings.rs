//! What the user has put in a coding CLI's own files: settings, variables and keys.

use std::path::Path;
use std::{fs, io};

use jsonc_parser::ParseOptions;
use serde_json::Value;

use super::clis::{self, Needs, Variables};
use super::credentials::setting;
use super::error::{Doing, Error};
use super::host::{Host, Vars};
use super::secrecy::has_secret_name;
use crate::disk::entries;
use crate::model::Cli;

pub const FILE: &str = "settings.json";

/// Tables whose entries go to a program or a server, and may be secret under any name.
const PASSED_ON: &[&str] = &["args", "env", "environment", "headers", "http_headers"];

/// The CLI's main settings files, the weakest first.
pub fn read(cli: Cli, host: &Host) -> Result<Vec<Value>, Error> {
    let needs = clis::needs(cli);
    let files = needs.main_settings.iter().map(|name| read_own(needs, name, host));
    files.filter(|file| !matches!(file, Ok(Value::Null))).collect()
}

/// Whether `settings` take a model provider's key from this variable.
pub fn name_as_key(settings: &[Value], variable: &str) -> bool {
    let providers = settings.iter().flat_map(|file| [&file["model_providers"], &file["provider"]]);
    providers.flat_map(strings).any(|text| text == variable || text.contains(&format!("{{env:{variable}}}")))
}

/// The entries beside `settings` that they lead to by a relative path.
pub fn neighbours(settings: &[Value]) -> Vec<&str> {
    let paths = settings.iter().flat_map(strings).flat_map(|text| text.split("{file:"));
    let paths = paths.filter(|path| path.contains(['.', '/', '}']));
    paths.filter_map(|path| path.trim_start_matches("./").split(['/', '}']).next()).collect()
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(table) => table.values().flat_map(strings).collect(),
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        other => Vec::from_iter(other.as_str()),
    }
}

/// The variables that the CLI sets for itself. They can name a cloud whose credentials it needs.
pub fn variables(cli: Cli, host: &Host) -> Vars {
    let needs = clis::needs(cli);
    let file = match needs.variables {
        Variables::None => return Vars::new(),
        Variables::InSettings => FILE,
        Variables::InEnvFile => ".env",
    };
    // Readers of `.env` files differ on these characters, so such a value is left to the CLI.
    let is_plain =
        |value: &&str| !value.is_empty() && !value.contains(['#', '`', '\\', '"', '\'', '=', '\0']);
    let settings = read_own(needs, file, host).unwrap_or_default();
    let set = settings["env"].as_object().into_iter().flatten();
    set.filter_map(|(name, value)| Some((name.into(), value.as_str().filter(is_plain)?.into()))).collect()
}

/// The names and values in the CLI's files that may be keys.
pub fn keys(cli: Cli, host: &Host) -> Vec<(String, String)> {
    let folders = clis::needs(cli).folders.iter().filter(|folder| folder.is_private());
    let files = folders.flat_map(|folder| {
        let own = folder.path(host);
        let extensions = entries(&own.join("extensions")).map(|extension| extension.path().join(".env"));
        entries(&own).map(|entry| entry.path()).chain(extensions).chain(folder.seed_paths(host))
    });
    files.flat_map(|file| keys_in(&parse(&file).unwrap_or_default())).collect()
}

/// Only where a key belongs: elsewhere these files hold past prompts and commands, which may look like anything.
pub fn keys_in(document: &Value) -> Vec<(String, String)> {
    let (mut found, mut open) = (Vec::new(), vec![("", document, false)]);
    while let Some((name, value, is_passed_on)) = open.pop() {
        // As opencode calls the two.
        let name = if matches!(name, "access" | "refresh") { "token" } else { name };
        let holds_passed_on = PASSED_ON.contains(&name);
        match value {
            Value::String(text) if !is_reference(text) => {
                if is_passed_on || has_secret_name(name) || name.to_ascii_lowercase().ends_with("url") {
                    found.push((name.to_owned(), text.clone()));
                }
            }
            Value::Object(table) if !name.starts_with("cached") => {
                open.extend(table.iter().map(|(name, value)| (name.as_str(), value, holds_passed_on)));
            }
            Value::Array(items) => {
                // An argument is named by the option before it.
                let names = [None].into_iter().chain(items.iter().map(option)).map(Option::unwrap_or_default);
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
    argument.as_str().filter(|text| text.starts_with('-') && !text.contains('='))
}

/// Whether a value only says where a key is, as `$KEY`, `{env:KEY}` and `OPENAI_API_KEY` do.
fn is_reference(value: &str) -> bool {
    let is_name =
        value.contains('_') && value.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    let value = value.trim_start_matches("Bearer ");
    is_name || value.starts_with('$') || ["${", "{env:", "{file:"].iter().any(|mark| value.contains(mark))
}

fn read_own(needs: &Needs, name: &str, host: &Host) -> Result<Value, Error> {
    let Some(path) = needs.settings_folder().map(|folder| folder.path(host).join(name)) else {
        return Ok(Value::Null);
    };
    parse(&path).on("read", &path)
}

/// Null for all that holds no settings, and for a pipe, which might never end. A `.env` file's come under `env`.
pub fn parse(path: &Path) -> io::Result<Value> {
    let text = || fs::read_to_string(path);
    match path.to_string_lossy().rsplit('.').next().filter(|_| path.is_file()) {
        Some("json" | "jsonc") => {
            jsonc_parser::parse_to_serde_value(&text()?, &ParseOptions::default()).map_err(io::Error::other)
        }
        Some("toml") => toml::from_str(&text()?).map_err(io::Error::other),
        Some("env") => {
            Ok(Value::from_iter([("env", Value::from_iter(text()?.lines().filter_map(assignment)))]))
        }
        _ => Ok(Value::Null),
    }
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    setting(line.trim_start_matches('\u{feff}').trim_start().trim_start_matches("export "))
        .filter(|(name, _)| is_name(name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::process::secrets::Secrets;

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
            "anthropic": {"refresh": key(6)},
        });

        let secrets = Secrets::default().with(keys_in(&document)).unwrap();

        for text in ordinary {
            assert_eq!(secrets.mask(text.as_bytes()), text.as_bytes(), "{text}");
        }
        for key in (0..7).map(key) {
            assert_eq!(Vec::from_iter(secrets.unmistakable_in(key.as_bytes())), [key]);
        }
    }
}
