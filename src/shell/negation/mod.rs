//! Makes `! command` a real check.
//!
//! To bash, `! grep x MISSING` passes, and `set -e` ignores a `!` line that fails. So each negated
//! pipeline is rewritten to pass only on exit 1, and to fail as any other command does. This reads just
//! enough of the grammar to find where such a pipeline ends. Conditions (`if ! …`) and substitutions
//! keep bash's meaning, and line numbers stay as they are.

mod tokens;

use std::borrow::Cow;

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
/// Deeper nesting is left to bash, so that no text can exhaust the stack.
const DEEPEST: usize = 100;

pub fn strict(script: &str) -> Cow<'_, str> {
    if !script.contains('!') {
        return script.into();
    }
    let mut reader = Reader {
        text: script.as_bytes(),
        ..Reader::default()
    };
    reader.list(&[], true);
    if reader.edits.is_empty() {
        return script.into();
    }
    reader.edits.sort_by_key(|(range, _)| range.start);
    let (mut strict, mut copied) = (JUDGE.to_owned(), 0);
    for (range, replacement) in reader.edits {
        strict.extend([
            script.get(copied..range.start).unwrap_or_default(),
            &replacement,
        ]);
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
    edits: Vec<(std::ops::Range<usize>, String)>,
}

/// A pipeline after `!`, as far as it has been read.
struct Negation<'a> {
    bang: usize,
    /// Whether each command is a search.
    searches: Vec<bool>,
    /// The files after `<`. bash exits 1 if one is missing, so the judge opens them too.
    inputs: Vec<&'a str>,
}

impl<'a> Negation<'a> {
    /// `text` is a token, or the whole of a compound command.
    fn note(&mut self, previous: &str, text: &'a str) {
        if matches!(text, "|" | "|&") {
            self.searches.push(false);
        } else if previous == "<" && !text.starts_with(['(', '<', '>']) {
            self.inputs.push(text);
        } else if let Some(is_search) = self.searches.last_mut() {
            *is_search |= text
                .split([' ', '\n', '('])
                .any(|word| SEARCHES.contains(&word));
        }
    }

    fn ending(&self) -> String {
        let kinds: String = self
            .searches
            .iter()
            .map(|&is_search| if is_search { 's' } else { 'c' })
            .collect();
        let inputs: String = self.inputs.iter().flat_map(|file| [" <", file]).collect();
        format!(
            "; then __fanout_not c 0; else __fanout_not {kinds} $? \"${{PIPESTATUS[@]}}\"{inputs}; fi"
        )
    }
}

impl<'a> Reader<'a> {
    /// Reads commands up to one of `closers`, which it returns.
    fn list(&mut self, closers: &[&str], rewrite: bool) -> &'a str {
        self.depth += 1;
        let (mut starts_command, mut after_pipe) = (true, false);
        let (mut negation, mut end, mut previous) = (None::<Negation<'a>>, self.at, "");
        let closer = loop {
            let token = if self.depth > DEEPEST {
                ""
            } else {
                self.token()
            };
            if token == "\n" && after_pipe {
                continue;
            }
            let closes =
                token.is_empty() || (closers.contains(&token) && (starts_command || token == ")"));
            let separates = matches!(token, "\n" | ";" | ";;" | "&" | "&&" | "||");
            if (closes || separates)
                && let Some(ended) = negation.take()
            {
                self.edits.extend([
                    (ended.bang..ended.bang + 1, "if".into()),
                    (end..end, ended.ending()),
                ]);
            }
            if closes {
                break token;
            }
            let start = self.at.saturating_sub(token.len());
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
                    let opened = || Negation {
                        bang: start,
                        searches: vec![false],
                        inputs: Vec::new(),
                    };
                    negation = negation.or_else(|| (rewrite && token == "!").then(opened));
                    starts_command = true;
                }
                "function" => starts_command = !self.token().is_empty(),
                _ => starts_command |= self.compound(token, rewrite),
            }
            if let Some(negation) = &mut negation {
                negation.note(
                    previous,
                    str::from_utf8(&self.text[start..self.at]).unwrap_or_default(),
                );
            }
            (end, previous) = (self.at, token);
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
                while self.list(&["then"], false) == "then"
                    && self.list(&["elif", "fi"], rewrite) == "elif"
                {}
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
