//! The sites that host pull requests, behind one trait.

mod address;
mod api;
mod gitea;
mod github;
mod gitlab;
mod transport;

pub use address::Address;

use super::Say;
use crate::model::{Cancel, CommitId, PullLink, RepoPath};
use crate::plan::ForgeKind;
use crate::state::Result;

pub trait Forge {
    /// Fails unless the user is logged in and may write to the repository.
    fn check_access(&mut self) -> Result<()>;
    /// The newest pull request from the repository's own `branch`.
    fn find(&mut self, branch: &str) -> Result<Option<Pull>>;
    fn get(&mut self, number: u64) -> Result<Pull>;
    fn open(&mut self, new: &NewPull) -> Result<Pull>;
    /// Gives `pull` another base, body or both.
    fn update(&mut self, pull: &Pull, base: &str, body: &str) -> Result<()>;
    fn close(&mut self, number: u64) -> Result<()>;
    /// Those of the pull request's newest commit.
    fn failed_jobs(&mut self, pull: &Pull) -> Result<Vec<FailedJob>>;
    /// Review comments that nobody has resolved, whoever wrote them.
    fn open_comments(&mut self, pull: &Pull) -> Result<Vec<Comment>>;
    /// False also if the forge does not say.
    fn can_write(&mut self, author: &Author) -> Result<bool>;
}

#[derive(Clone, Debug)]
pub struct Pull {
    pub link: PullLink,
    pub state: PullState,
    pub base: String,
    pub head: CommitId,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PullState {
    Open,
    /// With the commit that put it on its base, if the forge names one.
    Merged(Option<CommitId>),
    Closed,
}

pub struct NewPull<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub is_draft: bool,
}

pub struct FailedJob {
    pub name: String,
    /// Its log, or else what its status says.
    pub log: String,
}

pub struct Comment {
    pub id: String,
    pub author: Author,
    /// None for a comment on the whole pull request.
    pub path: Option<RepoPath>,
    pub line: Option<u64>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
pub struct Author {
    #[serde(default)]
    pub id: i64,
    #[serde(rename = "login")]
    pub name: String,
}

pub fn connect(
    kind: ForgeKind,
    address: &Address,
    cancel: &Cancel,
    say: Say,
) -> Result<Box<dyn Forge>> {
    Ok(match kind {
        ForgeKind::GitHub => Box::new(github::GitHub::new(address, cancel, say)?),
        ForgeKind::GitLab => Box::new(gitlab::GitLab::new(address, cancel, say)?),
        ForgeKind::Gitea => Box::new(gitea::Gitea::new(address, cancel, say)?),
    })
}

/// Asks a host whose name does not tell. The request carries no token.
pub fn recognize(address: &Address) -> Option<ForgeKind> {
    gitea::answers_at(address).then_some(ForgeKind::Gitea)
}

/// Of each person's reviews, the last that approves or asks for changes, if it does the latter.
fn standing_requests<R>(
    reviews: Vec<R>,
    verdict: impl Fn(&R) -> Option<(Author, bool)>,
) -> impl Iterator<Item = (Author, R)> {
    let mut last = indexmap::IndexMap::new();
    for review in reviews {
        if let Some((author, asks_for_changes)) = verdict(&review) {
            last.insert(author, asks_for_changes.then_some(review));
        }
    }
    last.into_iter()
        .filter_map(|(author, review)| Some((author, review?)))
}
