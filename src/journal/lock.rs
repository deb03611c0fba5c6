//! One writer for each plan. The operating system frees the lock when its holder dies, however it dies.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Error, Result};

pub struct RunLock {
    _file: File,
}

impl RunLock {
    /// None if another process holds it.
    pub fn take(dir: &Path) -> Result<Option<Self>> {
        let failed = |source| Error::Io {
            path: dir.to_owned(),
            source,
        };
        std::fs::create_dir_all(dir).map_err(failed)?;
        let file = File::create(Self::file(dir)).map_err(failed)?;
        // `is_held` takes the lock for an instant, and must not be mistaken for a run.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { _file: file })),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(source)) => return Err(failed(source)),
            }
        }
        Ok(None)
    }

    pub fn file(dir: &Path) -> PathBuf {
        dir.join("lock")
    }

    pub fn is_held(dir: &Path) -> bool {
        File::open(Self::file(dir))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
