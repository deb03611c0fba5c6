//! Repositories as people really have them give the same result as a clean one, or one message that says why not.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::world::{World, have, skip, unit};

const FILES: &[(&str, &str)] = &[
    ("src/deep/x.txt", "x\n"),
    ("other/y.txt", "y\n"),
    ("lock", "1\n2\n3\n4\n5\n6\n7\n8\n"),
];

/// A plan that edits, adds, deletes, uses git, depends, and needs a content merge.
fn write_plan(world: &World) {
    let edits = |id, line| {
        unit(id).also(&format!(
            "sed -i.bak s/{line}/{id}/ lock; rm lock.bak; touch $OUT/{id}; await a; await b"
        ))
    };
    let third = unit("c")
        .after("a")
        .outputs(&["c.txt", "src/deep/x.txt", "other/y.txt"]);
    let work = "test -z \"$(git status --porcelain)\"; git log -1 > /dev/null; cat a.txt other/y.txt > c.txt; echo c >> c.txt
        echo more >> src/deep/x.txt; git rm -q other/y.txt; git add -A; git commit -qm mine";
    world.plan(
        "shared = 'lock'\nattempts = 1\nchecks = 'test -e src/deep/x.txt'",
        &[edits("a", 1), edits("b", 8), third.work(work)],
    );
}

#[track_caller]
fn assert_same_result(world: &World) {
    let state = "git for-each-ref refs/heads/main refs/stash; git config --local --list; git status --porcelain 2>&1 || true";
    write_plan(world);
    let before = world.sh(state);
    world.fanout("run").exits(0);
    assert_eq!(world.sh(state), before);
    assert_eq!(
        world.sh("git ls-tree -r --full-tree --name-only fanout/plan | grep txt | xargs"),
        "a.txt b.txt c.txt src/deep/x.txt"
    );
    assert_eq!(world.on_target("c.txt"), "a\ny\nc");
    assert_eq!(world.on_target("lock").replace('\n', ""), "a234567b");
    assert_eq!(world.on_target("src/deep/x.txt"), "x\nmore");
    world.fanout("verify").exits(0).says("3 commits audited");
    world.sh("git fsck --no-dangling");
}

fn after(script: &str) -> World {
    let world = World::with(FILES);
    world.sh(script);
    world
}

fn initialised_with(options: &str) -> Option<World> {
    let world = World::bare_ground();
    if world.sh(&format!(
        "git init -q {options} 2> /dev/null || echo cannot"
    )) == "cannot"
    {
        return None;
    }
    FILES
        .iter()
        .chain(&[("README.md", "")])
        .for_each(|(path, text)| world.write(path, text));
    world.commit();
    Some(world)
}

/// `script` makes `../there` from a repository with two commits.
fn elsewhere(script: &str) -> World {
    let mut world = after(&format!(
        "git commit -q --allow-empty -m second; git config uploadpack.allowFilter true; {script}"
    ));
    world.repo = world.root.join("there");
    world
}

#[test]
fn clean() {
    assert_same_result(&after(""));
}

#[test]
fn reftable() {
    match initialised_with("--ref-format=reftable") {
        Some(world) => assert_same_result(&world),
        // The run on the oldest git is an extra one, and that git cannot make such a repository.
        None if std::env::var_os("FANOUT_TEST_GIT").is_some() => {}
        None => skip("this git has no reftable"),
    }
}

#[test]
fn sha256() {
    assert_same_result(&initialised_with("--object-format=sha256").unwrap());
}

#[test]
fn shallow() {
    assert_same_result(&elsewhere("git clone -q --depth 1 file://$PWD ../there"));
}

#[test]
fn blobless_and_sparse() {
    assert_same_result(&elsewhere(
        "git clone -q --filter=blob:none --sparse file://$PWD ../there",
    ));
}

#[test]
fn borrowed_objects() {
    assert_same_result(&elsewhere("git clone -q --shared . ../there"));
}

#[test]
fn sparse_with_a_sparse_index() {
    assert_same_result(&after(
        "git sparse-checkout set --cone --sparse-index other",
    ));
}

