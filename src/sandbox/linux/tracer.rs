//! Records which files a command looks at and changes, from its system calls.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};

use super::caller::Caller;
use super::calls::{Call, PathArgument};
use crate::sandbox::trace::{RawTrace, Use};

/// The kernel gives up on a path after this many symlinks.
const MOST_LINKS: usize = 40;
/// A command that uses more paths than this is not worth remembering.
const MOST_PATHS: usize = 1_000_000;

#[derive(Default)]
pub struct Tracer {
    /// Real paths, each with the most that was learned of it.
    reads: HashMap<OsString, Use>,
    /// Real paths, each with whether it existed before it was first written.
    writes: HashMap<OsString, bool>,
    /// Paths known to exist, and to have no symlink in them.
    plain: HashSet<OsString>,
    pub used_network: bool,
    pub missed_something: bool,
}

/// Where a path leads.
pub struct Resolved {
    /// Without symlinks. It ends at the first part that does not exist.
    pub path: PathBuf,
    pub exists: bool,
}

impl Tracer {
    /// Records what `call` is about to do.
    pub fn record(&mut self, call: Call, caller: &Caller) {
        if self.try_record(call, caller).is_none() || self.reads.len() > MOST_PATHS {
            self.missed_something = true;
        }
    }

    /// Follows `path` as the kernel would for `caller`, and records every step.
    pub fn resolve(&mut self, caller: &Caller, path: &Path, follow_last: bool) -> Resolved {
        let parts = |path: &Path| -> Vec<OsString> {
            let parts = path.components().rev();
            let parts = parts.filter(|part| *part != Component::CurDir);
            parts.map(|part| part.as_os_str().to_owned()).collect()
        };
        let follow_last = follow_last || path.as_os_str().as_bytes().ends_with(b"/");
        let (known, rest) = self.split_at_known(path);
        let mut ahead = parts(rest);
        let mut path = known.to_owned();
        let mut links = 0;
        while let Some(part) = ahead.pop() {
            if part == ".." {
                path.pop();
                continue;
            }
            let means_caller =
                path == Path::new("/proc") && (part == "self" || part == "thread-self");
            path.push(if means_caller {
                caller.id.to_string().into()
            } else {
                part
            });
            if self.plain.contains(path.as_os_str()) {
                continue;
            }
            self.read(&path, Use::Stat);
            match fs::read_link(&path) {
                Ok(_) if ahead.is_empty() && !follow_last => {}
                Ok(destination) if links < MOST_LINKS => {
                    links += 1;
                    path.pop();
                    ahead.extend(parts(&destination));
                }
                Err(error) if error.kind() == ErrorKind::InvalidInput => {
                    self.plain.insert(path.clone().into());
                }
                _ => {
                    return Resolved {
                        path,
                        exists: false,
                    };
                }
            }
        }
        Resolved { path, exists: true }
    }

