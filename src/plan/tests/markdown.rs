//! Whole contracts in their many shapes.

use super::*;

pub const PLAIN: &str = "\
## Goal
The upload client retries.

## Inputs
- `api/retry.ts`

## Outputs
- api/upload.ts (now calls the helper)

## Forbidden Zones
- tests/**

## Acceptance Criteria
- [ ] `yarn tsc` passes
";

pub const SHAPES: [&str; 14] = [
    PLAIN,
    "# Input validation\nSome words.\n### 1. GOAL\nThe upload client retries.\n### 2. inputs to read\napi/retry.ts\n### 3. Output\napi/upload.ts\n### 4. 🚫 Forbidden (do not touch)\ntests/**\n### 5. Acceptance\n`yarn tsc`\n",
    "**Goal:** The upload client retries.\n**Inputs**: `api/retry.ts`\n\n**Outputs** (allow-list):\n- api/upload.ts\n**Forbidden Zones**\n- tests/**\n\n__Acceptance:__ `yarn tsc` passes\n\n**Notes:**\n- `make other` is slow\n",
    "- **Goal**: The upload client\n  retries.\n- **Inputs**:\n  - api/retry.ts\n- **Outputs**: api/upload.ts\n- **Forbidden**: tests/**\n- **Acceptance**:\n  - `yarn tsc`\n- **Notes**:\n  - `make other` is slow\n",
    "# Retry\n\n```markdown\nGoal: The upload client retries.\nInputs:\n  - api/retry.ts\nOutputs:\n  - api/upload.ts\nForbidden Zones:\n  - tests/**\nAcceptance Criteria:\n  - `yarn tsc`\n```\nThat is all.\n",
    "# Retry\n```\n## Goal\nThe upload client retries.\n## Inputs\n- api/retry.ts\n## Outputs\n- api/upload.ts\n## Acceptance\n```sh\nyarn tsc\n```\n## Forbidden\n- tests/**\n```\n",
    "## 一、目标\nThe upload client retries.\n## 输入（只读）\n- api/retry.ts\n## 输出 / Outputs\n- api/upload.ts\n## Forbidden Zones（禁区）\n- tests/**\n## 验收方式\n- `yarn tsc` 通过\n",
    "【目标】The upload client retries.\n【输入】api/retry.ts\n输出：api/upload.ts\n禁止区：tests/**\n**验收标准**：`yarn tsc`\n",
    "Goal\n====\nThe upload client retries.\n\nInputs\n------\napi/retry.ts\n\nOutputs\n---\napi/upload.ts\n---\n##Forbidden\ntests/**\n\n***\n## Acceptance ##\n`yarn tsc`\n",
    "| Field | Value |\n|---|---|\n| Goal | The upload client retries. |\n| **Inputs** | api/retry.ts |\n| Outputs | `api/upload.ts` |\n| Forbidden | tests/** |\n| Acceptance | `yarn tsc`<br>It reads well |\n",
    "    ## Goal\n    The upload client retries.\n\n    ## Inputs\n    - api/retry.ts\n    ## Outputs\n    - api/upload.ts\n    ## Forbidden\n    - tests/**\n    ## Acceptance\n    - `yarn tsc`\n",
    "# Goal: The upload client retries.\n## Inputs\n- api/retry.ts\n## Outputs\n- api/upload.ts\n## Output format\n- src/a.js\n## Forbidden\n- tests/**\n## Acceptance\n- `yarn tsc`\n- Output: nothing is printed\n## Example\n```\n## Outputs\n- src/b.js\n```\n",
    "<!--\n## Outputs\n- src/\n-->\n> ## Goal\n> The upload client retries.\n> ## Inputs\n> - api/retry.ts\n> ## Outputs\n> - api/upload.ts\n> ## Forbidden\n> - tests/**\n> ## Acceptance\n> ```sh\n> yarn tsc\n> ```\n",
    "# Retry\n## Objective\nThe upload client retries.\n## Read first\n- api/retry.ts\n## Files to touch\n- api/upload.ts\n## Out of scope\n- tests/**\n## Acceptance\n- It retries\n## Validation commands\n```bash\nyarn tsc\n```\n",
];

#[test]
fn a_section_that_would_not_be_enforced_is_refused() {
    let cases = [
        (
            "## Required checks\n```bash\npytest -q\n```",
            "error: not under Acceptance Criteria",
        ),
        (
            "## Testing\n- Run `pytest -q`",
            "error: not under Acceptance Criteria",
        ),
        (
            "## Do not touch\n- `src/gen/`",
            "error: `src/gen/` may change",
        ),
        (
            "## Protected code\n- `src/gen/`",
            "error: `src/gen/` may change",
        ),
        ("## Out of scope\n- New features\n- `docs/`", "tests/**"),
        ("## Verification\n- `yarn tsc`", "tests/**"),
    ];
    assert_cases(&cases, |more| {
        let text = PLAIN.replace("api/upload.ts", "src/") + more;
        Ok(zones(&Fixture::new().markdown(text)?.units[0]))
    });
}

#[test]
fn a_file_in_another_form_gets_one_error_that_points_to_the_planner() {
    let error = Fixture::new()
        .markdown("# Tasks\n- [ ] T001 Add `src/c.js`\n")
        .unwrap_err();
    assert_eq!(error.matches("error:").count(), 1, "{error}");
    assert!(
        error.contains("fanout plan --from contracts/c.md"),
        "{error}"
    );
}

#[test]
fn a_dependency_may_be_named_by_its_file() {
    let fixture = Fixture::new();
    fixture.write(
        "contracts/first one.md",
        format!("---\nid: a\n---\n{PLAIN}"),
    );
    for name in [
        "first one.md",
        "./first one.md",
        "contracts/first one.md",
        "a",
    ] {
        let plan = fixture
            .markdown(format!("---\nsupersedes: {name}\n---\n{PLAIN}"))
            .unwrap();
        assert_eq!(joined(&plan.units[0].supersedes), "a");
    }
}

#[test]
fn every_shape_gives_the_same_unit() {
    let expected = "The upload client retries. in: api/retry.ts; out: api/upload.ts; not: tests/**; run: yarn tsc";
    assert_cases(&SHAPES.map(|shape| (shape, expected)), |text| {
        Fixture::new()
            .markdown(text)
            .map(|plan| format!("{} {}", plan.units[0].goal, summary(&plan.units[0])))
    });
}

#[test]
fn the_worker_gets_the_text_word_for_word_without_front_matter() {
    let text = format!("{PLAIN}\n## Notes\nKeep *this* {{{{item}}}} <b>as is</b>.");
    let plan = Fixture::new()
        .markdown(format!("---\nattempts: 2\n---\n\n{text}\n"))
        .unwrap();
    assert_eq!(plan.units[0].text(), text);
}

/// Landed commits hold these hashes. If this test fails, the code is wrong.
#[test]
fn the_hash_is_pinned_and_ignores_line_endings_and_options() {
    let hash = |text: &str| {
        Fixture::new().markdown(text).unwrap().units[0]
            .hash
            .to_string()
    };
    assert_eq!(hash(PLAIN), "891f9ced1c8e8866");
    assert_eq!(
        hash(
            &format!("\u{feff}---\nworker: codex\ntimeout: 1h\n---\n\n{PLAIN}\n\n")
                .replace('\n', "\r\n")
        ),
        hash(PLAIN)
    );
    assert_ne!(hash(&format!("{PLAIN}\n## Notes\nMore.")), hash(PLAIN));

    let keys = "for_each = 'src/a.js'\noutputs = '{{item}}'\nnotes = 'More.'";
    let inline = |keys: &str| {
        Fixture::new().plan(&contract("c", keys)).units[0]
            .hash
            .to_string()
    };
    assert_eq!(inline(keys), "5a6ba0db53273aba");
    assert_eq!(
        inline(&format!("{keys}\nattempts = 9\nreviewer = 'human'")),
        inline(keys)
    );
}

#[test]
fn front_matter_is_obeyed_or_refused() {
    let cases = [
        (
            "---\nid: 007\nattempts: 5\ntimeout: 90s\nallow_no_change: true\ndepends_on:\n---",
            "007 5 90s true",
        ),
        (
            "\n---\n# a comment\nid: 'x'\nworker:\n  - codex\n---",
            "x 3 1800s false",
        ),
        ("+++\nid = 'x'\nattempts = 2\n+++", "x 2 1800s false"),
        ("---\n---", "c 3 1800s false"),
        (
            "---\nid: x\ndepend_on: [a]\n---",
            "error: contracts/c.md:3:1",
        ),
        (
            "---\ndepends-on: [a]\n---",
            "error: did you mean `depends_on`",
        ),
        ("---\n# 注\ndepends_on: [nosuch]\n---", "error: c.md:3:14"),
        ("---\nattempts: many\n---", "error: a whole number"),
        ("---\nfor_each: **/*.js\n---", "error: quote"),
        (
            "---\nfor_each:\n  - src/*.js\n  - !src/a.js\n---",
            "error: quote",
        ),
        ("---\nid: a\nid: b\n---", "error: twice"),
        ("---\noutputs: [src]\n---", "error: give it a heading"),
        (
            "---\ntitle: X\nlog:\n  - by: a\n    at: [1]\nmeta: {a: b}\nattempts: 2\ndependencies: []\n---",
            "c 2 1800s false",
        ),
        (
            "---\ndependencies: [a]\n---",
            "error: did you mean `depends_on`",
        ),
        ("---\nid: a", "error: never ends"),
        (
            "# Title\n---\ndepends_on: [a]\n---",
            "error: only in front matter",
        ),
    ];
    assert_cases(&cases, |matter| {
        let unit = Fixture::new()
            .markdown(format!("{matter}\n{PLAIN}"))?
            .units
            .remove(0);
        Ok(format!(
            "{} {} {:?} {}",
            unit.id, unit.attempts, unit.timeout, unit.allow_no_change
        ))
    });
}

