//! A home folder, a checkout and a worktree, and a sandbox that knows only them.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use fanout::agent::Cli;
use fanout::model::{Cancel, SandboxMode, SandboxSettings, Shell};
use fanout::process::{Error, Finished, Job, Program};
use fanout::sandbox::cli::CliRun;
use fanout::sandbox::{Access, AgentAccess, Host, Layout, Place, Sandbox, Session};

use crate::world::World;

pub const CHECK: Access = Access {
    write_tree: true,
    agent: None,
    is_held_out: false,
};

pub fn agent(cli: Option<&str>) -> Access {
    Access {
        agent: Some(AgentAccess {
            cli: cli.map(|name| CliRun::new(&Cli::named(name).unwrap().needs)),
            ..AgentAccess::default()
        }),
        ..CHECK
    }
}

/// Runs `test` under each sandbox that confines.
pub fn confined(test: impl Fn(Rig)) {
    for mode in [SandboxMode::Bubblewrap, SandboxMode::Landlock] {
        under(mode, &test);
    }
    under(SandboxMode::Landlock, |mut rig| {
        println!("as on Linux 5.19");
        rig.host.landlock_abi = Some(2);
        test(rig);
    });
}

pub fn in_every_mode(test: impl Fn(Rig)) {
    confined(&test);
    under(SandboxMode::Off, test);
}

pub fn under(mode: SandboxMode, test: impl Fn(Rig)) {
    if works(mode) {
        println!("under {mode}");
        test(Rig::new(mode));
    }
}

/// If not, it says so, and in CI it fails.
pub fn works(mode: SandboxMode) -> bool {
    let Err(error) = Rig::new(mode).start() else {
        return true;
    };
    assert!(std::env::var_os("CI").is_none(), "{error}");
    // Written past the test runner's capture, or nobody would see it.
    let _ = writeln!(std::io::stderr(), "SKIPPED: {error}");
    false
}

pub struct Rig {
    pub settings: SandboxSettings,
    pub layout: Layout,
    pub host: Host,
    pub place: Place,
    pub log: PathBuf,
    pub cancel: Cancel,
    sandbox: OnceLock<Sandbox>,
    pub world: World,
}

impl Rig {
    fn new(mode: SandboxMode) -> Self {
        let world = World::bare_ground();
        let folder = |name: &str| {
            fs::create_dir_all(world.root.join(name)).unwrap();
            world.root.join(name)
        };
        let vars = world.env.iter().cloned().collect();
        Self {
            settings: SandboxSettings {
                mode,
                ..SandboxSettings::default()
            },
            layout: Layout {
                checkout: folder("repo"),
                other_checkouts: vec![folder("other")],
                git_dir: folder("repo/.git"),
                objects: vec![folder("repo/.git/objects")],
                plan_dir: folder("repo"),
                held_out: None,
                state_dir: folder("state"),
                cache_dir: folder("state/cache"),
                copied: Vec::new(),
                clis: fanout::agent::cli_needs(),
            },
            host: Host {
                program: env!("CARGO_BIN_EXE_fanout").into(),
                vars,
                landlock_abi: None,
            },
            place: Place {
                tree: folder("state/tree"),
                inbox: folder("state/inbox"),
                scratch: folder("state/scratch"),
                home: folder("state/home"),
                ..Place::default()
            },
            log: world.root.join("logs/log"),
            cancel: Cancel::default(),
            sandbox: OnceLock::new(),
            world,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.world.root.join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        self.world.write(self.path(name), text);
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn export(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.host.vars.insert(name.into(), value.into());
    }

    pub fn start(&self) -> Result<Sandbox, Error> {
        Sandbox::on(self.host.clone(), &self.settings, self.layout.clone())
    }

    /// Started at first use, with the settings and files as they are then.
    pub fn sandbox(&self) -> &Sandbox {
        self.sandbox.get_or_init(|| self.start().unwrap())
    }

    pub fn enter(&self, access: &Access) -> Session {
        self.sandbox().enter(&self.place, access).unwrap()
    }

    /// `$ROOT` in `command` is the folder that holds everything.
    pub fn job(&self, command: &str) -> Job<'_> {
        Job {
            program: Program::Shell(Shell::new(command)),
            env: vec![("ROOT".into(), self.world.root.clone().into())],
            stdin: None,
            log: &self.log,
            timeout: Duration::from_secs(120),
            silence: None,
            cancel: &self.cancel,
            on_line: None,
        }
    }

    pub fn run(&self, access: &Access, command: &str) -> Finished {
        self.enter(access).run(self.job(command)).unwrap()
    }

    /// Returns what the command printed.
    #[track_caller]
    pub fn passes(&self, access: &Access, command: &str) -> String {
        let finished = self.run(access, command);
        assert!(
            finished.passed(),
            "`{command}` {}: {}",
            finished.ending,
            finished.output
        );
        finished.stdout
    }

    /// Asserts that the command started, and that what it tried was refused.
    #[track_caller]
    pub fn is_refused(&self, access: &Access, command: &str) {
        let finished = self.run(access, command);
        let refusals = [
            "Read-only file",
            "ermission denied",
            "not permitted",
            "No such file",
            "cross-device",
        ];
        let refused = refusals
            .iter()
            .any(|refusal| finished.output.contains(refusal));
        assert!(
            !finished.passed() && refused,
            "`{command}` {}: {}",
            finished.ending,
            finished.output
        );
    }
}
