//! Finds out which tracked files a child reads. Only Linux tells, so elsewhere it seems to read none.

use std::path::Path;

use crate::model::RepoPath;

/// Runs `action`, and returns those of `files` in `root` that were read meanwhile: all, if that cannot be told.
#[cfg(target_os = "linux")]
pub fn reading<T>(root: &Path, mut files: Vec<RepoPath>, action: impl FnOnce() -> T) -> (T, Vec<RepoPath>) {
    let (Ok(watch), Ok((stop, stopper))) = (inotify::Watch::start(root, &files), std::io::pipe()) else {
        return (action(), files);
    };
    std::thread::scope(|scope| {
        let listener = scope.spawn(move || watch.listen_until(&stop));
        let result = action();
        drop(stopper);
        if let Ok(Ok(read)) = listener.join() {
            files.retain(|file| read.contains(file));
        }
        (result, files)
    })
}

#[cfg(not(target_os = "linux"))]
pub fn reading<T>(_: &Path, _: Vec<RepoPath>, action: impl FnOnce() -> T) -> (T, Vec<RepoPath>) {
    (action(), Vec::new())
}

#[cfg(target_os = "linux")]
mod inotify {
    use std::collections::{HashMap, HashSet};
    use std::io::PipeReader;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
    use rustix::io::{Errno, Result, retry_on_intr};

    use super::{Path, RepoPath};

    pub struct Watch {
        events: OwnedFd,
        /// None is the root.
        dirs: HashMap<i32, Option<RepoPath>>,
    }

    impl Watch {
        pub fn start(root: &Path, files: &[RepoPath]) -> Result<Self> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            let watch = |dir: Option<RepoPath>| {
                let path = dir.as_ref().map_or_else(|| root.to_owned(), |dir| root.join(dir.as_path()));
                Ok((inotify::add_watch(&events, path, WatchFlags::CLOSE_NOWRITE)?, dir))
            };
            let dirs: HashSet<_> = files.iter().map(RepoPath::parent).collect();
            Ok(Self { dirs: dirs.into_iter().map(watch).collect::<Result<_>>()?, events })
        }

        /// What is read until `stop` is closed. The kernel's queue is short, so it is emptied all the while.
        pub fn listen_until(self, stop: &PipeReader) -> Result<HashSet<RepoPath>> {
            let mut buffer = [MaybeUninit::uninit(); 1 << 16];
            let (mut reader, mut read) = (Reader::new(&self.events, &mut buffer), HashSet::new());
            let mut sources = [PollFd::new(&self.events, PollFlags::IN), PollFd::new(stop, PollFlags::IN)];
            loop {
                match reader.next() {
                    Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                        return Err(Errno::OVERFLOW);
                    }
                    Ok(event) => {
                        read.extend(self.dirs.get(&event.wd()).zip(event.file_name()).map(|(dir, name)| {
                            dir.as_ref().map_or_else(
                                || RepoPath::new(name.to_bytes()),
                                |dir| dir.join(name.to_bytes()),
                            )
                        }))
                    }
                    Err(Errno::AGAIN) if !sources[1].revents().is_empty() => return Ok(read),
                    Err(Errno::AGAIN) => drop(retry_on_intr(|| poll(&mut sources, None))?),
                    Err(error) => return Err(error),
                }
            }
        }
    }
}
