//! How one field's entries are read. A case that expects "error: …" names words of the message.

use super::*;

pub fn unit_with(
    inputs: &str,
    outputs: &str,
    forbidden: &str,
    acceptance: &str,
) -> Result<Unit, String> {
    let text = format!(
        "## Goal\nDone.\n\n## Inputs\n{inputs}\n\n## Outputs\n{outputs}\n\n## Forbidden Zones\n{forbidden}\n\n## Acceptance Criteria\n{acceptance}\n"
    );
    Fixture::new()
        .markdown(text)
        .map(|mut plan| plan.units.remove(0))
}

#[test]
fn every_path_under_outputs_may_change_unless_it_is_in_a_note() {
    let cases = [
        ("- api/upload.ts (now calls the helper)", "api/upload.ts"),
        (
            "- `api/upload.ts`: now calls `api/retry.ts`",
            "api/upload.ts",
        ),
        ("- api/upload.ts — like api/retry.ts", "api/upload.ts"),
        (
            "- api/upload.ts (see api/retry.ts), src/a.js (new)",
            "api/upload.ts, src/a.js",
        ),
        (
            "- `src/a.js`, `src/b.js` and `src/c.js`",
            "src/a.js, src/b.js, src/c.js",
        ),
        ("- src/a.js / src/b.js", "src/a.js, src/b.js"),
        ("- `src/a.js`; `src/b.js`", "src/a.js, src/b.js"),
        ("- src/a.js -> src/a.ts", "src/a.js, src/a.ts"),
        ("- Rename `src/a.js` to `src/a.ts`", "src/a.js, src/a.ts"),
        (
            "- **Modify:** `src/a.js`\n- New file: src/c.js.",
            "src/a.js, src/c.js",
        ),
        (
            "- **src/a.js** (changed)\n- [b](src/b.js)\n- [src/c.js](../src/c.js)",
            "error: allows no file",
        ),
        (
            "- ./src/a.js\n- src\\b.js\n- src//c.js",
            "src/a.js, src/b.js, src/c.js",
        ),
        (
            "- src/__init__.py\n- src/\\_\\_main\\_\\_.py",
            "src/__init__.py, src/__main__.py",
        ),
        (
            "- src/**/*.js\n- **/*.md\n- **/gen/**",
            "src/**/*.js, **/*.md, **/gen/**",
        ),
        (
            "- src/{a,b}.js, api/{retry, upload}.ts",
            "src/{a,b}.js, api/{retry, upload}.ts",
        ),
        (
            "- `src/a.js:10-20`\n- src/b.js#L3-L9\n- api/retry.ts:12",
            "src/a.js, src/b.js, api/retry.ts",
        ),
        (
            "- app/[id]/page.tsx\n- app/(auth)/page.tsx (new)",
            "app/[id]/page.tsx, app/(auth)/page.tsx",
        ),
        (
            "- docs/user guide.md\n- `docs/new page.md`",
            "docs/user guide.md, docs/new page.md",
        ),
        (
            "- src\n- api/\n- Makefile\n- Dockerfile (new)",
            "src/, api/, Makefile, Dockerfile",
        ),
        (
            "- api/upload.ts（改用助手）、文档/说明.md：更新",
            "api/upload.ts, 文档/说明.md",
        ),
        (
            "- 修改api/upload.ts\n- 新建 `src/c.js`",
            "api/upload.ts, src/c.js",
        ),
        (
            "* src/a.js\n+ src/b.js\n1. src/c.js\n2) src/d.js\n• src/e.js\n3、src/f.js",
            "src/a.js, src/b.js, src/c.js, src/d.js, src/e.js, src/f.js",
        ),
        ("src/a.js - old\nsrc/b.js - new", "src/a.js, src/b.js"),
        ("- src/\n  - c.js\n  - src/d.js", "src/c.js, src/d.js"),
        ("Under `api/`:\n- `upload.ts`", "api/upload.ts"),
        ("### api/\n- `upload.ts`", "api/upload.ts"),
        (
            "- In `api/`: `upload.ts`, `new.ts`\n- `src/` (only `a.js`)",
            "error: whatever its note says",
        ),
        (
            "```\nsrc/\n├── a.js\n├── new/\n└── gen/  # made\n    └── out.js\n```",
            "src/a.js, src/new/, src/gen/out.js",
        ),
        (
            "```\nsrc/\n|-- gen/\n|   `-- out.js\n`-- a.js\n```",
            "src/gen/out.js, src/a.js",
        ),
        (
            "- src/ (e.g. `a.js`)\n- api/\n  - not `retry.ts`\n- docs/ (like `a.md`)",
            "error: whatever its note says",
        ),
        (
            "- Backend:\n  - api/upload.ts\n### Frontend\n- src/a.js",
            "api/upload.ts, src/a.js",
        ),
        (
            "| Change | File | Why |\n|---|---|---|\n| big | `src/a.js` | uses `src/b.js` |",
            "src/a.js",
        ),
        (
            "```\nsrc/a.js   # changed\nsrc/c.js\n```",
            "src/a.js, src/c.js",
        ),
        (
            "- src/a.js <!-- , src/b.js -->\n<!--\n- src/c.js\n\n- src/d.js\n-->",
            "src/a.js",
        ),
        (
            "- [NEW] `src/c.js`\n- ✨ `src/d.js`\n- `data/year=2020/a.csv`",
            "src/c.js, src/d.js, data/year=2020/a.csv",
        ),
        (
            "- `src/a.js` (not `src/b.js`)\n- src/c.js: do not touch api/",
            "src/a.js, src/c.js",
        ),
        ("- @src/a.js\n- @types/a.d.ts", "src/a.js, @types/a.d.ts"),
        (
            "- 修改api/upload.ts和src/c.js\n- src/a.js的重试逻辑",
            "api/upload.ts, src/c.js, src/a.js",
        ),
        (
            "- 文档/说明v2.md\n- `docs/中文README.md`\n- 新说明v2.md",
            "文档/说明v2.md, docs/中文README.md, 新说明v2.md",
        ),
        (
            "- `src/a.js` (no `any`)\n- src/b.js (do not delete)\n- src/c.js (keep exports)",
            "src/a.js, src/b.js, src/c.js",
        ),
        ("- `src/a.js` does not use the helper any more", "src/a.js"),
        // A denial in an introduction may be of something other than its list.
        (
            "The following files change, and no others:\n- src/a.js",
            "src/a.js",
        ),
        (
            "Files to change (do not touch anything else):\n- src/a.js",
            "src/a.js",
        ),
        ("- Refactor, behaviour unchanged:\n  - src/a.js", "src/a.js"),
        // Prose never widens.
        (
            "- `src/a.js` — calls it; `src/b.js` (update not needed)",
            "src/a.js",
        ),
        (
            "- `src/a.js` — calls it; `src/b.js` (the helper)",
            "src/a.js",
        ),
        (
            "- src/a.js\n- ~~`src/b.js`~~\n- ~~src/c.js~~ src/d.js",
            "src/a.js, src/d.js",
        ),
        (
            "- src/a.js\n- `client.send` is async\n- New tests",
            "error: allows no file",
        ),
        (
            "- src/a.js\n- tests keep passing\n- Documentation",
            "error: allows no file",
        ),
        ("- src/a.js (behaviour unchanged)", "src/a.js"),
        ("- src/a.js\n\nNotes:\n- src/b.js is similar", "src/a.js"),
        (
            "- New tests in `tests/` for the helper\n- The docs in `docs/`",
            "tests/, docs/",
        ),
        (
            "- src/a.js\n- `retry` is exported\n- I/O is buffered\n- Node.js 20 works",
            "error: allows no file",
        ),
        ("- The client, with retries", "error: has no path"),
        ("- TBD", "error: is empty"),
        ("- `<path/to/file>`", "error: is empty"),
        ("<!-- files -->", "error: is empty"),
        ("- [a-m]*\n- *", "[a-m]*, *"),
        ("- /etc/passwd", "error: absolute"),
        ("- `../other/a.js`", "error: leaves the repository"),
        ("- SRC/a.js", "error: write `src`"),
        ("- readme.md", "error: write `README.md`"),
        ("- README.md -> readme.md", "README.md, readme.md"),
        ("- {{item}}", "error: needs a `for_each`"),
        ("- contracts/c.md", "error: belongs to the plan"),
    ];
    assert_cases(&cases, |text| {
        Ok(joined(
            &unit_with("none", text, "none", "- `true`")?.outputs,
        ))
    });
}

