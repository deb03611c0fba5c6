//! Commands that run one after another, in one worktree and with the same rights.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bash;
use super::cli::CliAccess;
use super::hints;
use super::host::Vars;
use super::instance::{Instance, Rights};
use super::layout::{Access, Place, moved, real};
use super::mode::Mode;
use super::policy::Grant;
use super::ports::{Ports, Reach};
use super::proxy::{Network, Proxy};
use super::shared::Shared;
use super::supervisor::watch::Watch;
use super::supervisor::wire::{self, Request};
use super::trace::{Folders, SharedMemory, Trace};
use crate::model::SandboxMode;
use crate::process::error::{Doing, Error};
use crate::process::job::{Ending, Finished, Job, OnLine, Program};
use crate::process::log::Log;
use crate::process::output::Output;
use crate::process::tree;

/// How soon a refreshed log-in reaches the user's own CLI, or the other way round.
const LOGIN_SYNC: Duration = Duration::from_millis(200);
const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

/// After each command, its whole process tree is dead. The temp folder lasts as long as the session.
pub struct Session {
    shared: Arc<Shared>,
    rights: Rights,
    /// None after a supervisor has died, until the next command.
    instance: Option<Instance>,
    dir: PathBuf,
    vars: Vars,
    cli: Option<CliAccess>,
    reach: Reach,
    is_worker: bool,
    /// The hosts that the last command tried to reach and `sandbox.network` lacks.
    refused_hosts: Vec<String>,
    shared_memory: SharedMemory,
    _ports: Ports,
}

impl Session {
    pub(crate) fn new(shared: Arc<Shared>, place: &Place, access: &Access) -> Result<Self, Error> {
        let tree = real(&place.tree);
        let dir = shared.workdir(&tree);
        let own_vars = access.agent.iter().flat_map(|agent| &agent.env);
        shared.learn(own_vars.clone());
        let own_vars = own_vars.map(|(name, value)| (OsString::from(name), OsString::from(value)));
        let ports = Ports::reserve()?;
        let mut vars = shared.inherited.vars(&dir, access);
        vars.extend(
            place
                .vars
                .clone()
                .into_iter()
                .chain(shared.rules.stand_ins.clone())
                .chain(own_vars),
        );
        vars.insert(
            "FANOUT_PLAN_DIR".into(),
            shared.view(&shared.layout.plan_dir).into(),
        );
        vars.insert("FANOUT_SLOT".into(), ports.slot.to_string().into());
        vars.insert("FANOUT_PORT".into(), ports.first.to_string().into());

        let mut grants = vec![
            (real(&place.home), Grant::Write),
            (place.inbox.clone(), Grant::Read),
        ];
        grants.push((
            tree.clone(),
            if access.write_tree {
                Grant::Write
            } else {
                Grant::Read
            },
        ));
        let is_worker = access.write_tree && access.agent.is_some();
        if is_worker {
            let mut path = shared.view(&place.programs()).into_os_string();
            path.extend(
                vars.get(OsStr::new("PATH"))
                    .into_iter()
                    .flat_map(|rest| [OsStr::new(":"), rest]),
            );
            vars.insert("PATH".into(), path);
            if shared.rules.policy.grant(&shared.program) == Grant::Hidden {
                grants.push((shared.program.clone(), Grant::Read));
            }
        }
        let mut readable = shared.nothing_readable.clone();
        if let Some(agent) = &access.agent {
            for (name, value) in &agent.env {
                readable.add_variable(name, value.as_ref());
            }
            agent
                .program
                .iter()
                .for_each(|program| readable.add_program(program));
        }
        let cli = CliAccess::prepare(access, &shared, &mut readable)?;
        for path in readable
            .paths
            .into_iter()
            .filter(|path| shared.is_hidden_with_home(path))
        {
            grants.push((path, Grant::Read));
        }
        if let Some(cli) = &cli {
            cli.add_vars(&mut vars);
            grants.extend_from_slice(cli.grants());
        }

        for path in access.agent.iter().flat_map(|agent| &agent.hidden) {
            let path = real(path);
            grants.retain(|(granted, _)| !granted.starts_with(&path));
            grants.push((path, Grant::Hidden));
        }
        if let Some(folder) = shared
            .layout
            .held_out
            .as_ref()
            .filter(|_| access.is_held_out)
        {
            vars.insert("FANOUT_HELD_OUT".into(), shared.view(folder).into());
            grants.push((folder.clone(), Grant::Read));
            let writable = shared.rules.policy.paths(Grant::Write);
            let shared_files = writable.filter(|path| !path.starts_with("/dev"));
            grants.extend(shared_files.map(|path| (path.to_owned(), Grant::Read)));
        }

        if shared.network.is_some() {
            Network::add_vars(&mut vars);
        }

        let rights = Rights::new(
            Place {
                tree,
                home: real(&place.home),
                ..place.clone()
            },
            grants,
            readable.links,
            access.is_held_out,
        )?;
        let reach = match access.agent {
            Some(_) => Reach::UsersServers,
            None => Reach::Only(shared.ports.clone()),
        };
        let mut session = Self {
            reach,
            refused_hosts: Vec::new(),
            is_worker,
            shared_memory: SharedMemory::default(),
            shared,
            rights,
            instance: None,
            dir,
            vars,
            cli,
            _ports: ports,
        };
        session.instance = Some(session.open_instance()?);
        Ok(session)
    }

