//! What the forges' REST APIs have in common: JSON, pages, rate limits and errors.

use std::time::{Duration, Instant};

use bstr::ByteSlice;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::transport::{Reply, Transport};
use crate::model::Cancel;
use crate::model::text::one_line;
use crate::publish::Say;
use crate::state::{Error, Result};
use crate::{crash, stages};

const MOST_RETRIES: u32 = 4;
/// A limit that lasts longer than GitHub's hour is an error.
const LONGEST_WAIT: Duration = Duration::from_mins(65);
const MOST_PAGES: usize = 1000;

pub struct Api {
    transport: Box<dyn Transport>,
    host: String,
    /// How to log in, or to get more rights.
    log_in: String,
    pace: Pace,
    /// When each write was sent.
    writes: Vec<Instant>,
    cancel: Cancel,
    say: Say,
}

/// How fast a forge takes writes.
#[derive(Clone, Copy)]
pub struct Pace {
    pub gap: Duration,
    pub per_hour: usize,
}

impl Api {
    pub fn new(
        transport: impl Transport + 'static,
        host: &str,
        log_in: String,
        pace: Pace,
        (cancel, say): (&Cancel, Say),
    ) -> Self {
        Self {
            transport: Box::new(transport),
            host: host.to_owned(),
            log_in,
            pace,
            writes: Vec::new(),
            cancel: cancel.clone(),
            say,
        }
    }

    pub fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<T> {
        let reply = self.send("GET", path, None)?;
        self.decode(path, &reply)
    }

    /// None if it does not exist, or the user may not see it.
    pub fn get_if_allowed<T: DeserializeOwned>(&mut self, path: &str) -> Result<Option<T>> {
        match self.send("GET", path, None)? {
            Reply {
                status: 403 | 404, ..
            } => Ok(None),
            reply => self.decode(path, &reply).map(Some),
        }
    }

    /// None if there is none, as for a log that has expired.
    pub fn text(&mut self, path: &str) -> Result<Option<String>> {
        let reply = self.send("GET", path, None)?;
        Ok((reply.status == 200).then(|| reply.body.to_str_lossy().into_owned()))
    }

    pub fn list<T: DeserializeOwned>(&mut self, path: &str) -> Result<Vec<T>> {
        self.pages(path, MOST_PAGES, |page| page)
    }

