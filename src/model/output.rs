//! Finds the part of a command's output that says what went wrong. This only orders and groups messages; no verdict
//! depends on it.

use std::sync::LazyLock;

use regex::Regex;

/// From the surest sign of an error to the weakest.
static ERROR_SIGNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"(Error|Exception|\berror|\bERROR|\bfatal)( ?\[\w+\]| [A-Z]+\d+)?:|panicked at",
        r"(?i)error|fail|cannot|not found|no such|denied|panic|exception",
    ])
});

/// Warnings and passing tests, which often mention errors.
static HARMLESS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"(?i)^\s*(\w+ )?(warning|warn)\b|^\s*(✓|✔|√|ok |pass |fanout: )|\.\.\. ok$|::.* passed\b",
    ])
});

fn compile(patterns: &[&str]) -> Vec<Regex> {
    patterns
        .iter()
        .filter_map(|pattern| Regex::new(pattern).ok())
        .collect()
}

/// The line that most likely names the error; failing that, the last one that says something.
pub fn error_line(output: &str) -> Option<&str> {
    let lines = telling_lines(output);
    let has_sign = |sign: &Regex| lines.iter().find(|(_, line)| sign.is_match(line));
    let found = ERROR_SIGNS.iter().find_map(has_sign).or(lines.last());
    found.map(|(_, line)| *line)
}

/// `output` without the long stretch, such as passing tests, that may come before its first sign of an error.
pub fn from_first_error(output: &str) -> String {
    const CONTEXT: usize = 4;
    const WORTH_CUTTING: usize = 10;
    let first = telling_lines(output)
        .into_iter()
        .find(|(_, line)| ERROR_SIGNS.iter().any(|sign| sign.is_match(line)));
    match first.map(|(number, _)| number.saturating_sub(CONTEXT)) {
        Some(cut) if cut >= WORTH_CUTTING => {
            let rest: Vec<_> = output.lines().skip(cut).collect();
            format!("[… {cut} lines left out …]\n{}", rest.join("\n"))
        }
        _ => output.to_owned(),
    }
}

/// With their numbers. A harmless line takes with it those that are indented under it.
fn telling_lines(output: &str) -> Vec<(usize, &str)> {
    let mut harmless_indent = None;
    let mut lines = Vec::new();
    for (number, line) in output.lines().enumerate() {
        let indent = line.len() - line.trim_start().len();
        if line.trim().is_empty() {
            harmless_indent = None;
        } else if HARMLESS.iter().any(|harmless| harmless.is_match(line)) {
            harmless_indent = Some(indent);
        } else if harmless_indent.is_none_or(|above| indent <= above) {
            harmless_indent = None;
            lines.push((number, line));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_not_the_cause() {
        let output = "warning: Failed to hardlink files; falling back to full copy.\n         If the cache is elsewhere, this may fail.\nwrong answer\n";
        assert_eq!(error_line(output), Some("wrong answer"));
    }

    #[test]
    fn passing_tests_do_not_come_first() {
        let passing = "    ✔ should throw an Error: on bad input\n".repeat(50);
        let output = format!(
            "{passing}\n  50 passing\n  1 failing\n\n  1) parses:\n     TypeError: x is not a function\n"
        );
        assert_eq!(
            error_line(&output).map(str::trim),
            Some("TypeError: x is not a function")
        );
        let shown = from_first_error(&output);
        assert!(
            shown.starts_with("[… 48 lines left out …]") && shown.contains("1) parses"),
            "{shown}"
        );
    }
}
