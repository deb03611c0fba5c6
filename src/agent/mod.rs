//! Prompts, and an adapter per agent CLI. Whatever the agent, [`run`] gives back one kind of [`Reply`].

mod answer;
mod call;
mod cli_run;
mod clis;
mod draft;
mod fault;
mod inbox;
mod lessons;
mod preflight;
pub mod prompt;
mod readable_log;
mod reply;
mod transcript;
mod usage_file;
mod verdict;

pub use call::{Call, Role, run};
pub use clis::{Facts, cli_needs, facts};
pub use draft::{Draft, DraftContract};
pub use lessons::distinct_lessons;
pub use preflight::{Error, first_on_path, is_installed, keeps_to_plan, locate, preflight};
pub use readable_log::retell;
pub use reply::{AgentEnding, Reply};
pub use verdict::Verdict;
