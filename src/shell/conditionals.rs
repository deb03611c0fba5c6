//! Makes a failing `[[ ]]` or `(( ))` stop a script in every bash.
//!
//! macOS ships bash 3.2, whose `set -e` ignores both, so a script would go on and could pass. It does stop at
//! `false`. In a newer bash the rewritten script means what the original does.

use std::borrow::Cow;

use super::parse::parse_until_error;
use super::script::{CommandKind, Position};

const OPENERS: [&str; 2] = ["[[", "(("];

pub fn strict(text: &str) -> Cow<'_, str> {
    if !OPENERS.iter().any(|opener| text.contains(opener)) {
        return text.into();
    }
    // bash reports a syntax error itself, when it gets there.
    let (script, _) = parse_until_error(text, &[]);
    let mut strict = String::new();
    let mut copied = 0;
    for pipeline in &script.pipelines {
        let [command] = &pipeline.commands[..] else {
            continue;
        };
        let written = &text[command.span.clone()];
        // `((a); b)` is two subshells, in which `|| false` would turn `set -e` off.
        let is_conditional =
            written.starts_with("[[") || (written.starts_with("((") && written.ends_with("))"));
        let is_checked = pipeline.negation.is_none() && pipeline.position != Position::Condition;
        if command.kind == CommandKind::Compound
            && is_conditional
            && is_checked
            && command.span.start >= copied
        {
            strict.extend([
                &text[copied..command.span.start],
                "{ ",
                written,
                " || false; }",
            ]);
            copied = command.span.end;
        }
    }
    (strict + &text[copied..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_conditional_whose_failure_counts_is_rewritten() {
        assert_eq!(
            strict("[[ -e a ]]\nfor x in b; do c && (( x > 1 )); done"),
            "{ [[ -e a ]] || false; }\nfor x in b; do c && { (( x > 1 )) || false; }; done"
        );
        for text in [
            "if [[ -e a ]]; then b; fi",
            "! [[ -e a ]]",
            "echo '[[ a ]]' $((1 + 2))",
            "((a; b); c)",
            "for ((i = 0; i < 2; i++)); do a; done",
            "f() [[ -e a ]]",
        ] {
            assert_eq!(strict(text), text);
        }
    }
}
