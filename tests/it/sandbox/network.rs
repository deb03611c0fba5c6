//! `sandbox.network`. Each run is in a network namespace that the test makes, with hosts of its own.

use fanout::model::SandboxMode;

use super::rig::works;
use crate::world::{World, have, unit};

/// Serves `$OUT` on ports 80 and 8080 of every address, and logs the requests to each port.
const HOSTS: &str = r#"
    PATH=$PATH:/usr/sbin:/sbin ip link set lo up
    PATH=$PATH:/usr/sbin:/sbin ip address add 192.0.2.1/32 dev lo
    printf '127.0.0.1 localhost local.good.test\n192.0.2.1 api.good.test bad.test\n' > $OUT/hosts
    mount --bind $OUT/hosts /etc/hosts
    echo served > $OUT/page
    for port in 80 8080; do
        python3 -m http.server --directory $OUT $port >/dev/null 2>$OUT/log$port &
        servers="$servers $!"
        until curl -s http://127.0.0.1:$port/ >/dev/null; do sleep 0.05; done
    done
    trap "kill $servers" EXIT
"#;

/// Runs `script` among those hosts. None if that cannot be done here.
fn among_hosts(world: &World, script: &str) -> Option<String> {
    if !works(SandboxMode::Bubblewrap) || !["unshare", "curl", "python3"].into_iter().all(have) {
        return None;
    }
    world.write(world.out.join("test.sh"), format!("{HOSTS}\n{script}"));
    Some(world.sh("unshare --map-root-user --net --mount bash -e $OUT/test.sh 2>&1"))
}

fn plan(world: &World, sandbox: &str, units: &[crate::world::Unit]) {
    let out = world.out.display();
    world.plan(
        &format!("attempts = 1\n[sandbox]\nwrite = ['{out}']\n{sandbox}"),
        units,
    );
}

#[test]
fn only_the_listed_hosts_and_ports_can_be_reached() {
    let world = World::new();
    let fetches =
        |id: &str, args: &str| unit(id).accept(&[&format!("curl -fsS {args}/page | grep served")]);
    let units = [
        fetches("plain", "http://api.good.test"),
        fetches("tunnel", "--proxytunnel http://api.good.test"),
        fetches("port", "http://localhost:8080"),
        unit("worker").also("curl -fsS http://api.good.test/page"),
        fetches("x-host", "http://bad.test"),
        fetches("x-tunnel", "--proxytunnel http://bad.test"),
        fetches("x-address", "http://192.0.2.1"),
        fetches("x-direct", "--noproxy '*' http://192.0.2.1"),
        fetches("x-local-name", "http://local.good.test"),
        fetches("x-port", "http://localhost:80"),
        unit("x-worker").also("curl -fsS http://bad.test/page || exit 1"),
    ];
    plan(&world, "network = ['*.good.test']\nports = [8080]", &units);

    if among_hosts(&world, "$FANOUT run || test $? = 1").is_none() {
        return;
    }

    let mut landed = world.landed();
    landed.sort();
    assert_eq!(landed, ["plain", "port", "tunnel", "worker"]);
    for id in ["x-host", "x-tunnel", "x-worker"] {
        world
            .fanout(&format!("show {id}"))
            .says("refused connections to bad.test")
            .says("`sandbox.network`");
    }
}

#[test]
fn the_users_own_proxy_is_used_for_the_listed_hosts_only() {
    let world = World::new();
    let commands = [
        "curl -s http://far.good.test/yes",
        "curl -s --proxytunnel http://far.good.test:443/ || true",
        "curl -s http://bad.test/no",
        "curl -s --proxy http://127.0.0.1:8080 http://bad.test/no || true",
    ];
    plan(
        &world,
        "network = ['*.good.test']",
        &[unit("a").accept(&commands)],
    );

    let run = "HTTPS_PROXY=http://127.0.0.1:8080 $FANOUT run; cat $OUT/log8080";
    let Some(output) = among_hosts(&world, run) else {
        return;
    };

    assert!(output.contains("GET http://far.good.test/yes"), "{output}");
    assert!(output.contains("CONNECT far.good.test:443"), "{output}");
    assert!(!output.contains("bad.test"), "{output}");
}

#[test]
fn a_list_that_cannot_be_enforced_is_refused() {
    for mode in [SandboxMode::Landlock, SandboxMode::Off]
        .into_iter()
        .filter(|mode| works(*mode))
    {
        let world = World::new();
        plan(
            &world,
            &format!("network = []\nmode = '{mode}'"),
            &[unit("a")],
        );
        for command in ["run", "doctor"] {
            world
                .fanout(command)
                .exits(2)
                .says("`sandbox.network` cannot be enforced");
        }
        assert_eq!(world.runs("a"), 0);
    }
}
