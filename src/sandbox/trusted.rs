//! Runs a command outside the sandbox, under a supervisor that ends all that it starts.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::bash;
use super::host::Host;
use super::ports::Reach;
use super::supervisor::link::{Launcher, Link};
use super::supervisor::record;
use super::supervisor::watch::Watch;
use super::supervisor::wire::{self, Request, Setup};
use crate::model::{Cancel, Shell};
use crate::process::error::{Doing, Error};
use crate::process::job::Finished;
use crate::process::output::Output;
use crate::process::tree;

/// Runs a command that the user wrote for themselves, with all their variables and no sandbox.
pub fn run_trusted(
    command: &Shell,
    dir: &Path,
    stdin: &str,
    timeout: Duration,
) -> Result<Finished, Error> {
    let host = Host::current();
    let token = record::new_token();
    let mut link = Link::start(&host, &Launcher::default(), &token, &Setup::default())?;
    let enter = Request::Enter {
        dir: dir.into(),
        env: host.vars.clone().into_iter().collect(),
        reach: Reach::UsersServers,
    };
    wire::send(&link.socket, &enter, &[]).doing("start a command")?;
    let watch = Watch {
        argv: bash::argv(&host.bash()?, command, None)?,
        env: vec![
            (tree::MARK.into(), token.into()),
            ("PWD".into(), dir.into()),
        ],
        stdin: Some(&mut stdin.as_bytes()),
        spool: false,
        timeout,
        silence: None,
        cancel: &Cancel::default(),
        trace: false,
    };
    let (finished, _) = watch.run(
        &mut link,
        Output::new(Arc::new(host.secrets()), None, None),
        &mut || (),
    )?;
    Ok(finished)
}