#[test]
fn several_contracts_in_one_file_are_refused() {
    for second in [
        PLAIN,
        SHAPES[2],
        SHAPES[3],
        PLAIN.split_once("## Inputs").unwrap().1,
    ] {
        assert_refused(
            Fixture::new().markdown(format!("{PLAIN}\n# Next\n{second}")),
            "a second contract",
        );
    }
    assert_refused(
        Fixture::new().markdown(SHAPES[4].repeat(2)),
        "a second contract",
    );
}

#[test]
fn zones_under_a_second_heading_count_too() {
    let plan = Fixture::new()
        .markdown(format!(
            "{PLAIN}\n## Notes\n**Forbidden:** docs/\n### Forbidden files\n- Makefile"
        ))
        .unwrap();
    assert_eq!(zones(&plan.units[0]), "tests/**, docs/, Makefile");
}

#[test]
fn files_that_cannot_be_read_are_named() {
    let utf16: Vec<u8> = PLAIN.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_refused(Fixture::new().markdown(utf16), "save it as UTF-8");
    assert_refused(
        Fixture::new().markdown(PLAIN.repeat(2000)),
        "ceiling of 256",
    );
    assert_refused(
        Fixture::new().markdown("a\n".repeat(5001)),
        "ceiling of 5000 lines",
    );
    assert_refused(
        Fixture::new().markdown(PLAIN.replace("tests/**", &"(".repeat(10_001))),
        "ceiling of 10000 bytes",
    );
    assert_refused(
        Fixture::new().markdown(format!("<!-- oops\n{PLAIN}")),
        "never ends",
    );
    assert_refused(Fixture::new().markdown(""), "has no Goal");
    assert_refused(
        Fixture::new().load("contracts = 'nowhere/*.md'"),
        "found no contract",
    );
}

