//! GitHub, through `gh`.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::{Api, Pace, escaped};
use super::transport::Tool;
use super::{
    Address, Author, Comment, FailedJob, Forge, NewPull, Pull, PullState, standing_requests,
};
use crate::model::{Cancel, CommitId, PullLink, RepoPath};
use crate::publish::Say;
use crate::state::{Error, Result};

/// GitHub allows 80 a minute and 500 an hour, and asks for a second between two.
const PACE: Pace = Pace {
    gap: Duration::from_secs(1),
    per_hour: 450,
};

/// Only GraphQL says whether a thread is resolved.
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 50, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved path line comments(last: 100) { nodes { id state body author { login } } } }
    }
  } }
}";

pub struct GitHub {
    api: Api,
    /// `owner/name`.
    repository: String,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    permissions: Option<Permissions>,
}

#[derive(Deserialize)]
struct Permissions {
    pull: bool,
    push: bool,
}

#[derive(Deserialize)]
struct PullRequest {
    number: u64,
    html_url: String,
    state: String,
    body: Option<String>,
    merged_at: Option<String>,
    merge_commit_sha: Option<CommitId>,
    base: End,
    head: End,
}

#[derive(Deserialize)]
struct End {
    r#ref: String,
    sha: CommitId,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    app: Option<App>,
    output: Output,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Statuses {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<Author>,
    state: String,
    body: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Threads {
    page_info: PageInfo,
    nodes: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    is_resolved: bool,
    path: RepoPath,
    line: Option<u64>,
    comments: ThreadComments,
}

#[derive(Deserialize)]
struct ThreadComments {
    nodes: Vec<ThreadComment>,
}

#[derive(Deserialize)]
struct ThreadComment {
    id: String,
    state: String,
    body: String,
    author: Option<Author>,
}

#[derive(Deserialize)]
struct Permission {
    permission: String,
}

impl GitHub {
    pub fn new(address: &Address, cancel: &Cancel, say: Say) -> Result<Self> {
        let host = &address.host;
        let tool = Tool::find("gh", "https://cli.github.com", host, cancel)?;
        let log_in = format!("log in with `gh auth login --hostname {host}`");
        Ok(Self {
            api: Api::new(tool, host, log_in, PACE, (cancel, say)),
            repository: address.path.clone(),
        })
    }

    fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("repos/{}/{rest}", self.repository)
    }

    fn threads(&mut self, number: u64) -> Result<Vec<Thread>> {
        let (owner, name) = self.repository.split_once('/').unwrap_or_default();
        let (mut all, mut after) = (Vec::new(), None);
        loop {
            let variables = json!({"owner": owner, "name": name, "number": number, "after": after});
            let reply: serde_json::Value = self.api.query(
                "graphql",
                &json!({"query": THREADS, "variables": variables}),
            )?;
            let page =
                Threads::deserialize(&reply["data"]["repository"]["pullRequest"]["reviewThreads"]);
            let page = page.map_err(|error| {
                let why = reply["errors"][0]["message"]
                    .as_str()
                    .map_or(error.to_string(), str::to_owned);
                Error::refused(
                    format!("cannot read the comments on #{number}: {why}"),
                    "try again later",
                )
            })?;
            all.extend(page.nodes);
            after = page
                .page_info
                .end_cursor
                .filter(|_| page.page_info.has_next_page);
            if after.is_none() {
                return Ok(all);
            }
        }
    }
}

impl Forge for GitHub {
    fn check_access(&mut self) -> Result<()> {
        let found: Repository = self.api.get(&format!("repos/{}", self.repository))?;
        // A repository that was renamed answers under its old name too, but its pull requests are not found so.
        self.repository = found.full_name;
        match found.permissions {
            // An app's token is listed with no rights at all, whichever it has.
            Some(Permissions {
                pull: true,
                push: false,
            }) => Err(self.api.may_not_write(&self.repository)),
            _ => Ok(()),
        }
    }

    fn find(&mut self, branch: &str) -> Result<Option<Pull>> {
        let (owner, _) = self.repository.split_once('/').unwrap_or_default();
        let head = escaped(&format!("{owner}:{branch}"));
        let path = self.path(format!("pulls?head={head}&state=all&per_page=100"));
        let found: Vec<PullRequest> = self.api.list(&path)?;
        let newest = found
            .into_iter()
            .max_by_key(|it| (it.state == "open", it.number));
        Ok(newest.map(Pull::from))
    }

