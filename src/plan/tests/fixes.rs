//! What `check --fix` rewrites, and what it leaves to the user.

use super::markdown::PLAIN;
use super::*;

/// The contract after every round of fixes, if it is valid then.
fn fixed(text: &str) -> Result<String, String> {
    let fixture = Fixture::new();
    fixture.write("contracts/c.md", text);
    while let Err(problems) = fixture.expand(fixture.draft("contracts = 'contracts'").unwrap()) {
        if problems.apply_fixes().unwrap().is_empty() {
            return Err(problems.to_string());
        }
    }
    Ok(fs::read_to_string(fixture.root.join("contracts/c.md")).unwrap())
}

/// Puts each case in place of `line`.
#[track_caller]
fn assert_fixes(line: &str, cases: &[(&str, &str)]) {
    let contract = PLAIN.replace("api/upload.ts (now calls the helper)", "src/");
    let (before, after) = contract.split_once(line).unwrap();
    assert_cases(cases, |text| {
        let all = fixed(&format!("{before}{text}{after}"))?;
        Ok(all
            .strip_prefix(before)
            .unwrap()
            .strip_suffix(after)
            .unwrap()
            .to_owned())
    });
}

#[test]
fn outputs() {
    assert_fixes(
        "- src/",
        &[
            ("- src/ (not src/gen/)", "- src/, `!src/gen/`"),
            ("- src/\n- Do not touch `src/gen/`", "- src/\n- `!src/gen/`"),
            (
                "- src/\n- src/a.js (no change needed)",
                "- src/\n- `!src/a.js`",
            ),
            (
                "- `a.js` or `a.ts`",
                "- `a.js` (optional) or `a.ts` (optional)",
            ),
            ("- a.js (as needed)", "- a.js (optional) (as needed)"),
            ("- src/ (only `a.js`)", "error: whatever its note says"),
            ("- src/a.js still works", "error: does not change"),
        ],
    );
}

#[test]
fn zones() {
    assert_fixes(
        "- tests/**",
        &[
            (
                "- tests/** except tests/unit/",
                "- tests/**, `!tests/unit/`",
            ),
            (
                "- `tests/` (except `tests/unit/`)",
                "- `tests/`, `!tests/unit/`",
            ),
            (
                "- none\n## Do not touch\n- src/gen/",
                "- none\n## Forbidden Zones\n- src/gen/",
            ),
            ("- tests/ except tests/unit/, docs/", "error: may allow it"),
        ],
    );
}

#[test]
fn criteria() {
    assert_fixes(
        "- [ ] `yarn tsc` passes",
        &[
            (
                "- [ ] `make a` and `make b` pass",
                "- [ ] `make a`\n- [ ] `make b`",
            ),
            (
                "1. `make a`, `make b`\n   all pass.",
                "1. `make a`\n1. `make b`",
            ),
            ("- Run `make lint`.", "- `make lint`"),
            ("- `grep x f` finds nothing", "- `! grep x f`"),
            (
                "- `make` passes with no warnings",
                "- `make` passes\n    - It passes with no warnings",
            ),
            (
                "- `make`\n## Verification\n- `make b`",
                "- `make`\n## Acceptance Criteria\n- `make b`",
            ),
            (
                "- `grep -q x f` exits 0 (no output)",
                "error: will not be run",
            ),
            ("- `grep -c x f` → 0", "error: will not be run"),
            ("- `make a` or `make b`", "error: will not be run"),
            ("- `make` passes in web/", "error: will not be run"),
            ("- `./cli` exits 2", "error: will not be run"),
        ],
    );
}

#[test]
fn a_file_keeps_its_encoding() {
    let saved = |text: String| format!("\u{feff}{text}").replace('\n', "\r\n");
    assert_eq!(
        fixed(&saved(format!("{PLAIN}- `make a`, `make b`\n"))),
        Ok(saved(format!("{PLAIN}- `make a`\n- `make b`\n")))
    );
}
