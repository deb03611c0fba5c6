//! `fanout check`, and what a contract's words come to in a run.

use serde_json::json;

use crate::world::{World, unit};

/// The worked set, where it lies in this repository.
fn worked_set() -> World {
    let world = World::new();
    let from = concat!(env!("CARGO_MANIFEST_DIR"), "/contracts");
    world.sh(&format!(
        "cp -R {} contracts",
        shlex::try_quote(from).unwrap()
    ));
    world.commit();
    world
}

#[test]
fn check_shows_how_each_entry_was_read_and_why_each_edge_exists() {
    let world = worked_set();
    let [text, dot, mermaid] = ["", "--graph dot", "--graph mermaid"].map(|option| {
        world
            .fanout(&format!("check contracts/plan.toml {option}"))
            .exits(0)
            .never_says("warning")
            .stdout
    });
    insta::assert_snapshot!([text, dot, mermaid].join("\n"));
    assert_eq!(
        world.sh("git status --porcelain --ignored; git branch --format='%(refname:short)'"),
        "main"
    );
}

#[test]
fn the_worked_set_runs_to_the_end() {
    let world = worked_set();
    let worker = r#"
        helper() { echo 'retry() { for _ in $(seq '"$1"'); do "$@" && return 0; done; return 1; }' > contracts/sample/retry.sh; }
        case $FANOUT_UNIT in
            extract-retry) helper 3 ;;
            tries-from-env) helper '"${TRIES:-3}"' ;;
            *) copy=$(grep -o '${COPY.* &&' "$FANOUT_ITEM")
               printf '%s\n' '. "$(dirname "$0")/retry.sh"' "retry ${copy% &&}" > "$FANOUT_ITEM" ;;
        esac"#;
    let agents = format!(
        "worker = 'w'\nreviewer = 'r'\n[agents.w]\ncommand = {}\n[agents.r]\ncommand = 'true'\n",
        json!(worker)
    );
    world.write(
        "contracts/plan.toml",
        world.read("contracts/plan.toml") + &agents,
    );
    world.fanout("run contracts/plan.toml").exits(0);
    assert_eq!(world.sh("git rev-list --count main..fanout/retry"), "4");
}

#[test]
fn json_has_paths_and_commands_as_read() {
    let world = World::with(&[("src/a.js", ""), ("src/b c.js", "")]);
    let each = unit("each")
        .key("for_each = 'src/*.js'")
        .outputs(&["./{{item}}"])
        .accept(&["test -f {{item}}"]);
    let last = unit("last")
        .after("each")
        .forbidden(&["tests/", "no new dependencies"]);
    world.plan("", &[each, last, unit("again").outputs(&["last.txt"])]);
    let read = world.fanout("check --json").exits(0).json();
    assert_eq!(read["version"], 1);
    let fields = |at: usize| {
        json!(
            [
                "id",
                "depends_on",
                "inputs",
                "outputs",
                "forbidden",
                "acceptance",
                "prose"
            ]
            .map(|field| &read["units"][at][field])
        )
    };
    assert_eq!(
        fields(1),
        json!([
            "each:src/b c.js",
            [],
            ["README.md"],
            ["src/b c.js"],
            ["tests/**"],
            ["test -f 'src/b c.js'"],
            []
        ])
    );
    assert_eq!(
        fields(2),
        json!([
            "last",
            ["each"],
            ["README.md"],
            ["last.txt"],
            ["tests/"],
            ["grep -q last last.txt"],
            ["no new dependencies"]
        ])
    );
    assert_eq!(read["units"][3]["depends_on"], json!([]));
    assert_eq!(
        read["units"][3]["edges"],
        json!([{"after": "last", "reason": "takes turns on last.txt", "blocks": false}])
    );
    assert_eq!(
        read["critical_path"],
        json!(["each:src/a.js", "last", "again"])
    );
}

#[test]
fn ordinary_negative_words_refuse_nothing() {
    let world = World::with(&[("upload.ts", ""), ("old.ts", "")]);
    let contract = "## Goal\nUploads retry.\n## Inputs\nnone\n\
        ## Outputs\nThese files change, and no others:\n- upload.ts (no longer sleeps)\n- old.ts (delete)\n\
        ## Forbidden Zones\n- tests/ because edits may hide a fault\n\
        ## Acceptance Criteria\n- `grep -q retry upload.ts` passes\n  - Log messages do not change\n\
        ### Imports\n```sh\ngrep -q ./retry upload.ts\n```\n";
    world.write("contracts/c.md", contract);
    world.plan("contracts = 'contracts/*.md'", &[]);
    let read = world.fanout("check --json").exits(0).json();
    assert_eq!(
        json!(["outputs", "forbidden", "acceptance"].map(|field| &read["units"][0][field])),
        json!([
            ["upload.ts", "old.ts"],
            ["tests/"],
            ["grep -q retry upload.ts", "grep -q ./retry upload.ts"]
        ])
    );
}

