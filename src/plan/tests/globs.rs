use proptest::prelude::*;

use super::*;
use crate::plan::{Pattern, Patterns};

const GLOB: &str = r"(\*\*/)?((a|b|\*|a\*|\*b|\?|\{a,bb\}|\[a-b\])/(\*\*/)?){0,2}(a|b|\*|a\*|\*b|\*a\*|\?b|\{a,\*b\}|\*\*)";

/// Every path of up to four names that these globs can tell apart.
fn paths() -> Vec<String> {
    let names = ["a", "b", "ab", "bb", "aab"];
    let deeper = |paths: &Vec<String>| {
        Some(
            paths
                .iter()
                .flat_map(|path| names.map(|name| format!("{path}/{name}")))
                .collect(),
        )
    };
    std::iter::successors(Some(names.map(String::from).to_vec()), deeper)
        .take(4)
        .flatten()
        .collect()
}

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn globs_match_as_globset_does(text in GLOB) {
        let pattern = Pattern::new(&text).unwrap();
        prop_assume!(pattern.literal().is_none());
        let oracle = globset::GlobBuilder::new(&text).literal_separator(true).build().unwrap().compile_matcher();
        for path in paths() {
            prop_assert_eq!(pattern.matches(&RepoPath::new(&path)), oracle.is_match(&path), "{}", path);
        }
    }

    #[test]
    fn globs_that_share_a_path_overlap(a in GLOB, b in GLOB) {
        let a = Pattern::new(&a).unwrap();
        let b = Pattern::new(&b).unwrap();
        prop_assume!(a.file().is_none() && b.file().is_none());
        let takes = |pattern: &Pattern, path: &RepoPath| pattern.matches(path) && pattern.literal() != Some(path);
        let shared = paths().into_iter().map(RepoPath::new).find(|path| takes(&a, path) && takes(&b, path));
        prop_assert!(shared.is_none() || a.overlaps(&b), "{shared:?}");
        prop_assert_eq!(a.overlaps(&b), b.overlaps(&a));
    }
}

#[test]
fn globs_that_share_nothing_do_not_overlap() {
    for (a, b) in [
        ("src/*.js", "src/*.ts"),
        ("src/*.js", "src/a/"),
        ("**/a*.js", "**/b*.js"),
        ("a/**/x", "b/**/x"),
        ("src/", "src2/"),
        ("[a-m]*", "[n-z]*"),
    ] {
        assert!(
            !Pattern::new(a).unwrap().overlaps(&Pattern::new(b).unwrap()),
            "{a} {b}"
        );
    }
}

#[test]
fn brackets_are_a_class_or_part_of_a_name() {
    let matches =
        |pattern: &str, path: &str| Pattern::new(pattern).unwrap().matches(&RepoPath::new(path));
    assert!(
        matches("app/[id]/page.tsx", "app/[id]/page.tsx")
            && !matches("app/[id]/page.tsx", "app/i/page.tsx")
    );
    assert!(
        matches("app/[...slug]/*.tsx", "app/[...slug]/a.tsx")
            && matches("app/[user-id].tsx", "app/[user-id].tsx")
    );
    assert!(
        matches("*.[ch]", "a.h")
            && matches("a.[jt]s", "a.ts")
            && matches("v[0-9].txt", "v1.txt")
            && matches("[ab]*.js", "b1.js")
    );
}

#[test]
fn patterns_survive_json() {
    let patterns: Patterns = serde_json::from_str(r#"["src/**", "!*.snap"]"#).unwrap();
    let again: Patterns = serde_json::from_str(&serde_json::to_string(&patterns).unwrap()).unwrap();
    assert!(
        again.matches(&RepoPath::new("src/a/b.js"))
            && !again.matches(&RepoPath::new("src/a/b.snap"))
    );
}
