//! Remembers that a command passed and what it read, so that it runs again only if one of those things changes.
//!
//! This is a cache. Whatever goes wrong with it, the command is run.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{CommitFiles, OutsideReads, TreeReads};
use crate::model::text::digest;

/// A command that many units share passes on each unit's files in turn, and a bisection goes back to earlier ones.
const MOST_PER_COMMAND: u32 = 4;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS passes (command TEXT NOT NULL, pass BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS by_command ON passes (command);
    CREATE TABLE IF NOT EXISTS outside (digest TEXT PRIMARY KEY, reads BLOB NOT NULL);
";

pub struct Passes(Option<Mutex<Connection>>);

#[derive(Serialize, Deserialize)]
pub struct Pass {
    pub tree: TreeReads,
    /// The digest of its reads outside the worktree, which most commands have in common.
    pub outside: String,
    pub elapsed: Duration,
    /// It changed something that a later command could notice.
    pub wrote: bool,
    /// The files of the commit among what it wrote.
    pub wrote_tracked: Vec<Vec<u8>>,
}

/// For each digest, whether those files outside the worktree are unchanged. It is asked once in a gate.
#[derive(Default)]
pub struct OutsideMemo(Mutex<HashMap<String, bool>>);

impl Passes {
    pub fn open(file: &Path) -> Self {
        let open = || {
            let database = Connection::open(file)?;
            database.busy_timeout(Duration::from_secs(2))?;
            database.execute_batch(SCHEMA).map(|()| database)
        };
        Self(logged(open()).map(Mutex::new))
    }

    pub fn none() -> Self {
        Self(None)
    }

    /// A pass of the command with this `key` whose reads would be the same at this commit.
    pub fn find(&self, key: &str, files: &CommitFiles<'_>, memo: &OutsideMemo) -> Option<Pass> {
        let select = |database: &Connection| -> rusqlite::Result<Vec<Vec<u8>>> {
            let mut select = database
                .prepare_cached("SELECT pass FROM passes WHERE command = ? ORDER BY rowid DESC")?;
            select.query_map([key], |row| row.get(0))?.collect()
        };
        let stored = logged(select(&self.0.as_ref()?.lock()))?;
        let mut passes = stored
            .iter()
            .filter_map(|bytes| postcard::from_bytes::<Pass>(bytes).ok());
        passes.find(|pass| {
            matches!(files.first_change(&pass.tree), Ok(None))
                && self.is_unchanged(&pass.outside, memo)
        })
    }

    /// Returns the digest by which a [`Pass`] names `reads`.
    pub fn add_outside(&self, reads: &OutsideReads) -> Option<String> {
        let bytes = postcard::to_stdvec(reads).ok()?;
        let digest = digest(&bytes, 32);
        self.execute(
            "INSERT OR IGNORE INTO outside VALUES (?, ?)",
            params![digest, bytes],
        )?;
        Some(digest)
    }

    pub fn add(&self, key: &str, pass: &Pass) -> Option<()> {
        let bytes = postcard::to_stdvec(pass).ok()?;
        self.execute("INSERT INTO passes VALUES (?, ?)", params![key, bytes])?;
        self.execute(
            "DELETE FROM passes WHERE rowid IN
                (SELECT rowid FROM passes WHERE command = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            params![key, MOST_PER_COMMAND],
        )
    }

    fn is_unchanged(&self, digest: &str, memo: &OutsideMemo) -> bool {
        let look = || {
            let select = "SELECT reads FROM outside WHERE digest = ?";
            let found = self
                .0
                .as_ref()?
                .lock()
                .query_row(select, [digest], |row| row.get(0));
            let bytes: Vec<u8> = logged(found.optional())??;
            let reads: OutsideReads = postcard::from_bytes(&bytes).ok()?;
            Some(reads.first_change().is_none())
        };
        let mut memo = memo.0.lock();
        *memo
            .entry(digest.to_owned())
            .or_insert_with(|| look().unwrap_or(false))
    }

    fn execute(&self, statement: &str, values: impl rusqlite::Params) -> Option<()> {
        let database = self.0.as_ref()?.lock();
        let done = database
            .prepare_cached(statement)
            .and_then(|mut it| it.execute(values));
        logged(done).map(drop)
    }
}

fn logged<T>(result: rusqlite::Result<T>) -> Option<T> {
    result
        .inspect_err(|error| tracing::debug!("the record of passes: {error}"))
        .ok()
}
