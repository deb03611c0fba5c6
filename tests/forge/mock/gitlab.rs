//! GitLab's answers, with the fields that its API's documentation gives.

use serde_json::{Value, json};

use super::{Comment, LOG, Pull, Reply, Request, State};

const BOB: u64 = 2;

pub fn answer(state: &mut State, request: &Request) -> Reply {
    if !request.has_the_token {
        return Reply::error(401, "401 Unauthorized");
    } else if state.is_limited(request) {
        return Reply::new(429, "Retry later".into()).with("Retry-After: 1");
    }
    let parts: Vec<_> = request.url.path_segments().unwrap().collect();
    let ["api", "v4", "projects", "ann%2Fproject", parts @ ..] = &parts[..] else {
        return state.unknown(request);
    };
    let number = parts
        .get(1)
        .and_then(|number| number.parse::<usize>().ok())
        .unwrap_or(0);
    match (request.method.as_str(), parts) {
        ("GET", []) => {
            let access = json!({"access_level": if state.is_read_only { 20 } else { 30 }});
            Reply::new(
                200,
                json!({"id": 1, "permissions": {"project_access": null, "group_access": access}}),
            )
        }
        ("GET", ["merge_requests"]) => {
            let is_asked =
                |number: &usize| request.query("source_branch") == state.pulls[number - 1].branch;
            let mut found: Vec<_> = (1..=state.pulls.len())
                .filter(is_asked)
                .map(|it| merge_request(state, it))
                .collect();
            if let Some(mut from_a_fork) = found.first().cloned() {
                from_a_fork["iid"] = 99.into();
                from_a_fork["source_project_id"] = 2.into();
                found.insert(0, from_a_fork);
            }
            request.page(found, |it| it)
        }
        ("POST", ["merge_requests"]) => {
            state.pulls.push(Pull {
                branch: request.text("source_branch").unwrap(),
                base: request.text("target_branch").unwrap(),
                body: request.text("description").unwrap(),
                is_draft: request.text("title").unwrap().starts_with("Draft:"),
                ..Pull::default()
            });
            Reply::new(201, merge_request(state, state.pulls.len()))
        }
        ("GET" | "PUT", ["merge_requests", _]) => {
            let edited = &mut state.pulls[number - 1];
            edited.base = request.text("target_branch").unwrap_or(edited.base.clone());
            edited.body = request.text("description").unwrap_or(edited.body.clone());
            edited.is_closed |= request.body["state_event"] == "close";
            let mut found = merge_request(state, number);
            let pull = &state.pulls[number - 1];
            let has_failed = pull.failed_at == Some(state.tip(&pull.branch));
            found["head_pipeline"] = if has_failed {
                json!({"id": 5, "status": "failed"})
            } else {
                Value::Null
            };
            Reply::new(200, found)
        }
        ("GET", ["merge_requests", _, "discussions"]) => request.page(
            state.pulls[number - 1]
                .comments
                .iter()
                .enumerate()
                .map(discussion)
                .collect(),
            |it| it,
        ),
        ("GET", ["pipelines", "5", "jobs"]) if request.query("scope") == "failed" => {
            let job = |id: u64| json!({"id": id, "name": "test", "status": "failed", "allow_failure": id == 6});
            request.page(vec![job(6), job(7)], |it| it)
        }
        ("GET", ["jobs", "7", "trace"]) => Reply::new(200, LOG.into()),
        ("GET", ["members", "all", id]) if id.parse() == Ok(BOB) => {
            Reply::new(200, json!({"id": BOB, "access_level": 30}))
        }
        ("GET", ["members", "all", _]) => Reply::error(404, "404 Not found"),
        _ => state.unknown(request),
    }
}

fn merge_request(state: &State, number: usize) -> Value {
    let pull = &state.pulls[number - 1];
    json!({
        "id": 1000 + number,
        "iid": number,
        "web_url": format!("http://gitlab.localhost/ann/project/-/merge_requests/{number}"),
        "state": match (&pull.merged_as, pull.is_closed) {
            (Some(_), _) => "merged",
            (None, true) => "closed",
            (None, false) => "opened",
        },
        "description": pull.body,
        "source_branch": pull.branch,
        "target_branch": pull.base,
        "source_project_id": 1,
        "target_project_id": 1,
        "sha": state.tip(&pull.branch),
        "merge_commit_sha": null,
        "squash_commit_sha": pull.merged_as,
    })
}

fn discussion((id, comment): (usize, &Comment)) -> Value {
    let note = json!({
        "id": id,
        "type": "DiffNote",
        "body": comment.text,
        "author": {"id": if comment.author == "bob" { BOB } else { 3 }, "username": comment.author},
        "system": false,
        "position": {"old_path": comment.path, "new_path": comment.path, "old_line": null, "new_line": 1},
        "resolvable": true,
        "resolved": comment.is_resolved,
    });
    json!({"id": id.to_string(), "individual_note": false, "notes": [note]})
}
