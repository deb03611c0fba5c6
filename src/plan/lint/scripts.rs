//! Finds a criterion that runs a script which does not exist, and which no unit may create.

use crate::model::RepoPath;
use crate::plan::contract::terms::Terms;
use crate::plan::graph::Facts;
use crate::plan::paths::pattern::Pattern;
use crate::plan::problem::Problems;
use crate::shell;

/// Only a contract's first command is looked at, since it may build the programs of the others.
pub fn check(facts: &Facts<'_>, terms: &[Terms], problems: &mut Problems) {
    for first in terms.iter().filter_map(|terms| terms.commands.first()) {
        let Some(script) = script_of(first.value.as_str()) else {
            continue;
        };
        let mut outputs = facts.units.iter().flat_map(|unit| &unit.outputs);
        if facts.anywhere.has(script.as_bytes()) || outputs.any(|it| it.matches(&script)) {
            continue;
        }
        problems.warn(
            &first.place,
            format!("the program `{script}` does not exist, and is no unit's Output"),
            "commands run at the repository's root, and see committed files only",
        );
    }
}

/// The file that `command` runs first, if it names one by its path in the repository.
fn script_of(command: &str) -> Option<RepoPath> {
    let program = shell::parse(command).ok()?.commands().next()?.program()?;
    if !program.contains('/') || program.contains(['$', '{', '"', '\'', '~']) {
        return None;
    }
    Pattern::new(program).ok()?.file().cloned()
}