#[test]
fn split_index_and_settings_that_hide_files() {
    let settings = "core.splitIndex=true status.showUntrackedFiles=no core.untrackedCache=true core.ignoreStat=true \
        core.trustCtime=false diff.noprefix=true color.ui=always log.showSignature=true index.version=4";
    assert_same_result(&after(&format!(
        "for s in {settings}; do git config ${{s%=*}} ${{s#*=}}; done; git update-index --split-index"
    )));
}

#[test]
fn bare_with_a_linked_worktree() {
    assert_same_result(&elsewhere(
        "git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../there main",
    ));
}

#[test]
fn bare_alone() {
    assert_same_result(&elsewhere("git clone -q --bare . ../there"));
}

#[test]
fn a_linked_worktree_with_a_detached_head() {
    assert_same_result(&elsewhere("git worktree add -q --detach ../there"));
}

#[test]
fn from_a_subdirectory() {
    let mut world = after("");
    write_plan(&world);
    world.repo.push("src/deep");
    world.fanout("run").exits(0);
    assert_eq!(world.on_target("c.txt"), "a\ny\nc");
}

#[test]
fn a_path_with_spaces_and_bytes_that_are_not_utf8() {
    let mut world = after("");
    let name: &[u8] = if cfg!(target_os = "linux") {
        b"my caf\xe9 repo"
    } else {
        b"my repo"
    };
    let odd = world.root.join(OsStr::from_bytes(name));
    std::fs::rename(&world.repo, &odd).unwrap();
    world.repo = odd;
    assert_same_result(&world);
    world.fanout("run").exits(0);
}

#[test]
fn started_from_a_git_hook() {
    let mut world = after("git init -q ../decoy");
    write_plan(&world);
    let clean = world.env.clone();
    world.set_env("GIT_DIR", world.repo.join(".git"));
    world.set_env("GIT_INDEX_FILE", world.root.join("decoy/.git/index"));
    world.write(
        "plan.toml",
        world.read("plan.toml").replace(
            "checks = '",
            "checks = 'git -C $(mktemp -d) init -q --bare; ",
        ),
    );
    world.fanout("run").exits(0);
    world.env = clean;
    assert_eq!(
        world.sh(
            "git config core.bare; ls ../decoy/.git | grep -c index || true; git status --porcelain"
        ),
        "false\n0"
    );
}

#[test]
fn no_commit_yet_and_no_repository() {
    let world = World::bare_ground();
    world.plan("", &[unit("a")]);
    world.fanout("run").exits(2).says("inside a git repository");
    world.sh("git init -q");
    world.fanout("run").exits(2).says("no commit yet");
}

#[test]
fn an_old_git_is_refused_by_name() {
    let world = World::new();
    world.plan("", &[unit("a")]);
    world.write(
        world.bin.join("git"),
        "#!/bin/sh\necho git version 2.34.1\n",
    );
    world.sh("chmod +x ../bin/git");
    world
        .fanout("run")
        .exits(2)
        .says("git 2.34.1 is too old")
        .says("2.39");
}

#[test]
fn no_identity() {
    let world = after("printf '[user]\\nuseConfigOnly = true\\n' > ~/.gitconfig");
    assert_same_result(&world);
    assert_eq!(world.sh("git log -1 --format=%an fanout/plan"), "fanout");
}

#[test]
fn hooks_do_not_run() {
    let hooks = "pre-commit commit-msg post-commit post-checkout post-merge reference-transaction post-index-change";
    let world = after(&format!(
        "for hook in {hooks}; do printf '#!/bin/sh\\ntouch $OUT/hook-ran; exit 1\\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done"
    ));
    write_plan(&world);
    world.fanout("run").exits(0);
    assert!(!world.out.join("hook-ran").exists());
}

#[test]
fn autocrlf() {
    let world = after("git config core.autocrlf true");
    world.plan(
        "",
        &[unit("a")
            .outputs(&["other/y.txt"])
            .work(r"grep -q $'y\r' other/y.txt; printf 'a\r\n' >> other/y.txt")
            .accept(&["true"])],
    );
    world.fanout("run").exits(0);
    assert_eq!(world.on_target("other/y.txt"), "y\na");
}

