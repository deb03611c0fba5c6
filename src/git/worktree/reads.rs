//! Finds out which tracked files a child looks at. Only Linux tells, so elsewhere it seems to look at none.

use std::collections::BTreeSet;
use std::path::Path;

use crate::model::RepoPath;

#[derive(Default)]
pub struct Reads {
    pub files: BTreeSet<RepoPath>,
    /// Those that were listed.
    pub folders: BTreeSet<RepoPath>,
}

/// Stands for the root among the folders.
pub const ROOT: &str = ".";

/// Runs `action`, and returns what it looked at of `files` in `root`: everything, if that cannot be told.
#[cfg(target_os = "linux")]
pub fn reading<T>(root: &Path, files: Vec<RepoPath>, action: impl FnOnce() -> T) -> (T, Reads) {
    let folders = files
        .iter()
        .flat_map(RepoPath::ancestors)
        .chain([RepoPath::new(ROOT)])
        .collect();
    let all = Reads {
        files: files.into_iter().collect(),
        folders,
    };
    let (Ok(watch), Ok((stop, stopper))) =
        (inotify::Watch::start(root, &all.folders), std::io::pipe())
    else {
        return (action(), all);
    };
    std::thread::scope(|scope| {
        let listener = scope.spawn(move || watch.listen_until(&stop));
        let result = action();
        drop(stopper);
        match listener.join() {
            Ok(Ok(Reads { files, folders })) => (
                result,
                Reads {
                    files: &files & &all.files,
                    folders,
                },
            ),
            _ => (result, all),
        }
    })
}

#[cfg(not(target_os = "linux"))]
pub fn reading<T>(_: &Path, _: Vec<RepoPath>, action: impl FnOnce() -> T) -> (T, Reads) {
    (action(), Reads::default())
}

#[cfg(target_os = "linux")]
mod inotify {
    use std::collections::HashMap;
    use std::io::PipeReader;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::fs::inotify::{self, CreateFlags, Event, ReadFlags, Reader, WatchFlags};
    use rustix::io::{Errno, Result, retry_on_intr};

    use super::{BTreeSet, Path, ROOT, Reads, RepoPath};

    pub struct Watch {
        events: OwnedFd,
        folders: HashMap<i32, RepoPath>,
    }

    impl Watch {
        pub fn start(root: &Path, folders: &BTreeSet<RepoPath>) -> Result<Self> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            // A file that is mapped or copied is closed without having been accessed.
            let flags = WatchFlags::ACCESS | WatchFlags::CLOSE_NOWRITE;
            let watch = |folder: &RepoPath| {
                Ok((
                    inotify::add_watch(&events, root.join(folder.as_path()), flags)?,
                    folder.clone(),
                ))
            };
            Ok(Self {
                folders: folders.iter().map(watch).collect::<Result<_>>()?,
                events,
            })
        }

        /// What is read until `stop` is closed. The kernel's queue is short, so it is emptied all the while.
        pub fn listen_until(self, stop: &PipeReader) -> Result<Reads> {
            let mut buffer = [MaybeUninit::uninit(); 1 << 16];
            let (mut reader, mut reads) =
                (Reader::new(&self.events, &mut buffer), Reads::default());
            let mut sources = [
                PollFd::new(&self.events, PollFlags::IN),
                PollFd::new(stop, PollFlags::IN),
            ];
            loop {
                match reader.next() {
                    Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                        return Err(Errno::OVERFLOW);
                    }
                    Ok(event) => self.note(&event, &mut reads),
                    Err(Errno::AGAIN) if !sources[1].revents().is_empty() => return Ok(reads),
                    Err(Errno::AGAIN) => drop(retry_on_intr(|| poll(&mut sources, None))?),
                    Err(error) => return Err(error),
                }
            }
        }

        fn note(&self, event: &Event<'_>, reads: &mut Reads) {
            let Some(folder) = self.folders.get(&event.wd()) else {
                return;
            };
            match event.file_name() {
                Some(name) if folder.as_bytes() == ROOT.as_bytes() => {
                    reads.files.insert(RepoPath::new(name.to_bytes()))
                }
                Some(name) => reads.files.insert(folder.join(name.to_bytes())),
                None => {
                    event.events().contains(ReadFlags::ACCESS)
                        && reads.folders.insert(folder.clone())
                }
            };
        }
    }
}
