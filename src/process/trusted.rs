use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::error::{Doing, Error};
use super::host::Host;
use super::job::Finished;
use super::link::Link;
use super::output::Output;
use super::watch::Watch;
use super::wire::{self, Request, Setup};
use super::{record, shell, tree};
use crate::model::{Cancel, Shell};

/// Runs a command that the user wrote for themselves, with all their variables and no sandbox.
pub fn run_trusted(command: &Shell, dir: &Path, stdin: &str, timeout: Duration) -> Result<Finished, Error> {
    let host = Host::current();
    let token = record::new_token();
    let mut link = Link::start(&host, &[], &token, &Setup::default())?;
    let enter = Request::Enter { dir: dir.into(), env: host.vars.clone().into_iter().collect() };
    wire::send(&link.socket, &enter, &[]).doing("start a command")?;
    let watch = Watch {
        argv: shell::argv(&host.bash()?, command, None)?,
        env: vec![(tree::MARK.into(), token.into()), ("PWD".into(), dir.into())],
        stdin: Some(&mut stdin.as_bytes()),
        spool: false,
        timeout,
        silence: None,
        cancel: &Cancel::default(),
    };
    watch.run(&mut link, Output::new(Arc::new(host.secrets()), None, None), &mut || ())
}
