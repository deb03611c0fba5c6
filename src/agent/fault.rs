//! Telling a provider's failure from the unit's.
//!
//! Only a CLI's own error reports come here, never what a model or a tool printed: a worker that quotes
//! a rate limit must pause nothing.

use std::time::Duration;

use jiff::Timestamp;
use regex::Regex;

use crate::model::ProviderFault;
use crate::model::text::one_line;

/// Said with a status that does not give them away, or with none.
const DEAD: &[&str] = &[
    "api key not valid",
    "api key expired",
    "credit balance",
    "log in again",
    "sign in again",
    "refresh token",
    "model is not supported",
    "model_not_found",
    "model does not exist",
    "does not exist or you do not have access",
    "is not found",
    "entity was not found",
    "upgrade to plus",
];
const PASSING: &[&str] = &[
    "rate limit",
    "high demand",
    "at capacity",
    "overloaded",
    "exhausted your",
    "connection failed",
    "error sending request",
    "stream disconnected",
    "fetch failed",
    "timed out",
];

/// `None` is a request that the provider refused for what was in it, such as one that is too long.
pub fn classify(status: Option<u64>, message: &str) -> Option<ProviderFault> {
    let lowercase = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
    match status {
        Some(401..=404) => Some(dead(message)),
        Some(408 | 429 | 500..=599) => Some(limited(message)),
        _ if says(DEAD) => Some(dead(message)),
        None if says(PASSING) => Some(limited(message)),
        _ => None,
    }
}

pub fn dead(message: &str) -> ProviderFault {
    ProviderFault::Dead {
        message: one_line(message, 400),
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

pub fn limited(message: &str) -> ProviderFault {
    limited_until(message, None)
}

pub fn limited_until(message: &str, until: Option<Timestamp>) -> ProviderFault {
    let until = until.or_else(|| Timestamp::now().checked_add(wait_in(message)?).ok());
    ProviderFault::Limited {
        message: one_line(message, 400),
        until,
    }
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
