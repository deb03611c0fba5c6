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
fn outputs_take_the_paths_that_lead_and_no_others() {
    let cases = [
        ("- api/upload.ts (now calls the helper)", "api/upload.ts"),
        (
            "- `api/upload.ts`: now calls `api/retry.ts`",
            "api/upload.ts",
        ),
        ("- api/upload.ts — like api/retry.ts", "api/upload.ts"),
        (
            "- api/upload.ts now imports api/retry.ts and src/a.js",
            "api/upload.ts",
        ),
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
        ("- Update `README.md` to mention `src/a.js`", "README.md"),
        (
            "- **Modify:** `src/a.js`\n- New file: src/c.js.",
            "src/a.js, src/c.js",
        ),
        (
            "- **src/a.js** (changed)\n- [b](src/b.js)\n- [src/c.js](../src/c.js)",
            "src/a.js, src/c.js",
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
        (
            "- src/a.js, which wraps and mentions\n  src/b.js on the next line",
            "src/a.js",
        ),
        (
            "- src/a.js\n  - `src/b.js` is imported\n  - src/a.test.js",
            "src/a.js, src/a.test.js",
        ),
        ("- src/\n  - c.js\n  - src/d.js", "src/c.js, src/d.js"),
        ("Under `api/`:\n- `upload.ts`", "api/upload.ts"),
        ("### api/\n- `upload.ts`", "api/upload.ts"),
        (
            "- In `api/`: `upload.ts`, `new.ts`\n- `src/` (only `a.js`)",
            "api/upload.ts, api/new.ts, src/a.js",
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
            "- src/**\n  - c.js\n- All of `api/`\n  - `new.ts`",
            "src/**, src/c.js, api/, api/new.ts",
        ),
        (
            "- src/ (e.g. `a.js`)\n- api/\n  - not `retry.ts`\n- docs/ (like `a.md`)",
            "src/, api/, docs/",
        ),
        (
            "| src/a.js | None | adds it |\n| src/b.js | No change | calls it |",
            "src/a.js",
        ),
        (
            "- src/a.js\n- `src/b.js` should not need any changes",
            "src/a.js",
        ),
        (
            "- src/a.js\n\nOnly these. `src/b.js` stays as it is.",
            "src/a.js",
        ),
        (
            "- src/a.js\n- `src/b.js` must keep compiling\n- `Makefile` and `api/` still work",
            "src/a.js",
        ),
        (
            "- src/a.js\n- `src/b.js` (must keep compiling)\n- `api/` already has the helper",
            "src/a.js",
        ),
        (
            "| File | Change |\n|-|-|\n| src/a.js | all |\n| src/b.js | none |",
            "src/a.js",
        ),
        (
            "- src/a.js\n\n`src/b.js` imports it, so keep the exports.",
            "error: cannot tell whether `src/b.js`",
        ),
        (
            "- src/a.js\n- `src/b.js` keeps its API but is async",
            "error: cannot tell",
        ),
        (
            "- src/a.js\n- `src/b.js` is not part of this",
            "error: cannot tell",
        ),
        ("- src/\n\n`src/b.js` imports it.", "src/"),
        (
            "- `src/a.js` exports `retry`\n- `src/b.js` must call it\n\n`Makefile` gets a target.",
            "src/a.js, src/b.js, Makefile",
        ),
        (
            "`src/a.js` exports it. `src/new.js` keeps a cache.",
            "src/a.js",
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
            "- 文档/说明v2.md\n- docs/中文README.md\n- 新说明v2.md",
            "文档/说明v2.md, docs/中文README.md, 新说明v2.md",
        ),
        (
            "- `src/a.js` (no `any`)\n- src/b.js (do not delete)\n- src/c.js (keep exports)",
            "src/a.js, src/b.js, src/c.js",
        ),
        (
            "- `src/a.js` — remove the helper; `src/c.js` (new)",
            "src/a.js, src/c.js",
        ),
        ("- `src/a.js` does not use the helper any more", "src/a.js"),
        (
            "| File | Action | Breaking |\n|-|-|-|\n| src/a.js | Modify | No |",
            "src/a.js",
        ),
        // A denial in an introduction may be of something other than its list.
        (
            "The following files change, and no others:\n- src/a.js",
            "src/a.js",
        ),
        (
            "Files to change (do not touch anything else):\n- src/a.js",
            "src/a.js",
        ),
        (
            "### Modified (no API changes)\n- src/a.js\n### No longer needed (delete)\n- src/b.js",
            "src/a.js, src/b.js",
        ),
        ("- Refactor, behaviour unchanged:\n  - src/a.js", "src/a.js"),
        ("修改以下文件（其他文件不要动）：\n- src/a.js", "src/a.js"),
        // Prose never widens.
        (
            "- src/a.js\n\nChanges (not allowed):\n- src/b.js",
            "src/a.js",
        ),
        (
            "- src/a.js\n\nNever reformat, edit or delete:\n- src/b.js",
            "src/a.js",
        ),
        (
            "- src/a.js\n### Tests (must not be weakened)\n- tests/",
            "src/a.js",
        ),
        (
            "- src/a.js\n\n不要修改以下文件：\n- src/b.js\n### 不变的文件\n- api/",
            "src/a.js",
        ),
        (
            "- `src/a.js` — calls it; `src/b.js` (update not needed)",
            "src/a.js",
        ),
        (
            "- `src/a.js` — calls it; `src/b.js` (the helper)",
            "src/a.js",
        ),
        (
            "| File | Changes? |\n|-|-|\n| src/a.js | yes |\n| src/b.js | no |",
            "src/a.js",
        ),
        (
            "- src/a.js\n- `src/b.js` stays as is\n- Makefile — no change needed",
            "src/a.js",
        ),
        (
            "- src/a.js\n- src/b.js (for reference only)\n- api/ is out of scope",
            "src/a.js",
        ),
        (
            "- src/a.js\n- src/b.js doesn't need to change\n- api/（无需修改）",
            "src/a.js",
        ),
        ("- src/a.js\n- 参考api/retry.ts", "src/a.js"),
        (
            "- src/a.js\n- ~~`src/b.js`~~\n- ~~src/c.js~~ src/d.js",
            "src/a.js, src/d.js",
        ),
        (
            "- src/a.js\n- `src/b.js` (do not touch), nor `src/c.js`",
            "src/a.js",
        ),
        (
            "| Action | File |\n|-|-|\n| Modify | src/a.js |\n| Keep | src/b.js |",
            "src/a.js",
        ),
        (
            "- src/a.js\n- `client.send` is async\n- New tests",
            "src/a.js",
        ),
        (
            "- src/a.js\n- A helper that reads `package.json`",
            "src/a.js",
        ),
        (
            "- src/a.js\n- tests keep passing\n- Documentation",
            "src/a.js",
        ),
        (
            "- src/a.js\n- `src/b.js` must not change\n- Do not touch api/",
            "src/a.js",
        ),
        ("- src/a.js\n- `src/b.js` (unchanged)", "src/a.js"),
        ("- src/a.js (behaviour unchanged)", "src/a.js"),
        ("- src/a.js\n- No changes to `api/retry.ts`", "src/a.js"),
        (
            "- src/a.js\n\nThese stay as they are, unchanged:\n- src/b.js",
            "src/a.js",
        ),
        ("- src/a.js\n\nNotes:\n- src/b.js is similar", "src/a.js"),
        (
            "- src/a.js\n- Tests in `tests/` still pass\n- `tests/a.test.js` still passes",
            "src/a.js",
        ),
        (
            "- New tests in `tests/` for the helper\n- The docs in `docs/`",
            "tests/, docs/",
        ),
        (
            "- src/a.js\n- `retry` is exported\n- I/O is buffered\n- Node.js 20 works",
            "src/a.js",
        ),
        ("- The client, with retries", "error: has no path"),
        ("- TBD", "error: is empty"),
        ("- `<path/to/file>`", "error: is empty"),
        ("<!-- files -->", "error: is empty"),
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
        ("- tests/** except tests/unit/**", "tests/** !tests/unit/**"),
        (
            "- tests/** (except `tests/unit/`), docs/",
            "tests/** !tests/unit/, docs/",
        ),
        (
            "- tests/**\n  - except tests/unit/",
            "tests/** !tests/unit/",
        ),
        (
            "- tests/**, except:\n  - tests/unit/\n- docs/",
            "tests/** !tests/unit/, docs/",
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
        ("- Do not modify tests or docs", "tests/, docs/"),
        (
            "- Config files (`package.json`, `.eslintrc`)",
            "package.json, .eslintrc",
        ),
        (
            "- **Do NOT** modify `package.json`, or any lockfile (`*.lock`, `go.sum`).",
            "package.json, *.lock, go.sum",
        ),
        (
            "- the tests directory\n- The `vendor` folder\n- Targets in the Makefile",
            "tests/, vendor, Makefile",
        ),
        ("- `src/gen/` (but you may add to `src/new/`)", "src/gen/"),
        ("- 不要改动tests/目录下的文件\n- 文档/", "tests/, 文档/"),
        (
            "- 不得改动package.json\n- 别碰*.lock",
            "package.json, *.lock",
        ),
        ("- 不要修改tests/目录和package.json", "tests/, package.json"),
        ("- @tests/a.test.js", "tests/a.test.js"),
        ("- CI: .github/**", ".github/**"),
        ("- `src/gen/` (generated from `src/a.js`)", "src/gen/"),
        ("- `tests/` - read only; `docs/`", "tests/, docs/"),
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
        ("- Everything except `src/`", ""),
        ("- Any file outside src/", ""),
        ("- Only `src/` may change", ""),
        ("- The `/api/users` route", ""),
        ("- The public API of `api/upload.ts`", ""),
        ("- `api/upload.ts:1-20`", ""),
        ("- You may read `src/gen/` but not modify it", "src/gen/"),
        (
            "- Unless told otherwise, leave `src/gen/` alone",
            "src/gen/",
        ),
        (
            "- Anything outside the Outputs, especially `src/gen/`",
            "src/gen/",
        ),
        (
            "- No changes outside `src/`, in particular `src/gen/` and `*.snap`",
            "src/gen/, *.snap",
        ),
        (
            "- Do not edit `src/gen/` except via the generator, and never `src/b.js`",
            "src/gen/, src/b.js",
        ),
        (
            "- Do not edit `src/gen/` except via `src/gen/run.sh`",
            "src/gen/",
        ),
        (
            "- `src/b.js` may be changed, but `src/a.js` may not",
            "src/a.js",
        ),
        ("- You may edit `src/b.js` but not `src/a.js`", "src/a.js"),
        (
            "- `src/b.js` is fine to edit; `src/a.js` is not",
            "src/a.js",
        ),
        ("- `tests/` but not `tests/unit/`", "tests/ !tests/unit/"),
        (
            "- tests/\n- You may edit `tests/unit/`",
            "tests/ !tests/unit/",
        ),
        (
            "- tests/\n\nExceptions:\n- tests/unit/",
            "tests/ !tests/unit/",
        ),
        (
            "- tests/\n  - everything except the new ones in `tests/unit/`",
            "tests/ !tests/unit/",
        ),
        (
            "- Except for `tests/unit/`, do not touch `tests/`",
            "tests/ !tests/unit/",
        ),
        (
            "- src/gen/\n- *.snap\n- Anything outside `src/`\n- You may edit `src/`",
            "src/gen/, *.snap",
        ),
        (
            "- Only `src/gen/` is off limits\n- Read only: `src/a.js`",
            "src/gen/, src/a.js",
        ),
        (
            "- `src/gen/` (generated; also never touch `src/b.js`)",
            "src/gen/, src/b.js",
        ),
        (
            "- `src/gen/`: generated, `src/b.js`: frozen",
            "src/gen/, src/b.js",
        ),
        (
            "- `src/a.js`\n  - and the types in `src/b.js`",
            "src/a.js, src/b.js",
        ),
        (
            "- Do not edit `src/gen/`; edit `src/a.js` instead",
            "src/gen/",
        ),
        (
            "- Do not add files to src/gen, tests, or docs",
            "src/gen/, tests/, docs/",
        ),
        ("- `src/gen/` because edits may be overwritten", "src/gen/"),
        (
            "- `tests/` because they are the spec, except:\n  - `tests/unit/`",
            "tests/ !tests/unit/",
        ),
        ("- `src/gen/` — `src/a.js` depends on it", "src/gen/"),
        ("- `src/gen/`（可以阅读，不能修改）", "src/gen/"),
        (
            "Changing these may break clients:\n- `src/gen/`",
            "src/gen/",
        ),
        ("### Outside this task\n- `src/gen/`", "src/gen/"),
        (
            "Beyond the usual rules, stay out of:\n- `src/gen/`",
            "src/gen/",
        ),
        ("- Nothing but comments may change in `api/upload.ts`", ""),
        (
            "- Nothing but comments may change in `src/b.js`",
            "error: cannot tell whether `src/b.js`",
        ),
        (
            "- Only the generator may change `src/gen/`",
            "error: cannot tell",
        ),
        (
            "- `src/gen/` can be changed with approval",
            "error: cannot tell",
        ),
        ("- None, except `src/gen/`", "error: cannot tell"),
        ("- Only `src/gen/`", "error: cannot tell"),
        ("- `src/gen/` (`src/b.js` likewise)", "error: cannot tell"),
        ("- api/upload.ts", "error: in both"),
        ("- src/", "error: in both"),
        (
            "- src/gen/ except src/gen/a.js, src/b.js",
            "error: cannot tell",
        ),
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
fn a_path_ruled_out_among_the_outputs_is_a_zone() {
    let cases = [
        ("- src/ (except src/gen/)", "src/gen/"),
        ("- src/\n- Do not touch `src/gen/`", "src/gen/"),
        ("- src/\n### Must not change\n- src/gen/", "src/gen/"),
        ("- src/ (do not touch `src/gen/`)", "src/gen/"),
        ("- src/, but not *.snap", "*.snap"),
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
