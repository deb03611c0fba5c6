//! A command's text as bash's command line.

use std::ffi::OsString;
use std::path::Path;

use super::temp::Temp;
use crate::model::Shell;
use crate::process::error::Error;
use crate::shell;

/// Linux takes no argument over 128 KiB.
const LONGEST_ARGUMENT: usize = 100_000;

/// A command too long for an argument goes through a file in `temp`.
pub fn argv(bash: &Path, command: &Shell, temp: Option<&Temp>) -> Result<Vec<OsString>, Error> {
    let script = shell::strict(command.as_str());
    let mut argv = vec![bash.into()];
    argv.extend(["--norc", "-e", "-o", "pipefail"].map(OsString::from));
    match temp.filter(|_| script.len() > LONGEST_ARGUMENT) {
        Some(temp) => argv.push(temp.add_file(script.as_bytes())?.into()),
        None => argv.extend(["-c", "--", &script, "bash"].map(OsString::from)),
    }
    Ok(argv)
}
