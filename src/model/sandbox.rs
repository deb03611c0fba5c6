//! The `[sandbox]` table of a plan.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use url::Host;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxSettings {
    pub mode: SandboxMode,
    /// More writable paths, absolute.
    pub write: Vec<PathBuf>,
    /// More readable paths, absolute.
    pub read: Vec<PathBuf>,
    /// More unreadable paths, absolute.
    pub hide: Vec<PathBuf>,
    /// Secret-looking variables to pass on all the same.
    pub env: Vec<String>,
    /// Ports on this machine that commands may connect to.
    pub ports: Vec<u16>,
    /// If set, the only outside hosts that a child may reach.
    pub network: Option<Vec<HostPattern>>,
}

/// A host name or an IP address, or `*.` and a domain for every name under that domain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostPattern(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadHostPattern {
    NotAHost,
    ThisMachine,
}

impl HostPattern {
    pub fn new(text: &str) -> Result<Self, BadHostPattern> {
        let domain = text.strip_prefix("*.");
        let name = domain.unwrap_or(text).trim_end_matches('.');
        let host = Host::parse(name).map_err(|_| BadHostPattern::NotAHost)?;
        let is_name = |name: &str| {
            name.split('.')
                .all(|label| !label.is_empty() && !label.contains(['*', ',']))
        };
        match (&host, domain) {
            (Host::Domain(name), _) if name == "localhost" => Err(BadHostPattern::ThisMachine),
            (Host::Ipv4(ip), _) if ip.is_loopback() => Err(BadHostPattern::ThisMachine),
            (Host::Ipv6(ip), _) if ip.is_loopback() => Err(BadHostPattern::ThisMachine),
            (Host::Domain(name), Some(_)) if is_name(name) => Ok(Self(format!("*.{name}"))),
            (Host::Domain(name), None) if is_name(name) => Ok(Self(name.clone())),
            (Host::Ipv4(_) | Host::Ipv6(_), None) => Ok(Self(host.to_string())),
            _ => Err(BadHostPattern::NotAHost),
        }
    }

    /// `host` is as in a parsed URL, and so in lower case.
    pub fn matches(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.');
        match self.0.strip_prefix('*') {
            Some(ending) => host.ends_with(ending),
            None => host == self.0,
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum SandboxMode {
    #[default]
    Auto,
    Bubblewrap,
    Landlock,
    Seatbelt,
    Off,
}

impl fmt::Display for SandboxMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
            Self::Off => "off",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_labels() {
        for (pattern, host, expected) in [
            ("API.Example.com.", "api.example.com", true),
            ("example.com", "api.example.com", false),
            ("*.example.com", "a.b.example.com.", true),
            ("*.example.com", "example.com", false),
            ("*.example.com", "badexample.com", false),
            ("*.example.com", "a.example.com.test", false),
            ("[2001:DB8::1]", "[2001:db8::1]", true),
        ] {
            assert_eq!(
                HostPattern::new(pattern).unwrap().matches(host),
                expected,
                "{pattern} {host}"
            );
        }
        for text in [
            "",
            "*",
            "*.",
            "a*.com",
            "https://a.com",
            "a.com:443",
            "a.com/x",
            "a.com,b.com",
            "*.1.2.3.4",
        ] {
            assert_eq!(
                HostPattern::new(text),
                Err(BadHostPattern::NotAHost),
                "{text}"
            );
        }
    }
}
