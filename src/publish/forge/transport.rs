//! Sends one request to a forge: through its own command, or over HTTP.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Output;
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use ureq::tls::{RootCerts, TlsConfig};

use crate::git::Deadline;
use crate::model::Cancel;
use crate::model::text::one_line;
use crate::process;
use crate::state::{Error, Result};

const TIMEOUT: Duration = Duration::from_mins(2);
const LARGEST_REPLY: u64 = 200 << 20;
const ALLOW_COLOURS: &str = "--allow-escape-sequences";

pub trait Transport {
    /// `path` counts from the root of the API. An error says why there is no reply.
    fn send(
        &self,
        method: &str,
        path: &str,
        json: Option<&str>,
    ) -> std::result::Result<Reply, String>;
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    /// With their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

/// `gh api` or `glab api`, which know the user's log-in and the host's settings.
pub struct Tool {
    program: PathBuf,
    host: String,
    cancel: Cancel,
}

impl Tool {
    pub fn find(name: &str, site: &str, host: &str, cancel: &Cancel) -> Result<Self> {
        let program = which::which(name).map_err(|_| {
            Error::refused(
                format!("`{name}` is not installed, and fanout needs it for {host}"),
                format!("install it from {site}, or pass --no-open to push the branches only"),
            )
        })?;
        Ok(Self {
            program,
            host: host.to_owned(),
            cancel: cancel.clone(),
        })
    }

    fn run(&self, args: &[&str], input: Option<&str>) -> std::result::Result<Output, String> {
        // `--hostname` takes no port, and the variables do.
        let env = [
            ("GH_HOST", self.host.as_str()),
            ("GITLAB_HOST", self.host.as_str()),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("GLAB_CHECK_UPDATE", "false"),
            ("GH_FORCE_TTY", ""),
            ("CLICOLOR_FORCE", "0"),
            ("NO_COLOR", "1"),
        ];
        process::start_tool(
            &self.program,
            args,
            &env,
            input.unwrap_or_default().as_bytes(),
        )
        .and_then(|child| Deadline::new(TIMEOUT, &self.cancel).wait_for(child))
        .map_err(|error| format!("{}: {error}", self.program.display()))?
        .ok_or_else(|| "it did not answer in time".to_owned())
    }
}

impl Transport for Tool {
    fn send(
        &self,
        method: &str,
        path: &str,
        json: Option<&str>,
    ) -> std::result::Result<Reply, String> {
        let mut args = vec!["api", path, "--include", "--method", method];
        if json.is_some() {
            args.extend(["--header", "Content-Type: application/json", "--input", "-"]);
        }
        let mut output = self.run(&args, json)?;
        // A newer `gh` prints a log with colours only if it is asked to, and an older one does not know the option.
        if method == "GET" && output.stderr.contains_str(ALLOW_COLOURS) {
            args.push(ALLOW_COLOURS);
            output = self.run(&args, json)?;
        }
        parse(&output.stdout).ok_or_else(|| one_line(&output.stderr.to_str_lossy(), 400))
    }
}

/// What `--include` prints: a status line, the headers, an empty line and the body.
fn parse(printed: &[u8]) -> Option<Reply> {
    let mut lines = printed.lines_with_terminator();
    let status = lines.next()?.strip_prefix(b"HTTP/")?.fields().nth(1)?;
    let headers = lines.by_ref().map_while(|line| line.split_once_str(":"));
    let header = |(name, value): (&[u8], &[u8])| {
        (
            name.to_str_lossy().to_lowercase(),
            value.trim().to_str_lossy().into_owned(),
        )
    };
    Some(Reply {
        status: status.to_str().ok()?.parse().ok()?,
        headers: headers.map(header).collect(),
        body: lines.as_bytes().to_vec(),
    })
}

pub struct Http {
    agent: ureq::Agent,
    root: String,
    token: Option<String>,
}

impl Http {
    #[expect(
        deprecated,
        reason = "the provider that rustls prefers takes minutes to compile"
    )]
    pub fn new(root: String, token: Option<String>) -> Self {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .build();
        let config = ureq::Agent::config_builder()
            .tls_config(tls)
            .http_status_as_error(false)
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("fanout/", env!("CARGO_PKG_VERSION")));
        Self {
            agent: config.build().into(),
            root,
            token,
        }
    }

    fn exchange(
        &self,
        method: &str,
        path: &str,
        json: Option<&str>,
    ) -> std::result::Result<Reply, ureq::Error> {
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/{path}", self.root));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("token {token}"));
        }
        let mut response = match json {
            Some(json) => self.agent.run(
                request
                    .header("Content-Type", "application/json")
                    .body(json)?,
            )?,
            None => self.agent.run(request.body(())?)?,
        };
        let headers = response.headers().iter();
        let headers =
            headers.map(|(name, value)| (name.to_string(), value.as_bytes().to_str_lossy().into()));
        Ok(Reply {
            status: response.status().as_u16(),
            headers: headers.collect(),
            body: response
                .body_mut()
                .with_config()
                .limit(LARGEST_REPLY)
                .read_to_vec()?,
        })
    }
}

impl Transport for Http {
    fn send(
        &self,
        method: &str,
        path: &str,
        json: Option<&str>,
    ) -> std::result::Result<Reply, String> {
        self.exchange(method, path, json)
            .map_err(|error| error.to_string())
    }
}