    /// The longest start of `path` that has been resolved to itself before, and the rest.
    fn split_at_known<'a>(&self, path: &'a Path) -> (&'a Path, &'a Path) {
        let bytes = path.as_os_str().as_bytes();
        let as_path = |bytes| Path::new(OsStr::from_bytes(bytes));
        let slashes = memchr::memrchr_iter(b'/', bytes);
        for end in [bytes.len()].into_iter().chain(slashes) {
            let (start, rest) = bytes.split_at(end);
            if self.plain.contains(OsStr::from_bytes(start)) {
                return (as_path(start), as_path(rest.trim_start_with(|c| c == '/')));
            }
        }
        (Path::new("/"), path)
    }

    pub fn write(&mut self, target: &Resolved) {
        let existed = self.writes.entry(target.path.clone().into());
        existed.or_insert(target.exists);
    }

    /// To be called when all of the command's processes have ended.
    pub fn finish(self) -> Option<RawTrace> {
        if self.missed_something {
            return None;
        }
        let mut trace = RawTrace {
            reads: self.reads.into_iter().collect(),
            used_network: self.used_network,
            ..RawTrace::default()
        };
        for (path, existed) in self.writes {
            if existed {
                trace.changed.push(path);
            } else if fs::symlink_metadata(&path).is_ok() {
                trace.created.push(path);
            }
        }
        Some(trace)
    }

    fn try_record(&mut self, call: Call, caller: &Caller) -> Option<()> {
        match call {
            Call::Stat(file) => drop(self.find(caller, file)?),
            Call::Open(file, flags) => {
                let flags = flags.map_or(libc::O_CREAT, |index| caller.args[index] as i32);
                self.open(caller, file, flags)?;
            }
            Call::OpenHow(file) => {
                let flags = u64::from_ne_bytes(caller.read(caller.args[2], 8)?.try_into().ok()?);
                self.open(caller, file, flags as i32)?;
            }
            Call::Execute(file) => {
                let program = self.find(caller, file)?;
                self.execute(caller, &program.path);
            }
            Call::List(folder) => {
                let folder = self.find(caller, folder)?;
                self.read(&folder.path, Use::List);
            }
            Call::Create(file) => {
                let file = self.find(caller, file)?;
                if !file.exists {
                    self.write(&file);
                }
            }
            Call::Remove(file) => {
                // Whether a folder can be removed depends on what is in it.
                let file = self.change(caller, file, Use::List)?;
                self.plain.remove(file.path.as_os_str());
            }
            Call::Rename(from, to) => {
                let from = self.change(caller, from, Use::Move)?;
                let to = self.change(caller, to, Use::Move)?;
                if from.path.is_dir() || to.path.is_dir() {
                    self.plain.clear();
                }
                self.plain.remove(from.path.as_os_str());
                self.plain.remove(to.path.as_os_str());
            }
            Call::Link(from, to) => {
                // The file can be written through its new name from now on.
                self.change(caller, from, Use::Open)?;
                self.change(caller, to, Use::Stat)?;
            }
            Call::Alter(file) => drop(self.change(caller, file, Use::Open)?),
            Call::Untraceable => return None,
            _ => {}
        }
        Some(())
    }

    fn find(&mut self, caller: &Caller, file: PathArgument) -> Option<Resolved> {
        let path = caller.path(file)?;
        Some(self.resolve(caller, &path, file.follows_links(&caller.args)))
    }

    fn change(&mut self, caller: &Caller, file: PathArgument, used: Use) -> Option<Resolved> {
        let file = self.find(caller, file)?;
        self.read(&file.path, used);
        self.write(&file);
        Some(file)
    }

    fn open(&mut self, caller: &Caller, file: PathArgument, flags: i32) -> Option<()> {
        let file = self.find(caller, file)?;
        if flags & (libc::O_PATH | libc::O_DIRECTORY) != 0 {
            return Some(());
        }
        self.read(&file.path, Use::Open);
        if flags & (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) != 0 {
            self.write(&file);
        }
        Some(())
    }

    /// The kernel opens a script's interpreter itself, with no system call to see.
    fn execute(&mut self, caller: &Caller, program: &Path) {
        if self.reads.get(program.as_os_str()) == Some(&Use::Move) || !program.is_file() {
            return;
        }
        self.read(program, Use::Move);
        let mut start = Vec::new();
        let _ = File::open(program).and_then(|file| file.take(256).read_to_end(&mut start));
        let line = start.lines().next().unwrap_or_default();
        let Some(name) = line
            .strip_prefix(b"#!")
            .and_then(|line| line.fields().next())
        else {
            return;
        };
        let from_cwd = Path::new(&format!("/proc/{}/cwd", caller.id)).join(name.to_os_str_lossy());
        let interpreter = self.resolve(caller, &from_cwd, true);
        self.execute(caller, &interpreter.path);
    }

    fn read(&mut self, path: &Path, used: Use) {
        match self.reads.get_mut(path.as_os_str()) {
            Some(known) => *known = used.max(*known),
            None => drop(self.reads.insert(path.into(), used)),
        }
    }
}
