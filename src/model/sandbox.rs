//! The `[sandbox]` table of a plan.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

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
