//! `[pr]`: how the target is cut into pull requests.

use schemars::JsonSchema;
use serde::Deserialize;

use super::keys::PrKeys;
use super::values::Count;

#[derive(Clone, Debug)]
pub struct PrSettings {
    /// None means by owner if there is a CODEOWNERS file, and else all in one.
    pub by: Option<SliceBy>,
    pub max_files: usize,
    pub max_open: usize,
    pub fix_rounds: u32,
    pub remote: String,
    /// None leaves it to the remote's URL.
    pub forge: Option<ForgeKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum SliceBy {
    /// Units whose files have the same code owners.
    Owner,
    /// Units in the same folder.
    Dir,
    /// Units of the same contract.
    Contract,
    /// Each unit alone.
    Unit,
    /// All units together.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum ForgeKind {
    /// GitHub, through `gh`.
    GitHub,
    /// GitLab, through `glab`.
    GitLab,
    /// Gitea or Forgejo, with GITEA_TOKEN.
    #[serde(alias = "forgejo")]
    #[value(alias = "forgejo")]
    Gitea,
}

impl PrSettings {
    pub(super) fn read(keys: PrKeys) -> Self {
        let number = |count: Count| count.small() as usize;
        Self {
            by: keys.by,
            max_files: keys.max_files.map_or(50, number),
            max_open: keys.max_open.map_or(10, number),
            fix_rounds: keys.fix_rounds.map_or(3, Count::small),
            remote: keys.remote.unwrap_or_else(|| "origin".to_owned()),
            forge: keys.forge,
        }
    }
}