    /// Where the commands see the worktree, and start.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn cli(&self) -> Option<&CliAccess> {
        self.cli.as_ref()
    }

    /// Why `sandbox.network` may have made the last command fail.
    pub fn network_hint(&self, finished: &Finished) -> Option<String> {
        self.shared.network.as_ref()?;
        hints::network(finished, &self.refused_hosts)
    }

    /// Whether a command has left a file in its TMPDIR.
    pub fn has_temp_files(&self) -> bool {
        let mut instances = self.instance.iter();
        instances.any(|instance| instance.temp.has_files())
    }

    /// Ends the sandbox now, where dropping the session would keep it for the next.
    pub fn close(mut self) {
        self.instance = None;
    }

    pub fn run(&mut self, job: Job<'_>) -> Result<Finished, Error> {
        self.run_traced(job, false).map(|(finished, _)| finished)
    }

    /// With `trace`, also returns all that the command read and wrote, where this sandbox can tell.
    pub fn run_traced(
        &mut self,
        job: Job<'_>,
        trace: bool,
    ) -> Result<(Finished, Option<Trace>), Error> {
        let Job {
            program,
            env,
            stdin,
            log,
            timeout,
            silence,
            cancel,
            on_line,
        } = job;
        if cancel.is_cancelled() {
            let finished = Finished {
                ending: Ending::Cancelled,
                elapsed: Duration::ZERO,
                stdout: String::new(),
                output: String::new(),
                hint: None,
            };
            return Ok((finished, None));
        }
        let usable = self
            .instance
            .take()
            .and_then(|mut instance| instance.is_usable().then_some(instance));
        let mut instance = usable.map_or_else(|| self.open_instance(), Ok)?;
        let argv = match program {
            Program::Shell(command) => {
                bash::argv(&self.shared.bash, &command, Some(&instance.temp))?
            }
            Program::Argv(argv) => self.locate(argv),
        };
        for text in argv.iter().chain(env.iter().map(|(_, value)| value)) {
            instance.temp.bring_in(text.as_bytes());
        }
        let mut stdin = stdin
            .map(|path| File::open(path).on("open", path))
            .transpose()?;
        let stdin = stdin.as_mut().map(|file| file as &mut dyn Read);

        self.sync_logins();
        let mut synced = Instant::now();
        let on_line = on_line.map(|on_line| on_line as OnLine);
        let output = Output::new(self.shared.secrets(), Some(Log::new(log)), on_line);
        let watch = Watch {
            argv,
            env,
            stdin,
            spool: self.cli.as_ref().is_some_and(|cli| cli.needs.spool),
            timeout,
            silence,
            cancel,
            trace,
        };
        let finished = watch.run(&mut instance.link, output, &mut || {
            if synced.elapsed() >= LOGIN_SYNC {
                self.sync_logins();
                synced = Instant::now();
            }
        });
        self.sync_logins();
        let (mut finished, observed) = finished?;
        let trace = observed.trace.map(|raw| {
            self.shared_memory.note(&raw);
            let folders = Folders {
                tree: &self.dir,
                home: &self.shared.home(&self.rights.place.home),
                temp: &instance.temp,
            };
            Trace::new(&raw, &folders, &self.shared)
        });
        self.refused_hosts = instance
            .proxy
            .iter()
            .flat_map(Proxy::take_refused)
            .collect();
        self.instance = Some(instance);

        let withheld = self
            .shared
            .inherited
            .withheld()
            .filter(|name| !self.vars.contains_key(&OsString::from(name)));
        let likely = hints::explain(
            &finished,
            self.shared.mode.name(),
            &self.shared.rules.stores,
            withheld,
        );
        let refused = observed.refused_port.filter(|_| !finished.passed());
        let offline = || self.network_hint(&finished);
        let unreadable = || hints::unreadable_path(&finished, &self.dir, &self.shared);
        finished.hint = refused
            .map(hints::refused_port)
            .or_else(offline)
            .or_else(unreadable)
            .or(likely);
        Ok((finished, trace))
    }

    fn open_instance(&self) -> Result<Instance, Error> {
        let instance = self.shared.take_instance(&self.rights)?;
        for value in self.vars.values() {
            instance.temp.bring_in(value.as_bytes());
        }
        let temp = instance.temp.inside();
        let mut vars = self.vars.clone();
        let of_cli = self.cli.iter().flat_map(|cli| cli.needs.temp_variables);
        for name in of_cli.chain(&["TMPDIR", "TMP", "TEMP"]) {
            vars.insert(name.into(), temp.clone().into());
        }
        // zsh writes here-documents to /tmp/zsh*, whatever TMPDIR says.
        vars.insert("TMPPREFIX".into(), temp.join("zsh").into());
        // The JVM ignores TMPDIR. It announces this variable on standard error, so it is set only where it must be.
        if matches!(
            self.shared.mode.name(),
            SandboxMode::Landlock | SandboxMode::Seatbelt
        ) {
            let users = vars.remove(OsStr::new(JAVA_OPTIONS)).unwrap_or_default();
            let options = [
                OsStr::new("-Djava.io.tmpdir=\""),
                temp.as_os_str(),
                OsStr::new("\" "),
                &users,
            ];
            vars.insert(JAVA_OPTIONS.into(), options.into_iter().collect());
        }
        // The user's own sccache server would compile the files that *it* sees at these paths.
        vars.insert("SCCACHE_SERVER_UDS".into(), temp.join("sccache").into());
        vars.insert(tree::MARK.into(), instance.record.token.clone().into());
        let enter = Request::Enter {
            dir: self.dir.clone().into(),
            env: vars.into_iter().collect(),
            reach: self.reach.clone(),
        };
        wire::send(&instance.link.socket, &enter, &[]).doing("enter the sandbox")?;
        if self.is_worker {
            let path = &Place::success_note(&self.rights.place.scratch);
            let note = File::create(path).on("create", path)?;
            wire::send(
                &instance.link.socket,
                &Request::NoteSuccess,
                &[note.as_fd()],
            )
            .doing("enter the sandbox")?;
        }
        Ok(instance)
    }

    /// A program in the user's checkout runs from there if it can be read, since a worker may have
    /// changed the worktree's copy, or there may be none.
    fn locate(&self, mut argv: Vec<OsString>) -> Vec<OsString> {
        argv.resize(argv.len().max(1), OsString::new());
        let program = Path::new(&argv[0]);
        if let Some(in_tree) = moved(program, &self.shared.layout.checkout, &self.dir) {
            let is_hidden = self.shared.rules.policy.grant(&real(program)) == Grant::Hidden;
            let is_confined = !matches!(self.shared.mode, Mode::Off);
            argv[0] = if is_hidden && is_confined {
                in_tree
            } else {
                self.shared.view(program)
            }
            .into();
        }
        argv
    }

    fn sync_logins(&self) {
        if let Some(cli) = &self.cli {
            cli.sync_logins(&self.shared);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if !self.shared_memory.is_empty() {
            // Under bubblewrap the instance has a /dev/shm of its own, which goes with it.
            match self.shared.views {
                Some(_) => self.instance = None,
                None => self.shared_memory.remove(),
            }
        }
        if let Some(instance) = self.instance.take() {
            self.shared.return_instance(instance);
        }
    }
}
