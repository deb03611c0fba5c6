//! Prompts, and an adapter per agent CLI. Whatever the agent, [`run`] gives back one kind of [`Reply`].

mod account;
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
mod tools;
mod transcript;
mod usage_file;
mod verdict;
mod version;

pub use account::Account;
pub use call::{Call, Role, run};
pub use clis::{CLIS, Cli, cli_names, cli_needs, instruction_files};
pub use draft::{Draft, DraftContract};
pub use lessons::distinct_lessons;
pub use preflight::{Error, first_on_path, is_installed, keeps_to_plan, preflight};
pub use readable_log::retell;
pub use reply::{AgentEnding, Reply};
pub use tools::{Tool, unmet_requests};
pub use verdict::Verdict;
pub use version::{Installed, Reported, installed};