#[test]
fn each_file_is_stored_and_checked_out_as_git_would() {
    let files = [
        "plain", "auto", "lf", "crlf", "ident", "filter", "utf16", "mode", "late",
    ];
    let world = after(&format!(
        r"printf '%s\n' 'auto text=auto' 'lf eol=lf' 'crlf eol=crlf' 'ident ident' 'filter filter=rot' > .gitattributes
        echo 'utf16 working-tree-encoding=UTF-16LE' > .git/info/attributes
        git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
        touch {}; git add -A; git commit -qm files",
        files.join(" ")
    ));
    let edit = |file: &str| match file {
        "auto" => r"printf 'one\r\n' > auto".to_owned(),
        "utf16" => r"printf 'a\0\n\0' > utf16".to_owned(),
        "mode" => "chmod +x mode".to_owned(),
        "late" => "echo 'late filter=rot' >> .gitattributes; echo one > late".to_owned(),
        _ => format!("echo '$Id$ one' > {file}"),
    };
    let units = files.map(|file| {
        unit(file)
            .outputs(&[file])
            .work(&edit(file))
            .accept(&[&format!("test -e $OUT/{file} || cp -p {file} $OUT/{file}")])
    });
    let index_is_right = "git fsck --no-dangling && git diff --quiet HEAD -- plain lf mode";
    world.plan(
        &format!("shared = '.gitattributes'\nchecks = '{index_is_right}'"),
        &units,
    );

    world.fanout("run").exits(0);

    world.sh(&files.map(edit).join("; "));
    world.sh("git commit -qam edits; git diff --exit-code main fanout/plan");
    for file in files {
        world.sh(&format!(
            "rm {file}; git checkout -q {file}; cmp {file} $OUT/{file}"
        ));
    }
    world.sh("test -x $OUT/mode && test ! -x $OUT/plain");
}

#[test]
fn a_merge_driver() {
    let world = after(
        "echo 'lock merge=sorted' > .gitattributes; git config merge.sorted.driver 'sort -u %A %B -o %A'; git add -A; git commit -qm driver",
    );
    let appends = |id| {
        unit(id).also(&format!(
            "echo {id} >> lock; touch $OUT/{id}; await a; await b"
        ))
    };
    world.plan("shared = 'lock'", &[appends("a"), appends("b")]);
    world.fanout("run").exits(0);
    assert_eq!(
        (
            world.on_target("lock").replace('\n', ""),
            world.runs("a") + world.runs("b")
        ),
        ("12345678ab".to_owned(), 2)
    );
}

#[test]
fn commits_are_signed_and_the_signer_is_tried_first() {
    if !have("ssh-keygen") {
        return;
    }
    let world = after(
        "git config commit.gpgSign true; git config gpg.format ssh; git config user.signingKey ~/key",
    );
    write_plan(&world);
    world.fanout("run").exits(2).says("signing fails");
    assert_eq!(world.runs("a"), 0);
    world.sh(
        "ssh-keygen -q -t ed25519 -N '' -f ~/key; echo \"test@example.invalid $(cat ~/key.pub)\" > ~/signers",
    );
    world.sh("git config gpg.ssh.allowedSignersFile ~/signers");
    assert_same_result(&world);
    assert_eq!(
        world.sh("git log --format=%G? main..fanout/plan | xargs"),
        "G G G"
    );
}

/// A signer that waits for ever from its second call on, as one does whose passphrase has expired.
fn with_a_stalling_signer(settings: &str) -> World {
    let world = after("ssh-keygen -q -t ed25519 -N '' -f ~/key; git config user.signingKey ~/key");
    let signer = "#!/bin/sh\nmkdir $OUT/tried && exec ssh-keygen \"$@\"\ntouch $OUT/asks; exec flock $OUT/held sleep 600";
    world.write(world.bin.join("signer"), signer);
    world.sh("chmod +x ../bin/signer; git config gpg.ssh.program signer; git config gpg.format ssh; git config commit.gpgSign true");
    world.plan(settings, &[unit("a").key("timeout = '10m'")]);
    world
}

