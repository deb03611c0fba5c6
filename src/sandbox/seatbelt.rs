//! The policy as a profile for macOS's `sandbox-exec`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use super::policy::{Grant, Policy};

/// What every child may do, before the policy's rules on paths.
const BASE: &str = include_str!("seatbelt.sb");

/// The command line to put before a child's.
pub fn wrapper(policy: &Policy) -> Vec<OsString> {
    vec![
        "/usr/bin/sandbox-exec".into(),
        "-p".into(),
        format!("{BASE}{}", path_rules(policy)).into(),
    ]
}

/// Later rules win, and the policy gives deeper paths later.
fn path_rules(policy: &Policy) -> String {
    let mut profile = String::new();
    let mut hidden_parents = BTreeSet::new();
    for (path, grant) in policy.rules() {
        let filter = filter(path);
        let [read, write] = match grant {
            Grant::Hidden => ["deny", "deny"],
            Grant::Read => ["allow", "deny"],
            Grant::Write => ["allow", "allow"],
        };
        profile += &format!(
            "({read} file-read-data {filter})\n({write} file-write* {filter})\n\
             ({write} network-outbound (remote unix-socket (subpath {})))\n",
            quoted(&path.to_string_lossy())
        );
        if grant != Grant::Hidden {
            let parents = path.ancestors().skip(1);
            hidden_parents.extend(parents.filter(|parent| policy.grant(parent) == Grant::Hidden));
        }
    }
    // Bun and esbuild list every folder above the one they work in, and fail if they cannot.
    for parent in hidden_parents {
        let parent = quoted(&parent.to_string_lossy());
        profile += &format!("(allow file-read-data (literal {parent}))\n");
    }
    profile
}

/// Matches `path` and all under it. A `*` at the start of its last component matches any prefix, as in a
/// CLI's list of settings files.
fn filter(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match (path.parent(), name.strip_prefix('*')) {
        (Some(folder), Some(suffix)) => {
            let folder = regex::escape(&folder.to_string_lossy());
            let pattern = format!("^{folder}/[^/]*{}(/|$)", regex::escape(suffix));
            format!("(regex {})", quoted(&pattern))
        }
        _ => format!("(subpath {})", quoted(&path.to_string_lossy())),
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deeper_rules_come_later_and_paths_stay_text() {
        let policy = Policy::from(vec![
            ("/Users/u/repo/.git/objects", Grant::Read),
            ("/Users/u/state/\"tree\"", Grant::Write),
            ("/Users/u/.codex", Grant::Write),
            ("/Users/u/.codex/*.config.toml", Grant::Read),
            ("/Users/u/repo", Grant::Hidden),
            ("/Users/u/repo/.git", Grant::Hidden),
        ]);
        insta::assert_snapshot!(path_rules(&policy));
    }
}
