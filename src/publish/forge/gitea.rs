//! Gitea and Forgejo, through their REST API.

use std::collections::HashSet;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::{Api, Pace, escaped};
use super::transport::{Http, Transport};
use super::{
    Address, Author, Comment, FailedJob, Forge, NewPull, Pull, PullState, standing_requests,
};
use crate::model::{Cancel, CommitId, PullLink, RepoPath};
use crate::publish::Say;
use crate::state::{Error, Result};

/// Gitea has no limit of its own. A host that adds one answers 429.
const PACE: Pace = Pace {
    gap: Duration::from_millis(100),
    per_hour: usize::MAX,
};

/// Closed pull requests cannot be looked up by their branch, so only the most recent are read.
const CLOSED_PAGES: usize = 10;

pub struct Gitea {
    api: Api,
    /// `owner/name`.
    repository: String,
    /// Open ones first.
    listed: Option<Vec<PullRequest>>,
    /// Those with a review that counts towards a merge, which takes write access.
    official_reviewers: HashSet<Author>,
}

#[derive(Deserialize)]
struct Repository {
    permissions: Permissions,
}

#[derive(Deserialize)]
struct Permissions {
    push: bool,
}

#[derive(Clone, Deserialize)]
struct PullRequest {
    number: u64,
    html_url: String,
    state: String,
    body: String,
    merged: bool,
    merge_commit_sha: Option<CommitId>,
    base: End,
    head: End,
}

#[derive(Clone, Deserialize)]
struct End {
    /// The branch's name, also once it is deleted.
    label: String,
    sha: CommitId,
    repo_id: i64,
}

#[derive(Deserialize)]
struct Statuses {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    status: String,
    description: String,
    target_url: String,
}

#[derive(Deserialize)]
struct Jobs {
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    html_url: String,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<Author>,
    state: String,
    body: String,
    dismissed: bool,
    official: bool,
    comments_count: u64,
}

#[derive(Deserialize)]
struct ReviewComment {
    id: u64,
    user: Option<Author>,
    resolver: Option<IgnoredAny>,
    path: RepoPath,
    /// The line in the new file, and in the old one. One of them is 0.
    position: u64,
    original_position: u64,
    body: String,
}

#[derive(Deserialize)]
struct Permission {
    permission: String,
}

/// The root of the API, and `owner/name`. Whatever the path has before those is the folder that Gitea is served from.
fn locate(address: &Address) -> (String, String) {
    let Address { scheme, host, path } = address;
    let start = path.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1);
    let (folder, repository) = path.split_at(start);
    let site = variable("GITEA_URL").unwrap_or_else(|| format!("{scheme}://{host}/{folder}"));
    (
        format!("{}/api/v1", site.trim_end_matches('/')),
        repository.to_owned(),
    )
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn answers_at(address: &Address) -> bool {
    let reply = Http::new(locate(address).0, None).send("GET", "version", None);
    let json = reply
        .ok()
        .and_then(|it| serde_json::from_slice::<serde_json::Value>(&it.body).ok());
    json.is_some_and(|json| json["version"].is_string())
}

impl Gitea {
    pub fn new(address: &Address, cancel: &Cancel, say: Say) -> Result<Self> {
        let host = &address.host;
        let log_in = "set GITEA_TOKEN to a token with the scope write:repository".to_owned();
        let Some(token) = variable("GITEA_TOKEN") else {
            let hint = format!("{log_in}, or pass --no-open to push the branches only");
            return Err(Error::refused(
                format!("there is no token for {host}"),
                hint,
            ));
        };
        let (root, repository) = locate(address);
        Ok(Self {
            api: Api::new(
                Http::new(root, Some(token)),
                host,
                log_in,
                PACE,
                (cancel, say),
            ),
            repository,
            listed: None,
            official_reviewers: HashSet::new(),
        })
    }

    fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("repos/{}/{rest}", self.repository)
    }

    fn edit(&mut self, number: u64, edit: &serde_json::Value) -> Result<()> {
        let path = self.path(format!("pulls/{number}"));
        self.api.write::<IgnoredAny>("PATCH", &path, edit).map(drop)
    }

    /// The log of the job of Gitea Actions that a status links to.
    fn log(&mut self, status: &Status) -> Result<Option<String>> {
        if !status.target_url.contains("/actions/runs/") {
            return Ok(None);
        }
        let path = self.path("actions/jobs?status=failure&limit=50");
        // Only the repository's administrators may list them.
        if self.api.get_if_allowed::<IgnoredAny>(&path)?.is_none() {
            return Ok(None);
        }
        let jobs = self.api.list_in(&path, |page: Jobs| page.jobs)?;
        match jobs
            .iter()
            .find(|job| job.html_url.ends_with(&status.target_url))
        {
            Some(job) => self
                .api
                .text(&self.path(format!("actions/jobs/{}/logs", job.id))),
            None => Ok(None),
        }
    }
}

impl Forge for Gitea {
    fn check_access(&mut self) -> Result<()> {
        let found: Repository = self.api.get(&format!("repos/{}", self.repository))?;
        if !found.permissions.push {
            return Err(self.api.may_not_write(&self.repository));
        }
        // Those are the user's rights, and the token may have fewer. An empty request opens nothing, and shows which.
        let path = self.path("pulls");
        let reply = self.api.send("POST", &path, Some(&json!({})))?;
        match reply.status {
            401 | 403 | 404 | 423 => self.api.decode::<IgnoredAny>(&path, &reply).map(drop),
            _ => Ok(()),
        }
    }