#[test]
fn a_signer_that_stalls_pauses_the_run_and_loses_nothing() {
    if !have("ssh-keygen") {
        return;
    }
    let world = with_a_stalling_signer("timeout = '5s'");
    world.fanout("run").exits(3).says("passphrase");
    world.sh("flock $OUT/held true; git config --unset gpg.ssh.program");
    world.fanout("run").exits(0);
    assert_eq!(world.runs("a"), 1);
}

#[test]
fn one_sigterm_stops_a_run_that_waits_for_its_signer() {
    if !have("ssh-keygen") {
        return;
    }
    let world = with_a_stalling_signer("");
    let run = world.start("run");
    world.wait_for("asks");
    run.signal(rustix::process::Signal::TERM);
    run.wait().exits(130);
}

#[test]
fn lfs_files_are_real_in_worktrees_and_pointers_in_commits() {
    if !have("git-lfs") {
        return;
    }
    let world = after(
        "git lfs install --local > /dev/null; git lfs track '*.bin' > /dev/null; echo payload > old.bin; git add -A; git commit -qm lfs",
    );
    let work = "git status > /dev/null; cat old.bin old.bin > new.bin; git add new.bin";
    world.plan(
        "attempts = 1",
        &[unit("a")
            .outputs(&["new.bin"])
            .work(work)
            .accept(&["test $(grep -c payload new.bin) = 2"])],
    );
    world.sh("git init -q --bare ../remote.git; git remote add origin file://$PWD/../remote.git");
    world.fanout("run --push origin").exits(0);
    assert!(
        world
            .on_target("new.bin")
            .starts_with("version https://git-lfs")
    );
    assert_eq!(
        world.sh(
            "git switch -q fanout/plan; cat new.bin; find ../remote.git/lfs/objects -type f | wc -l"
        ),
        "payload\npayload\n2"
    );
}

#[test]
fn a_required_filter_whose_program_is_missing_is_named() {
    let filter = "for key in smudge clean; do git config filter.vault.$key no-such-vault; done; git config filter.vault.required true";
    for covered in ["*.txt", "only-new.txt"] {
        let world = after(&format!(
            "echo '{covered} filter=vault' > .gitattributes; git add -A; git commit -qm filter; {filter}"
        ));
        world.plan("", &[unit("a")]);
        world.fanout("run").exits(2).says("no-such-vault");
        assert_eq!(world.runs("a"), 0);
    }
    assert_same_result(&after(filter));
}

fn with_a_submodule() -> World {
    after(
        "git init -q ../lib; echo from-the-submodule > ../lib/data; git -C ../lib add -A; git -C ../lib commit -qm data
        git -c protocol.file.allow=always submodule -q add $PWD/../lib vendor/lib; git commit -qm submodule",
    )
}

#[test]
fn setup_runs_again_when_a_submodule_moves() {
    let world = with_a_submodule();
    world.plan(
        "setup = 'cp vendor/lib/data built'\nchecks = 'grep -q from-the built'",
        &[unit("a"), unit("b")],
    );
    world.fanout("run --only a").exits(0);
    world.sh(
        "echo broken > vendor/lib/data; git -C vendor/lib commit -qam broken; git commit -qam bump",
    );
    world
        .fanout("run --sync")
        .exits(3)
        .says("grep -q from-the built");
}

#[test]
fn submodules_are_filled_and_stay_as_they_are() {
    let world = with_a_submodule();
    let edits_inside = unit("b").also("echo patched > vendor/lib/data");
    let settings = "jobs = 1\nattempts = 1\nchecks = 'grep -q from-the-submodule vendor/lib/data'";
    world.plan(
        settings,
        &[
            unit("a"),
            edits_inside,
            unit("c").accept(&["grep -q from-the vendor/lib/data"]),
        ],
    );
    world
        .fanout("run")
        .exits(1)
        .says("vendor/lib/data was changed inside a submodule");
    assert_eq!(world.states(), "a:merged b:rejected c:merged");
    assert_eq!(
        world.sh("git diff --name-only main fanout/plan | xargs; git status --porcelain"),
        "a.txt c.txt"
    );
    assert_same_result(&with_a_submodule());
}

