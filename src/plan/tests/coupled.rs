//! `related_by`, `group_by` and `codemod`.

use super::*;

const EACH: &str = "for_each = 'src/*.js'\noutputs = ['{{item}}', '{{dir}}/{{stem}}.ts']\n";

fn printing(text: &str) -> Fixture {
    let files = [
        "lib/old.js",
        "src/a.js",
        "src/b c.js",
        "src/d.js",
        "tests/[id].js",
    ];
    Fixture {
        printed: Ok(text.to_owned()),
        has_landed: false,
        ..Fixture::with_files(files)
    }
}

#[test]
fn groups_come_from_lines_and_from_cycles() {
    let cycle = r#"{"src/a.js": ["./src/d.js"], "src/d.js": ["src/a.js", "../outside.js"]}"#;
    let named_cycle = format!("{cycle}\nsrc/d.js\tcore\nsrc/b c.js\tcore\n");
    let cases = [
        ("", "e:src/a.js, e:src/b c.js, e:src/d.js"),
        (
            "\u{feff}src/d.js\tx \r\n\r\n./src/a.js\tx\r\nnone.js\ty\r\n",
            "e:x, e:src/b c.js",
        ),
        (
            "src/d.js\tsrc/a.js\nsrc/a.js\tsrc/a.js",
            "e:src/a.js, e:src/b c.js",
        ),
        (cycle, "e:cycle-src/a.js, e:src/b c.js"),
        (&named_cycle, "e:core"),
        ("{x}.js\ty\nsrc/a.js\tx", "e:x, e:src/b c.js, e:src/d.js"),
        (
            "src/a.js\tx\nsrc/a.js\ty",
            "error: puts `src/a.js` in both `x` and `y`",
        ),
        (
            "src/a.js\tsrc/d.js",
            "error: has the name of an item that is not in it",
        ),
        ("src/a.js x", "error: `group_by` printed \"src/a.js x\""),
        ("src/a.js\t", "error: lines of item<TAB>name"),
        (r#"{"src/a.js": 1}"#, "error: JSON that is no import graph"),
    ];
    assert_cases(&cases, |printed| {
        let plan = printing(printed).load(&contract("e", &format!("{EACH}group_by = 'x'")))?;
        Ok(joined(plan.units.iter().map(|unit| &unit.id)))
    });
}

#[test]
fn a_group_repeats_what_is_about_one_item() {
    let markdown = "---\nfor_each: src/*.js\ngroup_by: x\ncodemod: fix {{item}}\n---\n# Convert {{stem}}\n\
        ## Goal\n{{item}} is done.\n## Inputs\n- `{{dir}}/`\n## Outputs\n- `{{item}}`\n## Forbidden Zones\n- none\n\
        ## Acceptance Criteria\n- `test -s {{item}}`\n- `lint {{items}}`\n- `ls {{dir}}`\n";
    let plan = printing("src/a.js\tg\nsrc/b c.js\tg")
        .markdown(markdown)
        .unwrap();
    let group = &plan.units[0];
    assert_eq!(
        summary(group),
        "in: src/; out: src/a.js, src/b c.js; not: ; \
         run: test -s src/a.js, test -s 'src/b c.js', lint src/a.js 'src/b c.js', ls src"
    );
    assert_eq!(
        group.text(),
        "# Convert a, b c\n## Goal\nsrc/a.js is done.\nsrc/b c.js is done.\n## Inputs\n- `src/`\n\
         ## Outputs\n- `src/a.js`\n- `src/b c.js`\n## Forbidden Zones\n- none\n## Acceptance Criteria\n\
         - `test -s src/a.js`\n- `test -s 'src/b c.js'`\n- `lint src/a.js 'src/b c.js'`\n- `ls src`"
    );
    assert_eq!(
        group.codemod,
        Some(Shell::new("(\nfix src/a.js\n)\n(\nfix 'src/b c.js'\n)\n"))
    );
    assert_eq!(plan.units[1].acceptance[1].as_str(), "lint src/d.js");
}

#[test]
fn related_paths_are_literal_follow_renames_and_order_nothing() {
    let printed = "src/a.js\tsrc/d.js\nsrc/a.js\ttests/[id].js\nsrc/a.js\tlib/old.js\nsrc/a.js\t.\n\
                   src/a.js\t/etc\nsrc/b c.js\tsrc/d.js";
    let each = contract("e", &format!("{EACH}related_by = 'x'"));
    let moves = contract("m", "outputs = ['lib/old.js', 'lib/new.js']");
    let plan = printing(printed).plan(&(each + &moves));
    assert_eq!(
        joined(&plan.units[0].related),
        "lib/old.js, src/d.js, tests/[id].js, lib/new.js, src/d.ts"
    );
    assert!(!plan.allows(&plan.units[0], &RepoPath::new("tests/i.js")));
    assert!(!plan.allows(&plan.units[2], &RepoPath::new("src/a.js")));
    assert_eq!(plan.graph.edges().count(), 0);
}

#[test]
fn units_take_no_turns_on_what_their_contract_shares() {
    let edges = |keys: &str| {
        let keys =
            format!("for_each = 'src/*.js'\noutputs = ['{{{{item}}}}', 'lib/old.js']\n{keys}");
        printing("")
            .plan(&contract("e", &keys))
            .graph
            .edges()
            .count()
    };
    assert_eq!((edges(""), edges("shared = 'lib/'")), (2, 0));
}

#[test]
fn keys_that_cannot_work_are_refused() {
    let cases = [
        ("related_by = 'x'", "error: does nothing without `for_each`"),
        ("group_by = 'x'", "error: does nothing without `for_each`"),
        (
            "codemod = 'fix {{item}}'",
            "error: {{item}} is not filled in here",
        ),
        ("codemod = 'fix \"'", "error: not complete"),
        (
            "codemod = 'fix'\n[agents.codemod]\ncommand = 'x'",
            "error: an agent named `codemod`",
        ),
        (
            "context = 'RULES.md'",
            "error: the context file `RULES.md` does not exist",
        ),
    ];
    assert_cases(&cases, |keys| {
        printing("")
            .load(&(contract("e", "") + keys))
            .map(|_| String::new())
    });
}