    fn find(&mut self, branch: &str) -> Result<Option<Pull>> {
        if self.listed.is_none() {
            let mut all = self.api.list(&self.path("pulls?state=open&limit=50"))?;
            let closed = self.path("pulls?state=closed&sort=recentupdate&limit=50");
            all.extend(self.api.pages(&closed, CLOSED_PAGES, |page: Vec<_>| page)?);
            self.listed = Some(all);
        }
        let is_from =
            |it: &&PullRequest| it.head.label == branch && it.head.repo_id == it.base.repo_id;
        let found = self.listed.iter().flatten().filter(is_from);
        Ok(found
            .max_by_key(|it| (it.state == "open", it.number))
            .cloned()
            .map(Pull::from))
    }

    fn get(&mut self, number: u64) -> Result<Pull> {
        self.api
            .get::<PullRequest>(&self.path(format!("pulls/{number}")))
            .map(Pull::from)
    }

    fn open(&mut self, new: &NewPull) -> Result<Pull> {
        let title = format!("{}{}", if new.is_draft { "WIP: " } else { "" }, new.title);
        let body = json!({"head": new.branch, "base": new.base, "title": title, "body": new.body});
        self.api
            .write::<PullRequest>("POST", &self.path("pulls"), &body)
            .map(Pull::from)
    }

    fn update(&mut self, pull: &Pull, base: &str, body: &str) -> Result<()> {
        self.edit(pull.link.number, &json!({"base": base, "body": body}))
    }

    fn close(&mut self, number: u64) -> Result<()> {
        self.edit(number, &json!({"state": "closed"}))
    }

    fn failed_jobs(&mut self, pull: &Pull) -> Result<Vec<FailedJob>> {
        let path = self.path(format!("commits/{}/status?limit=50", pull.head));
        let mut jobs = Vec::new();
        for status in self
            .api
            .list_in(&path, |page: Statuses| page.statuses.unwrap_or_default())?
        {
            if matches!(status.status.as_str(), "failure" | "error") {
                jobs.push(FailedJob {
                    log: self.log(&status)?.unwrap_or(status.description),
                    name: status.context,
                });
            }
        }
        Ok(jobs)
    }

    fn open_comments(&mut self, pull: &Pull) -> Result<Vec<Comment>> {
        let path = self.path(format!("pulls/{}/reviews", pull.link.number));
        let reviews: Vec<Review> = self.api.list(&format!("{path}?limit=50"))?;
        let is_official = |it: &&Review| it.official && it.state != "REQUEST_REVIEW";
        let official = reviews
            .iter()
            .filter(is_official)
            .filter_map(|it| it.user.clone());
        self.official_reviewers.extend(official);
        let mut on_lines = Vec::<ReviewComment>::new();
        for review in reviews
            .iter()
            .filter(|it| it.comments_count > 0 && it.state != "PENDING")
        {
            on_lines.extend(
                self.api
                    .get::<Vec<_>>(&format!("{path}/{}/comments", review.id))?,
            );
        }
        // A conversation is the comments on one line, and only its first says whether it is resolved.
        let place = |it: &ReviewComment| (it.path.clone(), it.position, it.original_position);
        let resolved: HashSet<_> = on_lines
            .iter()
            .filter(|it| it.resolver.is_some())
            .map(place)
            .collect();
        on_lines.retain(|it| !resolved.contains(&place(it)));

        let verdict = |review: &Review| match review.state.as_str() {
            "REQUEST_CHANGES" => Some((review.user.clone()?, !review.dismissed)),
            "APPROVED" => Some((review.user.clone()?, false)),
            _ => None,
        };
        let requests = standing_requests(reviews, verdict).map(|(author, review)| Comment {
            id: format!("review {}", review.id),
            author,
            path: None,
            line: None,
            text: review.body,
        });
        let on_lines = on_lines.into_iter().filter_map(|comment| {
            Some(Comment {
                id: format!("comment {}", comment.id),
                author: comment.user?,
                path: Some(comment.path),
                line: Some(comment.position).filter(|line| *line > 0),
                text: comment.body,
            })
        });
        Ok(requests.chain(on_lines).collect())
    }

    fn can_write(&mut self, author: &Author) -> Result<bool> {
        let path = self.path(format!(
            "collaborators/{}/permission",
            escaped(&author.name)
        ));
        Ok(match self.api.get_if_allowed::<Permission>(&path)? {
            Some(found) => matches!(found.permission.as_str(), "owner" | "admin" | "write"),
            // Only the repository's administrators may ask about others.
            None => self.official_reviewers.contains(author),
        })
    }
}

impl From<PullRequest> for Pull {
    fn from(pull: PullRequest) -> Self {
        Self {
            link: PullLink {
                number: pull.number,
                url: pull.html_url,
            },
            state: match pull.state.as_str() {
                "open" => PullState::Open,
                _ if pull.merged => PullState::Merged(pull.merge_commit_sha),
                _ => PullState::Closed,
            },
            base: pull.base.label,
            head: pull.head.sha,
            body: pull.body,
        }
    }
}