#[test]
fn no_forbidden_path_is_dropped() {
    let cases = [
        ("none", ""),
        ("- no new dependencies", ""),
        ("- tests/**\n- `package.json`", "tests/**, package.json"),
        (
            "- tests/** (except those covering the changed files)",
            "tests/**",
        ),
        ("- package.json / lockfiles", "package.json"),
        ("- lockfiles / package.json", "package.json"),
        ("- tests/** except tests/unit/**", "error: may allow it"),
        (
            "- tests/** (except `tests/unit/`), docs/",
            "error: may allow it",
        ),
        ("- tests/**\n  - except tests/unit/", "error: may allow it"),
        (
            "- tests/**, except:\n  - tests/unit/\n- docs/",
            "error: may allow it",
        ),
        (
            "Do not touch tests/ or the workflows in `.github/`. Leave package.json alone.",
            "tests/, .github/, package.json",
        ),
        (
            "Don't modify anything under\n`tests/`, and no changes to Makefile.",
            "tests/, Makefile",
        ),
        ("Do not edit Makefile or anything else", "Makefile"),
        (
            "- Config files (`package.json`, `.eslintrc`)",
            "package.json, .eslintrc",
        ),
        (
            "- **Do NOT** modify `package.json`, or any lockfile (`*.lock`, `go.sum`).",
            "error: no entry of Forbidden Zones",
        ),
        (
            "- `src/gen/` (but you may add to `src/new/`)",
            "error: may allow it",
        ),
        ("- 不要改动tests/目录下的文件\n- 文档/", "tests/, 文档/"),
        (
            "- 不得改动package.json\n- 别碰*.lock",
            "package.json, *.lock",
        ),
        ("- @tests/a.test.js", "tests/a.test.js"),
        ("- CI: .github/**", ".github/**"),
        (
            "- `src/gen/` (generated from `src/a.js`)",
            "error: no entry of Forbidden Zones",
        ),
        (
            "| Zone | Why |\n|--|--|\n| tests/** | they are the spec |\n| `package.json` | no new packages |",
            "tests/**, package.json",
        ),
        (
            "- Config\n  - package.json\n  - .github/",
            "package.json, .github/",
        ),
        ("- tests/\\*\\*\n- *.snap", "tests/**, *.snap"),
        (
            "- 不要修改tests/目录\n- 禁止修改 `package.json`（不加依赖）",
            "tests/, package.json",
        ),
        ("- Everything except `src/`", "error: may allow it"),
        ("- Any file outside src/", "error: may allow it"),
        ("- Only `src/` may change", "error: may allow it"),
        ("- The `/api/users` route", ""),
        ("- The public API of `api/upload.ts`", ""),
        ("- `api/upload.ts:1-20`", "error: in both"),
        (
            "- You may read `src/gen/` but not modify it",
            "error: may allow it",
        ),
        (
            "- Unless told otherwise, leave `src/gen/` alone",
            "error: may allow it",
        ),
        (
            "- `src/gen/` (generated; also never touch `src/b.js`)",
            "error: no entry of Forbidden Zones",
        ),
        (
            "- `src/gen/`: generated, `src/b.js`: frozen",
            "error: no entry of Forbidden Zones",
        ),
        (
            "- `src/a.js`\n  - and the types in `src/b.js`",
            "error: no entry of Forbidden Zones",
        ),
        ("- `src/gen/` because edits may be overwritten", "src/gen/"),
        (
            "- `src/gen/` — `src/a.js` depends on it",
            "error: no entry of Forbidden Zones",
        ),
        ("- `src/gen/`（可以阅读，不能修改）", "src/gen/"),
        (
            "Changing these may break clients:\n- `src/gen/`",
            "src/gen/",
        ),
        (
            "Beyond the usual rules, stay out of:\n- `src/gen/`",
            "src/gen/",
        ),
        (
            "- `src/gen/` (`src/b.js` likewise)",
            "error: no entry of Forbidden Zones",
        ),
        ("- api/upload.ts", "error: in both"),
        ("- src/", "error: in both"),
        ("- Tests/**", "error: write `tests`"),
        ("- [paths that must not change]", "error: is empty"),
    ];
    assert_cases(&cases, |text| {
        Ok(zones(&unit_with(
            "none",
            "- api/upload.ts\n- src/",
            text,
            "- `true`",
        )?))
    });
}

