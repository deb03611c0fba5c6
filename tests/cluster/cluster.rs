//! A hub with the coordinator, the server and the git remote, and hosts joined to it by one cable each.
//!
//! Each is a network namespace of the test's own, with no route out. A host has its own clone and home. All share
//! `$OUT`, through which a test steers its scripts; they know their host as `$HOST`.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::world::{FANOUT, Output, Running, TARGET, Unit, World, eventually};

pub struct Cluster {
    pub server: Option<Running>,
    remote: Option<Running>,
    hub: Network,
    hosts: Vec<Network>,
    pub world: World,
}

/// Lives for as long as the process that made it.
struct Network(Running);

const HUB: &str = "10.0.0.1";
pub const HOSTS: [&str; 3] = ["h0", "h1", "h2"];

impl Cluster {
    /// With the server and the remote up, and no worker yet.
    pub fn new(settings: &str, units: &[Unit]) -> Self {
        Self::of(World::new(), settings, units)
    }

    pub fn of(world: World, settings: &str, units: &[Unit]) -> Self {
        world.sh(&format!(
            "git clone -q --bare . ../remote.git; git remote add origin git://{HUB}/remote.git"
        ));
        let (hub, hosts) = (
            Network::new(&world),
            HOSTS.map(|_| Network::new(&world)).into(),
        );
        let mut cluster = Self {
            server: None,
            remote: None,
            hub,
            hosts,
            world,
        };
        cluster
            .hub
            .sh(&cluster, &format!("ip address add {HUB}/32 dev lo"));
        for (index, (name, host)) in HOSTS.iter().zip(&cluster.hosts).enumerate() {
            let (address, pid) = (
                format!("10.0.1.{}", index + 1),
                host.0.pid().as_raw_nonzero(),
            );
            let cable = format!(
                "ip link add name {name} type veth peer name hub netns {pid}; ip link set dev {name} up"
            );
            cluster.hub.sh(
                &cluster,
                &format!("{cable}; ip route add {address} dev {name} src {HUB}"),
            );
            let plug = format!("ip address add {address}/32 dev hub; ip link set dev hub up");
            host.sh(&cluster, &format!("{plug}; ip route add {HUB} dev hub"));
            cluster.sh(&format!(
                "git clone -q ../remote.git ../{name}/repo; git -C ../{name}/repo remote set-url origin git://{HUB}/remote.git"
            ));
        }
        cluster.plan(settings, units);
        cluster.start_remote();
        cluster.start_server();
        cluster
    }

    /// Gives the coordinator and every host the plan.
    pub fn plan(&self, settings: &str, units: &[Unit]) {
        self.world.plan(
            &format!("{settings}\n[engine]\nserver = \"{HUB}:7233\""),
            units,
        );
        HOSTS.iter().for_each(|name| {
            self.write(
                self.clone_of(name).join("plan.toml"),
                self.read("plan.toml"),
            )
        });
    }

    pub fn clone_of(&self, host: &str) -> PathBuf {
        self.root.join(host).join("repo")
    }

    pub fn start_server(&mut self) {
        let temporal = std::env::var("FANOUT_TEST_TEMPORAL")
            .expect("these tests are run by `make test-cluster`");
        let mut server = self.hub.command(self, &temporal);
        server.args([
            "server",
            "start-dev",
            "--headless",
            "--log-level",
            "never",
            "--ip",
            "0.0.0.0",
        ]);
        self.server = Some(Running::start(&mut server, &self.root));
        eventually("the server is up", || {
            self.server.as_ref().unwrap().printed().contains(":7233")
        });
    }

    pub fn start_remote(&mut self) {
        let mut daemon = self
            .hub
            .command(self, &format!("{}/git-daemon", self.sh("git --exec-path")));
        daemon.args([
            "--export-all",
            "--enable=receive-pack",
            "--reuseaddr",
            &format!("--listen={HUB}"),
        ]);
        self.remote = Some(Running::start(
            daemon.arg(format!("--base-path={}", self.root.display())),
            &self.root,
        ));
        let mut probe = self.hub.command(self, "git");
        probe.args(["ls-remote", "origin"]);
        eventually("the remote is up", || {
            probe.output().unwrap().status.success()
        });
    }

    pub fn stop_remote(&mut self) {
        self.remote = None;
    }

