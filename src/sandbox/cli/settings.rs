//! What the user has put in a coding CLI's own files: settings, and the variables and files that they name.

use std::path::Path;
use std::{fs, io};

use jsonc_parser::ParseOptions;
use serde_json::Value;

use super::open_folder::matching;
use super::{Needs, Variables};
use crate::process::error::{Doing, Error};
use crate::sandbox::credentials::locations::setting;
use crate::sandbox::host::{Host, Vars};

/// The CLI's main settings files, from the lowest precedence to the highest.
pub fn read(needs: &Needs, host: &Host) -> Result<Vec<Value>, Error> {
    let Some(folder) = needs.settings_folder() else {
        return Ok(Vec::new());
    };
    let mut files = Vec::new();
    for pattern in needs.main_settings {
        for path in matching(&folder.path(host), &[pattern]) {
            files.push(parse(&path).on("read", &path)?);
        }
    }
    files.retain(Value::is_object);
    Ok(files)
}

/// Whether `settings` take a model provider's key from this variable.
pub fn name_as_key(needs: &Needs, settings: &[Value], variable: &str) -> bool {
    let providers = settings
        .iter()
        .flat_map(|file| needs.provider_tables.iter().map(move |table| &file[table]));
    providers
        .flat_map(strings)
        .any(|text| text == variable || text.contains(&format!("{{env:{variable}}}")))
}

/// The entries of `folder` on the way to a file that `settings` name by a relative path.
pub fn neighbours<'a>(settings: &'a [Value], folder: &Path) -> Vec<&'a str> {
    let paths = settings
        .iter()
        .flat_map(strings)
        .flat_map(|text| text.split("{file:"));
    let paths = paths.filter_map(|path| path.trim_start_matches("./").split('}').next());
    paths
        .filter(|path| folder.join(path).is_file())
        .filter_map(|path| path.split('/').next())
        .collect()
}

pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(table) => table.values().flat_map(strings).collect(),
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        other => Vec::from_iter(other.as_str()),
    }
}

/// The variables that the CLI sets for itself. They can name a cloud whose credentials it needs.
pub fn variables(needs: &Needs, host: &Host) -> Vars {
    let file = match needs.variables {
        Variables::None => return Vars::new(),
        Variables::InSettings(file) => file,
        Variables::InEnvFile => ".env",
    };
    // Readers of `.env` files differ on these characters, so such a value is left to the CLI.
    let is_plain =
        |value: &&str| !value.is_empty() && !value.contains(['#', '`', '\\', '"', '\'', '=', '\0']);
    let settings = needs
        .settings_folder()
        .and_then(|folder| parse(&folder.path(host).join(file)).ok())
        .unwrap_or_default();
    let set = settings["env"].as_object().into_iter().flatten();
    set.filter_map(|(name, value)| Some((name.into(), value.as_str().filter(is_plain)?.into())))
        .collect()
}

/// Null for all that holds no settings, and for a pipe, which might never end. A `.env` file's come under `env`.
pub fn parse(path: &Path) -> io::Result<Value> {
    let text =
        || fs::read_to_string(path).map(|text| text.trim_start_matches('\u{feff}').to_owned());
    match path
        .to_string_lossy()
        .rsplit('.')
        .next()
        .filter(|_| path.is_file())
    {
        Some("json" | "jsonc") => {
            jsonc_parser::parse_to_serde_value(&text()?, &ParseOptions::default())
                .map_err(io::Error::other)
        }
        Some("toml") => toml::from_str(&text()?).map_err(io::Error::other),
        Some("env") => Ok(Value::from_iter([(
            "env",
            Value::from_iter(text()?.lines().filter_map(assignment)),
        )])),
        _ => Ok(Value::Null),
    }
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    setting(line.trim_start().trim_start_matches("export ")).filter(|(name, _)| is_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_people_save_it_and_no_nesting_is_too_deep() {
        let dir = tempfile::tempdir().unwrap();
        let parsed = |name: &str, text: &str| {
            fs::write(dir.path().join(name), text).unwrap();
            parse(&dir.path().join(name))
        };
        for (name, text) in [
            ("a.json", "\u{feff}// Mine\r\n{\"env\": {\"A\": \"b\",},}"),
            ("a.toml", "\u{feff}[env]\r\nA = 'b'"),
            (".env", "\u{feff}export A=\"b\" # mine\r\n# B=c\r\n"),
        ] {
            assert_eq!(
                parsed(name, text).unwrap(),
                serde_json::json!({"env": {"A": "b"}}),
                "{name}"
            );
        }
        assert!(parsed("deep.json", &"[".repeat(1 << 20)).is_err());
        assert!(parsed("deep.toml", &format!("a = {}", "[".repeat(1 << 20))).is_err());
    }
}
