//! The policy as a profile for macOS's `sandbox-exec`.

use std::ffi::OsString;
use std::path::Path;

use super::policy::{Grant, Policy};

/// Later rules win. Name lookups go through the mDNSResponder socket.
const START: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|fd/[0-9]+|ttys[0-9]+)$"))
(deny signal)
(allow signal (target same-sandbox))
(deny appleevent-send lsopen job-creation)
(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
"#;

/// The command line to put before a child's.
pub fn wrapper(policy: &Policy) -> Vec<OsString> {
    vec![
        "/usr/bin/sandbox-exec".into(),
        "-p".into(),
        profile(policy).into(),
    ]
}

fn profile(policy: &Policy) -> String {
    let rule = |(path, grant): (&Path, Grant)| {
        let path = path
            .to_string_lossy()
            .replace('\\', "\\\\")
            .replace('"', "\\\"");
        let under = format!("(subpath \"{path}\")");
        let [read, write] = match grant {
            Grant::Hidden => ["deny", "deny"],
            Grant::Read => ["allow", "deny"],
            Grant::Write => ["allow", "allow"],
        };
        format!(
            "({read} file-read-data {under})\n({write} file-write* {under})\n\
             ({write} network-outbound (remote unix-socket {under}))\n"
        )
    };
    policy
        .rules()
        .map(rule)
        .fold(START.to_owned(), |profile, rule| profile + &rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deeper_rules_come_later_and_paths_stay_text() {
        let policy = Policy::from(vec![
            ("/Users/u/repo/.git/objects", Grant::Read),
            ("/Users/u/state/\"tree\"", Grant::Write),
            ("/Users/u/repo", Grant::Hidden),
            ("/Users/u/repo/.git", Grant::Hidden),
        ]);
        insta::assert_snapshot!(profile(&policy));
    }
}