#[test]
fn words_that_go_against_an_output_are_refused() {
    let stays = "error: may say that it does not change";
    let cases = [
        ("- `src/b.js` (leave alone)", stays),
        ("- `src/b.js` (must remain intact)", stays),
        ("- `src/b.js` (do not touch this one, ever)", stays),
        ("- `src/b.js` (do not modify; shown for context)", stays),
        ("- `src/b.js` must keep compiling", stays),
        ("- `src/b.js` still works", stays),
        ("- `src/b.js` is not part of this", stays),
        ("- `src/b.js`\n  - No changes needed", stays),
        ("- api/（无需修改）", stays),
        ("Must not change:\n- src/b.js", stays),
        ("### Tests (must not be weakened)\n- tests/", stays),
        ("| Action | File |\n|-|-|\n| Keep | src/b.js |", stays),
        (
            "- A helper that reads `package.json`",
            "error: in a sentence",
        ),
        ("- api/\n\n`src/b.js` imports it.", "error: in a sentence"),
        (
            "- src/b.js\n  - `api/retry.ts` is imported",
            "error: in a sentence",
        ),
        ("- `src/b.js` (if necessary)", "error: (optional)"),
        ("- `src/b.js` or `src/b.ts`", "error: (optional)"),
        ("- `parse_header`", "error: a name in the code"),
        ("- `{app_dir}/core/`", "error: placeholder"),
        ("- `src/<name>.js`", "error: placeholder"),
        ("- TBD", "error: never filled in"),
        (
            "- `src/b.js` (must change) behaviour: unchanged",
            "src/a.js, src/b.js",
        ),
        (
            "- `src/b.js`: pure functions\n  - `parse_header`",
            "src/a.js, src/b.js",
        ),
        (
            "- Rename `src/b.js` to `src/b.ts`",
            "src/a.js, src/b.js, src/b.ts",
        ),
    ];
    assert_cases(&cases, |text| {
        Ok(joined(
            &unit_with("none", &format!("- src/a.js\n\n{text}"), "none", "- `true`")?.outputs,
        ))
    });
}

