//! A repository, a home directory and a PATH of a test's own.

#![allow(
    dead_code,
    reason = "a harness offers more than any one platform's tests use"
)]

mod oracle;
mod output;
mod plan;
mod slices;
mod tools;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use output::{Output, Running};
pub use plan::{Unit, unit};
pub use slices::{outline, unit_in};
pub use tools::{have, skip};

pub struct World {
    _temp: tempfile::TempDir,
    pub root: PathBuf,
    pub repo: PathBuf,
    pub home: PathBuf,
    /// A folder that every sandboxed child may write to. They know it as `$OUT`.
    pub out: PathBuf,
    /// First on PATH, and empty to begin with.
    pub bin: PathBuf,
    /// The whole environment of every process that the world starts.
    pub env: Vec<(OsString, OsString)>,
    /// The plan's `sandbox.mode`.
    pub sandbox: &'static str,
}

pub const FANOUT: &str = env!("CARGO_BIN_EXE_fanout");
pub const TARGET: &str = "fanout/plan";

impl World {
    /// A repository with one commit on `main`.
    pub fn new() -> Self {
        Self::with(&[])
    }

    /// The same, with these files in the commit.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let world = Self::bare_ground();
        world.sh("git init -q");
        world.write("README.md", "A project\n");
        files
            .iter()
            .for_each(|(path, text)| world.write(path, text));
        world.commit();
        world
    }

    /// `repo` is an empty directory.
    pub fn bare_ground() -> Self {
        let temp = tempfile::Builder::new()
            .prefix("fanout-test-")
            .tempdir()
            .unwrap();
        let root = temp.path().canonicalize().unwrap();
        let [repo, home, out, bin] = ["repo", "home", "out", "bin"].map(|name| root.join(name));
        [&repo, &home, &out, &bin]
            .iter()
            .for_each(|dir| fs::create_dir(dir).unwrap());
        let config =
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n";
        fs::write(home.join(".gitconfig"), config).unwrap();
        let path = std::env::join_paths([&bin, tools::sealed_path()]).unwrap();
        let env = [
            ("PATH", path),
            ("HOME", home.clone().into()),
            ("OUT", out.clone().into()),
        ];
        let fixed = [
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("LANG", "C.UTF-8"),
            ("TZ", "UTC"),
        ]
        .map(|(name, value)| (name, value.into()));
        let env = env
            .into_iter()
            .chain(fixed)
            .map(|(name, value)| (name.into(), value))
            .collect();
        Self {
            _temp: temp,
            root,
            repo,
            home,
            out,
            bin,
            env,
            sandbox: "auto",
        }
    }

    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.push((name.into(), value.as_ref().into()));
    }

    /// Puts `tools` in front of PATH, and adds whatever this machine needs to reach the registries.
    pub fn use_tools(&mut self, tools: &str) {
        let path = self.sh("echo $PATH");
        self.set_env("PATH", format!("{tools}:{path}"));
        let endings = ["_CERT", "_CERTS", "_CERT_FILE", "_CA_BUNDLE", "_PROXY"];
        for (name, value) in std::env::vars() {
            if endings
                .iter()
                .any(|ending| name.to_uppercase().ends_with(ending))
            {
                self.set_env(&name, value);
            }
        }
    }

    /// `path` counts from the repository, unless it is absolute.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap_or_default()
    }

    pub fn commit(&self) {
        self.sh("git add -A && git commit -q --allow-empty -m 'A commit by the user'");
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.env.iter().cloned())
            .current_dir(&self.repo)
            .stdin(Stdio::null());
        command
    }

    /// Runs a script in the repository, which must succeed, and returns its trimmed output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = Output::from(
            self.command("bash")
                .args(["-ec", script])
                .env("FANOUT", FANOUT)
                .output()
                .unwrap(),
        );
        output.exits(0).stdout.trim().to_owned()
    }

    /// `args` are split as a shell would.
    pub fn fanout(&self, args: &str) -> Output {
        self.start(args).wait()
    }

    pub fn start(&self, args: &str) -> Running {
        Running::start(
            self.command(FANOUT).args(shlex::split(args).unwrap()),
            &self.root,
        )
    }

    /// `status --json`.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.fanout("status --json").exits(0).json()
    }

    /// One unit of `status --json`.
    #[track_caller]
    pub fn unit(&self, id: &str) -> Value {
        let status = self.status();
        status["units"]
            .as_array()
            .unwrap()
            .iter()
            .find(|unit| unit["id"] == id)
            .expect("the unit")
            .clone()
    }

    /// Each unit's state, as in "a:merged b:rejected".
    #[track_caller]
    pub fn states(&self) -> String {
        let status = self.status();
        let state = |unit: &Value| {
            format!(
                "{}:{}",
                unit["id"].as_str().unwrap(),
                unit["state"].as_str().unwrap()
            )
        };
        status["units"]
            .as_array()
            .unwrap()
            .iter()
            .map(state)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The units whose commits are on the target, oldest first.
    #[track_caller]
    pub fn landed(&self) -> Vec<String> {
        let log = self.sh(&format!(
            "git log --reverse --format='%(trailers:key=Fanout-Unit,valueonly)' {TARGET} --"
        ));
        log.lines()
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect()
    }

    /// A file on the target, trimmed.
    #[track_caller]
    pub fn on_target(&self, path: &str) -> String {
        self.sh(&format!(
            "git show {TARGET}:{}",
            shlex::try_quote(path).unwrap()
        ))
    }

    /// How often the scripted worker has started on a unit.
    pub fn runs(&self, id: &str) -> usize {
        self.read(self.out.join("runs"))
            .lines()
            .filter(|line| *line == id)
            .count()
    }

    /// Lets a script go on that waits with `await NAME`.
    pub fn release(&self, name: &str) {
        self.write(self.out.join(name), "");
    }

    /// Waits until a script has made `$OUT/NAME`.
    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        eventually(name, || self.out.join(name).exists());
    }

    #[track_caller]
    pub fn wait_for_state(&self, id: &str, state: &str) {
        eventually(&format!("{id} is {state}"), || {
            self.unit(id)["state"] == state
        });
    }
}

/// Waits until `holds`. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(180),
            "gave up waiting until: {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}