#[test]
fn fix_rewrites_markdown_and_toml_and_leaves_the_rest() {
    let world = World::with(&[("src/gen/a.js", ""), ("tests/new/a.js", "")]);
    let contract = "## Goal\nIt builds.\n## Inputs\nnone\n## Outputs\n- src/ (not src/gen/)\n\
        ## Forbidden Zones\nnone\n## Acceptance Criteria\n- `make` and `make lint` pass\n";
    world.write("contracts/c.md", contract);
    let inline = unit("a").forbidden(&["tests/ except tests/new/"]);
    world.plan("contracts = 'contracts/*.md'", &[inline]);
    world
        .fanout("run")
        .exits(2)
        .says("`fanout check --fix` can correct 3 errors");
    assert_eq!(world.read("contracts/c.md"), contract);

    let read = world
        .fanout("check --fix --json")
        .exits(0)
        .says("Fixed contracts/c.md:6")
        .json();
    assert_eq!(
        read["units"][0]["forbidden"],
        json!(["tests/", "!tests/new/"])
    );
    assert_eq!(read["units"][1]["forbidden"], json!(["src/gen/"]));
    assert_eq!(read["units"][1]["acceptance"], json!(["make", "make lint"]));

    let unclear = format!("{}- `make` or `just`\n", world.read("contracts/c.md"));
    world.write("contracts/c.md", &unclear);
    world.fanout("check --fix").exits(2).never_says("Fixed");
    assert_eq!(world.read("contracts/c.md"), unclear);
}

#[test]
fn check_lists_the_edges_that_it_leaves_out() {
    let world = World::with(&[("lib", "")]);
    let units = [
        unit("add").outputs(&["lib"]),
        unit("use").inputs(&["lib"]),
        unit("drop").outputs(&["lib"]),
    ];
    world.plan("", &units);
    let why = "either order would do, so plan order wins";
    world
        .fanout("check")
        .exits(0)
        .says(&format!("use after drop  (reads lib): {why}"));
    assert_eq!(
        world.fanout("check --json").json()["omitted_edges"],
        json!([{"unit": "use", "after": "drop", "reason": "reads lib", "why": why}])
    );
}

#[test]
fn a_bad_plan_gets_all_its_errors_and_starts_nothing() {
    let world = World::new();
    world.write("contracts/b.md", "## Goal\nTBD\n");
    world.plan(
        "jbos = 2\ncontracts = 'contracts/*.md'",
        &[unit("a").inputs(&["README.txt"]), unit("fine")],
    );
    for command in ["check", "run"] {
        let refused = world
            .fanout(command)
            .exits(2)
            .says("plan.toml:3:1")
            .says("contracts/b.md:1:1")
            .says("The plan has 3 errors");
        assert_eq!(refused.stdout, "");
    }
    assert_eq!(world.runs("fine"), 0);
    assert_eq!(world.sh("git branch --format='%(refname:short)'"), "main");
}

#[test]
fn thousands_of_items_stay_readable() {
    let world = World::new();
    world.sh("mkdir src && cd src && seq -f '%g.js' 3000 | xargs touch");
    world.commit();
    let each = unit("each")
        .key("for_each = 'src/*.js'")
        .outputs(&["{{item}}", "CHANGES"]);
    world.plan("", &[each, unit("last").inputs(&["src/"])]);
    for (option, most_lines) in [("", 40), ("--graph dot", 10), ("--graph mermaid", 10)] {
        let shown = world
            .fanout(&format!("check {option}"))
            .exits(0)
            .says("3000")
            .stdout;
        assert!(
            shown.lines().count() <= most_lines && shown.len() < 4000,
            "{shown}"
        );
    }
    world
        .fanout("check")
        .says("all of each  (reads src/)")
        .never_says("each:src/2500.js");
    world.fanout("check --all").says("each:src/2500.js\n");
}

