//! The one builder for `git` command lines.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use bstr::ByteSlice;

use super::{Deadline, Error, Result};

/// Set when fanout is started from a git hook, or changing what git prints or matches.
const INHERITED: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_AUTHOR_DATE",
    "GIT_COMMITTER_DATE",
    "GIT_EXTERNAL_DIFF",
    "GIT_DIFF_OPTS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LFS_SKIP_SMUDGE",
];

/// The first git with `merge-tree --write-tree` that fanout is tested on.
const OLDEST: (u32, u32) = (2, 39);

pub(super) struct Git {
    command: Command,
    /// The subcommand, for messages.
    name: String,
    input: Option<Vec<u8>>,
    hooks: bool,
    /// Some if it runs in the foreground.
    deadline: Option<Deadline>,
}

impl Git {
    #[expect(
        clippy::disallowed_methods,
        reason = "this is the one place that starts git"
    )]
    pub fn new(dir: &Path) -> Self {
        let mut command = Command::new("git");
        command
            .current_dir(dir)
            .stdin(Stdio::null())
            .env("GIT_OPTIONAL_LOCKS", "0");
        // git2 does not see replaced objects, and the two must agree.
        command.env("GIT_NO_REPLACE_OBJECTS", "1");
        // Some of its messages are matched.
        command.env("LANGUAGE", "en");
        for variable in INHERITED {
            command.env_remove(variable);
        }
        Self {
            command,
            name: String::new(),
            input: None,
            hooks: false,
            deadline: None,
        }
        .config("core.fsmonitor=false")
        .config("gc.auto=0")
        .config("maintenance.auto=false")
    }

    /// Overrides a setting. Must come before `args`.
    pub fn config(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    /// Lets the user's hooks run. Must come before `args`.
    pub fn with_hooks(mut self) -> Self {
        self.hooks = true;
        self
    }

    /// Lets git ask for a passphrase on the terminal, at the price of dying on Ctrl-C.
    pub fn in_foreground(mut self, deadline: &Deadline) -> Self {
        self.deadline = Some(deadline.clone());
        self
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        for arg in args {
            if self.name.is_empty() {
                self.name = arg.as_ref().to_string_lossy().into_owned();
                if !self.hooks {
                    self = self.config("core.hooksPath=/dev/null");
                }
            }
            self.command.arg(arg);
        }
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn work_tree(self, tree: Option<impl AsRef<OsStr>>) -> Self {
        match tree {
            Some(tree) => self.env("GIT_WORK_TREE", tree),
            None => self,
        }
    }

    pub fn inside(mut self, dir: &Path) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Makes git share a file lock, so that it stays held if git outlives fanout.
    pub fn holding(mut self, lock: &File) -> Self {
        if let Ok(lock) = lock.try_clone() {
            self.command.stdin(lock);
        }
        self
    }

    /// Standard output, if git succeeds.
    pub fn run(self) -> Result<Vec<u8>> {
        self.run_allowing(&[]).map(|(_, stdout)| stdout)
    }

    /// One line of standard output, if git succeeds.
    pub fn text(self) -> Result<String> {
        Ok(self.run()?.trim_end().to_str_lossy().into_owned())
    }

    /// Whether git succeeded, and its standard output. The exit codes in `answers` are no error.
    pub fn run_allowing(self, answers: &[i32]) -> Result<(bool, Vec<u8>)> {
        self.finish(answers)
            .map(|output| (output.status.success(), output.stdout))
    }

    /// The same, with its warnings.
    pub fn finish(mut self, answers: &[i32]) -> Result<Output> {
        let Some(Output {
            status,
            stdout,
            stderr,
        }) = self.output().map_err(Error::Missing)?
        else {
            let message = self
                .deadline
                .as_ref()
                .map(Deadline::complaint)
                .unwrap_or_default();
            return Err(Error::Failed {
                command: self.name,
                message,
            });
        };
        tracing::debug!(command = ?self.command.get_args().collect::<Vec<_>>(), %status, "git");
        if status.success() || status.code().is_some_and(|code| answers.contains(&code)) {
            return Ok(Output {
                status,
                stdout,
                stderr,
            });
        }
        let said = stderr.trim().to_str_lossy();
        let message = if said.is_empty() {
            status.to_string()
        } else {
            said.into_owned()
        };
        Err(Error::Failed {
            command: self.name,
            message,
        })
    }

    /// Starts git with pipes for its input and output. Returns the subcommand's name with it.
    pub fn spawn(mut self, stderr: File) -> std::io::Result<(String, Child)> {
        let child = self
            .in_background()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr)
            .spawn()?;
        Ok((self.name, child))
    }

    /// None if its deadline ran out.
    fn output(&mut self) -> std::io::Result<Option<Output>> {
        if self.deadline.is_none() {
            self.in_background();
        }
        let input = self.input.take();
        if input.is_some() {
            self.command.stdin(Stdio::piped());
        }
        let mut child = self
            .command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        std::thread::scope(|scope| {
            if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
                // If git stops reading, its exit status says why.
                scope.spawn(move || stdin.write_all(&input));
            }
            match &self.deadline {
                Some(deadline) => deadline.wait_for(child),
                None => child.wait_with_output().map(Some),
            }
        })
    }

    /// Ctrl-C goes to the terminal's group, and must not cut a snapshot short. Outside that group, a prompt would
    /// stop git for good. Even a checkout can prompt, since git-lfs and a blobless clone fetch on demand.
    fn in_background(&mut self) -> &mut Command {
        self.command
            .process_group(0)
            .envs([
                ("GIT_TERMINAL_PROMPT", "0"),
                ("SSH_ASKPASS_REQUIRE", "force"),
                ("SSH_ASKPASS", "false"),
            ])
            .envs([
                ("GIT_HTTP_LOW_SPEED_LIMIT", "1"),
                ("GIT_HTTP_LOW_SPEED_TIME", "120"),
            ])
    }
}

/// The installed git's version, if it is new enough.
pub fn check_version() -> Result<String> {
    let said = Git::new(Path::new("/")).args(["version"]).text()?;
    let version = said.trim_start_matches("git version ");
    let mut numbers = version
        .split('.')
        .map_while(|part| part.parse::<u32>().ok());
    if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < OLDEST {
        let (major, minor) = OLDEST;
        return Err(Error::Unsupported(format!(
            "git {version} is too old: install git {major}.{minor} or newer"
        )));
    }
    Ok(version.to_owned())
}

/// Makes `dir` a repository with all of its files in one commit on `main`.
pub fn init_repository(dir: &Path, subject: &str) -> Result<()> {
    Git::new(dir)
        .args(["init", "--quiet", "--initial-branch=main"])
        .run()?;
    for (key, value) in [
        ("user.name", "fanout demo"),
        ("user.email", "demo@fanout.invalid"),
        ("commit.gpgSign", "false"),
    ] {
        Git::new(dir).args(["config", key, value]).run()?;
    }
    Git::new(dir).args(["add", "--all", "--force"]).run()?;
    Git::new(dir)
        .args(["commit", "--quiet", "--message", subject])
        .run()
        .map(drop)
}
