//! What the user has put in a coding CLI's own files: settings, variables and keys.

use std::path::Path;
use std::{fs, io};

use jsonc_parser::ParseOptions;
use serde_json::Value;

use super::clis::{self, Needs, Variables};
use super::credentials::setting;
use super::error::{Doing, Error};
use super::host::{Host, Vars};
use crate::model::Cli;

pub const FILE: &str = "settings.json";

/// The CLI's `settings.json`, or null if it has none.
pub fn read(cli: Cli, host: &Host) -> Result<Value, Error> {
    read_own(clis::needs(cli), FILE, host)
}

/// The variables that the CLI sets for itself. They can name a cloud whose credentials it needs.
pub fn variables(cli: Cli, host: &Host) -> Vars {
    let needs = clis::needs(cli);
    let set = match needs.variables {
        Variables::None => return Vars::new(),
        Variables::InSettings => read_own(needs, FILE, host).unwrap_or_default().get("env").cloned(),
        Variables::InEnvFile => read_own(needs, ".env", host).ok(),
    };
    let set = set.as_ref().and_then(Value::as_object).into_iter().flatten();
    set.filter_map(|(name, value)| Some((name.into(), value.as_str()?.into()))).collect()
}

/// Every name and value in the CLI's settings and log-ins, for the secrets among them.
pub fn values(cli: Cli, host: &Host) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for folder in clis::needs(cli).folders {
        let own = folder.path(host);
        let settings = folder.setting_names(host).into_iter().map(|name| own.join(name));
        for path in settings.chain(folder.seed_paths(host)).filter(|_| folder.is_private()) {
            let strings = strings(parse(&path).unwrap_or_default());
            found.extend(strings.into_iter().filter(|(_, value)| !is_reference(value)));
        }
        found
            .extend(folder.logins.iter().flat_map(|name| tokens(parse(&own.join(name)).unwrap_or_default())));
    }
    found
}

/// The strings in a log-in. A long one is a token, whatever its name.
pub fn tokens(login: Value) -> impl Iterator<Item = (String, String)> {
    strings(login).into_iter().map(|(key, text)| (if text.len() >= 20 { key + " token" } else { key }, text))
}

fn strings(document: Value) -> Vec<(String, String)> {
    let (mut found, mut open) = (Vec::new(), vec![(String::new(), document)]);
    while let Some((key, value)) = open.pop() {
        match value {
            Value::String(text) => found.push((key, text)),
            Value::Object(entries) => open.extend(entries),
            Value::Array(items) => open.extend(items.into_iter().map(|item| (String::new(), item))),
            _ => {}
        }
    }
    found
}

/// Whether a value only says where a key is, as `$KEY`, `{env:KEY}` and `OPENAI_API_KEY` do.
fn is_reference(value: &str) -> bool {
    value.starts_with(['$', '{']) || value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
}

fn read_own(needs: &Needs, name: &str, host: &Host) -> Result<Value, Error> {
    let path = needs.folders.first().map(|folder| folder.path(host).join(name));
    match path.filter(|path| path.is_file()) {
        Some(path) => parse(&path).on("read", &path),
        None => Ok(Value::Null),
    }
}

/// Null for a file that holds no settings, such as instructions.
fn parse(path: &Path) -> io::Result<Value> {
    let text = || fs::read_to_string(path);
    match path.to_string_lossy().rsplit('.').next() {
        Some("json" | "jsonc") => {
            jsonc_parser::parse_to_serde_value(&text()?, &ParseOptions::default()).map_err(io::Error::other)
        }
        Some("toml") => toml::from_str(&text()?).map_err(io::Error::other),
        Some("env") => Ok(text()?.lines().filter_map(assignment).collect()),
        _ => Ok(Value::Null),
    }
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    setting(line.trim_start_matches('\u{feff}').trim_start().trim_start_matches("export "))
        .filter(|(name, value)| is_name(name) && !value.contains('\0'))
}
