//! GitHub's answers. Those of the REST API start from the examples in its description, and are checked against it.

use serde_json::{Value, json};

use super::{LOG, Pull, Reply, Request, State};
use crate::openapi::{self, example};

pub fn answer(state: &mut State, request: &Request) -> Reply {
    match request.url.path() {
        "/stored-log" => return Reply::new(200, LOG.into()),
        _ if !request.has_the_token => return Reply::error(401, "Bad credentials"),
        "/graphql" => return threads(state, &request.body["variables"]),
        _ if state.is_limited(request) => {
            return Reply::error(403, "You have exceeded a secondary rate limit")
                .with("Retry-After: 1");
        }
        _ => {}
    }
    let reply = rest(state, request);
    let Request {
        method, url, body, ..
    } = request;
    let fault = openapi::check(method, url, body, reply.status, &reply.body).err();
    state
        .faults
        .extend(fault.map(|fault| format!("{method} {url}: {fault}")));
    reply
}

fn rest(state: &mut State, request: &Request) -> Reply {
    let parts: Vec<_> = request.url.path_segments().unwrap().collect();
    let ["repos", "ann", "project", parts @ ..] = &parts[..] else {
        return state.unknown(request);
    };
    let number = parts
        .get(1)
        .and_then(|number| number.parse::<usize>().ok())
        .unwrap_or(0);
    match (request.method.as_str(), parts) {
        ("GET", []) => {
            let permissions = json!({"admin": false, "pull": true, "push": !state.is_read_only});
            let fields = json!({"full_name": "ann/project", "permissions": permissions, "language": null, "has_discussions": false});
            let mut repository = example("full-repository-default-response", "", fields);
            for of_a_fork in ["parent", "source", "template_repository"] {
                repository.as_object_mut().unwrap().remove(of_a_fork);
            }
            Reply::new(200, repository)
        }
        ("GET", ["pulls"]) => {
            let is_asked = |number: &usize| {
                request.query("head") == format!("ann:{}", state.pulls[number - 1].branch)
            };
            let found = (1..=state.pulls.len()).filter(is_asked);
            request.page(
                found
                    .map(|number| pull(state, number, "pull-request-simple-items", "/0"))
                    .collect(),
                |it| it,
            )
        }
        ("POST", ["pulls"]) => {
            state.pulls.push(Pull {
                branch: request.text("head").unwrap(),
                base: request.text("base").unwrap(),
                body: request.text("body").unwrap(),
                is_draft: request.body["draft"] == true,
                ..Pull::default()
            });
            Reply::new(201, pull(state, state.pulls.len(), "pull-request", ""))
        }
        ("GET" | "PATCH", ["pulls", _]) => {
            let edited = &mut state.pulls[number - 1];
            edited.base = request.text("base").unwrap_or(edited.base.clone());
            edited.body = request.text("body").unwrap_or(edited.body.clone());
            edited.is_closed |= request.body["state"] == "closed";
            Reply::new(200, pull(state, number, "pull-request", ""))
        }
        ("GET", ["pulls", _, "reviews"]) => {
            let review = |state| {
                let fields =
                    json!({"user": {"login": "bob"}, "state": state, "body": "Add FIX-withdrawn."});
                example("pull-request-review-items", "/0", fields)
            };
            request.page(
                vec![review("CHANGES_REQUESTED"), review("APPROVED")],
                |it| it,
            )
        }
        ("GET", ["commits", commit, "check-runs"]) => {
            let has_failed = state
                .pulls
                .iter()
                .any(|pull| pull.failed_at.as_deref() == Some(commit));
            let run = |id: u64, conclusion| {
                let fields = json!({"id": id, "name": "test", "conclusion": conclusion, "app": {"slug": "github-actions"}});
                example("check-run-paginated", "/check_runs/0", fields)
            };
            let runs = vec![
                run(6, "success"),
                run(7, if has_failed { "failure" } else { "success" }),
            ];
            request.page(runs, |runs| json!({"total_count": 2, "check_runs": runs}))
        }
        ("GET", ["commits", _, "status"]) => {
            Reply::new(200, example("combined-commit-status", "", json!({})))
        }
        ("GET", ["actions", "jobs", "7", "logs"]) => {
            Reply::new(302, "".into()).with("Location: http://logs.github.localhost/stored-log")
        }
        ("GET", ["collaborators", name, "permission"]) => {
            let permission = if *name == "bob" { "write" } else { "read" };
            Reply::new(
                200,
                json!({"permission": permission, "role_name": permission, "user": null}),
            )
        }
        _ => state.unknown(request),
    }
}

fn pull(state: &State, number: usize, name: &str, pointer: &str) -> Value {
    let pull = &state.pulls[number - 1];
    let fields = json!({
        "number": number,
        "html_url": format!("http://github.localhost/ann/project/pull/{number}"),
        "state": if pull.is_closed { "closed" } else { "open" },
        "body": pull.body,
        "labels": [],
        "requested_teams": [],
        "merged_at": pull.merged_as.as_ref().map(|_| "2026-01-01T00:00:00Z"),
        "merge_commit_sha": pull.merged_as,
        "base": {"ref": pull.base},
        "head": {"ref": pull.branch, "sha": state.tip(&pull.branch)},
    });
    example(name, pointer, fields)
}

fn threads(state: &State, variables: &Value) -> Reply {
    let comments = &state.pulls[variables["number"].as_u64().unwrap() as usize - 1].comments;
    let position = variables["after"]
        .as_str()
        .map_or(0, |cursor| cursor.parse().unwrap());
    let thread = comments.get(position).map(|comment| {
        let only = json!({"id": format!("C{position}"), "state": "SUBMITTED", "body": comment.text, "author": {"login": comment.author}});
        json!({"isResolved": comment.is_resolved, "path": comment.path, "line": 1, "comments": {"nodes": [only]}})
    });
    let page = json!({
        "pageInfo": {"hasNextPage": position + 1 < comments.len(), "endCursor": (position + 1).to_string()},
        "nodes": Vec::from_iter(thread),
    });
    Reply::new(
        200,
        json!({"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}),
    )
}