    /// `fanout worker` on a host, once it is ready.
    pub fn worker(&self, name: &str, jobs: usize) -> Running {
        let mut worker = self.host(name).command(self, FANOUT);
        worker
            .args(["worker", "--name", name, "--jobs", &jobs.to_string()])
            .current_dir(self.clone_of(name));
        let home = self.root.join(name).join("home");
        self.write(home.join(".gitconfig"), "");
        let mut worker = Running::start(worker.env("HOME", home).env("HOST", name), &self.root);
        eventually("the worker is ready", || {
            worker.printed().contains("at a time") || worker.has_ended()
        });
        assert!(
            worker.printed().contains("at a time"),
            "{}",
            worker.wait().all()
        );
        worker
    }

    pub fn workers(&self, jobs: usize) -> Vec<Running> {
        HOSTS.iter().map(|name| self.worker(name, jobs)).collect()
    }

    /// `fanout run --json` on the hub.
    pub fn run(&self) -> Running {
        Running::start(
            self.hub.command(self, FANOUT).args(["run", "--json"]),
            &self.root,
        )
    }

    /// `fanout doctor` on the hub.
    pub fn doctor(&self) -> Output {
        Running::start(self.hub.command(self, FANOUT).arg("doctor"), &self.root).wait()
    }

    /// Packets to the host are lost from now on, or no longer.
    pub fn cut_off(&self, name: &str, cut: bool) {
        let address = format!("10.0.1.{}", index_of(name) + 1);
        let route = if cut {
            format!("blackhole {address}")
        } else {
            format!("{address} dev {name} src {HUB}")
        };
        self.hub.sh(self, &format!("ip route replace {route}"));
        let route = if cut {
            format!("{HUB} via 10.0.9.9 dev hub onlink")
        } else {
            format!("{HUB} dev hub")
        };
        self.host(name)
            .sh(self, &format!("ip route replace {route}"));
    }

    /// What the `temporal` command prints.
    pub fn temporal(&self, args: &str) -> String {
        let temporal = std::env::var("FANOUT_TEST_TEMPORAL").unwrap();
        self.hub
            .sh(self, &format!("'{temporal}' --address {HUB}:7233 {args}"))
    }

    /// Waits for a script's `note NAME`, and returns the host that it ran on.
    pub fn host_at(&self, name: &str) -> String {
        eventually(name, || self.read(self.out.join(name)).ends_with('\n'));
        self.read(self.out.join(name)).trim().to_owned()
    }

    /// Fanout's refs on the remote.
    pub fn remote_refs(&self) -> String {
        self.sh("git -C ../remote.git for-each-ref --format='%(refname)' refs/fanout")
    }

    fn host(&self, name: &str) -> &Network {
        &self.hosts[index_of(name)]
    }
}

impl Deref for Cluster {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Network {
    fn new(world: &World) -> Self {
        let mut holder = world.command("unshare");
        holder.args([
            "--net",
            "sh",
            "-c",
            "ip link set dev lo up && echo ready && exec sleep infinity",
        ]);
        let mut holder = Running::start(&mut holder, &world.root);
        eventually("there is a network namespace", || {
            holder.printed() == "ready\n" || holder.has_ended()
        });
        assert!(!holder.has_ended(), "{}", holder.wait().all());
        Self(holder)
    }

    fn command(&self, world: &World, program: &str) -> Command {
        let mut command = world.command("nsenter");
        command
            .arg(format!(
                "--net=/proc/{}/ns/net",
                self.0.pid().as_raw_nonzero()
            ))
            .arg(program);
        command
    }

    #[track_caller]
    fn sh(&self, world: &World, script: &str) -> String {
        Output::from(
            self.command(world, "bash")
                .args(["-ec", script])
                .output()
                .unwrap(),
        )
        .exits(0)
        .stdout
    }
}

pub fn index_of(host: &str) -> usize {
    HOSTS.iter().position(|name| *name == host).unwrap()
}

/// A line for a script: says where it runs.
pub fn note(name: &str) -> String {
    format!("echo $HOST > $OUT/{name}")
}

pub fn final_tree(world: &World) -> String {
    world.sh(&format!("git rev-parse {TARGET}^{{tree}}"))
}

/// The ends of one unit's stages of one kind.
pub fn stages(run: &Output, unit: &str, stage: &str) -> Vec<Value> {
    run.events("stage_ended")
        .into_iter()
        .filter(|end| end["unit"] == unit && end["stage"] == stage)
        .collect()
}