    fn get(&mut self, number: u64) -> Result<Pull> {
        self.api
            .get::<PullRequest>(&self.path(format!("pulls/{number}")))
            .map(Pull::from)
    }

    fn open(&mut self, new: &NewPull) -> Result<Pull> {
        let body = json!({
            "head": new.branch, "base": new.base, "title": new.title, "body": new.body, "draft": new.is_draft,
        });
        self.api
            .write::<PullRequest>("POST", &self.path("pulls"), &body)
            .map(Pull::from)
    }

    fn update(&mut self, pull: &Pull, base: &str, body: &str) -> Result<()> {
        let mut edit = json!({"body": body});
        if base != pull.base {
            edit["base"] = base.into();
        }
        let path = self.path(format!("pulls/{}", pull.link.number));
        self.api
            .write::<IgnoredAny>("PATCH", &path, &edit)
            .map(drop)
    }

    fn close(&mut self, number: u64) -> Result<()> {
        let path = self.path(format!("pulls/{number}"));
        self.api
            .write::<IgnoredAny>("PATCH", &path, &json!({"state": "closed"}))
            .map(drop)
    }

    fn failed_jobs(&mut self, pull: &Pull) -> Result<Vec<FailedJob>> {
        let mut jobs = Vec::new();
        let path = self.path(format!("commits/{}/check-runs?per_page=100", pull.head));
        for run in self.api.list_in(&path, |page: CheckRuns| page.check_runs)? {
            if !matches!(run.conclusion.as_deref(), Some("failure" | "timed_out")) {
                continue;
            }
            let log = match run.app.and_then(|app| app.slug).as_deref() {
                Some("github-actions") => self
                    .api
                    .text(&self.path(format!("actions/jobs/{}/logs", run.id)))?,
                _ => None,
            };
            let Output {
                title,
                summary,
                text,
            } = run.output;
            let said: Vec<_> = [title, summary, text].into_iter().flatten().collect();
            jobs.push(FailedJob {
                name: run.name,
                log: log.unwrap_or_else(|| said.join("\n")),
            });
        }
        let path = self.path(format!("commits/{}/status?per_page=100", pull.head));
        for status in self.api.list_in(&path, |page: Statuses| page.statuses)? {
            if matches!(status.state.as_str(), "failure" | "error") {
                jobs.push(FailedJob {
                    name: status.context,
                    log: status.description.unwrap_or_default(),
                });
            }
        }
        Ok(jobs)
    }

    fn open_comments(&mut self, pull: &Pull) -> Result<Vec<Comment>> {
        let number = pull.link.number;
        let reviews = self
            .api
            .list(&self.path(format!("pulls/{number}/reviews?per_page=100")))?;
        let verdict = |review: &Review| match review.state.as_str() {
            "CHANGES_REQUESTED" => Some((review.user.clone()?, true)),
            "APPROVED" | "DISMISSED" => Some((review.user.clone()?, false)),
            _ => None,
        };
        let requests = standing_requests(reviews, verdict).map(|(author, review)| Comment {
            id: format!("review {}", review.id),
            author,
            path: None,
            line: None,
            text: review.body,
        });
        let mut comments: Vec<_> = requests.collect();
        for thread in self
            .threads(number)?
            .into_iter()
            .filter(|it| !it.is_resolved)
        {
            let submitted = thread
                .comments
                .nodes
                .into_iter()
                .filter(|it| it.state != "PENDING");
            comments.extend(submitted.filter_map(|comment| {
                Some(Comment {
                    id: comment.id,
                    author: comment.author?,
                    path: Some(thread.path.clone()),
                    line: thread.line,
                    text: comment.body,
                })
            }));
        }
        Ok(comments)
    }

    fn can_write(&mut self, author: &Author) -> Result<bool> {
        let path = self.path(format!(
            "collaborators/{}/permission",
            escaped(&author.name)
        ));
        let found = self.api.get_if_allowed::<Permission>(&path)?;
        Ok(found.is_some_and(|it| matches!(it.permission.as_str(), "admin" | "write")))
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
                _ if pull.merged_at.is_some() => PullState::Merged(pull.merge_commit_sha),
                _ => PullState::Closed,
            },
            base: pull.base.r#ref,
            head: pull.head.sha,
            body: pull.body.unwrap_or_default(),
        }
    }
}