#[test]
fn plan_order_is_inline_first_then_files_as_a_person_sorts_them() {
    let fixture = Fixture::new();
    for name in ["10-c.md", "2 b.md", "README.md", ".#lock.md", "deeper/d.md"] {
        fixture.write(
            &format!("contracts/{name}"),
            if name == "README.md" {
                "# About"
            } else {
                PLAIN
            },
        );
    }
    fixture.write(
        "contracts/TEMPLATE.md",
        include_str!("../../../contracts/TEMPLATE.md"),
    );
    let plan = fixture.plan(&format!(
        "contracts = ['./contracts/', 'contracts/**/*.md']\n{}",
        contract("z", "")
    ));
    assert_eq!(
        joined(plan.units.iter().map(|unit| &unit.id)),
        "z, 2-b, 10-c, d"
    );
}

#[test]
fn the_template_is_empty_until_filled_in() {
    let error = Fixture::new()
        .markdown(include_str!("../../../contracts/TEMPLATE.md"))
        .unwrap_err();
    assert_eq!(error.matches("is empty").count(), 5, "{error}");
}

#[test]
fn what_might_be_misread_gets_a_warning() {
    let warning = |from: &str, to: &str| {
        Fixture::new()
            .markdown(PLAIN.replace(from, to))
            .unwrap()
            .warnings
            .join("\n")
    };
    assert_eq!(warning("x", "x"), "");
    assert!(warning("the helper", "`README.md`").contains("not an Output"));
    assert!(warning("now calls the helper", "keep the exports").contains("whatever its note says"));
    assert!(warning("passes", "\n- It is clean under `make lint` too").contains("will not be run"));
    assert!(warning("passes", "\n- `timeout` is raised").contains("will not be run"));
    assert!(warning("passes", "\n- cargo test passes").contains("will not be run"));
    assert!(warning("passes", "\n## Finally\n```sh\n./run\n```").contains("will not be run"));
    assert_eq!(warning("passes", "\n## Notes\n```sh\n./run\n```"), "");
    assert!(
        warning(
            "helper)",
            "helper)\n- src/\n## Notes\nNever edit `src/gen/`."
        )
        .contains("may change")
    );
    assert!(warning("helper)", "helper)\n- src/\n- Some tests").contains("allows no file"));
    assert!(warning("helper)", "helper)\n- retry.ts").contains("did you mean `api/retry.ts`"));
    assert!(warning("yarn tsc", "./check.sh").contains("`check.sh` does not exist"));
    assert_eq!(warning("yarn tsc", "api/upload.ts --check"), "");
    assert!(warning("tests/**", "unit/**").contains("did you mean `tests/unit/**`"));
    assert_eq!(
        warning("## Goal", "---\nb: 1\na: 2\n---\n## Goal")
            .matches("`a`, `b`")
            .count(),
        1
    );
    assert_eq!(
        warning(
            "helper)",
            "helper)\n- ./retry.ts\n- new.ts\n- `NEWS`\n- Dockerfile"
        ),
        ""
    );
    assert!(warning("tests/**", "The signatures in `api/upload.ts`").contains("only the reviewer"));
    assert!(warning("## Inputs", "**Depends on:** other\n## Inputs").contains("order nothing"));
    assert!(warning("api/retry.ts", "lib/*.ts").contains("matches nothing"));
}

#[test]
fn a_likely_slip_for_a_placeholder_gets_a_warning() {
    let warnings = |word: &str| {
        let text = PLAIN.replace("yarn tsc", &format!("lint {{{{{word}}}}}"));
        Fixture::new()
            .markdown(format!("---\nfor_each: src/a.js\n---\n{text}"))
            .unwrap()
            .warnings
            .join("\n")
    };
    for slip in [
        "file",
        "path",
        "filename",
        "file_path",
        "ITEM",
        "itme",
        "dirname",
    ] {
        assert!(
            warnings(slip).contains(&format!("{{{{{slip}}}}} stays as it is")),
            "{slip}"
        );
    }
    for text in ["item", " name ", "end", "title", ".Id"] {
        assert_eq!(warnings(text), "");
    }
}
