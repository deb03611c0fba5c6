//! A forge on loopback that answers as GitHub or as GitLab does. Its lists have one item on each page.

pub mod github;
pub mod gitlab;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use url::Url;

pub const TOKEN: &str = "not-a-real-token";
/// The log of the job that fails, in colour.
const LOG: &str = "Running\r\n\u{1b}[31mapi/a.txt:1: expected FIX-ci\u{1b}[0m\n";

#[derive(Default)]
pub struct State {
    /// The bare repository.
    pub repository: PathBuf,
    pub pulls: Vec<Pull>,
    pub is_read_only: bool,
    /// How many of the next writes are refused for coming too fast.
    pub limited_writes: usize,
    pub writes: usize,
    /// Requests and replies that the real forge would not have.
    pub faults: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Pull {
    pub branch: String,
    pub base: String,
    pub body: String,
    pub is_draft: bool,
    pub is_closed: bool,
    pub merged_as: Option<String>,
    /// The commit on which CI has failed.
    pub failed_at: Option<String>,
    pub comments: Vec<Comment>,
}

/// `bob` may write to the repository, and `eve` may not.
#[derive(Clone)]
pub struct Comment {
    pub author: &'static str,
    pub path: &'static str,
    pub text: &'static str,
    pub is_resolved: bool,
}

pub struct Request {
    method: String,
    url: Url,
    body: Value,
    has_the_token: bool,
}

pub struct Reply {
    status: u16,
    header: Option<String>,
    /// A string is sent as plain text.
    body: Value,
}

pub type Answer = fn(&mut State, &Request) -> Reply;

/// Serves until the tests end. Returns the port.
pub fn serve(state: Arc<Mutex<State>>, answer: Answer) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let state = state.clone();
            std::thread::spawn(move || {
                if let Some(request) = Request::read(&stream) {
                    let reply = answer(&mut state.lock(), &request);
                    reply.write(stream);
                }
            });
        }
    });
    port
}

impl State {
    pub fn tip(&self, branch: &str) -> String {
        let mut git = Command::new("git");
        let output = git
            .arg("--git-dir")
            .arg(&self.repository)
            .args(["rev-parse", branch])
            .output();
        String::from_utf8(output.unwrap().stdout)
            .unwrap()
            .trim()
            .to_owned()
    }

    /// Counts a write, and says whether it comes too fast.
    fn is_limited(&mut self, request: &Request) -> bool {
        let is_a_write = request.method != "GET" && !request.url.path().ends_with("/graphql");
        let is_limited = is_a_write && self.limited_writes > 0;
        self.limited_writes -= usize::from(is_limited);
        self.writes += usize::from(is_a_write && !is_limited);
        is_limited
    }

    fn unknown(&mut self, request: &Request) -> Reply {
        self.faults
            .push(format!("unknown: {} {}", request.method, request.url));
        Reply::error(404, "Not Found")
    }
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let mut words = head.first()?.split(' ');
        let (method, target) = (words.next()?, words.next()?);
        let header = |name: &str| {
            head.iter()
                .find_map(|line| Some(line.to_lowercase().strip_prefix(name)?.trim().to_owned()))
        };
        let mut body = vec![0; header("content-length:").map_or(0, |it| it.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        if header("transfer-encoding:").is_some() {
            // JSON on one line, in chunks, each after a line with its size.
            let lines = reader.lines().map_while(Result::ok);
            body = lines
                .take_while(|line| line != "0")
                .skip(1)
                .step_by(2)
                .collect::<String>()
                .into();
        }
        Some(Self {
            method: method.to_owned(),
            url: Url::parse("http://127.0.0.1").unwrap().join(target).ok()?,
            body: serde_json::from_slice(&body).unwrap_or_default(),
            has_the_token: head.iter().any(|line| line.ends_with(TOKEN)),
        })
    }

    fn query(&self, name: &str) -> String {
        let found = self.url.query_pairs().find(|(key, _)| key == name);
        found
            .map(|(_, value)| value.into_owned())
            .unwrap_or_default()
    }

    fn text(&self, field: &str) -> Option<String> {
        self.body[field].as_str().map(str::to_owned)
    }

    /// The page of `items` that is asked for, made a reply's body by `wrap`.
    fn page(&self, items: Vec<Value>, wrap: impl Fn(Value) -> Value) -> Reply {
        let page: usize = self.query("page").parse().unwrap_or(1);
        Reply {
            header: (page < items.len())
                .then(|| format!("Link: <{}&page={}>; rel=\"next\"", self.url, page + 1)),
            ..Reply::new(
                200,
                wrap(items.into_iter().skip(page - 1).take(1).collect()),
            )
        }
    }
}

impl Reply {
    fn new(status: u16, body: Value) -> Self {
        Self {
            status,
            header: None,
            body,
        }
    }

    fn error(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }

    fn with(self, header: &str) -> Self {
        let header = Some(header.to_owned());
        Self { header, ..self }
    }

    fn write(self, mut stream: TcpStream) {
        let (kind, body) = match self.body {
            Value::String(text) => ("text/plain", text),
            json => ("application/json", json.to_string()),
        };
        let header = self
            .header
            .map(|header| header + "\r\n")
            .unwrap_or_default();
        let _ = write!(
            stream,
            "HTTP/1.1 {} Status\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n{header}\r\n{body}",
            self.status,
            body.len()
        );
    }
}
