//! Makes `! command` a real check.
//!
//! To bash, `! grep x MISSING` passes, and `set -e` ignores a `!` line that fails. So each negated
//! pipeline is rewritten to pass only on exit 1, and to fail as any other command does. This reads just
//! enough of the grammar to find where such a pipeline ends. Conditions (`if ! …`) and substitutions
//! keep bash's meaning, and line numbers stay as they are.

mod tokens;

use std::borrow::Cow;

/// Gets the pipeline's status and then each of its commands', since `pipefail` reports only the last
/// failure, and in `! nosuchtool | grep x` that is grep's.
const JUDGE: &str = "__fanout_not() { local s; for s; do if [ $s -gt 1 ]; then \
    echo \"fanout: the command after '!' exited $s, and only exit 1 passes\" >&2; return $s; fi; done; \
    [ $1 = 1 ] || { echo \"fanout: the command after '!' succeeded\" >&2; return 1; }; }; ";
const AFTER: &str = "; then __fanout_not 0; else __fanout_not $? \"${PIPESTATUS[@]}\"; fi";
/// In `! lint | grep -q error`, a match must fail even though `lint` exits 1. So here the status is grep's.
const AFTER_SEARCH: &str =
    "; then __fanout_not 0; else __fanout_not ${PIPESTATUS[@]: -1} \"${PIPESTATUS[@]}\"; fi";
const SEARCHES: &[&str] = &["egrep", "fgrep", "grep", "rg"];
/// Deeper nesting is left to bash, so that no text can exhaust the stack.
const DEEPEST: usize = 100;

pub fn strict(script: &str) -> Cow<'_, str> {
    if !script.contains('!') {
        return script.into();
    }
    let mut reader = Reader { text: script.as_bytes(), ..Reader::default() };
    reader.list(&[], true);
    if reader.edits.is_empty() {
        return script.into();
    }
    reader.edits.sort_by_key(|(range, _)| range.start);
    let (mut strict, mut copied) = (JUDGE.to_owned(), 0);
    for (range, replacement) in reader.edits {
        strict.extend([script.get(copied..range.start).unwrap_or_default(), replacement]);
        copied = range.end;
    }
    (strict + script.get(copied..).unwrap_or_default()).into()
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
    /// The words that end the here-documents which start at the next line.
    heredocs: Vec<Vec<u8>>,
    edits: Vec<(std::ops::Range<usize>, &'static str)>,
}

impl<'a> Reader<'a> {
    /// Reads commands up to one of `closers`, which it returns.
    fn list(&mut self, closers: &[&str], rewrite: bool) -> &'a str {
        self.depth += 1;
        let (mut starts_command, mut after_pipe) = (true, false);
        let (mut negation, mut end, mut after) = (None, self.at, AFTER);
        let closer = loop {
            let token = if self.depth > DEEPEST { "" } else { self.token() };
            if token == "\n" && after_pipe {
                continue;
            }
            let closes = token.is_empty() || (closers.contains(&token) && (starts_command || token == ")"));
            let separates = matches!(token, "\n" | ";" | ";;" | "&" | "&&" | "||");
            if (closes || separates)
                && let Some(bang) = negation.take()
            {
                self.edits.extend([(bang..bang + 1, "if"), (end..end, after)]);
            }
            if closes {
                break token;
            }
            if starts_command && !separates {
                after = if after_pipe && SEARCHES.contains(&token) { AFTER_SEARCH } else { AFTER };
            }
            after_pipe = matches!(token, "|" | "|&");
            let started_command = std::mem::replace(&mut starts_command, separates || after_pipe);
            match token {
                "(" => {
                    // The body of a function may follow its `()`.
                    self.list(&[")"], rewrite && started_command);
                    starts_command = true;
                }
                // A pattern of `case` ends here.
                ")" => starts_command = true,
                _ if !started_command => {}
                "!" | "time" => {
                    negation = negation.or((rewrite && token == "!").then_some(self.at - 1));
                    starts_command = true;
                }
                "function" => starts_command = !self.token().is_empty(),
                _ => starts_command |= self.compound(token, rewrite),
            }
            end = self.at;
        };
        self.depth -= 1;
        closer
    }

    /// Reads the rest of a compound command, if `keyword` starts one. True if a keyword may come next.
    fn compound(&mut self, keyword: &str, rewrite: bool) -> bool {
        match keyword {
            "{" => _ = self.list(&["}"], rewrite),
            "case" => _ = self.list(&["esac"], rewrite),
            "[[" => while !matches!(self.token(), "]]" | "") {},
            "if" => {
                while self.list(&["then"], false) == "then" && self.list(&["elif", "fi"], rewrite) == "elif" {
                }
            }
            "for" | "select" | "while" | "until" => {
                self.list(&["do"], false);
                self.list(&["done"], rewrite);
            }
            // A command follows it.
            "else" => {}
            _ => return false,
        }
        true
    }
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
            prop_assert_eq!(plain(&strict.replace(JUDGE, "").replace(AFTER, "")), plain(&script));
        }
    }

    #[test]
    fn no_nesting_is_too_deep() {
        for opener in ["( ", "\"$(", "${", "{ ", "if "] {
            assert!(strict(&format!("! true; {}", opener.repeat(100_000))).starts_with(JUDGE));
        }
    }
}
