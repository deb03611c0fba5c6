//! No stage reaches another's server, and commands reach the user's only if the plan says so.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use crate::sandbox::{CONFINED, in_worlds};
use crate::world::{World, have, unit};

/// Listens on the port in its first argument, and waits for the files that the others name. Then it must reach itself.
const SERVER: &str = r#"
import os, socket, sys, time
port = int(sys.argv[1])
server = socket.create_server(("127.0.0.1", port))
assert server.getsockname()[1] == port
open(sys.argv[2], "w").close()
while not all(map(os.path.exists, sys.argv[3:])):
    time.sleep(0.02)
client = socket.create_connection(("localhost", port))
assert client.getpeername()[1] == port
client.send(sys.argv[2].encode())
server.settimeout(60)
assert server.accept()[0].recv(999) == sys.argv[2].encode()
"#;

fn with_server(test: impl Fn(World, TcpListener, u16)) {
    if have("python3") {
        in_worlds(CONFINED, |world| {
            world.write(world.out.join("server.py"), SERVER);
            let users = TcpListener::bind("127.0.0.1:0").unwrap();
            let port = users.local_addr().unwrap().port();
            test(world, users, port);
        });
    }
}

fn connect(port: u16) -> String {
    format!("exec 3<>/dev/tcp/127.0.0.1/{port}")
}

#[test]
fn sequences_that_bind_one_port_at_once_each_get_their_own() {
    with_server(|world, _users, port| {
        let serves = |id: &str| {
            unit(id).accept(&[&format!(
                "python3 $OUT/server.py {port} $OUT/{id} $OUT/a $OUT/b $OUT/c"
            )])
        };
        world.plan("attempts = 1", &[serves("a"), serves("b"), serves("c")]);
        world.fanout("run").exits(0).never_says("flaky");
    });
}

#[test]
fn nothing_reaches_another_stages_server() {
    with_server(|world, users, port| {
        drop(users);
        let serves = unit("a").also(&format!("python3 $OUT/server.py {port} $OUT/up $OUT/tried"));
        let is_refused = format!("if ({}); then exit 1; fi", connect(port));
        let tries = unit("b").also(&format!("await up; {is_refused}"));
        let tries = tries.accept(&[&format!("{is_refused}; touch $OUT/tried")]);
        world.plan("attempts = 1", &[serves, tries]);
        world.fanout("run").exits(0);
    });
}

#[test]
fn commands_reach_the_users_server_only_through_sandbox_ports() {
    with_server(|world, _users, port| {
        // An agent's model may be served on any port.
        let uses = [unit("a").also(&connect(port)).accept(&[&connect(port)])];
        world.plan("attempts = 1", &uses);
        world.fanout("run").exits(1);
        world
            .fanout("show a")
            .says(&format!("add {port} to `sandbox.ports`"));

        let plan = world.read("plan.toml");
        world.write(
            "plan.toml",
            plan.replace("[sandbox]\n", &format!("[sandbox]\nports = [{port}]\n")),
        );
        world.fanout("rerun a").exits(0);
    });
}

#[test]
fn a_proxy_or_registry_on_this_machine_needs_no_setting() {
    with_server(|mut world, _proxy, port| {
        let registry = TcpListener::bind("127.0.0.1:0").unwrap();
        let (registry, _listener) = (registry.local_addr().unwrap().port(), registry);
        world.set_env("HTTPS_PROXY", format!("http://127.0.0.1:{port}"));
        world.write(
            world.home.join(".npmrc"),
            format!("registry=http://localhost:{registry}/\n"),
        );
        world.plan(
            "attempts = 1",
            &[unit("a").accept(&[&connect(port), &connect(registry)])],
        );
        world.fanout("run").exits(0);
    });
}

#[test]
fn a_users_socket_is_reached_only_through_sandbox_write() {
    with_server(|world, _, _| {
        let [closed, open] = [&world.bin, &world.out].map(|folder| folder.join("daemon.sock"));
        let _daemons = [&closed, &open].map(|path| UnixListener::bind(path).unwrap());
        let connect = |path| {
            format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect({path:?})'")
        };
        let units = [
            unit("a").accept(&[&connect(closed)]),
            unit("b").accept(&[&connect(open)]),
        ];
        world.plan("attempts = 1", &units);
        world.fanout("run").exits(1);
        assert_eq!(world.states(), "a:rejected b:merged");
        world.fanout("show a").says("`sandbox.write`");
    });
}
