//! Telling a provider's failure from the unit's.
//!
//! Only a CLI's own error reports come here, never what a model or a tool printed: a worker that quotes
//! a rate limit must pause nothing.

use jiff::Timestamp;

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
    ProviderFault::Dead { message: one_line(message, 400) }
}

pub fn limited(message: &str) -> ProviderFault {
    limited_until(message, None)
}

pub fn limited_until(message: &str, until: Option<Timestamp>) -> ProviderFault {
    ProviderFault::Limited { message: one_line(message, 400), until }
}
