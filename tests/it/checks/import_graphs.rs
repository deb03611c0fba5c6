//! The commands that the manual and the planner give for an import graph, with the real tools.

use crate::world::{World, unit};

const MADGE: &str = "npx --yes madge@8 --json --basedir . --extensions js,mjs,cjs,jsx,ts,tsx";
const RUFF: &str = "ruff analyze graph";

/// Each unit as `items < the units before it > its related paths`.
fn units(files: &[(&str, &str)], setup: &str, for_each: &str, command: &str) -> Vec<String> {
    let tools = std::env::var("FANOUT_TEST_TOOLS").expect("run this with `make test-toolchains`");
    let mut world = World::with(files);
    world.use_tools(&tools);
    let mut each = unit("each")
        .outputs(&["{{item}}"])
        .key(&format!("for_each = '{for_each}'"));
    for key in ["order_by", "related_by", "group_by"] {
        each = each.key(&format!("{key} = '{command}'"));
    }
    world.plan(setup, &[each]);
    let plan = world.fanout("check --json").exits(0).json();
    let describe = |unit: &serde_json::Value| {
        let [items, after, related] = ["items", "depends_on", "related"].map(|key| {
            serde_json::from_value::<Vec<String>>(unit[key].clone())
                .unwrap()
                .join(" ")
        });
        format!("{items} < {after} > {related}")
    };
    plan["units"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

#[test]
fn the_manual_and_the_planner_give_the_commands_that_are_tested() {
    let manual = include_str!("../../../docs/contracts.md");
    for text in [manual, include_str!("../../../src/agent/prompt/planner.md")] {
        assert!(text.contains(MADGE) && text.contains(RUFF));
    }
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn madge_reads_javascript_and_typescript() {
    let files = [
        (
            "src/a.ts",
            "import { b } from './b'\nimport leaf from './leaf.cjs'\n",
        ),
        (
            "src/b.tsx",
            "import type { A } from './a'\nexport const b = <p />\n",
        ),
        ("src/leaf.cjs", "require('node:fs')\nrequire('left-pad')\n"),
        ("src/main.js", "require('./leaf.cjs')\n"),
        ("test/leaf test.mjs", "import '../src/main.js'\n"),
    ];
    assert_eq!(
        units(&files, "", "src/*", &format!("{MADGE} src test")),
        [
            "src/a.ts src/b.tsx < each:src/leaf.cjs > ",
            "src/leaf.cjs <  > src/a.ts src/main.js",
            "src/main.js < each:src/leaf.cjs > test/leaf test.mjs",
        ]
    );
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn ruff_reads_python() {
    let files = [
        (".gitignore", ".venv\n"),
        ("src/app/__init__.py", ""),
        (
            "src/app/a.py",
            "from . import b\nfrom app.leaf import value\n",
        ),
        ("src/app/b.py", "def late():\n    import app.a\n"),
        ("src/app/leaf.py", "import os\nvalue = 1\n"),
        ("tests/test_b.py", "from app.b import late\n"),
    ];
    let setup = "setup = ['python3 -m venv .venv', '.venv/bin/pip install --quiet ruff']";
    assert_eq!(
        units(
            &files,
            setup,
            "src/app/[a-z]*.py",
            &format!(".venv/bin/{RUFF}")
        ),
        [
            "src/app/a.py src/app/b.py < each:src/app/leaf.py > tests/test_b.py",
            "src/app/leaf.py <  > src/app/a.py",
        ]
    );
}
