//! Output for CI systems and pull requests.

pub(crate) mod junit;
pub(crate) mod markdown;
pub(crate) mod markup;
pub(crate) mod verification;
