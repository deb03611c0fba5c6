//! A real Gitea of a test's own, with the world's repository on it as `ann/project`.

use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};

use crate::installed;
use crate::world::{World, eventually};

/// Stopped when dropped.
pub struct Gitea {
    server: Child,
    url: String,
    admin_token: String,
}

impl Gitea {
    /// `ann` owns the repository, `bob` may write to it, and `eve` may only read it. fanout gets ann's token.
    pub fn start(world: &mut World) -> Self {
        // The tests have the network to themselves.
        static PORT: AtomicU16 = AtomicU16::new(3000);
        let port = PORT.fetch_add(1, Ordering::Relaxed);
        let url = format!("http://127.0.0.1:{port}");
        let dir = world.root.join("gitea");
        let config = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\nWORK_PATH = {}\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}\nDISABLE_SSH = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 60000\n\
             [security]\nINSTALL_LOCK = true\n[oauth2]\nENABLED = false\n[log]\nLEVEL = error\n\
             [api]\nMAX_RESPONSE_ITEMS = 2\n[cron.update_checker]\nENABLED = false\n",
            dir.display()
        );
        world.write(dir.join("app.ini"), config);
        let gitea = |args: &str| -> Command {
            let mut command = world.command(installed("conda/bin/gitea"));
            command
                .current_dir(&dir)
                .arg("--config")
                .arg(dir.join("app.ini"));
            command.args(args.split(' '));
            command
        };
        let run = |args: &str| {
            crate::world::Output::from(gitea(args).output().unwrap())
                .exits(0)
                .stdout
        };
        run("migrate");
        let created = run(
            "admin user create --admin --username root --password password --email root@example.invalid --access-token",
        );
        let token = created
            .split_whitespace()
            .find(|word| word.len() == 40)
            .unwrap();
        let gitea = Self {
            server: gitea("web").stdout(Stdio::null()).spawn().unwrap(),
            url,
            admin_token: token.to_owned(),
        };
        eventually("Gitea listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });

        for name in ["ann", "bob", "eve"] {
            let user = json!({
                "username": name, "password": "password", "email": format!("{name}@example.invalid"), "must_change_password": false,
            });
            gitea.ask("root", "POST", "/admin/users", user);
        }
        gitea.ask(
            "ann",
            "POST",
            "/user/repos",
            json!({"name": "project", "default_branch": "main"}),
        );
        gitea.ask(
            "ann",
            "PUT",
            "collaborators/bob",
            json!({"permission": "write"}),
        );
        let token = gitea.token("ann", "write:repository");
        world.sh(&format!(
            "git remote add origin http://ann:{token}@127.0.0.1:{port}/ann/project.git; git push -qu origin main"
        ));
        world.set_env("GITEA_TOKEN", token);
        eventually("Gitea has the branch", || gitea.get("")["empty"] == false);
        gitea
    }

    pub fn token(&self, user: &str, scope: &str) -> String {
        let url = format!(
            "{}/api/v1/users/{user}/tokens",
            self.url.replace("//", &format!("//{user}:password@"))
        );
        let (_, created) = send(
            "POST",
            &url,
            &[],
            &json!({"name": scope, "scopes": [scope]}),
        );
        created["sha1"].as_str().unwrap().to_owned()
    }

    pub fn get(&self, path: &str) -> Value {
        self.ask("ann", "GET", path, Value::Null)
    }

    /// `path` counts from the repository, unless it starts with `/`.
    #[track_caller]
    pub fn ask(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let (status, reply) = self.try_to(user, method, path, &body);
        assert!(status < 300, "{method} {path}: {status} {reply}");
        reply
    }

    fn try_to(&self, user: &str, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let within = if path.starts_with('/') {
            ""
        } else {
            "/repos/ann/project/"
        };
        let url = format!("{}/api/v1{within}{path}", self.url);
        let token = format!("token {}", self.admin_token);
        send(
            method,
            url.trim_end_matches('/'),
            &[("Authorization", &token), ("Sudo", user)],
            body,
        )
    }

    /// Each pull request as `NUMBER:STATE`, oldest first.
    pub fn pulls(&self) -> String {
        let found =
            (1..).map(|number| self.try_to("ann", "GET", &format!("pulls/{number}"), &Value::Null));
        let state = |(_, pull): (u16, Value)| match pull["merged"] == true {
            true => format!("{}:merged", pull["number"]),
            false => format!("{}:{}", pull["number"], pull["state"].as_str().unwrap()),
        };
        found
            .take_while(|(status, _)| *status == 200)
            .map(state)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Waits until Gitea has seen the newest push to a pull request.
    pub fn settle(&self, world: &World, number: u64) {
        let branch = self.get(&format!("pulls/{number}"))["head"]["label"]
            .as_str()
            .unwrap()
            .to_owned();
        eventually("Gitea has seen the push", || {
            let tips = world.sh(&format!("git ls-remote origin refs/heads/{branch} refs/pull/{number}/head | cut -f1 | uniq -c"));
            tips.starts_with('2')
        });
    }

    /// A squash gets a message that names no unit.
    pub fn merge(&self, world: &World, number: u64, how: &str) {
        self.settle(world, number);
        let mut order = json!({"Do": how});
        if how == "squash" {
            order["MergeTitleField"] = "A slice".into();
            order["MergeMessageField"] = "Reviewed".into();
        }
        eventually("Gitea merges", || {
            let (status, reply) =
                self.try_to("bob", "POST", &format!("pulls/{number}/merge"), &order);
            // Gitea answers 405 while it works out whether the branch can merge.
            assert!([200, 405].contains(&status), "{reply}");
            status == 200
        });
    }

    pub fn comment(&self, user: &str, number: u64, path: &str, text: &str) {
        let review = json!({"event": "COMMENT", "comments": [{"path": path, "new_position": 1, "body": text}]});
        self.ask(user, "POST", &format!("pulls/{number}/reviews"), review);
    }

    /// Stands in for a runner of Gitea Actions: takes the next job, and fails it with `log`.
    pub fn fail_a_job(&self, log: &str) {
        let call = |name: &str, headers: &[(&str, &str)], body: Value| {
            let url = format!("{}/api/actions/runner.v1.RunnerService/{name}", self.url);
            let (status, reply) = send("POST", &url, headers, &body);
            assert_eq!(status, 200, "{name}: {reply}");
            reply
        };
        let token = &self.ask(
            "ann",
            "POST",
            "actions/runners/registration-token",
            json!({}),
        )["token"];
        let runner = &call(
            "Register",
            &[],
            json!({"name": "test", "token": token, "labels": ["any"]}),
        )["runner"];
        let headers = [
            ("x-runner-uuid", runner["uuid"].as_str().unwrap()),
            ("x-runner-token", runner["token"].as_str().unwrap()),
        ];
        let mut task = Value::Null;
        eventually("Gitea has a job", || {
            task = call("FetchTask", &headers, json!({}))["task"]["id"].clone();
            !task.is_null()
        });
        let now = jiff::Timestamp::now();
        let rows = json!([{"time": now, "content": log}]);
        call(
            "UpdateLog",
            &headers,
            json!({"taskId": task, "rows": rows, "noMore": true}),
        );
        call(
            "UpdateTask",
            &headers,
            json!({"state": {"id": task, "result": "RESULT_FAILURE", "stoppedAt": now}}),
        );
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &Value) -> (u16, Value) {
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .build()
        .into();
    let mut request = ureq::http::Request::builder()
        .method(method)
        .uri(url)
        .header("Content-Type", "application/json");
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let response = match body {
        Value::Null => agent.run(request.body(()).unwrap()),
        body => agent.run(request.body(body.to_string()).unwrap()),
    };
    let mut response = response.unwrap();
    let text = response.body_mut().read_to_string().unwrap();
    (
        response.status().as_u16(),
        serde_json::from_str(&text).unwrap_or(text.into()),
    )
}
