//! Commands against the words round them.

use super::criteria::commands;
use super::*;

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
    assert_cases(&cases, |text| {
        Ok(commands(text)?
            .split(['#', '¦'])
            .next()
            .unwrap()
            .trim()
            .to_owned())
    });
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
    assert_in_every_layout(
        "rg 'a|b' src 2>&1 | head",
        &nothing[..1],
        "error: `! rg 'a|b' src 2>&1 | head`",
    );
    let something = [
        "finds the call",
        "should match",
        "returns at least 1 line",
        "is not empty",
        "exits 0",
    ];
    assert_in_every_layout("grep -n new a.js", &something, "grep -n new a.js");
}

#[test]
fn a_quiet_search_is_refused_only_by_words_that_may_be_about_it() {
    let elsewhere = [
        "no new dependencies",
        "log messages do not change",
        "no other component is affected",
        "the retry was not removed",
        "requests no longer hang",
        "does not run as root",
        "不改变对外接口",
    ];
    assert_in_every_layout("grep -q retry a.js", &elsewhere, "grep -q retry a.js");
    let about_it = [
        "must not match",
        "shouldn't exit 0",
        "不通过",
        "should find no timers",
        "should not use timers",
        "should not retry",
        "应无残留",
    ];
    assert_in_every_layout(
        "grep -q retry a.js",
        &about_it,
        "error: `! grep -q retry a.js`",
    );
}

#[test]
fn each_sign_that_a_search_must_find_something_counts() {
    let cases = [
        (
            "- `grep -q log a.js` passes (no field injection)",
            "grep -q log a.js",
        ),
        (
            "- `grep -q log a.js` passes with no `unsafe` added",
            "grep -q log a.js",
        ),
        (
            "- `grep -q log a.js` succeeds\n  - moment is no longer needed",
            "grep -q log a.js",
        ),
        (
            "- `grep -q log a.js` 通过，且没有全局变量",
            "grep -q log a.js",
        ),
        ("- `grep -q log a.js` 退出码为 0", "grep -q log a.js"),
        ("- `grep -n log a.js` should not fail", "grep -n log a.js"),
        (
            "- `grep -n log a.js` shows the call; messages do not change",
            "grep -n log a.js",
        ),
        (
            "Each must exit 0, and none may be skipped:\n- `grep -n log a.js`",
            "grep -n log a.js",
        ),
        (
            "- `grep -q console.log a.js` passes (no `console.log` left)",
            "error: finding nothing",
        ),
        (
            "- `grep -q '\\bTODO\\b' a.js` passes: no TODOs remain",
            "error: finding nothing",
        ),
        (
            "- `grep -q print a.py` 通过（不再使用 print）",
            "error: finding nothing",
        ),
        (
            "- `grep -q lodash a.js` passes, no matches outside the tests",
            "error: finding nothing",
        ),
        (
            "- `grep -q setTimeout a.js` (no timers)",
            "error: finding nothing",
        ),
        (
            "- `grep -n setTimeout a.js` passes (no timers)",
            "error: finding nothing",
        ),
        (
            "- `grep -q password a.js` — passwords are not hard-coded",
            "error: finding nothing",
        ),
        (
            "- `grep -n sleep a.js` — requests no longer hang",
            "error: finding nothing",
        ),
        (
            "- `grep -i warning build.log` (no warnings)",
            "error: finding nothing",
        ),
        (
            "- `git diff --name-only | grep -q ^tests/` — tests do not change",
            "error: finding nothing",
        ),
        (
            "- `git diff | grep package.json` — no new dependencies",
            "error: finding nothing",
        ),
        (
            "- `tsc | grep -q TS2` (no errors)",
            "error: finding nothing",
        ),
        (
            "- `./cli -V | grep -q 1.2` passes, and nothing else changes",
            "./cli -V | grep -q 1.2",
        ),
        (
            "- `grep -q lodash a.js` is not true",
            "error: `! grep -q lodash a.js`",
        ),
        (
            "- `grep -q lodash a.js` does not pass",
            "error: `! grep -q lodash a.js`",
        ),
    ];
    assert_cases(&cases, commands);
}

#[test]
fn words_are_held_against_the_command_that_they_are_about() {
    let cases = [
        (
            "- `cd src && grep -r foo .` returns nothing",
            "error: `cd src && ! grep -r foo .`",
        ),
        ("- `cd src && ./cli` fails", "error: `cd src && ! ./cli`"),
        (
            "- `grep a f && git grep b` find nothing",
            "error: `! grep a f && ! git grep b`",
        ),
        (
            "- `grep a f` and `! grep b f` find nothing",
            "error: `! grep a f`",
        ),
        ("- `ls | xargs grep a` is empty", "error: test -z"),
        ("- `grep a f || true` is empty", "error: only prints"),
        ("- `gofmt -l .` prints nothing", "error: only prints"),
        ("- `grep -q a f` (no output)", "error: `! grep -q a f`"),
        ("- `grep a f` draws a duck", "error: cannot tell"),
        (
            "- `grep a f` succeeds with no matches",
            "error: `! grep a f`",
        ),
        (
            "```\ngrep a f\n```\nExpected output:\n```\n(none)\n```",
            "error: `! grep a f`",
        ),
        ("```console\n$ grep -c a f\n0\n```", "error: ! grep -q"),
        (
            "```sh\nmake\n# should print nothing\ngrep a f\n```",
            "error: `! grep a f`",
        ),
        (
            "```sh\ngrep a f\n# should print nothing\nmake\n```",
            "error: `! grep a f`",
        ),
        (
            "These must fail:\n- `./cli a`\n- `./cli b`",
            "error: `! ./cli b`",
        ),
        ("- `./cli`\n  - Expected: exit code 2", "error: test $s = 2"),
        (
            "```sh\ngit diff --stat\n# Expected: one file\n```",
            "error: only prints",
        ),
        (
            "- `cd src && ! grep -r foo .` returns nothing",
            "cd src && ! grep -r foo .",
        ),
        (
            "- `grep -n a f` (the helper is used)\n- No new warnings",
            "grep -n a f",
        ),
        (
            "- `grep -n a f` shows `not_found`\n- Should not log twice",
            "grep -n a f",
        ),
        (
            "- `grep -q a f` exits 0\n  - so there is no inline loop",
            "grep -q a f",
        ),
        ("- `make`\n  - should fail if a file is missing", "make"),
        (
            "```sh\n# is used\ngrep -q a f\n# should find no timer\n! grep -q b f\n```",
            "grep -q a f ¦ ! grep -q b f",
        ),
        (
            "```sh\nmake\n# Expected: nothing\ngrep -q a f\n\n# no diffs\nlint\n```",
            "make ¦ grep -q a f ¦ lint",
        ),
        (
            "All must pass with no errors:\n```sh\ngrep -q a f\n```\nNo other file changes.",
            "grep -q a f",
        ),
        (
            "```sh\nmake\n```\nAll pass, none skipped.\n\n```sh\ngrep a f\n```",
            "make ¦ grep a f",
        ),
        (
            "No regressions:\n- `make`\n- `grep -q a f`",
            "make ¦ grep -q a f",
        ),
        (
            "- No new packages\n\n```sh\ngrep -q a f\n```",
            "grep -q a f",
        ),
        (
            "```sh\n! grep a f\n```\nShould print nothing.\n```sh\ngrep b f\n```",
            "! grep a f ¦ grep b f",
        ),
    ];
    assert_cases(&cases, commands);
}
