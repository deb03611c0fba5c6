//! Makes `! command` a real check.
//!
//! To bash, `! grep x MISSING` passes, and `set -e` ignores a `!` line that fails. So each negated
//! pipeline is rewritten to pass only on exit 1, and to fail as any other command does. Conditions
//! (`if ! …`) and substitutions keep bash's meaning, and line numbers stay as they are.

use std::borrow::Cow;

use super::parse::parse_until_error;
use super::script::{Command, Pipeline, Position, Script};

/// Gets a letter for each command of the pipeline, the pipeline's status, and then each command's, since
/// `pipefail` reports only the last failure, and in `! cat MISSING | grep x` that is grep's.
/// After `! { a | b; }` the statuses are the inner pipeline's, so the letters do not apply.
const JUDGE: &str = "__fanout_not() { local kinds=$1 all=$2 s broke=; shift 2; [ ${#kinds} = $# ] || kinds=; \
    for s; do if [ $s -gt 1 ]; then \
    echo \"fanout: the command after '!' exited $s, and only exit 1 passes\" >&2; return $s; fi; done; \
    [ $all = 1 ] || { echo \"fanout: the command after '!' succeeded\" >&2; return 1; }; \
    for s; do case $broke${kinds:0:1}$s in !s?|!c1) \
    echo \"fanout: a command that feeds the pipe after '!' failed; if it may, write (COMMAND || true)\" >&2; \
    return 1;; c1) broke=!;; esac; kinds=${kinds:1}; done; }; ";
/// For these, exit 1 is an answer and no failure.
const SEARCHES: &[&str] = &[
    "ack", "ag", "cmp", "diff", "egrep", "fgrep", "grep", "rg", "zgrep",
];

pub fn strict(text: &str) -> Cow<'_, str> {
    if !text.contains('!') {
        return text.into();
    }
    // bash reports a syntax error itself, when it gets there.
    let (script, _) = parse_until_error(text, &[]);
    let mut edits = Vec::new();
    for pipeline in &script.pipelines {
        if let Some(at) = pipeline.negation
            && pipeline.position != Position::Condition
        {
            let end = pipeline.span.end;
            edits.push((at..at + 1, "if".to_owned()));
            edits.push((end..end, ending(text, &script, pipeline)));
        }
    }
    if edits.is_empty() {
        return text.into();
    }
    edits.sort_by_key(|(range, _)| range.start);
    let mut strict = JUDGE.to_owned();
    let mut copied = 0;
    for (range, replacement) in edits {
        strict.extend([&text[copied..range.start], &replacement]);
        copied = range.end;
    }
    (strict + &text[copied..]).into()
}

/// The rest of the `if` that replaces a pipeline's `!`.
fn ending(text: &str, script: &Script<'_>, pipeline: &Pipeline<'_>) -> String {
    let mut kinds = String::new();
    // bash exits 1 if a file after `<` is missing, so the judge opens those files too.
    let mut inputs = String::new();
    for command in &pipeline.commands {
        kinds.push(if searches(script, command) { 's' } else { 'c' });
        for input in &command.inputs {
            inputs.extend([" <", &text[input.clone()]]);
        }
    }
    format!(
        "; then __fanout_not c 0; else __fanout_not {kinds} $? \"${{PIPESTATUS[@]}}\"{inputs}; fi"
    )
}

/// Whether `command`, or one inside it, names a search.
fn searches(script: &Script<'_>, command: &Command<'_>) -> bool {
    script
        .commands()
        .filter(|inner| command.span.contains(&inner.span.start))
        .flat_map(|inner| &inner.words)
        .any(|word| SEARCHES.contains(word))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_text_is_kept_but_for_its_negations(
            script in r#"(! | |\n|a|é|\\|'|"|`|\$|\(|\)|\{|\}|;|&|\||<|#|if |then |fi|for |do |done|case |\[\[ ){0,30}"#
        ) {
            let strict = strict(&script);
            let plain = |text: &str| text.replace("if", "!");
            let ending = regex::Regex::new("(?s); then __fanout_not c 0; .*?PIPESTATUS.*?; fi").unwrap();
            prop_assert_eq!(plain(&ending.replace_all(&strict.replace(JUDGE, ""), "")), plain(&script));
        }
    }

    #[test]
    fn no_nesting_is_too_deep() {
        for opener in ["( ", "\"$(", "${", "{ ", "if "] {
            assert!(strict(&format!("! true; {}", opener.repeat(100_000))).starts_with(JUDGE));
        }
    }
}
