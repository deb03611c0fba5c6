//! Which criteria are commands.

use super::entries::unit_with;
use super::*;

pub fn commands(text: &str) -> Result<String, String> {
    let unit = unit_with("none", "- out.txt", "none", text)?;
    Ok(unit
        .acceptance
        .iter()
        .map(Shell::as_str)
        .collect::<Vec<_>>()
        .join(" ¦ "))
}

#[test]
fn criteria_are_commands_or_prose() {
    let cases = [
        (
            "- [ ] `yarn tsc --noEmit` passes\n- [x] `! grep -q x a.ts`\n- Logs keep their wording",
            "yarn tsc --noEmit ¦ ! grep -q x a.ts",
        ),
        (
            "1. **`make test`** exits 0\n2. `$ pytest`",
            "make test ¦ pytest",
        ),
        (
            "- `cargo test` and `cargo clippy` pass",
            "error: holds more than the command",
        ),
        (
            "- `make` builds it\n- `./check.sh`\n- `scripts/check.py` passes",
            "error: holds more than the command",
        ),
        (
            "- `make a` passes and `make b` is clean; `make c` exits 0",
            "error: holds more than the command",
        ),
        (
            "- `make a` passes, and `retry` works\n- `make b` passes and `var x` is gone",
            "error: holds more than the command",
        ),
        ("- ✅ `make a`\n- ☐ `make b` passes", "make a ¦ make b"),
        (
            "- `make a`\n\nDo not run:\n```sh\nmake b\n```\nThen:\n- `make c`",
            "error: may not be meant as a check",
        ),
        (
            "- Never run:\n  - `make a`\n- `make b`",
            "error: may not be meant as a check",
        ),
        (
            "- `make deploy` must NOT be run",
            "error: holds more than the command",
        ),
        (
            "- `test -f a.js` is false",
            "error: holds more than the command",
        ),
        (
            "- `ls a.js` → not found",
            "error: holds more than the command",
        ),
        ("- `./cli` exits 2", "error: holds more than the command"),
        ("- ``echo `date` ``", "echo `date`"),
        (
            "- `cargo test\n  --all` passes\n- `make \\\n  check`",
            "cargo test --all ¦ make check",
        ),
        (
            "- `pytest\n  -k a` passes\n- `make\n  | tee log`\n-`make b`",
            "pytest -k a ¦ make | tee log ¦ make b",
        ),
        ("- `./cli --bad` must not succeed", "error: `! ./cli --bad`"),
        ("`make a`\n`make b` passes", "make a ¦ make b"),
        (
            "- `make`\n- `test_retries` passes\n- `TestRetry` passes\n- `tests/a.py::test_b` passes",
            "error: looks like a name",
        ),
        (
            "- `make`\n- `retry()` is exported\n- `api/upload.ts` has no timer\n- `GET /users` is 200\n- `--quiet` works",
            "make",
        ),
        (
            "- `make`\n- `should retry twice` passes\n- `retry` is exported",
            "error: looks like a name",
        ),
        (
            "| Check | Command |\n|-|-|\n| Types | `tsc \\| tail` |",
            "tsc | tail",
        ),
        (
            "```sh\n# build\nmake \\\n  all\n\nif true; then\n  make b\nfi\na |\n  b\n```",
            "make \\\n  all ¦ if true; then\n  make b\nfi ¦ a |\n  b",
        ),
        (
            "```\npython3 - <<'E'\nprint(')')\nE\nmake\n```",
            "python3 - <<'E'\nprint(')')\nE ¦ make",
        ),
        (
            "```bash\ncd web\nexport A=1\nnpm test\nB=2 npm run lint\n```",
            "cd web\nexport A=1\nnpm test ¦ cd web\nexport A=1\nB=2 npm run lint",
        ),
        (
            "```sh\nexport A=1 && make a\nmake b\n```",
            "export A=1 && make a\nmake b",
        ),
        (
            "```console\n$ make test\nok\n$ make lint\n```",
            "make test ¦ make lint",
        ),
        (
            "- Run:\n  ```sh\n  make a\n  ```\n- ```sh\n  make b\n  ```",
            "make a ¦ make b",
        ),
        (
            "- `make`\n\nExpected output:\n```\nall ok\n```\n```json\n{}\n```",
            "error: has no language",
        ),
        ("Run this:\n\n    make a\n    make b", "make a ¦ make b"),
        (
            "- `make a` passes\n### Manual\n- `make b`",
            "make a ¦ make b",
        ),
        ("- `! grep -q “x” a.ts`", "error: straight quote"),
        ("- `tsc –noEmit`", "error: plain hyphen"),
        ("- `grep -L x a.ts` is empty", "error: test -z"),
        (
            "```\ngrep -c x a.ts  # returns 0\n```",
            "error: speak of finding nothing",
        ),
        (
            "- `grep -rn foo src` finds nothing",
            "error: `! grep -rn foo src`",
        ),
        (
            "- `git diff --stat` shows only api/upload.ts",
            "error: only prints",
        ),
        ("- `git diff --stat` 只涉及 1 个文件", "error: only prints"),
        ("- `test -f \"$FANOUT_ITEM\"`", "error: only agents"),
        ("- `grep 'x a.ts`", "error: closing '"),
        ("```\nAll tests pass\n```", "error: sentence"),
        ("- All tests pass", "error: has no command"),
        ("- `<command>`", "error: is empty"),
        ("- [ ] TODO", "error: is empty"),
        ("- [ ]", "error: is empty"),
    ];
    assert_cases(&cases, commands);
}

