//! GitLab, through `glab`.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::{Api, Pace, escaped};
use super::transport::Tool;
use super::{Address, Author, Comment, FailedJob, Forge, NewPull, Pull, PullState};
use crate::model::{Cancel, CommitId, PullLink, RepoPath};
use crate::publish::Say;
use crate::state::Result;

const PACE: Pace = Pace {
    gap: Duration::from_secs(1),
    per_hour: usize::MAX,
};

/// The lowest role that may push.
const DEVELOPER: u32 = 30;

pub struct GitLab {
    api: Api,
    project: String,
}

#[derive(Deserialize)]
struct Project {
    permissions: Option<Permissions>,
}

#[derive(Deserialize)]
struct Permissions {
    project_access: Option<Access>,
    group_access: Option<Access>,
}

#[derive(Deserialize)]
struct Access {
    access_level: u32,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    state: String,
    description: Option<String>,
    target_branch: String,
    source_project_id: Option<u64>,
    target_project_id: u64,
    /// None for a moment after it is opened.
    sha: Option<CommitId>,
    merge_commit_sha: Option<CommitId>,
    squash_commit_sha: Option<CommitId>,
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    #[serde(default)]
    allow_failure: bool,
}

#[derive(Deserialize)]
struct Discussion {
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: String,
    author: User,
    resolvable: bool,
    resolved: Option<bool>,
    position: Option<Position>,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    username: String,
}

#[derive(Default, Deserialize)]
struct Position {
    new_path: Option<RepoPath>,
    new_line: Option<u64>,
}

impl GitLab {
    pub fn new(address: &Address, cancel: &Cancel, say: Say) -> Result<Self> {
        let host = &address.host;
        let tool = Tool::find("glab", "https://gitlab.com/gitlab-org/cli", host, cancel)?;
        let log_in = format!("log in with `glab auth login --hostname {host}`");
        Ok(Self {
            api: Api::new(tool, host, log_in, PACE, (cancel, say)),
            project: address.path.clone(),
        })
    }

    fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("projects/{}{rest}", escaped(&self.project))
    }

    fn merge_request(&mut self, number: u64) -> Result<MergeRequest> {
        self.api
            .get(&self.path(format!("/merge_requests/{number}")))
    }

    fn edit(&mut self, number: u64, edit: &serde_json::Value) -> Result<()> {
        let path = self.path(format!("/merge_requests/{number}"));
        self.api.write::<IgnoredAny>("PUT", &path, edit).map(drop)
    }
}

impl Forge for GitLab {
    fn check_access(&mut self) -> Result<()> {
        // A public project answers to anyone, but names rights only to a user who is logged in.
        let Project { permissions } = self.api.get(&self.path(""))?;
        let Some(Permissions {
            project_access,
            group_access,
        }) = permissions
        else {
            return Err(self.api.may_not_write(&self.project));
        };
        // An administrator, or a member of an invited group, has neither.
        let roles = project_access.into_iter().chain(group_access);
        match roles.map(|access| access.access_level).max() {
            Some(..DEVELOPER) => Err(self.api.may_not_write(&self.project)),
            _ => Ok(()),
        }
    }

    fn find(&mut self, branch: &str) -> Result<Option<Pull>> {
        let query = format!("source_branch={}&state=all&per_page=100", escaped(branch));
        let mut found: Vec<MergeRequest> = self
            .api
            .list(&self.path(format!("/merge_requests?{query}")))?;
        found.retain(|it| it.source_project_id == Some(it.target_project_id));
        let newest = found
            .into_iter()
            .max_by_key(|it| (it.state == "opened", it.iid));
        Ok(newest.map(Pull::from))
    }

    fn get(&mut self, number: u64) -> Result<Pull> {
        self.merge_request(number).map(Pull::from)
    }

    fn open(&mut self, new: &NewPull) -> Result<Pull> {
        let draft = if new.is_draft { "Draft: " } else { "" };
        let body = json!({
            "source_branch": new.branch,
            "target_branch": new.base,
            "title": format!("{draft}{}", new.title),
            "description": new.body,
        });
        self.api
            .write::<MergeRequest>("POST", &self.path("/merge_requests"), &body)
            .map(Pull::from)
    }

    fn update(&mut self, pull: &Pull, base: &str, body: &str) -> Result<()> {
        self.edit(
            pull.link.number,
            &json!({"target_branch": base, "description": body}),
        )
    }

    fn close(&mut self, number: u64) -> Result<()> {
        self.edit(number, &json!({"state_event": "close"}))
    }

    fn failed_jobs(&mut self, pull: &Pull) -> Result<Vec<FailedJob>> {
        let Some(pipeline) = self.merge_request(pull.link.number)?.head_pipeline else {
            return Ok(Vec::new());
        };
        let path = self.path(format!(
            "/pipelines/{}/jobs?scope=failed&per_page=100",
            pipeline.id
        ));
        let mut failed = Vec::new();
        for job in self
            .api
            .list::<Job>(&path)?
            .into_iter()
            .filter(|job| !job.allow_failure)
        {
            let log = self
                .api
                .text(&self.path(format!("/jobs/{}/trace", job.id)))?;
            failed.push(FailedJob {
                name: job.name,
                log: log.unwrap_or_default(),
            });
        }
        Ok(failed)
    }

    fn open_comments(&mut self, pull: &Pull) -> Result<Vec<Comment>> {
        let path = self.path(format!(
            "/merge_requests/{}/discussions?per_page=100",
            pull.link.number
        ));
        let notes = self
            .api
            .list::<Discussion>(&path)?
            .into_iter()
            .flat_map(|it| it.notes);
        let comments = notes
            .filter(|note| note.resolvable && note.resolved != Some(true))
            .map(|note| {
                let Position { new_path, new_line } = note.position.unwrap_or_default();
                Comment {
                    id: format!("note {}", note.id),
                    author: Author {
                        id: note.author.id,
                        name: note.author.username,
                    },
                    path: new_path,
                    line: new_line,
                    text: note.body,
                }
            });
        Ok(comments.collect())
    }

    fn can_write(&mut self, author: &Author) -> Result<bool> {
        let member = self
            .api
            .get_if_allowed::<Access>(&self.path(format!("/members/all/{}", author.id)))?;
        Ok(member.is_some_and(|member| member.access_level >= DEVELOPER))
    }
}

impl From<MergeRequest> for Pull {
    fn from(request: MergeRequest) -> Self {
        Self {
            link: PullLink {
                number: request.iid,
                url: request.web_url,
            },
            state: match request.state.as_str() {
                "merged" => {
                    PullState::Merged(request.merge_commit_sha.or(request.squash_commit_sha))
                }
                "closed" => PullState::Closed,
                _ => PullState::Open,
            },
            base: request.target_branch,
            head: request.sha.unwrap_or_else(|| CommitId::new("")),
            body: request.description.unwrap_or_default(),
        }
    }
}
