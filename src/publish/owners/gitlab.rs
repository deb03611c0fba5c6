//! GitLab's CODEOWNERS: sections, in each of which the last line that matches wins unless the path is excluded.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Globs, Rules, Skipped, glob, is_an_owner, owner, split_pattern};
use crate::model::{Owner, RepoPath};

struct GitLab(Globs<Rule>);

struct Rule {
    /// In lower case. Empty before the first heading.
    section: String,
    is_exclusion: bool,
    owners: BTreeSet<Owner>,
}

pub(super) fn parse<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    skipped: &mut Skipped,
) -> Result<Box<dyn Rules>, globset::Error> {
    let mut rules = Vec::new();
    let mut section = String::new();
    let mut defaults = BTreeSet::new();
    for (number, line) in lines {
        if let Some((name, rest)) = heading(line) {
            section = name.to_lowercase();
            defaults = owners(rest.split_whitespace());
            continue;
        }
        let (pattern, words) = split_pattern(line);
        let named = owners(words);
        let rule = Rule {
            section: section.clone(),
            is_exclusion: pattern.starts_with('!'),
            owners: if named.is_empty() {
                defaults.clone()
            } else {
                named
            },
        };
        let pattern = pattern.strip_prefix('!').unwrap_or(pattern);
        let start = if pattern.starts_with('/') { "" } else { "**/" };
        let end = if pattern.ends_with('/') { "**" } else { "" };
        match glob(&format!("{start}{}{end}", pattern.trim_start_matches('/'))) {
            Ok(glob) => rules.push((glob, rule)),
            Err(why) => skipped.push((number, why)),
        }
    }
    Ok(Box::new(GitLab(Globs::new(rules)?)))
}

/// The name in `[Name]`, `^[Name]` or `[Name][2]`, and what follows.
fn heading(line: &str) -> Option<(&str, &str)> {
    let line = line.strip_prefix('^').unwrap_or(line);
    let (name, rest) = line.strip_prefix('[')?.split_once(']')?;
    let approvals = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    Some((name, approvals.map_or(rest, |(_, rest)| rest)))
}

/// GitLab has no comments at the end of a line. It takes each word that names an owner, and ignores the others.
fn owners<'a>(words: impl Iterator<Item = &'a str>) -> BTreeSet<Owner> {
    let words = words.map(|word| word.trim_end_matches(','));
    words.filter(|word| is_an_owner(word)).map(owner).collect()
}

impl Rules for GitLab {
    fn owners(&self, path: &RepoPath) -> BTreeSet<Owner> {
        let mut last = HashMap::new();
        let mut excluded = HashSet::new();
        for rule in self.0.matching(path) {
            last.insert(&rule.section, &rule.owners);
            excluded.extend(rule.is_exclusion.then_some(&rule.section));
        }
        last.retain(|section, _| !excluded.contains(section));
        last.into_values().flatten().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::check;
    use crate::plan::ForgeKind;

    #[test]
    fn each_section_gives_its_own_owners() {
        let text = "* @admin\n!pom.xml\n[Docs][2] @docs\ndocs/\ninternal/README.md @in # and @too\n/lib\n\
                    ^[Ruby]\n!/config/**/*.rb\n*.rb @@maintainer\n[DOCS]\n/docs/api/* @api\n\\#a @hash\n";
        let cases = [
            ("x/pom.xml", ""),
            ("x/docs/a/b.md", "@admin @docs"),
            ("x/internal/README.md", "@admin @in @too"),
            ("lib/a", "@admin"),
            ("docs/a.rb", "@@maintainer @admin @docs"),
            ("config/a.rb", "@admin"),
            ("docs/api/a", "@admin @api"),
            ("docs/api/v1/a", "@admin @docs"),
            ("#a", "@admin @hash"),
        ];
        check(ForgeKind::GitLab, text, &cases, &[]);
    }
}
