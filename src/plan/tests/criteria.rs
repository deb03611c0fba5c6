//! Commands against the words round them.

use super::entries::unit_with;
use super::*;

fn commands(text: &str) -> Result<String, String> {
    let unit = unit_with("none", "- out.txt", "none", text)?;
    Ok(unit.acceptance.iter().map(Shell::as_str).collect::<Vec<_>>().join(" ¦ "))
}

/// Where words about the command `C` may stand.
const LAYOUTS: [&str; 16] = [
    "- `C` W",
    "- `C` (W)",
    "- `C`: W",
    "- `C`\n  Expected: W",
    "- `C`\n  - W",
    "- `C`\n- Expected: W",
    "- W:\n  - `C`",
    "| Command | Expected |\n|-|-|\n| `C` | W |",
    "| Expected | Command |\n|-|-|\n| W | `C` |",
    "```sh\nC  # W\n```",
    "```sh\nC\n# W\n```",
    "```sh\n# W\nC\n```",
    "```sh\nC\n# Expected: W\ntrue\n```",
    "```sh\nC\n```\nIt W.",
    "This W:\n```sh\nC\n```",
    "1. Search:\n   ```sh\n   C\n   ```\n   Expected: W",
];

fn assert_in_every_layout(command: &str, phrases: &[&str], expected: &str) {
    let fill = |layout: &&str| {
        phrases
            .iter()
            .map(|words| {
                layout
                    .replace("`C", "`\0")
                    .replace("C\n", "\0\n")
                    .replace("C ", "\0 ")
                    .replace('W', words)
                    .replace('\0', command)
            })
            .collect::<Vec<_>>()
    };
    let texts: Vec<_> = LAYOUTS.iter().flat_map(fill).collect();
    let cases: Vec<_> = texts.iter().map(|text| (text.as_str(), expected)).collect();
    assert_cases(&cases, |text| Ok(commands(text)?.split(['#', '¦']).next().unwrap().trim().to_owned()));
}

#[test]
fn a_search_that_must_find_nothing_is_never_run_as_its_opposite() {
    let nothing = [
        "should be empty",
        "expect no output",
        "must not match",
        "does not match",
        "doesn't find anything",
        "should not return anything",
        "comes back empty",
        "0 results",
        "should be clean",
        "结果为空",
    ];
    assert_in_every_layout("grep -n old a.js", &nothing, "error: `! grep -n old a.js`");
    assert_in_every_layout("! grep -n old a.js", &nothing[..3], "! grep -n old a.js");
    assert_in_every_layout("rg 'a|b' src 2>&1 | head", &nothing[..1], "error: `! rg 'a|b' src 2>&1 | head`");
    let something = ["finds the call", "should match", "returns at least 1 line", "is not empty", "exits 0"];
    assert_in_every_layout("grep -n new a.js", &something, "grep -n new a.js");
}

#[test]
fn words_are_held_against_the_command_that_they_are_about() {
    let cases = [
        ("- `cd src && grep -r foo .` returns nothing", "error: `cd src && ! grep -r foo .`"),
        ("- `cd src && ./cli` fails", "error: `cd src && ! ./cli`"),
        ("- `grep a f && git grep b` find nothing", "error: `! grep a f && ! git grep b`"),
        ("- `grep a f` and `! grep b f` find nothing", "error: `! grep a f`"),
        ("- `ls | xargs grep a` is empty", "error: test -z"),
        ("- `grep a f || true` is empty", "error: only prints"),
        ("- `gofmt -l .` prints nothing", "error: only prints"),
        ("- `grep -q a f` (no output)", "error: `! grep -q a f`"),
        ("- `grep a f` draws a duck", "error: cannot tell"),
        ("- `grep a f` succeeds with no matches", "error: `! grep a f`"),
        ("```\ngrep a f\n```\nExpected output:\n```\n(none)\n```", "error: `! grep a f`"),
        ("```console\n$ grep -c a f\n0\n```", "error: ! grep -q"),
        ("```sh\nmake\n# should print nothing\ngrep a f\n```", "error: `! grep a f`"),
        ("```sh\ngrep a f\n# should print nothing\nmake\n```", "error: `! grep a f`"),
        ("These must fail:\n- `./cli a`\n- `./cli b`", "error: `! ./cli b`"),
        ("- `./cli`\n  - Expected: exit code 2", "error: test $s = 2"),
        ("```sh\ngit diff --stat\n# Expected: one file\n```", "error: only prints"),
        ("- `cd src && ! grep -r foo .` returns nothing", "cd src && ! grep -r foo ."),
        ("- `grep -n a f` (the helper is used)\n- No new warnings", "grep -n a f"),
        ("- `grep -n a f` shows `not_found`\n- Should not log twice", "grep -n a f"),
        ("- `grep -q a f` exits 0\n  - so there is no inline loop", "grep -q a f"),
        ("- `make`\n  - should fail if a file is missing", "make"),
        (
            "```sh\n# is used\ngrep -q a f\n# should find no timer\n! grep -q b f\n```",
            "grep -q a f ¦ ! grep -q b f",
        ),
        (
            "```sh\nmake\n# Expected: nothing\ngrep -q a f\n\n# no diffs\nlint\n```",
            "make ¦ grep -q a f ¦ lint",
        ),
        ("All must pass with no errors:\n```sh\ngrep -q a f\n```\nNo other file changes.", "grep -q a f"),
        ("```sh\nmake\n```\nAll pass, none skipped.\n\n```sh\ngrep a f\n```", "make ¦ grep a f"),
        ("No regressions:\n- `make`\n- `grep -q a f`", "make ¦ grep -q a f"),
        ("- No new packages\n\n```sh\ngrep -q a f\n```", "grep -q a f"),
        ("```sh\n! grep a f\n```\nShould print nothing.\n```sh\ngrep b f\n```", "! grep a f ¦ grep b f"),
    ];
    assert_cases(&cases, commands);
}

