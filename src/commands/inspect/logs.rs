//! What was printed during one try, stage by stage, as far as it has been written.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use bstr::ByteSlice;
use indexmap::IndexSet;

use super::Archive;
use crate::agent;
use crate::model::text::printable;
use crate::model::{Failure, Stage};
use crate::report::UnitDetails;

/// Remembers how far it has read.
#[derive(Default)]
pub struct LogReader {
    read: HashMap<PathBuf, u64>,
    /// The log that the last heading was for.
    current: Option<PathBuf>,
    retells: bool,
}

impl LogReader {
    /// The try's logs so far, with a CLI's events put into words.
    pub fn story(archive: &Archive, unit: &UnitDetails, r#try: u32) -> io::Result<String> {
        Self {
            retells: true,
            ..Self::default()
        }
        .gained(archive, unit, r#try, false)
    }

    /// What the try's logs have gained, under a heading for each. If more `may_follow`, only whole lines.
    pub fn gained(
        &mut self,
        archive: &Archive,
        unit: &UnitDetails,
        r#try: u32,
        may_follow: bool,
    ) -> io::Result<String> {
        let mut text = String::new();
        for (name, path) in logs(archive, unit, r#try) {
            let mut file = match File::open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            let read = self.read.entry(path.clone()).or_default();
            let mut bytes = Vec::new();
            // A log that grows too long loses its middle.
            *read = file.seek(SeekFrom::Start(file.metadata()?.len().min(*read)))?;
            file.read_to_end(&mut bytes)?;
            if may_follow {
                bytes.truncate(bytes.rfind_byteset("\r\n").map_or(0, |end| end + 1));
            }
            *read += bytes.len() as u64;
            if !bytes.is_empty() && self.current.replace(path.clone()) != Some(path) {
                text += &format!("==> {name}, try {try} <==\n");
            }
            // A progress bar redraws its line after a lone CR.
            let lines = bytes
                .to_str_lossy()
                .replace("\r\n", "\n")
                .replace('\r', "\n");
            text += &printable(&if self.retells {
                agent::retell(&lines)
            } else {
                lines
            });
            text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
        }
        Ok(text)
    }
}

fn logs(archive: &Archive, unit: &UnitDetails, number: u32) -> IndexSet<(String, PathBuf)> {
    let files = &archive.dirs.logs;
    let id = &unit.id;
    let found = unit.history.get(number);
    let stages = [Stage::Work, Stage::Check]
        .map(|stage| (stage.to_string(), files.stage(id, number, stage)));
    let reviews = found
        .into_iter()
        .flat_map(|one| &one.stages)
        .filter(|run| run.stage == Stage::Review);
    let reviews = reviews.filter_map(|run| run.agent.as_ref()).map(|agent| {
        (
            format!("review by {agent}"),
            files.review(id, number, agent),
        )
    });
    let gate = match found.and_then(|one| one.failure.as_ref()) {
        Some(Failure::Gate { failed, .. }) => {
            failed.log.clone().map(|log| ("gate".to_owned(), log))
        }
        Some(Failure::Acceptance { failed }) if failed.command.is_held_out() => {
            let log = failed.log.clone();
            log.map(|log| ("held-out check".to_owned(), log))
        }
        _ => None,
    };
    stages.into_iter().chain(reviews).chain(gate).collect()
}