#[test]
fn a_command_in_a_sentence_is_refused_and_not_guessed() {
    let sentences = [
        "- `npm test` succeeds and `ruff check` reports no errors",
        "- `npm test` passes, or `yarn test` does",
        "- `git push` keeps working",
        "- `python -c \"from m import old\"` should now raise ImportError",
        "- Verification: `./lint.sh`, `cargo test`.",
        "- Types: `npx tsc`",
        "- Run `make lint`",
        "- `make` builds it",
        "- `mytool` works",
        "- `Rscript check.R` is quiet",
    ];
    let cases = sentences.map(|text| (text, "error: will not be run"));
    assert_cases(&cases, |text| commands(&format!("- `make test`\n{text}")));
}

#[test]
fn a_search_that_must_find_nothing_is_never_run_as_its_opposite() {
    let layouts = [
        "- `grep old f` WORDS",
        "- `grep old f`\n  Expected: WORDS",
        "- `grep old f`\n  - WORDS",
        "- `grep old f`\n- Expected: WORDS",
        "- WORDS:\n  - `grep old f`",
        "| Command | Expected |\n|-|-|\n| `grep old f` | WORDS |",
        "```sh\ngrep old f  # WORDS\n```",
        "```sh\ngrep old f\n# WORDS\n```",
        "```sh\n# WORDS\ngrep old f\n```",
        "```sh\ngrep old f\n# Expected: WORDS\ntrue\n```",
        "```sh\ngrep old f\n```\nIt WORDS.",
        "1. Search:\n   ```sh\n   grep old f\n   ```\n   Expected: WORDS",
    ];
    for words in [
        "should be empty",
        "must not match",
        "returns 0",
        "is gone",
        "无输出",
    ] {
        let texts = layouts.map(|layout| layout.replace("WORDS", words));
        let cases: Vec<_> = texts
            .iter()
            .map(|text| (text.as_str(), "error: `! grep old f`"))
            .collect();
        assert_cases(&cases, commands);
    }
    let confirmed = [
        (
            "- `grep -q new f` passes\n  - Messages do not change",
            "grep -q new f",
        ),
        (
            "```sh\n# no timers\ngrep new f # exits 0\n```",
            "grep new f # exits 0",
        ),
        (
            "```sh\ngrep new f\n# no timers\n! grep old f\n```",
            "grep new f ¦ ! grep old f",
        ),
    ];
    assert_cases(&confirmed, commands);
}

#[test]
fn commands_for_another_purpose_are_refused() {
    let cases = [
        (
            "### Rollback\n```sh\ngit reset --hard HEAD~\n```",
            "error: may not be meant as a check",
        ),
        (
            "### Rollback\n- `git revert HEAD`\n### Checks\n- `./run`",
            "error: may not be meant as a check",
        ),
        (
            "---\nTo deploy afterwards:\n```sh\nnpm publish\n```",
            "error: may not be meant as a check",
        ),
        (
            "To deploy afterwards:\n```sh\nnpm publish\n```\n- `make b`",
            "error: may not be meant as a check",
        ),
        (
            "**If something goes wrong:**\n```sh\ngit checkout -- src\n```",
            "error: may not be meant as a check",
        ),
        (
            "---\n```sh\nnpm publish\n```",
            "error: may not be meant as a check",
        ),
        (
            "### Going live\n```sh\nnpm publish\n```",
            "error: may not be meant as a check",
        ),
        ("### Frontend\n```sh\nnpm test\n```", "make ¦ npm test"),
        (
            "### Frontend\n- [ ] `./run`\n- `./go` exits 0",
            "make ¦ ./run ¦ ./go",
        ),
        ("---\n### Verification\n```sh\n./run\n```", "make ¦ ./run"),
        ("### Step 2\n```sh\nnpm test\n```", "make ¦ npm test"),
        ("### Implementation checks\n- `./run`", "make ¦ ./run"),
        (
            "From the root:\n```sh\n./run\n```\n\n---\nThat is all.",
            "make ¦ ./run",
        ),
    ];
    assert_cases(&cases, |text| commands(&format!("- `make`\n\n{text}")));
    let parts = [
        (
            "### Backend\n- `./a`\n### Database\n```sh\n./b\n```",
            "./a ¦ ./b",
        ),
        (
            "### Backend\n- `./a`\n### Going live\n```sh\nnpm publish\n```",
            "error: may not be meant as a check",
        ),
    ];
    assert_cases(&parts, commands);
}