#[test]
fn a_submodule_that_the_user_has_not_filled_is_named() {
    let world = with_a_submodule();
    world.sh("git submodule -q deinit --all");
    world.plan("checks = 'test -e vendor/lib/data'", &[unit("a")]);
    world
        .fanout("run")
        .exits(2)
        .says("git submodule update --init");
}

#[test]
fn uncommitted_edits_to_inputs_are_mentioned_and_not_seen() {
    let world = after("echo unsaved > other/y.txt; echo unrelated > lock");
    world.plan(
        "",
        &[unit("a")
            .inputs(&["other/"])
            .also("cat other/y.txt >> a.txt")],
    );
    world
        .fanout("run")
        .exits(0)
        .says("workers will not see your uncommitted changes to other/y.txt\n");
    assert_eq!(world.on_target("a.txt"), "a\ny");
}

#[test]
fn a_file_committed_before_its_line_ending_rule_is_no_unit_s_edit() {
    let world = after(
        r"printf 'a\r\n' > crlf.bat; printf 'a\r\nb\n' > mixed.bat; git add -A; git commit -qm bat
        echo '*.bat text eol=crlf' > .gitattributes; git add .gitattributes; git commit -qm rule",
    );
    world.plan("attempts = 1", &[unit("a").also("touch *.bat")]);
    world.fanout("run").exits(0);
    assert_eq!(world.sh("git diff --name-only main fanout/plan"), "a.txt");
}

#[test]
fn a_file_that_git_refuses_is_named_and_the_other_edits_are_kept() {
    let world = after(
        "echo '*.ps1 working-tree-encoding=UTF-16' > .gitattributes; git add -A; git commit -qm rule",
    );
    world.plan(
        "attempts = 1",
        &[unit("a")
            .outputs(&["*.txt", "*.ps1"])
            .also("echo utf-8 > x.ps1")],
    );
    world
        .fanout("run")
        .exits(1)
        .says("x.ps1 is refused by `git add`");
    world
        .fanout("show a --diff")
        .exits(0)
        .says("+a")
        .says("+utf-8");
}

#[test]
fn an_attribute_cannot_hide_a_text_change_from_the_reviewer() {
    let world = after("echo '*.txt -diff' > .gitattributes; git add -A; git commit -qm rule");
    world.plan("", &[unit("a").also("echo for-the-reviewer >> a.txt")]);
    world.fanout("run").exits(0);
    assert!(
        world
            .prompt("reviewer", "a", 1)
            .contains("+for-the-reviewer")
    );
}

#[test]
fn a_worker_s_shallow_fetch_does_not_make_the_repository_shallow() {
    let world =
        after("git commit -q --allow-empty -m second; git clone -q --bare . $OUT/upstream.git");
    world.plan(
        "attempts = 1",
        &[
            unit("a")
                .also("git fetch -q --depth 1 file://$OUT/upstream.git main; test -e .git/shallow"),
            unit("b").after("a").also("test ! -e .git/shallow"),
        ],
    );
    world.fanout("run").exits(0);
    assert_eq!(
        world.sh("git rev-parse --is-shallow-repository; git rev-list --count main"),
        "false\n2"
    );
}

#[test]
fn many_files() {
    assert_same_result(&after(
        "git config feature.manyFiles true; git config index.threads 4",
    ));
}

#[test]
fn a_snapshot_is_the_tree_that_git_would_make() {
    let world = World::with(&[("d/a", ""), ("d.x", ""), ("e/f/g", ""), ("file", "")]);
    let work = r"rm -r d file e/f; mkdir -p file/in d0 'a\b' con; touch d d- file/in/x d0/y 'a\b/c:d' 'con/aux. '
        ln -s d e/f; chmod +x d.x; git add -A; git write-tree > $OUT/tree";
    let outputs = ["d*", "d*/**", "e/**", "file", "file/**", "a*/**", "con/**"];
    world.plan(
        "attempts = 1",
        &[unit("a").outputs(&outputs).work(work).accept(&["true"])],
    );
    world.fanout("run").exits(0);
    assert_eq!(
        world.sh("git rev-parse fanout/plan^{tree}"),
        world.sh("cat $OUT/tree")
    );
}