#[test]
fn every_clause_that_starts_with_a_command_is_run() {
    let both = "npm test ¦ ruff check";
    let cases = [
        ("- `npm test` succeeds and `ruff check` reports no errors", both),
        ("- `npm test` passes with no warnings; `ruff check` is clean", both),
        ("- `npm test` is green. `ruff check` too", both),
        ("- `npm test` passes (all 12), as does `ruff check`", both),
        ("- `npm test` 通过，`ruff check` 无报错", both),
        ("- `npm test` then `ruff check`", both),
        ("- `npm test`, then run `ruff check`", both),
        ("- `npm test` / `ruff check` pass", both),
        ("- `npm test` + `ruff check` pass", both),
        ("- `npm test` prints `all ok` and `ruff check` passes", both),
        ("- `npm test` prints `a b`, `c d` and `e f`", "npm test"),
        ("- `npm test` passes (it runs `jest -i`, `make lint`)", "npm test"),
        ("- `npm test` passes without `npm install`", "npm test"),
        ("- `npm test` passes, or `yarn test` does", "error: cannot tell"),
        ("- `npm test` passes and `grep a f` finds nothing", "error: `! grep a f`"),
    ];
    assert_cases(&cases, commands);
}

#[test]
fn commands_for_another_purpose_are_not_run() {
    let cases = [
        ("### Rollback\n```sh\ngit reset --hard HEAD~\n```", "make"),
        ("### Rollback\n- `git revert HEAD`\n### Checks\n- `./run`", "make ¦ ./run"),
        ("---\nTo deploy afterwards:\n```sh\nnpm publish\n```", "make"),
        ("To deploy afterwards:\n```sh\nnpm publish\n```\n- `make b`", "make ¦ make b"),
        ("**If something goes wrong:**\n```sh\ngit checkout -- src\n```", "make"),
        ("---\n```sh\nnpm publish\n```", "error: cannot tell"),
        ("### Going live\n```sh\nnpm publish\n```", "error: cannot tell"),
        ("### Release\n```sh\nnpm test && npm publish\n```", "error: cannot tell"),
        ("### Shipping costs\n- `./quote 3kg`", "error: cannot tell"),
        ("### Frontend\n```sh\nnpm test\n```", "make ¦ npm test"),
        ("### Frontend\n- [ ] `./run`\n- `./go` exits 0", "make ¦ ./run ¦ ./go"),
        ("---\n### Verification\n```sh\n./run\n```", "make ¦ ./run"),
        ("### Step 2\n```sh\nnpm test\n```", "make ¦ npm test"),
        ("### Implementation checks\n- `./run`", "make ¦ ./run"),
        ("From the root:\n```sh\n./run\n```\n\n---\nThat is all.", "make ¦ ./run"),
    ];
    assert_cases(&cases, |text| commands(&format!("- `make`\n\n{text}")));
    let parts = [
        ("### Backend\n- `./a`\n### Database\n```sh\n./b\n```", "./a ¦ ./b"),
        ("### Backend\n- `./a`\n### Going live\n```sh\nnpm publish\n```", "error: cannot tell"),
    ];
    assert_cases(&parts, commands);
}
