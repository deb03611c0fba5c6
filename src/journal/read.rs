use std::collections::BTreeMap;

use rusqlite::Row;
use serde::de::DeserializeOwned;

use super::{Header, Journal, Result};
use crate::model::{Progress, Publication, Record, UnitId};

impl Journal {
    pub fn header(&self) -> Result<Option<Header>> {
        Ok(self
            .rows("SELECT json FROM header", [], |row| json(row, 0))?
            .pop())
    }

    pub fn publication(&self) -> Result<Publication> {
        if !self.db.table_exists(None, "publication")? {
            return Ok(Publication::default());
        }
        let mut rows = self.rows("SELECT json FROM publication", [], |row| json(row, 0))?;
        Ok(rows.pop().unwrap_or_default())
    }

    /// Every unit that was ever recorded, with its place in the plan as last run, in that order.
    pub fn units(&self) -> Result<Vec<(UnitId, Option<usize>, Progress)>> {
        let mut units = self.rows("SELECT id, position, json FROM units", [], |row| {
            let position = row
                .get::<_, Option<i64>>(1)?
                .and_then(|position| usize::try_from(position).ok());
            Ok((unit(row, 0)?, position, progress(row, 2)?))
        })?;
        units.sort_by_key(|(_, position, _)| *position);
        Ok(units)
    }

    pub fn unit(&self, id: &UnitId) -> Result<Option<Progress>> {
        Ok(self
            .rows(
                "SELECT json FROM units WHERE id = ?",
                [id.as_str()],
                |row| progress(row, 0),
            )?
            .pop())
    }

    /// The events that follow number `seq`, each with its own number. The first is number 1.
    pub fn events_after(&self, seq: i64) -> Result<Vec<(i64, Record)>> {
        self.rows(
            "SELECT seq, json FROM events WHERE seq > ? ORDER BY seq",
            [seq],
            |row| Ok((row.get(0)?, json(row, 1)?)),
        )
    }

    /// The events of one kind, such as `"stage_ended"`, one at a time.
    pub fn each_event_named(&self, name: &str, mut take: impl FnMut(Record)) -> Result<()> {
        let sql =
            "SELECT json FROM events WHERE instr(json, '\"event\":\"' || ? || '\"') ORDER BY seq";
        self.rows(sql, [name], |row| json(row, 0).map(&mut take))
            .map(drop)
    }

    /// The events about one unit; with none, those about the run as a whole.
    pub fn events_of(&self, unit: Option<&UnitId>) -> Result<Vec<Record>> {
        self.rows(
            "SELECT json FROM events WHERE unit IS ? ORDER BY seq",
            [unit.map(UnitId::as_str)],
            |row| json(row, 0),
        )
    }

    /// The number of the newest event.
    pub fn last_seq(&self) -> Result<i64> {
        Ok(self
            .db
            .query_row("SELECT coalesce(max(seq), 0) FROM events", [], |row| {
                row.get(0)
            })?)
    }

    /// What each running agent last did.
    pub fn activity(&self) -> Result<BTreeMap<UnitId, String>> {
        let rows = self.rows("SELECT unit, text FROM activity", [], |row| {
            Ok((unit(row, 0)?, row.get(1)?))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// The requests that have not been handled, each with its number.
    pub fn requests<T: DeserializeOwned>(&self) -> Result<Vec<(i64, UnitId, T)>> {
        let sql = "SELECT seq, unit, json FROM requests ORDER BY seq";
        self.rows(sql, [], |row| {
            Ok((row.get(0)?, unit(row, 1)?, json(row, 2)?))
        })
    }

    /// Runs several reads on one state of the journal.
    pub fn consistently<T, E: From<super::Error>>(
        &self,
        read: impl FnOnce(&Self) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let _snapshot = self
            .db
            .unchecked_transaction()
            .map_err(super::Error::from)?;
        read(self)
    }

    fn rows<T>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.db
            .prepare_cached(sql)?
            .query_and_then(values, read)?
            .collect()
    }
}

fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(serde_json::from_str(text(row, column)?)?)
}

fn progress(row: &Row, column: usize) -> Result<Progress> {
    let text = text(row, column)?;
    Ok(serde_json::from_str(text).or_else(|_| super::format_1::progress(text))?)
}

fn unit(row: &Row, column: usize) -> Result<UnitId> {
    text(row, column).map(UnitId::new)
}

fn text<'a>(row: &'a Row, column: usize) -> Result<&'a str> {
    Ok(row
        .get_ref(column)?
        .as_str()
        .map_err(rusqlite::Error::from)?)
}