#[test]
fn only_an_exclamation_mark_makes_an_exception() {
    let cases = [
        ("- tests/, `!tests/unit/`", "tests/ !tests/unit/"),
        (
            "- tests/\n- docs/\n- !tests/unit/",
            "tests/ !tests/unit/, docs/",
        ),
        ("- tests/ (`!tests/unit/`)", "tests/ !tests/unit/"),
        ("- docs/\n- !tests/unit/", "error: an exception to no zone"),
        ("- `src/b.js` may change", "error: may allow it"),
        ("- 不要修改tests/目录和package.json", "tests/, package.json"),
        ("- `gen/**`", "error: did you mean `src/gen/**`"),
        ("- `gen/*.js`", "error: did you mean `src/gen/*.js`"),
    ];
    assert_cases(&cases, |text| {
        Ok(zones(&unit_with("none", "- src/", text, "- `true`")?))
    });
}

#[test]
fn a_path_ruled_out_among_the_outputs_is_a_zone() {
    let cases = [
        ("- src/\n- `!src/gen/` (do not touch)", "src/gen/"),
        ("- src/ (except src/gen/)", "error: whatever its note says"),
        (
            "- src/ (do not touch `src/gen/`)",
            "error: whatever its note says",
        ),
    ];
    assert_cases(&cases, |text| {
        Ok(zones(&unit_with("none", text, "none", "- `true`")?))
    });
}

#[test]
fn inputs_are_paths_only_where_they_look_it() {
    let cases = [
        ("none", ""),
        ("N/A", ""),
        ("- None.", ""),
        (
            "- `api/retry.ts` (lines 3-9)\n- Makefile\n- src",
            "api/retry.ts, Makefile, src/",
        ),
        ("- The `retry` helper\n- `retryHelper`\n- Documentation", ""),
        (
            "- https://example.com/a.html\n- Node.js 20\n- Node.js\n- `@scope/pkg`\n- CI/CD",
            "",
        ),
        ("- Read `api/retry.ts::retry`", "api/retry.ts"),
        (
            "- `retry.options` has defaults\n- `process.env.API_URL`",
            "",
        ),
        ("- lib/**/*.rs", "lib/**/*.rs"),
        ("- api/retyr.ts", "error: did you mean `api/retry.ts`"),
        ("- `retry.ts`", "error: did you mean `api/retry.ts`"),
        ("- API/retry.ts", "error: spells it `api`"),
    ];
    assert_cases(&cases, |text| {
        Ok(joined(
            &unit_with(text, "- out.txt", "none", "- `true`")?.inputs,
        ))
    });
}
