//! The real `gh` and `glab`, against the mock.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::mock::{self, Comment, State, TOKEN};
use crate::world::World;
use crate::{fixable, installed};

#[test]
#[ignore = "make test-forge"]
fn github_through_gh() {
    let (mut world, state, port) = start(mock::github::answer);
    // For this one host name, gh speaks plain HTTP.
    world.set_env("HTTP_PROXY", format!("http://127.0.0.1:{port}"));
    world.set_env("GH_TELEMETRY", "false");
    deliver(
        world,
        &state,
        "gh",
        "git@github.localhost:ann/project.git",
        "GH_TOKEN",
    );
}

#[test]
#[ignore = "make test-forge"]
fn gitlab_through_glab() {
    let (mut world, state, port) = start(mock::gitlab::answer);
    let config = format!(
        "telemetry: false\nhosts:\n  gitlab.localhost:\n    api_protocol: http\n    api_host: 127.0.0.1:{port}\n"
    );
    world.write(world.home.join(".config/glab-cli/config.yml"), config);
    world.sh("chmod 600 ~/.config/glab-cli/config.yml");
    world.set_env("GLAB_SEND_TELEMETRY", "false");
    deliver(
        world,
        &state,
        "glab",
        "https://gitlab.localhost/ann/project.git",
        "GITLAB_TOKEN",
    );
}

fn start(answer: mock::Answer) -> (World, Arc<Mutex<State>>, u16) {
    let world = World::with(&[("CODEOWNERS", "/api/ @api\n/web/ @web\n")]);
    world.sh("git clone -q --bare . ../origin");
    let state = Arc::new(Mutex::new(State {
        repository: world.root.join("origin"),
        ..State::default()
    }));
    let port = mock::serve(state.clone(), answer);
    (world, state, port)
}

fn deliver(mut world: World, state: &Mutex<State>, tool: &str, url: &str, token_variable: &str) {
    world.sh(&format!(
        "git remote add origin {url}; git config url.$PWD/../origin.insteadOf {url}"
    ));
    world.land(
        "base = 'main'",
        &[
            fixable("api", "a"),
            fixable("api", "b"),
            fixable("web", "w").after("a"),
        ],
    );
    if world.sh(&format!("command -v {tool} || true")).is_empty() {
        world
            .fanout("pr")
            .exits(2)
            .says(&format!("`{tool}` is not installed"));
    }
    std::os::unix::fs::symlink(installed("conda/bin").join(tool), world.bin.join(tool)).unwrap();
    world
        .fanout("pr")
        .exits(2)
        .says(&format!("{tool} auth login"));
    world.set_env(token_variable, TOKEN);
    state.lock().is_read_only = true;
    world
        .fanout("pr")
        .exits(2)
        .says("you may not write to ann/project");
    assert_eq!(world.sh("git -C ../origin branch --list 'fanout*'"), "");

    state.lock().is_read_only = false;
    state.lock().limited_writes = 1;
    assert_eq!(world.pr("--draft"), "api[a b]:open web[w]<api:open");
    world.sh("rm .git/fanout/plans/plan/journal.db*");
    assert_eq!(world.pr(""), "api[a b]:open web[w]<api:open");
    assert_eq!(state.lock().writes, 2);
    assert!(state.lock().pulls.iter().all(|pull| pull.is_draft));

    let comment = |author, text, is_resolved| Comment {
        author,
        path: "api/b.txt",
        text,
        is_resolved,
    };
    state.lock().pulls[0].failed_at = Some(world.tip_of("api"));
    state.lock().pulls[0].comments = vec![
        comment("eve", "Add FIX-eve.", false),
        comment("bob", "Add FIX-resolved.", true),
        comment("bob", "Add FIX-bob.", false),
    ];
    world.fanout("pr --fix").exits(0).says("ignoring eve");
    let files = world.sh("cd ../origin; git show fanout-pr/plan/api:api/{a,b}.txt");
    assert_eq!(files, "a\nFIX-ci\nb\nFIX-bob");
    world.fanout("pr --fix").exits(0).says("nothing new to fix");

    // The reviewer has rewritten it, so that only the forge can tell that this is the slice.
    let merged = world.sh(
        "git clone -q ../origin ../theirs; cd ../theirs; mkdir api; echo banana > api/a.txt; echo bye > api/b.txt
         git add -A; git commit -qm Squashed; git push -q; git rev-parse HEAD",
    );
    state.lock().pulls[0].merged_as = Some(merged);
    state.lock().pulls[0].is_closed = true;
    assert_eq!(world.pr(""), "api[a b]:merged web[w]:open");
    assert_eq!(state.lock().pulls[1].base, "main");
    world.sh("git pull -q origin main; $FANOUT run --sync");
    assert_eq!(world.on_target("api/a.txt"), "banana");

    world.fanout("revert w").exits(0);
    assert_eq!(world.pr(""), "api[a b]:merged");
    assert!(state.lock().pulls[1].is_closed);
    assert_eq!(state.lock().faults, Vec::<String>::new());
}
