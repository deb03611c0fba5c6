//! GitHub's CODEOWNERS: most of gitignore's patterns, and the last line that matches wins.

use std::collections::BTreeSet;

use globset::Glob;

use super::{Globs, Rules, Skipped, glob, is_an_owner, owner, split_pattern};
use crate::model::{Owner, RepoPath};

struct GitHub(Globs<BTreeSet<Owner>>);

pub(super) fn parse<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    skipped: &mut Skipped,
) -> Result<Box<dyn Rules>, globset::Error> {
    let mut rules = Vec::new();
    for (number, line) in lines {
        match rule(line) {
            Ok((globs, owners)) => rules.extend(globs.into_iter().map(|it| (it, owners.clone()))),
            Err(why) => skipped.push((number, why)),
        }
    }
    Ok(Box::new(GitHub(Globs::new(rules)?)))
}

fn rule(line: &str) -> Result<(Vec<Glob>, BTreeSet<Owner>), String> {
    let (pattern, words) = split_pattern(line);
    let has_a_range = pattern.replace("\\[", "").contains('[');
    if has_a_range || pattern.starts_with('!') || pattern.starts_with("\\#") {
        return Err("GitHub's patterns have no `!`, `[ ]` or `\\#`".to_owned());
    }
    let words: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
    if let Some(word) = words.iter().find(|word| !is_an_owner(word)) {
        return Err(format!("`{word}` is neither a @name nor an email address"));
    }

    let name = pattern.trim_end_matches('/');
    let from_root = match name.contains('/') {
        true => name.trim_start_matches('/').to_owned(),
        false => format!("**/{name}"),
    };
    let mut globs = Vec::new();
    if !pattern.ends_with('/') {
        globs.push(glob(&from_root)?);
    }
    // Unlike in gitignore, `docs/*` does not reach into the folders in `docs`.
    if !pattern.ends_with("/*") {
        globs.push(glob(&format!("{from_root}/**"))?);
    }
    Ok((globs, words.into_iter().map(owner).collect()))
}

impl Rules for GitHub {
    fn owners(&self, path: &RepoPath) -> BTreeSet<Owner> {
        self.0.matching(path).last().cloned().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::check;
    use crate::plan::ForgeKind;

    #[test]
    fn the_last_valid_line_that_matches_wins() {
        let text = "* @All\n*.js @js #inline @no\n/build/logs/ @logs\ndocs/* d@x.org\napps/ @apps\n**/tmp @tmp\n\
                    /apps/free\n!a.js @no\n*.[ch] @no\n*.go nobody\nmy\\ file\t@org/team @b\n";
        let cases = [
            ("README", "@all"),
            ("src/a.js", "@js"),
            ("build/logs/x/a.js", "@logs"),
            ("x/build/logs/a", "@all"),
            ("docs/a.md", "d@x.org"),
            ("docs/sub/a.md", "@all"),
            ("x/docs/a.md", "@all"),
            ("x/apps/a/b", "@apps"),
            ("x/apps", "@all"),
            ("a/tmp/b", "@tmp"),
            ("apps/free/a", ""),
            ("a.c", "@all"),
            ("a.go", "@all"),
            ("x/my file", "@b @org/team"),
        ];
        check(ForgeKind::GitHub, text, &cases, &[8, 9, 10]);
    }
}
