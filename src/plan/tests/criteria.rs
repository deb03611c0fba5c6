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
            "cargo test ¦ cargo clippy",
        ),
        (
            "- `make` builds it\n- `./check.sh`\n- `scripts/check.py` passes",
            "make ¦ ./check.sh ¦ scripts/check.py",
        ),
        (
            "- `make a` passes and `make b` is clean; `make c` exits 0",
            "make a ¦ make b ¦ make c",
        ),
        (
            "- `make a` passes, and `retry` works\n- `make b` passes and `var x` is gone",
            "make a ¦ make b",
        ),
        ("- ✅ `make a`\n- ☐ `make b` passes", "make a ¦ make b"),
        (
            "- `make a`\n\nDo not run:\n```sh\nmake b\n```\nThen:\n- `make c`",
            "make a ¦ make c",
        ),
        ("- Never run:\n  - `make a`\n- `make b`", "make b"),
        ("- `make deploy` must NOT be run", "error: would be run"),
        ("- `test -f a.js` is false", "error: `! test -f a.js`"),
        ("- `ls a.js` → not found", "error: `test ! -e FILE`"),
        (
            "- `./cli` exits 2",
            "error: `s=0; ./cli || s=$?; test $s = 2`",
        ),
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
        (
            "- `make a`: fails: 0\n- `make b` 失败数为 0",
            "make a ¦ make b",
        ),
        ("`make a`\n`make b` passes", "make a ¦ make b"),
        (
            "- `make`\n- `test_retries` passes\n- `TestRetry` passes\n- `tests/a.py::test_b` passes",
            "make",
        ),
        (
            "- `make`\n- `retry()` is exported\n- `api/upload.ts` has no timer\n- `GET /users` is 200\n- `--quiet` works",
            "make",
        ),
        (
            "- `make`\n- `should retry twice` passes\n- `retry` is exported",
            "make",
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
            "make",
        ),
        ("Run this:\n\n    make a\n    make b", "make a ¦ make b"),
        (
            "- `make a` passes\n### Manual\n- `make b`",
            "make a ¦ make b",
        ),
        (
            "- `git diff --exit-code a.txt` is clean",
            "git diff --exit-code a.txt",
        ),
        (
            "- `grep -q x a.ts` exits 0\n- `grep -c x a.ts` returns at least 1",
            "grep -q x a.ts ¦ grep -c x a.ts",
        ),
        (
            "- `curl -f localhost` returns 200\n- `make` fails today and passes after",
            "curl -f localhost ¦ make",
        ),
        (
            "- `grep -q x a.ts` exits 0 (no output)\n- `grep '“x”' a.ts`",
            "grep -q x a.ts ¦ grep '“x”' a.ts",
        ),
        ("- `! grep -q “x” a.ts`", "error: straight quote"),
        ("- `tsc –noEmit`", "error: plain hyphen"),
        ("- `grep -L x a.ts` is empty", "error: test -z"),
        ("- `cargo clippy` reports no warnings", "cargo clippy"),
        ("- `grep -c setTimeout a.ts` returns 0", "error: ! grep -q"),
        ("- `grep -c setTimeout a.ts` 返回 0", "error: ! grep -q"),
        (
            "- `grep -c setTimeout a.ts` returns `0`",
            "error: ! grep -q",
        ),
        ("- `grep -c setTimeout a.ts` → 0", "error: ! grep -q"),
        ("- `grep -c setTimeout a.ts` = 3", "error: only prints"),
        ("```\ngrep -c x a.ts  # returns 0\n```", "error: ! grep -q"),
        (
            "- `grep -rn foo src` finds nothing",
            "error: `! grep -rn foo src`",
        ),
        ("- `./cli --bad` exits with code 2", "error: should not"),
        (
            "- `git diff --stat` shows only api/upload.ts",
            "error: only prints",
        ),
        ("- `git diff --stat` 只涉及 1 个文件", "error: only prints"),
        ("- `make a` or `make b`", "error: cannot tell"),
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
fn every_clause_that_starts_with_a_command_is_run() {
    let both = "npm test ¦ ruff check";
    let cases = [
        (
            "- `npm test` succeeds and `ruff check` reports no errors",
            both,
        ),
        (
            "- `npm test` passes with no warnings; `ruff check` is clean",
            both,
        ),
        ("- `npm test` is green. `ruff check` too", both),
        ("- `npm test` passes (all 12), as does `ruff check`", both),
        ("- `npm test` 通过，`ruff check` 无报错", both),
        ("- `npm test` then `ruff check`", both),
        ("- `npm test`, then run `ruff check`", both),
        ("- `npm test` / `ruff check` pass", both),
        ("- `npm test` + `ruff check` pass", both),
        ("- `npm test` prints `all ok` and `ruff check` passes", both),
        ("- `npm test` prints `a b`, `c d` and `e f`", "npm test"),
        (
            "- `npm test` passes (it runs `jest -i`, `make lint`)",
            "npm test",
        ),
        ("- `npm test` passes without `npm install`", "npm test"),
        (
            "- `npm test` passes, or `yarn test` does",
            "error: cannot tell",
        ),
        (
            "- `npm test` passes and `grep a f` finds nothing",
            "error: `! grep a f`",
        ),
    ];
    assert_cases(&cases, commands);
}

#[test]
fn commands_for_another_purpose_are_not_run() {
    let cases = [
        ("### Rollback\n```sh\ngit reset --hard HEAD~\n```", "make"),
        (
            "### Rollback\n- `git revert HEAD`\n### Checks\n- `./run`",
            "make ¦ ./run",
        ),
        (
            "---\nTo deploy afterwards:\n```sh\nnpm publish\n```",
            "make",
        ),
        (
            "To deploy afterwards:\n```sh\nnpm publish\n```\n- `make b`",
            "make ¦ make b",
        ),
        (
            "**If something goes wrong:**\n```sh\ngit checkout -- src\n```",
            "make",
        ),
        ("---\n```sh\nnpm publish\n```", "error: cannot tell"),
        (
            "### Going live\n```sh\nnpm publish\n```",
            "error: cannot tell",
        ),
        (
            "### Release\n```sh\nnpm test && npm publish\n```",
            "error: cannot tell",
        ),
        ("### Shipping costs\n- `./quote 3kg`", "error: cannot tell"),
        (
            "### Cleanup\n- `test ! -e old.js`\n### Release notes\n```sh\ngrep -q a NEWS\n```",
            "make ¦ test ! -e old.js ¦ grep -q a NEWS",
        ),
        (
            "### Cleanup\n```sh\ntest -d tmp\nrm -r tmp\n```",
            "error: cannot tell",
        ),
        (
            "### Cleanup\n- `test -d tmp && rm -r tmp`",
            "error: cannot tell",
        ),
        ("### Rollback\n- `test -e old.js`", "error: cannot tell"),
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
            "error: cannot tell",
        ),
    ];
    assert_cases(&parts, commands);
}