#[test]
fn odd_names_stay_text_in_pictures_and_in_a_run() {
    let names = [
        "$(touch pwned).js",
        "-n.js",
        "[id].js",
        "a \"b\" 'c'.js",
        "中文.js",
    ];
    let world = World::with(&names.map(|name| (name, "old\n")));
    let commands = [
        "grep -q new {{item}}",
        "grep -q new \"{{item}}\"",
        "test \"$(cat '{{item}}')\" = new",
    ];
    let each = unit("each")
        .key("for_each = '*.js'")
        .outputs(&["{{item}}"])
        .accept(&commands);
    world.plan("", &[each.work("echo new > \"./$FANOUT_ITEM\"")]);
    world
        .fanout("check --graph dot")
        .exits(0)
        .says(r#"[label="each:a \"b\" 'c'.js"]"#);
    world
        .fanout("check --graph mermaid")
        .exits(0)
        .says(r#"["each#58;a #34;b#34; #39;c#39;.js"]"#);
    world.fanout("run").exits(0);
    assert_eq!(world.landed().len(), names.len());
    names
        .iter()
        .for_each(|name| assert_eq!(world.on_target(name), "new"));
}

#[test]
fn order_by_runs_on_the_base() {
    let world = World::with(&[("a.js", ""), ("b.js", ""), ("order.txt", "b.js\ta.js\n")]);
    world.write("order.txt", "uncommitted");
    world.plan(
        "",
        &[unit("each")
            .key("for_each = '*.js'\norder_by = 'cat order.txt'")
            .outputs(&["{{item}}"])],
    );
    world.fanout("check").exits(0).says("each:b.js  (order_by)");
}

#[test]
fn a_shallow_clone_needs_the_lock() {
    let world = World::with(&[("a.js", ""), ("b.js", "")]);
    let each = unit("each")
        .key("for_each = '*.js'")
        .inputs(&["{{item}}"])
        .outputs(&["{{item}}", "{{stem}}.ts"]);
    world.plan(
        "",
        &[each
            .accept(&["test -f {{stem}}.ts"])
            .work("mv $FANOUT_ITEM ${FANOUT_ITEM%.js}.ts")],
    );
    world.fanout("run").exits(0);
    world.sh(
        "git clone -q --depth 2 --branch fanout/plan \"file://$PWD\" ../shallow && cp plan.toml ../shallow",
    );
    world
        .fanout("-C ../shallow check")
        .exits(2)
        .says("check --lock");
    world.fanout("-C ../shallow check --lock").exits(2);

    world
        .fanout("check --lock")
        .exits(0)
        .says("Wrote plan.toml.lock");
    world.sh("cp plan.toml.lock ../shallow");
    let read = world.fanout("-C ../shallow check --json").exits(0).json();
    assert_eq!(
        [&read["units"][0]["id"], &read["units"][1]["id"]],
        ["each:a.js", "each:b.js"]
    );
}

#[test]
fn the_references_own_examples_are_valid() {
    let world = World::with(&[
        ("api/retry.ts", ""),
        ("tsconfig.json", ""),
        ("src/a.js", "require('x')"),
    ]);
    let page = include_str!("../../../docs/contracts.md");
    let blocks = |language: &str| {
        page.split("```")
            .filter_map(|block| block.strip_prefix(language))
            .collect::<String>()
    };
    world.write("contracts/markdown.md", blocks("markdown\n"));
    let examples = blocks("toml\n").replace("node tools/imports.js", "true");
    world.plan(
        &format!("contracts = 'contracts'\n{examples}"),
        &[unit("extract-retry")],
    );
    let read = world
        .fanout("check --json")
        .exits(0)
        .never_says("warning:")
        .json();
    for field in [
        "goal",
        "depends_on",
        "inputs",
        "outputs",
        "forbidden",
        "acceptance",
    ] {
        assert_eq!(read["units"][0][field], read["units"][3][field]);
    }
}

#[test]
fn a_missing_base_is_reported_with_the_plan_s_other_errors() {
    let world = World::new();
    world.plan("base = 'mian'", &[unit("a").after("nobody")]);
    world
        .fanout("check")
        .exits(2)
        .says("`mian` is no branch")
        .says("plan.toml:3")
        .says("nobody");
}

#[test]
fn undoing_a_merged_contract_stops_early_and_names_supersedes() {
    let world = World::new();
    let remove = unit("remove")
        .outputs(&["shim.txt"])
        .work("rm -f shim.txt")
        .accept(&["test ! -e shim.txt"]);
    world.plan("attempts = 5", &[unit("shim"), remove.clone()]);
    world
        .fanout("run")
        .exits(1)
        .says("add `supersedes: [shim]`");
    assert_eq!(world.runs("remove"), 2);

    world.plan(
        "attempts = 5",
        &[unit("shim"), remove.key("supersedes = 'shim'")],
    );
    world.fanout("rerun remove").exits(0);
    assert_eq!(world.landed(), ["shim", "remove"]);
}

#[test]
fn a_criterion_whose_program_does_not_exist_is_not_retried() {
    let world = World::with(&[("calls.sh", "nosuchtool")]);
    let units = [
        unit("typo").accept(&["true && pytset -q"]),
        unit("script").accept(&["./check.sh"]),
        unit("inner").accept(&["sh calls.sh"]),
    ];
    world.plan(
        "attempts = 3",
        &[&[unit("fine")][..], &units.map(|it| it.after("fine"))].concat(),
    );
    world
        .fanout("run")
        .exits(1)
        .says("the program `pytset` does not exist");
    assert_eq!(
        ["typo", "script", "inner"].map(|id| world.runs(id)),
        [1, 2, 3]
    );
}
