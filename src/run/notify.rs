//! The user's `notify` command.

use std::time::Duration;

use crate::model::text::{excerpt, printable};
use crate::model::{Outcome, Shell};
use crate::sandbox;
use crate::state::{Error, Loaded, Result};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Someone who pressed Ctrl-C is there to see the summary, and is not notified.
pub fn notify(loaded: &Loaded, outcome: &Outcome, summary: &str) -> Result<()> {
    let Some(command) = loaded
        .plan
        .settings
        .notify
        .as_ref()
        .filter(|_| *outcome != Outcome::Interrupted)
    else {
        return Ok(());
    };
    let command = Shell::new(format!(
        "export FANOUT_EXIT={}\n{command}",
        outcome.exit_code()
    ));
    let finished = sandbox::run_trusted(
        &command,
        loaded.repo.root(),
        &printable(summary),
        TIME_LIMIT,
    )?;
    if finished.passed() {
        return Ok(());
    }
    let message = format!(
        "`notify` {}\n{}",
        finished.ending,
        excerpt(&finished.output, 2000)
    );
    Err(Error::refused(
        message.trim_end(),
        "the run itself is not affected",
    ))
}
