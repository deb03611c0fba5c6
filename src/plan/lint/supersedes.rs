//! Finds a contract that requires the opposite of an earlier one's command.
//!
//! Every merged contract's commands run at each later merge, so both could never pass.

use foldhash::{HashMap, HashSet};

use super::search::Search;
use crate::model::ContractId;
use crate::plan::contract::terms::Terms;
use crate::plan::graph::{Facts, Graph};
use crate::plan::problem::Problems;
use crate::plan::source::At;
use crate::shell::{self, Pipeline, unquote};

/// `terms` has one element for each contract.
pub fn check(facts: &Facts<'_>, terms: &[Terms], graph: &Graph, problems: &mut Problems) {
    if terms.len() < 2 {
        return;
    }
    let superseded: HashSet<_> = facts
        .units
        .iter()
        .flat_map(|unit| &unit.supersedes)
        .collect();
    let ranks = graph.ranks();
    let mut order: Vec<_> = (0..facts.units.len()).collect();
    order.sort_by_key(|&index| ranks[index]);
    let mut required: HashMap<Assertion, (&ContractId, &str)> = HashMap::default();
    for index in order {
        let unit = &facts.units[index];
        let written = &terms[facts.family_of(index)].commands;
        for (command, At { place, .. }) in unit.acceptance.iter().zip(written) {
            let command = command.as_str();
            for assertion in assertions(command) {
                let opposite = Assertion {
                    words: assertion.words.clone(),
                    holds: !assertion.holds,
                };
                if let Some((earlier, theirs)) = required.get(&opposite)
                    && **earlier != unit.contract
                {
                    problems.add(
                        place,
                        format!("this is the opposite of `{theirs}`, which `{earlier}` requires at every later merge"),
                        format!("if this contract replaces that one, add `supersedes: [{earlier}]` to its front matter, or `supersedes = \"{earlier}\"` in TOML"),
                    );
                }
                if !superseded.contains(&unit.contract) {
                    required
                        .entry(assertion)
                        .or_insert((&unit.contract, command));
                }
            }
        }
    }
}

/// A command in a normal form, and whether it must succeed or fail.
#[derive(PartialEq, Eq, Hash)]
struct Assertion {
    words: Vec<String>,
    holds: bool,
}

fn assertions(command: &str) -> Vec<Assertion> {
    let script = shell::parse(command).unwrap_or_default();
    if script.has_fallback || script.runs("cd") {
        return Vec::new();
    }
    script.top_level().filter_map(assertion).collect()
}

fn assertion(pipeline: &Pipeline<'_>) -> Option<Assertion> {
    let [command] = &pipeline.commands[..] else {
        return None;
    };
    let mut holds = pipeline.negation.is_none();
    let mut words: Vec<_> = command.words.iter().map(|word| unquote(word)).collect();
    if words.is_empty() || !command.inputs.is_empty() || words.iter().any(|it| it.contains('$')) {
        return None;
    }
    if let Some(mut search) = Search::of(command) {
        // These change what is printed, and not what is found.
        search.flags.retain(|flag| !"qnsclHhr".contains(*flag));
        words = vec![
            "grep".to_owned(),
            search.flags.iter().collect(),
            search.pattern,
        ];
        words.extend(search.options.into_iter().flat_map(<[String; 2]>::from));
        words.extend(search.paths);
    } else if ["test", "["].contains(&words[0].as_str()) {
        words.pop_if(|last| last == "]");
        words[0] = "test".to_owned();
        if words.get(1).is_some_and(|word| word == "!") {
            words.remove(1);
            holds = !holds;
        }
        // People write `test -f x` to require a file, and `test ! -e x` to rule it out.
        if let [_, flag, _] = &mut words[..]
            && (flag == "-f" || holds && ["-d", "-s", "-x"].contains(&flag.as_str()))
        {
            "-e".clone_into(flag);
        }
    }
    Some(Assertion { words, holds })
}
