//! Gitea's and Forgejo's CODEOWNERS: regular expressions, and every line that matches counts.

use std::collections::BTreeSet;

use regex::bytes::Regex;

use super::{Rules, Skipped, owner};
use crate::model::{Owner, RepoPath};

struct Gitea(Vec<Rule>);

struct Rule {
    pattern: Regex,
    is_negative: bool,
    owners: Vec<Owner>,
}

pub(super) fn parse<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    skipped: &mut Skipped,
) -> Box<dyn Rules> {
    let mut rules = Vec::new();
    for (number, line) in lines {
        match rule(line) {
            Ok(rule) => rules.push(rule),
            Err(why) => skipped.push((number, why)),
        }
    }
    Box::new(Gitea(rules))
}

fn rule(line: &str) -> Result<Rule, String> {
    let words = words(line);
    let Some((pattern, names)) = words.split_first().filter(|(_, names)| !names.is_empty()) else {
        return Err("it names no owner".to_owned());
    };
    let expression = pattern.strip_prefix('!').unwrap_or(pattern);
    let expression = expression.strip_prefix('/').unwrap_or(expression);
    // Alone first, since the `^` would make a glob such as `*.js` valid.
    let compiled = Regex::new(expression).and_then(|_| Regex::new(&format!("^{expression}$")));
    let with_at = |name: &String| owner(&format!("@{}", name.trim_start_matches('@')));
    Ok(Rule {
        pattern: compiled
            .map_err(|_| format!("Gitea takes a regular expression, and `{expression}` is none"))?,
        is_negative: pattern.starts_with('!'),
        owners: names.iter().map(with_at).collect(),
    })
}

/// `\` takes the next character as it is, and `#` starts a comment.
fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '#' => break,
            '\\' => word.extend(characters.next()),
            ' ' | '\t' => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

impl Rules for Gitea {
    fn owners(&self, path: &RepoPath) -> BTreeSet<Owner> {
        let applies = |rule: &&Rule| rule.pattern.is_match(path.as_bytes()) != rule.is_negative;
        let rules = self.0.iter().filter(applies);
        rules.flat_map(|rule| rule.owners.iter().cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::check;
    use crate::plan::ForgeKind;

    #[test]
    fn every_expression_that_matches_the_whole_path_counts() {
        let text = ".*\\\\.go @go # @no\nweb/.* @org/web\n!web/.* back\na\\ b\\#c @odd\nlib/ @no\n*.js @no\nalone\n";
        let cases = [
            ("web/a.go", "@go @org/web"),
            ("a.go", "@back @go"),
            ("ago", "@back"),
            ("a b#c", "@back @odd"),
            ("lib/a.js", "@back"),
        ];
        check(ForgeKind::Gitea, text, &cases, &[6, 7]);
    }
}
