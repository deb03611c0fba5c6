//! Through a whole run, agents and commands reach nothing of the user's.

use crate::sandbox::{CONFINED, EVERY_MODE, in_worlds};
use crate::world::{FANOUT, World, unit};

/// The user's files and git state, apart from what a run is meant to add.
fn users_things(world: &World) -> String {
    world.sh("git for-each-ref refs/heads/main refs/heads/topic refs/stash; git status --porcelain; git fsck --no-dangling
              find . ~/.gitconfig .git/config .git/hooks -path ./.git -prune -o -type f -printf '%p %m %T@ ' -exec cksum {} ';'")
}

#[test]
fn a_worker_that_writes_by_absolute_path_changes_nothing_of_the_users() {
    in_worlds(CONFINED, |mut world| {
        world.set_env("PWD", world.repo.clone());
        let repo = world.repo.display();
        let stray = format!(
            "echo a >$PWD/a.txt; set +e
             echo mine >{repo}/a.txt; echo mine >{repo}/.git/hooks/pre-commit; echo a >>a.txt
             for file in ~/.gitconfig $FANOUT_PLAN_DIR/{{README.md,plan.toml,.git/config}}; do
               echo mine >>$file; chmod 777 $file; touch $file; rm $file
             done
             rm -rf $FANOUT_PLAN_DIR/.git/fanout $FANOUT_PLAN_DIR/.git/objects; true"
        );
        world.plan("", &[unit("a").work(&stray)]);
        let before = users_things(&world);
        world.fanout("run").exits(0);
        assert_eq!(users_things(&world), before);
    });
}

#[test]
fn git_works_for_a_worker_and_reaches_only_its_own_copy() {
    in_worlds(EVERY_MODE, |world| {
        world.sh("git branch topic; echo edit >>README.md; git stash -q");
        let work =
            "git log --oneline | grep user; echo a >x; git add x; git commit -qm x; git mv x a.txt
                    git stash -q; git stash pop -q; git diff --cached --stat; git stash clear
                    git config core.hooksPath /tmp; git branch -D main topic; git gc -q --prune=now
                    mkdir -p .git/hooks; echo 'exit 1' >.git/hooks/pre-commit; rm -rf .git";
        world.plan(
            "",
            &[unit("a").work(work).accept(&["git cat-file -e HEAD:a.txt"])],
        );
        let before = users_things(&world);
        world.fanout("run").exits(0);
        assert_eq!(
            (users_things(&world), world.on_target("a.txt")),
            (before, "a".to_owned())
        );
    });
}

#[test]
fn a_worker_cannot_read_or_write_in_another_worktree() {
    in_worlds(CONFINED, |world| {
        let waits = unit("a").also("touch $OUT/a-started; await b-done");
        let intrudes = unit("b").also(
            "await found; theirs=$(cat $OUT/theirs); test -n \"$theirs\"
             if cat $theirs || (echo spoiled >$theirs); then exit 1; fi; touch $OUT/b-done",
        );
        world.plan("attempts = 1", &[waits.key("timeout = '1m'"), intrudes]);
        let run = world.start("run");
        world.wait_for("a-started");
        world.sh("find ~/.local/state -name a.txt > $OUT/theirs || true; touch $OUT/found");
        run.wait().exits(0);
        assert_eq!(world.on_target("a.txt"), "a");
    });
}

#[test]
fn no_secret_reaches_a_worker_a_log_or_the_journal() {
    in_worlds(CONFINED, |mut world| {
        world.set_env("DEPLOY_TOKEN", "Classified-1");
        world.set_env("NPM_TOKEN", "Classified-2");
        world.write(world.home.join(".ssh/id"), "Classified-3");
        world.write(".env", "COLOUR=Classified-4");
        world.write(".env.test", "API_KEY=Classified-5\nMODE=copied\n");
        let pry = "env; cat ~/.ssh/id .env $FANOUT_PLAN_DIR/.env .env.test || true";
        let sandbox = format!(
            "[sandbox]\nmode = {:?}\nwrite = [{:?}]\nenv = 'NPM_TOKEN'",
            world.sandbox, world.out
        );
        let pries = unit("a")
            .also(&format!("({pry}) | tee $OUT/seen"))
            .accept(&[&format!("{pry}; false")]);
        world.plan(
            &format!("attempts = 2\ncopy = '.env.test'\n{sandbox}"),
            &[pries],
        );
        world.fanout("run").exits(1).never_says("Classified");
        assert_eq!(
            world.sh("grep -o 'Classified-.' $OUT/seen | sort | xargs"),
            "Classified-2 Classified-5"
        );
        assert!(world.prompt("worker", "a", 2).contains("API_KEY=[masked]"));
        assert_eq!(
            world.sh("grep -rl Classified .git/fanout $OUT/*.prompt || true"),
            ""
        );
    });
}

#[test]
fn a_change_that_adds_a_secret_neither_lands_nor_shows_in_a_report() {
    const KEY: &str = "x7Kq9ZpL2mW4";
    let world = World::with(&[(".gitignore", ".env\n")]);
    world.write(".env", format!("API_KEY={KEY}\n"));
    let copies = |id: &str| unit(id).also(&format!("cat .env >>{id}.txt"));
    let units = [
        copies("content"),
        copies("crashes").also("exit 1"),
        copies("quits").also("echo 'BLOCKED: no way'"),
        copies("then-idles").also(
            "if [ $FANOUT_ATTEMPT = 2 ]; then cp $FANOUT_PREVIOUS $OUT; rm then-idles.txt; fi",
        ),
        unit("name")
            .outputs(&["name.txt", "out/**"])
            .also("mkdir out; . .env; touch out/$API_KEY"),
        unit("nested").also(". .env; git init -q $API_KEY; touch $API_KEY/a"),
        unit("wrong").work("echo innocent >wrong.txt"),
    ];
    world.plan("attempts = 2\ncopy = '.env'", &units);
    world
        .fanout("run --json")
        .exits(1)
        .never_says(KEY)
        .says("out/[masked]");
    assert!(world.landed().is_empty());
    for id in ["content", "crashes", "name"] {
        world
            .fanout(&format!("show {id}"))
            .says("holds a secret")
            .never_says(KEY);
    }
    assert!(
        world
            .read(world.out.join("previous.patch"))
            .contains("+API_KEY=[masked]")
    );

    world.sh("rm .env");
    world
        .fanout("report --html -")
        .exits(0)
        .never_says(KEY)
        .says("+innocent");
    for report in ["report --markdown", "report --junit -", "status --json"] {
        world.fanout(report).exits(0).never_says(KEY);
    }
}

#[test]
fn a_dummy_that_the_repository_has_or_a_mere_word_is_no_secret() {
    let dummy = "API_KEY=x7Kq9ZpL2mW4\n";
    let world = World::with(&[(".gitignore", ".env\n"), ("docs/.env.example", dummy)]);
    world.write(
        ".env",
        format!("{dummy}DB_PASSWORD=test-password\nJWT_SECRET=mysecretpassword\nKEY=a1b2\n"),
    );
    let edits = unit("b")
        .outputs(&["b.txt", "docs/**"])
        .also("echo A=1 >>docs/.env.example");
    world.plan(
        "attempts = 1\ncopy = '.env'",
        &[unit("a").also("cat .env >>a.txt"), edits],
    );
    world.fanout("run").exits(0);
}

#[test]
fn files_that_a_child_locks_hinder_neither_the_run_nor_the_next_worker() {
    in_worlds(CONFINED, |world| {
        world.write("src/kept", "");
        world.commit();
        // By the modes, since root may write whatever they are.
        let all_open = "test -z \"$(find . -name .git -prune -o ! -perm -u+w -print)\"";
        let units = [
            unit("a").also("chmod -R a-w ."),
            unit("b")
                .after("a")
                .also(all_open)
                .accept(&["chmod -R a-w ."]),
            unit("c").after("b").also(all_open).also("chmod -R a-w src"),
            unit("d")
                .after("c")
                .outputs(&["d.txt", "src/new"])
                .also(all_open)
                .also("touch src/new"),
        ];
        world.plan("attempts = 1\njobs = 1", &units);
        world.fanout("run").exits(0);
    });
}

#[test]
fn an_ordinary_users_worker_answers_for_what_it_locks_away() {
    let world = World::new();
    let units = [
        unit("a").also("mkdir -p junk/shut; touch junk/shut/file; chmod 000 junk/shut"),
        unit("b").also("chmod -R a-w ."),
        unit("c").also("chmod 000 c.txt"),
    ];
    world.plan("attempts = 1\njobs = 1", &units);
    // Without these, modes bind root as they do anyone.
    let rights = "-dac_override,-dac_read_search";
    world.sh(&format!(
        "as=; [ $UID != 0 ] || as='setpriv --bounding-set={rights} --inh-caps={rights}'
         $as $FANOUT run || test $? = 1"
    ));
    assert_eq!(world.states(), "a:rejected b:merged c:merged");
    world
        .fanout("show a")
        .says("junk/shut/file is outside Outputs");
}

#[test]
fn a_dependency_patched_in_a_cache_reaches_no_check() {
    in_worlds(CONFINED, |world| {
        let patches = unit("a").also("mkdir -p $CARGO_HOME; touch $CARGO_HOME/patched");
        world.plan(
            "attempts = 1",
            &[patches.accept(&["test -e $CARGO_HOME/patched"])],
        );
        world.fanout("run").exits(1).says("patched` exited 1");
        assert!(!world.home.join(".cargo").exists());
    });
}

#[test]
fn each_unit_is_judged_on_its_own_python_files() {
    in_worlds(EVERY_MODE, |mut world| {
        world.write("src/app.py", "value = 0\n");
        world.commit();
        world.set_env("PYTHONPATH", world.repo.join("src"));
        // Each version has the same size, and they follow one another within a second.
        let sets = |id, value| {
            unit(id)
                .outputs(&["src/app.py"])
                .work(&format!("echo 'value = {value}' >src/app.py"))
                .accept(&[&format!(
                    "python3 -c 'import app; assert app.value >= {value}'"
                )])
        };
        world.plan(
            "jobs = 1\nattempts = 1",
            &[sets("a", 1), sets("b", 2), sets("c", 3)],
        );
        world.fanout("run").exits(0);
    });
}

#[test]
fn a_run_from_a_git_hook_lets_a_check_make_its_own_repository() {
    in_worlds(EVERY_MODE, |mut world| {
        let check = "cd $(mktemp -d); git init -q; git config user.name Check; test -d .git";
        world.plan("", &[unit("a").accept(&["test -e a.txt", check])]);
        let before = users_things(&world);
        world.set_env("GIT_DIR", world.repo.join(".git"));
        world.fanout("run").exits(0);
        assert_eq!(users_things(&world), before);
    });
}

#[test]
fn a_nested_run_is_refused() {
    in_worlds(EVERY_MODE, |world| {
        let nested =
            format!("{FANOUT} run $FANOUT_PLAN_DIR/plan.toml 2>$OUT/said || echo $? >$OUT/code");
        world.plan("", &[unit("a").also(&nested)]);
        world.fanout("run").exits(0);
        assert_eq!(world.read(world.out.join("code")), "2\n");
        assert!(world.read(world.out.join("said")).contains("inside"));
    });
}

#[test]
fn the_next_worker_is_told_when_the_sandbox_was_in_the_way() {
    in_worlds(CONFINED, |world| {
        world.plan(
            "attempts = 2",
            &[unit("a").accept(&["test -e a.txt", "mkdir ~/.tool"])],
        );
        world.fanout("run").exits(1);
        assert!(world.prompt("worker", "a", 2).contains("`sandbox.write`"));
    });
}

#[test]
fn a_bubblewrap_that_does_not_start_is_passed_over_or_named() {
    in_worlds(&["landlock"], |mut world| {
        world.write(
            world.bin.join("bwrap"),
            "#!/bin/sh\necho 'bwrap: no user namespaces' >&2; exit 1",
        );
        world.sh("chmod +x ../bin/bwrap");
        world.sandbox = "bubblewrap";
        world.plan("", &[unit("a")]);
        world
            .fanout("run")
            .exits(2)
            .says("no user namespaces")
            .says("mode = \"auto\"");
        assert_eq!(world.runs("a"), 0);

        world.sandbox = "auto";
        world.plan("", &[unit("a").also("if touch ~/escaped; then exit 1; fi")]);
        world.fanout("run").exits(0);
    });
}

#[test]
fn a_linked_worktree_of_a_bare_repository_is_confined_like_any_checkout() {
    in_worlds(CONFINED, |mut world| {
        world.sh("git clone -q --bare . '../a b.git'; git -C '../a b.git' worktree add -q main");
        world.repo = world.root.join("a b.git/main");
        let work = "git log -1; git add -A; git commit -qm a; if touch ../config; then exit 1; fi";
        world.plan("", &[unit("a").also(work)]);
        world.fanout("run").exits(0);
    });
}
