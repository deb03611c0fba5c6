//! Strings that must not be mixed up with each other. All are cheap to clone.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn new(text: impl Into<Arc<str>>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }
    };
}

name!(
    /// A plan's name: safe as a file name and as one part of a ref.
    PlanName
);
name!(
    /// What the user called a contract.
    ContractId
);
name!(
    /// A contract's id, or `contract:item` or `contract:group` in a `for_each`. Always one printable line.
    UnitId
);
name!(
    /// Identifies what a unit's contract asks for. Approvals and landed commits are bound to it.
    ContractHash
);
name!(
    /// A key of `[agents]`, or one of the ready-made agents.
    AgentName
);
name!(
    /// One of the agent CLIs that fanout can drive.
    CliName
);
name!(
    /// A key of `[variants]`.
    VariantName
);
name!(
    /// A full commit id in hex.
    CommitId
);
name!(
    /// A command for bash, placeholders filled in. Two with the same text are the same check.
    Shell
);
name!(
    /// A slice's name: safe as one part of a ref.
    SliceName
);
name!(
    /// A person or team, as CODEOWNERS names them.
    Owner
);

impl PlanName {
    /// The name under which the plan's trials are stored. No plan can have it.
    pub fn of_eval(&self) -> Self {
        Self::new(format!("{self}+eval"))
    }
}

impl AgentName {
    /// What events and reports call a contract's `codemod`.
    pub fn codemod() -> Self {
        Self::new("codemod")
    }
}

impl Shell {
    const RUNS_HELD_OUT: &str = r#"bash "$FANOUT_HELD_OUT"/"#;

    /// Runs a file of the held-out folder. Both arguments are shell text.
    pub fn held_out(variables: &str, file: &str) -> Self {
        Self::new(format!("{variables} {}{file}", Self::RUNS_HELD_OUT))
    }

    /// Only such a command can read the held-out folder, and no agent learns what it prints or writes.
    pub fn is_held_out(&self) -> bool {
        self.0.contains(Self::RUNS_HELD_OUT)
    }
}

impl CommitId {
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

impl UnitId {
    pub fn of_item(contract: &ContractId, item: &super::RepoPath) -> Self {
        Self::new(format!("{contract}:{item}"))
    }

    pub fn of_group(contract: &ContractId, name: &str) -> Self {
        Self::new(format!("{contract}:{name}"))
    }

    /// The id as one part of a file name or a ref. Different ids give different slugs, whatever the letter case.
    pub fn slug(&self) -> String {
        let is_plain =
            |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
        let lowered = self.0.chars().map(|c| c.to_ascii_lowercase());
        let slug: String = lowered
            .map(|c| if is_plain(c) { c } else { '-' })
            .take(80)
            .collect();
        if *slug == *self.0 {
            slug
        } else {
            format!("{slug}-{}", super::text::digest(self.as_str(), 8))
        }
    }
}
