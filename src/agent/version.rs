//! Asks an installed CLI for its version, which needs no log-in and no model.

use std::path::PathBuf;
use std::time::Duration;

use semver::Version;

use super::Cli;
use super::preflight::{Error, locate};
use crate::model::text::one_line;
use crate::model::{AgentSpec, Shell};
use crate::sandbox;

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Installed {
    pub program: PathBuf,
    pub version: Reported,
}

/// What `--version` gave.
pub enum Reported {
    Version(Version),
    /// No version was in the output, as may happen with a wrapper script.
    Nothing,
    Failure(String),
}

/// Refuses a CLI that is missing, or older than the oldest version that fanout works with.
pub fn installed(spec: &AgentSpec, cli: &Cli) -> Result<Installed, Error> {
    let program = locate(spec, cli)?;
    let version = ask(cli, &program.to_string_lossy());
    if let Reported::Version(version) = &version
        && *version < cli.minimum_version
    {
        return Err(Error::new(
            spec,
            &format!(
                "needs {} {} or later, and {} is {version}",
                cli.name(),
                cli.minimum_version,
                program.display()
            ),
            &format!("Update it with `npm install -g {}@latest`.", cli.package),
        ));
    }
    Ok(Installed { program, version })
}

fn ask(cli: &Cli, program: &str) -> Reported {
    let command = shlex::try_join([program, "--version"]).unwrap_or_default();
    // Even this makes some CLIs write in their folder, so they get an empty one. The XDG variables stay,
    // because a version manager's shim needs them.
    let variables = cli.needs.folders.iter().map(|folder| folder.variable);
    let mut script = String::new();
    for variable in variables.filter(|variable| !variable.starts_with("XDG_")) {
        script += &format!("{variable}=$PWD ");
    }
    let script = Shell::new(script + &command);
    // It runs outside the sandbox, so it must find no project's settings where it starts.
    let dir = match tempfile::tempdir() {
        Ok(dir) => dir,
        Err(error) => return Reported::Failure(format!("cannot run `{command}`: {error}")),
    };
    match sandbox::run_trusted(&script, dir.path(), "", TIMEOUT) {
        Ok(ran) if ran.passed() => parse(&ran.stdout).map_or(Reported::Nothing, Reported::Version),
        Ok(ran) => {
            let output = one_line(&ran.output, 200);
            Reported::Failure(format!("`{command}` {}: {output}", ran.ending))
        }
        Err(error) => Reported::Failure(format!("cannot run `{command}`: {error}")),
    }
}

/// A build from source calls itself 0.0.0, which says nothing about its age.
fn parse(output: &str) -> Option<Version> {
    let mut words = output.split_whitespace();
    let version = words.find_map(|word| Version::parse(word.trim_start_matches('v')).ok())?;
    ((version.major, version.minor, version.patch) != (0, 0, 0)).then_some(version)
}
