//! `fanout verify`, as CI uses it.

use crate::world::{World, unit};

fn merged() -> World {
    let world = World::with(&[("src/x.js", "var x\n"), ("src/y.js", "var y\n")]);
    let convert = unit("convert")
        .key("for_each = 'src/*.js'")
        .inputs(&["{{item}}"])
        .outputs(&["{{item}}", "{{dir}}/{{stem}}.ts"])
        .accept(&["test -e {{dir}}/{{stem}}.ts", "echo >> $OUT/shared-command"])
        .work(r#"mv "$FANOUT_ITEM" "${FANOUT_ITEM%.js}.ts""#);
    world.plan("checks = 'test -e README.md'", &[unit("a"), convert]);
    world.sh("git add -f plan.toml; git commit -qm plan");
    world.fanout("run").exits(0);
    world
}

/// Makes a clone with `options` the world's repository. It has no journal, and no agent would run.
fn move_to_clone(world: &mut World, options: &str) {
    world.sh(&format!("rm -f $OUT/agent.sh $OUT/shared-command; rm -rf ../clone; git clone -q {options} file://$PWD ../clone"));
    world.repo = world.root.join("clone");
}

#[test]
fn a_clone_verifies_from_git_alone_and_runs_each_command_once() {
    let mut world = merged();
    move_to_clone(&mut world, "-b fanout/plan");
    world
        .fanout("verify --junit ../out.xml")
        .exits(0)
        .says("Everything holds: 3 units, 5 commands run, 3 commits audited");
    assert_eq!(world.read(world.out.join("shared-command")).len(), 1);
    assert_eq!(world.read("../out.xml").matches("<testcase ").count(), 4);
    assert_eq!(
        world.sh("git status --porcelain; ls $HOME/.local/state/fanout/repos/clone-*/temp"),
        ""
    );
    assert_eq!(world.fanout("verify --json").exits(0).json()["holds"], true);
}

#[test]
fn it_takes_the_target_or_else_head_and_says_which() {
    let world = merged();
    world
        .fanout("verify")
        .exits(0)
        .says("Verifying fanout/plan");
    world.fanout("verify --rev main --merged-only").exits(1);
    world.sh("git merge -q --no-ff -m merge fanout/plan");
    world
        .fanout("verify")
        .exits(0)
        .says("Verifying HEAD")
        .says("3 commits audited");
    world
        .fanout("verify --rev nowhere")
        .exits(2)
        .says("no commit here");
}

#[test]
fn it_names_the_first_commit_that_broke_a_contract() {
    let world = merged();
    world.sh("git switch -q fanout/plan; later() { for i in 1 2 3; do git commit -q --allow-empty -m fine; done; }; later
        git switch -qc side; echo gone > a.txt; git commit -qam 'The culprit'; later
        git switch -q fanout/plan; later; git merge -q --no-edit side; later");
    world
        .fanout("verify")
        .exits(1)
        .says("FAILED a")
        .says(": The culprit");
}

#[test]
fn a_commit_that_goes_beyond_its_contract_fails() {
    let world = merged();
    world.sh(
        "git switch -q fanout/plan; echo smuggled >> README.md; git commit -qa --amend --no-edit",
    );
    world
        .fanout("verify")
        .exits(1)
        .says("README.md is outside Outputs");
}

#[test]
fn a_squash_that_kept_a_unit_s_message_fails_with_a_mend_that_works() {
    let world = World::new();
    world.plan("", &[unit("a")]);
    world.fanout("run").exits(0);
    world.sh("git merge -q --squash fanout/plan; echo x > CHANGELOG; git add -A; git commit -qC fanout/plan; git branch -qD fanout/plan");
    let failure = world
        .fanout("verify")
        .exits(1)
        .says("a squash merge that kept the unit's message")
        .stdout;
    world.sh(failure
        .lines()
        .find_map(|line| line.split_once("anew: "))
        .unwrap()
        .1);
    world.fanout("verify").exits(0);
}

#[test]
fn a_contract_edited_since_is_reported() {
    let world = merged();
    world.write(
        "plan.toml",
        world
            .read("plan.toml")
            .replace("grep -q a a.txt", "test -e a.txt"),
    );
    world
        .fanout("verify")
        .exits(0)
        .says("the contract's text has changed since it merged: a");
}

#[test]
fn without_the_history_a_for_each_needs_the_lock() {
    let mut world = merged();
    let origin = world.repo.clone();
    world.sh("git merge -q --squash fanout/plan; git commit -qm 'The migration'");
    for branch in ["main", "fanout/plan"] {
        world.repo = origin.clone();
        move_to_clone(&mut world, &format!("--depth 1 -b {branch}"));
        world.fanout("verify").exits(1).says("check --lock");
    }

    world.repo = origin;
    world.fanout("check --lock").exits(0);
    world.sh("git add -A; git commit -qm lock");
    move_to_clone(&mut world, "--depth 1");
    world
        .fanout("verify")
        .exits(0)
        .says("3 units")
        .says("could not audit");
    world.sh("git rm -q src/y.ts; git commit -qm lost");
    world
        .fanout("verify")
        .exits(1)
        .says("FAILED convert:src/y.js");
}

#[test]
fn checking_nothing_is_never_a_pass() {
    let world = World::new();
    world.plan("", &[unit("a"), unit("b")]);
    world
        .fanout("verify --merged-only")
        .exits(1)
        .says("nothing merged to verify");
    world.fanout("run --only a").exits(0);
    world
        .fanout("verify")
        .exits(1)
        .says("FAILED b")
        .says("--merged-only");
    world
        .fanout("verify --merged-only")
        .exits(0)
        .says("1 unit,");
}

#[test]
fn commands_run_side_by_side() {
    let world = World::new();
    let meets = |id, other| {
        unit(id).accept(&[&format!(
            "touch $OUT/{id}; until [ -e $OUT/{other} ]; do sleep 0.02; done"
        )])
    };
    world.plan("", &[meets("a", "b"), meets("b", "a")]);
    world.fanout("verify").exits(0);
}

#[test]
fn under_actions_output_is_annotated_and_stays_text() {
    let mut world = World::new();
    world.plan(
        "",
        &[unit("a").accept(&[r"printf '::add-mask::x\n100%%\n<b>\033[31m```\n'; false"])],
    );
    world.set_env("GITHUB_ACTIONS", "true");
    world.set_env("GITHUB_STEP_SUMMARY", world.root.join("summary.md"));
    let printed = world
        .fanout("verify --junit ../out.xml")
        .exits(1)
        .says("::error title=a::")
        .says("%0A100%25%0A")
        .stdout;
    assert!(
        printed.starts_with("::stop-commands::")
            && !printed.contains("\n::add-mask")
            && !printed.contains('\u{1b}')
    );
    assert!(world.read("../summary.md").contains("````"));
    assert!(world.read("../out.xml").contains("&lt;b&gt;"));
}

#[test]
fn a_commit_with_nothing_merged_is_not_taken_for_a_shallow_clone() {
    merged()
        .fanout("verify --rev main")
        .exits(1)
        .says("nothing is merged yet")
        .never_says("fetch");
}

#[test]
fn on_another_branch_than_the_base_it_verifies_that_branch() {
    let world = World::new();
    world.plan("", &[unit("a"), unit("b")]);
    world.fanout("run").exits(0);
    world.sh("git switch -qc review fanout/plan~");
    world.fanout("verify").exits(1).says("Verifying HEAD");
    world.sh("git switch -q main; git clone -q --depth 1 -b review file://$PWD ../shallow; cp plan.toml ../shallow");
    world
        .fanout("verify")
        .exits(0)
        .says("Verifying fanout/plan");
    world
        .fanout("-C ../shallow verify")
        .exits(1)
        .says("this clone is shallow");
}

#[test]
fn the_step_summary_stays_within_what_github_takes() {
    let mut world = World::new();
    let summary = world.root.join("summary.md");
    world.set_env("GITHUB_STEP_SUMMARY", &summary);
    let noisy = |number| {
        let commands: Vec<_> = (0..4)
            .map(|step| format!("seq {number}{step} 90000; test -e missing"))
            .collect();
        unit(&format!("u{number}")).accept(&commands.iter().map(String::as_str).collect::<Vec<_>>())
    };
    world.plan("", &(0..32).map(noisy).collect::<Vec<_>>());
    world.fanout("verify").exits(1);
    assert!((100_000..300_000).contains(&world.read(summary).len()));
}