    /// For a list whose pages are objects.
    pub fn list_in<P: DeserializeOwned, T>(
        &mut self,
        path: &str,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>> {
        self.pages(path, MOST_PAGES, items)
    }

    /// The items of up to `most` pages. `path` has a query already.
    pub fn pages<P: DeserializeOwned, T>(
        &mut self,
        path: &str,
        most: usize,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for number in 1..=most {
            let reply = self.send("GET", &format!("{path}&page={number}"), None)?;
            let page = items(self.decode(path, &reply)?);
            let is_empty = page.is_empty();
            all.extend(page);
            // Some of Gitea's lists give only their length.
            let has_more = reply
                .headers
                .get("link")
                .is_some_and(|it| it.contains("rel=\"next\""))
                || reply
                    .number("x-total-count")
                    .is_some_and(|total| total > all.len() as u64);
            if is_empty || !has_more {
                break;
            }
        }
        Ok(all)
    }

    /// A POST that only reads.
    pub fn query<T: DeserializeOwned>(&mut self, path: &str, body: &Value) -> Result<T> {
        let reply = self.send("POST", path, Some(body))?;
        self.decode(path, &reply)
    }

    pub fn write<T: DeserializeOwned>(
        &mut self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<T> {
        self.sleep(self.pace.wait(&self.writes, Instant::now()))?;
        crash::point();
        let reply = self.send(method, path, Some(body))?;
        crash::point();
        self.writes.push(Instant::now());
        self.decode(path, &reply)
    }

    /// Waits out rate limits. After any other failure, only a GET is sent again, since a write may have been done.
    pub fn send(&mut self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply> {
        let json = body.map(Value::to_string);
        let mut retries = 0;
        loop {
            let sent = self.transport.send(method, path, json.as_deref());
            self.sleep(Duration::ZERO)?;
            let reply = sent.map_err(|why| {
                let hint = format!("check the connection, or {}", self.log_in);
                Error::refused(format!("cannot ask {}: {why}", self.host), hint)
            })?;
            let wait = match reply.rate_limit(retries, Timestamp::now()) {
                Some(wait) if retries == MOST_RETRIES || wait > LONGEST_WAIT => {
                    return Err(Error::refused(
                        format!(
                            "{} limits the rate of requests: {}",
                            self.host,
                            reply.message()
                        ),
                        "run `fanout pr` again later; it goes on where it stopped",
                    ));
                }
                Some(wait) => wait,
                None if reply.status >= 500 && method == "GET" && retries < 2 => {
                    Duration::from_secs(1 << retries)
                }
                None => return Ok(reply),
            };
            self.sleep(wait)?;
            retries += 1;
        }
    }

    pub fn may_not_write(&self, repository: &str) -> Error {
        let message = format!("you may not write to {repository} on {}", self.host);
        Error::refused(message, format!("ask for write access, or {}", self.log_in))
    }

    pub fn decode<T: DeserializeOwned>(&self, path: &str, reply: &Reply) -> Result<T> {
        let (host, status) = (&self.host, reply.status);
        let hint = match status {
            401 => self.log_in.clone(),
            403 | 404 => format!("check the remote's URL and your rights, or {}", self.log_in),
            _ => "run `fanout pr` again; it goes on where it stopped".to_owned(),
        };
        if !(200..300).contains(&status) {
            let message = format!("{host} answered {status} for {path}: {}", reply.message());
            return Err(Error::refused(message, hint));
        }
        serde_json::from_slice(&reply.body).map_err(|error| {
            Error::refused(
                format!("cannot read what {host} answered for {path}: {error}"),
                "check `forge` under [pr] in the plan",
            )
        })
    }

    fn sleep(&self, wait: Duration) -> Result<()> {
        if wait > Duration::from_secs(5) {
            let wait = humantime::format_duration(Duration::from_secs(wait.as_secs()));
            (self.say)(&format!(
                "waiting {wait} for the rate limit of {}",
                self.host
            ));
        }
        let started = Instant::now();
        while !self.cancel.is_cancelled() {
            match wait.checked_sub(started.elapsed()) {
                Some(left) if !left.is_zero() => {
                    std::thread::sleep(left.min(Duration::from_millis(100)))
                }
                _ => return Ok(()),
            }
        }
        Err(stages::Error::Cancelled.into())
    }
}

impl Pace {
    /// How long after `now` the write that follows `writes` may be sent.
    fn wait(self, writes: &[Instant], now: Instant) -> Duration {
        let after_gap = writes.last().map(|last| *last + self.gap);
        let first_of_hour = writes
            .len()
            .checked_sub(self.per_hour)
            .and_then(|at| writes.get(at));
        let after_hour = first_of_hour.map(|first| *first + Duration::from_hours(1));
        after_gap
            .max(after_hour)
            .unwrap_or(now)
            .saturating_duration_since(now)
    }
}

impl Reply {
    /// How long to wait, if this says that requests come too fast.
    fn rate_limit(&self, retries: u32, now: Timestamp) -> Option<Duration> {
        if !matches!(self.status, 403 | 422 | 429) {
            return None;
        }
        let is_used_up = self.number("x-ratelimit-remaining") == Some(0);
        let reset = self.number("x-ratelimit-reset").filter(|_| is_used_up);
        let until_reset = reset.map(|at| {
            at.saturating_sub(now.as_second().unsigned_abs())
                .saturating_add(1)
        });
        // GitHub's unpublished limit on new pull requests is a 422 with no header.
        let says_so = ["rate limit", "too quickly"]
            .iter()
            .any(|it| self.body.contains_str(it));
        let backoff = (self.status == 429 || says_so).then_some(60 << retries);
        self.number("retry-after")
            .or(until_reset)
            .or(backoff)
            .map(Duration::from_secs)
    }

    fn number(&self, header: &str) -> Option<u64> {
        self.headers.get(header)?.parse().ok()
    }

    fn message(&self) -> String {
        let json: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let parts = [
            &json["message"],
            &json["errors"][0]["message"],
            &json["error"],
        ];
        let text = |part: &Value| {
            part.as_str()
                .map_or_else(|| part.to_string(), str::to_owned)
        };
        let parts: Vec<_> = parts
            .into_iter()
            .filter(|it| !it.is_null())
            .map(text)
            .collect();
        match parts.is_empty() {
            true => one_line(&self.body.to_str_lossy(), 200),
            false => one_line(&parts.join(": "), 400),
        }
    }
}

/// `text` as one part of a URL's path or query.
pub fn escaped(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_keep_their_gap_and_their_number_in_an_hour() {
        let pace = Pace {
            gap: Duration::from_secs(2),
            per_hour: 3,
        };
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let wait = |writes: &[Instant], now| pace.wait(writes, at(now)).as_secs();
        assert_eq!(wait(&[], 0), 0);
        assert_eq!(wait(&[at(0), at(5)], 6), 1);
        assert_eq!(wait(&[at(0), at(5), at(10)], 20), 3580);
    }

    #[test]
    fn a_rate_limit_is_told_from_a_refusal() {
        let wait = |status, headers: &[(&str, &str)], body: &str| {
            let headers = headers
                .iter()
                .map(|&(name, value)| (name.into(), value.into()))
                .collect();
            let reply = Reply {
                status,
                headers,
                body: body.into(),
            };
            reply
                .rate_limit(1, Timestamp::from_second(1000).unwrap())
                .map(|it| it.as_secs())
        };
        let reset = ("x-ratelimit-reset", "1030");
        assert_eq!(wait(403, &[("retry-after", "7")], ""), Some(7));
        assert_eq!(
            wait(403, &[("x-ratelimit-remaining", "0"), reset], ""),
            Some(31)
        );
        assert_eq!(
            wait(403, &[("x-ratelimit-remaining", "9"), reset], "Forbidden"),
            None
        );
        assert_eq!(wait(422, &[], "was submitted too quickly"), Some(120));
        assert_eq!(wait(422, &[], "A pull request already exists"), None);
        assert_eq!(wait(429, &[], ""), Some(120));
    }
}
