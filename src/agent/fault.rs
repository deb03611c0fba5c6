//! Failures that are not the unit's fault.
//!
//! When a CLI reports that its request failed, the provider is taken to be at fault unless the request itself
//! is known to be. Only a CLI's own error reports come here, never what a model or a tool printed, so a worker
//! that quotes a rate limit pauses nothing.

use std::time::Duration;

use jiff::Timestamp;
use regex::Regex;

use super::Cli;
use crate::model::ProviderFault;
use crate::model::text::one_line;

const LONGEST_MESSAGE: usize = 400;

/// How providers say that they refuse a request for its size or content. They use no status of its own.
const ABOUT_THE_REQUEST: &[&str] = &[
    "context length",
    "context limit",
    "context window",
    "context_length_exceeded",
    "exceeds the maximum number of tokens",
    "input is too long",
    "prompt is too long",
    "string_above_max_length",
    "could not process image",
    "invalid image",
    "content filter",
    "content management policy",
    "flagged",
    "usage policy",
];

/// Failures with no HTTP status that go away by themselves.
const TEMPORARY: &[&str] = &[
    "at capacity",
    "connection failed",
    "error sending request",
    "exhausted your",
    "fetch failed",
    "high demand",
    "overloaded",
    "rate limit",
    "stream disconnected",
    "timed out",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// Waiting helps.
    Limited {
        message: String,
        until: Option<Timestamp>,
    },
    /// Only the user can help.
    Fatal { cause: Cause, message: String },
    /// The run has used what was left of the plan's cost limit.
    Budget,
}

/// Decides what the user is advised to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    LogIn,
    Model,
    /// The message is all that is known.
    Other,
}

impl Fault {
    /// None if the provider refused the request for what was in it.
    pub fn of_request(status: Option<u64>, message: &str) -> Option<Self> {
        let lowercase = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
        match status {
            Some(401 | 403) => Some(Self::fatal(Cause::LogIn, message)),
            Some(404) => Some(Self::fatal(Cause::Model, message)),
            Some(408 | 429 | 500..=599) => Some(Self::limited(message)),
            Some(413) => None,
            _ if says(ABOUT_THE_REQUEST) => None,
            None if says(TEMPORARY) => Some(Self::limited(message)),
            _ => Some(Self::fatal(Cause::Other, message)),
        }
    }

    pub fn fatal(cause: Cause, message: &str) -> Self {
        Self::Fatal {
            cause,
            message: one_line(message, LONGEST_MESSAGE),
        }
    }

    pub fn limited(message: &str) -> Self {
        Self::limited_until(message, None)
    }

    /// Without `until`, the message may say how long to wait.
    pub fn limited_until(message: &str, until: Option<Timestamp>) -> Self {
        Self::Limited {
            message: one_line(message, LONGEST_MESSAGE),
            until: until.or_else(|| Timestamp::now().checked_add(wait_in(message)?).ok()),
        }
    }

    /// The fault as the scheduler gets it, with advice for the user.
    pub fn report(self, cli: &Cli) -> ProviderFault {
        match self {
            Self::Limited { message, until } => ProviderFault::Limited { message, until },
            Self::Budget => ProviderFault::Budget,
            Self::Fatal { cause, message } => ProviderFault::Dead {
                message: match cause {
                    Cause::LogIn => format!("{message} (to log in, {})", cli.log_in),
                    Cause::Model => format!("{message} (check the agent's `model` in the plan)"),
                    Cause::Other => message,
                },
            },
        }
    }
}

/// What a CLI printed as it failed, from the first mention of an error.
pub fn gist(output: &str) -> &str {
    let error = output
        .find("Error")
        .or_else(|| output.find("error"))
        .unwrap_or_default();
    &output[output[..error].rfind('\n').map_or(0, |end| end + 1)..]
}

/// Reads "try again in 4 days 2 hours" or "reset after 2h3m4s". A wait under a minute is left to the back-off,
/// which grows.
fn wait_in(message: &str) -> Option<Duration> {
    const WAIT: &str = concat!(
        r"(?:try again|retry|resets?) (?:in|after) (?:about )?",
        r"((?:[0-9.]+ ?(?:weeks?|days?|hours?|hrs?|minutes?|mins?|seconds?|secs?|ms|[wdhms])(?:,? and |,? )?)+)"
    );
    let lowercase = message.to_lowercase();
    let wait = Regex::new(WAIT).ok()?.captures(&lowercase)?[1]
        .replace("and", "")
        .replace([',', ' '], "");
    humantime::parse_duration(&wait)
        .ok()
        .filter(|wait| *wait >= Duration::from_mins(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_however_it_is_spelled() {
        for (message, seconds) in [
            (
                "You've hit your usage limit. Try again in 4 days 2 hours 3 minutes.",
                Some(352_980),
            ),
            (
                "Upgrade, or try again in 1 day, 1 hour and 1 minute",
                Some(90_060),
            ),
            ("Your quota will reset after 2h3m4s.", Some(7_384)),
            (
                "Limit 30000. Please try again in 6m0.5s. Visit the site",
                Some(360),
            ),
            ("Please try again in 1.2s.", None),
            ("Please try again in 900ms.", None),
            ("Try again in a while.", None),
            ("Try again in 99999999999999999999999 days.", None),
        ] {
            assert_eq!(
                wait_in(message).map(|wait| wait.as_secs()),
                seconds,
                "{message}"
            );
        }
    }
}
