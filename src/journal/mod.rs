//! Durable events and unit records in SQLite, readable by other processes during a run.
//!
//! This is a stored format: see `docs/formats.md` before changing it.

mod format_1;
mod lock;
mod read;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, Transaction, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

pub use lock::RunLock;

use crate::crash;
use crate::model::{Assumed, CommitId, Progress, Publication, Record, Spent, UnitId, Usage};

pub struct Journal {
    db: Connection,
    path: PathBuf,
}

/// What the journal knows about the plan as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// The plan's file: relative to the repository's root if it lies inside.
    pub plan_file: String,
    /// For a plan with no `base`, the branch that was checked out when it first ran.
    pub base_branch: Option<String>,
    pub target: String,
    /// The commits at which the plan was expanded, oldest first.
    pub bases: Vec<CommitId>,
    /// For the key of each `for_each`, the first of `bases` at which it was matched.
    pub matched_since: BTreeMap<String, CommitId>,
    /// Identifies the contracts for which the history has been read.
    pub contracts: String,
    /// The commit that the unit records agree with.
    pub tip: Option<CommitId>,
    /// Identifies the last commit and set of commands that passed the gate together.
    pub proven: Option<String>,
    /// The sum over all runs.
    pub usage: Usage,
    pub assumed: Assumed,
    /// Why the last run paused, if it did.
    pub paused: Option<String>,
}

impl Header {
    pub fn spent(&self) -> Spent {
        Spent {
            reported: self.usage,
            assumed: self.assumed,
        }
    }
}

/// Writes that are saved together or not at all.
pub struct Writes<'a>(Transaction<'a>);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the journal: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("the journal holds a record that cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("{}: {source}", path.display())]
    Io {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("{} has format {found}, and this fanout reads up to {VERSION}: upgrade fanout", path.display())]
    TooNew { path: PathBuf, found: i64 },
    #[error("{} cannot be opened: {source}. Move it away, and `fanout run` resumes from the commits", path.display())]
    Damaged {
        path: PathBuf,
        source: rusqlite::Error,
    },
}

pub type Result<T> = std::result::Result<T, Error>;

const VERSION: i64 = 2;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS header (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS events (seq INTEGER PRIMARY KEY, unit TEXT, json TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS events_by_unit ON events (unit);
    CREATE TABLE IF NOT EXISTS units (id TEXT PRIMARY KEY, position INTEGER, json TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS activity (unit TEXT PRIMARY KEY, text TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS requests (seq INTEGER PRIMARY KEY AUTOINCREMENT, unit TEXT NOT NULL, json TEXT NOT NULL);
";

impl Journal {
    /// Opens the journal in `dir`, and begins one if there is none.
    pub fn create(dir: &Path) -> Result<Self> {
        std::fs::create_dir_all(dir).map_err(|source| Error::Io {
            path: dir.to_owned(),
            source,
        })?;
        let (journal, version) = Self::connect(dir)?;
        // Format 1 has the same tables, and its records are upgraded as they are read.
        if version < VERSION {
            journal.db.pragma_update(None, "journal_mode", "wal")?;
            journal.db.execute_batch(&format!(
                "BEGIN IMMEDIATE; {SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;"
            ))?;
        }
        Ok(journal)
    }

    /// Opens the journal in `dir`, if there is one.
    pub fn open(dir: &Path) -> Result<Option<Self>> {
        let found = Self::file(dir)
            .exists()
            .then(|| Self::connect(dir))
            .transpose()?;
        Ok(found
            .filter(|(_, version)| *version > 0)
            .map(|(journal, _)| journal))
    }

    fn connect(dir: &Path) -> Result<(Self, i64)> {
        let path = Self::file(dir);
        let open = || {
            let db = Connection::open(&path)?;
            db.busy_timeout(Duration::from_secs(30))?;
            // A killed process loses nothing this way. A power cut can lose the last moments, and git then wins.
            db.pragma_update(None, "synchronous", "normal")?;
            let version = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
            Ok((db, version))
        };
        match open() {
            Ok((_, found)) if found > VERSION => Err(Error::TooNew { path, found }),
            Ok((db, version)) => Ok((Self { db, path }, version)),
            Err(source) => Err(Error::Damaged { path, source }),
        }
    }

    fn file(dir: &Path) -> PathBuf {
        dir.join("journal.db")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write<T>(&mut self, make: impl FnOnce(&Writes) -> Result<T>) -> Result<T> {
        let writes = Writes(
            self.db
                .transaction_with_behavior(TransactionBehavior::Immediate)?,
        );
        let made = make(&writes)?;
        crash::point();
        writes.0.commit()?;
        crash::point();
        Ok(made)
    }
}

impl Writes<'_> {
    pub fn header(&self, header: &Header) -> Result<()> {
        self.run(
            "INSERT OR REPLACE INTO header VALUES (1, ?)",
            [serde_json::to_string(header)?],
        )
    }

    pub fn event(&self, record: &Record) -> Result<()> {
        let unit = record.event.unit().map(UnitId::as_str);
        self.run(
            "INSERT INTO events (unit, json) VALUES (?, ?)",
            params![unit, serde_json::to_string(record)?],
        )
    }

    /// `position` is the unit's place in the plan; none if it is no longer there.
    pub fn unit(&self, id: &UnitId, position: Option<usize>, progress: &Progress) -> Result<()> {
        let position = position.and_then(|position| i64::try_from(position).ok());
        let sql = "INSERT INTO units VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET position = ?2, json = ?3";
        self.run(
            sql,
            params![id.as_str(), position, serde_json::to_string(progress)?],
        )
    }

    /// Only a journal that `fanout pr` has written to has this table.
    pub fn publication(&self, publication: &Publication) -> Result<()> {
        self.run(
            "CREATE TABLE IF NOT EXISTS publication (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL)",
            [],
        )?;
        self.run(
            "INSERT OR REPLACE INTO publication VALUES (1, ?)",
            [serde_json::to_string(publication)?],
        )
    }

    /// Replaces what the running agents are said to be doing.
    pub fn activity<'a>(
        &self,
        all: impl IntoIterator<Item = (&'a UnitId, &'a String)>,
    ) -> Result<()> {
        self.run("DELETE FROM activity", [])?;
        all.into_iter().try_for_each(|(unit, text)| {
            self.run("INSERT INTO activity VALUES (?, ?)", [unit.as_str(), text])
        })
    }

    /// Leaves a request for whoever holds the run lock.
    pub fn request(&self, unit: &UnitId, request: &impl Serialize) -> Result<()> {
        self.run(
            "INSERT INTO requests (unit, json) VALUES (?, ?)",
            [unit.as_str(), &serde_json::to_string(request)?],
        )
    }

    pub fn requests_handled(&self, up_to: i64) -> Result<()> {
        self.run("DELETE FROM requests WHERE seq <= ?", [up_to])
    }

    fn run(&self, sql: &str, values: impl rusqlite::Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }
}
